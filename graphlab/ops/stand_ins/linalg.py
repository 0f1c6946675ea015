"""np.linalg, scipy.linalg, and the products that are no single op."""

from __future__ import annotations

import collections
import functools
import math
import operator
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.dispatch import as_tensor
from graphlab.ops.framework.stand_in import numbers, refusal, standing_in
from graphlab.ops.linalg.matrices import mirrored
from graphlab.ops.stand_ins.arranging import gathered
from graphlab.ops.stand_ins.statistics import rows_along

numpy, linalg, scipy = map(standing_in, ("numpy", "numpy.linalg", "scipy.linalg"))
EigResult = collections.namedtuple("EigResult", "eigenvalues eigenvectors")
EighResult = collections.namedtuple("EighResult", "eigenvalues eigenvectors")
QRResult = collections.namedtuple("QRResult", "Q R")
SlogdetResult = collections.namedtuple("SlogdetResult", "sign logabsdet")
SVDResult = collections.namedtuple("SVDResult", "U S Vh")


@numpy()
def kron(a: Tensor, b: Tensor) -> Tensor:
    rank = max(a.ndim, b.ndim)
    shapes = [(1,) * (rank - x.ndim) + x.shape for x in (a, b)]
    left = ops.reshape(a, [n for size in shapes[0] for n in (size, 1)])
    right = ops.reshape(b, [n for size in shapes[1] for n in (1, size)])
    return ops.reshape(left * right, list(map(operator.mul, *shapes)))


@numpy()
@linalg()
def cross(
    a: Tensor, b: Tensor, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Tensor:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    a, b = ops.moveaxis(a, axisa, -1), ops.moveaxis(b, axisb, -1)
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    if not a.shape[-1] == b.shape[-1] == 3:
        raise ValueError("both vectors must have 3 elements, or both 2.")
    ahead, behind = [1, 2, 0], [2, 0, 1]
    return ops.moveaxis(a[..., ahead] * b[..., behind] - a[..., behind] * b[..., ahead], -1, axisc)


@numpy()
@linalg()
def vecdot(a: Tensor, b: Tensor, *, axis: int = -1) -> Tensor:
    return ops.sum(ops.moveaxis(a, axis, -1) * ops.moveaxis(b, axis, -1), -1)


numpy("matvec")(lambda a, b: ops.matmul(a, ops.expand_dims(b, -1))[..., 0])
numpy("vecmat")(lambda a, b: ops.matmul(ops.expand_dims(a, -2), b)[..., 0, :])
linalg("matmul")(lambda a, b: ops.matmul(a, b))
linalg("outer")(lambda a, b: ops.outer(a, b))
linalg("tensordot")(lambda a, b, axes=2: ops.tensordot(a, b, axes))
linalg("matrix_transpose")(lambda x: ops.matrix_transpose(x))
linalg("diagonal")(lambda x, offset=0: ops.diagonal(x, offset, -2, -1))
linalg("trace")(lambda x, offset=0: ops.trace(x, offset, -2, -1))
linalg("multi_dot")(lambda arrays: functools.reduce(ops.dot, arrays))
linalg("solve")(lambda a, b: ops.solve(a, b))
linalg("slogdet")(lambda a: SlogdetResult(*ops.slogdet(a)))
linalg("matrix_norm")(lambda x, keepdims=False, ord="fro": ops.norm(x, ord, (-2, -1), keepdims))
scipy("norm")(lambda a, ord=None, axis=None, keepdims=False: ops.norm(a, ord, axis, keepdims))
scipy("expm")(lambda A: ops.expm(A))
for _module in (linalg, scipy):
    _module("inv")(lambda a: ops.inv(a))
    _module("det")(lambda a: ops.det(a))
    _module("svdvals")(lambda a: ops.svd(a)[1])


@linalg()
def vector_norm(x: Tensor, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    rows, axes = rows_along(x, axis)
    size = ops.norm(rows, ord, -1)
    return ops.expand_dims(size, axes) if keepdims else size


@linalg()
def cholesky(a: Tensor, *, upper: bool = False) -> Tensor:
    return ops.cholesky(a.mT).mT if upper else ops.cholesky(a)


@linalg()
def eigh(a: Tensor, UPLO: str = "L") -> EighResult:
    if UPLO.upper() == "L":
        return EighResult(*ops.eigh(a))
    return _with_signs_of(np.linalg.eigh(numbers(a), "U")[1], *ops.eigh(a.mT))


def _with_signs_of(theirs: Any, values: Tensor, vectors: Tensor) -> EighResult:
    """An eigenvector's sign is arbitrary, and each of LAPACK's routines makes its own choice."""
    is_flipped = (theirs * numbers(vectors)).sum(-2, keepdims=True) < 0
    return EighResult(values, vectors * np.where(is_flipped, -1, 1).astype(theirs.dtype))


linalg("eig")(lambda a: EigResult(*ops.eig(a)))
linalg("eigvals")(lambda a: ops.eig(a)[0])
linalg("eigvalsh")(lambda a, UPLO="L": ops.eigh(a if UPLO.upper() == "L" else a.mT)[0])


@linalg()
def svd(
    a: Tensor, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if hermitian and compute_uv:
        raise refusal("the vectors of svd with hermitian=True")
    a = mirrored(a) if hermitian else a
    u, s, vh = ops.svd(a)
    if compute_uv and full_matrices and a.shape[-2] != a.shape[-1]:
        columns, rows = ops.null_spaces(a)
        if a.shape[-2] > a.shape[-1]:
            return SVDResult(ops.concatenate([u, columns], -1), s, vh)
        return SVDResult(u, s, ops.concatenate([vh, rows], -2))
    return SVDResult(u, s, vh) if compute_uv else s


@scipy("svd")
def scipy_svd(a: Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return svd(a, full_matrices, compute_uv)


@linalg()
def qr(a: Tensor, mode: str = "reduced") -> Any:
    rows, columns = a.shape[-2:]
    if mode not in ("reduced", "r") and not (mode == "complete" and rows <= columns):
        raise refusal(f"qr with mode={mode!r}, whose extra columns are arbitrary")
    q, r = ops.qr(a if rows >= columns else a[..., :rows])
    r = r if rows >= columns else ops.concatenate([r, q.mT @ a[..., rows:]], -1)
    return r if mode == "r" else QRResult(q, r)


@linalg()
def pinv(a: Tensor, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Tensor:
    a = mirrored(a) if hermitian else a
    return ops.pinv(a, rcond if rcond is not None else _rounding(a) if rtol is None else rtol)


def _rounding(a: Tensor) -> float:
    return float(np.finfo(a.dtype if is_float(a) else float).eps * max(a.shape[-2:]))


@linalg()
def lstsq(a: Tensor, b: Tensor, rcond: Any = None) -> tuple[Any, ...]:
    rcond = _rounding(a) if rcond is None else _rounding(a) / max(a.shape) if rcond < 0 else rcond
    x, s = ops.pinv(a, rcond) @ b, ops.svd(a)[1]
    rank = int(ops.sum(s > rcond * s[0]))
    has_residuals = rank == a.shape[1] < a.shape[0]
    residuals = ops.atleast_1d(ops.sum(ops.square(a @ x - b), 0)) if has_residuals else np.empty(0)
    return x, residuals, rank, s


@linalg()
def matrix_power(a: Tensor, n: int) -> Tensor:
    if (n := operator.index(n)) < 0:
        return matrix_power(ops.inv(a), -n)
    if n < 2:
        return a if n else ops.zeros_like(a) + np.eye(a.shape[-1], dtype=a.dtype)
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


@linalg()
def cond(x: Tensor, p: Any = None) -> Tensor:
    if p in (None, 2, -2):
        s = ops.svd(x)[1]
        return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    return ops.norm(x, p, (-2, -1)) * ops.norm(ops.inv(x), p, (-2, -1))


@linalg()
def tensorinv(a: Tensor, ind: int = 2) -> Tensor:
    inverse = ops.inv(ops.reshape(a, (math.prod(a.shape[:ind]), -1)))
    return ops.reshape(inverse, a.shape[ind:] + a.shape[:ind])


@linalg()
def tensorsolve(a: Tensor, b: Tensor) -> Tensor:
    return ops.reshape(ops.solve(ops.reshape(a, (b.size, -1)), ops.ravel(b)), a.shape[b.ndim :])


@scipy("solve")
def scipy_solve(
    a: Tensor, b: Tensor, lower: bool = False, *, assume_a: Any = None, transposed: bool = False
) -> Tensor:
    if assume_a in ("sym", "her", "pos", "symmetric", "hermitian", "positive definite"):
        a = a if lower else a.mT
        return (
            ops.cholesky_solve(ops.cholesky(a), b)
            if assume_a[0] == "p"
            else ops.solve(mirrored(a), b)
        )
    if assume_a not in (None, "gen", "general"):
        raise refusal(f"solve with assume_a={assume_a!r}")
    return ops.solve(a.mT if transposed else a, b)


@scipy()
def solve_triangular(
    a: Tensor, b: Tensor, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Tensor:
    if unit_diagonal:
        a = ops.where(np.eye(a.shape[-1], dtype=bool), 1, a)
    return (
        ops.solve_triangular(a, b, lower)
        if trans in (0, "N")
        else ops.solve_triangular(a.mT, b, not lower)
    )


scipy("cholesky")(lambda a, lower=False: cholesky(as_tensor(a), upper=not lower))
scipy("pinv")(lambda a, rtol=None: pinv(as_tensor(a), rtol=rtol))
scipy("lstsq")(lambda a, b, cond=-1: _scipy_lstsq(as_tensor(a), as_tensor(b), cond))


def _scipy_lstsq(a: Tensor, b: Tensor, cond: Any) -> tuple[Any, ...]:
    x, residuals, rank, s = lstsq(a, b, -1 if cond is None else cond)
    return x, residuals[0] if b.ndim == 1 and residuals.size else residuals, rank, s


@scipy()
def cho_factor(a: Tensor, lower: bool = False) -> tuple[Tensor, bool]:
    """SciPy leaves the other triangle's contents open. Here they are zeros."""
    return cholesky(a, upper=not lower), lower


@scipy()
def cho_solve(c_and_lower: Any, b: Tensor) -> Tensor:
    factor, lower = c_and_lower
    return ops.cholesky_solve(factor if lower else ops.matrix_transpose(factor), b)


@scipy("eigvalsh")
def scipy_eigvalsh(a: Tensor, *, lower: bool = True) -> Tensor:
    return ops.eigh(a if lower else a.mT)[0]


@scipy("eigh")
def scipy_eigh(a: Tensor, *, lower: bool = True, eigvals_only: bool = False) -> Any:
    values, vectors = ops.eigh(a if lower else a.mT)
    if eigvals_only:
        return values
    import scipy.linalg

    return _with_signs_of(scipy.linalg.eigh(numbers(a), lower=lower)[1], values, vectors)


@scipy("qr")
def scipy_qr(a: Tensor, *, mode: str = "full") -> Any:
    return qr(a, {"full": "complete", "economic": "reduced"}.get(mode, f"scipy's {mode}"))


@scipy()
def lu(a: Tensor) -> tuple[Any, ...]:
    """Gaussian elimination, in the order of rows that SciPy chooses."""
    import scipy.linalg

    order = scipy.linalg.lu(numbers(a))[0]
    rest, columns, rows = order.T @ a, [], []
    for i in range(min(a.shape)):
        rows.append(ops.where(np.arange(a.shape[1]) < i, 0, rest[i]))
        columns.append(ops.where(np.arange(a.shape[0]) < i, 0, rest[:, i] / rest[i, i]))
        rest = rest - ops.outer(columns[-1], rows[-1])
    return order, ops.stack(columns, 1), ops.stack(rows)


@scipy()
def lu_factor(a: Tensor) -> tuple[Tensor, Any]:
    import scipy.linalg

    _, lower, upper = lu(a)
    return ops.tril(lower, -1) + upper, scipy.linalg.lu_factor(numbers(a))[1]


@scipy()
def lu_solve(lu_and_piv: Any, b: Tensor) -> Tensor:
    both, order = as_tensor(lu_and_piv[0]), np.arange(len(b))
    for row, other in enumerate(numbers(lu_and_piv[1])):
        order[[row, other]] = order[[other, row]]
    return ops.solve_triangular(both, solve_triangular(both, b[order], 0, True, True))


@scipy()
def solve_sylvester(a: Tensor, b: Tensor, q: Tensor) -> Tensor:
    whole = kron(a, np.eye(len(b))) + kron(np.eye(len(a)), b.T)
    return ops.reshape(ops.solve(whole, ops.ravel(q)), q.shape)


scipy("solve_continuous_lyapunov")(
    lambda a, q: solve_sylvester(as_tensor(a), ops.transpose(a), as_tensor(q))
)


@scipy()
def solve_discrete_lyapunov(a: Tensor, q: Tensor) -> Tensor:
    return ops.reshape(ops.solve(np.eye(a.size) - kron(a, a), ops.ravel(q)), q.shape)


@scipy()
def solve_banded(l_and_u: Any, ab: Tensor, b: Tensor) -> Tensor:
    rows, columns = np.indices((ab.shape[1],) * 2)
    band = setting(l_and_u)[1] + rows - columns
    inside = (band >= 0) & (band < len(ab))
    return ops.solve(ops.where(inside, ab[band * inside, columns], 0), b)


@scipy()
def sqrtm(A: Tensor) -> Tensor:
    """SciPy's root, and two of Newton's steps from there, which give it two derivatives."""
    import scipy.linalg

    root = scipy.linalg.sqrtm(numbers(A))
    if np.iscomplexobj(root):
        raise refusal("a square root that is complex")
    for _ in range(2):
        root = root + solve_sylvester(root, root, A - root @ root)
    return root


def _built_by_scipy(name: str, *arrays: Any) -> Tensor:
    import scipy.linalg

    return gathered(getattr(scipy.linalg, name), *arrays)


for _name in ("block_diag", "circulant", "hankel", "toeplitz"):
    scipy(_name)(functools.partial(_built_by_scipy, _name))
