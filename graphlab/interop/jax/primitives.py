"""JAX's primitives in our ops. A converter takes the inputs and the primitive's parameters, and
returns None to leave a call to JAX."""

import string
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.ops.array.indexing import along

_PLAIN = """add add_any:add sub:subtract mul:multiply neg:negative sign floor ceil exp exp2 expm1
log log1p sqrt rsqrt cbrt square sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf
erfc erf_inv:erfinv lgamma:gammaln digamma:polygamma logistic:sigmoid is_finite:isfinite eq:equal
ne:not_equal lt:less le:less_equal gt:greater ge:greater_equal and:bitwise_and or:bitwise_or
xor:bitwise_xor not:invert stop_gradient copy:identity name:identity"""
_AT_KINKS = {"abs": "abs", "max": "maximum", "min": "minimum"}
_REDUCTIONS = {
    "sum": "sum",
    "prod": "prod",
    "max": "amax",
    "min": "amin",
    "and": "all",
    "or": "any",
}


def _calling(name: str, **settings: Any) -> Callable[..., Tensor]:
    return lambda *inputs, **params: getattr(ops, name)(*inputs, **settings)


def _reducing(name: str) -> Callable[..., Tensor]:
    # At a maximum JAX multiplies by a mask, as TensorFlow does.
    settings = {"convention": "tensorflow"} if name in ("amax", "amin") else {}
    return lambda x, axes, **params: getattr(ops, name)(x, tuple(axes), **settings)


def _accumulating(name: str) -> Callable[..., Tensor]:
    def convert(x: Tensor, axis: int, reverse: bool) -> Tensor:
        y = getattr(ops, name)(ops.flip(x, axis) if reverse else x, axis)
        return ops.flip(y, axis) if reverse else y

    return convert


def _dot(
    a: Tensor, b: Tensor, dimension_numbers: Any, preferred_element_type: Any, **params: Any
) -> Tensor:
    (summed_a, summed_b), (batch_a, batch_b) = dimension_numbers
    a, b = (ops.to_dtype(x, preferred_element_type or a.dtype) for x in (a, b))
    if not batch_a and b.ndim <= 2 and tuple(summed_a) == (a.ndim - 1,) and len(summed_b) == 1:
        return ops.matmul(a, ops.transpose(b) if summed_b[0] else b)
    left, right = string.ascii_lowercase[: a.ndim], list(string.ascii_uppercase[: b.ndim])
    for i, j in zip((*summed_a, *batch_a), (*summed_b, *batch_b), strict=True):
        right[j] = left[i]
    kept = (
        [left[i] for i in batch_a]
        + [x for x in left if x not in right]
        + [x for x in right if x not in left]
    )
    return ops.einsum(f"{left},{''.join(right)}->{''.join(kept)}", a, b)


def _broadcast(x: Tensor, shape: Any, broadcast_dimensions: Any, **params: Any) -> Tensor:
    new = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    if list(broadcast_dimensions) != sorted(broadcast_dimensions):
        return None
    is_leading = new == list(range(len(new)))
    if new and not (is_leading and x.size != np.prod(shape)):
        x = ops.expand_dims(x, new)
    return x if x.shape == tuple(shape) else ops.broadcast_to(x, shape)


def _slice(x: Tensor, start_indices: Any, limit_indices: Any, strides: Any) -> Tensor:
    return ops.getitem(
        x, tuple(map(slice, start_indices, limit_indices, strides or [None] * x.ndim))
    )


def _dynamic_slice(x: Tensor, *starts: Tensor, slice_sizes: Any) -> Tensor:
    """JAX moves a slice that would stick out."""
    if any(isinstance(start, Output) for start in starts):
        return None
    firsts = np.clip(np.array(starts, int), 0, np.subtract(x.shape, slice_sizes)).tolist()
    return _slice(x, firsts, np.add(firsts, slice_sizes).tolist(), None)


def _pad(x: Tensor, value: Tensor, padding_config: Any) -> Tensor:
    if isinstance(value, Output) or any(
        min(low, high) < 0 or gap for low, high, gap in padding_config
    ):
        return None
    return ops.pad(x, [widths[:2] for widths in padding_config], constant_values=value.item())


def _conv(x: Tensor, weight: Tensor, dimension_numbers: Any, **params: Any) -> Tensor:
    padding, (of_x, of_weight, of_y) = np.array(params["padding"]), dimension_numbers
    if (
        set(params["lhs_dilation"]) != {1}
        or params["batch_group_count"] != 1
        or (padding < 0).any()
    ):
        return None
    x, weight = _transposed(x, of_x), _transposed(weight, of_weight)
    x = ops.pad(x, [(0, 0), (0, 0), *padding.tolist()]) if padding.any() else x
    y = ops.conv(
        x,
        weight,
        0.0,
        params["window_strides"],
        0,
        params["rhs_dilation"],
        params["feature_group_count"],
    )
    return _transposed(y, np.argsort(of_y).tolist())


def _transposed(x: Tensor, permutation: Any) -> Tensor:
    return x if list(permutation) == sorted(permutation) else ops.transpose(x, permutation)


def _if_floats(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *inputs, **params: function(*inputs) if all(map(is_float, inputs)) else None


CONVERTERS: dict[str, Callable[..., Tensor]] = {
    **{name.split(":")[0]: _calling(name.split(":")[-1]) for name in _PLAIN.split()},
    **{theirs: _calling(ours, convention="jax") for theirs, ours in _AT_KINKS.items()},
    **{f"reduce_{theirs}": _reducing(ours) for theirs, ours in _REDUCTIONS.items()},
    **{name: _accumulating(name) for name in ("cumsum", "cumprod")},
    "argmax": lambda x, axes, **params: ops.argmax(x, axes[0]),
    "argmin": lambda x, axes, **params: ops.argmin(x, axes[0]),
    "atan2": _calling("atan2", convention="tensorflow"),  # NaN at the origin
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *values, dimension: ops.concatenate(values, dimension),
    "conv_general_dilated": _conv,
    "convert_element_type": lambda x, new_dtype, **params: ops.to_dtype(x, new_dtype),
    "div": _if_floats(ops.divide),
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "integer_pow": lambda x, y: ops.power(x, y),
    "iota": lambda dtype, shape, dimension, **params: np.indices(shape, dtype)[dimension],
    "pad": _pad,
    "pow": _if_floats(_calling("power", convention="jax")),
    "reshape": lambda x, new_sizes, dimensions, **params: (
        None if dimensions else ops.reshape(x, new_sizes)
    ),
    "rev": lambda x, dimensions: ops.flip(x, dimensions),
    "round": lambda x, rounding_method: ops.round(x) if rounding_method == 1 else None,
    "select_n": lambda which, *cases: (
        ops.where(which, *cases[::-1]) if which.dtype == bool else None
    ),
    "slice": _slice,
    "split": lambda x, sizes, axis: ops.split(x, np.cumsum(sizes[:-1], dtype=int), axis),
    "squeeze": lambda x, dimensions: ops.squeeze(x, dimensions),
    "stack": lambda *values, axis: ops.stack(values, axis),
    "transpose": _transposed,
    "unstack": lambda x, axis: [ops.getitem(x, along(axis, i)) for i in range(x.shape[axis])],
}
FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "relu": ops.relu,
    "logaddexp": ops.logaddexp,
    "softplus": ops.softplus,
    "silu": ops.silu,
}
"""JAX's own functions that have a rule of their own, or read better whole."""


def _triangular_solve(
    a: Tensor, b: Tensor, left_side: bool, lower: bool, transpose_a: bool, **params: Any
) -> Tensor:
    if params["unit_diagonal"]:
        return None
    if transpose_a == left_side:
        a, lower = ops.matrix_transpose(a), not lower
    if left_side:
        return ops.solve_triangular(a, b, lower)
    return ops.matrix_transpose(ops.solve_triangular(a, ops.matrix_transpose(b), lower))


def _cholesky(x: Tensor) -> Tensor:
    """JAX's rule is ours only after `(x + x.T) / 2`, which JAX puts before it by default."""
    if not (isinstance(x, Output) and x.operation.is_a("Div")):
        return None
    total = x.operation.inputs[0].operation
    is_symmetric = total.is_a("Add") and total.inputs[1].operation.is_a("Transpose")
    return ops.cholesky(x) if is_symmetric else None


ON_MATRICES: dict[str, Callable[..., Tensor]] = {
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
    "solve": ops.solve,
    "inv": ops.inv,
    "det": ops.det,
    "slogdet": lambda x: ops.slogdet(x),
}
"""Two primitives, and four functions of jax.numpy.linalg. Their first input is a square matrix."""
