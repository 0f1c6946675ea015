"""An elementwise node's function around its input, with its real slope and its rule's."""

import math

import numpy as np

from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array
from graphlab.debug.recording import Recording
from graphlab.explain.summary import name_of, number
from graphlab.ops.framework.dispatch import apply, not_tracing
from graphlab_widgets.teaching.paths import slope
from graphlab_widgets.wire.schema import Curve, Slope

_SAMPLES = 161


def curve(recording: Recording, operation: Operation, position: int) -> Curve | None:
    """As a function of its first input that takes a gradient, at the largest upstream element."""
    forward = recording.forward
    if not operation.definition.elementwise or operation not in recording.rules:
        return None
    key = forward.key_at(operation.outputs[0], position)
    if not (computed_at := forward.computed_at.get(key)) or key not in recording.values:
        return None
    visit, shape = recording.steps[computed_at - 1], recording.values[key].shape
    backward = range(forward.length, recording.completed)
    step = next((i for i in backward if recording.steps[i] is visit), None)
    if step is None or not recording.values[key].size:
        return None
    given = [recording.values[source] for source in visit.inputs if source is not None]
    slots = [
        i for i, x in enumerate(given) if visit.inputs[i] in forward.senders and x.shape == shape
    ]
    if not slots:
        return None
    slot, upstream, xp = slots[0], recording.upstream(visit)[0], recording.backend.library
    largest = 0 if upstream is None else int(abs(upstream).argmax())
    index = tuple(map(int, np.unravel_index(largest, shape)))
    at = [xp.broadcast_to(x, shape)[index] for x in given]
    at = [xp.asarray(x, float if x.dtype.kind == "f" else None) for x in at]

    def function(x: Array) -> list[float]:
        operands = [xp.asarray(x) if i == slot else other for i, other in enumerate(at)]
        with not_tracing():
            return apply(operation.definition, operands, operation.attrs).tolist()  # type: ignore[no-any-return]

    x = float(at[slot])
    if not math.isfinite(x):
        return None
    reach, h = max(3.0, 1.5 * abs(x)), 1e-6 * max(abs(x), 1e-2)
    xs = np.linspace(x - reach, x + reach, _SAMPLES)
    before, y, after = function(np.array([x - h, x, x + h]))
    if not math.isfinite(y):
        return None
    left, right = (y - before) / h, (after - y) / h
    smooth = math.isclose(left, right, rel_tol=1e-2, abs_tol=1e-4 * max(1, abs(y)))
    place = f"[{', '.join(map(str, index))}]" if index else ""
    return {
        "variable": name_of(operation.inputs[slot]) + place,
        "x": x,
        "y": y,
        "xText": number(x),
        "reach": reach,
        "ys": [y if math.isfinite(y) else None for y in function(xs)],
        "tangent": _slope((left + right) / 2 if smooth else math.nan),
        "claimed": _slope(slope(recording, step, 0, slot, index)),
    }


def _slope(value: float) -> Slope:
    return {"value": value if math.isfinite(value) else None, "text": number(value)}
