"""A long recurrent layer as one node, so that the first picture need not wait for its steps.

They are recorded when they are asked for, from copies of the layer's arguments. None of the user's
code runs again for that.
"""

from collections.abc import Callable
from typing import Any

import torch

from graphlab.core.graph import Graph
from graphlab.interop.torch import internals, torch_op
from graphlab.interop.torch.arguments import tensors_in, with_tensors
from graphlab.interop.torch.importer import from_torch
from graphlab.interop.torch.options import Options, current_options, with_options
from graphlab.interop.torch.recording.recorder import Recorder
from graphlab.interop.torch.tensors import format_of, size_in_bytes, type_of

FEWEST_STEPS = 160
"""Of all layers and directions together. The explorer diagnoses a shorter one unasked."""
_STATES_PER_STEP = 64  # about what a step's values and gradients take


def may_close(recorder: Recorder, args: Any) -> bool:
    if not current_options.get().closes or len(args) != 9 or not isinstance(args[3], bool):
        return False  # a packed sequence has other arguments
    x, dropout, training = args[0], args[5], args[6]
    is_plain = x.is_cpu and x.dtype in (torch.float32, torch.float64) and torch.is_grad_enabled()
    if not is_plain or torch.is_autocast_enabled("cpu") or (dropout and training):
        return False
    fits = recorder.samples.spent + _bytes_of_steps(args) <= recorder.samples.budget
    return bool(
        fits and not recorder.site.frame and _length(args) * len(_state(args)) >= FEWEST_STEPS
    )


def _length(args: Any) -> int:
    return int(args[0].shape[1 if args[8] else 0])


def _state(args: Any) -> torch.Tensor:
    """With a row for each layer and direction."""
    return tensors_in(args[1])[-1]


def _bytes_of_steps(args: Any) -> int:
    return _STATES_PER_STEP * _length(args) * size_in_bytes(_state(args))


def run_closed(recorder: Recorder, function: Any, args: Any) -> Any:
    with recorder.bookkeeping(), recorder.raw.at(recorder.site):
        tensors = tensors_in(args)
        varying = [x for x in tensors if not recorder.is_constant([x])]
        inputs, call = [*map(recorder.operand, varying)], _of_varying(function, args, varying)
        copies = [x.detach().clone().requires_grad_(x.requires_grad) for x in varying]
        recorder.samples.spent += _bytes_of_steps(args)
    with internals.without_dispatch_modes():
        results = function(*args)
    with recorder.bookkeeping(), recorder.raw.at(recorder.site):
        node = torch_op.TorchOp(
            f"Aten{function.__name__.title().replace('_', '')}",
            torch_op.on_plain_tensors(call, [*map(format_of, varying)], None),
            {f"x{slot}": x.tensor_type for slot, x in enumerate(inputs)},
            [*map(type_of, results)],
            [slot for slot, x in enumerate(varying) if x.requires_grad],
        )
        recorder.bind(results, node.add(inputs), [], any(y.requires_grad for y in results))
    options = Options(memory_budget=torch.inf, backend=current_options.get().backend)

    def record_steps() -> Graph:
        with with_options(options):
            return from_torch(call, *copies)

    recorder.raw.closed[node.definition] = record_steps
    return results


def _of_varying(function: Any, args: Any, varying: list[torch.Tensor]) -> Callable[..., Any]:
    """The call as a function of these tensors. The others, such as a state of zeros, are fixed."""
    arguments, ids = torch_op.template(args), set(map(id, varying))
    fixed = [None if id(x) in ids else x.numpy(force=True).copy() for x in tensors_in(args)]

    def call(*given: torch.Tensor) -> Any:
        rest = iter(given)
        tensors = [next(rest) if x is None else torch.from_numpy(x) for x in fixed]
        return function(*with_tensors(arguments, tensors))

    return call
