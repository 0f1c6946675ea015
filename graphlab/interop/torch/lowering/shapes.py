"""Ops that rearrange, select and join. Every shape is known, so sizes come from the result."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, shapes_fit
from graphlab.interop.torch.lowering.table import Result, aten
from graphlab.ops.array.indexing import along


@aten("alias detach clone _to_copy")
def same(y: Result, x: Output, *args: Any, **kwargs: Any) -> Tensor:
    return y.cast(x)


@aten("view.default _unsafe_view _reshape_alias squeeze unsqueeze")
def reshape(y: Result, x: Output, *args: Any) -> Tensor:
    if before := y.origin(x, "Reshape"):
        x = before.inputs[0]
    return x if x.shape == y.shape else ops.reshape(x, y.shape)


@aten("expand")
def expand(y: Result, x: Any, *args: Any, **kwargs: Any) -> Tensor:
    return x if x.shape == y.shape else ops.broadcast_to(x, y.shape)


@aten("copy fill.Tensor")
def copy(y: Result, x: Output, source: Any, non_blocking: bool = False) -> Tensor:
    return expand(y, y.cast(source)) if isinstance(source, Output) else fill(y, x, source)


@aten("zero fill.Scalar")
def fill(y: Result, x: Output, value: Any = 0) -> Tensor:
    return np.full(y.shape, value, y.dtype)


@aten("t transpose")
def transpose(y: Result, x: Output, first: int = 0, second: int = 1) -> Tensor:
    return x if x.ndim < 2 else ops.swapaxes(x, first, second)


@aten("roll")
def roll(y: Result, x: Output, shifts: list[int], dims: Any = ()) -> Tensor:
    return ops.roll(x, shifts, dims) if dims else None


@aten("repeat")
def repeat(y: Result, x: Output, repeats: list[int]) -> Tensor:
    return ops.tile(x, repeats) if set(repeats) - {1} else reshape(y, x)


@aten("select.int")
def select(y: Result, x: Output, dim: int, index: int) -> Tensor:
    return x[along(dim, index)]


@aten("slice.Tensor")
def slice_(
    y: Result, x: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    if x.shape == y.shape:
        return x
    end = None if end is None or end >= x.shape[dim] else end
    return x[along(dim, slice(start or None, end, None if step == 1 else step))]


@aten("split.Tensor unsafe_split.Tensor")
def split(y: Result, x: Any, size: int, dim: int = 0) -> Tensor:
    return ops.split(x, tuple(range(size, x.shape[dim], size or 1)), dim)


@aten("split_with_sizes unsafe_split_with_sizes")
def split_with_sizes(y: Result, x: Output, sizes: list[int], dim: int = 0) -> Tensor:
    return ops.split(x, tuple(itertools.accumulate(sizes[:-1])), dim)


@aten("unbind.int")
def unbind(y: Result, x: Any, dim: int = 0) -> Tensor:
    return [x[along(dim, index)] for index in range(x.shape[dim])]


@aten("cat.default")
def cat(y: Result, values: list[Output], dim: int = 0) -> Tensor:
    """An empty vector goes with any shape."""
    parts = [y.cast(x) for x in values if x.shape != (0,) or len(y.shape) == 1]
    return parts[0] if len(parts) == 1 else ops.concatenate(parts, dim)


@aten("stack")
def stack(y: Result, values: list[Output], dim: int = 0) -> Tensor:
    return ops.stack([y.cast(x) for x in values], dim)


def _widths(x: Output, pad: list[int]) -> list[tuple[int, int]]:
    """PyTorch starts at the last axis."""
    pairs = list(zip(pad[::2], pad[1::2], strict=True))
    return [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1]


@aten("constant_pad_nd")
def constant_pad(y: Result, x: Any, pad: list[int], value: Any = 0) -> Tensor:
    widths = _widths(x, pad)
    if min(pad, default=0) < 0:
        x = x[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths)]
    if max(pad, default=0) <= 0:
        return x
    return ops.pad(x, [(max(a, 0), max(b, 0)) for a, b in widths], constant_values=value)


def _padding(mode: Any) -> Any:
    return lambda y, x, pad: ops.pad(x, _widths(x, pad), mode)


aten("reflection_pad1d reflection_pad2d reflection_pad3d")(_padding("reflect"))
aten("replication_pad1d replication_pad2d replication_pad3d")(_padding("edge"))


def _key(indices: list[Any]) -> tuple[Any, ...] | None:
    if any(index is not None and index.dtype == np.uint8 for index in indices):
        return None  # an old way to write a mask
    return tuple(slice(None) if index is None else index for index in indices)


@aten("index.Tensor")
def index(y: Result, x: Output, indices: list[Any]) -> Tensor:
    if (key := _key(indices)) is None:
        return None
    selected = x[key]
    if shapes_fit(selected.shape, y.shape):
        y.recorder.raw.set_shape(selected, y.shape)  # a mask's count has a guard
    return selected


@aten("index_put.default")
def index_put(
    y: Result, x: Output, indices: Any, value: Output, accumulate: bool = False
) -> Tensor:
    if (key := _key(indices)) is None:
        return None
    return (ops.add_at if accumulate else ops.setitem)(x, key, y.cast(value))


@aten("index_select.default")
def index_select(y: Result, x: Output, dim: int, indices: Output) -> Tensor:
    return ops.gather(x, indices, dim, from_end=False)


@aten("gather.default")
def gather(y: Result, x: Output, dim: int, indices: Output, sparse_grad: bool = False) -> Tensor:
    return ops.gather_elements(x, indices, dim)


@aten("index_add.default")
def index_add(y: Result, x: Output, dim: int, indices: Any, source: Any, alpha: Any = 1) -> Tensor:
    return ops.add_at(x, along(dim, indices), source if alpha == 1 else source * alpha)


def scatter(how: str, y: Result, x: Output, dim: int, indices: Output, source: Any) -> Tensor:
    if isinstance(source, Output) and source.shape != indices.shape:
        return None
    return ops.scatter_elements(x, indices, source, dim, how)


aten("scatter.src scatter.value")(partial(scatter, "set"))
aten("scatter_add.default")(partial(scatter, "add"))
