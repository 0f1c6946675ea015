"""Factorisations of a matrix, and its exponential.

Cholesky and Eigh read only the lower triangle, as NumPy's do, so only that gets a gradient.
"""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import current_backend, xp
from graphlab.core.errors import ShapeError, UnsupportedOpError
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, builtin, helper
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.linalg.matrices import (
    SQUARE,
    folded,
    infer_square,
    matrix_dtype,
    mirrored,
    on_matrices,
    regular,
    sizes_of,
)


@builtin(
    "Cholesky",
    "The lower triangle y for which y @ y.T = x.",
    forward=on_matrices(lambda x: xp.linalg.cholesky(x)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=infer_square,
    formula=("folded(inv(y).T @ scale_triangles(y.T @ grad, 1, 0.5, 0) @ inv(y))",),
    samples=SQUARE,
)
def cholesky_grad(op: Op, grad: Tensor) -> Tensor:
    """Only the lower triangle of x is read, and gets a gradient."""
    upper = ops.matrix_transpose(op.y)
    half = ops.solve_triangular(upper, ops.scale_triangles(upper @ grad, 1, 0.5, 0))
    return folded(ops.solve_triangular(upper, ops.matrix_transpose(half)))


def as_row(x: Tensor) -> Tensor:
    return ops.expand_dims(x, -2)


def as_column(x: Tensor) -> Tensor:
    return ops.expand_dims(x, -1)


def gaps(values: Tensor) -> Tensor:
    return as_row(values) - as_column(values)


def over(a: Tensor, b: Tensor) -> Tensor:
    """a / b, but 0 / 0 is 0: vectors that the loss does not use may belong to equal values."""
    return a / ops.where((a == 0) & (b == 0), 1, b)


def with_diagonal(x: Tensor, diagonal: Tensor) -> Tensor:
    """For an x whose own diagonal is 0."""
    return x + ops.scale_triangles(ops.broadcast_like(as_row(diagonal), x), 0, 1, 0)


def skew(x: Tensor) -> Tensor:
    return x - ops.matrix_transpose(x)


def _infer_eigh(x: TensorType) -> list[TensorType]:
    dtype, shape, _ = infer_square(x)
    return [TensorType(dtype, shape and shape[:-1]), TensorType(dtype, shape)]


@builtin(
    "Eigh",
    "The eigenvalues of a symmetric matrix, from the smallest; and its eigenvectors, as columns.",
    outputs=("values", "vectors"),
    forward=on_matrices(lambda x: xp.linalg.eigh(x)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=_infer_eigh,
    formula=(
        "folded(vectors @ with_diagonal(turn, grad_0) @ vectors.T); "
        "turn = over(skew(vectors.T @ grad_1), 2 * gaps(values))",
    ),
    samples=SQUARE,
)
def eigh_grad(op: Op, grad: Tensor) -> Tensor:
    """Only the lower triangle of x is read. Equal eigenvalues give their vectors no gradient
    that is finite."""
    transposed = ops.matrix_transpose(op.vectors)
    turn = over(skew(transposed @ grad[1]), 2 * gaps(op.values))
    return folded(op.vectors @ with_diagonal(turn, grad[0]) @ transposed)


def _real_eig(x: Array) -> Any:
    values, vectors = np.linalg.eig(current_backend().to_host(x))
    if values.imag.any():
        raise UnsupportedOpError("some eigenvalues are complex, and graphlab has no such numbers.")
    return xp.asarray(values.real), xp.asarray(vectors.real)


@builtin(
    "Eig",
    "The eigenvalues of a matrix, which must be real; and its eigenvectors, as columns.",
    outputs=("values", "vectors"),
    forward=on_matrices(_real_eig),
    traits=[Trait.MATRIX_FUNCTION],
    infer=_infer_eigh,
    formula=(
        "inv(vectors).T @ with_diagonal(turn, grad_0) @ vectors.T; "
        "turn = over(scale_triangles(vectors.T @ across, 1, 0, 1), gaps(values)); "
        "across = grad_1 - vectors * sum(vectors * grad_1, -2)",
    ),
    samples=SQUARE,
)
def eig_grad(op: Op, grad: Tensor) -> Tensor:
    """The vectors keep their length of 1, so only the gradient across them counts."""
    transposed = ops.matrix_transpose(op.vectors)
    across = grad[1] - op.vectors * ops.sum(op.vectors * grad[1], -2, True)
    turn = over(ops.scale_triangles(transposed @ across, 1, 0, 1), gaps(op.values))
    return ops.solve(transposed, with_diagonal(turn, grad[0]) @ transposed)


def _with_rank(x: TensorType, *shapes: str) -> list[TensorType]:
    """Shapes in the letters m and n, for the matrix's sizes; k for the smaller; and M and N for
    what is left of each beyond k."""
    if (shape := sizes_of(x)) is None:
        return [TensorType(matrix_dtype(x), None)] * len(shapes)
    *batch, m, n = shape
    sizes = dict.fromkeys("kMN") | {"m": m, "n": n}
    if None not in (m, n):
        sizes |= {"k": min(m, n), "M": max(m - n, 0), "N": max(n - m, 0)}
    return [TensorType(matrix_dtype(x), (*batch, *map(sizes.get, letters))) for letters in shapes]


_TALL_AND_WIDE = [sample(regular(2, 3, 2)), sample(regular(2, 3))]


@builtin(
    "Svd",
    "u, s and vh with (u * s) @ vh = x. There are as many singular values as the shorter side has.",
    outputs=("u", "s", "vh"),
    forward=on_matrices(lambda x: xp.linalg.svd(x, full_matrices=False)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=lambda x: _with_rank(x, "mk", "k", "kn"),
    formula=(
        "u @ with_diagonal(turn, grad_1) @ vh + outside; "
        "turn = over(skew(u.T @ grad_0) * as_row(s) + as_column(s) * skew(vh @ grad_2.T), "
        "gaps(s**2)); outside = over(grad_0 - u @ u.T @ grad_0, as_row(s)) @ vh "
        "+ u @ over(grad_2 - grad_2 @ vh.T @ vh, as_column(s))",
    ),
    samples=[*_TALL_AND_WIDE, sample(regular(2, 2))],
)
def svd_grad(op: Op, grad: Tensor) -> Tensor:
    """Equal singular values give their vectors no gradient that is finite."""
    (to_u, to_s, to_vh), row, column = grad, as_row(op.s), as_column(op.s)
    left, right = ops.matrix_transpose(op.u) @ to_u, to_vh @ ops.matrix_transpose(op.vh)
    turn = over(skew(left) * row - column * skew(right), gaps(op.s) * (row + column))
    outside = over(to_u - op.u @ left, row) @ op.vh + op.u @ over(to_vh - right @ op.vh, column)
    return op.u @ with_diagonal(turn, to_s) @ op.vh + outside


def _null_spaces(x: Array) -> tuple[Array, Array]:
    u, s, vh = xp.linalg.svd(x)
    return u[..., s.shape[-1] :], vh[..., s.shape[-1] :, :]


@helper(
    "NullSpaces",
    "The columns of u and the rows of vh that a full SVD has beyond those of Svd.",
    outputs=("u", "vh"),
    forward=on_matrices(_null_spaces),
    traits=[Trait.MATRIX_FUNCTION],
    infer=lambda x: _with_rank(x, "mM", "Nn"),
    formula=("-u @ grad_0.T @ pinv(x).T - pinv(x).T @ grad_1.T @ vh",),
    not_derivative="These vectors are not unique. The rule follows the space that they span.",
    samples=_TALL_AND_WIDE,
)
def null_spaces_grad(op: Op, grad: Tensor) -> Tensor:
    """For a loss that depends only on the space that the vectors span."""
    inverse, to_u, to_vh = map(ops.matrix_transpose, (ops.pinv(op.x), *grad))
    return -op.u @ (to_u @ inverse) - inverse @ to_vh @ op.vh


def _infer_qr(x: TensorType) -> list[TensorType]:
    rows, columns = (sizes_of(x) or (None, None))[-2:]
    if None not in (rows, columns) and rows < columns:
        raise ShapeError("it needs at least as many rows as columns; np.linalg.qr takes any")
    return _with_rank(x, "mn", "nn")


@builtin(
    "Qr",
    "q with orthonormal columns and an upper triangle r, for which q @ r = x.",
    outputs=("q", "r"),
    forward=on_matrices(lambda x: xp.linalg.qr(x)),
    traits=[Trait.MATRIX_FUNCTION],
    infer=_infer_qr,
    formula=("(grad_0 + q @ mirrored(r @ grad_1.T - grad_0.T @ q)) @ inv(r).T",),
    samples=[sample(regular(3, 2)), sample(regular(2, 2, 2))],
)
def qr_grad(op: Op, grad: Tensor) -> Tensor:
    inner = op.r @ ops.matrix_transpose(grad[1]) - ops.matrix_transpose(grad[0]) @ op.q
    transposed = ops.matrix_transpose(grad[0] + op.q @ mirrored(inner))
    return ops.matrix_transpose(ops.solve_triangular(op.r, transposed))


def _expm(x: Array) -> Any:
    from scipy.linalg import expm  # which is slow to import

    return xp.asarray(expm(current_backend().to_host(x)).astype(x.dtype))


def expm_slope(x: Tensor, direction: Tensor) -> Tensor:
    """The derivative of expm at x in this direction: a corner of expm([[x, direction], [0, x]])."""
    x = ops.to_dtype(x, direction.dtype)
    size = ops.amax(ops.abs(ops.stop_gradient(direction)), (-2, -1), keepdims=True)
    size = ops.where((size == 0) | ~ops.isfinite(size), 1, size)  # a large corner would cost digits
    rows = [ops.concatenate(row, -1) for row in ([x, direction / size], [ops.zeros_like(x), x])]
    return ops.split(ops.split(ops.expm(ops.concatenate(rows, -2)), 2, -2)[0], 2, -1)[1] * size


@builtin(
    "Expm",
    "The matrix exponential. It is computed by SciPy, on the CPU.",
    forward=on_matrices(_expm),
    traits=[Trait.MATRIX_FUNCTION],
    infer=infer_square,
    formula=("expm_slope(x.T, grad)",),
    samples=[sample(floats(*shape, low=-1, high=1)) for shape in [(3, 3), (2, 2, 2)]],
)
def expm_grad(op: Op, grad: Tensor) -> Tensor:
    return expm_slope(ops.matrix_transpose(op.x), grad)
