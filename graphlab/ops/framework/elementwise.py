"""What all elementwise ops share: broadcasting, promotion and their samples."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlab.backends import get_backend, xp
from graphlab.core.spec import Interval
from graphlab.core.tensor_type import Array, DType, TensorType, as_dtype, broadcast_shapes
from graphlab.ops.framework.attributes import check_convention
from graphlab.ops.framework.define import Function, builtin, endpoint_names, numpy_kernel
from graphlab.ops.framework.samples import Sample, floats, sample

POSITIVE, UNIT = (0, math.inf), (-1, 1)
"""Domains."""
ABOVE_ZERO, NEAR_ZERO = (0.3, 2.0), (-0.8, 0.8)
"""Ranges for samples, clear of singular points."""


def elementwise(
    name: str,
    description: str,
    *,
    inputs: Sequence[str] | None = None,
    forward: Callable[..., Array] | None = None,
    domain: Interval | None = None,
    singular: bool = False,
    sample_range: Interval | None = None,
    samples: Sequence[Sample] | None = None,
    **rest: Any,
) -> Callable[[Function], Function]:
    """Like `builtin`. An op with a `symbol` takes a and b. One with a `domain` is singular at its
    ends, and its samples lie well inside it."""
    inputs = inputs or (("a", "b") if "symbol" in rest else ("x",))
    numpy_name = endpoint_names(name, rest.get("endpoints", ""))[0]
    plain = forward or numpy_kernel(numpy_name)

    def without_convention(*values: Array, convention: str = "pytorch", **attrs: Any) -> Array:
        check_convention(convention)
        return plain(*values, **attrs)

    kernel = without_convention if "tensorflow_rule" in rest else plain

    @functools.lru_cache(maxsize=256)
    def result_dtype(kinds: tuple[tuple[DType, bool], ...], **attrs: Any) -> DType:
        # Ask NumPy, so that its promotion rules are not written down a second time.
        mixed = not all(weak for _, weak in kinds)
        ones = [
            np.ones(1, dtype).item() if w and mixed else np.ones(1, dtype) for dtype, w in kinds
        ]
        with get_backend("numpy").computing():
            return as_dtype(kernel(*ones, **attrs).dtype)

    @functools.lru_cache(maxsize=64)
    def infer(*types: TensorType, **attrs: Any) -> TensorType:
        dtype = result_dtype(tuple((type_.dtype, type_.weak) for type_ in types), **attrs)
        return TensorType(dtype, broadcast_shapes(*(type_.shape for type_ in types)))

    return builtin(
        name,
        description,
        inputs=inputs,
        forward=kernel,
        infer=infer,
        elementwise=True,
        ufunc=None if forward else numpy_name,
        broadcast_shape=(lambda _, output: output) if len(inputs) > 1 else None,
        domain=domain,
        singular=singular or domain is not None,
        samples=samples or _samples(len(inputs), *(sample_range or _well_inside(domain))),
        **rest,
    )


def _well_inside(domain: Interval | None) -> Interval:
    if domain is None:
        return -2.0, 2.0
    return NEAR_ZERO if domain == UNIT else (domain[0] + 0.3, domain[0] + 2.0)


def _samples(count: int, low: float, high: float) -> list[Sample]:
    def of(*shape: int) -> Any:
        return floats(*shape, low=low, high=high)

    samples = [sample(*[of(*shape)] * count) for shape in [(), (0, 2), (2, 3)]]
    if count == 2:
        samples += [sample(of(2, 1), of(3)), sample(of(), of(3)), sample(of(3), 1.5)]
    return samples


def float_dtype(dtype: DType) -> DType:
    """The dtype that np.exp would give."""
    return np.result_type(dtype, np.float16)


def in_floats(kernel: Callable[..., Array]) -> Callable[..., Array]:
    """Run a kernel of several steps in at least float32, so that float16 rounds only once."""

    def widened(x: Array, *rest: Any, **attrs: Any) -> Array:
        dtype = float_dtype(x.dtype)
        wide = x.astype(np.result_type(dtype, np.float32), copy=False)
        return xp.asarray(kernel(wide, *rest, **attrs)).astype(dtype, copy=False)

    return widened
