"""Rules that differ from the derivative on purpose, and have no way to declare it."""

import numpy as np

from graphlab.analysis.gradcheck.differences import largest
from graphlab.analysis.gradcheck.point import Point
from graphlab.backends import xp
from graphlab.core.tensor_type import Array
from graphlab.ops.framework.define import no_gradient


def excuse(point: Point, rng: np.random.Generator) -> str | None:
    """Why an op's default rule, which disagrees with the differences, is taken to mean it."""
    operation, definition = point.operation, point.operation.definition
    if definition.not_derivative:
        return definition.not_derivative
    if operation.is_a("CrossEntropy") and operation.attrs["convention"] == "tensorflow":
        return "TensorFlow's rule takes it for granted that the labels sum to 1, and these do not."
    if definition.gradient is no_gradient:
        return "This op has no gradient, on purpose."
    if definition.builtin:
        return None
    if definition.foreign and definition.spec.name.startswith(("Aten", "Jax")):
        whose = definition.foreign
        return f"{whose}'s own rule is not the plain derivative here, as for a symmetric matrix."
    if _is_identity(point, rng):
        return "The op returns its input, so it is taken to be there to change the gradient."
    if any(_jumps(point, reach, rng) for reach in (3, 0.3, 10)):
        return "The op moves in steps, so its rule is taken for an estimator, as straight-through."
    return None


def _is_identity(point: Point, rng: np.random.Generator) -> bool:
    """Here and far away, since a ReLU too returns what is positive."""
    for tensor, x in point.x.items():
        if xp.array_equal(x.ravel(), point.y):
            far = 10 * (largest(x) + 1) * xp.asarray(rng.uniform(0.5, 1, x.shape))
            moved = [(point.forward({tensor: move}), x + move) for move in (far, -far)]
            return all(xp.allclose(y, given.ravel(), 2 * point.eps, 0) for y, given in moved)
    return False


def _jumps(point: Point, reach: float, rng: np.random.Generator) -> bool:
    """Along a line, zoom in again and again on the sharpest bend. A jump keeps its height; a
    curve's or a kink's shrinks, and a pole's grows."""
    way = {}
    for tensor, x in point.x.items():
        size = largest(x[xp.isfinite(x)]) or 1.0
        way[tensor] = reach * (size + (reach > 1)) * xp.asarray(rng.uniform(-1, 1, x.shape))

    def at(t: float) -> Array:
        return point.forward({x: t * v for x, v in way.items()})

    start, end, heights = -0.9, 1.0, []
    for _ in range(10):
        places = np.linspace(start, end, 9).tolist()
        ys = xp.stack([at(t) for t in places])
        bends = xp.nan_to_num(xp.abs(xp.diff(ys, 2, axis=0)), posinf=0)
        place, element = divmod(int(bends.argmax()), bends.shape[1])
        start, end = places[place], places[place + 2]
        heights.append(float(bends[place, element]))
        if heights[-1] < heights[0] / 1000 or not heights[-1]:
            return False
    # Half floats make steps of any curve, but those follow each other closely.
    near = (start + end) / 2 + 4 * point.eps * (abs(start) + 1 / reach) * np.linspace(-1, 1, 9)
    around = [float(at(t)[element]) for t in near.tolist()]
    if max(around) - min(around) > 2.5 * heights[-1]:
        return False
    # A solver that stops at a tolerance has small jumps too, but is not flat between them.
    least = 1e-5 if (xp.diff(ys[:, element]) == 0).any() else 1e-3
    least = min(max(200 * point.eps, least), 0.03) * max(largest(ys[:, element]), 1e-2)
    return bool(least < min(heights[-3:]) > 0.8 * max(heights[-3:]))
