"""The local part of a backward step: the rule's formula for one input, and its factor."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphlab.autodiff.dispatch import rule_tensors, send_back
from graphlab.autodiff.rule import Rule, TypedOp
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import port_lengths
from graphlab.core.tensor_type import Array
from graphlab.debug.recording import Recording
from graphlab.explain.formula import Formula, evaluate_local, formulas, written
from graphlab.runtime.visits import Visit

Index = tuple[int, ...]


def formula_for(
    operation: Operation, rule: Rule, slot: int, values: Mapping[Output, Array]
) -> Formula | None:
    """What this rule sends to one input, if that can be written down."""
    definition, port = operation.definition, 0
    if definition.foreign and rule.name == "default":
        return None
    ports = definition.spec.inputs
    for length in port_lengths(ports, len(operation.inputs)).values():
        if slot < length:
            break
        port, slot = port + 1, slot - length
    texts = definition.formula
    in_tensorflow = rule.function is definition.tensorflow_rule and callable(texts)
    if texts and (rule.function is definition.gradient or in_tensorflow):
        if callable(texts):
            texts = texts(TypedOp(operation, *rule_tensors(operation, values, copy=False)))
        text = texts[port]
        return None if text is None else written(text if isinstance(text, str) else text[slot])
    derived = formulas(rule)
    return derived[port] if len(derived) == len(ports) and not ports[port].iterable else None


def index_in(shape: tuple[int, ...], index: Index) -> Index:
    """Where an element of the result came from in a tensor that was broadcast."""
    last = index[len(index) - len(shape) :]
    return tuple(0 if size == 1 else i for i, size in zip(last, shape, strict=True))


def local_factor(
    recording: Recording, visit: Visit, slot: int, formula: Formula, sent: Array, index: Index = ()
) -> float | None:
    """The number that the upstream gradient was multiplied by, if the products with it add up to
    what was really sent: for a scalar, or at one element of an elementwise op."""
    operation, values = visit.operation, recording.forward.values_at(visit)
    backend, rule, xp = recording.backend, recording.rules[operation], recording.backend.library
    arrived, *others = recording.upstream(visit)
    if others or rule is None or arrived is None or formula.local is None:
        return None
    wide = arrived.shape
    if (wide or sent.ndim) and not operation.definition.elementwise:
        return None
    # Every element of the output that sends to the same element of the input.
    spread = [size == 1 for size in (1,) * (len(wide) - sent.ndim) + sent.shape]
    pairs = list(zip(index, spread, strict=True))
    group = (*(slice(None) if all_of else slice(i, i + 1) for i, all_of in pairs), ...)
    upstream, total = arrived[group], sent[index_in(sent.shape, index)]
    factors: Any
    if rule.builtin:
        if wide:
            values = {t: xp.broadcast_to(value, wide)[group] for t, value in values.items()}
        factors = send_back(rule, operation, [xp.ones_like(upstream)], operation.inputs, values)
        factors = factors[slot]
    else:  # a user's expression may look at the whole tensor, or write into it
        op = TypedOp(operation, *rule_tensors(operation, values, copy=True), rule.unaided)
        try:
            factors = backend.asarray(evaluate_local(rule, formula, op), sent.dtype)
            factors = xp.broadcast_to(factors, wide)[group]
        except Exception:  # the step can be shown without it
            return None
    if factors is None:
        return None
    products = upstream * factors
    expected, really = products.sum(dtype=float).item(), total.item()
    rounding = 8 * float(np.finfo(min(sent.dtype, upstream.dtype)).eps)
    slack = rounding * math.sqrt(products.size) * xp.abs(products).sum(dtype=float).item()
    if math.isfinite(slack) and math.isfinite(really):
        agrees = abs(expected - really) <= slack
    else:
        agrees = str(expected) == str(really)
    here = tuple(i if all_of else 0 for i, all_of in pairs)
    return float(factors[here].item()) if agrees else None
