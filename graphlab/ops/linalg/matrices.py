"""What the ops of linear algebra share. Each works on the last two axes of a stack of matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import OpError, ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, DType, Tensor, TensorType, shapes_fit
from graphlab.ops.framework.define import Op, helper
from graphlab.ops.framework.samples import Floats, floats, sample


class MatrixError(OpError, np.linalg.LinAlgError):
    """Also NumPy's error, so that code which catches that works while it is traced."""


def matrix_dtype(*given: Any) -> DType:
    """As in NumPy, integers count as float64. float16, which NumPy refuses, is allowed."""
    return np.result_type(*(x.dtype if x.dtype.kind == "f" else float for x in given))


def on_matrices(kernel: Callable[..., Any]) -> Callable[..., Any]:
    def forward(*arrays: Array, **attrs: Any) -> Any:
        dtype = np.result_type(matrix_dtype(*arrays), np.float32)
        try:
            return kernel(*(x.astype(dtype, copy=False) for x in arrays), **attrs)
        except np.linalg.LinAlgError as error:
            raise MatrixError(f"{str(error).rstrip('.')}.") from error

    return forward


def sizes_of(x: TensorType, square: bool = False) -> tuple[Any, ...] | None:
    if x.shape is not None and len(x.shape) < 2:
        raise ShapeError("it needs a matrix, or a stack of them")
    if square and x.shape and not shapes_fit(x.shape[-1:], x.shape[-2:-1]):
        raise ShapeError("the matrix must be square")
    return x.shape


def infer_square(x: TensorType, **attrs: Any) -> TensorType:
    return TensorType(matrix_dtype(x), sizes_of(x, square=True))


def regular(*shape: int) -> Floats:
    """Sample matrices that are far from singular; and positive definite, if square."""
    return Floats(shape, -0.5, 0.5, diagonal=4)


SQUARE = [sample(regular(3, 3)), sample(regular(2, 2, 2)), sample(regular(1, 1))]


def scaled_triangles(x: Array, lower: float, diagonal: float, upper: float) -> Array:
    rows, columns = (xp.arange(size) for size in x.shape[-2:])
    scales = xp.asarray([diagonal, lower, upper], matrix_dtype(x))[xp.sign(rows[:, None] - columns)]
    return xp.where(scales == 0, 0, x * scales)


@helper(
    "ScaleTriangles",
    "x with its lower triangle, its diagonal and its upper triangle each scaled by a number.",
    forward=scaled_triangles,
    infer=lambda x, **scales: TensorType(matrix_dtype(x), sizes_of(x)),
    required=[Attribute(name, "float") for name in ("lower", "diagonal", "upper")],
    samples=[sample(floats(2, 3, 3), 1, 0.5, 0), sample(floats(2, 3), 0, 1, -1)],
)
def scale_triangles_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.scale_triangles(grad, op.lower, op.diagonal, op.upper)


def mirrored(x: Tensor) -> Tensor:
    """The symmetric matrix that has the lower triangle of x."""
    return ops.scale_triangles(x, 1, 1, 0) + ops.matrix_transpose(ops.scale_triangles(x, 1, 0, 0))


def folded(x: Tensor) -> Tensor:
    """The gradient of a lower triangle, from that of the symmetric matrix that it stands for."""
    return ops.scale_triangles(x + ops.matrix_transpose(x), 1, 0.5, 0)


def per_matrix(x: Tensor) -> Tensor:
    """One number for each matrix, ready to scale it."""
    return ops.expand_dims(x, (-2, -1))


@helper(
    "AsSymmetric",
    "x, taken to be symmetric: its two triangles share their gradient equally.",
    forward=lambda x: x,
    infer=lambda x: x,
    formula=("(grad + grad.T) / 2",),
    not_derivative="One triangle is read, but the framework sends the gradient to both.",
    samples=[sample(floats(3, 3))],
)
def as_symmetric_grad(op: Op, grad: Tensor) -> Tensor:
    return (grad + ops.matrix_transpose(grad)) / 2
