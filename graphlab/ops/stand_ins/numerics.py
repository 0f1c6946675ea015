"""Interpolation, differences, convolutions, polynomials and a few functions of each element."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from graphlab import ops
from graphlab.core.tensor_type import Tensor
from graphlab.ops.framework.dispatch import as_tensor
from graphlab.ops.framework.stand_in import numbers, refusal, standing_in
from graphlab.ops.math.identity import to_float

numpy, signal = standing_in("numpy"), standing_in("scipy.signal")


@numpy()
def interp(
    x: Tensor, xp: Tensor, fp: Tensor, left: Any = None, right: Any = None, period: Any = None
) -> Tensor:
    if period is not None:
        order = np.argsort(numbers(xp % period))[np.r_[-1 : len(xp), 0]]
        turns = np.r_[-1, np.zeros(len(xp)), 1]
        return interp(
            x % period, ops.take(xp % period, order) + turns * period, ops.take(fp, order)
        )
    low = np.clip(np.searchsorted(numbers(xp), numbers(x), "right") - 1, 0, max(len(xp) - 2, 0))
    high = np.minimum(low + 1, len(xp) - 1)
    (x0, x1), (y0, y1) = ((ops.take(z, low), ops.take(z, high)) for z in (xp, fp))
    y = y0 + (x - x0) * (y1 - y0) / ops.where(x1 == x0, 1, x1 - x0)
    y = ops.where(x < xp[0], fp[0] if left is None else left, y)
    return ops.to_dtype(ops.where(x > xp[-1], fp[-1] if right is None else right, y), float)


@numpy()
def linspace(
    start: Tensor,
    stop: Tensor,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    *,
    axis: int = 0,
) -> Any:
    shares, step = np.linspace(0, 1, operator.index(num), endpoint, retstep=True)
    span = to_float(stop - start)
    y = start + shares.reshape(-1, *[1] * span.ndim).astype(span.dtype) * span
    y = ops.moveaxis(y, 0, axis) if axis else y
    return (y, float(step) * span) if retstep else y


@numpy()
def logspace(
    start: Tensor, stop: Tensor, num: int = 50, endpoint: bool = True, base: Any = 10.0
) -> Tensor:
    return ops.power(base, linspace(start, stop, num, endpoint))


@numpy()
def geomspace(start: Tensor, stop: Tensor, num: int = 50, endpoint: bool = True) -> Tensor:
    return start * ops.exp(linspace(np.zeros(()), ops.log(stop / start), num, endpoint))


@numpy()
def trapezoid(y: Tensor, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    y = ops.moveaxis(y, axis, -1)
    if x is not None:
        dx = ops.diff(x if as_tensor(x).ndim == 1 else ops.moveaxis(x, axis, -1))
    return ops.sum(dx * (y[..., 1:] + y[..., :-1]) / 2, -1)


@numpy()
def ediff1d(ary: Tensor, to_end: Any = None, to_begin: Any = None) -> Tensor:
    parts = to_begin, ops.diff(ops.ravel(ary)), to_end
    return ops.concatenate([ops.to_dtype(ops.ravel(x), ary.dtype) for x in parts if x is not None])


@numpy()
def diff(a: Tensor, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    if n and not (prepend is append is None):
        edge = [1 if i == axis % a.ndim else size for i, size in enumerate(a.shape)]
        parts = [as_tensor(x) for x in (prepend, a, append) if x is not None]
        a = ops.concatenate([x if x.ndim else ops.broadcast_to(x, edge) for x in parts], axis)
    return ops.diff(a, n, axis)


@numpy()
def gradient(f: Tensor, *spacings: Tensor, axis: Any = None, edge_order: Any = 1) -> Any:
    """The derivative of the parabola through each three points."""
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    spacings = spacings * len(axes) if len(spacings) == 1 else spacings or (1,) * len(axes)
    found = []
    for one, spacing in zip(axes, spacings, strict=True):
        h = (
            ops.diff(spacing)
            if np.ndim(spacing)
            else ops.multiply(np.ones(f.shape[one] - 1, to_float(f).dtype), spacing)
        )
        slopes = ops.diff(ops.moveaxis(f, one, -1)) / h
        bends = ops.diff(slopes) / (h[1:] + h[:-1])
        first, last = slopes[..., :1], slopes[..., -1:]
        if edge_order == 2:
            first, last = first - h[0] * bends[..., :1], last + h[-1] * bends[..., -1:]
        middle = slopes[..., :-1] + h[:-1] * bends
        found.append(ops.moveaxis(ops.concatenate([first, middle, last], -1), -1, one))
    return tuple(found) if found[1:] else found[0]


@numpy()
def convolve(a: Tensor, v: Tensor, mode: str = "full") -> Tensor:
    short, long = sorted(map(ops.atleast_1d, (v, a)), key=len)
    return _convolve_axes(long, short, mode, 1)


@numpy()
def correlate(a: Tensor, v: Tensor, mode: str = "valid") -> Tensor:
    return convolve(a, v[::-1], mode) if len(a) >= len(v) else convolve(v, a[::-1], mode)[::-1]


def _convolve_axes(a: Tensor, b: Tensor, mode: str, larger_half: int) -> Tensor:
    """Along every axis. With "same", a kernel of even size has its larger half before or after."""
    if mode not in ("full", "same", "valid") or a.ndim != b.ndim:
        raise ValueError("it takes two arrays of one rank, and the mode 'full', 'same' or 'valid'.")
    if mode == "valid" and a.size < b.size:
        a, b = b, a
    halves = [(n // 2, (n - 1) // 2)[::larger_half] for n in b.shape]
    padding = {"full": [(n - 1, n - 1) for n in b.shape], "same": halves, "valid": 0}[mode]
    dtype = np.result_type(a.dtype, b.dtype, np.float16)
    signal, kernel = (
        ops.to_dtype(x, dtype)[None, None] for x in (ops.pad(a, padding), ops.flip(b))
    )
    return ops.conv(signal, kernel)[0, 0]


@signal("convolve fftconvolve oaconvolve convolve2d")
def signal_convolve(in1: Tensor, in2: Tensor, mode: str = "full", *, method: Any = None) -> Tensor:
    return _convolve_axes(in1, in2, mode, 1)


@signal("correlate")
def signal_correlate(in1: Tensor, in2: Tensor, mode: str = "full", method: Any = None) -> Tensor:
    return _convolve_axes(in1, ops.flip(in2), mode, 1)


@signal()
def correlate2d(in1: Tensor, in2: Tensor, mode: str = "full") -> Tensor:
    return _convolve_axes(in1, ops.flip(in2), mode, -1)


@numpy()
def polyval(p: Tensor, x: Tensor) -> Tensor:
    y = ops.zeros_like(x)
    for coefficient in p:
        y = y * x + coefficient
    return y


standing_in("numpy.polynomial.polynomial")("polyval")(
    lambda x, c: polyval(as_tensor(c)[::-1], as_tensor(x))
)
numpy("polymul")(lambda a1, a2: convolve(as_tensor(a1), as_tensor(a2)))


@numpy()
def polyadd(a1: Tensor, a2: Tensor) -> Tensor:
    a, b = ops.atleast_1d(a1), ops.atleast_1d(a2)
    return ops.add(*(ops.pad(x, (max(len(a), len(b)) - len(x), 0)) for x in (a, b)))


numpy("polysub")(lambda a1, a2: polyadd(as_tensor(a1), ops.negative(a2)))


@numpy()
def polydiv(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    quotient = []
    while len(u) >= len(v):
        quotient.append(u[0] / v[0])
        u = (u - quotient[-1] * ops.pad(v, (0, len(u) - len(v))))[1:]
    kept = np.flatnonzero(~np.isclose(numbers(u), 0))  # NumPy drops leading zeros
    rest = u[kept[0] if kept.size else -1 :] if len(u) else np.zeros(1)
    return ops.stack(quotient) if quotient else np.zeros(1), rest


@numpy()
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    exponent = np.frexp(numbers(x))[1]
    return x * np.exp2(-exponent).astype(x.dtype), exponent


@numpy()
def polyder(p: Tensor, m: int = 1) -> Tensor:
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@numpy()
def polyint(p: Tensor, m: int = 1) -> Tensor:
    for _ in range(m):
        p = ops.pad(p / np.arange(len(p), 0, -1), (0, 1))
    return p


@numpy()
def poly(seq_of_zeros: Tensor) -> Tensor:
    if seq_of_zeros.ndim != 1:
        raise refusal("np.poly of a matrix, which needs complex numbers")
    p: Any = np.ones(1)
    for root in seq_of_zeros:
        p = ops.pad(p, (0, 1)) - root * ops.pad(p, (1, 0))
    return p


@numpy()
def roots(p: Tensor) -> Tensor:
    """The eigenvalues of the companion matrix."""
    if len(p) < 2 or not (p[0] != 0) & (p[-1] != 0):
        raise refusal("np.roots of a constant, or with a first or last coefficient of 0")
    below = np.eye(len(p) - 2, len(p) - 1, dtype=to_float(p).dtype)
    return ops.eig(ops.concatenate([-p[None, 1:] / p[0], below]))[0]


@numpy()
def vander(x: Tensor, N: Any = None, increasing: bool = False) -> Tensor:
    powers = np.arange(len(x) if N is None else operator.index(N)).astype(x.dtype)
    return x[:, None] ** (powers if increasing else powers[::-1])


@numpy()
def polyfit(x: Tensor, y: Tensor, deg: int, *, w: Any = None) -> Tensor:
    a = vander(ops.to_dtype(x, float), deg + 1)
    weights = np.ones(len(x)) if w is None else as_tensor(w)
    sizes = ops.stop_gradient(ops.norm(a, axis=0))  # columns of one size lose fewer digits
    return (ops.pinv(a / sizes * weights[:, None]) * weights / sizes[:, None]) @ y


@numpy()
def unwrap(p: Tensor, *, axis: int = -1, period: float = 2 * math.pi) -> Tensor:
    return p + (np.unwrap(values := numbers(p), axis=axis, period=period) - values)


@numpy()
def sinc(x: Tensor) -> Tensor:
    z = math.pi * to_float(x)
    is_small = ops.abs(z) < 1e-2  # where the quotient's derivative would be rounding error
    safe = ops.where(is_small, 1, z)
    return ops.where(
        is_small, 1 - z**2 / 6 * (1 - z**2 / 20 * (1 - z**2 / 42)), ops.sin(safe) / safe
    )


numpy("i0")(lambda x: ops.bessel(x, 0, "iv"))
numpy("fmax")(
    lambda a, b: ops.where(ops.isnan(a), b, ops.where(ops.isnan(b), a, ops.maximum(a, b)))
)
numpy("fmin")(
    lambda a, b: ops.where(ops.isnan(a), b, ops.where(ops.isnan(b), a, ops.minimum(a, b)))
)
numpy("fmod")(lambda a, b: ops.mod(a, ops.where(a < 0, -ops.abs(b), ops.abs(b))))
numpy("divmod")(lambda a, b: (ops.floor_divide(a, b), ops.mod(a, b)))
numpy("modf")(lambda x: (x - ops.trunc(x), ops.trunc(x)))
numpy("float_power")(lambda a, b: ops.power(ops.to_dtype(a, float), b))
numpy("ldexp")(lambda x, n: x * ops.exp2(ops.to_dtype(n, to_float(x).dtype)))
numpy("logaddexp2")(lambda a, b: ops.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2))
numpy("heaviside")(lambda x, at_zero: ops.where(x == 0, at_zero, (ops.sign(x) + 1) / 2))
numpy("copysign")(lambda a, b: ops.where((b < 0) | (ops.divide(1, b) < 0), -ops.abs(a), ops.abs(a)))
numpy("angle")(lambda z: ops.arctan2(ops.zeros_like(z), z))
