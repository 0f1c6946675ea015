"""Planting wrong rules in a debugger, and seeing who is blamed."""

import numpy as np

import graphlab as gl


def verdicts(thing, /, *args, **kwargs):
    return [check.verdict for check in gl.check_gradients(thing, *args, **kwargs)]


def blamed(debugger):
    return {check.operation for check in gl.check_gradients(debugger).wrong}


def _times(factor, sent):
    if isinstance(sent, list | tuple):
        return [_times(factor, part) for part in sent]
    return None if sent is None else factor * sent


def _sends_something(step):
    by_input = {}
    for tensor, grad in zip(step.operation.inputs, step.contributions, strict=True):
        if grad is not None:
            by_input[tensor] = by_input.get(tensor, 0) + grad
    upstream = step.upstream if isinstance(step.upstream, tuple) else [step.upstream]
    size = max((np.abs(u).max(initial=0) for u in upstream if u is not None), default=0)
    return any((np.abs(grad) > 1e-6 * float(size)).any() for grad in by_input.values())


def assert_blames_planted(debugger, op_types, factors):
    """Every node whose contribution the factor changes is blamed, and none of another type.
    Returns how many of the plantings changed something."""
    effective = 0
    for op_type in sorted(op_types):
        steps = [s for s in debugger.steps if s.rule and s.operation.type == op_type]
        changed = {step.operation for step in steps if _sends_something(step)}
        for factor in factors:

            @debugger.rules.register(op_type)
            def planted(op, grad, factor=factor):
                return _times(factor, op.default_rule(grad))

            assert changed <= blamed(debugger) <= {step.operation for step in steps}, op_type
            debugger.rules.reset(op_type)
            effective += bool(changed)
    return effective
