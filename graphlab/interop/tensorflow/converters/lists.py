"""TensorLists and TensorArrays, which loops read and fill, as plain tensors: their items, stacked.

A TensorArray's contents travel in its `flow`, which every write hands on.
"""

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import DType, Shape, Tensor
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.tensorflow.node import TfNode, converts
from graphlab.ops.array.dynamic import refined_shape


def _blank(node: TfNode, dtype: DType, length: Tensor, item: Tensor, known: Shape) -> Tensor:
    """Zeros. A size that is not known yet is 0, until the first write tells it."""
    (count,) = (node.partial(length) or [None]) if isinstance(length, Output) else [None]
    sizes = ops.concatenate([ops.reshape(length, 1), ops.maximum(ops.ravel(item), 0)])
    sizes = sizes if isinstance(sizes, Output) else node.graph.constant(sizes)
    zeros = ops.dynamic_broadcast(np.zeros((), dtype), sizes)
    return ops.ensure_shape(zeros, None if known is None else (count, *known))


def _item_shape(node: TfNode, element_shape: Output) -> Shape:
    sizes = node.partial(element_shape)
    if sizes is None or element_shape.shape == ():  # a lone -1 stands for an unknown rank
        return None
    return tuple(None if n == -1 else n for n in sizes)


def _with_items(x: Tensor, item: Shape, length: Shape = (None,)) -> Tensor:
    """x, with what the file knows of its shape."""
    shape = x.shape if item is None or length is None else refined_shape(x.shape, (*length, *item))
    return x if shape == x.shape else ops.ensure_shape(x, shape)


@converts("TensorListReserve")
def reserve(node: TfNode, element_shape: Output, length: Tensor) -> Tensor:
    known = _item_shape(node, element_shape)
    return _blank(node, node.dtype("element_dtype"), length, element_shape, known)


@converts("EmptyTensorList")
def empty(node: TfNode, element_shape: Output, most: Output) -> Tensor:
    return reserve(node, element_shape, 0)


@converts("TensorListFromTensor")
def from_tensor(node: TfNode, tensor: Output, element_shape: Output) -> Tensor:
    return ops.identity(tensor)


@converts("TensorListStack")
def stack(node: TfNode, items: Output, element_shape: Output) -> Tensor:
    count = node.attr("num_elements", "i", -1)
    return _with_items(items, _item_shape(node, element_shape), (None if count < 0 else count,))


@converts("TensorListGetItem TensorListGather")
def get_item(node: TfNode, items: Output, index: Output, element_shape: Output) -> Tensor:
    picked = ops.gather(items, index, from_end=False)
    return _with_items(picked, _item_shape(node, element_shape), index.shape)


@converts("TensorListSetItem")
def set_item(node: TfNode, items: Output, index: Output, item: Output) -> Tensor:
    return ops.list_set(items, index, item, node.attr("resize_if_index_out_of_bounds", "b", False))


@converts("TensorListPushBack")
def push_back(node: TfNode, items: Output, item: Output) -> Tensor:
    return ops.list_set(items, ops.count(items, 0), item, grow=True)


@converts("TensorListPopBack", ports="output_handle tensor")
def pop_back(node: TfNode, items: Output, element_shape: Output) -> Tensor:
    return items[:-1], _with_items(items[-1], _item_shape(node, element_shape), ())


@converts("TensorListLength")
def length(node: TfNode, items: Output) -> Tensor:
    return ops.cast(ops.count(items, 0), "int32")


def _scattered(items: Output, indices: Output, rows: Output, grow: Tensor) -> Tensor:
    length = ops.count(items, 0)
    length = ops.where(grow, ops.max(ops.append(indices + 1, length)), length)
    sizes = ops.concatenate([ops.reshape(length, 1), ops.shape(rows)[1:]])
    known = None if rows.shape is None else (None, *rows.shape[1:])
    base = ops.list_like(items, ops.dynamic_broadcast(False, sizes, known))
    return ops.scatter(base, ops.gather(ops.positions(base), indices, from_end=False), rows)


@converts("TensorListScatterIntoExistingList")
def scatter_into(node: TfNode, items: Output, rows: Output, indices: Output) -> Tensor:
    return _scattered(items, indices, rows, grow=True)


@converts("TensorArrayV3", ports="handle flow")
def tensor_array(node: TfNode, size: Output) -> Tensor:
    """The handle says whether the array may grow."""
    known, grows = node.attr("element_shape", "shape", None), node.attr("dynamic_size", "b", False)
    item = np.array([0] if known is None else [n or 0 for n in known], int)
    blank = _blank(node, node.dtype("dtype"), size, item, known)
    return node.graph.constant(np.bool(grows)), blank


def _may_grow(node: TfNode, handle: Output) -> bool:
    if handle.dtype != bool:
        raise CannotRun("its array comes from an op that graphlab cannot run")
    return bool(node.integer(handle, "array"))


@converts("TensorArrayWriteV3")
def write(node: TfNode, handle: Output, index: Output, item: Output, flow: Output) -> Tensor:
    return ops.list_set(flow, index, item, _may_grow(node, handle))


@converts("TensorArrayScatterV3")
def scatter(node: TfNode, handle: Output, indices: Output, rows: Output, flow: Output) -> Tensor:
    return _scattered(flow, indices, rows, _may_grow(node, handle))


@converts("TensorArrayReadV3 TensorArrayGatherV3")
def read(node: TfNode, handle: Output, indices: Output, flow: Output) -> Tensor:
    _may_grow(node, handle)
    picked = ops.gather(flow, indices, from_end=False)
    return _with_items(picked, node.attr("element_shape", "shape", None), indices.shape)


@converts("TensorArraySizeV3")
def size(node: TfNode, handle: Output, flow: Output) -> Tensor:
    _may_grow(node, handle)
    return length(node, flow)
