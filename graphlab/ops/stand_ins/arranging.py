"""Building, splitting and picking from arrays."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from graphlab import ops
from graphlab.core.nested import flatten, map_nested
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.dispatch import as_operand, as_tensor
from graphlab.ops.framework.stand_in import numbers, refusal, standing_in

numpy = standing_in("numpy")


def gathered(function: Callable[..., Any], *arrays: Any) -> Tensor:
    """For a function that only copies elements and fills in zeros. It is run on the elements'
    places, and so tells where each goes."""
    dtype = np.result_type(*map(as_operand, arrays))
    tensors = [ops.to_dtype(as_tensor(x), dtype) for x in arrays]
    starts = itertools.accumulate((x.size for x in tensors), initial=1)
    places = function(
        *(
            start + np.arange(x.size).reshape(x.shape)
            for start, x in zip(starts, tensors, strict=False)
        )
    )
    flat = ops.concatenate([np.zeros(1, dtype), *map(ops.ravel, tensors)])
    return map_nested(lambda _, part: ops.take(flat, np.asarray(part)), places)


def _copying(function: Callable[..., Any]) -> Callable[..., Tensor]:
    def stand_in(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        rest, named = setting(args), {key: setting(value) for key, value in kwargs.items()}
        rest = [list(x) if isinstance(x, tuple) and function is np.delete else x for x in rest]
        return gathered(lambda places: function(places, *rest, **named), x)

    return stand_in


for _function in (np.delete, np.resize, np.diagflat):
    numpy(_function.__name__)(_copying(_function))
for _name in ("fftshift", "ifftshift"):
    standing_in("numpy.fft")(_name)(
        lambda x, axes=None, sign=-1 if _name[0] == "i" else 1: _shifted(as_tensor(x), axes, sign)
    )
standing_in("numpy.lib.stride_tricks")("sliding_window_view")(
    _copying(np.lib.stride_tricks.sliding_window_view)
)


def _shifted(x: Tensor, axes: Any, sign: int) -> Tensor:
    axes = normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim)
    return ops.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)


@numpy()
def insert(arr: Tensor, obj: Any, values: Tensor, axis: Any = None) -> Tensor:
    return gathered(
        lambda a, b: np.insert(a, setting(obj), b, setting(axis)),
        arr,
        ops.to_dtype(values, arr.dtype),
    )


@numpy()
def block(arrays: Any) -> Tensor:
    def joined(*places: Any) -> Any:
        rest = iter(places)
        return np.block(map_nested(lambda *_: next(rest), arrays))

    return gathered(joined, *flatten(arrays))


def joined_by(joiner: Any, key: Any) -> Tensor:
    """np.r_[key] or np.c_[key]."""
    items = list(key if isinstance(key, tuple) else [key])
    how = [items.pop(0)] if isinstance(items[0], str) else []
    items = [
        np.r_[slice(*setting((x.start, x.stop, x.step)))] if isinstance(x, slice) else x
        for x in items
    ]
    return gathered(lambda *places: joiner[(*how, *places)], *items)


@numpy()
def meshgrid(*xi: Tensor, sparse: bool = False, indexing: Any = "xy") -> tuple[Tensor, ...]:
    places = np.meshgrid(*(np.arange(x.size) for x in xi), sparse=sparse, indexing=indexing)
    return tuple(ops.take(ops.ravel(x), own) for x, own in zip(xi, places, strict=True))


@numpy()
def atleast_3d(x: Tensor) -> Tensor:
    return x if x.ndim > 2 else ops.expand_dims(x, [(0, 1, 2), (0, 2), 2][x.ndim])


@numpy()
def dstack(tup: Any) -> Tensor:
    return ops.concatenate([atleast_3d(as_tensor(x)) for x in tup], 2)


@numpy()
def hsplit(ary: Tensor, indices_or_sections: Any) -> Tensor:
    return ops.split(ary, indices_or_sections, min(ary.ndim - 1, 1))


numpy("vsplit")(lambda ary, indices_or_sections: ops.split(ary, indices_or_sections, 0))
numpy("dsplit")(lambda ary, indices_or_sections: ops.split(ary, indices_or_sections, 2))
numpy("conjugate")(lambda x: ops.copy(x))
numpy("real_if_close")(lambda a, tol=100: a)
numpy("imag")(lambda val: ops.zeros_like(val))


@numpy()
def unstack(x: Tensor, *, axis: int = 0) -> tuple[Tensor, ...]:
    return tuple(ops.moveaxis(x, axis, 0))


@numpy()
def rollaxis(a: Tensor, axis: int, start: int = 0) -> Tensor:
    return ops.transpose(a, np.rollaxis(np.empty(range(a.ndim)), axis, start).shape)


@numpy()
def rot90(m: Tensor, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    for _ in range(operator.index(k) % 4):
        m = ops.swapaxes(ops.flip(m, axes[1]), *axes)
    return m[...]


@numpy()
def broadcast_arrays(*args: Tensor) -> tuple[Tensor, ...]:
    shape = np.broadcast_shapes(*(x.shape for x in args))
    return tuple(x if x.shape == shape else ops.broadcast_to(x, shape) for x in args)


@numpy()
def compress(condition: Tensor, a: Tensor, axis: Any = None) -> Tensor:
    return ops.take(a, np.flatnonzero(numbers(condition != 0)), axis)


@numpy()
def extract(condition: Tensor, arr: Tensor) -> Tensor:
    return compress(ops.ravel(condition), arr)


@numpy()
def trim_zeros(filt: Tensor, trim: Any = "fb") -> Tensor:
    if filt.ndim != 1:
        raise refusal("np.trim_zeros of more than a vector")
    kept = np.flatnonzero(numbers(filt != 0))
    first, last = (kept[0], kept[-1] + 1) if kept.size else (len(filt), 0)
    return filt[first if "f" in trim.lower() else None : last if "b" in trim.lower() else None]


@numpy()
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = ops.where(condition, choice, default)
    return default


@numpy()
def choose(a: Tensor, choices: Any) -> Tensor:
    index, *each = broadcast_arrays(a, *map(as_tensor, choices))
    return ops.take_along_axis(ops.stack(each), index[None], 0)[0]


@numpy()
def piecewise(x: Tensor, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Tensor:
    is_several = isinstance(condlist, list | tuple)
    masks = [numbers(mask).astype(bool) for mask in (condlist if is_several else [condlist])]
    masks += [~np.any(masks, 0)] * (len(funclist) - len(masks))
    y = ops.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        y = (
            ops.setitem(y, mask, piece(x[mask], *args, **kwargs) if callable(piece) else piece)
            if mask.any()
            else y
        )
    return y


@numpy()
def apply_along_axis(func1d: Any, axis: int, arr: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    axis = normalize_axis_index(axis, arr.ndim)
    rows = ops.moveaxis(arr, axis, -1)
    found = ops.stack([func1d(rows[i], *args, **kwargs) for i in np.ndindex(rows.shape[:-1])])
    found, own = ops.reshape(found, rows.shape[:-1] + found.shape[1:]), np.arange(found.ndim - 1)
    return ops.moveaxis(found, (own + arr.ndim - 1).tolist(), (own + axis).tolist())


@numpy()
def apply_over_axes(func: Any, a: Tensor, axes: Any) -> Tensor:
    for axis in normalize_axis_tuple(axes, a.ndim):
        found = func(a, axis)
        a = found if found.ndim == a.ndim else ops.expand_dims(found, axis)
    return a


@numpy()
def partition(a: Tensor, kth: Any, axis: Any = -1) -> Tensor:
    order = np.partition(numbers(a), setting(kth), axis)
    ranks = np.argsort(np.argsort(order, axis, "stable"), axis, "stable")
    return ops.take_along_axis(ops.sort(a, axis), ranks, axis)


@numpy()
def unique(
    ar: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
) -> Any:
    values, first, *rest = np.unique(numbers(ar), True, return_inverse, return_counts, axis)  # type: ignore[call-overload]
    found = [ops.take(ar, first, axis) if is_float(ar) else values, *[first] * return_index, *rest]
    return tuple(found) if found[1:] else found[0]


def _of_two_sets(function: Any, ar1: Tensor, ar2: Tensor, **options: Any) -> Tensor:
    """The elements that NumPy picks, each from the first place that has it."""
    if options.get("return_indices"):
        raise refusal("intersect1d with return_indices")
    both = ops.concatenate([ops.ravel(ar1), ops.ravel(ar2)])
    values, first = np.unique(numbers(both), True)
    picked = function(numbers(ar1), numbers(ar2), **options)
    return ops.take(both, first[np.searchsorted(values, picked)]) if is_float(both) else picked


for _set in ("union1d", "intersect1d", "setdiff1d", "setxor1d"):
    numpy(_set)(functools.partial(_of_two_sets, getattr(np, _set)))


def _with_unique_values(function: Any, x: Tensor) -> Any:
    found = function(numbers(x))
    is_bare = isinstance(found, np.ndarray)
    values = _of_two_sets(lambda *_: found if is_bare else found.values, x, ops.ravel(x)[:0])
    return values if is_bare else found._replace(values=values)


for _set in ("unique_values", "unique_counts", "unique_inverse", "unique_all"):
    numpy(_set)(functools.partial(_with_unique_values, getattr(np, _set)))


@numpy()
def fill_diagonal(a: Any, val: Tensor) -> None:
    count = min(a.shape)
    a[(np.arange(count),) * a.ndim] = ops.take(ops.ravel(val), np.arange(count) % val.size)


@numpy()
def put_along_axis(arr: Any, indices: Tensor, values: Any, axis: int) -> None:
    key = list(np.ix_(*map(range, arr.shape)))
    key[axis] = indices
    arr[tuple(key)] = values


@numpy()
def put(a: Any, ind: Tensor, v: Tensor) -> None:
    places = np.arange(a.size)[numbers(ind).ravel()]
    a[np.unravel_index(places, a.shape)] = ops.take(ops.ravel(v), np.arange(len(places)) % v.size)


@numpy()
def place(arr: Any, mask: Tensor, vals: Tensor) -> None:
    put(arr, np.flatnonzero(numbers(mask)), vals)


@numpy()
def putmask(a: Any, mask: Tensor, values: Tensor) -> None:
    places = np.flatnonzero(numbers(mask))
    put(a, places, ops.take(ops.ravel(values), places % values.size))


def vectorized(function: Callable[..., Any], *args: Any) -> Tensor:
    """np.vectorize(function)(*args)."""
    arrays = broadcast_arrays(*map(as_tensor, args))
    results = [function(*(x[index] for x in arrays)) for index in np.ndindex(arrays[0].shape)]
    return ops.reshape(ops.stack(results), arrays[0].shape)


@numpy()
def copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    dst[...] = src if where is True else ops.where(where, src, dst)


def _of_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = map_nested(
            lambda _, x: numbers(x) if isinstance(x, Output) else x, (args, kwargs)
        )
        return function(*args, **kwargs)

    return stand_in


# These give whole numbers or truths, which have no gradient to lose.
for _name in [
    "argpartition",
    "argwhere",
    "array_equal",
    "array_equiv",
    "digitize",
    "flatnonzero",
    "isin",
    "lexsort",
    "nanargmax",
    "nanargmin",
    "nonzero",
    "searchsorted",
    "signbit",
]:
    numpy(_name)(_of_numbers(getattr(np, _name)))
standing_in("numpy.linalg")("matrix_rank")(_of_numbers(np.linalg.matrix_rank))
numpy("isneginf")(lambda x: ops.equal(x, -math.inf))
numpy("isposinf")(lambda x: ops.equal(x, math.inf))
numpy("isreal")(lambda x: ops.ones_like(x) == 1)


def _of_shape(function: Callable[..., Any], arr: Tensor, *args: Any, **kwargs: Any) -> Any:
    return function(np.empty(arr.shape), *args, **kwargs)


for _name in ("diag_indices_from", "tril_indices_from", "triu_indices_from"):
    numpy(_name)(functools.partial(_of_shape, getattr(np, _name)))
