"""Elementwise ops and reductions."""

import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.interop.torch.importer import torch_version
from graphlab.interop.torch.lowering.table import Result, aten, aten_family
from graphlab.ops.framework.dispatch import call

_UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor log
log10 log1p log2 mish reciprocal relu rsqrt sigmoid silu sin sinh sqrt tan tanh trunc neg:negative
hardsigmoid:hard_sigmoid hardswish:hard_swish bitwise_not:invert"""
_BINARY = """atan2 maximum minimum hypot logaddexp bitwise_and bitwise_or bitwise_xor
floor_divide remainder max.other:maximum min.other:minimum"""
_COMPARISONS = "eq:equal ne:not_equal lt:less le:less_equal gt:greater ge:greater_equal"
_REDUCTIONS = """sum mean prod logsumexp argmax argmin max.default:max
min.default:min any.default:any any.dim:any all.default:all all.dim:all _is_all_true:all
_is_any_true:any"""


@aten_family("isnan isinf logical_not logical_and logical_or logical_xor")
@aten_family("sign sgn:sign round leaky_relu gelu")
@aten_family("mm.default:matmul bmm.default:matmul mv:matmul dot:matmul")
@aten_family("permute:transpose flip diagonal.default:diagonal tril triu")
def same_arguments(function: Any, y: Result, *args: Any, **kwargs: Any) -> Tensor:
    return function(*args, **kwargs)


@aten_family(f"{_UNARY} {_BINARY}")
def in_result_dtype(function: Any, y: Result, *operands: Any) -> Tensor:
    return function(*map(y.cast, operands))


@aten_family(_COMPARISONS)
def compare(function: Any, y: Result, a: Output, b: Any) -> Tensor:
    if isinstance(b, Output) and (is_float(a) or is_float(b)):
        # A tensor with axes decides over a scalar one, as a float does over an integer.
        dtype = max(a, b, key=lambda x: (is_float(x), x.ndim > 0, x.dtype.itemsize)).dtype
        a, b = ops.to_dtype(a, dtype), ops.to_dtype(b, dtype)
    return function(a, b)


def _factor(y: Result, x: Any) -> Any:
    """PyTorch scales float16 by a number in float32, where 65536 is not yet inf."""
    if y.dtype == np.float16 and not isinstance(x, Output) and not (x == 0 or 1e-4 < abs(x) < 6e4):
        return np.float32(x)
    return y.cast(x)


@aten_family("add sub:subtract")
def combine(function: Any, y: Result, a: Any, b: Any, alpha: Any = 1) -> Tensor:
    return function(y.cast(a), y.cast(b) if alpha == 1 else y.cast(b) * alpha)


@aten("rsub")
def rsub(y: Result, a: Any, b: Any, alpha: Any = 1) -> Tensor:
    return combine(ops.subtract, y, b, a, alpha)


@aten("mul")
def mul(y: Result, a: Any, b: Any) -> Tensor:
    return ops.multiply(_factor(y, a), _factor(y, b))


@aten("div")
def div(y: Result, a: Any, b: Any, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return ops.divide(_factor(y, a), _factor(y, b))
    return ops.floor_divide(y.cast(a), y.cast(b)) if rounding_mode == "floor" else None


@aten("pow")
def power(y: Result, a: Any, b: Any) -> Tensor:
    if not isinstance(b, Output) and (b == 0 or (b < 0 and y.dtype.kind != "f")):
        return None
    return ops.power(y.cast(a), y.cast(b))


@aten("addcmul")
def addcmul(y: Result, x: Output, a: Output, b: Output, value: Any = 1) -> Tensor:
    return combine(ops.add, y, x, mul(y, a, b), value)


@aten("addcdiv")
def addcdiv(y: Result, x: Output, a: Output, b: Output, value: Any = 1) -> Tensor:
    return combine(ops.add, y, x, div(y, a, b), value)


@aten("clamp clamp_min")
def clamp(y: Result, x: Output, low: Any = None, high: Any = None) -> Tensor:
    """From PyTorch 2.14, a number as a bound takes no gradient at a tie, and a tensor half."""
    is_newer = torch_version() >= (2, 14)
    if not (is_newer and (isinstance(low, Output) or isinstance(high, Output))):
        return ops.clip(y.cast(x), y.cast(low), y.cast(high), strict=is_newer)
    if low is None:
        return ops.minimum(y.cast(x), y.cast(high))
    return ops.maximum(y.cast(x), y.cast(low)) if high is None else None


@aten("clamp_max")
def clamp_max(y: Result, x: Output, high: Any) -> Tensor:
    return clamp(y, x, None, high)


@aten("where.self")
def where(y: Result, condition: Output, a: Any, b: Any) -> Tensor:
    return ops.where(condition, y.cast(a), y.cast(b))


@aten("masked_fill")
def masked_fill(y: Result, x: Output, mask: Output, value: Any) -> Tensor:
    return where(y, mask, value if isinstance(value, Output) else y.dtype.type(value), x)


@aten("elu")
def elu(y: Result, x: Output, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    if input_scale == 1 and math.isclose(alpha * scale, 1.7580993408473766) and scale != 1:
        return ops.selu(x) if math.isclose(scale, 1.0507009873554805) else None
    return ops.elu(x, alpha) if scale == input_scale == 1 else None


@aten("softplus")
def softplus(y: Result, x: Output, beta: float = 1, threshold: float = 20) -> Tensor:
    """Past the threshold PyTorch gives x, which from 20 on is softplus to nine digits."""
    if threshold < 20:
        return None
    return ops.softplus(x) if beta == 1 else ops.softplus(x * beta) / beta


@aten("log_sigmoid_forward")
def log_sigmoid(y: Result, x: Output) -> Tensor:
    return -ops.softplus(-x)


@aten("glu")
def glu(y: Result, x: Output, dim: int = -1) -> Tensor:
    value, gate = ops.split(x, 2, dim)
    return value * ops.sigmoid(gate)


@aten("hardtanh")
def hardtanh(y: Result, x: Output, low: float = -1, high: float = 1) -> Tensor:
    """Unlike Clip, it sends nothing at a bound."""
    return ops.relu6(x) if (low, high) == (0, 6) else None


@aten("_prelu_kernel")
def prelu(y: Result, x: Output, weight: Output) -> Tensor:
    return ops.where(x > 0, x, weight * x)


def axes(x: Output, dim: Any) -> Any:
    """For PyTorch no axes means all of them, and a scalar has an axis 0."""
    if dim is None or x.ndim == 0 or (not isinstance(dim, int) and not dim):
        return None
    return dim if isinstance(dim, int) else dim[0] if len(dim) == 1 else tuple(dim)


@aten_family(_REDUCTIONS)
def reduce(
    function: Any, y: Result, x: Output, dim: Any = None, keepdim: Any = False, dtype: Any = None
) -> Any:
    return function(y.cast(x) if y.dtype.kind == "f" else x, axes(x, dim), keepdim)


@aten_family("amax:max amin:min")
def extreme_over_axes(
    function: Any, y: Result, x: Output, dim: Any = None, keepdim: Any = False
) -> Any:
    """Unlike max(), these have TensorFlow's gradient."""
    return function(x, axes(x, dim), keepdim, convention="tensorflow")


@aten_family("max.dim:argmax min.dim:argmin")
def extreme(choose: Any, y: Result, x: Output, dim: int, keepdim: bool = False) -> Any:
    """Of a tie, the first takes all of the gradient."""
    index = choose(x, dim, keepdims=True)
    found = [ops.gather_elements(x, index, dim), index]
    return found if keepdim else [ops.squeeze(part, dim) for part in found]


@aten_family("var.correction:var std.correction:std")
def spread(
    function: Any, y: Result, x: Any, dim: Any = None, correction: Any = None, keepdim: Any = False
) -> Any:
    return function(x, axes(x, dim), 1 if correction is None else correction, keepdim)


@aten("var_mean.correction")
def var_mean(y: Result, x: Output, dim: Any = None, **settings: Any) -> Any:
    mean = ops.mean(x, axes(x, dim), settings.get("keepdim", False))
    return spread(ops.var, y, x, dim, **settings), mean


@aten("norm.Scalar norm.ScalarOpt_dim linalg_vector_norm")
def vector_norm(
    y: Result, x: Output, order: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    return call("Norm", y.cast(x), ord=float(order), axis=axes(x, dim), keepdims=keepdim)


@aten_family("cumsum cumprod _softmax:softmax _log_softmax:log_softmax")
def along_dim(function: Any, y: Result, x: Output, dim: int, dtype: Any = None) -> Tensor:
    """The last argument only says what the result's dtype is."""
    return function(y.cast(x), dim)
