"""Rules that differ from the derivative on purpose, and have no way to declare it."""

import numpy as np

from graphlab.core.operation import Operation
from graphlab.debug.checking.point import Point


def by_design(operation: Operation) -> str | None:
    """Why the default rule of one of our ops is not its derivative."""
    if operation._is("StopGradient"):
        return "It stops the gradient on purpose."
    if operation._is("Overwrite"):
        return "PyTorch does not see this write, and sends the gradient to the old value."
    return None


def excuse(point: Point, rng: np.random.Generator) -> str | None:
    """Why an op's default rule, which disagrees with the differences, is taken to mean it."""
    operation, definition = point.operation, point.operation._definition
    if operation._is("CrossEntropy") and operation._attrs["convention"] == "tensorflow":
        return "TensorFlow's rule takes it for granted that the labels sum to 1, and these do not."
    if definition.builtin:
        return None
    if definition.foreign and definition.spec.name.startswith("Aten"):
        return "PyTorch's own rule is not the plain derivative here, as for a symmetric matrix."
    if _is_identity(point, rng):
        return "The op returns its input, so it is taken to be there to change the gradient."
    if _jumps(point, rng):
        return "The op moves in steps, so its rule is taken for an estimator, as straight-through."
    return None


def _is_identity(point: Point, rng: np.random.Generator) -> bool:
    """Here and far away, since a ReLU too returns what is positive."""
    for tensor, x in point.x.items():
        if np.array_equal(x.ravel(), point.y):
            far = 10 * (np.abs(x).max() + 1) * rng.uniform(0.5, 1, x.shape)
            moved = [(point.forward({tensor: move}), x + move) for move in (far, -far)]
            return all(np.allclose(y, given.ravel(), 2 * point.eps, 0) for y, given in moved)
    return False


def _jumps(point: Point, rng: np.random.Generator) -> bool:
    """Halve a long way again and again, keeping the half in which the results change more. A
    jump keeps its height; a slope's change shrinks, and a pole's grows."""
    way = {
        tensor: (np.abs(x[np.isfinite(x)]).max(initial=0) + 1) * rng.uniform(1, 2, x.shape)
        for tensor, x in point.x.items()
    }
    way = {tensor: v * rng.choice([-1, 1], v.shape) for tensor, v in way.items()}
    ends = [(t, point.forward({x: t * v for x, v in way.items()})) for t in (-1.0, 1.0)]
    watched = np.nan_to_num(np.abs(ends[1][1] - ends[0][1]), posinf=0).argmax()
    (a, at_a), (b, at_b) = ((t, y[watched]) for t, y in ends)
    whole, heights = max(abs(at_a), abs(at_b)), []
    for _ in range(24):
        middle = 0.49 * a + 0.51 * b
        at_middle = point.forward({x: middle * v for x, v in way.items()})[watched]
        if abs(at_middle - at_a) > abs(at_b - at_middle):
            b, at_b = middle, at_middle
        else:
            a, at_a = middle, at_middle
        heights.append(abs(at_b - at_a))
    rounding = min(200 * point.eps, 0.03) * whole
    return bool(heights[-1] > rounding and 0.7 < heights[-1] / heights[-6] < 1.4)
