"""Ops whose axes are tensors, known only when the graph is run."""

import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from graphlab.backends import xp
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import Array, TensorType
from graphlab.ops.array.dynamic import _numbers, _one_size_each, _refined, _same_rank, dynamic
from graphlab.ops.array.gathering import copied_grad
from graphlab.ops.framework.formulas import ROUTED
from graphlab.ops.framework.samples import floats, sample

dynamic(
    "DynamicTranspose",
    "dynamic_transpose",
    "x with its axes in another order.",
    inputs=("x", Port("axes", "integer")),
    forward=lambda x, axes: xp.transpose(x, normalize_axis_tuple(_numbers(axes), x.ndim)),
    infer=lambda x, axes: (x.dtype, _refined(_same_rank(x), _one_size_each(axes=axes))),
    formula=(ROUTED, None),
    samples=[sample(floats(2, 3, 4), [1, -1, 0], (3, 4, 2))],
)(copied_grad)


def _group_axes(x: Array, axes: Array, keepdims: bool) -> Array:
    chosen = sorted({normalize_axis_index(axis, x.ndim) for axis in _numbers(axes)})
    others = [axis for axis in range(x.ndim) if axis not in chosen]
    kept = [1 if i in chosen else n for i, n in enumerate(x.shape) if keepdims or i in others]
    return xp.transpose(x, others + chosen).reshape(*kept, math.prod(x.shape[i] for i in chosen))


def _infer_group_axes(x: TensorType, axes: TensorType, keepdims: bool) -> Any:
    gone = _one_size_each(axes=axes)
    if x.shape is None or not (keepdims or gone in ((), (None,))):  # two may be the same
        return x.dtype, None
    return x.dtype, (None,) * (len(x.shape) + 1 - (0 if keepdims else len(gone or ())))


dynamic(
    "GroupAxes",
    "dynamic_group_axes",
    "x with some axes joined into a new last one, so that reducing that reduces them.",
    inputs=("x", Port("axes", "integer")),
    forward=_group_axes,
    infer=_infer_group_axes,
    optional=(Attribute("keepdims", "bool", False),),
    formula=(ROUTED, None),
    samples=[
        sample(floats(2, 3, 2), [-1, 0], False, (3, 4)),
        sample(floats(2, 3), 0, True, (1, 3, 2)),
    ],
)(copied_grad)
