"""Linear systems, inverses and determinants."""

import math
from typing import Any

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Tensor, TensorType, broadcast_shapes, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.define import Op, builtin, endpoint, helper
from graphlab.ops.framework.dispatch import as_tensor, call, type_of
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.linalg.matmul import with_batch
from graphlab.ops.linalg.matrices import (
    SQUARE,
    infer_square,
    matrix_dtype,
    on_matrices,
    per_matrix,
    regular,
    scaled_triangles,
    sizes_of,
)

_SYSTEMS = [
    (regular(3, 3), floats(3, 2)),
    (regular(2, 2, 2), floats(2, 1)),
    (regular(2, 2), floats(3, 2, 2)),
]


def _infer_solution(a: TensorType, b: TensorType, **attrs: Any) -> TensorType:
    left, right = sizes_of(a, square=True), sizes_of(b)
    if left is None or right is None:
        return TensorType(matrix_dtype(a, b), None)
    if not shapes_fit(left[-1:], right[-2:-1]):
        raise ShapeError(f"the matrix has {left[-1]} rows, and the right side {right[-2]}")
    return TensorType(
        matrix_dtype(a, b), (*(broadcast_shapes(left[:-2], right[:-2]) or ()), *right[-2:])
    )


def _solved(op_type: str, a: Any, b: Any, **settings: Any) -> Tensor:
    b = as_tensor(b)
    if len(type_of(b).shape or ()) == 1:
        return call(op_type, a, ops.expand_dims(b, -1), **settings)[..., 0]
    return call(op_type, a, b, **settings)


@builtin(
    "Solve",
    "The y for which a @ y = b.",
    inputs=("a", "b"),
    forward=on_matrices(lambda a, b: xp.linalg.solve(a, b)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=_infer_solution,
    broadcast_shape=with_batch,
    formula=("-solve(a.T, grad) @ y.T", "solve(a.T, grad)"),
    samples=[sample(*system) for system in _SYSTEMS],
)
def solve_grad(op: Op, grad: Tensor) -> Tensor:
    to_b = ops.solve(ops.matrix_transpose(op.a), grad)
    return -to_b @ ops.matrix_transpose(op.y), to_b


@endpoint("solve")
def solve(a: Any, b: Any, *, name: str | None = None) -> Tensor:
    """The y for which a @ y = b. b may be a vector."""
    return _solved("Solve", a, b, name=name)


def _solve_triangular(a: Array, b: Array, lower: bool) -> Array:
    # With its rows and columns reversed, a lower triangle is an upper one, which needs no pivoting.
    order = slice(None, None, -1 if lower else 1)
    upper = scaled_triangles(a[..., order, order], 0, 1, 1)
    return xp.linalg.solve(upper, b[..., order, :])[..., order, :]


def _triangular_formula(op: Op) -> tuple[str, str]:
    to_b = f"solve_triangular(a.T, grad, {not op.lower})"
    return f"{'tril' if op.lower else 'triu'}(-{to_b} @ y.T)", to_b


@builtin(
    "SolveTriangular",
    "The y for which a @ y = b, where only one triangle of a is read.",
    inputs=("a", "b"),
    optional=[Attribute("lower", "bool", False)],
    forward=on_matrices(_solve_triangular),
    traits=[Trait.MATRIX_FUNCTION],
    infer=_infer_solution,
    broadcast_shape=with_batch,
    formula=_triangular_formula,
    samples=[sample(*system, lower=lower) for system in _SYSTEMS for lower in (True, False)],
)
def solve_triangular_grad(op: Op, grad: Tensor) -> Tensor:
    to_b = ops.solve_triangular(ops.matrix_transpose(op.a), grad, not op.lower)
    return ops.scale_triangles(-to_b @ ops.matrix_transpose(op.y), op.lower, 1, not op.lower), to_b


@endpoint("solve_triangular")
def solve_triangular(a: Any, b: Any, lower: bool = False, *, name: str | None = None) -> Tensor:
    """The y for which a @ y = b, where only one triangle of a is read. b may be a vector."""
    return _solved("SolveTriangular", a, b, lower=bool(setting(lower)), name=name)


@endpoint("cholesky_solve")
def cholesky_solve(factor: Any, b: Any) -> Tensor:
    """The y for which factor @ factor.T @ y = b, for a lower triangle. Two triangular solves."""
    if len(type_of(b := as_tensor(b)).shape or ()) == 1:
        return cholesky_solve(factor, ops.expand_dims(b, -1))[..., 0]
    return solve_triangular(ops.matrix_transpose(factor), solve_triangular(factor, b, lower=True))


@builtin(
    "Inv",
    "The inverse of a matrix.",
    forward=on_matrices(lambda x: xp.linalg.inv(x)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=infer_square,
    formula=("-y.T @ grad @ y.T",),
    samples=SQUARE,
)
def inv_grad(op: Op, grad: Tensor) -> Tensor:
    return -ops.matrix_transpose(op.y) @ grad @ ops.matrix_transpose(op.y)


def _infer_pinv(x: TensorType, rcond: float) -> TensorType:
    shape = sizes_of(x)
    return TensorType(matrix_dtype(x), shape and (*shape[:-2], shape[-1], shape[-2]))


@builtin(
    "Pinv",
    "The pseudo-inverse. Singular values below rcond times the largest count as 0.",
    optional=[Attribute("rcond", "float", 1e-15)],
    forward=on_matrices(lambda x, rcond: xp.linalg.pinv(x, rcond)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=_infer_pinv,
    formula=(
        "-y.T @ grad @ y.T + (left - x @ y @ left) + (right - right @ y @ x); "
        "left = grad.T @ y @ y.T; right = y.T @ y @ grad.T",
    ),
    samples=[sample(regular(3, 2)), sample(regular(2, 2, 3)), sample(regular(2, 2))],
)
def pinv_grad(op: Op, grad: Tensor) -> Tensor:
    """For changes that keep the rank."""
    yt, gt = ops.matrix_transpose(op.y), ops.matrix_transpose(grad)
    left, right = gt @ op.y @ yt, yt @ op.y @ gt
    return -yt @ grad @ yt + (left - op.x @ (op.y @ left)) + (right - right @ op.y @ op.x)


def _infer_det(x: TensorType) -> TensorType:
    shape = sizes_of(x, square=True)
    return TensorType(matrix_dtype(x), shape and shape[:-2])


@builtin(
    "Det",
    "The determinant.",
    forward=on_matrices(lambda x: xp.linalg.det(x)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=_infer_det,
    samples=SQUARE,
)
def det_grad(op: Op, grad: Tensor) -> Tensor:
    """That is y times the inverse, transposed; but it also holds for a singular matrix."""
    return per_matrix(grad) * ops.cofactor_matrix(op.x)


def _cofactor_matrix(x: Array) -> Array:
    is_finite = xp.isfinite(x).all(axis=(-2, -1), keepdims=True)
    u, s, vh = xp.linalg.svd(xp.where(is_finite, x, 0))
    others = xp.where(xp.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]).prod(axis=-1)
    sign = xp.sign(xp.linalg.det(u @ vh))[..., None, None]
    return xp.where(is_finite, sign * (u * others[..., None, :]) @ vh, math.nan)


@helper(
    "CofactorMatrix",
    "For each element, the signed determinant of the matrix without its row and column.",
    forward=on_matrices(_cofactor_matrix),
    traits=[Trait.MATRIX_FUNCTION],
    formula=("sum(grad * y, (-2, -1)) * inv(x).T - inv(x).T @ grad.T @ y",),
    infer=infer_square,
    samples=SQUARE,
)
def cofactor_matrix_grad(op: Op, grad: Tensor) -> Tensor:
    inverse = ops.matrix_transpose(ops.inv(op.x))
    total = ops.sum(grad * op.y, (-2, -1), True)
    return total * inverse - inverse @ ops.matrix_transpose(grad) @ op.y


@builtin(
    "Slogdet",
    "The sign of the determinant, and the logarithm of its size.",
    outputs=("sign", "logabsdet"),
    forward=on_matrices(lambda x: xp.linalg.slogdet(x)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=lambda x: [_infer_det(x)] * 2,
    formula=("per_matrix(grad_1) * inv(x).T",),
    samples=SQUARE,
)
def slogdet_grad(op: Op, grad: Tensor) -> Tensor:
    return per_matrix(grad[1]) * ops.matrix_transpose(ops.inv(op.x))
