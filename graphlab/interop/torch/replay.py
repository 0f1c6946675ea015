"""Making a call of the run again, on other numbers; and what its arguments are called."""

import keyword
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch

from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import map_tensors
from graphlab.interop.torch.foreign import Function
from graphlab.interop.torch.tensors import Form, in_form, plain

_TAKEN = {"name", "type", "attrs", "inputs", "outputs", "y", "default_rule"}
_SLOT = torch.empty(0)


class Draws(NamedTuple):
    """The random numbers that a call was about to get."""

    generator: torch.Generator
    """The default one of its device."""
    state: torch.Tensor

    @classmethod
    def now(cls, tensors: Sequence[torch.Tensor], given: torch.Generator | None = None) -> "Draws":
        on_gpu = [torch.cuda.default_generators[x.device.index] for x in tensors if x.is_cuda]
        default = on_gpu[0] if on_gpu else torch.default_generator
        return cls(default, (given or default).get_state())


def free_name(name: str) -> str:
    """A name for a port or an attribute."""
    name = "".join(c if c.isalnum() else "_" for c in name)
    return f"{name}_" if name in _TAKEN or keyword.iskeyword(name) else name


def port_names(names: Sequence[str]) -> list[str]:
    ports: list[str] = []
    for name in names:
        name = "x" if name == "self" or len(names) == 1 else free_name(name)
        ports.append(f"{name}_{len(ports)}" if name in ports else name)
    return ports


def readable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a call that are no tensors, as plain data."""

    def data(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(data, value))
        if isinstance(value, torch.dtype):
            return str(value).removeprefix("torch.")
        is_plain = value is None or type(value) in (bool, int, float, str)
        return value if is_plain else type(value).__name__

    return {free_name(name): data(value) for name, value in settings.items()}


def template(value: Any) -> Any:
    """Arguments without their tensors, for `with_tensors` to fill in."""
    return map_tensors(lambda name, tensor: _SLOT, value)


def on_plain_tensors(run: Function, forms: Sequence[Form], draws: Draws | None) -> Function:
    """A function of tensors as they were in the run, as one of plain tensors."""

    def function(*tensors: torch.Tensor) -> list[torch.Tensor]:
        if draws:
            draws.generator.set_state(draws.state)
        # Copies, since an op may write, and autograd lets nobody write to a leaf.
        given = [in_form(x.clone(), form) for x, form in zip(tensors, forms, strict=True)]
        return [plain(result) for result in run(*given)]

    return function


def substituting(originals: Sequence[torch.Tensor], stand_ins: Sequence[torch.Tensor]) -> Any:
    """A context in which code that reaches for these tensors gets the others."""
    by_id = {id(old): new.detach() for old, new in zip(originals, stand_ins, strict=True)}

    def run(op: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = map_tensors(lambda _, x: by_id.get(id(x), x), (args, kwargs))
        return op(*args, **kwargs)

    return internals.AtenMode(run) if by_id else nullcontext()
