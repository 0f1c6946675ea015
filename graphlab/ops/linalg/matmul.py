"""Matrix products."""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Shape, Tensor, TensorType, broadcast_shapes, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.array.shaping import reshape_grad
from graphlab.ops.framework.define import Op, builtin, endpoint, helper
from graphlab.ops.framework.dispatch import as_tensor, type_of
from graphlab.ops.framework.samples import floats, sample


def _infer_matmul(a: TensorType, b: TensorType) -> TensorType:
    dtype = np.result_type(a.dtype, b.dtype)
    if () in (a.shape, b.shape):
        raise ShapeError("a scalar has no matrix product; use *")
    if a.shape is None or b.shape is None:
        return TensorType(dtype, None)
    inner = b.shape[-2] if len(b.shape) > 1 else b.shape[0]
    if not shapes_fit(a.shape[-1:], (inner,)):
        raise ShapeError(f"the inner sizes {a.shape[-1]} and {inner} differ")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2]) or ()
    return TensorType(dtype, (*batch, *a.shape[-2:-1], *b.shape[1:][-1:]))


def with_batch(shape: Shape, output: Shape) -> Shape:
    """A matrix operand is used once for each matrix of the result."""
    if shape is None or output is None:
        return None
    return shape if len(shape) < 2 else (*output[:-2], *shape[-2:])


@builtin(
    "MatMul",
    "a @ b.",
    endpoints="matmul",
    inputs=("a", "b"),
    infer=_infer_matmul,
    broadcast_shape=with_batch,
    symbol="@",
    traits=[Trait.MATRIX_PRODUCT],
    formula=("grad @ b.T", "a.T @ grad"),
    samples=[
        sample(floats(*a), floats(*b))
        for a, b in [
            ((2, 3), (3, 4)),
            ((3,), (3,)),
            ((3,), (3, 2)),
            ((2, 3), (3,)),
            ((2, 1, 2, 3), (2, 3, 2)),
            ((3,), (2, 3, 2)),
            ((2, 2, 3), (3,)),
            ((2, 0), (0, 3)),
        ]
    ],
)
def matmul_grad(op: Op, grad: Tensor) -> Tensor:
    if has_vector(op):
        return with_vectors(op, grad)
    return grad @ ops.matrix_transpose(op.b), ops.matrix_transpose(op.a) @ grad


def has_vector(op: Op) -> bool:
    """Whether an operand is a vector, or might be one."""
    return any(len(type_of(operand).shape or ()) < 2 for operand in (op.a, op.b))


def with_vectors(op: Op, grad: Tensor) -> Tensor:
    """The same two products, with a vector as a row on the left and as a column on the right."""
    a, b = ops.as_matrix(op.a, 0), ops.as_matrix(op.b, 1)
    grad = ops.reshape_like(grad, a @ b)
    to_a = ops.sum_like(grad @ ops.matrix_transpose(b), a)
    to_b = ops.sum_like(ops.matrix_transpose(a) @ grad, b)
    return ops.reshape_like(to_a, op.a), ops.reshape_like(to_b, op.b)


def _infer_as_matrix(x: TensorType, axis: int) -> TensorType:
    if x.shape is not None and len(x.shape) == 1:
        return TensorType(x.dtype, (*x.shape, 1) if axis else (1, *x.shape))
    return TensorType(x.dtype, x.shape)


helper(
    "AsMatrix",
    "A vector as a row (axis 0) or a column (axis 1); anything else unchanged.",
    forward=lambda x, axis: xp.expand_dims(x, axis) if x.ndim == 1 else x,
    infer=_infer_as_matrix,
    required=[Attribute("axis", "int")],
    samples=[sample(floats(3), 0), sample(floats(3), 1), sample(floats(2, 3), 1)],
)(reshape_grad)


@endpoint("matrix_transpose")
def matrix_transpose(x: Any, *, name: str | None = None) -> Tensor:
    """x with its last two axes exchanged."""
    return ops.swapaxes(x, -1, -2, name=name)


@endpoint("dot")
def dot(a: Any, b: Any, *, name: str | None = None) -> Tensor:
    """As np.dot: a MatMul node for vectors and matrices, a Mul node for a scalar."""
    a, b = as_tensor(a), as_tensor(b)
    if a.ndim == 0 or b.ndim == 0:
        # Unlike `*`, np.dot gives a Python number its full precision.
        dtype = np.result_type(a.dtype, b.dtype)
        return ops.multiply(ops.to_dtype(a, dtype), ops.to_dtype(b, dtype), name=name)
    if a.ndim == 1 or b.ndim <= 2:
        return ops.matmul(a, b, name=name)
    return ops.tensordot(a, b, (-1, -2), name=name)
