"""Sums, products, powers and their kin.

Each op is a decorator on its default rule. A rule takes the node, `op`, and the gradient that
arrives at its output, `grad`, and returns the gradient to send to each input.
"""

from graphlab import ops
from graphlab.core.spec import Formulas
from graphlab.core.tensor_type import Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.conventions import CONVENTION
from graphlab.ops.framework.define import Op
from graphlab.ops.framework.elementwise import POSITIVE, elementwise
from graphlab.ops.framework.samples import floats, sample

AB = ("a", "b")


@elementwise(
    "Add", "add", "a + b.", inputs=AB, symbol="+", traits=[Trait.ADDITIVE, Trait.INTEGER_PRESERVING]
)
def add_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, grad


@elementwise(
    "Sub",
    "subtract",
    "a - b.",
    inputs=AB,
    symbol="−",
    traits=[Trait.ADDITIVE, Trait.INTEGER_PRESERVING],
)
def sub_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, -grad


@elementwise("Mul", "multiply", "a * b.", inputs=AB, symbol="×", traits=[Trait.INTEGER_PRESERVING])
def mul_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * op.b, grad * op.a


@elementwise(
    "Div",
    "divide true_divide",
    "a / b.",
    inputs=AB,
    symbol="÷",
    domain=POSITIVE,
    singular=True,
    traits=[Trait.DIVISION],
    formula=("grad / b", "-grad * a / b**2"),
)
def div_grad(op: Op, grad: Tensor) -> Tensor:
    # -y / b is -a / b², without the square that could overflow.
    return grad / op.b, -grad * (op.y / op.b)


@elementwise(
    "FloorDiv",
    "floor_divide",
    "a // b.",
    inputs=AB,
    symbol="//",
    domain=POSITIVE,
    traits=[Trait.DIVISION, Trait.INTEGER_PRESERVING, Trait.PIECEWISE_CONSTANT],
)
def floor_div_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.zeros_like(grad), ops.zeros_like(grad)


@elementwise(
    "Mod",
    "remainder mod",
    "a % b.",
    inputs=AB,
    symbol="%",
    domain=POSITIVE,
    traits=[Trait.DIVISION, Trait.INTEGER_PRESERVING],
)
def mod_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, -grad * (op.a // op.b)


def _pow_formula(op: Op) -> Formulas:
    by_a, by_b = "grad * b * a**(b - 1)", "grad * y * log(a)"
    if op.attrs.get("convention") == "tensorflow":
        return by_a, by_b if (op.a > 0).all() else f"{by_b} if a > 0 else 0"
    if (op.a == 0).any():
        by_a = f"0 if b == 0 else {by_a}" if (op.b == 0).any() else by_a
        return by_a, f"0 if a == 0 and b >= 0 else {by_b}"
    return by_a, by_b


@elementwise(
    "Pow",
    "power pow",
    "a ** b.",
    inputs=AB,
    symbol="^",
    singular=True,
    traits=[Trait.INTEGER_PRESERVING],
    formula=_pow_formula,
    samples=[
        sample(floats(2, 1, low=0.3), floats(3)),
        sample(floats(low=0.3), floats()),
        sample(floats(3), 3),
        sample(2.0, floats(0, 2)),
    ],
    optional=[CONVENTION],
)
def pow_grad(op: Op, grad: Tensor) -> Tensor:
    """At a = 0, a⁰ is flat in a, and 0ᵇ is flat in b."""
    a, b = ops.to_dtype(op.a, op.y.dtype), ops.to_dtype(op.b, op.y.dtype)
    exponent = ops.where((b == 0) & ~ops.isfinite(1 / a), 0, b - 1)  # else 0 × inf
    log_a = ops.log(ops.where((a == 0) & (b >= 0), 1, a))
    return grad * (b * a**exponent), grad * (op.y * log_a)


@elementwise("Neg", "negative", "-x.", traits=[Trait.ADDITIVE, Trait.INTEGER_PRESERVING])
def neg_grad(op: Op, grad: Tensor) -> Tensor:
    return -grad


def slope_of_abs(x: Tensor) -> Tensor:
    """The sign of x; as in PyTorch, 0 for NaN."""
    return ops.where(ops.isnan(x), 0, ops.sign(x))


@elementwise(
    "Abs",
    "abs absolute",
    "|x|.",
    traits=[Trait.INTEGER_PRESERVING],
    formula=("grad * sign(x)",),
    optional=[CONVENTION],
)
def abs_grad(op: Op, grad: Tensor) -> Tensor:
    """0 at the kink."""
    return grad * slope_of_abs(op.x)


@elementwise("Square", "square", "x².")
def square_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (2 * op.x)


@elementwise(
    "Sqrt",
    "sqrt",
    "√x.",
    domain=POSITIVE,
    singular=True,
    optional=[CONVENTION],
    formula=("grad / (2 * sqrt(x))",),
)
def sqrt_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (2 * op.y)


@elementwise("Cbrt", "cbrt", "∛x.", domain=POSITIVE, singular=True)
def cbrt_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (3 * ops.square(op.y))


@elementwise(
    "Reciprocal",
    "reciprocal",
    "1 / x.",
    domain=POSITIVE,
    singular=True,
    optional=[CONVENTION],
    traits=[Trait.DIVISION],
    formula=("-grad / x**2",),
)
def reciprocal_grad(op: Op, grad: Tensor) -> Tensor:
    return -grad * ops.square(op.y)


@elementwise("Hypot", "hypot", "√(a² + b²).", inputs=AB, singular=True)
def hypot_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (op.a / op.y), grad * (op.b / op.y)
