"""Ops that join tensors, cut them apart or pad them."""

import itertools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from graphlab import ops
from graphlab.core.errors import ShapeError, UnsupportedOpError
from graphlab.core.source import user_source
from graphlab.core.spec import Attribute, Formulas
from graphlab.core.tensor_type import Array, Dims, Shape, Tensor, TensorType, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.array.indexing import along, size_along
from graphlab.ops.array.shaping import with_new_axis
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.define import Op, builtin, endpoint
from graphlab.ops.framework.dispatch import as_tensor, call
from graphlab.ops.framework.formulas import sliced
from graphlab.ops.framework.samples import floats, sample

AXIS = Attribute("axis", "int", 0)


def with_size(shape: Shape, axis: int, size: int | None) -> Shape:
    if shape is None:
        return None
    axis = normalize_axis_index(axis, len(shape))
    return (*shape[:axis], size, *shape[axis + 1 :])


def same_shape(shapes: list[Shape], but: str = "") -> Dims | None:
    if not shapes:
        raise ShapeError("there is nothing to join")
    ranked = [shape for shape in shapes if shape is not None]
    sizes = [set(column) - {None} for column in zip(*ranked, strict=False)]
    if len(set(map(len, ranked))) > 1 or any(len(known) > 1 for known in sizes):
        raise ShapeError(f"the shapes must be the same{but}")
    return tuple(known.pop() if known else None for known in sizes) if ranked else None


def _infer_concat(values: list[TensorType], axis: int) -> TensorType:
    others = [with_size(value.shape, axis, None) for value in values]
    shape = same_shape(others, f", except along axis {axis}")
    sizes: list[Any] = [None if v.shape is None else v.shape[axis] for v in values]
    total = None if None in sizes else sum(sizes)
    return TensorType(np.result_type(*(v.dtype for v in values)), with_size(shape, axis, total))


def _concat_formula(op: Op) -> Formulas:
    ends = [0, *itertools.accumulate(value.shape[op.axis] for value in op.values)]
    return ([sliced(op.axis, op.y.ndim, f"{a}:{b}") for a, b in itertools.pairwise(ends)],)


@builtin(
    "Concat",
    "Tensors joined along an axis.",
    endpoints="concatenate concat",
    inputs=("*values",),
    infer=_infer_concat,
    optional=[AXIS],
    traits=[Trait.JOIN],
    formula=_concat_formula,
    samples=[
        sample([floats(2), floats(0), floats(1)]),
        sample([floats(2, 1), floats(2, 3)], -1),
        sample([floats(2, 2), floats(3)], None),
    ],
)
def concat_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.split_like(grad, op.values, op.axis)


@endpoint("concatenate", "concat")
def concatenate(values: Any, axis: int | None = 0, *, name: str | None = None) -> Tensor:
    """Tensors joined along an axis; with axis=None, flattened first."""
    if axis is None:
        values, axis = [ops.ravel(value) for value in values], 0
    return call("Concat", *values, axis=setting(axis), name=name)


def _infer_stack(values: list[TensorType], axis: int) -> TensorType:
    shape = with_new_axis(same_shape([value.shape for value in values]), axis, len(values))
    return TensorType(np.result_type(*(value.dtype for value in values)), shape)


@builtin(
    "Stack",
    "Tensors of one shape, joined along a new axis.",
    inputs=("*values",),
    infer=_infer_stack,
    optional=[AXIS],
    traits=[Trait.JOIN],
    formula=lambda op: ([sliced(op.axis, op.y.ndim, i) for i in range(len(op.values))],),
    samples=[sample([floats(), floats()]), sample([floats(2, 3), floats(2, 3)], -2)],
)
def stack_grad(op: Op, grad: Tensor) -> Tensor:
    return [grad[along(op.axis, i)] for i in range(len(op.values))]


def _infer_split(x: TensorType, indices_or_sections: Any, axis: int) -> list[TensorType]:
    total = None if x.shape is None else x.shape[normalize_axis_index(axis, len(x.shape))]
    sizes: list[Any]
    if isinstance(indices_or_sections, int):
        count = indices_or_sections
        if count < 1 or (total or 0) % count:
            raise ShapeError(f"axis {axis} does not split into {count} equal parts")
        sizes = [None if total is None else total // count] * count
    elif total is None:
        sizes = [None] * (len(indices_or_sections) + 1)
    else:
        bounds = itertools.pairwise([0, *indices_or_sections, total])
        sizes = [len(range(total)[start:stop]) for start, stop in bounds]
        if sum(sizes) != total:
            raise ShapeError(f"the cuts {indices_or_sections} must be in increasing order")
    return [TensorType(x.dtype, with_size(x.shape, axis, size)) for size in sizes]


def _split(x: Array, indices_or_sections: Any, axis: int) -> list[Array]:
    if isinstance(indices_or_sections, int):
        step = x.shape[axis] // indices_or_sections
        indices_or_sections = [step * i for i in range(1, indices_or_sections)]
    # Slices, since CuPy's split does not clamp a cut that lies before the axis's start.
    bounds = itertools.pairwise([0, *indices_or_sections, None])
    return [x[along(axis, slice(start, stop))] for start, stop in bounds]


@builtin(
    "Split",
    "x, cut along an axis into equal parts or at given indices.",
    outputs=("*outputs",),
    forward=_split,
    infer=_infer_split,
    required=[Attribute("indices_or_sections", "int or ints")],
    optional=[AXIS],
    view=True,
    traits=[Trait.REARRANGEMENT],
    samples=[sample(floats(4), 2), sample(floats(3), 1), sample(floats(2, 4), [1, 1, -1], -1)],
)
def split_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.concatenate(grad, op.axis)


def _split_like(x: Array, like: list[Array], axis: int) -> Any:
    return _split(x, list(itertools.accumulate(v.shape[axis] for v in like[:-1])), axis)


def _infer_split_like(x: TensorType, like: list[TensorType], axis: int) -> list[TensorType]:
    if not shapes_fit(x.shape, _infer_concat(like, axis).shape):
        raise ShapeError("the parts do not add up to x")
    return [TensorType(x.dtype, part.shape) for part in like]


@builtin(
    "SplitLike",
    "x, cut along an axis into parts as long as the tensors in `like`.",
    inputs=("x", "*like"),
    outputs=("*outputs",),
    forward=_split_like,
    infer=_infer_split_like,
    optional=[AXIS],
    samples=[sample(floats(2, 3), [floats(2, 1), floats(2, 2)], 1)],
)
def split_like_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.concatenate(grad, op.axis), None


def _infer_pad(x: TensorType, pad_width: Any, constant_values: Any) -> TensorType:
    sizes = (None,) * len(pad_width) if x.shape is None else x.shape
    padded = zip(sizes, pad_width, strict=True)
    return TensorType(x.dtype, tuple(None if n is None else n + sum(pad) for n, pad in padded))


def _pad_formula(op: Op) -> Formulas:
    inside = (f"{before or ''}:{-after or ''}" for before, after in op.pad_width)
    return (f"grad[{', '.join(inside) or '...'}]",)


@builtin(
    "Pad",
    "x with a constant border.",
    infer=_infer_pad,
    required=[Attribute("pad_width", iterable=True, description="(before, after) per axis.")],
    optional=[Attribute("constant_values", default=0)],
    formula=_pad_formula,
    samples=[
        sample(floats(3), 2),
        sample(floats(2, 3), [(1, 0), (0, 2)], constant_values=1.5),
        *(sample(floats(2, 3), (1, 2), mode) for mode in ("edge", "reflect", "symmetric", "wrap")),
    ],
)
def pad_grad(op: Op, grad: Tensor) -> Tensor:
    return grad[tuple(slice(before, -after or None) for before, after in op.pad_width)]


@endpoint("pad")
def pad(
    x: Any,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = 0,
    name: str | None = None,
) -> Tensor:
    """x with a border, as np.pad: 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'."""
    x, widths = as_tensor(x), np.asarray(setting(pad_width))
    sizes = zip(widths.shape[::-1], (2, x.ndim), strict=False)
    fits = widths.ndim <= 2 and all(given in (1, needed) for given, needed in sizes)
    if widths.dtype.kind not in "iu" or (widths < 0).any() or not fits:
        raise ShapeError(
            f"pad_width at {user_source()} needs whole numbers, 0 or more, as (before, after) "
            f"for each of {x.ndim} axes, not {pad_width!r}."
        )
    pairs = tuple(map(tuple, np.broadcast_to(widths, (x.ndim, 2)).tolist()))
    if not pairs:
        return ops.copy(x, name=name)
    if mode == "constant":
        return call("Pad", x, pad_width=pairs, constant_values=setting(constant_values), name=name)
    if mode not in ("edge", "reflect", "symmetric", "wrap"):
        raise UnsupportedOpError(
            f"graphlab has no np.pad with mode={mode!r} ({user_source()}). "
            "Add it with gl.define_op."
        )
    # These modes repeat elements of x, so they are indexing.
    repeating: Any = mode
    rows = [np.pad(np.arange(size_along(x, i)), pair, repeating) for i, pair in enumerate(pairs)]
    return ops.getitem(x, np.ix_(*rows), name=name)
