"""Two implementations of one model, lined up by their values.

A tensor is paired if the other side has the same numbers. One that is not may only be written in
another way, and then something after it is paired again. So the two part where the unpaired
tensors begin that never rejoin. If all values rejoin, the same is done with the gradients.
"""

import importlib
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from graphlab import ops
from graphlab.analysis.comparison.likeness import (
    Index,
    Layout,
    best_layout,
    distance,
    factor_between,
)
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.source import Source
from graphlab.core.tensor_type import Array, is_float, on_host
from graphlab.core.traits import Trait
from graphlab.core.unkept import require_kept
from graphlab.debug.debugger import Debugger, ViewingDebugger
from graphlab.debug.step import Step
from graphlab.explain.summary import number
from graphlab.explain.tables import MAX_ROWS, Table, counted
from graphlab.runtime.visits import ValueKey, tensor_of

TOLERANCES = {"bfloat16": 4e-2, "float16": 5e-3, "float32": 1e-5, "float64": 1e-9}
"""Of values, by the shortest float that either side computes with."""
NEAR = 0.5
"""How far apart two tensors may be, and still be taken for the same quantity."""


class Side:
    def __init__(self, debugger: Debugger) -> None:
        self.debugger, self.evidence = debugger.twin(), Evidence(debugger)
        evidence = self.evidence
        require_kept(*evidence.values.values(), *evidence.gradients.values())
        if error := evidence.recording.error:
            raise error
        keys = dict.fromkeys(
            [
                *(
                    x
                    for i in range(len(evidence.visits))
                    for x in (*evidence.operands(i), *evidence.outputs(i))
                ),
                evidence.loss,
            ]
        )
        self.values = {
            x: on_host(v)
            for x in keys
            if (v := evidence.values.get(x)) is not None and is_float(v) and v.size
        }
        """In the order of their first use."""
        self.pairs: dict[ValueKey, list[ValueKey]] = {}

    def dtypes(self) -> set[str]:
        named = self.evidence.observed.dtypes.values() if self.evidence.observed else ()
        return {x.dtype.name for x in self.values.values() if x.ndim} | {*map(str, named)}

    def is_telling(self, key: ValueKey) -> bool:
        """Whether its having a twin says something. One number, or a constant, may by chance."""
        x = self.values.get(key)
        return (
            x is not None
            and bool(np.isfinite(x).any() and (x != x.flat[0]).any())
            and not np.isnan(x).all()
        )

    def lost(self, counts_scalars: bool) -> list[ValueKey]:
        """The computed values that are not paired, and lead to none that is."""
        evidence = self.evidence
        paired = [
            x
            for x in self.pairs
            if self.is_telling(x)
            or (counts_scalars and self.values[x].size == 1 and self.values[x].any())
        ]
        rejoining = set(evidence.ancestors(paired, lambda _: True))
        from_data = set(
            evidence.descendants(
                x
                for x in self.values
                if x not in evidence.made_at and (self.values[x].ndim or x in evidence.gradients)
            )
        )
        leading = {evidence.loss, *evidence.ancestors([evidence.loss], lambda _: True)}
        # What only moves a weight about tells nothing until the weight is used.
        own = (
            x
            for x in self.values
            if x in from_data and x in leading and evidence.behind(x) in evidence.made_at
        )
        return [x for x in own if x not in self.pairs and x not in rejoining]

    def gradient(self, key: ValueKey) -> Array | None:
        """Zeros where none arrives; None where none was asked for."""
        if key in self.evidence.gradients:
            return on_host(self.evidence.gradients[key])
        return (
            np.zeros_like(self.values[key])
            if tensor_of(key) in self.evidence.plan.route.tensors
            else None
        )


class Parting(NamedTuple):
    position: int
    """In b."""
    reason: str
    key: ValueKey
    twin: ValueKey | None = None
    arrays: tuple[Array, Array] | None = None
    """Of a and of b, laid out alike."""


class PortComparison:
    """Where two implementations part. Its members are those of b, unless they say otherwise."""

    def __init__(self, a: Debugger, b: Debugger, rtol: float | None) -> None:
        self._a, self._b = Side(a), Side(b)
        dtypes = self._a.dtypes() | self._b.dtypes()
        self._dtype = next((name for name in TOLERANCES if name in dtypes), "float64")
        self.tolerance = TOLERANCES[self._dtype] if rtol is None else rtol
        """Of values. Gradients, which have been through twice as many ops, get
        `gradient_tolerance`."""
        self.gradient_tolerance = self.tolerance * (10 if self.tolerance < 1e-3 else 3)
        self._layouts: dict[tuple[ValueKey, ValueKey], Layout] = {}
        self._pair()
        if not self._b.pairs:
            raise GraphError(
                "These debuggers hold different graphs, and have no tensor in common. Give both "
                "the same inputs and weights."
            )
        self._compared = 0
        self._parting = self._find()
        self.position = self._parting and self._parting.position
        """The position at which the first step that differs is just done; else None."""

    @property
    def first_step(self) -> Step | None:
        """The first step that differs; None if the two agree."""
        return (
            None if self.position is None else Step(self._b.evidence.recording, self.position - 1)
        )

    @property
    def source(self) -> Source | None:
        return self.first_step.operation.source if self.first_step else None

    @property
    def unpaired(self) -> tuple[list[Operation], list[Operation]]:
        """The nodes of a and of b whose values the other side does not have."""
        a, b = (
            list(
                dict.fromkeys(
                    tensor_of(x).operation
                    for x in side.values
                    if x not in side.pairs
                    and (x in side.evidence.made_at or side.values[x].size > 1)
                )
            )
            for side in (self._a, self._b)
        )
        return a, b

    def _pair(self) -> None:
        a, b, index = self._a, self._b, Index(self._a.values)
        for y, value in b.values.items():
            for x in index.near(value, self.tolerance):
                gap, layout = best_layout(a.values[x], value, self.tolerance)
                if gap <= self.tolerance:
                    b.pairs.setdefault(y, []).append(x)
                    a.pairs.setdefault(x, []).append(y)
                    self._layouts[x, y] = layout

    def _find(self) -> Parting | None:
        a, b = self._a, self._b
        ends = [side.values[side.evidence.loss] for side in (a, b)]
        is_fit = ends[0].size == ends[1].size and (
            ends[0].shape != ends[1].shape or distance(*ends) <= self.tolerance
        )
        agree = is_fit and best_layout(*ends)[0] <= self.tolerance
        backward = self._backward()
        if agree and not backward:
            return None
        # A small difference in the values may show only in the gradients.
        forward = self._forward(only_if_clear=agree)
        return forward or backward

    def _forward(self, only_if_clear: bool) -> Parting | None:
        a, b = self._a, self._b
        counts_scalars = self.tolerance < 1e-3 and not only_if_clear
        ours, theirs = a.lost(counts_scalars), b.lost(counts_scalars)
        near = self._near_pair(ours, theirs)
        if only_if_clear:
            is_clear = near and near[2] < 0.05 and _type(near[0]) == _type(near[1])
            if not is_clear:
                return None
        end = {y: i for i, y in enumerate(theirs)}[near[1]] if near else len(theirs)
        for y in theirs[: min(end, 64)]:  # an earlier one may be too far off to count as near
            if (x := next((x for x in ours[:64] if self._is_counterpart(x, y)), None)) is not None:
                return self._at_value(y, x)
        if near:
            return self._at_value(near[1], near[0], theirs[0])
        return self._at_value(
            theirs[0] if theirs else b.evidence.loss, ours[0] if ours else a.evidence.loss
        )

    def _near_pair(
        self, ours: list[ValueKey], theirs: list[ValueKey]
    ) -> tuple[ValueKey, ValueKey, float] | None:
        """The first two that are each other's nearest."""
        sides = [
            {x: side.values[x] for x in keys if side.is_telling(x)}
            for side, keys in ((self._a, ours), (self._b, theirs))
        ]
        indices = [Index(side) for side in sides]

        def nearest(value: Array, among: int) -> tuple[float, Any]:
            gaps = [
                (best_layout(sides[among][x], value)[0], x)
                for x in indices[among].near(value, NEAR, 8)
            ]
            return min(gaps, key=lambda pair: pair[0], default=(math.inf, None))

        for y, value in sides[1].items():
            gap, x = nearest(value, 0)
            if gap <= NEAR and gap <= 1.001 * nearest(sides[0][x], 1)[0]:
                return x, y, gap
        return None

    def _is_counterpart(self, x: ValueKey, y: ValueKey) -> bool:
        """It is a multiple of the other; or the same op makes it, from a tensor that is paired."""
        a, b = self._a, self._b
        if a.values[x].size != b.values[y].size:
            return False
        if b.is_telling(y) and factor_between(a.values[x], b.values[y], 10 * self.tolerance):
            return True
        given = a.evidence.operands(a.evidence.made_at[x])
        twins = {
            twin
            for z in b.evidence.operands(b.evidence.made_at[y])
            if b.is_telling(z)
            for twin in b.pairs.get(z, ())
        }
        return _type(x) == _type(y) and not twins.isdisjoint(given)

    def _at_value(self, y: ValueKey, x: ValueKey, start: ValueKey | None = None) -> Parting:
        a, b, arrays = self._a, self._b, None
        other = tensor_of(x).operation.describe()
        reason = f"a has no such value. Its first without a twin is {other}"
        if a.values[x].size == b.values[y].size:
            layout = best_layout(a.values[x], b.values[y])[1]
            arrays = layout(a.values[x]), b.values[y]
            reason = f"it {_how_far(*arrays, self.tolerance)} a's {other}"
        step = b.evidence.made_at.get(y, 0)
        given = (b.evidence.behind(z) for z in b.evidence.operands(step))
        if odd := [
            z for z in given if z not in b.evidence.made_at and b.is_telling(z) and z not in b.pairs
        ]:
            reason += f". a has nothing like its input {tensor_of(odd[0]).label!r}"
        if (
            start is not None
            and (first := tensor_of(start).operation).source != tensor_of(y).operation.source
        ):
            reason += (
                f". The cause may lie as early as {first.describe()}, from where a has no twins"
            )
        if lines := self._last_shared(y if start is None else start):
            where = " and ".join(sorted(map(str, lines)))
            reason += f". The last numbers that they share, in any layout, come from {where}"
        return Parting(step + 1, reason, y, x, arrays)

    def _last_shared(self, y: ValueKey) -> set[Source]:
        """The other lines that made or rearranged its inputs. An op that b has left out, or a
        wrong layout, shows only in the step after it."""
        b, evidence = self._b, self._b.evidence
        given = evidence.operands(evidence.made_at.get(y, 0))
        shared = [z for z in given if z in b.pairs and b.is_telling(z)]
        twins = {x for z in shared for x in b.pairs[z]}

        def is_alike(z: ValueKey) -> bool:
            return not twins.isdisjoint(b.pairs.get(z, ()))

        alike = filter(is_alike, [*shared, *evidence.ancestors(shared, is_alike)])
        lines = {tensor_of(z).operation.source for z in alike if z in evidence.made_at}
        return lines - {tensor_of(y).operation.source}

    @cached_property
    def _noise(self) -> float:
        """A gradient that is 0 by design is rounding error of about this size."""
        evidence = self._b.evidence
        norms = [evidence.gradient_norm(x) for x in evidence.parameters]
        return self.tolerance / 10 * max(filter(math.isfinite, norms), default=0)

    def _gradient_pairs(self, y: ValueKey) -> Iterable[tuple[ValueKey, Array, Array]]:
        a, b = self._a, self._b
        is_leaf = y not in b.evidence.made_at
        twins = [x for x in b.pairs.get(y, ()) if (x not in a.evidence.made_at) == is_leaf]
        if (is_leaf or b.is_telling(y)) and (theirs := b.gradient(y)) is not None:
            for x in twins:
                if (ours := a.gradient(x)) is not None:
                    # Equal elements, as in a weight of zeros, do not tell the layout.
                    yield (
                        x,
                        (self._layouts[x, y] if b.is_telling(y) else best_layout(ours, theirs)[1])(
                            ours
                        ),
                        theirs,
                    )

    def _backward(self) -> Parting | None:
        evidence, good, bad = self._b.evidence, set[ValueKey](), {}
        for y in self._b.pairs:
            pairs = list(self._gradient_pairs(y))
            if any(self._agree(ours, theirs) for _, ours, theirs in pairs):
                good.add(y)
            elif pairs:
                bad[y] = min(pairs, key=lambda pair: distance(*pair[1:]))
        self._compared = len(good) + len(bad)
        ends = [y for y in bad if y not in evidence.made_at]
        # Where a weight has no twin, as when three are joined into one, the last tensor stands in.
        before = set(evidence.descendants(x for x in (*good, *bad) if x not in evidence.made_at))
        ends += [y for y in bad if y not in before][:1]
        harmed = [
            y
            for y in dict.fromkeys([*ends, *evidence.descendants(ends, lambda x: x not in good)])
            if y in bad
        ]
        if not harmed:
            return None
        y = max(harmed, key=lambda key: max(evidence.users[key], default=0))
        x, ours, theirs = bad[y]
        step = self._sender(y, good)
        how, twin = _how_far(ours, theirs, self.gradient_tolerance), tensor_of(x).operation
        reason = f"the gradient of {tensor_of(y).label!r} {how} that of a's {twin.describe()}"
        return Parting(evidence.backward.get(step, step) + 1, reason, y, x, (ours, theirs))

    def _agree(self, ours: Array, theirs: Array) -> bool:
        with np.errstate(all="ignore"):
            is_noise = np.linalg.norm((theirs - ours).astype(float).ravel()) <= self._noise
        return bool(is_noise or distance(ours, theirs) <= self.gradient_tolerance)

    def _sender(self, y: ValueKey, good: set[ValueKey]) -> int:
        """Of the steps between a wrong gradient and the right ones, the likeliest to be at
        fault."""
        evidence = self._b.evidence
        steps = evidence.uses(
            *dict.fromkeys([y, *evidence.descendants([y], lambda x: x not in good)])
        )

        def is_unusual(step: int) -> bool:
            node = evidence.operation(step)
            rule = evidence.recording.rules.get(node)
            is_own = not node.definition.builtin and not node.type.startswith(("Aten", "Jax"))
            return node.is_a("StopGradient") or is_own or bool(rule and rule.name != "default")

        direct = (
            [step for step in evidence.uses(y) if step in evidence.backward]
            or evidence.uses(y)
            or [0]
        )
        return max(filter(is_unusual, steps), default=max(direct))

    def _headline(self) -> str:
        paired = counted(len(self._b.pairs), "tensor")
        basis = (
            f"Values may differ by {number(self.tolerance)} of their norm and gradients by "
            f"{number(self.gradient_tolerance)}; the shortest float is {self._dtype}. Of b, "
            f"{paired} have a twin in a, and {counted(self._compared, 'gradient')} could be "
            "compared."
        )
        if not (step := self.first_step) or not self._parting:
            return f"They agree. {basis}"
        where = f"{step.phase} {step.operation.describe()}"
        return f"They part at step {self.position}, {where}: {self._parting.reason}. {basis}"

    def _table(self) -> Table:
        rows = [
            (name, node.label, f"{node.source}  {node.source.text}")
            for name, nodes in zip("ab", self.unpaired, strict=True)
            for node in nodes[: MAX_ROWS // 2]
        ]
        return Table(
            self._headline(), ["only in", "node", "line"], rows, sum(map(len, self.unpaired))
        )

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def explore(self) -> Any:
        """Both graphs side by side, at the place where they part; and below them the difference."""
        return importlib.import_module("graphlab_widgets.side_by_side").side_by_side(
            self._headline(), self._places(), self._difference()
        )

    def _places(self) -> list[tuple[Debugger, str | None]]:
        """A debugger for each side, at the place where they part, and the node to look at."""
        a, b, parting, step = (
            self._a.debugger.twin(),
            self._b.debugger.twin(),
            self._parting,
            self.first_step,
        )
        a.run()
        b.run()
        if not parting or not step or parting.twin is None:
            return [(a, None), (b, None)]
        evidence, twin = self._a.evidence, tensor_of(parting.twin).operation
        b.seek(parting.position)
        if step.phase == "forward":
            a.seek(evidence.made_at.get(parting.twin, 0) + 1)
        elif sending := [i for i in evidence.uses(parting.twin) if i in evidence.backward]:
            a.seek(evidence.backward[sending[0]] + 1)
            twin = evidence.operation(sending[0])
        return [(a, twin.name), (b, step.operation.name)]

    def _difference(self) -> Debugger | None:
        if not (self._parting and self._parting.arrays):
            return None
        graph = Graph()
        a, b = (
            graph.constant(x, name=name) for x, name in zip(self._parting.arrays, "ab", strict=True)
        )
        difference = ops.subtract(b, a, name="difference")
        return ViewingDebugger(graph, ops.argmax(abs(difference), name="largest_at"))


def _type(key: ValueKey) -> str:
    node = tensor_of(key).operation
    return "a product" if node.is_a(Trait.MATRIX_PRODUCT) else node.type


def _how_far(a: Array, b: Array, tolerance: float) -> str:
    if (gap := distance(a, b)) == math.inf:
        return "has NaN or inf in other places than"
    if a.size > 1 and (factor := factor_between(a, b, 10 * tolerance)):
        return f"is {factor:.6g} times"
    return f"differs by {100 * gap:.3g}% from"
