"""The densities of scipy.stats."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.tensor_type import Tensor
from graphlab.ops.framework.dispatch import as_operand, as_tensor
from graphlab.ops.framework.stand_in import standing_in
from graphlab.ops.math.special import LOG_SQRT_2PI
from graphlab.ops.stand_ins.special import betaln, ndtr, xlog1py, xlogy

stats = standing_in("scipy.stats")
_INF = math.inf


def _log_gamma(z: Tensor, a: Tensor) -> Tensor:
    return xlogy(a - 1, z) - z - ops.gammaln(a)


def _log_choices(n: Tensor, k: Tensor) -> Tensor:
    return ops.gammaln(n + 1.0) - ops.gammaln(k + 1.0) - ops.gammaln(n - k + 1.0)


# Each has its support, and its log-density at loc=0 and scale=1 as a function of z and the shapes.
_DENSITIES: dict[str, tuple[float, float, Callable[..., Tensor]]] = {
    "norm": (-_INF, _INF, lambda z: -ops.square(z) / 2 - LOG_SQRT_2PI),
    "laplace": (-_INF, _INF, lambda z: -ops.abs(z) - math.log(2)),
    "logistic": (-_INF, _INF, lambda z: -z - 2 * ops.softplus(-z)),
    "cauchy": (-_INF, _INF, lambda z: -ops.log1p(z**2) - math.log(math.pi)),
    "gumbel_r": (-_INF, _INF, lambda z: -z - ops.exp(-z)),
    "gumbel_l": (-_INF, _INF, lambda z: z - ops.exp(z)),
    "gennorm": (
        -_INF,
        _INF,
        lambda z, beta: ops.log(beta / 2) - ops.gammaln(1 / beta) - ops.abs(z) ** beta,
    ),
    "vonmises": (
        -_INF,
        _INF,
        lambda z, kappa: (
            kappa * (ops.cos(z) - 1) - ops.log(2 * math.pi * ops.bessel(kappa, 0, "ive"))
        ),
    ),
    "t": (
        -_INF,
        _INF,
        lambda z, df: -betaln(df / 2, 0.5) - ops.log(df) / 2 - (df + 1) / 2 * ops.log1p(z**2 / df),
    ),
    "expon": (0, _INF, lambda z: -z),
    "halfnorm": (0, _INF, lambda z: math.log(2) - z**2 / 2 - LOG_SQRT_2PI),
    "halfcauchy": (0, _INF, lambda z: math.log(2 / math.pi) - ops.log1p(z**2)),
    "gamma": (0, _INF, _log_gamma),
    "chi2": (0, _INF, lambda z, df: _log_gamma(z / 2, df / 2) - math.log(2)),
    "invgamma": (1e-300, _INF, lambda z, a: _log_gamma(1 / z, a) - 2 * ops.log(z)),
    "lognorm": (
        1e-300,
        _INF,
        lambda z, s: -ops.square(ops.log(z) / s) / 2 - ops.log(s * z) - LOG_SQRT_2PI,
    ),
    "weibull_min": (0, _INF, lambda z, c: ops.log(c) + xlogy(c - 1, z) - z**c),
    "pareto": (1, _INF, lambda z, b: ops.log(b) - (b + 1) * ops.log(z)),
    "uniform": (0, 1, lambda z: 0 * z),
    "beta": (0, 1, lambda z, a, b: xlogy(a - 1, z) + xlog1py(b - 1, -z) - betaln(a, b)),
}
_MASSES: dict[str, tuple[float, float, Callable[..., Tensor]]] = {
    "poisson": (0, _INF, lambda k, mu: xlogy(k, mu) - mu - ops.gammaln(k + 1.0)),
    "bernoulli": (0, 1, lambda k, p: xlogy(k, p) + xlog1py(1 - k, -p)),
    "binom": (0, _INF, lambda k, n, p: _log_choices(n, k) + xlogy(k, p) + xlog1py(n - k, -p)),
    "nbinom": (
        0,
        _INF,
        lambda k, n, p: _log_choices(k + n - 1, k) + n * ops.log(p) + xlog1py(k, -p),
    ),
    "betabinom": (
        0,
        _INF,
        lambda k, n, a, b: _log_choices(n, k) + betaln(k + a, n - k + b) - betaln(a, b),
    ),
    "geom": (1, _INF, lambda k, p: ops.log(p) + xlog1py(k - 1, -p)),
}


def _log_density(name: str, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    low, high, function = (_DENSITIES | _MASSES)[name]
    names = [*function.__code__.co_varnames[1 : function.__code__.co_argcount], "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, args, strict=False)) | kwargs
    if given.keys() != set(names):
        raise TypeError(f"it takes {', '.join(names)}.")
    *shapes, loc, scale = (as_operand(given[key]) for key in names)
    z = ops.to_dtype(x - loc, float) / scale
    outside = (z < low) | (z > high)
    if name in _MASSES:
        outside = (
            outside
            | (ops.floor(z) != z)
            | (z > (shapes[0] if name in ("binom", "betabinom") else high))
        )
    is_bounded = math.isfinite(low)
    y = function(ops.where(outside, low + 0.5, z) if is_bounded else z, *shapes) - ops.log(scale)
    y = ops.where(outside, -_INF, y) if is_bounded else y
    for key, value in zip(names, shapes, strict=False):  # as in SciPy, bad parameters give NaN
        y = ops.where((value < 0) | (value > (1 if key == "p" else _INF)), math.nan, y)
    return y


def _with_density(name: str, method: str, log_density: Callable[..., Tensor]) -> None:
    stats(f"{name}.log{method}")(log_density)
    stats(f"{name}.{method}")(
        lambda x, *args, **kwargs: ops.exp(log_density(as_tensor(x), *args, **kwargs))
    )


for _name in _DENSITIES | _MASSES:
    _with_density(
        _name, "pmf" if _name in _MASSES else "pdf", functools.partial(_log_density, _name)
    )


def _standardised(
    function: Callable[[Tensor], Tensor], x: Tensor, loc: Any = 0, scale: Any = 1
) -> Tensor:
    return function((x - as_operand(loc)) / ops.where(as_operand(scale) > 0, scale, math.nan))


for _name, _function in {
    "norm.cdf": ndtr,
    "norm.sf": lambda z: ndtr(-z),
    "norm.logcdf": lambda z: ops.log_ndtr(z),
    "norm.logsf": lambda z: ops.log_ndtr(-z),
    "logistic.cdf": lambda z: ops.sigmoid(z),
    "cauchy.cdf": lambda z: 0.5 + ops.arctan(z) / math.pi,
    "expon.cdf": lambda z: -ops.expm1(-ops.maximum(z, 0)),
}.items():
    stats(_name)(functools.partial(_standardised, _function))
stats("norm.ppf")(lambda q, loc=0, scale=1: loc + scale * ops.ndtri(q))


def _multivariate_normal(x: Tensor, mean: Any = None, cov: Any = 1) -> Tensor:
    cov = as_tensor(cov)
    mean = np.zeros(len(cov) if cov.ndim else 1) if mean is None else ops.atleast_1d(mean)
    size = len(mean)
    factor = ops.cholesky(cov if cov.ndim == 2 else np.eye(size) * cov)
    offsets = (x[..., None] if size == 1 and x.ndim < 2 else x) - mean
    z = ops.solve_triangular(factor, ops.reshape(offsets, (-1, size)).T, lower=True)
    y = (
        -ops.sum(ops.square(z), 0) / 2
        - ops.sum(ops.log(ops.diagonal(factor)))
        - size * LOG_SQRT_2PI
    )
    return ops.squeeze(ops.reshape(y, offsets.shape[:-1]))


def _dirichlet(x: Tensor, alpha: Any) -> Tensor:
    alpha = as_tensor(alpha)
    if len(x) == len(alpha) - 1:
        x = ops.concatenate([x, 1 - ops.sum(x, 0, True)])
    return (
        ops.sum(xlogy(alpha - 1, x.T), -1)
        + ops.gammaln(ops.sum(alpha))
        - ops.sum(ops.gammaln(alpha))
    )


def _multinomial(x: Tensor, n: Any, p: Any) -> Tensor:
    """SciPy takes the last probability to be what the others leave."""
    others, n = as_tensor(p)[..., :-1], as_operand(n)
    p = ops.concatenate([others, 1 - ops.sum(others, -1, True)], -1)
    y = ops.gammaln(n + 1.0) + ops.sum(xlogy(x, p) - ops.gammaln(x + 1.0), -1)
    return ops.where(ops.sum(x, -1) == n, y, -_INF)


_with_density("multivariate_normal", "pdf", _multivariate_normal)
_with_density("dirichlet", "pdf", _dirichlet)
_with_density("multinomial", "pmf", _multinomial)


@stats("multivariate_normal.__call__")
def frozen_normal(mean: Any = None, cov: Any = 1) -> SimpleNamespace:
    return SimpleNamespace(
        mean=mean,
        cov=cov,
        logpdf=lambda x: _multivariate_normal(as_tensor(x), mean, cov),
        pdf=lambda x: ops.exp(_multivariate_normal(as_tensor(x), mean, cov)),
    )


@stats()
def entropy(pk: Tensor, qk: Any = None, base: Any = None, axis: int = 0) -> Tensor:
    p = pk / ops.sum(pk, axis, True)
    terms = -xlogy(p, p) if qk is None else xlogy(p, p) - xlogy(p, qk / ops.sum(qk, axis, True))
    return ops.sum(terms, axis) / (1 if base is None else math.log(base))


@stats()
def zscore(a: Tensor, axis: Any = 0, ddof: int = 0) -> Tensor:
    return (a - ops.mean(a, axis, True)) / ops.std(a, axis, ddof, True)


@stats()
def sem(a: Tensor, axis: Any = 0, ddof: int = 1) -> Tensor:
    return ops.std(a, axis, ddof) / math.sqrt(a.size if axis is None else a.shape[axis])
