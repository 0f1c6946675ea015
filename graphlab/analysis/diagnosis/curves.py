"""Stretches of elementwise ops on one tensor, each taken as one curve.

`relu(z)`, `maximum(z, 0)` and `z * (z > 0)` are the same curve. It is known by its slope, which
is measured by sending ones back through it.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.autodiff.backward import accumulate
from graphlab.autodiff.dispatch import send_back
from graphlab.backends import xp
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array, on_host
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.ops.framework.kernel import compute
from graphlab.runtime.visits import ValueKey, tensor_of

FLAT = 0.01
"""A slope is flat below this share of the curve's steepest."""
_POSITIVE = np.logspace(-2, 2.5, 91)
_GRID = np.concatenate([-_POSITIVE[::-1], [0], _POSITIVE])
_LAYER_DEPTH = 16  # how many nodes before a curve its layer is looked for


class Plot(NamedTuple):
    """A curve at fixed points, on the host."""

    x: Array
    y: Array
    slope: Array


class Curve:
    def __init__(self, evidence: Evidence, root: ValueKey, end: ValueKey, steps: list[int]) -> None:
        self.evidence, self.root, self.end, self.steps = evidence, root, end, steps
        self.x = evidence.values[root]

    @cached_property
    def step(self) -> int:
        """That of the op which bends it, as far as one does."""
        bends = (Trait.CLAMPING, Trait.SATURATING, "Where")
        found = (step for step in self.steps if self.evidence.operation(step).is_a(*bends))
        return next(found, self.steps[-1])

    @property
    def node(self) -> Operation:
        return self.evidence.operation(self.step)

    def at(self, x: Array, end: ValueKey | None = None) -> tuple[Array, Array]:
        """The result and the slope at these numbers; or those of a value on the way."""
        evidence, end = self.evidence, self.end if end is None else end
        values = {tensor_of(self.root): x}
        nodes = [evidence.operation(step) for step in self.steps]
        for step, node in zip(self.steps, nodes, strict=True):
            for slot, key in evidence.inputs(step):
                if node.inputs[slot] not in values:  # a number, or an array of one number
                    values[node.inputs[slot]] = evidence.values[key].reshape(-1)[0, ...]
            given = [values[source] for source in node.inputs]
            values[node.outputs[0]] = compute(node, given, evidence.recording.backend, True)[0]
        y = values[tensor_of(end)]
        gradients = {tensor_of(end): xp.ones_like(y)}
        wanted = evidence.plan.route.tensors
        for node in reversed(nodes):
            rule, upstream = evidence.recording.rules.get(node), [gradients.get(node.outputs[0])]
            accumulate(gradients, node.inputs, send_back(rule, node, upstream, wanted, values))
        slope = gradients.get(tensor_of(self.root), xp.zeros_like(x))
        return y, xp.where(xp.isfinite(slope), slope, 0)

    @cached_property
    def plot(self) -> Plot:
        y, slope = self.at(xp.asarray(_GRID.astype(self.x.dtype)))
        y, slope = on_host(y).astype(float), on_host(slope).astype(float)
        kept = np.isfinite(y) | (np.abs(_GRID) < 10)  # far out, a formula may overflow
        return Plot(_GRID[kept], y[kept], slope[kept])

    @cached_property
    def steepest(self) -> float:
        return float(np.abs(self.plot.slope).max())

    @cached_property
    def is_s_shaped(self) -> bool:
        """Whether it goes from one level to another, and is steepest on the way."""
        x, y, slope = self.plot
        steep = x[np.abs(slope) > self.steepest / 2]
        if not (steep.size and np.isfinite(y).all() and y[0] != y[-1]):
            return False
        height = (np.interp((steep[0] + steep[-1]) / 2, x, y) - y[0]) / (y[-1] - y[0])
        levels_off = abs(y[0] - y[10]) + abs(y[-1] - y[-11]) < 0.02 * abs(y[-1] - y[0])
        return bool(levels_off and 0.2 < height < 0.8)

    @cached_property
    def off_below(self) -> float:
        """The slope up to which a unit is off. That of a GELU never quite gets to 0."""
        slope = np.abs(self.plot.slope)
        ends = sorted(slope[[0, -1]])
        is_ramp = ends[0] < 1e-6 * self.steepest and ends[1] > self.steepest / 2
        is_straight = is_ramp and max(slope[[10, -11]]) > self.steepest / 2
        return 1e-4 * self.steepest if is_straight else 0.0

    @property
    def can_be_off(self) -> bool:
        """Whether it has a flat part beside a sloping one, as a rectifier or a clamp has."""
        slope = np.abs(self.plot.slope)
        sloping = slope[slope > 0]
        has_corner = self.is_s_shaped and sloping.min() > FLAT * self.steepest
        is_ramp = self.off_below > 0 or (not slope[:50].any() and slope[-1] > 0)
        return bool(sloping.size and (has_corner or is_ramp))

    @cached_property
    def slope(self) -> Array:
        """At the recorded numbers."""
        return self.at(self.x)[1]

    def is_mostly_flat(self) -> bool:
        """A quick look at some of the elements."""
        some = self.x.reshape(-1)[:: self.x.size // 2048 | 1]
        return float((xp.abs(self.at(some)[1]) <= FLAT * self.steepest).mean()) > 0.7

    def pull(self) -> Array:
        """For each element in a flat end, how much the loss would gain if it left that."""
        x, _, slope = self.plot
        low, high = np.flatnonzero(
            np.abs(slope) > (0 if self.can_be_off else FLAT * self.steepest)
        )[[0, -1]]
        side = xp.where(self.x > (x[low] + x[high]) / 2, np.sign(slope[high]), -np.sign(slope[low]))
        return side * self.evidence.gradients[self.end]

    def unit_axis(self) -> int | None:
        """The channels of the convolution or the batch norm before it; else the last axis."""
        node, rank = self.node, int(self.x.ndim)
        for _ in range(_LAYER_DEPTH if rank else 0):
            if node.is_a("Conv", "ConvTranspose", "BatchNorm"):
                first = 1 if not node.attrs.get("channels_last", True) else -1
                same_rank = len(node.outputs[0].shape or range(rank)) == rank
                return int(node.attrs.get("axis", first) if same_rank else -1) % rank
            if node.is_a(Trait.MATRIX_PRODUCT, "Transpose", "SwapAxes"):
                return rank - 1
            if not (sources := [x for x in node.inputs if not x.operation.is_leaf]):
                break
            node = max(sources, key=lambda x: np.prod([n or 2 for n in x.shape or ()])).operation
        return rank - 1 if rank > 1 else None  # a vector with no layer behind it holds examples

    def units(self, axis: int) -> tuple[Array, Array]:
        """Which are on for some example; and which have had a number that is no NaN."""
        others = tuple(i for i in range(self.x.ndim) if i != axis)
        is_known = ~xp.isnan(self.x)
        is_on = is_known & (xp.abs(self.slope) > self.off_below)
        return is_on.any(axis=others), is_known.any(axis=others)


def curves_in(evidence: Evidence) -> Iterator[Curve]:
    """Those whose result has a gradient, and that follow graphlab's own rules."""
    roots: dict[ValueKey, ValueKey] = {}
    for step in range(len(evidence.visits)):
        if evidence.operation(step).definition.elementwise and evidence.outputs(step):
            (y,), operands = evidence.outputs(step), evidence.operands(step)
            found = {roots.get(x, x) for x in operands if not _is_one_number(evidence, x, roots)}
            root = found.pop() if len(found) == 1 else None
            if root is not None and root in evidence.gradients:
                roots |= (
                    {y: root} if evidence.values[root].shape == evidence.values[y].shape else {}
                )
    for end, root in roots.items():
        results = (y for step in evidence.uses(end) for y in evidence.outputs(step))
        is_end = end is evidence.loss or any(y not in roots for y in results)
        if is_end and end in evidence.gradients:
            inside = evidence.ancestors([end], roots.__contains__)
            steps = sorted(evidence.made_at[key] for key in inside)
            arrays = evidence.values[root], evidence.gradients[end]
            if (
                not any(map(is_unkept, arrays))
                and arrays[0].size
                and _bends(evidence, steps, roots)
            ):
                yield Curve(evidence, root, end, steps)


def _is_one_number(evidence: Evidence, key: ValueKey, roots: dict[ValueKey, ValueKey]) -> bool:
    value = evidence.values[key]
    if key in evidence.gradients or key in roots or is_unkept(value) or not value.size:
        return False
    is_filled = key not in evidence.made_at or evidence.made_by(key, "BroadcastLike", "BroadcastTo")
    return value.size == 1 or (is_filled and bool((value == value.reshape(-1)[0]).all()))


def _bends(evidence: Evidence, steps: list[int], roots: dict[ValueKey, ValueKey]) -> bool:
    nodes = [evidence.operation(step) for step in steps]
    rules = [evidence.recording.rules.get(node) for node in nodes]
    if not all(node.definition.builtin for node in nodes) or any(
        x and not x.builtin for x in rules
    ):
        return False
    curved = (
        step
        for step in steps
        if not evidence.operation(step).is_a(Trait.ADDITIVE, Trait.PASS_THROUGH)
    )
    return any(
        not evidence.operation(step).is_a("Mul", "StopGradient")
        or sum(x in roots or x in evidence.gradients for x in evidence.operands(step)) > 1
        for step in curved
    )
