"""Ops that pick elements out or put them in. To TensorFlow a negative index is an error."""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_known
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.common.formulas import diagonal_offsets, indices_along, rank
from graphlab.interop.tensorflow.converters.shapes import INT32, broadcast_to
from graphlab.interop.tensorflow.node import TfNode, converts, frozen
from graphlab.ops.array.joining import with_size

FAR = 2**62  # past either end of any axis


@converts("StridedSlice", "GetItem")
def strided_slice(node: TfNode, x: Output, begin: Output, end: Output, strides: Output) -> Tensor:
    """x[key], where five bit masks tell what each place of the key is."""
    masks = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    bits = [node.attr(f"{mask}_mask", "i", 0) for mask in masks]
    vectors = (begin, end, strides)
    known = [node.partial(vector) for vector in vectors]
    length = next((len(numbers) for numbers in known if numbers is not None), None)
    if length is None:
        raise CannotRun("the length of its key is known only when the graph runs")

    def bound(which: int, place: int) -> Tensor:
        number = (known[which] or [None] * length)[place]
        if number is None:
            return ops.cast(vectors[which][place], "int64")
        node.wait_for(vectors[which])
        return number

    flags = [[bool(mask >> place & 1) for mask in bits] for place in range(length)]
    uses_axis = [not (ellipsis or new) for _, _, ellipsis, new, _ in flags]
    key: list[Any] = []
    for place, (open_start, open_stop, ellipsis, new_axis, shrink) in enumerate(flags):
        if ellipsis or new_axis or shrink:
            key.append(... if ellipsis else None if new_axis else bound(0, place))
            continue
        start = None if open_start else bound(0, place)
        stop = None if open_stop else bound(1, place)
        step = bound(2, place)
        if not any(isinstance(part, Output) for part in (start, stop, step)):
            key.append(slice(start, stop, None if step == 1 else step))
            continue
        from_end = any(part is ... for part in key)
        axis = -sum(uses_axis[place:]) if from_end else sum(uses_axis[:place])
        start = -FAR * ops.sign(step) if start is None else start
        stop = FAR * ops.sign(step) if stop is None else stop
        x = ops.dynamic_slice(x, start, stop, step, [axis])
        key.append(slice(None))
    return ops.getitem(x, tuple(key))


@converts("Slice", "GetItem")
def slice_(node: TfNode, x: Output, begin: Output, lengths: Output) -> Tensor:
    starts, counts = node.partial(begin), node.partial(lengths)
    sizes: Any = counts and [None if n == -1 else n for n in counts]
    if starts is not None and counts is not None and x.shape is not None:
        key, fits = [], True
        for i, (start, count, size) in enumerate(zip(starts, counts, x.shape, strict=True)):
            if is_known((start, count, size)):
                if start < 0 or count < -1 or start + max(count, 0) > size:
                    raise ValueError(f"{count} from {start} on do not fit in axis {i}, of {size}")
                sizes[i] = size - start if count == -1 else count
            elif (start, count) != (0, -1):
                fits = False  # only a run can tell
            key.append(slice(start or None, start + count if fits and count != -1 else None))
        if fits:
            node.wait_for(begin)
            node.wait_for(lengths)
            return ops.getitem(x, tuple(key))
    first = ops.cast(begin, "int64")
    stops = ops.where(lengths == -1, FAR, first + lengths)
    return ops.dynamic_slice(x, first, stops, ops.broadcast_like(1, first), None, sizes)


@converts("Gather", "Gather")
def gather(node: TfNode, x: Output, indices: Output) -> Tensor:
    return ops.gather(x, indices, from_end=False)


@converts("GatherV2", "Gather")
def gather_v2(node: TfNode, x: Output, indices: Output, axis: Output) -> Tensor:
    batch, along = node.attr("batch_dims", "i", 0), node.integer(axis, "axis")
    return ops.gather(x, indices, along, batch + rank(indices) if batch < 0 else batch, False)


def _refusing_bad_indices(node: TfNode) -> None:
    node.choice("bad_indices_policy", "", "DEFAULT", "ERROR")


@converts("GatherNd", "GatherNd")
def gather_nd(node: TfNode, x: Output, indices: Output) -> Tensor:
    _refusing_bad_indices(node)
    return ops.gather_nd(x, indices, from_end=False)


@converts("ScatterNd", "Scatter")
def scatter_nd(node: TfNode, indices: Output, x: Output, shape: Output) -> Tensor:
    _refusing_bad_indices(node)
    zeros = broadcast_to(node, np.zeros((), x.dtype), shape)
    return ops.scatter_nd(zeros, indices, x, "add", from_end=False)


@converts("TensorScatterUpdate TensorScatterAdd TensorScatterSub", "Scatter")
@converts("TensorScatterMax TensorScatterMin", "Scatter")
def tensor_scatter(node: TfNode, x: Output, indices: Output, a: Output) -> Tensor:
    _refusing_bad_indices(node)
    how = node.type.removeprefix("TensorScatter").lower()
    reduction = {"update": "set", "sub": "add"}.get(how, how)
    return ops.scatter_nd(x, indices, -a if how == "sub" else a, reduction, from_end=False)


def _by_segment(
    node: TfNode, rows: Tensor, ids: Tensor, count: Tensor, how: str, start: Any
) -> Any:
    """Rows combined by their ids, beginning with a number."""
    sizes = ops.concatenate([ops.reshape(ops.cast(count, "int64"), 1), ops.shape(rows)[1:]])
    base = broadcast_to(node, np.array(start, rows.dtype), sizes)
    return ops.scatter(base, ops.gather(ops.positions(base), ids, from_end=False), rows, how)


def _start(x: Output, how: str) -> Any:
    limits: Any = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    return {"add": 0, "max": limits.min, "min": limits.max}[how]


@converts("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin", "Scatter")
def unsorted_segment(node: TfNode, x: Output, indices: Output, count: Output) -> Tensor:
    how, dropped = node.type[-3:].lower().replace("sum", "add"), ops.cast(indices < 0, "int32")
    rows, ids = (ops.dynamic_partition(tensor, dropped, 2)[0] for tensor in (x, indices))
    return _by_segment(node, rows, ids, count, how, _start(x, how))


@converts("SegmentSum SegmentMean SegmentMax SegmentMin")
def segment(node: TfNode, x: Output, indices: Output) -> Tensor:
    """An empty segment gives 0."""
    how = {"SegmentMax": "max", "SegmentMin": "min"}.get(node.type, "add")
    count = ops.max(ops.append(indices, -1)) + 1
    y = _by_segment(node, x, indices, count, how, _start(x, how))
    if node.type == "SegmentSum":
        return y
    if x.dtype.kind != "f" and how == "add":
        raise CannotRun("it takes the mean of integers")
    ones = ops.broadcast_like(np.ones((), x.dtype), x)
    members = _by_segment(node, ones, indices, count, "add", 0)
    return y / ops.maximum(members, 1) if how == "add" else ops.where(members > 0, y, 0)


@converts("DynamicPartition", "DynamicPartition")
def dynamic_partition(node: TfNode, x: Output, partitions: Output) -> Tensor:
    return ops.dynamic_partition(x, partitions, node.attr("num_partitions", "i"))


@converts("DynamicStitch ParallelDynamicStitch", "DynamicStitch")
def dynamic_stitch(node: TfNode, *both: Output) -> Tensor:
    return ops.dynamic_stitch(both[: len(both) // 2], both[len(both) // 2 :])


@converts("TopKV2 TopK", "TopK", "values indices")
def top_k(node: TfNode, x: Output, count: Any = None) -> Tensor:
    count = node.graph.constant(node.attr("k", "i")) if count is None else count
    (k,) = node.partial(count) or [None]
    values, indices = ops.dynamic_top_k(x, count, sizes=with_size(x.shape, -1, k))
    return values, ops.to_dtype(indices, node.dtype("index_type", INT32))


@converts("InTopK InTopKV2")
def in_top_k(node: TfNode, scores: Output, targets: Output, count: Any = None) -> Tensor:
    valid = (targets >= 0) & (targets < ops.count(scores, 1))
    own = ops.gather_elements(scores, ops.expand_dims(ops.where(valid, targets, 0), 1), 1)
    better = ops.sum(scores > own, 1) < (node.attr("k", "i") if count is None else count)
    return better & valid & ops.all(ops.isfinite(scores), 1)


@converts("Where", "ArgWhere")
def where(node: TfNode, x: Output) -> Tensor:
    return ops.dynamic_argwhere(x)


@converts("InvertPermutation", "ArgSort")
def invert_permutation(node: TfNode, x: Output) -> Tensor:
    return ops.to_dtype(ops.argsort(x), x.dtype)


@converts("ListDiff", ports="out idx")
def list_diff(node: TfNode, a: Output, b: Output) -> Tensor:
    """Old files find the free axes of a tensordot with it, so a known result must stay known."""
    places = ops.dynamic_argwhere(kept := ops.all(a[:, None] != b, 1))
    if (known := node.known(kept)) is not None:
        places = ops.dynamic_argwhere(kept, (int(known.sum()), 1))
    return ops.gather(a, places[:, 0]), ops.cast(places[:, 0], node.dtype("out_idx", INT32))


@converts("Roll")
def roll(node: TfNode, x: Output, shifts: Output, axis: Output) -> Tensor:
    for i, along in enumerate(node.fixed(axis, "axis")):
        origins = (indices_along(x, along) - ops.ravel(shifts)[i]) % ops.count(x, along)
        x = ops.gather(x, origins, along)
    return x


@converts("ReverseSequence")
def reverse_sequence(node: TfNode, x: Output, lengths: Output) -> Tensor:
    time, batch = node.attr("seq_dim", "i"), node.attr("batch_dim", "i", 0)
    steps, lengths = indices_along(x, time), lengths[:, None]
    origins = ops.where(steps < lengths, lengths - 1 - steps, steps)
    moved = ops.gather(ops.moveaxis(x, (batch, time), (0, 1)), origins, 1, 1)
    return ops.moveaxis(moved, (0, 1), (batch, time))


@converts("MatrixBandPart BatchMatrixBandPart")
def band_part(node: TfNode, x: Output, below: Output, above: Output) -> Tensor:
    offsets = diagonal_offsets(x)
    inside = ((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above))
    return ops.where(inside, x, np.zeros((), x.dtype))


def _diagonal(node: TfNode, x: Output, offset: Output | None) -> tuple[Any, ...]:
    """The key of one diagonal of each matrix."""
    k, *others = {0} if offset is None else set(node.fixed(offset, "diagonal"))
    if others:
        raise CannotRun("it works on a band of several diagonals")
    row, column = max(-k, 0), max(k, 0)
    length = ops.minimum(ops.count(x, -2) - row, ops.count(x, -1) - column)
    steps = ops.dynamic_range(0, length, 1, node.partial(length))
    return ..., steps + row, steps + column


@converts("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3")
def diagonal_part(node: TfNode, x: Output, offset: Any = None, fill: Any = None) -> Tensor:
    return x[_diagonal(node, x, offset)]


@converts("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3")
def set_diagonal(node: TfNode, x: Output, a: Output, offset: Any = None) -> Tensor:
    return ops.setitem(x, _diagonal(node, x, offset), a)


@converts("MatrixDiag MatrixDiagV2 MatrixDiagV3")
def diagonal(node: TfNode, x: Output, *settings: Output) -> Tensor:
    fill: Tensor = np.zeros((), x.dtype)
    offset, extra, wanted = None, 0, [-1, -1]
    if settings:
        offset, *counts, fill = settings
        extra = abs(node.fixed(offset, "diagonal")[0])
        fill, wanted = frozen(fill), [node.integer(count, "shape") for count in counts]
    if wanted.count(-1) == 1:
        raise CannotRun("it gives only one of the matrix's sizes")
    sides = [ops.count(x, -1) + extra] * 2 if -1 in wanted else wanted
    base = broadcast_to(node, fill, ops.concatenate([ops.shape(x)[:-1], ops.stack(sides)]))
    return set_diagonal(node, base, x, offset)


@converts("Diag DiagPart")
def plain_diagonal(node: TfNode, x: Output) -> Tensor:
    if rank(x) != (1 if node.type == "Diag" else 2):
        raise CannotRun("it works on more than a vector or a matrix")
    return diagonal(node, x) if node.type == "Diag" else diagonal_part(node, x)
