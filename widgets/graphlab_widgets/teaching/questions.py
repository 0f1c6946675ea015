"""What predict mode asks before each backward step. The page grades the answers."""

import math

import numpy as np

from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.debug.recording import Recording
from graphlab.explain.summary import name_of, number
from graphlab.runtime.visits import ValueKey
from graphlab_widgets.wire.schema import Question

_MOST_ELEMENTS = 12


def questions(recording: Recording, step: int) -> list[Question]:
    """One for each small tensor that the step sends to: what is its gradient afterwards?"""
    if not recording.forward.length <= step < recording.completed:
        return []
    visit, asked = recording.steps[step], list[Question]()
    operation, sent = visit.operation, recording.contributions(step)
    if operation.is_a(Trait.ROUTING):
        return []
    (upstream, *others) = recording.upstream(visit)
    received: dict[ValueKey, tuple[Output, list[Array]]] = {}
    for key, source, grad in zip(visit.inputs, operation.inputs, sent, strict=True):
        if key is not None and grad is not None and 0 < grad.size <= _MOST_ELEMENTS:
            received.setdefault(key, (source, []))[1].append(grad)
    for key, (source, parts) in received.items():
        total, earlier = recording.gradient(key, step + 1), recording.gradient(key, step)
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
        asked.append(
            {
                "of": name_of(source) + (f"[{', '.join(map(str, index))}]" if index else ""),
                "answer": answer,
                "text": number(answer),
                "earlier": 0 if earlier is None else float(earlier[index]),
                "parts": [float(part[index]) for part in parts],
                "upstream": factor if factor is not None and math.isfinite(factor) else None,
            }
        )
    return asked
