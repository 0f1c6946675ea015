"""Which of a PyTorch function's arguments it writes to."""

import functools
from typing import Any

import torch

_OF_PYTHON = {
    f"__{name}__" for name in ("setitem", "iadd", "isub", "imul", "idiv", "itruediv", "ipow")
}
_KEEP_NUMBERS = {"requires_grad_", "detach_", "share_memory_", "rename_"}


def operands_of(args: Any, kwargs: Any) -> list[torch.Tensor]:
    """The tensors among the arguments, and in their lists. A list of numbers is not searched."""
    found = []
    for value in (*args, *kwargs.values()):
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple) and (len(value) < 8 or torch.is_tensor(value[0])):
            found += [item for item in value if isinstance(item, torch.Tensor)]
    return found


def written_by(function: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
    if kwargs.get("out") is not None:
        return operands_of([kwargs["out"]], {})
    is_in_place = _is_in_place(getattr(function, "__name__", "")) or kwargs.get("inplace") is True
    return operands_of(args[:1] or list(kwargs.values())[:1], {}) if is_in_place else []


@functools.cache
def _is_in_place(name: str) -> bool:
    is_marked = name.endswith("_") and not name.endswith("__") and name not in _KEEP_NUMBERS
    return is_marked or name in _OF_PYTHON
