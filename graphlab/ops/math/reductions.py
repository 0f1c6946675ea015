"""Ops that reduce axes to one number each."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from graphlab import ops
from graphlab.backends import get_backend, xp
from graphlab.core.errors import ShapeError, UnsupportedOpError
from graphlab.core.source import user_source
from graphlab.core.spec import Attribute, Formulas
from graphlab.core.tensor_type import Array, Shape, Tensor, TensorType, is_float, is_known
from graphlab.core.traits import Trait
from graphlab.ops.framework.attributes import attribute_value, check_convention, ints, setting
from graphlab.ops.framework.define import (
    Function,
    Op,
    builtin,
    endpoint,
    endpoint_names,
    no_gradient,
    numpy_kernel,
)
from graphlab.ops.framework.dispatch import as_tensor, call, type_of
from graphlab.ops.framework.samples import Sample, floats, sample
from graphlab.ops.framework.summing import summing_kernel
from graphlab.ops.math.arithmetic import slope_of_abs

AXIS = Attribute("axis", "int or ints", description="The axes to reduce; None for all.")
KEEPDIMS = Attribute("keepdims", "bool", False, description="Keep them, with size 1.")
DDOF = Attribute("ddof", "float", 0.0, description="The divisor is the count less ddof.")
_SPREAD_FIX = "Take the variance, add a small epsilon, and then the root."

ONE_AXIS = [sample(floats()), sample(floats(2, 3)), sample(floats(2, 3), axis=0)]
SAMPLES = [
    *ONE_AXIS,
    sample(floats(2, 3), axis=-1, keepdims=True),
    sample(floats(2, 3, 2), axis=(0, -1)),
    sample(floats(0, 3), axis=1),
]
EMPTY_AXIS = sample(floats(0, 2), axis=0)
SPREADS = [*SAMPLES[1:], sample(floats(2, 4), axis=1, ddof=1)]


def reduced_shape(shape: Shape, axis: Any, keepdims: bool) -> Shape:
    if shape is None:
        return () if axis is None and not keepdims else None
    axes = range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape))
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)


def reduction(
    name: str,
    description: str,
    *,
    forward: Callable[..., Array] | None = None,
    optional: Sequence[Attribute] = (AXIS, KEEPDIMS),
    samples: Sequence[Sample] = SAMPLES,
    traits: Sequence[Trait] = (),
    needs_elements: bool = False,
    **rest: Any,
) -> Callable[[Function], Function]:
    """Like `builtin`. `needs_elements` marks an op that has no value for an empty axis."""
    kernel = forward or numpy_kernel(endpoint_names(name, rest.get("endpoints", ""))[0])

    def infer(x: TensorType, axis: Any, keepdims: bool, **others: Any) -> TensorType:
        check_convention(others.get("convention", "pytorch"))
        shape = reduced_shape(x.shape, axis, keepdims)
        if needs_elements and x.shape is not None:
            sizes = x.shape if axis is None else [x.shape[a] for a in ints(axis)]
            if 0 in sizes:
                raise ShapeError("an axis that it reduces is empty")
        defaults = {a.name: a.default for a in optional}
        with get_backend("numpy").computing():
            return TensorType(kernel(np.ones(1, x.dtype), **defaults).dtype, shape)

    return builtin(
        name,
        description,
        forward=kernel,
        infer=infer,
        optional=optional,
        traits=[Trait.REDUCTION, *traits],
        samples=samples,
        **rest,
    )


def unreduce(op: Op, reduced: Tensor) -> Tensor:
    """Put the reduced axes back, with size 1, so that the result broadcasts against op.x."""
    return reduced if op.keepdims or op.axis is None else ops.expand_dims(reduced, op.axis)


def count(x: Tensor, axis: Any) -> Tensor:
    """How many elements are reduced to each result; as float32 at least, where it fits."""
    dtype, shape = np.result_type(x.dtype, np.float32), type_of(x).shape
    if shape is None or not is_known(shape):
        return ops.cast(ops.count(x, axis), dtype)
    sizes: Any = shape if axis is None else [shape[a] for a in ints(axis)]
    return dtype.type(math.prod(sizes))


@reduction(
    "Sum",
    "The sum.",
    forward=summing_kernel("sum"),
    traits=[Trait.ADDITIVE, Trait.GAIN_NEUTRAL],
    formula=("copied(grad)",),
    samples=[*SAMPLES, EMPTY_AXIS],
)
def sum_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.broadcast_like(unreduce(op, grad), op.x)


@reduction(
    "Mean",
    "The mean.",
    forward=summing_kernel("mean"),
    traits=[Trait.ADDITIVE, Trait.GAIN_NEUTRAL],
    formula=lambda op: (f"copied(grad / n); n = {count(op.x, op.axis):.0f}",),
)
def mean_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.broadcast_like(unreduce(op, grad) / count(op.x, op.axis), op.x)


def _extreme_formula(op: Op) -> Formulas:
    if (op.x == unreduce(op, op.y)).sum() > op.y.size:  # a tie
        return ("grad / n if x == y else 0; n = sum(x == y, axis)",)
    return ("grad if x == y else 0",)


def multiplying_extreme_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow and PyTorch's amax and amin multiply, so inf is NaN at the other elements."""
    chosen = ops.cast(op.x == unreduce(op, op.y), np.result_type(grad.dtype, np.float32))
    return unreduce(op, grad) / ops.sum(chosen, op.axis, keepdims=True) * chosen


def _extreme(name: str, description: str) -> Callable[[Function], Function]:
    kernel = numpy_kernel(name.lower())
    return reduction(
        name,
        description,
        endpoints=f"{name.lower()} a{name.lower()}",
        forward=lambda x, convention="pytorch", **attrs: kernel(x, **attrs),
        needs_elements=True,
        formula=_extreme_formula,
        tensorflow_rule=multiplying_extreme_grad,
    )


@_extreme("Max", "The largest element.")
@_extreme("Min", "The smallest element.")
def extreme_grad(op: Op, grad: Tensor) -> Tensor:
    """A tie is split evenly. It selects, since inf × 0 would be NaN."""
    chosen = (op.x == unreduce(op, op.y)) | ops.isnan(op.x)
    ties = ops.sum(ops.cast(chosen, np.result_type(grad.dtype, np.float32)), op.axis, keepdims=True)
    return ops.where(chosen, unreduce(op, grad) / ties, 0)


@reduction(
    "Prod",
    "The product.",
    traits=[Trait.VANISHING],
    formula=("grad * others(x)",),
    samples=[*SAMPLES, EMPTY_AXIS],
)
def prod_grad(op: Op, grad: Tensor) -> Tensor:
    """The product of the others. Not y / x, which fails at 0."""
    x = ops.ravel(op.x) if op.axis is None else op.x
    others = ops.ones_like(x)
    for axis in ints(0 if op.axis is None else op.axis):
        before = ops.cumprod(ops.shift(x, axis, 1), axis)
        after = ops.flip(ops.cumprod(ops.shift(ops.flip(x, axis), axis, 1), axis), axis)
        others = others * (before * after)
        x = ops.prod(x, axis, keepdims=True)
    return unreduce(op, grad) * ops.reshape_like(others, op.x)


def _divisor(op: Op) -> Tensor:
    return ops.maximum(count(op.x, op.axis) - op.ddof, 0)


def _spread_formula(op: Op, formula: str) -> str:
    return f"{formula.format('(n - ddof)' if op.ddof else 'n')}; n = {count(op.x, op.axis):.0f}"


@reduction(
    "Var",
    "The variance.",
    forward=summing_kernel("var"),
    optional=(AXIS, DDOF, KEEPDIMS),
    fix=_SPREAD_FIX,
    formula=lambda op: (_spread_formula(op, "grad * 2 * (x - mean(x, axis)) / {}"),),
    samples=[*SPREADS, EMPTY_AXIS],
)
def var_grad(op: Op, grad: Tensor) -> Tensor:
    centred = op.x - ops.mean(op.x, op.axis, keepdims=True)
    return unreduce(op, grad) * ops.divide(2, _divisor(op)) * centred


def _std_formula(op: Op) -> Formulas:
    unless_flat = "" if op.y.all() else " if y > 0 else 0"
    return (_spread_formula(op, "grad * (x - mean(x, axis)) / ({} * y)" + unless_flat),)


@reduction(
    "Std",
    "The standard deviation.",
    forward=summing_kernel("std"),
    optional=(AXIS, DDOF, KEEPDIMS),
    singular=True,
    fix=_SPREAD_FIX,
    formula=_std_formula,
    samples=SPREADS,
)
def std_grad(op: Op, grad: Tensor) -> Tensor:
    """0 where all elements are equal."""
    if 0 in (type_of(op.x).shape or ()):
        return ops.zeros_like(op.x)
    centred = op.x - ops.mean(op.x, op.axis, keepdims=True)
    # The mean of equal numbers can be rounded, which leaves y a little above 0.
    flat = ops.all(op.x == ops.max(op.x, op.axis, keepdims=True), op.axis, keepdims=True)
    y = unreduce(op, op.y)
    flat = flat | (y == 0)
    scale = ops.where(flat, 0, unreduce(op, grad)) / _divisor(op)
    return scale * (centred / ops.where(flat, 1, y))


def _norm(x: Array, ord: float, axis: Any, keepdims: bool) -> Array:
    dtype = x.dtype if x.dtype.kind == "f" else np.dtype(float)
    size = xp.abs(x.astype(np.result_type(dtype, np.float32)))
    if math.isinf(ord):
        result = (xp.max if ord > 0 else xp.min)(size, axis=axis, keepdims=keepdims)
    elif ord == 0:
        result = xp.sum(size != 0, axis=axis, keepdims=keepdims)
    else:
        result = summing_kernel("sum")(size**ord, axis, keepdims=keepdims) ** (1 / ord)
    return xp.asarray(result).astype(dtype)


def _norm_formula(op: Op) -> Formulas:
    if math.isinf(op.ord):
        return ("grad * sign(x) / n if abs(x) == y else 0; n = sum(abs(x) == y, axis)",)
    if op.ord in (0, 1):
        return ("grad * sign(x)" if op.ord else "0",)
    if op.ord == 2:
        return ("grad * x / y" + ("" if op.y.all() else " if y > 0 else 0"),)
    unless_zero = "" if op.x.all() else " if x != 0 and y > 0 else 0"
    return ("grad * sign(x) * (abs(x) / y)**(ord - 1)" + unless_zero,)


@reduction(
    "Norm",
    "The p-norm of the elements along the axes.",
    forward=_norm,
    optional=(Attribute("ord", "float", 2.0), AXIS, KEEPDIMS),
    singular=True,
    formula=_norm_formula,
    samples=[
        *SAMPLES[1:],
        *(sample(floats(2, 3), ord, 1) for ord in (0, 1, 3, 0.5, -1, math.inf, -math.inf)),
        *(sample(floats(2, 3), ord) for ord in ("fro", 1, -1, math.inf)),
    ],
)
def norm_grad(op: Op, grad: Tensor) -> Tensor:
    """0 where the norm is 0. For ord=inf, a tie is split evenly."""
    y, grad = unreduce(op, op.y), unreduce(op, grad)
    if op.ord == 0:
        return ops.zeros_like(op.x)
    if op.ord == 1:
        return grad * slope_of_abs(op.x)
    if math.isinf(op.ord):
        is_norm = (ops.abs(op.x) == y) | ops.isnan(op.x)
        chosen = ops.cast(is_norm, np.result_type(grad.dtype, np.float32))
        return grad / ops.sum(chosen, op.axis, keepdims=True) * chosen * slope_of_abs(op.x)
    ratio = ops.where(y == 0, 0, op.x / ops.where(y == 0, 1, y))
    if op.ord == 2:
        return grad * ratio
    flat = (op.x == 0) | (y == 0)
    sign = ops.where(flat, 0, ops.sign(op.x))
    return grad * sign * ops.abs(ops.where(flat, 1, ratio)) ** (op.ord - 1)


@endpoint("norm")
def norm(
    x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, *, name: str | None = None
) -> Tensor:
    """A vector or matrix norm, as np.linalg.norm."""
    x, ord, axis = as_tensor(x), setting(ord), attribute_value(AXIS, axis)
    if ord is not None and ord != "fro":
        axes = tuple(range(x.ndim)) if axis is None else ints(axis)
        if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
            x = x if is_float(x) else ops.cast(x, float)
            sums = ops.sum(ops.abs(x), axes[0 if abs(ord) == 1 else 1], keepdims=True)
            return (ops.max if ord > 0 else ops.min)(sums, axes, keepdims, name=name)
        if len(axes) == 2 and ord in (2, -2, "nuc"):
            values = ops.svd(ops.moveaxis(x, axes, (-2, -1)))[1]
            reduce: Any = {2: ops.amax, -2: ops.amin, "nuc": ops.sum}[ord]
            size = reduce(values, -1, name=name)
            return ops.expand_dims(size, axes) if keepdims else size
        if len(axes) != 1 or isinstance(ord, str):
            raise UnsupportedOpError(
                f"graphlab has no norm with ord={ord!r} over {len(axes)} axes ({user_source()}). "
                "Give one axis for a vector norm, or add the op with gl.define_op."
            )
    ord = 2.0 if ord in (None, "fro") else float(ord)
    return call("Norm", x, ord=ord, axis=axis, keepdims=bool(keepdims), name=name)


_index = functools.partial(
    reduction, optional=(Attribute("axis", "int"), KEEPDIMS), samples=ONE_AXIS, needs_elements=True
)
_index("ArgMax", "The index of the first largest element.", endpoints="argmax")(no_gradient)
_index("ArgMin", "The index of the first smallest element.", endpoints="argmin")(no_gradient)
reduction("Any", "Whether any element is true.")(no_gradient)
reduction("All", "Whether every element is true.")(no_gradient)
