"""Taking a few numbers off the device, with one wait for all of them."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from graphlab.core.errors import GraphError
from graphlab.interop.torch import internals
from graphlab.interop.torch.observing.measuring import norms
from graphlab.interop.torch.watching.events import SAMPLED, Later, Sample


class Transfer:
    """Use it without grad mode."""

    def __init__(self) -> None:
        self._waiting: list[tuple[torch.Tensor, Later]] = []

    def add(self, numbers: torch.Tensor) -> Later:
        """The tensor must not change before it is fetched."""
        self._waiting.append((numbers.reshape(-1), later := Later()))
        return later

    def sample(self, into: Sample, tensors: Iterable[tuple[int, torch.Tensor | None]]) -> Sample:
        """Add these rows' tensors to a sample. A sparse one stays 0 there."""
        groups = defaultdict(list)
        counts = into.roster.counts
        for row, tensor in tensors:
            if tensor is not None and tensor.layout is torch.strided and counts[row]:
                elements = _spread_out(internals.local_part(tensor), int(counts[row]))
                groups[elements.device].append((row, elements))
        for group in groups.values():
            rows, parts = zip(*group, strict=True)
            into.parts.append((list(rows), self.add(torch.cat(parts))))
        return into

    def fetch(self) -> None:
        groups = defaultdict(list)
        for numbers, later in self._waiting:
            groups[numbers.device].append((numbers, later))
        self._waiting = []
        for group in groups.values():
            joined = torch.cat([numbers for numbers, _ in group]).cpu().double().numpy()
            ends = np.cumsum([len(numbers) for numbers, _ in group])
            for (_, later), value in zip(group, np.split(joined, ends[:-1]), strict=True):
                later.value = value


def stacked_norms(gradients: Sequence[torch.Tensor]) -> torch.Tensor:
    if any(internals.is_freed(internals.local_part(x)) for x in gradients):
        raise GraphError("A parameter's memory has been freed, as by a kind of sharding.")
    found = norms(gradients)
    return torch.stack([norm.to(found[0].device) for norm in found])


def _spread_out(tensor: torch.Tensor, count: int) -> torch.Tensor:
    """A view of this many elements."""
    if tensor.is_complex():
        tensor = tensor.real
    if not tensor.is_contiguous():  # as in channels_last, where this needs no copy
        tensor = tensor.permute(sorted(range(tensor.ndim), key=tensor.stride, reverse=True))
        tensor = tensor.contiguous()
    return tensor.as_strided((count,), (_stride_for(tensor.numel()),))


@functools.lru_cache(maxsize=4096)
def _stride_for(size: int) -> int:
    """It has no factor in common with any axis, so that it does not keep to a few columns."""
    return next((n for n in range(size // SAMPLED, 0, -1) if math.gcd(n, size) == 1), 1)
