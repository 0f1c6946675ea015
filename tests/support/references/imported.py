"""The ops that imported graphs need, element by element."""

import numpy as np

from tests.support.optional import from_scipy
from tests.support.references.basic import _in_floats


def _tabulated(shape, element, dtype):
    return np.array([element(at) for at in np.ndindex(*shape)], dtype).reshape(shape)


def _gather(x, indices, axis=0, batch_dims=0):
    if not batch_dims:
        return np.take(x, indices, axis)
    pairs = zip(x, indices, strict=True)
    return np.stack([_gather(row, ids, axis - 1, batch_dims - 1) for row, ids in pairs])


def _gather_nd(x, indices, batch_dims=0):
    indices = np.asarray(indices)
    rows = [x[at[:batch_dims]][tuple(indices[at])] for at in np.ndindex(indices.shape[:-1])]
    return np.reshape(rows, indices.shape[:-1] + np.shape(rows[0]))


def _gather_elements(x, indices, axis=0):
    indices, axis = np.asarray(indices), axis % x.ndim
    return _tabulated(
        indices.shape, lambda at: x[(*at[:axis], indices[at], *at[axis + 1 :])], x.dtype
    )


def _scatter(x, positions, updates, reduction):
    y, updates = x.ravel().copy(), updates.astype(x.dtype, casting="same_kind")
    combine = {"set": lambda old, new: new, "add": np.add, "max": max, "min": min}[reduction]
    for place, update in np.broadcast(positions, updates):
        y[place] = combine(y[place], update)
    return y.reshape(x.shape)


def _slice(x, starts, stops, steps, axes, sizes):
    for i, bounds in enumerate(np.broadcast(starts, stops, steps)):
        axis = axes[i] if axes else i
        x = x.take(range(x.shape[axis])[slice(*bounds)], axis)
    return x


def _pad(x, widths, fill, mode, sizes):
    border = {"constant_values": np.asarray(fill).astype(x.dtype)} if mode == "constant" else {}
    padded = np.pad(x, np.maximum(widths, 0), mode, **border)
    return padded[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in widths)]


def _one_hot(indices, depth, axis, sizes):
    return np.stack([np.equal(indices, number) for number in range(depth)], axis)


def _top_k(x, k, axis, largest, sizes):
    order = np.argsort(x.astype(float) * (-1 if largest else 1), axis, kind="stable")
    order = order.take(range(k), axis)
    return [np.take_along_axis(x, order, axis), order]


def _elu(x, alpha=1.0):
    return np.maximum(x, 0) + alpha * (np.exp(np.minimum(x, 0)) - 1)


def _group_axes(x, axes, keepdims, sizes):
    axes = sorted(np.atleast_1d(axes) % x.ndim)
    last = np.moveaxis(x, axes, range(-len(axes), 0))
    return last.reshape(*x.sum(tuple(axes), keepdims=keepdims).shape, -1)


def _list_of(x, length, shape):
    rows = [x[i] if x.size and i < len(x) else np.zeros(shape) for i in range(length)]
    return np.array(rows, x.dtype)


def _list_set(x, index, item):
    y = _list_of(x, len(x), item.shape)
    y[index] = item
    return y


REFERENCES = {
    "assert_true": lambda condition, data: True,
    "dynamic_group_axes": _group_axes,
    "dynamic_transpose": lambda x, axes, sizes: x.transpose(axes),
    "ensure_shape": lambda x, shape: x,
    "identity_n": list,
    "list_like": lambda x, like: _list_of(x, len(like), like.shape[1:]),
    "list_set": _list_set,
    "no_op": lambda after: True,
    "dynamic_argwhere": lambda x, sizes: np.transpose(np.nonzero(x)),
    "dynamic_broadcast": lambda x, shape, sizes: np.broadcast_to(x, shape),
    "dynamic_one_hot": _one_hot,
    "dynamic_pad": _pad,
    "dynamic_range": lambda start, stop, step, sizes: np.array(range(start, stop, step), int),
    "dynamic_reshape": lambda x, shape, sizes: x.reshape(shape),
    "dynamic_slice": _slice,
    "dynamic_tile": lambda x, repeats, sizes: np.tile(x, repeats),
    "dynamic_top_k": _top_k,
    "elu": _in_floats(_elu),
    "erfc": _in_floats(from_scipy("special.erfc")),
    "gather": _gather,
    "gather_elements": _gather_elements,
    "gather_nd": _gather_nd,
    "hard_sigmoid": _in_floats(lambda x, alpha=1 / 6, beta=0.5: np.clip(alpha * x + beta, 0, 1)),
    "hard_swish": _in_floats(lambda x: x * np.clip(x + 3, 0, 6) / 6),
    "mish": _in_floats(lambda x: x * np.tanh(np.log1p(np.exp(x)))),
    "positions": lambda x: np.arange(x.size).reshape(x.shape),
    "relu6": lambda x: np.where(x > 6, 6, np.where(x > 0, x, 0)),
    "rsqrt": _in_floats(lambda x: x**-0.5),
    "scatter": _scatter,
    "selu": _in_floats(lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772)),
    "shape": lambda x, dtype="int64": np.array(x.shape, dtype),
    "silu": _in_floats(lambda x: x * from_scipy("special.expit")(x)),
    "softsign": _in_floats(lambda x: x / (1 + abs(x))),
}
