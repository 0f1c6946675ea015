"""Quantiles, covariances, and reductions that leave some elements out."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.dispatch import as_tensor
from graphlab.ops.framework.stand_in import numbers, refusal, standing_in

numpy = standing_in("numpy")


def rows_along(x: Tensor, axis: Any) -> tuple[Tensor, tuple[int, ...]]:
    """x with these axes joined as its last; and the axes."""
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else setting(axis), x.ndim)
    moved = ops.moveaxis(x, axes, range(x.ndim - len(axes), x.ndim))
    return ops.reshape(moved, (*moved.shape[: x.ndim - len(axes)], -1)), axes


def _quantile(
    skips_nan: bool,
    whole: int,
    a: Tensor,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Tensor:
    rows, axes = rows_along(a if is_float(a) else ops.cast(a, float), axis)
    shares = as_tensor(q) / whole
    if ((found := numbers(shares)) < 0).any() or (found > 1).any():
        raise ValueError(f"q must lie between 0 and {whole}.")
    rows = ops.sort(rows)  # NaNs come last
    count = ops.sum(~ops.isnan(rows), -1) if skips_nan else np.full(rows.shape[:-1], rows.shape[-1])
    place = ops.expand_dims(shares, range(shares.ndim, shares.ndim + rows.ndim - 1)) * ops.maximum(
        count - 1, 0
    )
    low, high = (ops.cast(f(ops.stop_gradient(place)), int) for f in (ops.floor, ops.ceil))
    parts: dict[str, Callable[[], Any]] = {
        "linear": lambda: place - low,
        "midpoint": lambda: 0.5,
        "lower": lambda: 0,
        "higher": lambda: 1,
        "nearest": lambda: ops.round(place) - low,
    }
    if method not in parts:
        raise refusal(f"a quantile with method={method!r}")
    rows = ops.expand_dims(rows, range(shares.ndim))
    below, above = (ops.take_along_axis(rows, index[..., None])[..., 0] for index in (low, high))
    y = ops.where(
        low == high, below, below + (above - below) * ops.to_dtype(parts[method](), rows.dtype)
    )
    if not skips_nan:
        y = ops.where(ops.isnan(rows[..., -1]), rows[..., -1], y)
    return ops.expand_dims(y, [shares.ndim + i for i in axes]) if keepdims else y


def _median(skips_nan: bool, a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return _quantile(skips_nan, 1, a, 0.5, axis, keepdims=keepdims)


for _nan in ("", "nan"):
    numpy(f"{_nan}quantile")(functools.partial(_quantile, bool(_nan), 1))
    numpy(f"{_nan}percentile")(functools.partial(_quantile, bool(_nan), 100))
    numpy(f"{_nan}median")(functools.partial(_median, bool(_nan)))

_NEUTRAL = {"sum": 0, "prod": 1, "any": False, "all": True, "cumsum": 0, "cumprod": 1}
_COMBINING = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
PARTIAL = ("sum", "prod", "any", "all", "max", "min", "mean", "var", "std")


def partial_reduction(
    name: str,
    a: Tensor,
    axis: Any = None,
    *,
    where: Any = True,
    initial: Any = None,
    keepdims: bool = False,
    ddof: float = 0,
) -> Tensor:
    """A reduction with NumPy's `where=` and `initial=`."""
    a = as_tensor(a)
    if name in ("mean", "var", "std"):
        a = a if is_float(a) else ops.cast(a, float)
        count = ops.cast(ops.sum(ops.broadcast_like(where, a), axis, True), a.dtype)
        y = ops.sum(ops.where(where, a, 0), axis, True) / count
        if name != "mean":
            squares = ops.square(ops.where(where, a - y, 0))
            y = ops.sum(squares, axis, True) / ops.maximum(count - ddof, 0)
        y = ops.sqrt(y) if name == "std" else y
        return y if keepdims else ops.squeeze(y, axis)
    if name in ("max", "min"):
        if initial is None:
            raise ValueError(f"{name} with where= needs initial=.")
        if not a.size:
            return ops.sum(a, axis, keepdims) + initial
    fill = _NEUTRAL.get(name, initial)
    y = getattr(ops, name)(
        a if where is True else ops.where(where, a, fill), axis, keepdims=keepdims
    )
    return y if initial is None else getattr(ops, _COMBINING[name])(y, initial)


for _name in PARTIAL:
    standing_in("partial")(_name)(functools.partial(partial_reduction, _name))


def _without_nan(
    name: str, a: Tensor, axis: Any = None, *, where: Any = True, **rest: Any
) -> Tensor:
    kept = ~ops.isnan(a) & where
    if name.startswith("cum"):
        return getattr(ops, name)(ops.where(kept, a, _NEUTRAL[name]), axis, **rest)
    if name in ("max", "min") and "initial" not in rest:
        y = getattr(ops, name)(
            ops.where(kept, a, math.inf if name == "min" else -math.inf), axis, **rest
        )
        return ops.where(ops.any(kept, axis, **rest), y, math.nan)
    return partial_reduction(name, a, axis, where=kept, **rest)


for _name in ("sum", "prod", "max", "min", "mean", "var", "std", "cumsum", "cumprod"):
    numpy(f"nan{_name}")(functools.partial(_without_nan, _name))


def _cumulative(name: str, x: Tensor, *, axis: int = 0, include_initial: bool = False) -> Tensor:
    if include_initial:
        x = ops.concatenate([ops.full_like(ops.take(x, [0], axis), _NEUTRAL[name]), x], axis)
    return getattr(ops, name)(x, axis)


numpy("cumulative_sum")(functools.partial(_cumulative, "cumsum"))
numpy("cumulative_prod")(functools.partial(_cumulative, "cumprod"))


@numpy()
def cov(
    m: Tensor,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
) -> Tensor:
    given = [ops.to_dtype(x, float) for x in (m, y) if x is not None]
    rows = ops.concatenate([ops.atleast_2d(x if rowvar else ops.transpose(x)) for x in given])
    ddof = int(not bias) if ddof is None else ddof
    weights: Any = np.ones(rows.shape[1])
    for factor in (fweights, aweights):
        weights = weights if factor is None else weights * as_tensor(factor)
    total = ops.sum(weights)
    lost = ddof if aweights is None else ddof * ops.sum(weights * as_tensor(aweights)) / total
    centred = rows - (rows @ weights / total)[:, None]
    return ops.squeeze((centred * weights) @ centred.T / (total - lost))


@numpy()
def corrcoef(x: Tensor, y: Any = None, rowvar: bool = True) -> Tensor:
    covariance = ops.atleast_2d(cov(x, y, rowvar))
    spreads = ops.sqrt(ops.diagonal(covariance))
    return ops.squeeze(covariance / spreads[:, None] / spreads)


@numpy()
def histogram(
    a: Tensor, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    if isinstance(a, Output) and range is None and not np.ndim(bins):
        raise refusal("a histogram whose edges depend on the numbers. Give it bins or a range")
    x = numbers(a).ravel()
    edges = np.histogram_bin_edges(x, setting(bins), setting(range))
    inside = np.flatnonzero((edges[0] <= x) & (x <= edges[-1]))
    own = None if weights is None else ops.ravel(weights)[inside]
    counts = bincount(np.searchsorted(edges[1:-1], x[inside], "right"), own, len(edges) - 1)
    return counts / np.diff(edges) / ops.sum(counts) if density else counts, edges


@numpy()
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    points = ops.stack(sample, -1) if isinstance(sample, list | tuple) else as_tensor(sample)
    has_edges = isinstance(bins, list | tuple) and all(np.ndim(x) for x in bins)
    if isinstance(points, Output) and range is None and not has_edges:
        raise refusal("a histogram whose edges depend on the numbers. Give it bins or a range")
    x = numbers(points).reshape(len(points), -1)
    counts, edges = np.histogramdd(x, setting(bins), setting(range))
    if weights is not None:
        pairs = list(zip(edges, x.T, strict=True))
        inside = np.all([(e[0] <= column) & (column <= e[-1]) for e, column in pairs], axis=0)
        key = tuple(np.searchsorted(e[1:-1], column[inside], "right") for e, column in pairs)
        counts = ops.add_at(np.zeros(counts.shape), key, as_tensor(weights)[inside])
    volumes = math.prod(np.ix_(*map(np.diff, edges)))
    return counts / volumes / ops.sum(counts) if density else counts, edges


@numpy()
def histogram2d(
    x: Tensor,
    y: Tensor,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: Any = None,
) -> tuple[Any, ...]:
    is_one_set_of_edges = hasattr(bins, "__len__") and len(bins) > 2
    bins = [bins, bins] if is_one_set_of_edges else bins
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, *edges


@numpy()
def bincount(x: Tensor, weights: Any = None, minlength: int = 0) -> Tensor:
    counts = np.bincount(numbers(x), minlength=setting(minlength))
    return counts if weights is None else ops.add_at(np.zeros(len(counts)), x, weights)
