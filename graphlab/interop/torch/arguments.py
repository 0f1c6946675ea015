"""Finding the tensors and modules in what a user hands over, and what they are called."""

import copy
import dataclasses
import dis
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from types import CodeType, SimpleNamespace
from typing import Any

import torch

from graphlab.core.errors import GraphError
from graphlab.core.nested import MAX_DEPTH
from graphlab.interop.common.user_code import named_arguments

_TOO_DEEP = f"Lists and dicts can be nested at most {MAX_DEPTH} deep."
_SETTINGS = {int, float, bool, str, type(None)}
Convert = Callable[[str, torch.Tensor], Any]


def _parts(value: Any) -> list[tuple[Any, Any]]:
    """The keys and items of a container."""
    if type(value) in (tuple, list):  # as in most calls
        return list(enumerate(value))
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if isinstance(value, SimpleNamespace):
        return list(vars(value).items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type | torch.nn.Module):
        return [(f.name, getattr(value, f.name, None)) for f in dataclasses.fields(value)]
    return []


def _attributes(value: Any) -> list[tuple[Any, Any]]:
    """Those of an object of the user's own class, such as a batch."""
    is_code = callable(value) or inspect.ismodule(value)
    return [] if is_code else list(getattr(value, "__dict__", {}).items())


def map_tensors(convert: Convert, value: Any, name: str = "", depth: int = 0) -> Any:
    """The value with each tensor replaced by `convert(name, tensor)`, as in "batch.x".

    A container in which nothing changes stays the caller's own.
    """
    if isinstance(value, torch.Tensor):
        return convert(name, value)
    if type(value) in _SETTINGS:
        return value
    if depth > MAX_DEPTH:
        raise GraphError(_TOO_DEEP)
    parts = _parts(value)
    new = {key: map_tensors(convert, item, f"{name}.{key}", depth + 1) for key, item in parts}
    if all(new[key] is item for key, item in parts):
        return value
    if hasattr(value, "_fields"):
        return type(value)(*new.values())
    if isinstance(value, list | tuple):
        return type(value)(new.values())
    if isinstance(value, Mapping) and not isinstance(value, MutableMapping):
        return new
    value = copy.copy(value)
    for key, item in new.items():
        if isinstance(value, MutableMapping):
            value[key] = item
        else:
            object.__setattr__(value, key, item)  # a dataclass may be frozen
    return value


def tensors_in(value: Any, depth: int = 0) -> list[torch.Tensor]:
    """The tensors of a nested value, in order."""
    if isinstance(value, torch.Tensor):
        return [value]
    if type(value) in _SETTINGS:
        return []
    if depth > MAX_DEPTH:
        raise GraphError(_TOO_DEEP)
    return [tensor for _, item in _parts(value) for tensor in tensors_in(item, depth + 1)]


def with_tensors(value: Any, replacements: Any) -> Any:
    """The value with these in place of its tensors, in order."""
    rest = iter(replacements)
    return map_tensors(lambda name, tensor: next(rest), value)


def results_in(returned: Any) -> list[torch.Tensor]:
    """The tensors that a model returned, with what is called "loss" first."""
    if isinstance(returned, torch.Tensor):
        return [returned]
    parts = _parts(returned) or _attributes(returned)
    return tensors_in([item for _, item in sorted(parts, key=lambda part: part[0] != "loss")])


def model_arguments(model: Any, args: Any, kwargs: Any) -> list[tuple[str, int | str, Any]]:
    """`named_arguments`, also for a module."""
    is_module = isinstance(model, torch.nn.Module)
    return named_arguments(model.forward if is_module else model, args, kwargs)


@functools.lru_cache
def _globals_in(code: CodeType) -> list[str]:
    """Not `co_names`, which has the names of attributes too."""
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]


def referred_to(function: Any) -> dict[str, Any]:
    """What a function reads that it is not given, by the names that it uses."""
    if isinstance(function, functools.partial):
        given = model_arguments(function.func, function.args, function.keywords)
        return {name: value for name, _, value in given} | referred_to(function.func)
    if inspect.ismethod(function):
        return {"self": function.__self__} | referred_to(function.__func__)
    if not inspect.isfunction(function):
        return {"self": function}
    code = function.__code__
    around = function.__globals__
    found = {name: around[name] for name in _globals_in(code) if name in around}
    defaults = reversed(function.__defaults__ or ())
    found.update(zip(reversed(code.co_varnames[: code.co_argcount]), defaults, strict=False))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # a variable that has not been assigned yet
            continue
    return found


def within(name: str, value: Any, depth: int = 2) -> Iterator[tuple[str, Any]]:
    """The tensors and modules at or near the top of a value, with their names."""
    if isinstance(value, torch.Tensor | torch.nn.Module):
        yield name, value
    elif depth and not _parts_are_many(value):
        parts = _parts(value) or _attributes(value)
        if name == "self":
            parts = list(getattr(value, "__dict__", {}).items())
        for key, item in parts:
            if isinstance(key, torch.Tensor):  # as in an optimizer's state; it makes no name
                continue
            yield from within(f"{name}.{key}".removeprefix("self."), item, depth - 1)


def _parts_are_many(value: Any) -> bool:
    """A data set is not searched."""
    return isinstance(value, list | tuple | Mapping) and len(value) > 1000


def reachable(function: Any) -> list[tuple[str, Any]]:
    """The tensors and modules that a function closes over."""
    return [found for item in referred_to(function).items() for found in within(*item)]


def stateful_helpers(function: Any, args: Any, kwargs: Any) -> list[Any]:
    """What a step is given or closes over that has a state to checkpoint, and is no module."""
    found = [*args, *kwargs.values(), *referred_to(function).values()]
    few = (value for value in found if not _parts_are_many(value))
    found += [item for value in few for _, item in _parts(value) or _attributes(value)]
    return [
        value
        for value in found
        if hasattr(type(value), "load_state_dict") and hasattr(value, "__dict__")
        if not isinstance(value, torch.nn.Module)
    ]


def uses_torch(thing: Any, args: Any, kwargs: Any) -> bool:
    if isinstance(getattr(thing, "__self__", thing), torch.nn.Module) or tensors_in((args, kwargs)):
        return True
    given = [*args, *kwargs.values()]
    if any(next(within("", value), None) for value in given):
        return True
    if not given:  # with nothing to trace, a function that closes over a tensor is PyTorch's
        return bool(reachable(thing))
    # A function of numbers or arrays that uses a model is too, unless it only borrows weights.
    borrows = "numpy" in getattr(getattr(thing, "__code__", None), "co_names", ())
    return not borrows and any(isinstance(x, torch.nn.Module) for _, x in reachable(thing))
