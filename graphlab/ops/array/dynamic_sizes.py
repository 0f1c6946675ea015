"""Two ways in which ONNX completes a shape, given as a tensor, from the tensor it is for."""

from typing import Any

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.spec import Port
from graphlab.core.tensor_type import Array, Tensor, TensorType, as_shape, broadcast_shapes
from graphlab.ops.array.dynamic import _numbers, _one_size_each, dynamic
from graphlab.ops.framework.define import Op, builtin, no_gradient
from graphlab.ops.framework.formulas import summed
from graphlab.ops.framework.samples import floats, sample


def _expand(x: Array, shape: Array) -> Array:
    return xp.broadcast_to(x, broadcast_shapes(x.shape, as_shape(_numbers(shape))))


@dynamic(
    "Expand",
    "dynamic_expand",
    "x, broadcast against a shape: where that has a 1, x keeps its own size.",
    inputs=("x", Port("shape", "integer")),
    forward=_expand,
    infer=lambda x, shape: (x.dtype, broadcast_shapes(x.shape, _one_size_each(shape=shape))),
    formula=lambda op: (summed("grad", op.y, op.x), None),
    samples=[sample(floats(3, 1), [2, 1, 2], (2, 3, 2)), sample(floats(2, 3), [1], (2, 3))],
)
def expand_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.sum_like(grad, op.x), None


def _fill_sizes(shape: Array, like: Array) -> Array:
    sizes = [like.shape[i] if n == 0 else n for i, n in enumerate(_numbers(shape))]
    return xp.asarray(sizes, shape.dtype).reshape(shape.shape)


def _infer_fill_sizes(shape: TensorType, like: TensorType) -> Any:
    _one_size_each(shape=shape)
    return shape.dtype, shape.shape


builtin(
    "FillSizes",
    "fill_sizes",
    "A shape, with each 0 replaced by the size that `like` has along that axis.",
    inputs=(Port("shape", "integer"), "like"),
    forward=_fill_sizes,
    infer=_infer_fill_sizes,
    hidden=True,
    samples=[sample([0, -1, 0], floats(2, 3, 4))],
)(no_gradient)
