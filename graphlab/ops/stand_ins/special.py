"""scipy.special, and SciPy's distances."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.tensor_type import Tensor
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.dispatch import as_tensor
from graphlab.ops.framework.stand_in import refusal, standing_in

special, distance = standing_in("scipy.special"), standing_in("scipy.spatial.distance")


@special()
def logsumexp(
    a: Tensor, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    if b is None and not return_sign:
        return ops.logsumexp(a, axis, keepdims)
    b = 1 if b is None else as_tensor(b)
    peak = ops.stop_gradient(ops.amax(ops.where(b == 0, -math.inf, a), axis, True))
    peak = ops.where(ops.isfinite(peak), peak, 0)
    total = ops.sum(b * ops.exp(ops.minimum(a - peak, 80)), axis, True)  # more only where b is 0
    found = ops.log(ops.abs(total) if return_sign else total) + peak, ops.sign(total)
    found = found if keepdims else tuple(ops.squeeze(y, axis) for y in found)
    return found if return_sign else found[0]


@special()
def softmax(x: Tensor, axis: Any = None) -> Tensor:
    return ops.softmax(x, axis) if isinstance(axis, int) else ops.exp(log_softmax(x, axis))


@special()
def log_softmax(x: Tensor, axis: Any = None) -> Tensor:
    return ops.log_softmax(x, axis) if isinstance(axis, int) else x - ops.logsumexp(x, axis, True)


@special()
def xlogy(x: Any, y: Any) -> Tensor:
    return x * ops.log(ops.where((x == 0) & (y <= 0), 1, y))


@special()
def xlog1py(x: Any, y: Any) -> Tensor:
    return x * ops.log1p(ops.where((x == 0) & (y <= -1), 0, y))


@special()
def rel_entr(x: Any, y: Any) -> Tensor:
    return ops.where((x < 0) | (y < 0), math.inf, xlogy(x, x) - xlogy(x, y))


@special()
def gammasgn(x: Any) -> Tensor:
    return ops.where((x < 0) & (ops.mod(ops.stop_gradient(x), 2) > 1), -1, ops.ones_like(x))


@special()
def gamma(x: Any) -> Tensor:
    return gammasgn(x) * ops.exp(ops.gammaln(x))


@special()
def betaln(a: Any, b: Any) -> Tensor:
    return ops.gammaln(a) + ops.gammaln(b) - ops.gammaln(a + b)


@special()
def ndtr(x: Any) -> Tensor:
    return ops.erfc(x / -math.sqrt(2)) / 2


@special()
def multigammaln(a: Tensor, d: int) -> Tensor:
    d = operator.index(d)
    return d * (d - 1) / 4 * math.log(math.pi) + ops.sum(
        ops.gammaln(a[..., None] - np.arange(d) / 2), -1
    )


@special()
def polygamma(n: Any, x: Tensor) -> Tensor:
    orders = np.asarray(setting(n))
    found = [
        ops.where(orders == order, ops.polygamma(x, int(order)), 0) for order in np.unique(orders)
    ]
    return functools.reduce(ops.add, found)


@special()
def huber(delta: Any, r: Any) -> Tensor:
    return ops.where(ops.abs(r) <= delta, r**2 / 2, delta * (ops.abs(r) - delta / 2))


@special()
def boxcox(x: Any, lmbda: Any) -> Tensor:
    log, is_log = ops.log(x), lmbda == 0
    near_zero = log + lmbda * log**2 / 2 + lmbda**2 * log**3 / 6  # for the derivatives by lmbda
    return ops.where(is_log, near_zero, ops.expm1(lmbda * log) / ops.where(is_log, 1, lmbda))


special("gammainc")(lambda a, x: ops.gammainc(x, a))
special("gammaincc")(lambda a, x: ops.gammainc(x, a, upper=True))
special("betainc")(lambda a, b, x: ops.betainc(x, a, b))
special("boxcox1p")(lambda x, lmbda: boxcox(1 + x, lmbda))
special("psi digamma")(lambda x: ops.polygamma(x, 0))
special("loggamma")(lambda x: ops.where(x > 0, ops.gammaln(x), math.nan))
special("rgamma")(lambda x: gammasgn(x) * ops.exp(-ops.gammaln(x)))
special("beta")(lambda a, b: gammasgn(a) * gammasgn(b) * gammasgn(a + b) * ops.exp(betaln(a, b)))
special("poch")(
    lambda z, m: gammasgn(z + m) * gammasgn(z) * ops.exp(ops.gammaln(z + m) - ops.gammaln(z))
)
special("factorial")(lambda n: ops.where(n < 0, 0, gamma(ops.maximum(n, -0.5) + 1)))
special("logit")(lambda p: ops.log(p) - ops.log1p(-p))
special("log_expit")(lambda x: -ops.softplus(-x))
special("softplus")(lambda x: ops.softplus(x))
special("entr")(lambda x: ops.where(x < 0, -math.inf, -xlogy(x, x)))
special("kl_div")(lambda x, y: rel_entr(x, y) - x + y)
special("pseudo_huber")(lambda delta, r: r**2 / (ops.hypot(1, r / delta) + 1))
special("exp10")(lambda x: ops.power(10, x))
special("exprel")(
    lambda x: ops.where(x == 0, 1 + x / 2 + x**2 / 6, ops.expm1(x) / ops.where(x == 0, 1, x))
)
special("erfcinv")(lambda x: ops.ndtri(x / 2) / -math.sqrt(2))
special("erfcx")(lambda x: 2 * ops.exp(x**2 + ops.log_ndtr(-math.sqrt(2) * x)))
for _kind in ("jv", "yv", "iv", "kv", "ive", "kve"):
    special(f"{_kind} {_kind.replace('v', 'n')}")(lambda v, x, kind=_kind: ops.bessel(x, v, kind))
    for _order in (0, 1):
        special(_kind.replace("v", str(_order)))(
            functools.partial(lambda kind, v, x: ops.bessel(x, v, kind), _kind, _order)
        )


_METRICS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "euclidean": lambda a, b: ops.norm(a - b, 2, -1),
    "sqeuclidean": lambda a, b: ops.sum(ops.square(a - b), -1),
    "cityblock": lambda a, b: ops.norm(a - b, 1, -1),
    "chebyshev": lambda a, b: ops.norm(a - b, math.inf, -1),
    "cosine": lambda a, b: 1 - ops.sum(a * b, -1) / ops.norm(a, 2, -1) / ops.norm(b, 2, -1),
}


def _distance(metric: Any, u: Tensor, v: Tensor) -> Tensor:
    if metric not in _METRICS:
        raise refusal(f"the metric {metric!r}")
    return _METRICS[metric](u, v)


@distance()
def cdist(XA: Tensor, XB: Tensor, metric: Any = "euclidean") -> Tensor:
    return _distance(metric, XA[:, None], XB[None])


@distance()
def pdist(X: Tensor, metric: Any = "euclidean") -> Tensor:
    return _distance(metric, *(X[rows] for rows in np.triu_indices(len(X), 1)))


@distance()
def squareform(X: Tensor) -> Tensor:
    if X.ndim == 2:
        return X[np.triu_indices(len(X), 1)]
    size = math.isqrt(2 * len(X)) + 1
    upper = ops.setitem(np.zeros((size, size), X.dtype), np.triu_indices(size, 1), X)
    return upper + upper.T


for _metric in _METRICS:
    distance(_metric)(functools.partial(_distance, _metric))
