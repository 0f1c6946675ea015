"""Linear algebra. Eigenvectors and singular vectors stay PyTorch's: ours may have other signs."""

from typing import Any

import numpy as np
import torch

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.torch.lowering.table import Result, aten, whole_call


@whole_call(torch.linalg.inv, torch.inverse, torch.Tensor.inverse)
def inv(y: Result, x: Output) -> Tensor:
    return ops.inv(x)


@whole_call(torch.linalg.solve)
def solve(y: Result, a: Output, b: Output) -> Tensor:
    is_vectors = b.ndim == 1 or b.shape == (a.shape or ())[:-1]
    return ops.solve(a, b[..., None])[..., 0] if is_vectors else ops.solve(a, b)


@aten("linalg_solve_triangular")
def solve_triangular(
    y: Result, a: Output, b: Output, *, upper: bool, left: bool = True, unitriangular: Any = False
) -> Tensor:
    return ops.solve_triangular(a, b, not upper) if left and not unitriangular else None


@aten("linalg_matrix_exp")
def expm(y: Result, x: Output) -> Tensor:
    return ops.expm(x)


@whole_call(torch.linalg.det, torch.det, torch.Tensor.det)
def det(y: Result, x: Output) -> Tensor:
    return ops.det(x)


@whole_call(torch.linalg.slogdet, torch.slogdet, torch.Tensor.slogdet)
def slogdet(y: Result, x: Output) -> Tensor:
    return ops.slogdet(x)


@whole_call(torch.linalg.cholesky)
def cholesky(y: Result, x: Output) -> Tensor:
    return ops.cholesky(ops.as_symmetric(x))


@whole_call(torch.linalg.eigvalsh)
def eigvalsh(y: Result, x: Output) -> Tensor:
    return ops.eigh(ops.as_symmetric(x))[0]


@whole_call(torch.linalg.svdvals)
def svdvals(y: Result, x: Output) -> Tensor:
    return ops.svd(x)[1]


@whole_call(torch.linalg.qr)
def qr(y: Result, x: Output) -> Tensor:
    return ops.qr(x)


@whole_call(torch.linalg.pinv)
def pinv(y: Result, x: Output) -> Tensor:
    return ops.pinv(x, float(np.finfo(y.dtype).eps) * max(y.shape[-2:]))
