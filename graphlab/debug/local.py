"""The local part of a backward step: the rule's formula for one input, and its factor."""

from typing import Any

import numpy as np

from graphlab.autodiff.dispatch import rule_tensors, send_back
from graphlab.autodiff.rule import Rule, TypedOp
from graphlab.core.operation import Operation
from graphlab.core.spec import port_lengths
from graphlab.core.tensor_type import Array
from graphlab.debug.formula import Formula, evaluate_local, formulas
from graphlab.debug.recording import Recording
from graphlab.runtime.execute import Visit


def formula_for(operation: Operation, rule: Rule, slot: int) -> Formula | None:
    """What this rule sends to one input, if that can be written down."""
    definition = operation._definition
    ports = definition.spec.inputs
    lengths = port_lengths(ports, len(operation.inputs)).values()
    port = [i for i, length in enumerate(lengths) for _ in range(length)][slot]
    own = rule.function is definition.gradient  # and not another framework's default
    if own and definition.formula and (text := definition.formula[port]):
        return Formula("", text, None) if definition.elementwise else Formula(text, None, None)
    derived = formulas(rule)
    return derived[port] if len(derived) == len(ports) and not ports[port].iterable else None


def local_factor(
    recording: Recording, visit: Visit, slot: int, formula: Formula, sent: Array
) -> Array | None:
    """The number that a scalar upstream gradient was multiplied by, if that is what happened."""
    operation, values = visit.operation, recording.forward.values_at(visit)
    backend, rule = recording.backend, recording.rules[operation]
    upstream, *others = recording.upstream(visit)
    if others or rule is None or upstream is None or upstream.ndim or sent.ndim:
        return None
    factor: Any
    if rule._builtin:
        one = [backend.library.ones_like(upstream)]
        factor = send_back(rule, operation, one, operation.inputs, values)[slot]
    else:
        op = TypedOp(operation, *rule_tensors(operation, values, copy=True))
        try:
            factor = backend.asarray(evaluate_local(rule, formula, op), sent.dtype)
        except Exception:  # it is a user's expression, and the step can be shown without it
            return None
    rounding = 8 * float(np.finfo(min(sent.dtype, upstream.dtype)).eps)
    product, result = backend.to_host(upstream * factor), backend.to_host(sent)
    agrees = product.ndim == 0 and np.allclose(product, result, rounding, 0, equal_nan=True)
    return factor if agrees else None
