"""The true gradients of a loss, and the usual ways to miss one."""

import itertools
from typing import NamedTuple

import numpy as np

from graphlab.analysis.comparison.likeness import distance, factor_between
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.core.tensor_type import Array, is_float, on_host
from graphlab.runtime.visits import tensor_of


class Truth(NamedTuple):
    name: str
    gradient: Array
    is_part: bool = False
    """Whether it is what one of several uses sends."""
    factor: float = 1


class Truths:
    def __init__(self, loss: Evidence) -> None:
        self._loss = loss
        self._forward = [on_host(x) for x in loss.values.values() if is_float(x)]
        # Of tensors that have the same gradient, one that the user has named reads best.
        keys = sorted(loss.gradients, key=lambda key: not tensor_of(key).operation.named)
        self._all = [Truth(tensor_of(key).label, on_host(loss.gradients[key])) for key in keys]
        for step in loss.backward:
            for slot, key in loss.inputs(step):
                if (sent := loss.sent(step)[slot]) is not None and sent is not loss.gradients.get(
                    key
                ):
                    self._all.append(Truth(tensor_of(key).label, on_host(sent), True))
        sizes = {x.dtype.itemsize for x in self._forward if x.ndim} or {8}
        self.tolerance = {2: 2e-2, 4: 1e-4}.get(min(sizes), 1e-6)
        self._lengths = {n for x in self._forward for n in (*x.shape, x.size) if n > 1}
        norms = [loss.gradient_norm(x) for x in loss.parameters]
        self._noise = 1e-3 * self.tolerance * max(filter(np.isfinite, norms), default=0)

    def _of(self, name: str) -> Truth:
        x = self._loss.graph[name]
        return Truth(
            name, on_host(self._loss.gradients.get(x, np.zeros_like(self._loss.values[x])))
        )

    def _same(self, a: Array, b: Array) -> bool:
        return a.size == b.size and distance(a, b) <= self.tolerance

    def is_gradient_of(self, name: str, x: Array) -> bool:
        true = self._of(name).gradient
        if x.shape != true.shape or x.dtype.kind not in "fiu" or not np.isfinite(x).all():
            return False
        return self._same(x, true) or bool(np.linalg.norm(x - true) <= self._noise)

    def is_forward(self, x: Array) -> bool:
        return any(self._same(x, y) or self._same(x.T, y) for y in self._forward)

    def find(self, x: Array) -> Truth | None:
        return next((t for t in self._all if x.any() and self._same(x, t.gradient)), None)

    def multiple(self, x: Array, among: list[Truth] | None = None) -> Truth | None:
        """Any one number is a multiple of any other, so that must be a likely one."""
        found = []
        for truth in among or self._all:
            factor = truth.gradient.size == x.size and factor_between(
                truth.gradient, x, self.tolerance
            )
            is_telling = x.size > 1 and (np.ptp(x) > 0 or among)
            if factor and (is_telling or self._is_likely(factor)):
                found.append(truth._replace(factor=factor))
        return min(
            found, key=lambda t: (abs(np.log(abs(t.factor))).round(3), t.factor < 0), default=None
        )

    def _is_likely(self, factor: float) -> bool:
        return any(
            np.isclose([abs(factor), 1 / abs(factor)], n, self.tolerance).any()
            for n in (1, 2, *self._lengths)
        )

    def shaped_like(self, x: Array) -> list[Truth]:
        return [t for t in self._all if t.gradient.shape == x.shape and not t.is_part]

    def slip(self, x: Array, among: list[Truth] | None = None) -> str | None:
        """How these numbers come of a true gradient, if it is by a usual mistake."""
        if (truth := self.multiple(x, among)) and not np.isclose(truth.factor, 1, self.tolerance):
            return self._of_factor(truth)
        for truth in among or ():
            true = truth.gradient
            if x.shape == true.shape[::-1] and x.ndim > 1 and self._same(x.T, true):
                return f"This is the transpose of the gradient of {truth.name}."
            if self._same(x, true):
                return f"This has the shape {x.shape}, and {truth.name} has {true.shape}."
            for axes in (
                axes for n in range(x.ndim) for axes in itertools.combinations(range(x.ndim), n + 1)
            ):
                if x.size > true.size and self._same(x.sum(axes), true):
                    return (
                        f"A sum is missing: over axis {', '.join(map(str, axes))}, along which "
                        f"{truth.name} was broadcast."
                    )
        return None

    def _of_factor(self, truth: Truth) -> str:
        size, whose = abs(truth.factor), f"the gradient of {truth.name}"
        if np.isclose(size, 1, self.tolerance):
            return f"The sign is wrong: this is minus {whose}."
        count, how = (size, "times") if size > 1 else (1 / size, "divided by")
        said = f"This is {whose} {how} {np.copysign(count, truth.factor):.4g}."
        if not any(np.isclose(count, n, self.tolerance) for n in self._lengths):
            return f"{said} A constant factor is wrong."
        slip = "Is a mean's division missing?" if size > 1 else "Is a mean taken in place of a sum?"
        return f"{said} That factor is the batch size, or the size of another axis. {slip}"

    def about_result(self, name: str, x: Array, only_slips: bool = False) -> str:
        truth = self._of(name)
        if said := self.slip(x, [truth]):
            return said
        if (other := self.find(x)) and other.name == name:
            return (
                f"This is only a part of the gradient of {name}, which is used more than once. "
                "Add up what each use sends."
            )
        if other:
            return (
                f"This is the gradient of {other.name}, not of {name}. Is a step missing, or the "
                "order of the results wrong?"
            )
        if only_slips:
            return ""
        if x.shape != truth.gradient.shape:
            return (
                f"The gradient of {name} must have the shape {truth.gradient.shape}, not "
                f"{x.shape}. Is a sum over the wrong axis?"
            )
        return (
            f"This is not the gradient of {name}: {_how_far(x, truth)} Check the local derivatives "
            "that lead here."
        )

    def about_guess(self, x: Array) -> str:
        truth = min(self.shaped_like(x), key=lambda t: distance(x, t.gradient))
        return (
            f"This is no gradient of the loss. The nearest is that of {truth.name}: "
            f"{_how_far(x, truth)} Check the local derivative."
        )


def _how_far(x: Array, truth: Truth) -> str:
    index = np.unravel_index(np.argmax(np.abs(x - truth.gradient)), x.shape)
    where = f"at {list(map(int, index))} " if index else ""
    return f"{where}it has {x[index]:.4g}, and should have {truth.gradient[index]:.4g}."
