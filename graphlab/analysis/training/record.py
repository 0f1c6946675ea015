"""`gl.record`: a block of real training, kept for the explorer and the diagnosis."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from graphlab.analysis.diagnosis.running import noting_first_finding
from graphlab.core.observation import Passes
from graphlab.core.source import user_source
from graphlab.debug.run import Run
from graphlab.interop.torch.importer import require_torch
from graphlab.interop.torch.options import changed_options


@contextmanager
def record(
    *, keep: str | Iterable[str] | None = None, memory_budget: float | None = None
) -> Iterator[Run]:
    """Record the PyTorch code in a `with` block, which runs for real and unchanged.

    The `Run` is ready when the block has ended, also if an exception ended it.

    Args:
        keep: The modules whose tensors are kept whole past the budget, by their names in
            `named_modules()`. Wildcards work, and "<outside>" is the code in no module.
        memory_budget: How many bytes the values and gradients may take. Past it, only their
            statistics are kept. By default that of `torch_options`, which is 8 GiB.
    """
    require_torch()
    from graphlab.interop.torch.real_run import find_modules, recording_into

    options, run = changed_options(memory_budget=memory_budget, keep=keep), Run(Passes())
    with noting_first_finding(), recording_into(run.passes, options, user_source()) as mode:
        find_modules(mode)
        yield run
