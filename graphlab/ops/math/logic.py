"""Comparisons, and ops that choose between their inputs."""

import functools
import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.spec import Attribute, Formulas
from graphlab.core.tensor_type import Array, Tensor, is_float
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, endpoint, no_gradient
from graphlab.ops.framework.dispatch import as_operand, call, type_of
from graphlab.ops.framework.elementwise import elementwise
from graphlab.ops.framework.probe import promoted
from graphlab.ops.framework.samples import floats, sample

AB = ("a", "b")
_BITS = [sample([5, 12, -1], [[3], [10]]), sample([True, False], True)]
_validity = functools.partial(elementwise, traits=[Trait.INSPECTION])

# These give bools or integers, so no gradient ever reaches them.
for define in (
    elementwise("Equal", "a == b.", symbol="=="),
    elementwise("NotEqual", "a != b.", symbol="≠"),
    elementwise("Less", "a < b.", symbol="<"),
    elementwise("LessEqual", "a <= b.", symbol="≤"),
    elementwise("Greater", "a > b.", symbol=">"),
    elementwise("GreaterEqual", "a >= b.", symbol="≥"),
    _validity("IsNan", "Whether x is NaN.", endpoints="isnan"),
    _validity("IsInf", "Whether x is infinite.", endpoints="isinf"),
    _validity("IsFinite", "Whether x is neither NaN nor infinite.", endpoints="isfinite"),
    elementwise("LogicalAnd", "a and b.", inputs=AB, samples=_BITS),
    elementwise("LogicalOr", "a or b.", inputs=AB, samples=_BITS),
    elementwise("LogicalXor", "a or b, but not both.", inputs=AB, samples=_BITS),
    elementwise("LogicalNot", "not x.", samples=[sample([0, 2])]),
    elementwise("BitwiseAnd", "a & b.", symbol="&", samples=_BITS),
    elementwise("BitwiseOr", "a | b.", symbol="|", samples=_BITS),
    elementwise("BitwiseXor", "a ^ b.", inputs=AB, samples=_BITS),
    elementwise("LeftShift", "a << b.", inputs=AB, samples=[sample([1, 5], 2)]),
    elementwise("RightShift", "a >> b.", inputs=AB, samples=[sample([9, 5], 1)]),
    elementwise("Invert", "~x.", samples=[sample([5, -1]), sample([True, False])]),
):
    define(no_gradient)


def select(condition: Array, a: Array, b: Array) -> Array:
    """As xp.where. Against a plain 0, as in most rules, it multiplies the other's bits by 0 or 1,
    which is exact, and several times faster where the condition is hard to predict."""
    condition = xp.asarray(condition)
    if condition.size >= 1024 and condition.dtype == bool:
        for kept, zero in ((a, b), (b, a)):
            if type(zero) is int and zero == 0 and getattr(kept, "shape", None) and is_float(kept):
                bits = kept.view(f"i{kept.dtype.itemsize}")
                return (bits * (condition if kept is a else ~condition)).view(kept.dtype)
    return xp.where(condition, a, b)


@elementwise(
    "Where",
    "a where the condition holds, else b.",
    inputs=("condition", "a", "b"),
    forward=select,
    samples=[
        sample([[True], [False]], floats(3), floats(2, 3)),
        sample([True, False, True], floats(), 0.0),
        sample(True, floats(0), floats()),
    ],
)
def where_grad(op: Op, grad: Tensor) -> Tensor:
    return None, ops.where(op.condition, grad, 0), ops.where(op.condition, 0, grad)


def _winner_formula(op: Op, beats: str) -> Formulas:
    if op.convention == "tensorflow":
        return f"grad if a {beats}= b else 0", f"0 if a {beats}= b else grad"
    tie = "grad / 2 if a == b else " if (op.a == op.b).any() else ""
    return f"grad if a {beats} b else {tie}0", f"grad if b {beats} a else {tie}0"


def tensorflow_maximum_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, a takes all of a tie."""
    return ops.where(op.a >= op.b, grad, 0), ops.where(op.a >= op.b, 0, grad)


def jax_extreme_grad(op: Op, grad: Tensor) -> Tensor:
    """JAX splits a tie evenly. It multiplies by 0 at the input that lost, so inf becomes NaN."""
    share = ops.where(op.a == op.b, grad / 2, grad)
    return share * (op.a == op.y), share * (op.b == op.y)


def guided_maximum(op: Op, grad: Tensor) -> Tensor:
    """Surrogate, where the other input is 0: only positive gradients, only through active units."""
    to_a, to_b = op.default_rule(grad)
    return (
        ops.where((op.b == 0) & ((op.a <= 0) | (grad <= 0)), 0, to_a),
        ops.where((op.a == 0) & ((op.b <= 0) | (grad <= 0)), 0, to_b),
    )


def deconvnet_maximum(op: Op, grad: Tensor) -> Tensor:
    """Surrogate, where the other input is 0: only positive gradients, whatever the input was."""
    positive, (to_a, to_b) = ops.where(grad <= 0, 0, grad), op.default_rule(grad)
    return ops.where(op.b == 0, positive, to_a), ops.where(op.a == 0, positive, to_b)


@elementwise(
    "Maximum",
    "The larger of a and b.",
    inputs=AB,
    traits=[Trait.PAIRWISE_SCORE, Trait.CLAMPING],
    tensorflow_rule=tensorflow_maximum_grad,
    jax_rule=jax_extreme_grad,
    surrogates={"guided": guided_maximum, "deconvnet": deconvnet_maximum},
    formula=lambda op: _winner_formula(op, ">"),
)
def maximum_grad(op: Op, grad: Tensor) -> Tensor:
    """A tie is split evenly."""
    share = ops.where(op.a == op.b, grad / 2, grad)
    return ops.where(op.a < op.b, 0, share), ops.where(op.b < op.a, 0, share)


def tensorflow_minimum_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, a takes all of a tie."""
    return ops.where(op.a <= op.b, grad, 0), ops.where(op.a <= op.b, 0, grad)


@elementwise(
    "Minimum",
    "The smaller of a and b.",
    inputs=AB,
    traits=[Trait.CLAMPING],
    tensorflow_rule=tensorflow_minimum_grad,
    jax_rule=jax_extreme_grad,
    formula=lambda op: _winner_formula(op, "<"),
)
def minimum_grad(op: Op, grad: Tensor) -> Tensor:
    """A tie is split evenly."""
    share = ops.where(op.a == op.b, grad / 2, grad)
    return ops.where(op.a > op.b, 0, share), ops.where(op.b > op.a, 0, share)


def _clip(x: Array, low: Array, high: Array, strict: bool = False) -> Array:
    x = xp.asarray(x)
    # Promoting pair by pair could widen more than NumPy, which takes all three at once.
    dtype = np.result_type(*(getattr(value, "dtype", value) for value in (x, low, high)))
    x, low, high = (xp.asarray(value, dtype) for value in (x, low, high))
    return xp.minimum(xp.maximum(x, low), high)


def _clip_formula(op: Op) -> Formulas:
    inside = f"grad if min {'< x <' if op.strict else '<= x <='} max else 0"
    if (op.min > op.max).any():
        return inside, "grad if x < min <= max else 0", "grad if x > max or min > max else 0"
    return inside, "grad if x < min else 0", "grad if x > max else 0"


def straight_through_clip(op: Op, grad: Tensor) -> Tensor:
    """Surrogate: as if x had not been clipped."""
    return grad, None, None


def guided_clip(op: Op, grad: Tensor) -> Tensor:
    """Surrogate, where min is 0: only positive gradients, only through active units."""
    to_x, to_min, to_max = op.default_rule(grad)
    return ops.where((op.min == 0) & ((op.x <= 0) | (grad <= 0)), 0, to_x), to_min, to_max


def deconvnet_clip(op: Op, grad: Tensor) -> Tensor:
    """Surrogate, where min is 0: only positive gradients, whatever the input was."""
    to_x, to_min, to_max = op.default_rule(grad)
    return ops.where(op.min == 0, ops.where(grad <= 0, 0, grad), to_x), to_min, to_max


@elementwise(
    "Clip",
    "x, limited to the range from min to max.",
    inputs=("x", "min", "max"),
    forward=_clip,
    optional=[Attribute("strict", "bool", False, description="No gradient at a bound.")],
    traits=[Trait.CLAMPING],
    surrogates={
        "straight_through": straight_through_clip,
        "guided": guided_clip,
        "deconvnet": deconvnet_clip,
    },
    formula=_clip_formula,
    samples=[
        sample(floats(2, 3), -1.0, 1.0),
        sample(floats(2, 3), floats(3, high=0), floats(2, 1, low=0)),
        sample(floats(4), floats(4), floats(4)),
        sample(floats(3), None, 0.5),
        sample(floats(), 0.0, None),
    ],
)
def clip_grad(op: Op, grad: Tensor) -> Tensor:
    """At a bound, the gradient goes to x; if strict, as from PyTorch 2.14, nowhere."""
    inside = (op.min < op.x) & (op.x < op.max) if op.strict else (op.min <= op.x) & (op.x <= op.max)
    return (
        ops.where(inside, grad, 0),
        ops.where((op.x < op.min) & (op.min <= op.max), grad, 0),
        ops.where((op.x > op.max) | (op.min > op.max), grad, 0),
    )


@endpoint("clip")
def clip(
    x: Any, min: Any = None, max: Any = None, *, strict: bool = False, name: str | None = None
) -> Tensor:
    """x, limited to the range from min to max. Either may be left out. With `strict`, x gets no
    gradient where it lies on a bound."""
    x = as_operand(x)
    bounds = [type_of(as_operand(bound)) for bound in (min, max) if bound is not None]
    dtype = promoted(type_of(x)._replace(weak=False), *bounds)
    # An infinite bound would turn integers into floats.
    lowest, highest = (False, True) if dtype.kind == "b" else (-math.inf, math.inf)
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
        min = lowest if type(min) is int and min < lowest else min
        max = highest if type(max) is int and max > highest else max
    min, max = lowest if min is None else min, highest if max is None else max
    return call("Clip", x, min, max, strict=bool(strict), name=name)
