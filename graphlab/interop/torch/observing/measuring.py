"""Statistics of tensors, computed on their own device and fetched together."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch

from graphlab.core.unkept import Unkept
from graphlab.interop.torch import internals
from graphlab.interop.torch.tensors import each_once, shape_of, type_of

_RELIABLE = (1e-15, 1e18)
"""Outside this range, the squares in a float32 norm may have underflowed or overflowed."""


def fetched(numbers: Sequence[torch.Tensor]) -> list[float]:
    """Scalars as Python numbers, with one wait for each device and dtype."""
    groups, found = defaultdict(list), [0.0] * len(numbers)
    for place, number in enumerate(numbers):
        groups[number.device, number.dtype].append(place)
    for places in groups.values():
        values = torch.stack([numbers[place] for place in places]).tolist()
        for place, value in zip(places, values, strict=True):
            found[place] = value
    return found


def _elements(tensor: torch.Tensor) -> torch.Tensor:
    """Real floats that can be reduced. A sparse tensor's zeros are left out."""
    tensor = internals.local_part(tensor).detach()
    if tensor.layout is not torch.strided:
        tensor = (tensor.coalesce() if tensor.is_sparse else tensor).values()
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj())
    return tensor if tensor.element_size() > 1 else tensor.float()


def norm(tensor: torch.Tensor) -> torch.Tensor:
    """Row by row, since one long float32 sum loses digits."""
    tensor = _elements(tensor)
    wide = torch.promote_types(tensor.dtype, torch.float32)
    has_rows = tensor.ndim > 1 and tensor.numel() > 2**16
    rows = torch.linalg.vector_norm(tensor, dim=-1 if has_rows else None, dtype=wide)
    total: torch.Tensor = torch.linalg.vector_norm(rows) if has_rows else rows
    return total


def norms(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """On a GPU, a kernel for each would take longer to launch than to run."""
    parts = list(map(_elements, tensors))
    if all(x.is_cuda and x.dtype != torch.float64 for x in parts):
        return internals.foreach_norm(parts)
    return list(map(norm, parts))


def measure(tensors: Sequence[torch.Tensor]) -> list[Unkept]:
    """A norm and a count say all there is to say of nearly every tensor. The others get a second
    look."""
    parts = [_elements(_unexpanded(tensor)) for tensor in tensors]
    numbers = fetched([number for x in parts for number in (norm(x), x.count_nonzero())])
    rows = [(x, numbers[2 * i], int(numbers[2 * i + 1])) for i, x in enumerate(parts)]
    odd = [x for x, size, count in rows if count and not _RELIABLE[0] < size < _RELIABLE[1]]
    details = fetched([number for x in odd for number in _details(x)])
    closely = {id(x): details[5 * i : 5 * i + 5] for i, x in enumerate(odd)}
    found = []
    for tensor, (x, size, count) in zip(tensors, rows, strict=True):
        largest, scaled, *counts = closely.get(id(x), (size, 1, 0, 0, 0))
        repeats = tensor.numel() // max(_unexpanded(tensor).numel(), 1)
        nans, infs, negative = (int(n) * repeats for n in counts)
        size = largest * scaled * math.sqrt(repeats)
        size = math.nan if nans else math.inf if infs or negative else size
        shape = shape_of(tensor)
        zeros = math.prod(shape) - count * repeats
        found.append(Unkept(type_of(tensor).dtype, shape, size, zeros, (nans, infs, negative)))
    return found


def _unexpanded(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.layout is not torch.strided or all(tensor.stride()):
        return tensor
    return tensor.detach()[each_once(tensor)]


def _details(x: torch.Tensor) -> list[torch.Tensor]:
    largest = x.abs().amax()
    kinds = (x.isnan(), x.isposinf(), x.isneginf())
    return [largest, norm(x / largest), *(mask.count_nonzero() for mask in kinds)]
