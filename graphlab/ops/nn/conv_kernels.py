"""Convolution, as a matrix product of the weights with the input's windows.

Σ conv(x, weight) × y is linear in each of x, weight and y. Its three derivatives are the three
kernels here, so the gradients of each are made of the other two.
"""

import math
from collections.abc import Iterator
from typing import Any

from graphlab.backends import xp
from graphlab.core.tensor_type import Array, Dims
from graphlab.ops.nn.channels import on_axis, widened
from graphlab.ops.nn.unfolding import fold, unfold
from graphlab.ops.nn.windows import slides, stops

MOST_AT_ONCE = 2**18  # elements of unfolded windows, so that they stay in the cache


def channels_first(data: Dims, weight: Dims, channels_last: bool) -> tuple[Any, Any]:
    """The sizes as (batch, channels, *space) and (out, in, *window)."""
    if not channels_last:
        return data, weight
    return (data[0], data[-1], *data[1:-1]), (weight[-1], weight[-2], *weight[:-2])


class _Product:
    """A convolution of data of this shape, laid out for matrix products."""

    def __init__(self, x: Dims, weight: Dims, groups: int, channels_last: bool, **how: Any) -> None:
        self.x, self.weight = channels_first(x, weight, channels_last)
        self.groups, self.last = groups, channels_last
        self.axes = slides(self.x[2:], self.weight[2:], **how)
        self.y = (self.x[0], self.weight[0], *stops(self.axes))
        self.depth, self.places = math.prod(self.weight[1:]), math.prod(self.y[2:])

    def batches(self) -> Iterator[slice]:
        most = max(MOST_AT_ONCE, math.prod(self.weight))  # each batch goes through the weights
        step = max(most // max(self.groups * self.depth * self.places, 1), 1)
        return (slice(start, start + step) for start in range(0, self.x[0], step))

    def data(self, array: Array) -> Array:
        return xp.moveaxis(array, -1, 1) if self.last else array

    def restored(self, array: Array) -> Array:
        return xp.moveaxis(array, 1, -1) if self.last else array

    def filters(self, weight: Array) -> Array:
        """(groups, out, depth)"""
        weight = xp.moveaxis(weight, (-1, -2), (0, 1)) if self.last else weight
        return weight.reshape(self.groups, self.y[1] // self.groups, self.depth)

    def windows(self, x: Array) -> Array:
        """(batch, groups, depth, places)"""
        return unfold(self.data(x), self.axes).reshape(len(x), self.groups, self.depth, self.places)

    def results(self, y: Array) -> Array:
        """(batch, groups, out, places)"""
        return self.data(y).reshape(len(y), self.groups, self.y[1] // self.groups, self.places)


def with_bias(y: Array, bias: Array, channels_last: bool) -> Array:
    return xp.add(y, on_axis(bias, y, -1 if channels_last else 1), out=y)


def convolve(x: Array, weight: Array, bias: Array, **settings: Any) -> Array:
    x, weight, bias = widened(x, weight, bias)
    product = _Product(x.shape, weight.shape, **settings)
    filters, y = product.filters(weight), xp.empty(product.y, x.dtype)
    for batch in product.batches():
        y[batch] = xp.matmul(filters, product.windows(x[batch])).reshape(y[batch].shape)
    return with_bias(product.restored(y), bias, product.last)


def to_input(y: Array, weight: Array, shape: Dims, **settings: Any) -> Array:
    y, weight = widened(y, weight)
    product = _Product(shape, weight.shape, **settings)
    filters, x = xp.swapaxes(product.filters(weight), 1, 2), xp.empty(product.x, y.dtype)
    for batch in product.batches():
        windows = xp.matmul(filters, product.results(y[batch]))
        unfolded = (len(windows), product.x[1], *product.weight[2:], *product.y[2:])
        x[batch] = fold(windows.reshape(unfolded), product.axes)
    return product.restored(x)


def to_weight(x: Array, y: Array, like: Array, **settings: Any) -> Array:
    x, y = widened(x, y)
    product = _Product(x.shape, like.shape, **settings)
    total = None
    for batch in product.batches():
        results, windows = product.results(y[batch]), product.windows(x[batch])
        if product.places >= results.shape[2]:
            part = xp.swapaxes(xp.sum(xp.matmul(windows, xp.swapaxes(results, 2, 3)), axis=0), 1, 2)
        else:
            # That would outgrow the windows. The batch joins the places, and one product sums both.
            results, windows = (
                xp.moveaxis(part, 0, 2).reshape(*part.shape[1:3], len(part) * product.places)
                for part in (results, windows)
            )
            part = xp.matmul(results, xp.swapaxes(windows, 1, 2))
        total = part if total is None else total + part
    weight = xp.zeros(product.weight, x.dtype) if total is None else total.reshape(product.weight)
    return xp.moveaxis(weight, (0, 1), (-1, -2)) if product.last else weight
