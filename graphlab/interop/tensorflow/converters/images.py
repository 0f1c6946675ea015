"""Ops that resize images, or move blocks of them between axes."""

import math

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.common.formulas import dims, rank, reshaped, size
from graphlab.interop.tensorflow.converters.layers import channels_last
from graphlab.interop.tensorflow.converters.shapes import padded
from graphlab.interop.tensorflow.node import TfNode, converts


def _for_every_axis(x: Output, widths: Tensor, spatial: int) -> Tensor:
    return ops.pad(ops.reshape(widths, (spatial, 2)), [(1, rank(x) - 1 - spatial), (0, 0)])


@converts("SpaceToBatchND")
def space_to_batch(node: TfNode, x: Output, block_shape: Output, widths: Output) -> Tensor:
    """With its inverse, this is how TensorFlow often writes a dilated convolution."""
    blocks = node.fixed(block_shape, "block shape")
    m, x = len(blocks), padded(node, x, _for_every_axis(x, widths, len(blocks)))
    batch, *sizes = dims(x)
    space = [n // _positive(block) for n, block in zip(sizes, blocks, strict=False)]
    rest = sizes[m:]
    x = reshaped(x, [batch, *(n for pair in zip(space, blocks, strict=True) for n in pair), *rest])
    order = [*range(2, 2 * m + 1, 2), 0, *range(1, 2 * m, 2), *range(2 * m + 1, rank(x))]
    return reshaped(ops.transpose(x, order), [batch * math.prod(blocks), *space, *rest])


@converts("BatchToSpaceND")
def batch_to_space(node: TfNode, x: Output, block_shape: Output, crops: Output) -> Tensor:
    blocks = node.fixed(block_shape, "block shape")
    m, (batch, *sizes) = len(blocks), dims(x)
    batch = batch // math.prod(map(_positive, blocks))
    y = reshaped(x, [*blocks, batch, *sizes])
    order = [m, *(n for i in range(m) for n in (m + 1 + i, i)), *range(2 * m + 1, rank(y))]
    space = [n * block for n, block in zip(sizes, blocks, strict=False)]
    y = reshaped(ops.transpose(y, order), [batch, *space, *sizes[m:]])
    return padded(node, y, -_for_every_axis(x, crops, m))


@converts("SpaceToBatch BatchToSpace")
def with_square_blocks(node: TfNode, x: Output, widths: Output) -> Tensor:
    blocks = node.graph.constant([node.attr("block_size", "i")] * 2)
    convert = space_to_batch if node.type == "SpaceToBatch" else batch_to_space
    return convert(node, x, blocks, widths)


def _positive(block: int) -> int:
    if block < 1:
        raise ValueError(f"a block cannot have size {block}")
    return block


@converts("SpaceToDepth DepthToSpace")
def space_to_depth(node: TfNode, x: Output) -> Tensor:
    block, last = _positive(node.attr("block_size", "i")), channels_last(node)
    x = x if last else ops.transpose(x, (0, 2, 3, 1))
    n, h, w, c = (size(x, axis) for axis in range(4))
    if node.type == "SpaceToDepth":
        h, w = h // block, w // block
        before, after = [n, h, block, w, block, c], [n, h, w, c * block**2]
    else:
        c = c // block**2
        before, after = [n, h, w, block, block, c], [n, h * block, w * block, c]
    y = reshaped(ops.swapaxes(reshaped(x, before), 2, 3), after)
    return y if last else ops.transpose(y, (0, 3, 1, 2))


@converts("ResizeBilinear ResizeNearestNeighbor")
def resize(node: TfNode, x: Output, sizes: Output) -> Tensor:
    """Each place of the result is found in x in float32, as TensorFlow does, for its rounding."""
    corners, centres = (node.attr(a, "b", False) for a in ("align_corners", "half_pixel_centers"))
    nearest = node.type == "ResizeNearestNeighbor"
    y = x if nearest else ops.to_dtype(x, "float32")
    for axis, known in zip((1, 2), node.partial(sizes) or (None, None), strict=True):
        old, new = ops.count(x, axis), sizes[axis - 1]
        less = (new > 1) & corners
        scale = ops.cast(old - less, "float32") / ops.cast(new - less, "float32")
        steps = ops.cast(ops.dynamic_range(0, new, 1, [known]), "float32")
        places = (steps + 0.5) * scale if centres else steps * scale

        def at(where: Tensor, y: Tensor = y, axis: int = axis, old: Tensor = old) -> Tensor:
            return ops.gather(y, ops.clip(ops.cast(where, "int64"), 0, old - 1), axis)

        if nearest:
            y = at(ops.floor(places + np.float32(0.5) if corners else places))
        else:
            places = places - 0.5 if centres else places
            below = ops.floor(places)
            share = ops.expand_dims(places - below, range(1, 4 - axis))
            y = (first := at(below)) + (at(ops.ceil(places)) - first) * share
    return y
