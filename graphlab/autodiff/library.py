"""The rules that every registry starts with: each op's default, and the surrogates."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from graphlab import ops
from graphlab.autodiff.rule import Rule
from graphlab.core.spec import OpDefinition
from graphlab.core.tensor_type import Tensor
from graphlab.ops.framework.define import Op


def zero(op: Op, grad: Tensor) -> None:
    """Surrogate: sends nothing."""
    return None


def straight_through(op: Op, grad: Tensor) -> Tensor:
    """Surrogate: as if the op were the identity."""
    return grad


def reversed_grad(op: Op, grad: Tensor) -> Tensor:
    """Surrogate: the default gradient, negated."""
    sent = op.default_rule(grad)
    return None if sent is None else -sent


def clipped(op: Op, grad: Tensor) -> Tensor:
    """Surrogate: the default gradient, limited to [-1, 1]."""
    sent = op.default_rule(grad)
    return None if sent is None else ops.clip(sent, -1, 1)


def safe(op: Op, grad: Tensor) -> Tensor:
    """Surrogate: 0 wherever this op would turn a finite gradient into inf or NaN."""
    sent = op.default_rule(grad)
    arrived_bad = ~ops.isfinite(grad)
    if op.attrs.get("axis") is not None and not op.keepdims:
        arrived_bad = ops.expand_dims(arrived_bad, op.axis)
    parts = sent if isinstance(sent, tuple) else [sent]
    return [ops.where(ops.isfinite(part) | arrived_bad, part, 0) for part in parts]


@functools.lru_cache(maxsize=1024)
def library(definition: OpDefinition) -> Mapping[str, Rule]:
    """The rules for one op type, by name."""
    spec = definition.spec
    functions: dict[str, Callable[..., Any]] = {}
    if definition.gradient:
        functions["default"] = definition.gradient
    functions.update(definition.surrogates or {})
    if definition.singular:
        functions["safe"] = safe
    # We cannot tell whether a user's op is elementwise. If it is not, the shape check says so.
    one_to_one = [port.iterable for port in (*spec.inputs, *spec.outputs)] == [False, False]
    if one_to_one and (definition.elementwise or not definition.builtin):
        functions["straight_through"] = straight_through
        if definition.gradient:
            functions.update(reversed=reversed_grad, clipped=clipped)
    functions["zero"] = zero
    return {
        name: Rule(name, spec.name, fn, surrogate=name != "default", builtin=definition.builtin)
        for name, fn in functions.items()
    }
