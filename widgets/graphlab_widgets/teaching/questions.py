"""What predict mode asks before each backward step. The page grades the answers."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from graphlab.autodiff.dispatch import send_back
from graphlab.backends import xp
from graphlab.core.errors import GraphlabError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.debug.recording import Recording
from graphlab.explain.evaluation import Evaluation
from graphlab.explain.local import formula_for
from graphlab.explain.substitution import Symbols
from graphlab.explain.summary import name_of, number
from graphlab.ops.array.like import sum_to_shape
from graphlab.runtime.visits import ValueKey, Visit
from graphlab_widgets.wire.schema import Question

_MOST_ELEMENTS = 12


def questions(recording: Recording, step: int) -> list[Question]:
    """One for each small tensor that the step sends to: what is its gradient afterwards?"""
    if not recording.forward.length <= step < recording.completed:
        return []
    visit, asked = recording.steps[step], list[Question]()
    operation, sent = visit.operation, recording.contributions(step)
    involved = (*recording.forward.values_at(visit).values(), *recording.upstream(visit), *sent)
    if operation.is_a(Trait.ROUTING) or any(map(is_unkept, involved)):
        return []
    (upstream, *others) = recording.upstream(visit)
    received: dict[ValueKey, tuple[Output, list[Array]]] = {}
    for key, source, grad in zip(visit.inputs, operation.inputs, sent, strict=True):
        if key is not None and grad is not None and 0 < grad.size <= _MOST_ELEMENTS:
            received.setdefault(key, (source, []))[1].append(grad)
    worked = _from_digits(recording, visit) if received else []
    for key, (source, parts) in received.items():
        total, earlier = recording.gradient(key, step + 1), recording.gradient(key, step)
        if is_unkept(total) or is_unkept(earlier):
            continue
        sent_here: Array = sum(parts)
        index = tuple(map(int, np.unravel_index(int(abs(sent_here).argmax()), sent_here.shape)))
        answer = float(total[index])  # type: ignore[index]
        if not math.isfinite(answer):
            continue
        factor = None
        if upstream is not None and not others and not upstream.ndim:
            factor = float(upstream)
        elif upstream is not None and operation.definition.elementwise:
            factor = float(upstream[index]) if upstream.shape == parts[0].shape else None
        slots = [slot for slot, at in enumerate(visit.inputs) if at in {key}]
        start = 0 if earlier is None else float(_as_shown(earlier)[index])
        reached = (
            start + sum(float(way[slot][index]) for slot in slots)
            for way in worked
            if all(way[slot] is not None for slot in slots)
        )
        asked.append(
            {
                "of": name_of(source) + (f"[{', '.join(map(str, index))}]" if index else ""),
                "answer": answer,
                "text": number(answer),
                "earlier": 0 if earlier is None else float(earlier[index]),
                "parts": [float(part[index]) for part in parts],
                "upstream": factor if factor is not None and math.isfinite(factor) else None,
                "fromDigits": [value for value in reached if math.isfinite(value)],
            }
        )
    return asked


def _as_shown(array: Array) -> Array:
    if not is_float(array) or array.size > _MOST_ELEMENTS:
        return array
    digits = [float(number(x).replace("−", "-")) for x in array.ravel().tolist()]
    return xp.asarray(digits, array.dtype).reshape(array.shape)


def _from_digits(recording: Recording, visit: Visit) -> list[list[Any]]:
    """What each input would get from the rounded numbers: by the rule, and by its formula."""
    operation, rule = visit.operation, recording.rules[visit.operation]
    values = {x: _as_shown(value) for x, value in recording.forward.values_at(visit).items()}
    upstream = [grad if grad is None else _as_shown(grad) for grad in recording.upstream(visit)]
    if rule is None or any(value.size > _MOST_ELEMENTS for value in values.values()):
        return []
    symbols, inputs = Symbols(operation, values, upstream), operation.inputs
    ways: list[list[Any]] = [[None] * len(inputs)]
    for slot, x in enumerate(inputs):
        if is_float(x) and (formula := formula_for(operation, rule, slot, values)):
            with suppress(Exception):  # not every formula is arithmetic
                wide = np.broadcast_shapes(*(value.shape for value in values.values()))
                whole = Evaluation(symbols, formula, wide).value(
                    formula.whole, (slice(None),) * len(wide)
                )
                ways[0][slot] = sum_to_shape(xp.broadcast_to(whole, wide), values[x].shape)
    if rule.builtin:
        with suppress(GraphlabError):
            ways.append(send_back(rule, operation, upstream, set(filter(is_float, inputs)), values))
    return ways
