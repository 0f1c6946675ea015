"""Where frameworks disagree on a gradient. Ours is PyTorch's; an imported node names its own.

TensorFlow's rules stand here, so that each op's own rule stays as plain as a textbook's.
"""

from collections.abc import Callable
from typing import Any

from graphlab import ops
from graphlab.core.errors import GraphError
from graphlab.core.operation import Operation
from graphlab.core.spec import Attribute, built_in
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.ops.framework.define import Function, Op

CONVENTION = Attribute(
    "convention", "string", "pytorch", description="Whose gradient at a kink: or 'tensorflow'."
)
_TENSORFLOW: dict[str, Callable[..., Any]] = {}
SHARE_A_FORMULA = ("Pow", "Atan2", "CrossEntropy")
"""These ops' formulas cover both conventions. TensorFlow's other rules are shown as written."""


def check_convention(convention: str) -> None:
    if convention not in ("pytorch", "tensorflow"):
        raise GraphError(f"convention is 'pytorch' or 'tensorflow', not {convention!r}")


def default_gradient(operation: Operation) -> Callable[..., Any] | None:
    """The function of a node's default rule."""
    definition = operation.definition
    if definition.builtin and operation.attrs.get("convention") == "tensorflow":
        return _TENSORFLOW[definition.spec.name]
    return definition.gradient


def _in_tensorflow(*op_types: str) -> Callable[[Function], Function]:
    def enter(rule: Function) -> Function:
        _TENSORFLOW.update(dict.fromkeys(op_types, rule))
        return rule

    return enter


@_in_tensorflow("Relu")
def relu_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow multiplies, so inf at an inactive unit becomes NaN."""
    return grad * (op.x > 0)


@_in_tensorflow("Relu6")
def relu6_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow multiplies, so inf at an inactive unit becomes NaN."""
    return grad * ((op.x > 0) & (op.x < 6))


@_in_tensorflow("Selu")
def selu_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow takes the right slope at the kink."""
    scale, alpha = 1.0507009873554805, 1.6732632423543772
    return grad * ops.where(op.y < 0, op.y + scale * alpha, scale)


@_in_tensorflow("Abs")
def abs_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, NaN at NaN."""
    return grad * ops.sign(op.x)


@_in_tensorflow("Floor", "Ceil", "Round")
def staircase_grad(op: Op, grad: Tensor) -> None:
    """TensorFlow sends nothing, not zeros."""
    return None


@_in_tensorflow("Maximum")
def maximum_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, a takes all of a tie."""
    return ops.where(op.a >= op.b, grad, 0), ops.where(op.a >= op.b, 0, grad)


@_in_tensorflow("Minimum")
def minimum_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, a takes all of a tie."""
    return ops.where(op.a <= op.b, grad, 0), ops.where(op.a <= op.b, 0, grad)


@_in_tensorflow("Pow")
def pow_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, NaN by a at 0⁰; and log(a) counts as 0 for every a ≤ 0."""
    a, b = ops.to_dtype(op.a, op.y.dtype), ops.to_dtype(op.b, op.y.dtype)
    return grad * b * a ** (b - 1), grad * op.y * ops.log(ops.where(a > 0, a, 1))


@_in_tensorflow("Atan2")
def atan2_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, NaN at the origin."""
    radius = ops.hypot(op.a, op.b)
    return grad * (op.b / radius / radius), -grad * (op.a / radius / radius)


def tamed(y: Tensor, grad: Tensor) -> Tensor:
    """y, but 1 where a gradient of 0 would meet an infinite slope."""
    return ops.where((grad == 0) & ((y == 0) | ~ops.isfinite(y)), 1, y)


@_in_tensorflow("Sqrt")
def sqrt_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow a gradient of 0 stays 0, even against an infinite slope."""
    return grad / (2 * tamed(op.y, grad))


@_in_tensorflow("Rsqrt")
def rsqrt_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow a gradient of 0 stays 0, even against an infinite slope."""
    return grad * (-0.5 * tamed(op.y, grad) ** 3)


@_in_tensorflow("Reciprocal")
def reciprocal_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow a gradient of 0 stays 0, even against an infinite slope."""
    return -grad * ops.square(tamed(op.y, grad))


@_in_tensorflow("CrossEntropy")
def cross_entropy_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow takes it for granted that each row's probabilities sum to 1."""
    by_logits, by_labels = built_in["CrossEntropy"].gradient(op, grad)
    if not is_float(op.labels):
        return by_logits, by_labels
    # Ours is share × (softmax × mass − labels), where the mass is that sum.
    share = ops.expand_dims(grad, -1)
    if op.reduction == "mean":
        share = share * ops.divide(ops.count(op.logits, -1), ops.count(op.logits))
    return ops.to_dtype(share, op.y.dtype) * (ops.softmax(op.logits) - op.labels), by_labels
