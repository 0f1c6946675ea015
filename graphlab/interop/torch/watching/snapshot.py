"""Whatever a call may change, kept so that the call can be run again."""

import copy
import functools
import inspect
import math
import random
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch

from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import referred_to
from graphlab.interop.torch.state import random_state_now, refill

_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
_OF_EVERY_MODULE = set(vars(torch.nn.Module())) - {"_buffers"}
_PLAIN = (torch.Tensor, torch.nn.Parameter)


class Snapshot:
    """The random state, and the attributes and buffers of modules. The weights are not copied:
    only an optimizer changes them. Every step pays for this, so it keeps less than a `State`.

    Args:
        modules: With all their parts.
        others: Tensors to copy too, and values that may be random generators.
        largest: What has more elements than this is taken to stay as it is.
    """

    def __init__(
        self, modules: Sequence[torch.nn.Module], others: Iterable[Any], largest: float = math.inf
    ) -> None:
        tables = [vars(module) for module in modules]
        held = [table[name] for table in tables for name in table.keys() - _OF_EVERY_MODULE]
        if largest == math.inf:  # also a helper object's attributes
            held += [vars(x) for x in held if hasattr(x, "__dict__") and _is_helper(x)]
        small = (x for x in _of_type(held, (list, dict, set, deque)) if len(x) < largest)
        self._containers = [*tables, *small]
        self._contents = [copy.copy(container) for container in self._containers]
        self.parameters: list[torch.Tensor] = [
            x for table in tables for x in table["_parameters"].values() if x is not None
        ]
        self._flags = [parameter.requires_grad for parameter in self.parameters]

        held += [buffer for table in tables for buffer in table["_buffers"].values()]
        held += others
        self._tensors = [x for x in held if type(x) in _PLAIN and x.numel() < largest]
        self._tensors = [x for x in self._tensors if not internals.is_freed(x)]
        self._copies = [tensor.detach().clone() for tensor in self._tensors]
        self._versions = list(map(internals.version, self._tensors))
        for kind in set(map(type, modules)):
            held += _used_by_forward(kind)
        self._random = [random_state_now(), *map(generator_now, _of_type(held, _GENERATORS))]

    def restore(self) -> None:
        for container, contents in zip(self._containers, self._contents, strict=True):
            if _identities(container) != _identities(contents):
                refill([container], [contents])
        for parameter, flag in zip(self.parameters, self._flags, strict=True):
            if parameter.requires_grad != flag:
                parameter.requires_grad_(flag)
        for tensor, numbers in zip(self._tensors, self._copies, strict=True):
            _write_back(tensor, numbers)
        for restore in self._random:
            restore()

    def undo(self) -> None:
        """Also for autograd, which may have saved one of the tensors for a pass still to come."""
        self.restore()
        for tensor, version in zip(self._tensors, self._versions, strict=True):
            internals.set_version(tensor, version)

    def mend(self) -> int:
        """Put back only the tensors that have got a NaN or an inf since, and count them."""
        pairs = zip(self._tensors, self._copies, strict=True)
        spoilt = [(x, old) for x, old in pairs if has_non_finite(x) and not has_non_finite(old)]
        for tensor, numbers in spoilt:
            _write_back(tensor, numbers)
        return len(spoilt)


def has_non_finite(tensor: torch.Tensor) -> bool:
    tensor = internals.local_part(tensor)
    is_dense = tensor.layout is torch.strided and not tensor.is_nested and not tensor.is_meta
    can_have = is_dense and tensor.is_floating_point() and tensor.element_size() > 1
    return can_have and not internals.is_freed(tensor) and not bool(tensor.isfinite().all())


def _is_helper(value: Any) -> bool:
    return not (callable(value) or torch.is_tensor(value) or inspect.ismodule(value))


def _identities(container: Any) -> list[int]:
    return list(map(id, [*container, *(container.values() if isinstance(container, dict) else ())]))


def _used_by_forward(kind: type[torch.nn.Module]) -> list[Any]:
    is_pytorchs = kind.__module__.startswith("torch.")
    return [] if is_pytorchs else list(referred_to(vars(kind).get("forward")).values())


def _of_type(values: list[Any], wanted: Any) -> list[Any]:
    kinds = {kind for kind in set(map(type, values)) if issubclass(kind, wanted)}
    return [value for value in values if type(value) in kinds]


@torch.no_grad()
def _write_back(tensor: torch.Tensor, numbers: torch.Tensor) -> None:
    if tensor.layout is not torch.strided:
        tensor.copy_(numbers)
    elif tensor.shape != numbers.shape:
        tensor.data = numbers
    elif 0 not in tensor.stride() and not tensor.is_inference():  # else nobody could write
        tensor.data.copy_(numbers)


def generator_now(generator: Any) -> Callable[[], None]:
    """A function that goes back to its state."""
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        return functools.partial(setattr, bits, "state", bits.state)
    if isinstance(generator, random.SystemRandom):
        return lambda: None
    if isinstance(generator, random.Random):
        return functools.partial(generator.setstate, generator.getstate())
    return functools.partial(generator.set_state, generator.get_state())
