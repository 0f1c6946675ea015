"""Linear algebra. Eigenvectors and singular vectors are left out, as ours may have other signs."""

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.tensorflow.node import TfNode, converts

converts("Cholesky", "Cholesky")(lambda node, x: ops.cholesky(ops.as_symmetric(x)))
converts("MatrixDeterminant", "Det")(lambda node, x: ops.det(x))
converts("LogMatrixDeterminant", "Slogdet", "sign log_abs_determinant")(
    lambda node, x: ops.slogdet(x)
)


def _adjoint(node: TfNode, x: Output) -> Tensor:
    return ops.matrix_transpose(x) if node.attr("adjoint", "b", False) else x


converts("MatrixInverse", "Inv")(lambda node, x: ops.inv(_adjoint(node, x)))
converts("MatrixSolve", "Solve")(lambda node, a, b: ops.solve(_adjoint(node, a), b))


@converts("MatrixTriangularSolve", "SolveTriangular")
def triangular_solve(node: TfNode, a: Output, b: Output) -> Tensor:
    is_lower = node.attr("lower", "b", True) != node.attr("adjoint", "b", False)
    return ops.solve_triangular(_adjoint(node, a), b, is_lower)


@converts("Qr", "Qr", "q r")
def qr(node: TfNode, x: Output) -> Tensor:
    rows, columns = (x.shape or (None, None))[-2:]
    if node.attr("full_matrices", "b", False) or (rows and columns and rows < columns):
        raise CannotRun("only the reduced QR of a matrix that is not wide is supported")
    return ops.qr(x)
