"""Elementwise ops, reductions, indexing, and the helpers of their rules."""

import math

import numpy as np

from tests.support.optional import from_scipy


def _in_floats(function):
    """Computed in float64, and given in the dtype of np.exp."""

    def reference(x, *args, **kwargs):
        x = np.asarray(x)
        return np.asarray(function(x.astype(float), *args, **kwargs)).astype(np.exp(x).dtype)

    return reference


def _softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def _gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + from_scipy("special.erf")(x / math.sqrt(2)))


def _cross_entropy(logits, labels, reduction="mean"):
    labels = np.asarray(labels)
    target = labels if labels.dtype.kind == "f" else np.eye(logits.shape[-1])[labels]
    losses = -(target * np.log(_softmax(logits))).sum(-1)
    return {"mean": losses.mean(), "sum": losses.sum(), "none": losses}[reduction]


def _setitem(x, key, value):
    y = x.copy()
    y[key] = value
    return y


def _add_at(x, key, value):
    y = x.copy()
    np.add.at(y, key, _setitem(np.empty(y[key].shape, value.dtype), ..., value))
    return y


def _last_writes(x, key):
    places = np.arange(x.size).reshape(x.shape)[key].tolist()
    return np.array([place not in places[i + 1 :] for i, place in enumerate(places)])


def _sum_like(x, like):
    places, x = np.broadcast_arrays(np.arange(like.size).reshape(like.shape), x)
    return np.bincount(places.ravel(), x.ravel(), like.size).reshape(like.shape).astype(x.dtype)


def _linear_scan(a, b, axis):
    y, columns = False, []
    for i in range(b.shape[axis]):
        y = a.take(i, axis) * y + b.take(i, axis)
        columns.append(y)
    return np.stack(columns, axis)


def _shift(x, axis, fill):
    return np.insert(x, 0, fill, axis).take(np.arange(x.shape[axis]), axis)


def _count(x, axis=None):
    return np.prod(x.shape if axis is None else np.take(x.shape, axis), dtype=int)


REFERENCES = {
    "add_at": _add_at,
    "argsort": lambda x, axis=-1: np.argsort(x, axis, kind="stable"),
    "as_matrix": lambda x, axis: x if x.ndim > 1 else x.reshape((-1, 1) if axis else (1, -1)),
    "broadcast_like": lambda x, like: np.broadcast_to(x, like.shape),
    "cast": lambda x, dtype: x.astype(dtype),
    "check_contribution": lambda x, *rest: x,
    "count": _count,
    "cross_entropy": _in_floats(_cross_entropy),
    "erf": _in_floats(from_scipy("special.erf")),
    "gate": lambda x, by: x,
    "gelu": _in_floats(_gelu),
    "getitem": lambda x, key: x[key],
    "identity": lambda x: x,
    "last_writes": _last_writes,
    "leaky_relu": lambda x, slope=0.01: np.maximum(x, 0) + slope * np.minimum(x, 0),
    "linear_scan": _linear_scan,
    "log_softmax": _in_floats(lambda x, axis=-1, precise=False: np.log(_softmax(x, axis))),
    "logsumexp": _in_floats(lambda x, **axes: np.log(np.exp(x).sum(**axes))),
    "norm": np.linalg.norm,
    "relu": lambda x: np.where(x > 0, x, 0),
    "reshape_like": lambda x, like: x.reshape(like.shape),
    "setitem": _setitem,
    "shift": _shift,
    "sigmoid": _in_floats(from_scipy("special.expit")),
    "softmax": _in_floats(_softmax),
    "softplus": _in_floats(lambda x: np.log1p(np.exp(x))),
    "split_like": lambda x, like, axis: np.split(
        x, np.cumsum([part.shape[axis] for part in like[:-1]]), axis
    ),
    "stop_gradient": lambda x: x,
    "sum_like": _sum_like,
}
