"""Special functions. SciPy computes them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import current_backend, xp
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Tensor
from graphlab.ops.framework.define import Op
from graphlab.ops.framework.elementwise import ABOVE_ZERO, POSITIVE, UNIT, elementwise, in_floats
from graphlab.ops.framework.samples import floats, sample

LOG_SQRT_2PI = math.log(2 * math.pi) / 2
_SAMPLE = floats(2, 3, low=0.5, high=3)


def _special(name: str) -> Callable[..., Array]:
    return in_floats(lambda x: getattr(current_backend().special, name)(x))


@elementwise(
    "Gammaln", "log |Γ(x)|.", forward=_special("gammaln"), singular=True, sample_range=ABOVE_ZERO
)
def gammaln_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.polygamma(op.x, 0)


def _on_host(name: str, x: Array, *parameters: float) -> Array:
    """CuPy has these only in part."""
    import scipy.special  # which is slow to import

    host = np.asarray(x if isinstance(x, np.ndarray | np.generic) else current_backend().to_host(x))
    result = getattr(scipy.special, name)(*parameters, host.astype(float))
    return result if isinstance(x, np.ndarray | np.generic) else xp.asarray(result)


@elementwise(
    "Polygamma",
    "The derivative of order n + 1 of log Γ(x). For n = 0, the digamma function.",
    forward=in_floats(lambda x, n: _on_host("polygamma", x, n)),
    optional=[Attribute("n", "int", 0)],
    singular=True,
    samples=[sample(_SAMPLE), sample(_SAMPLE, 1)],
)
def polygamma_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.polygamma(op.x, op.n + 1)


@elementwise(
    "Erfinv", "The inverse of the error function.", forward=_special("erfinv"), domain=UNIT
)
def erfinv_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (math.sqrt(math.pi) / 2) * ops.exp(ops.square(op.y))


@elementwise(
    "Ndtri",
    "The quantile function of the standard normal distribution.",
    forward=_special("ndtri"),
    domain=(0, 1),
    sample_range=(0.2, 0.8),
)
def ndtri_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * math.sqrt(2 * math.pi) * ops.exp(ops.square(op.y) / 2)


@elementwise(
    "LogNdtr",
    "The logarithm of the standard normal distribution function, exact far into its tail.",
    forward=_special("log_ndtr"),
)
def log_ndtr_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.exp(-ops.square(op.x) / 2 - op.y) / math.sqrt(2 * math.pi)


def _gamma_formula(op: Op) -> tuple[str]:
    return (f"{'-' * op.upper}grad * x**(a - 1) * exp(-x - gammaln(a))",)


@elementwise(
    "Gammainc",
    "The share of Γ(a)'s integral that lies below x; with `upper`, above it.",
    forward=in_floats(lambda x, a, upper: _on_host("gammaincc" if upper else "gammainc", x, a)),
    optional=[Attribute("a", "float", 1.0), Attribute("upper", "bool", False)],
    domain=POSITIVE,
    formula=_gamma_formula,
    samples=[sample(_SAMPLE, 2.5), sample(_SAMPLE, 0.5, True)],
)
def gammainc_grad(op: Op, grad: Tensor) -> Tensor:
    log_power = (op.a - 1) * ops.log(op.x) if op.a != 1 else 0
    return (-grad if op.upper else grad) * ops.exp(log_power - op.x - math.lgamma(op.a))


@elementwise(
    "Betainc",
    "The share of B(a, b)'s integral that lies below x.",
    forward=in_floats(lambda x, a, b: _on_host("betainc", x, a, b)),
    optional=[Attribute("a", "float", 1.0), Attribute("b", "float", 1.0)],
    domain=(0, 1),
    formula=(
        "grad * x**(a - 1) * (1 - x)**(b - 1) * exp(gammaln(a + b) - gammaln(a) - gammaln(b))",
    ),
    samples=[sample(floats(2, 3, low=0.2, high=0.8), 2, 3.5)],
)
def betainc_grad(op: Op, grad: Tensor) -> Tensor:
    logs = [(n - 1) * ops.log(z) for n, z in ((op.a, op.x), (op.b, 1 - op.x)) if n != 1]
    log_beta = math.lgamma(op.a) + math.lgamma(op.b) - math.lgamma(op.a + op.b)
    return grad * ops.exp(sum(logs) - log_beta) if logs else grad


_SIGNS = {
    "jv": (1, -1),
    "yv": (1, -1),
    "iv": (1, 1),
    "kv": (-1, -1),
    "ive": (1, 1),
    "kve": (-1, -1),
}
"""With which the orders below and above enter the derivative."""


def _bessel(x: Array, order: float, kind: str) -> Array:
    if kind not in _SIGNS:
        raise ValueError(f"kind is one of {', '.join(_SIGNS)}")
    return _on_host(kind, x, order)


def _bessel_formula(op: Op) -> tuple[str]:
    below, above = (
        f"{'+' if sign > 0 else '-'} bessel(x, order {step}, kind)"
        for sign, step in zip(_SIGNS[op.kind], ("- 1", "+ 1"), strict=True)
    )
    scaling = {"ive": " - sign(x) * y", "kve": " + y"}.get(op.kind, "")
    return (f"grad * (({below.removeprefix('+ ')} {above}) / 2{scaling})",)


@elementwise(
    "Bessel",
    "A Bessel function, by SciPy's name: jv, yv, iv or kv, or the scaled ive or kve.",
    forward=in_floats(_bessel),
    optional=[Attribute("order", "float", 0.0), Attribute("kind", "string", "jv")],
    formula=_bessel_formula,
    samples=[sample(_SAMPLE, i / 2, kind) for i, kind in enumerate(_SIGNS)],
)
def bessel_grad(op: Op, grad: Tensor) -> Tensor:
    below, above = (ops.bessel(op.x, op.order + step, op.kind) for step in (-1, 1))
    slope: Any = (_SIGNS[op.kind][0] * below + _SIGNS[op.kind][1] * above) / 2
    if op.kind.endswith("e"):
        slope = slope + (op.y if op.kind == "kve" else -ops.sign(op.x) * op.y)
    return grad * slope
