"""Linear algebra. The decompositions stay PyTorch's: its vectors may have other signs than ours,
and its rules take a matrix to be symmetric where ours read one triangle."""

from typing import Any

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
