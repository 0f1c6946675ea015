"""Sending rows different ways, and bringing them together again."""

import itertools
import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import current_backend, xp
from graphlab.core.errors import IndexRangeError, ShapeError
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import Array, Dims, Shape, Tensor, TensorType, shapes_fit
from graphlab.ops.array.indexing import last_writes_kernel
from graphlab.ops.array.joining import same_shape
from graphlab.ops.framework.define import Op, builtin
from graphlab.ops.framework.samples import floats, sample

PARTITIONS = Port("partitions", "integer", description="Which output each row goes to.")
INDICES = Port("indices", "integer", iterable=True, description="Where each row goes.")
NONE = np.zeros(0, int)


def _row_shape(data: TensorType, ids: TensorType, what: str) -> Shape:
    """The shape of the part of `data` that one id stands for."""
    if data.shape is None or ids.shape is None:
        return None
    if not shapes_fit(data.shape[: len(ids.shape)], ids.shape):
        raise ShapeError(f"the shape {data.shape} must start with that of {what}, {ids.shape}")
    return data.shape[len(ids.shape) :]


def _joined(leading: Shape, row: Shape) -> Dims | None:
    return None if leading is None or row is None else (*leading, *row)


def _rows(data: Array, ids: Array) -> Array:
    return data.reshape((ids.size, *data.shape[ids.ndim :]))


def _check_range(ids: Array, stop: float, what: str) -> None:
    if ids.size and not 0 <= int(ids.min()) <= int(ids.max()) < stop:
        found = current_backend().to_host(ids)
        place = np.unravel_index(np.argmax((found < 0) | (found >= stop)), found.shape)
        position = f"[{', '.join(map(str, place))}]" if place else ""
        problem = "negative" if stop == math.inf else f"not in [0, {stop})"
        raise IndexRangeError(f"{what}{position} = {found[place]} is {problem}.")


def _routes(partitions: Array, count: int) -> tuple[Array, list[int]]:
    """The rows in the order of their partitions, and where each partition starts in it."""
    _check_range(partitions, count, "partitions")
    ids = partitions.ravel().astype(np.min_scalar_type(count))  # short integers get a radix sort
    order = xp.argsort(ids, kind="stable")
    return order, xp.searchsorted(ids[order], xp.arange(count + 1, dtype=ids.dtype)).tolist()


def _partition(data: Array, partitions: Array, num_partitions: int) -> list[Array]:
    order, starts = _routes(partitions, num_partitions)
    rows = xp.ascontiguousarray(_rows(data, partitions))  # or each take would copy them all
    return [rows.take(order[start:stop], axis=0) for start, stop in itertools.pairwise(starts)]


def _infer_partition(data: TensorType, partitions: TensorType, num_partitions: int) -> Any:
    if num_partitions < 1:
        raise ShapeError(f"num_partitions must be at least 1, not {num_partitions}")
    row = _row_shape(data, partitions, "partitions")
    return [TensorType(data.dtype, _joined((None,), row))] * num_partitions


@builtin(
    "DynamicPartition",
    "The rows of data, each sent to the output that its entry in `partitions` names.",
    inputs=(Port("data", description="Its shape starts with that of `partitions`."), PARTITIONS),
    outputs=(Port("outputs", iterable=True, description="Each one's rows keep their order."),),
    forward=_partition,
    infer=_infer_partition,
    required=[Attribute("num_partitions", "int", description="How many outputs there are.")],
    formula=("routed(grad, data)", None),
    samples=[
        sample(floats(5), [2, 0, 2, 0, 2], 4),
        sample(floats(2, 2, 3), [[1, 0], [0, 1]], 2),
        sample(floats(2), 1, 2),
        sample(floats(0, 2), NONE, 1),
    ],
)
def dynamic_partition_grad(op: Op, grad: Tensor) -> Tensor:
    """Each row gets its gradient from the output that it went to."""
    return ops.dynamic_partition_grad(grad, op.partitions), None


def _unpartition(parts: list[Array], partitions: Array) -> Array:
    order, starts = _routes(partitions, len(parts))
    for number, (start, stop) in enumerate(itertools.pairwise(starts)):
        if len(parts[number]) != stop - start:
            raise ShapeError(
                f"part {number} has {len(parts[number])} rows, but {stop - start} went there."
            )
    joined = xp.concatenate(parts)
    rows = xp.empty_like(joined)
    rows[order] = joined
    return rows.reshape((*partitions.shape, *joined.shape[1:]))


def _after_first_axis(tensor: TensorType) -> Shape:
    if tensor.shape == ():
        raise ShapeError("a scalar has no rows")
    return None if tensor.shape is None else tensor.shape[1:]


def _infer_unpartition(parts: list[TensorType], partitions: TensorType) -> TensorType:
    row = same_shape([_after_first_axis(part) for part in parts], ", except along axis 0")
    return TensorType(np.result_type(*(p.dtype for p in parts)), _joined(partitions.shape, row))


@builtin(
    "DynamicPartitionGrad",
    "The rows of the parts, back where DynamicPartition took them from.",
    inputs=("*parts", PARTITIONS),
    forward=_unpartition,
    infer=_infer_unpartition,
    formula=lambda op: ([f"grad[partitions == {i}]" for i in range(len(op.parts))], None),
    samples=[
        sample([floats(1), floats(0), floats(2)], [2, 0, 2]),
        sample([floats(2, 3), floats(2, 3)], [[1, 0], [0, 1]]),
        sample([floats(0, 2), floats(1, 2)], 1),
    ],
)
def unpartition_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.dynamic_partition(grad, op.partitions, len(op.parts)), None


def _places(indices: list[Array]) -> Array:
    """Every index, in the order of writing."""
    for number, ids in enumerate(indices):
        _check_range(ids, math.inf, f"indices[{number}]")
    places = xp.concatenate([ids.ravel().astype(np.int64) for ids in indices])
    if places.size and int(places.min()) < 0:
        raise IndexRangeError("an index is too large for int64.")
    return places


def _stitched_length(places: Array) -> int:
    return int(places.max()) + 1 if places.size else 0


def _stitch(indices: list[Array], data: list[Array]) -> Array:
    places = _places(indices)
    rows = xp.concatenate([_rows(part, ids) for part, ids in zip(data, indices, strict=True)])
    merged = xp.zeros((_stitched_length(places), *rows.shape[1:]), rows.dtype)
    last = last_writes_kernel(places)  # CuPy leaves open which of two writes to one place wins
    merged[places[last]] = rows[last]
    return merged


def _infer_stitch(indices: list[TensorType], data: list[TensorType]) -> TensorType:
    pairs = enumerate(zip(data, indices, strict=True))
    rows = [_row_shape(part, ids, f"indices[{number}]") for number, (part, ids) in pairs]
    row = same_shape(rows, ", after the axes of their indices")
    return TensorType(np.result_type(*(part.dtype for part in data)), _joined((None,), row))


@builtin(
    "DynamicStitch",
    "Rows from several tensors, each written at its index. The last write wins; gaps are zeros.",
    inputs=(INDICES, Port("data", iterable=True, description="One for each of the indices.")),
    outputs=("merged",),
    forward=_stitch,
    infer=_infer_stitch,
    formula=lambda op: (None, [f"routed(grad, data_{i})" for i in range(len(op.data))]),
    samples=[
        sample([[0, 3], [1, 2]], [floats(2), floats(2)]),
        sample([4, [[1, 4], [1, 0]], NONE], [floats(2), floats(2, 2, 2), floats(0, 2)]),
        sample([NONE], [floats(0, 2)]),
    ],
)
def dynamic_stitch_grad(op: Op, grad: Tensor) -> Tensor:
    """A row that was overwritten gets 0."""
    return None, ops.dynamic_stitch_grad(grad, op.indices)


def _unstitch(merged: Array, indices: list[Array]) -> list[Array]:
    places = _places(indices)
    if len(merged) != _stitched_length(places):
        raise ShapeError(f"there are {len(merged)} rows, not {_stitched_length(places)}.")
    rows = merged[places]
    rows[~last_writes_kernel(places)] = 0
    bounds = itertools.pairwise(itertools.accumulate((ids.size for ids in indices), initial=0))
    return [
        rows[start:stop].reshape((*ids.shape, *merged.shape[1:]))
        for ids, (start, stop) in zip(indices, bounds, strict=True)
    ]


def _infer_unstitch(merged: TensorType, indices: list[TensorType]) -> list[TensorType]:
    if not indices:
        raise ShapeError("there are no indices")
    row = _after_first_axis(merged)
    return [TensorType(merged.dtype, _joined(ids.shape, row)) for ids in indices]


@builtin(
    "DynamicStitchGrad",
    "The rows of `merged` that DynamicStitch wrote at these indices, and 0 for those overwritten.",
    inputs=("merged", INDICES),
    outputs=("*outputs",),
    forward=_unstitch,
    infer=_infer_unstitch,
    formula=("routed(grad, merged)", None),
    samples=[sample(floats(5, 2), [4, [[1, 4], [1, 0]], NONE]), sample(floats(2), [[1, 0]])],
)
def unstitch_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.dynamic_stitch(op.indices, grad), None
