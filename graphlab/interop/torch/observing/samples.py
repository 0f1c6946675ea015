"""A run's values and gradients: whole while they fit the budget, and then as statistics.

Past the budget a tensor is held only until the next look. A look measures many tensors at once, so
that a GPU is not waited for at each op, and keeps those at which a NaN or an inf was born.
"""

import weakref
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from graphlab.core.tensor_type import Array
from graphlab.core.unkept import Unkept
from graphlab.interop.torch import internals
from graphlab.interop.torch.observing.measuring import measure
from graphlab.interop.torch.tensors import as_array, shape_of, size_in_bytes, type_of

SMALL_FLOATS, SMALL_INTEGERS = 64, 2**16
"""Tensors of up to this many elements are always kept."""
MOST_BIRTHS = 16
"""How many lines of code have their tensors kept for a NaN or an inf."""
_MOST_WAITING = 64  # tensors


@dataclass(eq=False, slots=True)
class Sample:
    """One value or gradient."""

    tensor: torch.Tensor | None
    dtype: torch.dtype
    keep: bool = False
    is_ours: bool = False
    """Whether the tensor is a copy, which the run cannot change."""
    facts: Unkept | None = None
    find_again: internals.WeakTensor | None = None
    causes: Sequence["Sample"] = ()
    """What its op read. If they are finite and it is not, a NaN or an inf was born."""
    beside: Sequence["Sample"] = ()
    """What else would explain such a birth."""
    place: Hashable = None
    array: Array | None = None

    def copy(self) -> None:
        if self.tensor is not None and not self.is_ours:
            self.tensor, self.is_ours = self.tensor.detach().clone(), True


class Samples:
    def __init__(self, budget: float) -> None:
        self.budget, self.spent = budget, 0
        self._held: list[Sample] = []
        self._held_bytes = 0
        self._by_storage: dict[int, list[Sample]] = defaultdict(list)
        self._gradients: dict[int, tuple[weakref.ref[torch.Tensor], int | None, Sample]] = {}
        self._births: set[Hashable] = set()
        self._storages: dict[int, Any] = {}

    @property
    def is_over_budget(self) -> bool:
        return self.spent > self.budget

    def value(self, tensor: torch.Tensor, keep: bool, copy: bool = False) -> Sample:
        """It shares the tensor's memory, until `before_write` is told of a write to that."""
        sample = self._new(tensor.detach(), keep)
        if copy and (sample.keep or not self.is_over_budget):
            sample.copy()
        elif tensor.layout is torch.strided:
            sample.find_again = internals.WeakTensor(tensor)
            self._by_storage[internals.storage_id(tensor)].append(sample)
        return sample

    def gradient(self, tensor: torch.Tensor, keep: bool, may_be_overwritten: bool) -> Sample:
        """The same sample, as long as autograd passes the same tensor on."""
        reference, version, sample = self._gradients.get(id(tensor), (None, None, None))
        is_same = reference and reference() is tensor and version == internals.version(tensor)
        if not (sample and is_same):
            sample = self._new(tensor, keep)  # while it is held, autograd does not add into it
            self._gradients[id(tensor)] = weakref.ref(tensor), internals.version(tensor), sample
        elif sample.tensor is None:
            sample.tensor = tensor
            self._held.append(sample)
        sample.keep |= keep
        if not (sample.is_ours or may_be_overwritten or self.is_over_budget):
            sample.is_ours = _fills_storage(tensor)
        if sample.keep or not self.is_over_budget:
            sample.copy()
        return sample

    def _new(self, tensor: torch.Tensor, keep: bool) -> Sample:
        small = SMALL_FLOATS if _is_measurable(tensor.dtype) else SMALL_INTEGERS
        sample = Sample(tensor, tensor.dtype, keep or tensor.numel() <= small)
        self._held.append(sample)
        self._held_bytes += size_in_bytes(tensor)
        return sample

    def hold(self, sample: Sample, keep: bool = False) -> None:
        """Have a value again until the next look, if the run still has it unchanged."""
        if sample.tensor is None and sample.find_again:
            sample.tensor = sample.find_again()
            self._held += [] if sample.tensor is None else [sample]
        sample.keep |= keep and sample.tensor is not None

    def before_write(self, tensor: torch.Tensor) -> None:
        for sample in self._by_storage.pop(internals.storage_id(tensor), ()):
            sample.find_again = None
            if sample.tensor is not None and not internals.is_freed(sample.tensor):
                sample.copy()

    def look_if_due(self) -> None:
        window = min(max(self.budget / 4, 2**24), 2**30)
        if len(self._held) >= _MOST_WAITING or self._held_bytes >= window:
            self.look()

    def look(self) -> None:
        if not self.is_over_budget:
            return
        held, self._held, self._held_bytes = self._held, [], 0
        self._measure([sample for sample in held if sample.facts is None])
        for sample in held:
            is_new = sample.place not in self._births and len(self._births) < MOST_BIRTHS
            if sample.place and is_new and _trouble([sample]) > _trouble(sample.causes):
                self._births.add(sample.place)
                for kept in (sample, *sample.causes, *sample.beside):
                    kept.keep |= kept.tensor is not None
        for sample in held:
            sample.causes = sample.beside = ()
            if not sample.keep or sample.tensor is None or internals.is_freed(sample.tensor):
                sample.tensor, sample.is_ours = None, False
            sample.copy()

    def _measure(self, samples: list[Sample]) -> None:
        """A tensor and its reshapes and transposes are measured once."""
        groups: dict[Hashable, list[tuple[Sample, torch.Tensor]]] = defaultdict(list)
        for sample in samples:
            if (tensor := sample.tensor) is None:
                continue
            if _is_measurable(tensor.dtype) and not internals.is_freed(tensor):
                key = internals.storage_id(tensor) if _fills_storage(tensor) else id(tensor)
                groups[key, tensor.dtype].append((sample, tensor))
            else:
                sample.facts = Unkept.like(type_of(tensor), 1.0)
        measured = measure([group[0][1] for group in groups.values()])
        for group, facts in zip(groups.values(), measured, strict=True):
            for sample, tensor in group:
                sample.facts = replace(facts, shape=shape_of(tensor))

    def array_of(self, sample: Sample) -> Array | None:
        """Once the run is over. Views of one tensor stay views of one copy."""
        if sample.array is None and (tensor := sample.tensor) is not None:
            if internals.is_freed(tensor):
                return None
            if not sample.is_ours and tensor.is_cpu and _fills_storage(tensor):
                if (key := internals.storage_id(tensor)) not in self._storages:
                    self._storages[key] = tensor.untyped_storage().clone()  # type: ignore[no-untyped-call]
                layout = tensor.storage_offset(), tensor.shape, tensor.stride()
                tensor = tensor.new_empty(0).set_(self._storages[key], *layout)
            elif not sample.is_ours:
                tensor = tensor.clone()
            sample.array, sample.tensor = as_array(tensor), None
            if isinstance(sample.array, np.ndarray):
                sample.array.flags.writeable = False
        return sample.facts if sample.array is None else sample.array


def _is_measurable(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def _fills_storage(tensor: torch.Tensor) -> bool:
    if tensor.layout is not torch.strided or tensor.is_conj() or tensor.is_neg():
        return False
    is_whole = tensor.numel() * tensor.element_size() == tensor.untyped_storage().nbytes()
    return is_whole and tensor.numel() > 0 and _is_dense(tensor)


def _is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements lie side by side in some order, each once."""
    if tensor.is_contiguous():
        return True
    expected = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size != 1 and stride != expected:
            return False
        expected *= size
    return True


def _trouble(samples: Sequence[Sample]) -> int:
    """3 with a NaN, 2 with an inf, 1 with only −inf, which may be a mask's; else 0."""
    counts = [sample.facts.non_finite for sample in samples if sample.facts is not None]
    return max((3 - kind for row in counts for kind, n in enumerate(row) if n), default=0)
