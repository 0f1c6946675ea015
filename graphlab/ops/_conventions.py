"""Where frameworks disagree on a gradient. Ours is PyTorch's; an imported node names its own."""

from graphlab import ops
from graphlab.core.errors import GraphError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Tensor
from graphlab.ops._define import Op

CONVENTION = Attribute(
    "convention", "string", "pytorch", description="Whose gradient at a kink: or 'tensorflow'."
)


def check_convention(convention: str) -> None:
    if convention not in ("pytorch", "tensorflow"):
        raise GraphError(f"convention is 'pytorch' or 'tensorflow', not {convention!r}")


def as_tensorflow(op: Op) -> bool:
    return bool(op.attrs.get("convention") == "tensorflow")  # an operator leaves it out


def tamed_y(op: Op, grad: Tensor) -> Tensor:
    """The output of a root or a reciprocal. In TensorFlow a gradient of 0 stays 0 there, even
    against an infinite slope, so where that would happen this gives 1."""
    if not as_tensorflow(op):
        return op.y
    return ops.where((grad == 0) & ((op.y == 0) | ~ops.isfinite(op.y)), 1, op.y)
