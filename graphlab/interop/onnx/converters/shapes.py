"""Ops that rearrange. Each is our plain op where its settings are known, else a dynamic one."""

import itertools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Shape, Tensor, broadcast_shapes, is_known
from graphlab.interop.common.converters import one_of
from graphlab.interop.common.formulas import rank, reshaped, size, tile
from graphlab.interop.onnx.node import OnnxNode, converts, scalar
from graphlab.ops.array.joining import with_size


@converts("Identity", "Identity", sequences=True)
def identity(node: OnnxNode, x: Any) -> Any:
    return ops.identity(x) if isinstance(x, Output) else x


@converts("Shape", "Shape")
def shape_of(node: OnnxNode, x: Output, *, start: int = 0, end: int | None = None) -> Tensor:
    return ops.shape(x) if (start, end) == (0, None) else ops.shape(x)[start:end]


@converts("Reshape", "Reshape DynamicReshape")
def reshape(node: OnnxNode, x: Output, shape: Output, *, allowzero: int = 0) -> Tensor:
    """A 0 stands for x's own size, unless allowzero is set."""
    sizes: Any = node.partial(shape)
    if sizes is not None and not allowzero:
        sizes = [(x.shape and x.shape[i]) if n == 0 else n for i, n in enumerate(sizes)]
    if sizes is not None and None not in sizes:
        return ops.reshape(x, sizes)
    if sizes and sizes[1:] and sizes.count(None) == 1 and not {0, -1} & set(sizes):
        return ops.reshape(x, [-1 if n is None else n for n in sizes])
    sizes = sizes and [None if n == -1 else n for n in sizes]
    return ops.dynamic_reshape(x, shape if allowzero else ops.fill_sizes(shape, x), sizes)


@converts("Flatten", "Reshape")
def flatten(node: OnnxNode, x: Output, *, axis: int) -> Tensor:
    if abs(axis) > rank(x):
        raise FormatError(f"its axis is {axis}, but its input has {rank(x)} axes")
    axes, sizes = range(rank(x)), np.array(x.shape, object)
    halves = [list(axes[:axis]), list(axes[axis:])]
    return reshaped(x, [ops.count(x, h) if None in sizes[h] else sizes[h].prod() for h in halves])


def _others(axes: Output, count: int, listed: int) -> Tensor:
    """The axes that are not listed, in order."""
    is_listed = ops.scatter_elements(np.zeros(count, np.int64), axes, 1)
    return ops.argsort(is_listed)[: count - listed]


@converts("Squeeze", "Squeeze")
def squeeze(node: OnnxNode, x: Output, axes: Any = None) -> Tensor:
    if axes is None:
        return ops.squeeze(x)
    if (known := node.numbers(axes)) is not None:
        return ops.squeeze(x, known or None)
    kept = _others(ops.ravel(axes), rank(x), node.length(axes, "axes"))
    return ops.dynamic_reshape(x, ops.gather(ops.shape(x), kept))


@converts("Unsqueeze", "ExpandDims")
def unsqueeze(node: OnnxNode, x: Output, axes: Any) -> Tensor:
    if (known := node.numbers(axes)) is not None:
        return ops.expand_dims(x, known)
    added = node.length(axes, "axes")
    ones = np.ones(rank(x) + added, np.int64)
    kept = _others(ops.ravel(axes), len(ones), added)
    return ops.dynamic_reshape(x, ops.scatter(ones, kept, ops.shape(x)))


@converts("Concat", "Concat")
def concat(node: OnnxNode, *inputs: Output, axis: int) -> Tensor:
    return ops.concatenate(inputs, axis)


@converts("Expand", "BroadcastTo Expand")
def expand(node: OnnxNode, x: Output, shape: Output) -> Tensor:
    given = node.partial(shape)
    sizes: Any = broadcast_shapes(x.shape, given)
    if is_known(sizes) and is_known(given):
        return ops.broadcast_to(x, sizes)
    return ops.dynamic_expand(x, shape, sizes)


converts("Tile", "Tile")(tile)


@converts("Split", "Split")
def split(
    node: OnnxNode, x: Output, split: Any = None, *, axis: int, num_outputs: Any = None
) -> Any:
    count, total = node.count, x.shape and x.shape[axis]
    if num_outputs not in (None, count) or (
        split is not None and node.length(split, "split") != count
    ):
        raise FormatError(f"it has {count} outputs, but asks for another number of parts")
    if split is None and num_outputs is None:
        return ops.split(x, count, axis)
    if split is None:  # the last part is the smaller one
        step = -(-size(x, axis) // count)
        ends = [step * (part + 1) for part in range(count)]
        return ops.split(x, ends[:-1], axis) if total is not None else _parts(x, ends, axis)
    if (known := node.numbers(split)) is None:
        return _parts(x, list(ops.cumsum(split)), axis)
    cuts = split_points(known, total)
    if total is None and x.shape:
        x = ops.ensure_shape(x, with_size(x.shape, axis, sum(known)))
    return ops.split(x, cuts, axis)


def split_points(sizes: list[int], total: Any) -> list[int]:
    if min(sizes) < 0 or total not in (None, sum(sizes)):
        raise FormatError(f"parts of {sizes} do not make up an axis of {total}")
    return list(itertools.accumulate(sizes[:-1]))


def _parts(x: Output, ends: list[Tensor], axis: int) -> list[Tensor]:
    return [ops.dynamic_slice(x, a, b, 1, (axis,)) for a, b in itertools.pairwise([0, *ends])]


@converts("Slice", "GetItem DynamicSlice")
def slice_(
    node: OnnxNode, x: Output, starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> Any:
    """As in Python, but going backwards, a start before the axis means its first element."""
    count = node.length(starts, "starts")
    axes, steps = range(count) if axes is None else axes, [1] * count if steps is None else steps
    if (listed := node.numbers(axes)) is None:
        whole = (0, np.iinfo(np.int64).max, 1)
        starts, ends, steps = (
            ops.scatter_elements(np.full(rank(x), default), axes, given)
            for default, given in zip(whole, (starts, ends, steps), strict=True)
        )
        listed = list(range(rank(x)))
    if x.shape or min(listed, default=0) < 0:
        listed = normalize_axis_tuple(listed, rank(x))
    known: Any = [node.partial(given) or [None] * len(listed) for given in (starts, ends, steps)]
    parts = dict(zip(listed, zip(*known, strict=True), strict=True))
    cuts = {axis: _cut(x.shape and x.shape[axis], *part) for axis, part in parts.items()}
    if None not in cuts.values() and max(listed, default=0) < 64:
        return x[tuple(cuts.get(axis, slice(None)) for axis in range(max(listed, default=-1) + 1))]
    if any(step is None or step < 0 for step in known[2]):
        starts = ops.maximum(starts, -ops.gather(ops.shape(x), listed))
    return ops.dynamic_slice(x, starts, ends, steps, listed, _cut_shape(x.shape, cuts))


def _cut(length: Any, start: Any, end: Any, step: Any) -> slice | None:
    if None in (start, end, step) or (step < 0 and start < -1 and length is None):
        return None
    start = max(start, -length) if step < 0 and length else start
    return slice(start, None if step > 0 and end == np.iinfo(np.int64).max else end, step)


def _cut_shape(shape: Shape, cuts: dict[int, Any]) -> Shape:
    if shape is None:
        return None
    each = zip(shape, (cuts.get(axis, slice(None)) for axis in range(len(shape))), strict=True)
    return tuple(None if n is None or cut is None else len(range(n)[cut]) for n, cut in each)


@converts("Pad", "DynamicPad")
def pad(
    node: OnnxNode, x: Output, pads: Any, value: Any = None, axes: Any = None, *, mode: str
) -> Any:
    one_of("mode", mode, "constant", "reflect", "edge", "wrap")
    is_given = isinstance(value, Output) and 0 not in (value.shape or ())
    fill = scalar(value) if is_given else np.array(value if type(value) is float else 0, x.dtype)
    known, listed = node.numbers(pads), None if axes is None else node.numbers(axes)
    # On arrays these ops compute, so known widths add no nodes.
    widths = ops.transpose(ops.reshape(pads if known is None else np.array(known, int), (2, -1)))
    if axes is not None:
        rows = ops.expand_dims(axes if listed is None else np.array(listed, int), 1)
        widths = ops.scatter_nd(np.zeros((rank(x), 2), np.int64), rows, widths)
    sizes = None
    if x.shape is not None and not isinstance(widths, Output):
        pairs = zip(x.shape, widths.tolist(), strict=True)
        sizes = [None if n is None else n + sum(pair) for n, pair in pairs]
    return ops.dynamic_pad(x, widths, fill, mode, sizes)


@converts("DepthToSpace")
def depth_to_space(node: OnnxNode, x: Output, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, c, h, w = (size(x, axis) for axis in range(4))
    block, c = [blocksize, blocksize], c // blocksize**2
    if one_of("mode", mode, "DCR", "CRD") == "DCR":
        y = ops.transpose(reshaped(x, [n, *block, c, h, w]), (0, 3, 4, 1, 5, 2))
    else:
        y = ops.transpose(reshaped(x, [n, c, *block, h, w]), (0, 1, 4, 2, 5, 3))
    return reshaped(y, [n, c, h * blocksize, w * blocksize])


@converts("SpaceToDepth")
def space_to_depth(node: OnnxNode, x: Output, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, c, h, w = (size(x, axis) for axis in range(4))
    h, w = h // blocksize, w // blocksize
    depth_first = one_of("mode", mode, "DCR", "CRD") == "DCR"
    order = (0, 3, 5, 1, 2, 4) if depth_first else (0, 1, 3, 5, 2, 4)
    y = ops.transpose(reshaped(x, [n, c, h, blocksize, w, blocksize]), order)
    return reshaped(y, [n, c * blocksize**2, h, w])
