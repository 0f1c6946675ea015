# Written by scripts/op_stubs.py. Edit the ops, and run `make docs`.
from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsIndex, overload

from numpy.typing import ArrayLike, DTypeLike

from graphlab.core.output import Output

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "add_at",
    "all",
    "allclose",
    "amax",
    "amin",
    "any",
    "append",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "argsort",
    "around",
    "array_split",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "atleast_1d",
    "atleast_2d",
    "average",
    "avg_pool",
    "batch_norm",
    "bessel",
    "betainc",
    "binary_cross_entropy",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "broadcast_like",
    "broadcast_to",
    "cast",
    "cbrt",
    "ceil",
    "cholesky",
    "cholesky_solve",
    "clip",
    "column_stack",
    "concat",
    "concatenate",
    "cond",
    "conv",
    "conv_transpose",
    "copy",
    "cos",
    "cosh",
    "count",
    "count_nonzero",
    "cross_entropy",
    "cumprod",
    "cumsum",
    "deg2rad",
    "degrees",
    "det",
    "diag",
    "diagonal",
    "diff",
    "divide",
    "dot",
    "dynamic_partition",
    "dynamic_partition_grad",
    "dynamic_stitch",
    "dynamic_stitch_grad",
    "eig",
    "eigh",
    "einsum",
    "elu",
    "embedding",
    "empty_like",
    "equal",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expand_dims",
    "expit",
    "expm",
    "expm1",
    "fabs",
    "fix",
    "flip",
    "fliplr",
    "flipud",
    "floor",
    "floor_divide",
    "full_like",
    "gammainc",
    "gammaln",
    "gather",
    "gather_elements",
    "gather_nd",
    "gelu",
    "getitem",
    "greater",
    "greater_equal",
    "hard_sigmoid",
    "hard_swish",
    "hstack",
    "hypot",
    "identity",
    "inner",
    "inv",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "layer_norm",
    "leaky_relu",
    "left_shift",
    "less",
    "less_equal",
    "linear",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_ndtr",
    "log_softmax",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "matmul",
    "matrix_transpose",
    "max",
    "max_pool",
    "max_pool_indices",
    "maximum",
    "mean",
    "merge",
    "min",
    "minimum",
    "mish",
    "mod",
    "moveaxis",
    "multiply",
    "nan_to_num",
    "ndtri",
    "negative",
    "nll_loss",
    "norm",
    "not_equal",
    "ones_like",
    "outer",
    "pad",
    "permute_dims",
    "pinv",
    "polygamma",
    "positive",
    "pow",
    "power",
    "prod",
    "ptp",
    "qr",
    "rad2deg",
    "radians",
    "ravel",
    "reciprocal",
    "relu",
    "relu6",
    "remainder",
    "repeat",
    "reshape",
    "reshape_like",
    "right_shift",
    "rint",
    "roll",
    "round",
    "rsqrt",
    "scatter",
    "scatter_elements",
    "scatter_nd",
    "selu",
    "setitem",
    "shape",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "slogdet",
    "softmax",
    "softplus",
    "softsign",
    "solve",
    "solve_triangular",
    "sort",
    "split",
    "split_like",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "subtract",
    "sum",
    "sum_like",
    "svd",
    "swapaxes",
    "switch",
    "take",
    "take_along_axis",
    "tan",
    "tanh",
    "tensordot",
    "tile",
    "to_dtype",
    "trace",
    "transpose",
    "tril",
    "triu",
    "true_divide",
    "trunc",
    "var",
    "vdot",
    "vstack",
    "where",
    "while_loop",
    "zeros_like",
]

@overload
def abs(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """|x|.

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: 0 at the kink.
    """

@overload
def abs(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def add(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a + b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def add(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def add_at(x: Output, key: Any, value: Any, *, name: str | None = None) -> Output:
    """A copy of x with value added at key, once for each time that an index is given.

    Args:
        x: A tensor.
        key: The key; 'input' stands for the next index.
        value: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def add_at(x: Any, key: Any, value: Any, *, name: str | None = None) -> Any: ...
@overload
def all(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """Whether every element is true.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def all(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
def allclose(a: Any, b: Any, rtol: float = 1e-05, atol: float = 1e-08) -> Any:
    """As np.allclose, made of other ops."""

@overload
def any(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """Whether any element is true.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def any(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
def append(x: Any, values: Any, axis: Any = None) -> Any:
    """As np.append, made of other ops."""

@overload
def arccos(x: Output, *, name: str | None = None) -> Output:
    """The inverse cosine.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def arccos(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def arccosh(x: Output, *, name: str | None = None) -> Output:
    """The inverse hyperbolic cosine.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def arccosh(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def arcsin(x: Output, *, name: str | None = None) -> Output:
    """The inverse sine.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def arcsin(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def arcsinh(x: Output, *, name: str | None = None) -> Output:
    """The inverse hyperbolic sine.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def arcsinh(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def arctan(x: Output, *, name: str | None = None) -> Output:
    """The inverse tangent.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def arctan(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def arctan2(
    a: Output, b: ArrayLike, convention: str = "pytorch", *, name: str | None = None
) -> Output:
    """The angle of the point (b, a).

    Args:
        a: A tensor.
        b: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: 0 at the origin.
    """

@overload
def arctan2(
    a: ArrayLike, b: ArrayLike, convention: str = "pytorch", *, name: str | None = None
) -> Any: ...
@overload
def arctanh(x: Output, *, name: str | None = None) -> Output:
    """The inverse hyperbolic tangent.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def arctanh(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def argmax(
    x: Output, axis: SupportsIndex | None = None, keepdims: bool = False, *, name: str | None = None
) -> Output:
    """The index of the first largest element.

    Args:
        x: A tensor.
        axis: (int) By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def argmax(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def argmin(
    x: Output, axis: SupportsIndex | None = None, keepdims: bool = False, *, name: str | None = None
) -> Output:
    """The index of the first smallest element.

    Args:
        x: A tensor.
        axis: (int) By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def argmin(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def argsort(x: Output, axis: SupportsIndex | None = -1, *, name: str | None = None) -> Output:
    """The indices that would sort x. Equal elements keep their order.

    Args:
        x: A tensor.
        axis: (int or None) By default -1.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def argsort(x: ArrayLike, axis: SupportsIndex | None = -1, *, name: str | None = None) -> Any: ...
def array_split(x: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    """As np.array_split, made of other ops."""

@overload
def as_matrix(x: Output, axis: SupportsIndex, *, name: str | None = None) -> Output:
    """A vector as a row (axis 0) or a column (axis 1); anything else unchanged.

    Args:
        x: A tensor.
        axis: (int)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def as_matrix(x: ArrayLike, axis: SupportsIndex, *, name: str | None = None) -> Any: ...
@overload
def as_rows(x: Output, *, name: str | None = None) -> Output:
    """x as a matrix that keeps its last axis.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def as_rows(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def as_symmetric(x: Output, *, name: str | None = None) -> Output:
    """x, taken to be symmetric: its two triangles share their gradient equally.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def as_symmetric(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def assert_true(
    condition: Output, data: Iterable[ArrayLike], message: str = "", *, name: str | None = None
) -> Output:
    """True, or an error that shows the data unless all of the condition holds.

    Args:
        condition: A tensor.
        data: A list of tensors.
        message: (string) By default ''.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def assert_true(
    condition: ArrayLike, data: Iterable[ArrayLike], message: str = "", *, name: str | None = None
) -> Any: ...
def atleast_1d(x: Any) -> Any:
    """As np.atleast_1d, made of other ops."""

def atleast_2d(x: Any) -> Any:
    """As np.atleast_2d, made of other ops."""

def average(x: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    """As np.average, made of other ops."""

@overload
def avg_pool(
    x: Output,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    count_padding: bool = True,
    *,
    name: str | None = None,
) -> Output:
    """The mean of each window.

    Args:
        x: A tensor.
        window: (ints) Its size along each axis of space.
        stride: (int or ints) The window's step; None for its size. By default None.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        ceil_mode: (bool) Keep a last window that sticks out. By default False.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        count_padding: (bool) Whether the padding's zeros count in the mean. By default True.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def avg_pool(
    x: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    count_padding: bool = True,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def avg_pool_grad(
    pooled: Output,
    like: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    count_padding: bool = True,
    *,
    name: str | None = None,
) -> Output:
    """Each pooled number, shared out over its window of a tensor with the shape of `like`.

    Args:
        pooled: A tensor.
        like: A tensor.
        window: (ints) Its size along each axis of space.
        stride: (int or ints) The window's step; None for its size. By default None.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        ceil_mode: (bool) Keep a last window that sticks out. By default False.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        count_padding: (bool) Whether the padding's zeros count in the mean. By default True.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def avg_pool_grad(
    pooled: ArrayLike,
    like: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    count_padding: bool = True,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def batch_norm(
    x: Output,
    scale: Any = 1.0,
    bias: Any = 0.0,
    mean: Any = None,
    variance: Any = None,
    axis: int = 1,
    epsilon: float = 1e-05,
    *,
    name: str | None = None,
) -> Output:
    """Each channel of x, normalised by the mean and variance given, or else by the batch's own.

    Args:
        x: A tensor.
        scale: A tensor. One number per channel, or one for all.
        bias: A tensor. Likewise.
        axis: (int) The axis of the channels.
        epsilon: (float) Added to the variance.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def batch_norm(
    x: Any,
    scale: Any = 1.0,
    bias: Any = 0.0,
    mean: Any = None,
    variance: Any = None,
    axis: int = 1,
    epsilon: float = 1e-05,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def bessel(x: Output, order: float = 0.0, kind: str = "jv", *, name: str | None = None) -> Output:
    """A Bessel function, by SciPy's name: jv, yv, iv or kv, or the scaled ive or kve.

    Args:
        x: A tensor.
        order: (float) By default 0.0.
        kind: (string) By default 'jv'.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def bessel(
    x: ArrayLike, order: float = 0.0, kind: str = "jv", *, name: str | None = None
) -> Any: ...
@overload
def betainc(x: Output, a: float = 1.0, b: float = 1.0, *, name: str | None = None) -> Output:
    """The share of B(a, b)'s integral that lies below x.

    Args:
        x: A tensor.
        a: (float) By default 1.0.
        b: (float) By default 1.0.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def betainc(x: ArrayLike, a: float = 1.0, b: float = 1.0, *, name: str | None = None) -> Any: ...
@overload
def binary_cross_entropy(p: Output, target: ArrayLike, *, name: str | None = None) -> Output:
    """-target * log(p) - (1 - target) * log(1 - p), with neither logarithm below -100.

    Args:
        p: A tensor.
        target: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: The divisor is at least 1e-12.
    """

@overload
def binary_cross_entropy(p: ArrayLike, target: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def bitwise_and(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a & b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def bitwise_and(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def bitwise_or(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a | b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def bitwise_or(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def bitwise_xor(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a ^ b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def bitwise_xor(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def broadcast_like(x: Output, like: ArrayLike, *, name: str | None = None) -> Output:
    """x, broadcast to the shape of `like`.

    Args:
        x: A tensor.
        like: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def broadcast_like(x: ArrayLike, like: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def broadcast_to(
    x: Output, shape: SupportsIndex | Iterable[SupportsIndex], *, name: str | None = None
) -> Output:
    """x, copied along new axes and axes of size 1.

    Args:
        x: A tensor.
        shape: (list of ints)
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: The engine sums over the copies.
    """

@overload
def broadcast_to(
    x: ArrayLike, shape: SupportsIndex | Iterable[SupportsIndex], *, name: str | None = None
) -> Any: ...
@overload
def cast(x: Output, dtype: DTypeLike, *, name: str | None = None) -> Output:
    """x in another dtype. No gradient passes through integers or bools.

    Args:
        x: A tensor.
        dtype: (dtype)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def cast(x: ArrayLike, dtype: DTypeLike, *, name: str | None = None) -> Any: ...
@overload
def cbrt(x: Output, *, name: str | None = None) -> Output:
    """∛x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def cbrt(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def ceil(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """The whole number at or above x.

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Flat between the steps, and taken as flat on them.
    """

@overload
def ceil(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def check_contribution(
    x: Output,
    like: ArrayLike,
    output: ArrayLike,
    op_type: str,
    blame: str,
    *,
    name: str | None = None,
) -> Output:
    """x, once it is known to fit as a gradient for `like`, an input of the op that made `output`.

    Args:
        x: A tensor.
        like: A tensor.
        output: A tensor.
        op_type: (string)
        blame: (string)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def check_contribution(
    x: ArrayLike,
    like: ArrayLike,
    output: ArrayLike,
    op_type: str,
    blame: str,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def cholesky(x: Output, *, name: str | None = None) -> Output:
    """The lower triangle y for which y @ y.T = x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Only the lower triangle of x is read, and gets a gradient.
    """

@overload
def cholesky(x: ArrayLike, *, name: str | None = None) -> Any: ...
def cholesky_solve(factor: Any, b: Any) -> Any:
    """The y for which factor @ factor.T @ y = b, for a lower triangle. Two triangular solves."""

@overload
def clip(
    x: Output, min: Any = None, max: Any = None, *, strict: bool = False, name: str | None = None
) -> Output:
    """x, limited to the range from min to max. Either may be left out. With `strict`, x gets no
    gradient where it lies on a bound.

    Args:
        x: A tensor.
        min: A tensor.
        max: A tensor.
        strict: (bool) No gradient at a bound.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: At a bound, the gradient goes to x; if strict, as from PyTorch 2.14, nowhere.
    """

@overload
def clip(
    x: Any, min: Any = None, max: Any = None, *, strict: bool = False, name: str | None = None
) -> Any: ...
@overload
def cofactor_matrix(x: Output, *, name: str | None = None) -> Output:
    """For each element, the signed determinant of the matrix without its row and column.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def cofactor_matrix(x: ArrayLike, *, name: str | None = None) -> Any: ...
def column_stack(values: Any) -> Any:
    """As np.column_stack, made of other ops."""

@overload
def concatenate(
    values: Sequence[Output], axis: int | None = 0, *, name: str | None = None
) -> Output:
    """Tensors joined along an axis; with axis=None, flattened first.

    Args:
        values: A list of tensors.
        axis: (int)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def concatenate(values: Any, axis: int | None = 0, *, name: str | None = None) -> Any: ...
def cond(
    predicate: Any,
    true_fn: Callable[[], Any],
    false_fn: Callable[[], Any],
    *,
    name: str | None = None,
) -> Any:
    """What `true_fn()` returns if the predicate holds, else what `false_fn()` does.

    In a graph both are built, and only one is run. The other sends no gradient, not even a NaN.

    Args:
        predicate: A bool scalar. If it is no graph tensor, this is a plain `if`.
        true_fn: Returns a tensor, or several in lists and dicts. It may use any other tensors.
        false_fn: Returns the same nesting and dtypes. The shapes may differ.
        name: For the Merge node of the result.
    """

@overload
def conv(
    x: Output,
    weight: ArrayLike,
    bias: ArrayLike | None = 0.0,
    stride: SupportsIndex | Iterable[SupportsIndex] = 1,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    groups: SupportsIndex = 1,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The weight, slid over x: Σ window × weight + bias at each place, with the weight not
    flipped.

    Args:
        x: A tensor. (batch, in, *space), or with channels_last (batch, *space, in).
        weight: A tensor. (out, in / groups, *window), or (*window, in / groups, out).
        bias: A tensor. One number per channel of y, or one for all.
        stride: (int or ints) The window's step. By default 1.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        groups: (int) Into how many separate sets channels fall. By default 1.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def conv(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = 0.0,
    stride: SupportsIndex | Iterable[SupportsIndex] = 1,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    groups: SupportsIndex = 1,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def conv_input_grad(
    result: Output,
    weight: ArrayLike,
    like: ArrayLike,
    stride: SupportsIndex | Iterable[SupportsIndex] = 1,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    groups: SupportsIndex = 1,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The gradient of a convolution's input, which has the shape of `like`, from its result's.

    Args:
        result: A tensor.
        weight: A tensor.
        like: A tensor.
        stride: (int or ints) The window's step. By default 1.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        groups: (int) Into how many separate sets channels fall. By default 1.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def conv_input_grad(
    result: ArrayLike,
    weight: ArrayLike,
    like: ArrayLike,
    stride: SupportsIndex | Iterable[SupportsIndex] = 1,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    groups: SupportsIndex = 1,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def conv_transpose(
    x: Output,
    weight: ArrayLike,
    bias: ArrayLike | None = 0.0,
    stride: SupportsIndex | Iterable[SupportsIndex] = 1,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    groups: SupportsIndex = 1,
    channels_last: bool = False,
    output_padding: SupportsIndex | Iterable[SupportsIndex] = 0,
    *,
    name: str | None = None,
) -> Output:
    """The transpose of a convolution with these settings: each element of x spreads over a window.
    Here padding cuts the result short.

    Args:
        x: A tensor. (batch, in, *space), or with channels_last (batch, *space, in).
        weight: A tensor. (in, out / groups, *window), or (*window, out / groups, in).
        bias: A tensor. One number per channel of y, or one for all.
        stride: (int or ints) The window's step. By default 1.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        groups: (int) Into how many separate sets channels fall. By default 1.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        output_padding: (int or ints) Added to the end of each axis. By default 0.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def conv_transpose(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = 0.0,
    stride: SupportsIndex | Iterable[SupportsIndex] = 1,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    groups: SupportsIndex = 1,
    channels_last: bool = False,
    output_padding: SupportsIndex | Iterable[SupportsIndex] = 0,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def conv_weight_grad(
    x: Output,
    result: ArrayLike,
    like: ArrayLike,
    stride: SupportsIndex | Iterable[SupportsIndex] = 1,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    groups: SupportsIndex = 1,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The gradient of a convolution's weight, which has the shape of `like`, from its result's.

    Args:
        x: A tensor.
        result: A tensor.
        like: A tensor.
        stride: (int or ints) The window's step. By default 1.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        groups: (int) Into how many separate sets channels fall. By default 1.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def conv_weight_grad(
    x: ArrayLike,
    result: ArrayLike,
    like: ArrayLike,
    stride: SupportsIndex | Iterable[SupportsIndex] = 1,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    groups: SupportsIndex = 1,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def copy(x: Output, *, name: str | None = None) -> Output:
    """A copy of x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def copy(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def cos(x: Output, *, name: str | None = None) -> Output:
    """The cosine.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def cos(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def cosh(x: Output, *, name: str | None = None) -> Output:
    """The hyperbolic cosine.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def cosh(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def count(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    *,
    name: str | None = None,
) -> Output:
    """How many elements x has along these axes.

    Args:
        x: A tensor.
        axis: (int or ints) By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def count(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    *,
    name: str | None = None,
) -> Any: ...
def count_nonzero(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """As np.count_nonzero, made of other ops."""

@overload
def cross_entropy(
    logits: Output,
    labels: ArrayLike,
    reduction: str = "mean",
    convention: str = "pytorch",
    *,
    name: str | None = None,
) -> Output:
    """-log softmax(logits) at the right class. The classes lie along the last axis.

    Args:
        logits: A tensor. A score per class.
        labels: A tensor. Integer class numbers, or a probability per class.
        reduction: (string) 'mean', 'sum' or 'none'. By default 'mean'.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    reduction: str = "mean",
    convention: str = "pytorch",
    *,
    name: str | None = None,
) -> Any: ...
@overload
def cumprod(x: Output, axis: SupportsIndex | None = None, *, name: str | None = None) -> Output:
    """The running product.

    Args:
        x: A tensor.
        axis: (int) The axis to run along; None flattens first. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: It never divides, so it is right at zeros.
    """

@overload
def cumprod(x: ArrayLike, axis: SupportsIndex | None = None, *, name: str | None = None) -> Any: ...
@overload
def cumsum(x: Output, axis: SupportsIndex | None = None, *, name: str | None = None) -> Output:
    """The running sum.

    Args:
        x: A tensor.
        axis: (int) The axis to run along; None flattens first. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def cumsum(x: ArrayLike, axis: SupportsIndex | None = None, *, name: str | None = None) -> Any: ...
def deg2rad(x: Any) -> Any:
    """As np.deg2rad, made of other ops."""

def degrees(x: Any) -> Any:
    """As np.rad2deg, made of other ops."""

@overload
def det(x: Output, *, name: str | None = None) -> Output:
    """The determinant.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: That is y times the inverse, transposed; but it also holds for a singular matrix.
    """

@overload
def det(x: ArrayLike, *, name: str | None = None) -> Any: ...
def diag(x: Any, k: int = 0) -> Any:
    """As np.diag, made of other ops."""

def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """As np.diagonal, made of other ops."""

def diff(x: Any, n: int = 1, axis: int = -1) -> Any:
    """As np.diff, made of other ops."""

@overload
def divide(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a / b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def divide(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
def dot(a: Any, b: Any, *, name: str | None = None) -> Any:
    """As np.dot: a MatMul node for vectors and matrices, a Mul node for a scalar."""

@overload
def dynamic_argwhere(x: Output, sizes: Any = None, *, name: str | None = None) -> Output:
    """The coordinates of the elements that are not 0, one row each.

    Args:
        x: A tensor.
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def dynamic_argwhere(x: ArrayLike, sizes: Any = None, *, name: str | None = None) -> Any: ...
@overload
def dynamic_broadcast(
    x: Output, shape: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Output:
    """x, broadcast to a shape. With a scalar, this fills it.

    Args:
        x: A tensor.
        shape: A tensor (integer).
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def dynamic_broadcast(
    x: ArrayLike, shape: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Any: ...
@overload
def dynamic_expand(
    x: Output, shape: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Output:
    """x, broadcast against a shape: where that has a 1, x keeps its own size.

    Args:
        x: A tensor.
        shape: A tensor (integer).
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def dynamic_expand(
    x: ArrayLike, shape: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Any: ...
@overload
def dynamic_group_axes(
    x: Output,
    axes: ArrayLike,
    keepdims: bool = False,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Output:
    """x with some axes joined into a new last one, so that reducing that reduces them.

    Args:
        x: A tensor.
        axes: A tensor (integer).
        keepdims: (bool) By default False.
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: An element that was copied twice gets both gradients.
    """

@overload
def dynamic_group_axes(
    x: ArrayLike,
    axes: ArrayLike,
    keepdims: bool = False,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def dynamic_noise(
    shape: Output,
    distribution: str = "normal",
    seed: SupportsIndex = 0,
    dtype: DTypeLike = "float64",
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Output:
    """Standard normal numbers, or uniform ones from 0 to 1. They depend only on seed and shape.

    Args:
        shape: A tensor (integer).
        distribution: (string) By default 'normal'.
        seed: (int) By default 0.
        dtype: (dtype) By default 'float64'.
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def dynamic_noise(
    shape: ArrayLike,
    distribution: str = "normal",
    seed: SupportsIndex = 0,
    dtype: DTypeLike = "float64",
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def dynamic_one_hot(
    indices: Output,
    depth: ArrayLike,
    axis: SupportsIndex = -1,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Output:
    """Along a new axis of size depth, true at each index. One outside [0, depth) marks nothing.

    Args:
        indices: A tensor (integer).
        depth: A tensor (integer).
        axis: (int) By default -1.
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def dynamic_one_hot(
    indices: ArrayLike,
    depth: ArrayLike,
    axis: SupportsIndex = -1,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def dynamic_pad(
    x: Output,
    widths: ArrayLike,
    fill: ArrayLike,
    mode: str = "constant",
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Output:
    """x with a border of (before, after) per axis, in a mode of `pad`. A negative width cuts.

    Args:
        x: A tensor.
        widths: A tensor (integer).
        fill: A tensor. For the constant mode.
        mode: (string) By default 'constant'.
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def dynamic_pad(
    x: ArrayLike,
    widths: ArrayLike,
    fill: ArrayLike,
    mode: str = "constant",
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def dynamic_partition(
    data: Output, partitions: ArrayLike, num_partitions: SupportsIndex, *, name: str | None = None
) -> list[Output]:
    """The rows of data, each sent to the output that its entry in `partitions` names.

    Args:
        data: A tensor. Its shape starts with that of `partitions`.
        partitions: A tensor (integer). Which output each row goes to.
        num_partitions: (int) How many outputs there are.
        name: A name for the node.

    Returns:
        outputs: A list of tensors. Each one's rows keep their order.

    Gradient: Each row gets its gradient from the output that it went to.
    """

@overload
def dynamic_partition(
    data: ArrayLike,
    partitions: ArrayLike,
    num_partitions: SupportsIndex,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def dynamic_partition_grad(
    parts: Sequence[Output], partitions: ArrayLike, *, name: str | None = None
) -> Output:
    """The rows of the parts, back where DynamicPartition took them from.

    Args:
        parts: A list of tensors.
        partitions: A tensor (integer). Which output each row goes to.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def dynamic_partition_grad(
    parts: Iterable[ArrayLike], partitions: ArrayLike, *, name: str | None = None
) -> Any: ...
@overload
def dynamic_range(
    start: Output, stop: ArrayLike, step: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Output:
    """start, start + step, and so on, up to but without stop; in the dtype of start.

    Args:
        start: A tensor.
        stop: A tensor.
        step: A tensor.
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def dynamic_range(
    start: ArrayLike,
    stop: ArrayLike,
    step: ArrayLike,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def dynamic_reshape(
    x: Output, shape: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Output:
    """The same elements in another shape; one size may be -1.

    Args:
        x: A tensor.
        shape: A tensor (integer).
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def dynamic_reshape(
    x: ArrayLike, shape: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Any: ...
@overload
def dynamic_slice(
    x: Output,
    starts: ArrayLike,
    stops: ArrayLike,
    steps: ArrayLike,
    axes: SupportsIndex | Iterable[SupportsIndex] | None = None,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Output:
    """x[start:stop:step], as in Python, along each of the axes: by default the leading ones.

    Args:
        x: A tensor.
        starts: A tensor (integer).
        stops: A tensor (integer).
        steps: A tensor (integer).
        axes: (list of ints) By default None.
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: An element that was copied twice gets both gradients.
    """

@overload
def dynamic_slice(
    x: ArrayLike,
    starts: ArrayLike,
    stops: ArrayLike,
    steps: ArrayLike,
    axes: SupportsIndex | Iterable[SupportsIndex] | None = None,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def dynamic_stitch(
    indices: Sequence[Output], data: Iterable[ArrayLike], *, name: str | None = None
) -> Output:
    """Rows from several tensors, each written at its index. The last write wins; gaps are zeros.

    Args:
        indices: A list of tensors (integer). Where each row goes.
        data: A list of tensors. One for each of the indices.
        name: A name for the node.

    Returns:
        merged: A tensor.

    Gradient: A row that was overwritten gets 0.
    """

@overload
def dynamic_stitch(
    indices: Iterable[ArrayLike], data: Iterable[ArrayLike], *, name: str | None = None
) -> Any: ...
@overload
def dynamic_stitch_grad(
    merged: Output, indices: Iterable[ArrayLike], *, name: str | None = None
) -> list[Output]:
    """The rows of `merged` that DynamicStitch wrote at these indices, and 0 for those overwritten.

    Args:
        merged: A tensor.
        indices: A list of tensors (integer). Where each row goes.
        name: A name for the node.

    Returns:
        outputs: A list of tensors.
    """

@overload
def dynamic_stitch_grad(
    merged: ArrayLike, indices: Iterable[ArrayLike], *, name: str | None = None
) -> Any: ...
@overload
def dynamic_tile(
    x: Output, repeats: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Output:
    """x, repeated a number of times along each axis.

    Args:
        x: A tensor.
        repeats: A tensor (integer).
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: An element that was copied twice gets both gradients.
    """

@overload
def dynamic_tile(
    x: ArrayLike, repeats: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Any: ...
@overload
def dynamic_top_k(
    x: Output,
    k: ArrayLike,
    axis: SupportsIndex = -1,
    largest: bool = True,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> list[Output]:
    """The k largest or smallest elements along an axis, in order, and their indices.

    Args:
        x: A tensor.
        k: A tensor (integer).
        axis: (int) By default -1.
        largest: (bool) By default True.
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        values: A tensor.
        indices: A tensor.

    Gradient: Of equal elements, the first are chosen.
    """

@overload
def dynamic_top_k(
    x: ArrayLike,
    k: ArrayLike,
    axis: SupportsIndex = -1,
    largest: bool = True,
    sizes: Any = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def dynamic_transpose(
    x: Output, axes: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Output:
    """x with its axes in another order.

    Args:
        x: A tensor.
        axes: A tensor (integer).
        sizes: The result's shape, as far as it is known. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: An element that was copied twice gets both gradients.
    """

@overload
def dynamic_transpose(
    x: ArrayLike, axes: ArrayLike, sizes: Any = None, *, name: str | None = None
) -> Any: ...
@overload
def eig(x: Output, *, name: str | None = None) -> list[Output]:
    """The eigenvalues of a matrix, which must be real; and its eigenvectors, as columns.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        values: A tensor.
        vectors: A tensor.

    Gradient: The vectors keep their length of 1, so only the gradient across them counts.
    """

@overload
def eig(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def eigh(x: Output, *, name: str | None = None) -> list[Output]:
    """The eigenvalues of a symmetric matrix, from the smallest; and its eigenvectors, as columns.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        values: A tensor.
        vectors: A tensor.

    Gradient: Only the lower triangle of x is read. Equal eigenvalues give their vectors no
    gradient that is finite.
    """

@overload
def eigh(x: ArrayLike, *, name: str | None = None) -> Any: ...
def einsum(subscripts: str, *operands: Any, optimize: Any = None, name: str | None = None) -> Any:
    """A sum of products, as np.einsum. `optimize` has no effect.

    Args:
        subscripts: (string)
        operands: A list of tensors.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: The gradient and the operand change places in the subscripts.
    """

@overload
def elu(x: Output, alpha: float = 1.0, *, name: str | None = None) -> Output:
    """x where it is positive, else alpha * (eˣ - 1).

    Args:
        x: A tensor.
        alpha: (float) By default 1.0.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: alpha at the kink.
    """

@overload
def elu(x: ArrayLike, alpha: float = 1.0, *, name: str | None = None) -> Any: ...
@overload
def embedding(
    weight: Output,
    ids: ArrayLike,
    padding_id: SupportsIndex | None = None,
    *,
    name: str | None = None,
) -> Output:
    """The weight's row for each id.

    Args:
        weight: A tensor.
        ids: A tensor (integer).
        padding_id: (int) A row that is not trained. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: The row of padding_id gets 0.
    """

@overload
def embedding(
    weight: ArrayLike,
    ids: ArrayLike,
    padding_id: SupportsIndex | None = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def embedding_grad(
    rows: Output, ids: ArrayLike, like: ArrayLike, *, name: str | None = None
) -> Output:
    """Zeros in the shape of `like`, with each of the rows added at its id.

    Args:
        rows: A tensor.
        ids: A tensor (integer).
        like: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def embedding_grad(
    rows: ArrayLike, ids: ArrayLike, like: ArrayLike, *, name: str | None = None
) -> Any: ...
@overload
def ensure_shape(x: Output, shape: Any = None, *, name: str | None = None) -> Output:
    """x, declared to have a shape, which may say more than was known of it, or less.

    Args:
        x: A tensor.
        shape: A setting. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def ensure_shape(x: ArrayLike, shape: Any = None, *, name: str | None = None) -> Any: ...
@overload
def enter(
    x: Output, frame_name: str, is_constant: bool = False, *, name: str | None = None
) -> Output:
    """x inside a loop: in its first iteration, or in every one if it is constant.

    Args:
        x: A tensor.
        frame_name: (string) Which loop.
        is_constant: (bool) By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def enter(
    x: ArrayLike, frame_name: str, is_constant: bool = False, *, name: str | None = None
) -> Any: ...
@overload
def equal(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a == b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def equal(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def erf(x: Output, *, name: str | None = None) -> Output:
    """The error function.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def erf(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def erfc(x: Output, *, name: str | None = None) -> Output:
    """1 - erf(x), exact for large x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def erfc(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def erfinv(x: Output, *, name: str | None = None) -> Output:
    """The inverse of the error function.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def erfinv(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def exit(x: Output, *, name: str | None = None) -> Output:
    """x outside its loop, from the iteration in which it is not dead.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def exit(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def exp(x: Output, *, name: str | None = None) -> Output:
    """eˣ.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def exp(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def exp2(x: Output, *, name: str | None = None) -> Output:
    """2ˣ.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def exp2(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def expand_dims(
    x: Output, axis: SupportsIndex | Iterable[SupportsIndex], *, name: str | None = None
) -> Output:
    """x with new axes of size 1.

    Args:
        x: A tensor.
        axis: (int or ints)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def expand_dims(
    x: ArrayLike, axis: SupportsIndex | Iterable[SupportsIndex], *, name: str | None = None
) -> Any: ...
@overload
def expm(x: Output, *, name: str | None = None) -> Output:
    """The matrix exponential. It is computed by SciPy, on the CPU.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def expm(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def expm1(x: Output, *, name: str | None = None) -> Output:
    """eˣ - 1, exact near 0.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def expm1(x: ArrayLike, *, name: str | None = None) -> Any: ...
def fabs(x: Any, *, name: str | None = None) -> Any:
    """|x|, as a float."""

@overload
def fill_sizes(shape: Output, like: ArrayLike, *, name: str | None = None) -> Output:
    """A shape, with each 0 replaced by the size that `like` has along that axis.

    Args:
        shape: A tensor (integer).
        like: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def fill_sizes(shape: ArrayLike, like: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def flip(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    *,
    name: str | None = None,
) -> Output:
    """x, reversed along axes.

    Args:
        x: A tensor.
        axis: (int or ints) By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def flip(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    *,
    name: str | None = None,
) -> Any: ...
def fliplr(x: Any) -> Any:
    """As np.fliplr, made of other ops."""

def flipud(x: Any) -> Any:
    """As np.flipud, made of other ops."""

@overload
def floor(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """The whole number at or below x.

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Flat between the steps, and taken as flat on them.
    """

@overload
def floor(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def floor_divide(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a // b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def floor_divide(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
def full_like(x: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
    """A tensor with the shape and dtype of x, filled with one value."""

@overload
def gammainc(x: Output, a: float = 1.0, upper: bool = False, *, name: str | None = None) -> Output:
    """The share of Γ(a)'s integral that lies below x; with `upper`, above it.

    Args:
        x: A tensor.
        a: (float) By default 1.0.
        upper: (bool) By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def gammainc(
    x: ArrayLike, a: float = 1.0, upper: bool = False, *, name: str | None = None
) -> Any: ...
@overload
def gammaln(x: Output, *, name: str | None = None) -> Output:
    """log |Γ(x)|.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def gammaln(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def gate(x: Output, by: ArrayLike, *, name: str | None = None) -> Output:
    """x, but dead wherever `by` is.

    Args:
        x: A tensor.
        by: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def gate(x: ArrayLike, by: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def gather(
    x: Output,
    indices: ArrayLike,
    axis: SupportsIndex = 0,
    batch_dims: SupportsIndex = 0,
    from_end: bool = True,
    *,
    name: str | None = None,
) -> Output:
    """The slices of x at these indices along an axis.

    Args:
        x: A tensor.
        indices: A tensor (integer).
        axis: (int) By default 0.
        batch_dims: (int) Leading axes that x and indices share. By default 0.
        from_end: (bool) A negative index counts from the end, or is an error. By default True.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: An element that was copied twice gets both gradients.
    """

@overload
def gather(
    x: ArrayLike,
    indices: ArrayLike,
    axis: SupportsIndex = 0,
    batch_dims: SupportsIndex = 0,
    from_end: bool = True,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def gather_elements(
    x: Output, indices: ArrayLike, axis: SupportsIndex = 0, *, name: str | None = None
) -> Output:
    """y[i, j] = x[indices[i, j], j] for axis 0, and so on. The result has the shape of indices.

    Args:
        x: A tensor.
        indices: A tensor (integer).
        axis: (int) By default 0.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: An element that was copied twice gets both gradients.
    """

@overload
def gather_elements(
    x: ArrayLike, indices: ArrayLike, axis: SupportsIndex = 0, *, name: str | None = None
) -> Any: ...
@overload
def gather_nd(
    x: Output,
    indices: ArrayLike,
    batch_dims: SupportsIndex = 0,
    from_end: bool = True,
    *,
    name: str | None = None,
) -> Output:
    """The slices of x at the coordinates that lie along the last axis of indices.

    Args:
        x: A tensor.
        indices: A tensor (integer).
        batch_dims: (int) Leading axes that x and indices share. By default 0.
        from_end: (bool) A negative index counts from the end, or is an error. By default True.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: An element that was copied twice gets both gradients.
    """

@overload
def gather_nd(
    x: ArrayLike,
    indices: ArrayLike,
    batch_dims: SupportsIndex = 0,
    from_end: bool = True,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def gelu(x: Output, approximate: str = "none", *, name: str | None = None) -> Output:
    """x Φ(x), where Φ is the normal distribution function, or with 'tanh' an estimate of it.

    Args:
        x: A tensor.
        approximate: (string) By default 'none'.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def gelu(x: ArrayLike, approximate: str = "none", *, name: str | None = None) -> Any: ...
@overload
def getitem(x: Output, key: Any, *, name: str | None = None) -> Output:
    """x[key]. Use it where x is a NumPy array and the key holds a graph tensor.

    Args:
        x: A tensor.
        key: The key; 'input' stands for the next index.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: An element that was read twice gets both gradients.
    """

@overload
def getitem(x: Any, key: Any, *, name: str | None = None) -> Any: ...
@overload
def greater(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a > b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def greater(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def greater_equal(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a >= b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def greater_equal(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def hard_sigmoid(
    x: Output, alpha: float = 0.16666666666666666, beta: float = 0.5, *, name: str | None = None
) -> Output:
    """alpha * x + beta, limited to the range from 0 to 1.

    Args:
        x: A tensor.
        alpha: (float) By default 0.16666666666666666.
        beta: (float) By default 0.5.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: 0 at both kinks.
    """

@overload
def hard_sigmoid(
    x: ArrayLike, alpha: float = 0.16666666666666666, beta: float = 0.5, *, name: str | None = None
) -> Any: ...
@overload
def hard_swish(x: Output, *, name: str | None = None) -> Output:
    """x * hard_sigmoid(x).

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: At a kink, the slope of the straight side.
    """

@overload
def hard_swish(x: ArrayLike, *, name: str | None = None) -> Any: ...
def hstack(values: Any) -> Any:
    """As np.hstack, made of other ops."""

@overload
def hypot(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """√(a² + b²).

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def hypot(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def identity(x: Output, *, name: str | None = None) -> Output:
    """x: a place to put a rule of your own.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def identity(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def identity_n(values: Sequence[Output], *, name: str | None = None) -> list[Output]:
    """Several tensors, unchanged, as the outputs of one node.

    Args:
        values: A list of tensors.
        name: A name for the node.

    Returns:
        outputs: A list of tensors.
    """

@overload
def identity_n(values: Iterable[ArrayLike], *, name: str | None = None) -> Any: ...
def inner(a: Any, b: Any) -> Any:
    """As np.inner, made of other ops."""

@overload
def inv(x: Output, *, name: str | None = None) -> Output:
    """The inverse of a matrix.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def inv(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def invert(x: Output, *, name: str | None = None) -> Output:
    """~x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def invert(x: ArrayLike, *, name: str | None = None) -> Any: ...
def isclose(a: Any, b: Any, rtol: float = 1e-05, atol: float = 1e-08) -> Any:
    """As np.isclose, made of other ops."""

@overload
def isfinite(x: Output, *, name: str | None = None) -> Output:
    """Whether x is neither NaN nor infinite.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def isfinite(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def isinf(x: Output, *, name: str | None = None) -> Output:
    """Whether x is infinite.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def isinf(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def isnan(x: Output, *, name: str | None = None) -> Output:
    """Whether x is NaN.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def isnan(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def last_writes(x: Output, key: Any) -> Output:
    """For each element of x[key], whether no later one is the same element of x.

    Args:
        x: A tensor.
        key: The key; 'input' stands for the next index.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def last_writes(x: Any, key: Any) -> Any: ...
@overload
def layer_norm(
    x: Output,
    scale: ArrayLike | None = 1.0,
    bias: ArrayLike | None = 0.0,
    axis: SupportsIndex | Iterable[SupportsIndex] = -1,
    epsilon: float = 1e-05,
    *,
    name: str | None = None,
) -> Output:
    """x, brought to mean 0 and variance 1 along some axes, then scaled and shifted.

    Args:
        x: A tensor.
        scale: A tensor. It is broadcast against x.
        bias: A tensor. Likewise.
        axis: (int or ints) The axes to normalise. By default -1.
        epsilon: (float) Added to the variance. By default 1e-05.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def layer_norm(
    x: ArrayLike,
    scale: ArrayLike | None = 1.0,
    bias: ArrayLike | None = 0.0,
    axis: SupportsIndex | Iterable[SupportsIndex] = -1,
    epsilon: float = 1e-05,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def leaky_relu(x: Output, negative_slope: float = 0.01, *, name: str | None = None) -> Output:
    """x where it is positive, else negative_slope * x.

    Args:
        x: A tensor.
        negative_slope: (float) By default 0.01.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: The negative slope at the kink.
    """

@overload
def leaky_relu(x: ArrayLike, negative_slope: float = 0.01, *, name: str | None = None) -> Any: ...
@overload
def left_shift(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a << b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def left_shift(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def less(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a < b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def less(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def less_equal(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a <= b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def less_equal(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def linear(
    x: Output, weight: ArrayLike, bias: ArrayLike | None = 0.0, *, name: str | None = None
) -> Output:
    """x @ weightᵀ + bias, along the last axis of x.

    Args:
        x: A tensor. (..., in)
        weight: A tensor. (out, in)
        bias: A tensor. One number per output, or one for all.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def linear(
    x: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = 0.0, *, name: str | None = None
) -> Any: ...
@overload
def linear_scan(a: Output, b: ArrayLike, axis: SupportsIndex, *, name: str | None = None) -> Output:
    """y[i] = a[i] * y[i - 1] + b[i] along an axis, starting from 0. a and b have one shape.

    Args:
        a: A tensor.
        b: A tensor.
        axis: (int)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def linear_scan(
    a: ArrayLike, b: ArrayLike, axis: SupportsIndex, *, name: str | None = None
) -> Any: ...
@overload
def list_like(x: Output, like: ArrayLike, *, name: str | None = None) -> Output:
    """The list x, cut short or filled up with zeros to the shape of `like`.

    Args:
        x: A tensor.
        like: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def list_like(x: ArrayLike, like: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def list_set(
    x: Output, index: ArrayLike, item: ArrayLike, grow: bool = False, *, name: str | None = None
) -> Output:
    """A copy of the list x with one item replaced. A list is its items, stacked; while it holds no
    numbers, it takes on the shape of the first that is written.

    Args:
        x: A tensor.
        index: A tensor (integer).
        item: A tensor.
        grow: (bool) Whether it may get longer. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def list_set(
    x: ArrayLike, index: ArrayLike, item: ArrayLike, grow: bool = False, *, name: str | None = None
) -> Any: ...
@overload
def log(x: Output, *, name: str | None = None) -> Output:
    """The natural logarithm.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def log(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def log10(x: Output, *, name: str | None = None) -> Output:
    """The logarithm to base 10.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def log10(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def log1p(x: Output, *, name: str | None = None) -> Output:
    """log(1 + x), exact near 0.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def log1p(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def log2(x: Output, *, name: str | None = None) -> Output:
    """The logarithm to base 2.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def log2(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def log_ndtr(x: Output, *, name: str | None = None) -> Output:
    """The logarithm of the standard normal distribution function, exact far into its tail.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def log_ndtr(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def log_softmax(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = -1,
    precise: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The logarithm of softmax, without underflow.

    Args:
        x: A tensor.
        axis: (int or ints or None) The axis that sums to 1. By default -1.
        precise: (bool) Whether a result near 0 keeps its digits, as ONNX asks. PyTorch rounds
            it to 0. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def log_softmax(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = -1,
    precise: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def logaddexp(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """log(eᵃ + eᵇ), without overflow.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def logaddexp(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def logical_and(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a and b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def logical_and(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def logical_not(x: Output, *, name: str | None = None) -> Output:
    """not x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def logical_not(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def logical_or(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a or b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def logical_or(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def logical_xor(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a or b, but not both.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def logical_xor(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def logsumexp(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """log Σ eˣ, without overflow.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Not exp(x - y), which loses digits where x is large. Beside an inf, the rest get
    0.
    """

@overload
def logsumexp(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def loop_cond(x: Output, *, name: str | None = None) -> Output:
    """x, marked as the predicate that keeps a loop going.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def loop_cond(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def loop_sum(x: Output, *, name: str | None = None) -> Output:
    """Outside x's loop: its sum over the iterations that have it.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def loop_sum(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def matmul(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a @ b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def matmul(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
def matrix_transpose(x: Any, *, name: str | None = None) -> Any:
    """x with its last two axes exchanged."""

@overload
def max(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    convention: str = "pytorch",
    *,
    name: str | None = None,
) -> Output:
    """The largest element.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: A tie is split evenly. It selects, since inf × 0 would be NaN.
    """

@overload
def max(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    convention: str = "pytorch",
    *,
    name: str | None = None,
) -> Any: ...
@overload
def max_pool(
    x: Output,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The largest element of each window. Padding is never the largest.

    Args:
        x: A tensor.
        window: (ints) Its size along each axis of space.
        stride: (int or ints) The window's step; None for its size. By default None.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        ceil_mode: (bool) Keep a last window that sticks out. By default False.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Of a tie, the first takes all.
    """

@overload
def max_pool(
    x: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def max_pool_grad(
    pooled: Output,
    x: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """Each pooled number, added to the place where MaxPool found that window's result in x.

    Args:
        pooled: A tensor.
        x: A tensor.
        window: (ints) Its size along each axis of space.
        stride: (int or ints) The window's step; None for its size. By default None.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        ceil_mode: (bool) Keep a last window that sticks out. By default False.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def max_pool_grad(
    pooled: ArrayLike,
    x: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def max_pool_indices(
    x: Output,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """Where MaxPool finds each result, counted through one channel's space, row by row.

    Args:
        x: A tensor.
        window: (ints) Its size along each axis of space.
        stride: (int or ints) The window's step; None for its size. By default None.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        ceil_mode: (bool) Keep a last window that sticks out. By default False.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def max_pool_indices(
    x: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def max_pool_pick(
    values: Output,
    x: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The values at the places where MaxPool finds its results in x.

    Args:
        values: A tensor.
        x: A tensor.
        window: (ints) Its size along each axis of space.
        stride: (int or ints) The window's step; None for its size. By default None.
        padding: A size, one per axis, or a (before, after) per axis. Or 'same_upper' or
            'same_lower': as much as gives a result per stride, with an odd one after or before.
            By default 0.
        dilation: (int or ints) The step inside the window. By default 1.
        ceil_mode: (bool) Keep a last window that sticks out. By default False.
        channels_last: (bool) x is (batch, *space, channels). By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def max_pool_pick(
    values: ArrayLike,
    x: ArrayLike,
    window: SupportsIndex | Iterable[SupportsIndex],
    stride: SupportsIndex | Iterable[SupportsIndex] | None = None,
    padding: Any = 0,
    dilation: SupportsIndex | Iterable[SupportsIndex] = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def maximum(
    a: Output, b: ArrayLike, convention: str = "pytorch", *, name: str | None = None
) -> Output:
    """The larger of a and b.

    Args:
        a: A tensor.
        b: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: A tie is split evenly.
    """

@overload
def maximum(
    a: ArrayLike, b: ArrayLike, convention: str = "pytorch", *, name: str | None = None
) -> Any: ...
@overload
def mean(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The mean.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def mean(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
def merge(inputs: Iterable[Any], *, name: str | None = None) -> tuple[Any, Any]:
    """On arrays, None stands for a dead input.

    Args:
        inputs: A list of tensors.
        name: A name for the node.

    Returns:
        output: A tensor.
        value_index: A tensor (int32).

    Gradient: Only the input that was taken receives it.
    """

@overload
def min(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    convention: str = "pytorch",
    *,
    name: str | None = None,
) -> Output:
    """The smallest element.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: A tie is split evenly. It selects, since inf × 0 would be NaN.
    """

@overload
def min(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    convention: str = "pytorch",
    *,
    name: str | None = None,
) -> Any: ...
@overload
def minimum(
    a: Output, b: ArrayLike, convention: str = "pytorch", *, name: str | None = None
) -> Output:
    """The smaller of a and b.

    Args:
        a: A tensor.
        b: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: A tie is split evenly.
    """

@overload
def minimum(
    a: ArrayLike, b: ArrayLike, convention: str = "pytorch", *, name: str | None = None
) -> Any: ...
@overload
def mish(x: Output, *, name: str | None = None) -> Output:
    """x * tanh(softplus(x)).

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def mish(x: ArrayLike, *, name: str | None = None) -> Any: ...
def moveaxis(x: Any, source: Any, destination: Any) -> Any:
    """As np.moveaxis, made of other ops."""

@overload
def multiply(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a * b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def multiply(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    """As np.nan_to_num, made of other ops."""

@overload
def ndtri(x: Output, *, name: str | None = None) -> Output:
    """The quantile function of the standard normal distribution.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def ndtri(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def negative(x: Output, *, name: str | None = None) -> Output:
    """-x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def negative(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def next_iteration(x: Output, *, name: str | None = None) -> Output:
    """x in its loop's next iteration.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def next_iteration(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def nll_loss(
    log_p: Output,
    labels: ArrayLike,
    reduction: str = "mean",
    ignored: SupportsIndex | None = None,
    *,
    name: str | None = None,
) -> Output:
    """-log_p at the right class. The classes lie along the last axis.

    Args:
        log_p: A tensor. Log-probabilities.
        labels: A tensor (integer).
        reduction: (string) 'mean', 'sum' or 'none'. By default 'mean'.
        ignored: (int) A label whose rows are left out. By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def nll_loss(
    log_p: ArrayLike,
    labels: ArrayLike,
    reduction: str = "mean",
    ignored: SupportsIndex | None = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def no_op(after: Sequence[Output], *, name: str | None = None) -> Output:
    """True, once its inputs and control inputs have run.

    Args:
        after: A list of tensors.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def no_op(after: Iterable[ArrayLike], *, name: str | None = None) -> Any: ...
@overload
def norm(
    x: Output, ord: Any = None, axis: Any = None, keepdims: bool = False, *, name: str | None = None
) -> Output:
    """A vector or matrix norm, as np.linalg.norm.

    Args:
        x: A tensor.
        ord: (float)
        axis: (int or ints) The axes to reduce; None for all.
        keepdims: (bool) Keep them, with size 1.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: 0 where the norm is 0. For ord=inf, a tie is split evenly.
    """

@overload
def norm(
    x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, *, name: str | None = None
) -> Any: ...
@overload
def not_equal(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a != b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def not_equal(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def null_spaces(x: Output, *, name: str | None = None) -> list[Output]:
    """The columns of u and the rows of vh that a full SVD has beyond those of Svd.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        u: A tensor.
        vh: A tensor.

    Gradient: For a loss that depends only on the space that the vectors span.
    """

@overload
def null_spaces(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def on_axis(x: Output, like: ArrayLike, axis: SupportsIndex, *, name: str | None = None) -> Output:
    """A vector, laid so that it broadcasts along one axis of `like`.

    Args:
        x: A tensor.
        like: A tensor.
        axis: (int)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def on_axis(
    x: ArrayLike, like: ArrayLike, axis: SupportsIndex, *, name: str | None = None
) -> Any: ...
def ones_like(x: Any, dtype: Any = None, shape: Any = None) -> Any:
    """Ones with the shape and dtype of x."""

def outer(a: Any, b: Any) -> Any:
    """As np.outer, made of other ops."""

@overload
def overwrite(x: Output, value: ArrayLike, *, name: str | None = None) -> Output:
    """value, with the gradient of x: what PyTorch makes of a write that autograd does not see.

    Args:
        x: A tensor.
        value: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def overwrite(x: ArrayLike, value: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def pad(
    x: Output,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = 0,
    name: str | None = None,
) -> Output:
    """x with a border, as np.pad: 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'.

    Args:
        x: A tensor.
        pad_width: (before, after) per axis.
        constant_values: A setting.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def pad(
    x: Any,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = 0,
    name: str | None = None,
) -> Any: ...
@overload
def pinv(x: Output, rcond: float = 1e-15, *, name: str | None = None) -> Output:
    """The pseudo-inverse. Singular values below rcond times the largest count as 0.

    Args:
        x: A tensor.
        rcond: (float) By default 1e-15.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: For changes that keep the rank.
    """

@overload
def pinv(x: ArrayLike, rcond: float = 1e-15, *, name: str | None = None) -> Any: ...
@overload
def polygamma(x: Output, n: SupportsIndex = 0, *, name: str | None = None) -> Output:
    """The derivative of order n + 1 of log Γ(x). For n = 0, the digamma function.

    Args:
        x: A tensor.
        n: (int) By default 0.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def polygamma(x: ArrayLike, n: SupportsIndex = 0, *, name: str | None = None) -> Any: ...
@overload
def positions(x: Output, *, name: str | None = None) -> Output:
    """For each element of x, its index in the flattened x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def positions(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def power(
    a: Output, b: ArrayLike, convention: str = "pytorch", *, name: str | None = None
) -> Output:
    """a ** b.

    Args:
        a: A tensor.
        b: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: At a = 0, a⁰ is flat in a, and 0ᵇ is flat in b.
    """

@overload
def power(
    a: ArrayLike, b: ArrayLike, convention: str = "pytorch", *, name: str | None = None
) -> Any: ...
@overload
def prod(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The product.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: The product of the others. Not y / x, which fails at 0.
    """

@overload
def prod(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
def ptp(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """As np.ptp, made of other ops."""

@overload
def qr(x: Output, *, name: str | None = None) -> list[Output]:
    """q with orthonormal columns and an upper triangle r, for which q @ r = x.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        q: A tensor.
        r: A tensor.
    """

@overload
def qr(x: ArrayLike, *, name: str | None = None) -> Any: ...
def rad2deg(x: Any) -> Any:
    """As np.rad2deg, made of other ops."""

def radians(x: Any) -> Any:
    """As np.deg2rad, made of other ops."""

def ravel(x: Any) -> Any:
    """As np.ravel, made of other ops."""

@overload
def reciprocal(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """1 / x.

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def reciprocal(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def relu(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """max(x, 0).

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: 0 at the kink. It selects, since inf × 0 would be NaN.
    """

@overload
def relu(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def relu6(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """x, limited to the range from 0 to 6.

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: 0 at both kinks.
    """

@overload
def relu6(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def remainder(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a % b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def remainder(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
def repeat(x: Any, repeats: Any, axis: Any = None) -> Any:
    """As np.repeat, made of other ops."""

@overload
def reshape(
    x: Output, shape: SupportsIndex | Iterable[SupportsIndex], *, name: str | None = None
) -> Output:
    """The same elements in another shape; one size may be -1.

    Args:
        x: A tensor.
        shape: (list of ints)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def reshape(
    x: ArrayLike, shape: SupportsIndex | Iterable[SupportsIndex], *, name: str | None = None
) -> Any: ...
@overload
def reshape_like(x: Output, like: ArrayLike, *, name: str | None = None) -> Output:
    """x, reshaped to the shape of `like`.

    Args:
        x: A tensor.
        like: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def reshape_like(x: ArrayLike, like: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def right_shift(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a >> b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def right_shift(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
def rint(x: Any, *, name: str | None = None) -> Any:
    """The nearest whole number, as a float."""

def roll(x: Any, shift: Any, axis: Any = None) -> Any:
    """As np.roll, made of other ops."""

@overload
def round(
    x: Output, decimals: SupportsIndex = 0, convention: str = "pytorch", *, name: str | None = None
) -> Output:
    """The nearest number with this many decimals; a tie goes to the even one.

    Args:
        x: A tensor.
        decimals: (int) By default 0.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Flat between the steps, and taken as flat on them.
    """

@overload
def round(
    x: ArrayLike,
    decimals: SupportsIndex = 0,
    convention: str = "pytorch",
    *,
    name: str | None = None,
) -> Any: ...
@overload
def rsqrt(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """1 / √x.

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def rsqrt(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def scale_triangles(
    x: Output, lower: float, diagonal: float, upper: float, *, name: str | None = None
) -> Output:
    """x with its lower triangle, its diagonal and its upper triangle each scaled by a number.

    Args:
        x: A tensor.
        lower: (float)
        diagonal: (float)
        upper: (float)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def scale_triangles(
    x: ArrayLike, lower: float, diagonal: float, upper: float, *, name: str | None = None
) -> Any: ...
@overload
def scatter(
    x: Output,
    positions: ArrayLike,
    updates: ArrayLike,
    reduction: str = "set",
    *,
    name: str | None = None,
) -> Output:
    """A copy of x with updates written at positions in the flattened x, or combined with what is
    there.

    Args:
        x: A tensor.
        positions: A tensor (integer).
        updates: A tensor.
        reduction: (string) 'set', 'add', 'max' or 'min'. By default 'set'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Of two writes to one place, only the last gets a gradient. A tie is split evenly.
    """

@overload
def scatter(
    x: ArrayLike,
    positions: ArrayLike,
    updates: ArrayLike,
    reduction: str = "set",
    *,
    name: str | None = None,
) -> Any: ...
def scatter_elements(
    x: Any,
    indices: Any,
    updates: Any,
    axis: int = 0,
    reduction: str = "set",
    *,
    name: str | None = None,
) -> Any:
    """A copy of x with updates written where `gather_elements` would read."""

def scatter_nd(
    x: Any,
    indices: Any,
    updates: Any,
    reduction: str = "set",
    *,
    from_end: bool = True,
    name: str | None = None,
) -> Any:
    """A copy of x with updates written where `gather_nd` would read."""

@overload
def selu(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """1.0507 * elu(x, alpha=1.6733).

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: The left slope at the kink.
    """

@overload
def selu(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def setitem(x: Output, key: Any, value: Any, *, name: str | None = None) -> Output:
    """A copy of x after x[key] = value.

    Args:
        x: A tensor.
        key: The key; 'input' stands for the next index.
        value: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Of two writes to one place, only the last gets a gradient.
    """

@overload
def setitem(x: Any, key: Any, value: Any, *, name: str | None = None) -> Any: ...
@overload
def shape(x: Output, dtype: DTypeLike = "int64", *, name: str | None = None) -> Output:
    """The sizes of x, as a vector.

    Args:
        x: A tensor.
        dtype: (dtype) By default 'int64'.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Sends nothing.
    """

@overload
def shape(x: ArrayLike, dtype: DTypeLike = "int64", *, name: str | None = None) -> Any: ...
@overload
def shift(x: Output, axis: SupportsIndex, fill: float, *, name: str | None = None) -> Output:
    """x, moved one place along an axis, with `fill` in the first place.

    Args:
        x: A tensor.
        axis: (int)
        fill: (float)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def shift(x: ArrayLike, axis: SupportsIndex, fill: float, *, name: str | None = None) -> Any: ...
@overload
def sigmoid(x: Output, *, name: str | None = None) -> Output:
    """1 / (1 + e⁻ˣ).

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def sigmoid(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def sign(x: Output, *, name: str | None = None) -> Output:
    """-1, 0 or 1.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Flat between the steps, and taken as flat on them.
    """

@overload
def sign(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def silu(x: Output, *, name: str | None = None) -> Output:
    """x * sigmoid(x).

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def silu(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def sin(x: Output, *, name: str | None = None) -> Output:
    """The sine.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def sin(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def sinh(x: Output, *, name: str | None = None) -> Output:
    """The hyperbolic sine.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def sinh(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def slogdet(x: Output, *, name: str | None = None) -> list[Output]:
    """The sign of the determinant, and the logarithm of its size.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        sign: A tensor.
        logabsdet: A tensor.
    """

@overload
def slogdet(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def softmax(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = -1,
    stepwise: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """eˣ, scaled to sum to 1 along an axis.

    Args:
        x: A tensor.
        axis: (int or ints or None) The axis that sums to 1. By default -1.
        stepwise: (bool) Whether float16 rounds at each step, as ONNX defines. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def softmax(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = -1,
    stepwise: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def softplus(x: Output, *, name: str | None = None) -> Output:
    """log(1 + eˣ).

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def softplus(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def softsign(x: Output, *, name: str | None = None) -> Output:
    """x / (1 + |x|).

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def softsign(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def solve(a: Output, b: Any, *, name: str | None = None) -> Output:
    """The y for which a @ y = b. b may be a vector.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def solve(a: Any, b: Any, *, name: str | None = None) -> Any: ...
@overload
def solve_triangular(a: Output, b: Any, lower: bool = False, *, name: str | None = None) -> Output:
    """The y for which a @ y = b, where only one triangle of a is read. b may be a vector.

    Args:
        a: A tensor.
        b: A tensor.
        lower: (bool)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def solve_triangular(a: Any, b: Any, lower: bool = False, *, name: str | None = None) -> Any: ...
def sort(x: Any, axis: Any = -1) -> Any:
    """As np.sort, made of other ops."""

@overload
def split(
    x: Output,
    indices_or_sections: SupportsIndex | Iterable[SupportsIndex],
    axis: SupportsIndex = 0,
    *,
    name: str | None = None,
) -> list[Output]:
    """x, cut along an axis into equal parts or at given indices.

    Args:
        x: A tensor.
        indices_or_sections: (int or ints)
        axis: (int) By default 0.
        name: A name for the node.

    Returns:
        outputs: A list of tensors.
    """

@overload
def split(
    x: ArrayLike,
    indices_or_sections: SupportsIndex | Iterable[SupportsIndex],
    axis: SupportsIndex = 0,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def split_like(
    x: Output, like: Iterable[ArrayLike], axis: SupportsIndex = 0, *, name: str | None = None
) -> list[Output]:
    """x, cut along an axis into parts as long as the tensors in `like`.

    Args:
        x: A tensor.
        like: A list of tensors.
        axis: (int) By default 0.
        name: A name for the node.

    Returns:
        outputs: A list of tensors.
    """

@overload
def split_like(
    x: ArrayLike, like: Iterable[ArrayLike], axis: SupportsIndex = 0, *, name: str | None = None
) -> Any: ...
@overload
def sqrt(x: Output, convention: str = "pytorch", *, name: str | None = None) -> Output:
    """√x.

    Args:
        x: A tensor.
        convention: (string) Whose gradient at a kink: or 'tensorflow' or 'jax'. By default
            'pytorch'.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def sqrt(x: ArrayLike, convention: str = "pytorch", *, name: str | None = None) -> Any: ...
@overload
def square(x: Output, *, name: str | None = None) -> Output:
    """x².

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def square(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def squeeze(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    *,
    name: str | None = None,
) -> Output:
    """x without axes of size 1.

    Args:
        x: A tensor.
        axis: (int or ints) By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def squeeze(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def stack(values: Sequence[Output], axis: SupportsIndex = 0, *, name: str | None = None) -> Output:
    """Tensors of one shape, joined along a new axis.

    Args:
        values: A list of tensors.
        axis: (int) By default 0.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def stack(
    values: Iterable[ArrayLike], axis: SupportsIndex = 0, *, name: str | None = None
) -> Any: ...
@overload
def std(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    ddof: float = 0.0,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The standard deviation.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        ddof: (float) The divisor is the count less ddof. By default 0.0.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: 0 where all elements are equal.
    """

@overload
def std(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    ddof: float = 0.0,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def stop_gradient(x: Output, *, name: str | None = None) -> Output:
    """x, treated as a constant.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def stop_gradient(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def subtract(a: Output, b: ArrayLike, *, name: str | None = None) -> Output:
    """a - b.

    Args:
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def subtract(a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def sum(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The sum.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def sum(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
@overload
def sum_like(x: Output, like: ArrayLike, *, name: str | None = None) -> Output:
    """x, summed over the axes along which `like` would be broadcast, so that it has like's shape.

    Args:
        x: A tensor.
        like: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def sum_like(x: ArrayLike, like: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def svd(x: Output, *, name: str | None = None) -> list[Output]:
    """u, s and vh with (u * s) @ vh = x. There are as many singular values as the shorter side
    has.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        u: A tensor.
        s: A tensor.
        vh: A tensor.

    Gradient: Equal singular values give their vectors no gradient that is finite.
    """

@overload
def svd(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def swapaxes(
    x: Output, axis1: SupportsIndex, axis2: SupportsIndex, *, name: str | None = None
) -> Output:
    """x with two axes exchanged.

    Args:
        x: A tensor.
        axis1: (int)
        axis2: (int)
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def swapaxes(
    x: ArrayLike, axis1: SupportsIndex, axis2: SupportsIndex, *, name: str | None = None
) -> Any: ...
def switch(data: Any, predicate: Any, *, name: str | None = None) -> tuple[Any, Any]:
    """On arrays, None stands for the dead port.

    Args:
        data: A tensor.
        predicate: A tensor (bool). A scalar.
        name: A name for the node.

    Returns:
        output_false: A tensor.
        output_true: A tensor.
    """

def take(x: Any, indices: Any, axis: int | None = None, *, name: str | None = None) -> Any:
    """The slices at these indices along an axis, or the elements of the flattened x."""

def take_along_axis(x: Any, indices: Any, axis: Any = -1) -> Any:
    """As np.take_along_axis, made of other ops."""

@overload
def tan(x: Output, *, name: str | None = None) -> Output:
    """The tangent.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def tan(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def tanh(x: Output, *, name: str | None = None) -> Output:
    """The hyperbolic tangent.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def tanh(x: ArrayLike, *, name: str | None = None) -> Any: ...
def tensordot(a: Any, b: Any, axes: Any = 2, *, name: str | None = None) -> Any:
    """A sum of products over pairs of axes, as np.tensordot."""

def tile(x: Any, reps: Any) -> Any:
    """As np.tile, made of other ops."""

def to_dtype(x: Any, dtype: Any) -> Any:
    """Like `cast`, but adds no node if x has that dtype already."""

def trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """As np.trace, made of other ops."""

@overload
def transpose(
    x: Output,
    axes: SupportsIndex | Iterable[SupportsIndex] | None = None,
    *,
    name: str | None = None,
) -> Output:
    """x with its axes in another order, by default reversed.

    Args:
        x: A tensor.
        axes: (list of ints) By default None.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def transpose(
    x: ArrayLike,
    axes: SupportsIndex | Iterable[SupportsIndex] | None = None,
    *,
    name: str | None = None,
) -> Any: ...
def tril(x: Any, k: int = 0) -> Any:
    """As np.tril, made of other ops."""

def triu(x: Any, k: int = 0) -> Any:
    """As np.triu, made of other ops."""

@overload
def trunc(x: Output, *, name: str | None = None) -> Output:
    """x without its fraction.

    Args:
        x: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.

    Gradient: Flat between the steps, and taken as flat on them.
    """

@overload
def trunc(x: ArrayLike, *, name: str | None = None) -> Any: ...
@overload
def var(
    x: Output,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    ddof: float = 0.0,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Output:
    """The variance.

    Args:
        x: A tensor.
        axis: (int or ints) The axes to reduce; None for all. By default None.
        ddof: (float) The divisor is the count less ddof. By default 0.0.
        keepdims: (bool) Keep them, with size 1. By default False.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def var(
    x: ArrayLike,
    axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
    ddof: float = 0.0,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Any: ...
def vdot(a: Any, b: Any) -> Any:
    """As np.vdot, made of other ops."""

def vstack(values: Any) -> Any:
    """As np.vstack, made of other ops."""

@overload
def where(condition: Output, a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Output:
    """a where the condition holds, else b.

    Args:
        condition: A tensor.
        a: A tensor.
        b: A tensor.
        name: A name for the node.

    Returns:
        y: A tensor.
    """

@overload
def where(condition: ArrayLike, a: ArrayLike, b: ArrayLike, *, name: str | None = None) -> Any: ...
def while_loop(
    cond_fn: Callable[..., Any],
    body_fn: Callable[..., Any],
    loop_vars: Any,
    *,
    name: str | None = None,
) -> Any:
    """The loop variables after `while cond_fn(*variables): variables = body_fn(*variables)`.

    In a graph the loop is built once, and the data decide how often it runs. A variable keeps its
    dtype; its shape may change. The functions may be called more than once while that is found out.

    Args:
        cond_fn: Returns a bool scalar.
        body_fn: Returns the next variables. Both functions may use any other tensors.
        loop_vars: The first values: a list or tuple, whose items may be nested, or one tensor.
        name: For the loop.
    """

def zeros_like(x: Any, dtype: Any = None, shape: Any = None) -> Any:
    """Zeros with the shape and dtype of x."""

absolute = abs
acos = arccos
acosh = arccosh
amax = max
amin = min
around = round
asin = arcsin
asinh = arcsinh
astype = cast
atan = arctan
atan2 = arctan2
atanh = arctanh
concat = concatenate
empty_like = zeros_like
expit = sigmoid
fix = trunc
mod = remainder
permute_dims = transpose
positive = copy
pow = power
true_divide = divide
