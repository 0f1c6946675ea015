"""Running a node of PyTorch's in float64, though it was recorded in a shorter float."""

from typing import Any

import torch

from graphlab.interop.torch.internals import AtenMode


def without_narrowing() -> AtenMode:
    """A context in which a cast from float64 to another float changes nothing."""

    def run(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        to_float = kwargs.get("dtype") and kwargs["dtype"].is_floating_point
        if to_float and op.name() == "aten::_to_copy" and args[0].dtype is torch.float64:
            kwargs = {**kwargs, "dtype": torch.float64}
        return op(*args, **kwargs)

    return AtenMode(run)
