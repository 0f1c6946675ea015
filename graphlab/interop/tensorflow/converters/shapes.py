"""Ops that make, reshape, join or cut tensors. Each is a plain op where its sizes are known."""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_known
from graphlab.interop.common.formulas import tile
from graphlab.interop.tensorflow.converters.arithmetic import same_dtype
from graphlab.interop.tensorflow.node import TfNode, converts, frozen
from graphlab.ops.array.dynamic import range_length
from graphlab.ops.array.indexing import along
from graphlab.ops.array.joining import with_size

INT32 = 3


@converts("Shape", "Shape")
def shape(node: TfNode, x: Output) -> Tensor:
    return ops.shape(x, node.dtype("out_type", INT32))


@converts("ShapeN", "Shape")
def shape_n(node: TfNode, *values: Output) -> Tensor:
    return [shape(node, x) for x in values]


@converts("Size", "Size")
def size(node: TfNode, x: Output) -> Tensor:
    return ops.to_dtype(ops.count(x), node.dtype("out_type", INT32))


@converts("Rank")
def rank(node: TfNode, x: Output) -> Tensor:
    return ops.cast(ops.count(ops.shape(x)), "int32")


@converts("Reshape", "Reshape DynamicReshape")
def reshape(node: TfNode, x: Output, shape: Output) -> Tensor:
    if (known := node.known(shape)) is not None:
        return ops.reshape(x, known)
    sizes = node.partial(shape)
    return ops.dynamic_reshape(x, shape, sizes and [None if n == -1 else n for n in sizes])


@converts("ExpandDims", "ExpandDims")
def expand_dims(node: TfNode, x: Output, axis: Output) -> Tensor:
    return ops.expand_dims(x, node.integer(axis, "axis"))


@converts("Squeeze", "Squeeze")
def squeeze(node: TfNode, x: Output) -> Tensor:
    return ops.squeeze(x, node.attr("squeeze_dims", "list i", ()) or None)


@converts("Transpose ConjugateTranspose", "Transpose DynamicTranspose")
def transpose(node: TfNode, x: Output, axis: Output) -> Tensor:
    order = node.known(axis)
    return ops.dynamic_transpose(x, axis) if order is None else ops.transpose(x, order)


@converts("ReverseV2", "Flip")
def reverse(node: TfNode, x: Output, axis: Output) -> Tensor:
    return ops.flip(x, node.fixed(axis, "axis"))


@converts("Reverse", "Flip")
def reverse_by_mask(node: TfNode, x: Output, mask: Output) -> Tensor:
    return ops.flip(x, np.flatnonzero(node.fixed(mask, "axis")))


@converts("BroadcastTo", "BroadcastTo DynamicBroadcast")
def broadcast_to(node: TfNode, x: Tensor, shape: Output) -> Tensor:
    sizes = node.known(shape)
    if sizes is None:
        return ops.dynamic_broadcast(x, shape, node.partial(shape))
    return ops.broadcast_to(x if isinstance(x, Output) else node.graph.constant(x), sizes)


@converts("Fill", "BroadcastTo DynamicBroadcast")
def fill(node: TfNode, shape: Output, x: Output) -> Tensor:
    return broadcast_to(node, x, shape)


@converts("Empty")
def empty(node: TfNode, shape: Output) -> Tensor:
    return broadcast_to(node, np.zeros((), node.dtype("dtype")), shape)


@converts("ZerosLike OnesLike", "BroadcastLike")
def zeros_like(node: TfNode, x: Output) -> Tensor:
    return ops.broadcast_like(np.array(node.type == "OnesLike", x.dtype), x)


@converts("BroadcastArgs")
def broadcast_args(node: TfNode, a: Output, b: Output) -> Tensor:
    # With an axis of size 0 added, tensors of these shapes take no memory.
    first, second = (broadcast_to(node, np.zeros((0,), bool), ops.append(s, 0)) for s in (a, b))
    return ops.shape(first & second, a.dtype)[:-1]


@converts("Range", "Range")
def range_(node: TfNode, a: Output, b: Output, x: Output) -> Tensor:
    bounds = [node.partial(bound) or (None,) for bound in same_dtype(a, b, x)]
    numbers: Any = [bound[0] for bound in bounds]
    return ops.dynamic_range(a, b, x, None if None in numbers else [range_length(*numbers)])


@converts("LinSpace")
def linspace(node: TfNode, a: Output, b: Output, count: Output) -> Tensor:
    steps = ops.cast(ops.dynamic_range(0, count, 1, node.partial(count)), a.dtype)
    return frozen(a + steps * ((b - a) / ops.cast(ops.maximum(count - 1, 1), a.dtype)))


@converts("OneHot", "OneHot")
def one_hot(node: TfNode, indices: Output, depth: Output, a: Output, b: Output) -> Tensor:
    axis, sizes = node.attr("axis", "i", -1), None
    if indices.shape is not None:
        at = len(indices.shape) if axis == -1 else axis
        sizes = (*indices.shape[:at], *(node.partial(depth) or [None]), *indices.shape[at:])
    return ops.where(ops.dynamic_one_hot(indices, depth, axis, sizes), frozen(a), frozen(b))


@converts("ConcatV2", "Concat")
def concat_v2(node: TfNode, x: Output, *rest: Output) -> Tensor:
    return concat(node, rest[-1], x, *rest[:-1])


@converts("Concat", "Concat")
def concat(node: TfNode, axis: Output, *values: Output) -> Tensor:
    return ops.concatenate(same_dtype(*values), node.integer(axis, "axis"))


@converts("Pack", "Stack")
def pack(node: TfNode, x: Output, *values: Output) -> Tensor:
    return ops.stack(same_dtype(x, *values), node.attr("axis", "i", 0))


@converts("Unpack")
def unpack(node: TfNode, x: Output) -> Tensor:
    count, axis = node.attr("num", "i"), node.attr("axis", "i", 0)
    if x.shape is not None and x.shape[axis] is not None:
        if x.shape[axis] != count:
            raise ValueError(f"axis {axis} has size {x.shape[axis]}, not {count}")
        return [x[along(axis, i)] for i in range(count)]
    return [ops.squeeze(part, axis) for part in ops.split(x, count, axis)]


@converts("Split", "Split")
def split(node: TfNode, axis: Output, x: Output) -> Tensor:
    return ops.split(x, node.attr("num_split", "i"), node.integer(axis, "axis"))


@converts("SplitV", "Split")
def split_v(node: TfNode, x: Output, lengths: Output, axis: Output) -> Tensor:
    count, at = node.attr("num_split", "i"), node.integer(axis, "axis")
    total, known = None if x.shape is None else x.shape[at], node.known(lengths)
    if known is not None and total is not None:
        known = np.where(known == -1, total - known.sum() - 1, known)
        if len(known) != count or known.sum() != total or (known < 0).any():
            raise ValueError(f"{known} are not {count} lengths that add up to {total}")
        return ops.split(x, np.cumsum(known)[:-1], at)
    wide, whole = ops.cast(lengths, "int64"), ops.count(x, at)
    wide = ops.where(wide == -1, whole - ops.sum(wide) - 1, wide)
    stops = ops.cumsum(wide)
    check = ops.assert_true(stops[-1] == whole, [lengths], "the lengths do not add up:")
    hints = [None if n == -1 else n for n in node.partial(lengths) or [None] * count]
    with node.graph.control_dependencies([check]):
        return [
            ops.dynamic_slice(x, stops[i] - wide[i], stops[i], 1, [at], with_size(x.shape, at, n))
            for i, n in enumerate(hints)
        ]


converts("Tile", "Tile")(tile)


def padded(
    node: TfNode, x: Output, widths: Output, fill: Any = 0, mode: str = "constant"
) -> Tensor:
    numbers, sizes = node.partial(widths), None
    if numbers is not None and x.shape is not None:
        is_plain = mode == "constant" and type(fill) is int
        if is_plain and all(n is not None and n >= 0 for n in numbers):
            return ops.pad(x, np.reshape(node.fixed(widths, "padding"), (-1, 2)).astype(int))
        parts = zip(x.shape, numbers[::2], numbers[1::2], strict=True)
        sizes = [sum(part) if is_known(part) else None for part in parts]  # type: ignore[arg-type]
    return ops.dynamic_pad(x, widths, fill, mode, sizes)


@converts("Pad", "Pad DynamicPad")
def pad(node: TfNode, x: Output, widths: Output) -> Tensor:
    return padded(node, x, widths)


@converts("PadV2", "DynamicPad")
def pad_v2(node: TfNode, x: Output, widths: Output, a: Output) -> Tensor:
    return padded(node, x, widths, frozen(a))


@converts("MirrorPad", "DynamicPad")
def mirror_pad(node: TfNode, x: Output, widths: Output) -> Tensor:
    node.attr("mode", "s")
    return padded(node, x, widths, mode=node.choice("mode", "REFLECT", "SYMMETRIC").lower())
