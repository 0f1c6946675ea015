"""Elementwise ops, matrix products and reductions. Unlike NumPy, TensorFlow keeps the dtype."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.spec import built_in
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.common.formulas import divide, running_total
from graphlab.interop.tensorflow.node import TfNode, converts
from graphlab.ops.framework.attributes import CONVENTION
from graphlab.ops.framework.define import functions

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos
Cosh Elu Erf Erfc Exp Expm1 Floor Greater GreaterEqual Invert IsFinite IsInf IsNan LeftShift
Less LessEqual Log Log1p LogSoftmax LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul Neg
Pow Relu Relu6 RightShift Rsqrt Selu Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Square Sub
Tan Tanh"""
_RENAMED = {
    "Add": "Add AddV2 BiasAddV1",
    "Mod": "FloorMod",
    "Reciprocal": "Reciprocal Inv",
    "Round": "Round Rint",
    "StopGradient": "StopGradient PreventGradient",
}


def _one_to_one(theirs: str, ours: str) -> None:
    spec = built_in[ours].spec
    function = functions[spec.endpoints[0]]
    attrs = {"convention": "tensorflow"} if CONVENTION in spec.optional_attributes else {}
    if len(spec.inputs) == 1:
        converts(theirs, ours)(lambda node, x: function(x, **attrs))
    else:
        converts(theirs, ours)(lambda node, a, b: function(*same_dtype(a, b), **attrs))


def same_dtype(*tensors: Output) -> tuple[Output, ...]:
    if len({x.dtype for x in tensors}) > 1:
        raise ValueError(f"its inputs are {' and '.join(str(x.dtype) for x in tensors)}")
    return tensors


for _ours, _theirs in ({name: name for name in _SAME_NAME.split()} | _RENAMED).items():
    _one_to_one(_theirs, _ours)


@converts("Equal", "Equal")
@converts("NotEqual", "NotEqual")
def equal(node: TfNode, a: Output, b: Output) -> Tensor:
    if not node.attr("incompatible_shape_error", "b", True):  # as `==` in Python asks for
        pairs = zip((a.shape or ())[::-1], (b.shape or ())[::-1], strict=False)
        if any(m != n and not {m, n} & {1, None} for m, n in pairs):
            return node.graph.constant(node.type == "NotEqual", bool)
    return ops.equal(a, b) if node.type == "Equal" else ops.not_equal(a, b)


@converts("ApproximateEqual")
def approximate_equal(node: TfNode, a: Output, b: Output) -> Tensor:
    return ops.abs(a - b) < node.attr("tolerance", "f", 1e-5)


@converts("Cast", "Cast")
def cast(node: TfNode, x: Output) -> Tensor:
    dtype = node.dtype("DstT")
    narrows = dtype.kind == "f" and dtype.itemsize < x.dtype.itemsize
    if node.attr("Truncate", "b", False) and narrows:
        raise CannotRun("it truncates, where graphlab rounds")
    return ops.cast(x, dtype)


@converts("RealDiv Div", "Div")
def div(node: TfNode, a: Output, b: Output) -> Tensor:
    return divide(*same_dtype(a, b)) if is_float(a) else divide(a, b)


@converts("FloorDiv", "FloorDiv")
def floor_divide(node: TfNode, a: Output, b: Output) -> Tensor:
    """Of floats it rounds the quotient first, so 1 // 0.1 is 10, where NumPy has 9."""
    return ops.floor(a / b, "tensorflow") if is_float(a) else ops.floor_divide(a, b)


@converts("TruncateDiv")
def truncate_divide(node: TfNode, a: Output, b: Output) -> Tensor:
    return ops.stop_gradient(ops.trunc(a / b)) if is_float(a) else divide(a, b)


@converts("Mod TruncateMod")
def truncate_mod(node: TfNode, a: Output, b: Output) -> Tensor:
    return ops.sign(a) * (ops.abs(a) % ops.abs(b))


@converts("DivNoNan Xdivy")
def divide_or_zero(node: TfNode, a: Output, b: Output) -> Tensor:
    zero = (a if node.type == "Xdivy" else b) == 0
    return ops.where(zero, 0, a / ops.where(zero, 1, b))


@converts("MulNoNan")
def multiply_no_nan(node: TfNode, a: Output, b: Output) -> Tensor:
    return ops.where((b == 0) & ~ops.isfinite(a), 0, a) * b


@converts("Xlogy Xlog1py")
def xlogy(node: TfNode, a: Output, b: Output) -> Tensor:
    log = ops.log if node.type == "Xlogy" else ops.log1p
    harmless = (a == 0) & ~ops.isfinite(log(b))
    return a * log(ops.where(harmless, int(node.type == "Xlogy"), b))


@converts("SquaredDifference")
def squared_difference(node: TfNode, a: Output, b: Output) -> Tensor:
    return ops.square(ops.subtract(*same_dtype(a, b)))


@converts("AddN AccumulateNV2", "Add")
def add_n(node: TfNode, x: Output, *values: Output) -> Tensor:
    return functools.reduce(operator.add, same_dtype(x, *values))


@converts("LeakyRelu", "LeakyRelu")
def leaky_relu(node: TfNode, x: Output) -> Tensor:
    return ops.leaky_relu(x, node.attr("alpha", "f", 0.20000000298023224))  # a float32


@converts("ClipByValue", "Clip")
def clip(node: TfNode, x: Output, a: Output, b: Output) -> Tensor:
    return ops.clip(x, a, b)


@converts("SelectV2", "Where")
def select_v2(node: TfNode, condition: Output, a: Output, b: Output) -> Tensor:
    return ops.where(condition, *same_dtype(a, b))


@converts("Select", "Where")
def select(node: TfNode, condition: Output, a: Output, b: Output) -> Tensor:
    """A vector chooses whole rows, so it lines up with the first axis."""
    if condition.shape is not None and len(condition.shape) != 1:
        return select_v2(node, condition, a, b)
    shape = b.shape if a.shape is None else a.shape
    if condition.shape is None or shape is None:
        return ops.transpose(ops.where(*map(ops.transpose, (condition, a, b))))
    rows = ops.expand_dims(condition, range(1, len(shape))) if len(shape) > 1 else condition
    return select_v2(node, rows, a, b)


@converts("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", "MatMul")
def matmul(node: TfNode, a: Output, b: Output) -> Tensor:
    flags = ("transpose_a", "transpose_b") if node.type == "MatMul" else ("adj_x", "adj_y")
    operands = []
    for x, flag in zip((a, b), flags, strict=True):
        x = ops.to_dtype(x, node.dtype("Tout")) if node.type.endswith("V3") else x
        operands.append(ops.matrix_transpose(x) if node.attr(flag, "b", False) else x)
    return ops.matmul(*same_dtype(*operands))


@converts("Einsum", "Einsum")
def einsum(node: TfNode, *values: Output) -> Tensor:
    equation = node.attr("equation", "s")
    if "..." in equation and any(x.shape is None for x in values):
        raise CannotRun("'...' stands for the axes of a tensor of unknown rank")
    return ops.einsum(equation, *values)


def _is_every_axis(node: TfNode, axes: Output, x: Output) -> bool:
    """Whether this is range(rank(x)), which stands for axis=None where the rank is unknown."""
    if not axes.operation.is_a("Range"):
        return False
    start, source, step = axes.operation.inputs
    for op_type in ("Cast", "Size", "Shape"):
        if not source.operation.is_a(op_type):
            return False
        source = source.operation.inputs[0]
    if source is not x or (node.partial(start), node.partial(step)) != ((0,), (1,)):
        return False
    node.state.folder.relied_on.update((axes, axes.operation.inputs[1]))
    node.wait_for(axes)
    return True


def _mean(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if is_float(x):
        return ops.mean(x, axis, keepdims)
    return divide(ops.cast(ops.sum(x, axis, keepdims), "int64"), ops.count(x, axis))


def _reduction(theirs: str, ours: str, function: Callable[..., Tensor]) -> None:
    @converts(theirs, ours)
    def reduce(node: TfNode, x: Output, axis: Output) -> Tensor:
        keepdims, known = node.attr("keep_dims", "b", False), node.numbers(axis)
        if known is not None:
            rank = len(x.shape or ())
            axes = sorted({a + rank if a < 0 else a for a in known})
            every = x.shape is not None and axes == list(range(rank))
            y = function(x, None if every else axes[0] if len(axes) == 1 else axes, keepdims)
        elif _is_every_axis(node, axis, x):
            y = function(x, None, keepdims)
        else:
            y = function(ops.dynamic_group_axes(x, axis, keepdims), -1, False)
        return ops.to_dtype(y, x.dtype)


_reduction("Sum", "Sum", ops.sum)
_reduction("Prod", "Prod", ops.prod)
_reduction("Mean", "Mean", _mean)
_reduction("Max", "Max", functools.partial(ops.max, convention="tensorflow"))
_reduction("Min", "Min", functools.partial(ops.min, convention="tensorflow"))
_reduction("All", "All", ops.all)
_reduction("Any", "Any", ops.any)
_reduction("EuclideanNorm", "Norm", lambda x, *axes: ops.norm(x, None, *axes))


@converts("L2Loss")
def l2_loss(node: TfNode, x: Output) -> Tensor:
    return ops.sum(ops.square(x)) / 2


@converts("ArgMax", "ArgMax")
@converts("ArgMin", "ArgMin")
def arg_extreme(node: TfNode, x: Output, axis: Output) -> Tensor:
    function = ops.argmax if node.type == "ArgMax" else ops.argmin
    if (known := node.known(axis)) is None:
        index = function(ops.dynamic_group_axes(x, axis), -1)
    else:
        index = function(x, known.item())
    return ops.to_dtype(index, node.dtype("output_type", 9))


@converts("Cumsum", "Cumsum")
@converts("Cumprod", "Cumprod")
def cumulative(node: TfNode, x: Output, axis: Output) -> Tensor:
    exclusive, reverse = (node.attr(name, "b", False) for name in ("exclusive", "reverse"))
    return running_total(x, node.integer(axis, "axis"), node.type == "Cumsum", exclusive, reverse)
