"""What differs between two recordings, and where the difference begins."""

from __future__ import annotations

import math
import numbers
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

from graphlab.analysis.comparison.matching import (
    have_one_structure,
    matching,
    relative_change,
)
from graphlab.analysis.comparison.ports import PortComparison
from graphlab.backends import get_backend
from graphlab.core.errors import GraphError, unknown_name
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.debug.step import Step
from graphlab.explain.summary import gradient_text, number, summarize, value_text
from graphlab.explain.tables import MAX_ROWS, Table, counted
from graphlab.runtime.visits import ValueKey, tensor_of

Pair = tuple[Array | None, Array | None]


def compare(
    a: Debugger | Graph, b: Debugger | Graph, /, *, rtol: float = 0.0
) -> Comparison | PortComparison:
    """Each node's change from one debugger to another, and the first step at which they differ.

    They hold the same graph, or two traces of one function, under other rules or inputs. Or they
    hold two implementations, which are then lined up by their values. Whole recordings are
    compared, wherever the positions are.

    Args:
        rtol: A change up to this counts as none, as between float32 and float64. For two
            implementations, 0 stands for their rounding error.
    """
    a, b = (Debugger(x) if isinstance(x, Graph) else x for x in (a, b))
    for given in (a, b):
        if not isinstance(given, Debugger):
            raise GraphError(
                f"compare takes two debuggers, not a {type(given).__name__}. An explorer has one "
                "as .debugger, and gl.Debugger(graph, feeds=..., rules=...) makes one."
            )
    if not (isinstance(rtol, numbers.Real) and 0 <= rtol < 1):
        raise GraphError(f"rtol is a number from 0 to below 1, not {rtol!r}.")
    ours, theirs = a.recording(), b.recording()
    if not have_one_structure(ours, theirs):
        return PortComparison(a, b, rtol or None)
    return Comparison(ours, theirs, rtol)


@dataclass(frozen=True)
class Change:
    """Of one node's outputs, as ‖b − a‖ / max(‖a‖, ‖b‖): 0 for none, 1 where one side has
    nothing, 2 for a flipped sign, and inf where the shapes or the NaNs and infs differ."""

    operation: Operation
    """The node in b, or in a if b lacks it."""
    value: float
    gradient: float

    @property
    def changed(self) -> bool:
        return bool(self.value or self.gradient)


class Comparison(Sequence[Change]):
    """A `Change` per node, in creation order; also found by the node's name."""

    def __init__(self, a: Recording, b: Recording, rtol: float = 0.0) -> None:
        self._a, self._b, self._rtol = a, b, rtol
        self._in_b = matching(a, b)
        self._in_a = {twin: node for node, twin in self._in_b.items()}
        self._values = self._paired(a.values, b.values)
        self._gradients = self._paired(a.gradients, b.gradients)
        only_in_a = [node for node in a.plan.operations if node not in self._in_b]
        # What only one side differentiates by has not changed.
        unasked = {self._in_b.get(y.operation) for y in a.plan.route.tensors}
        unasked ^= {y.operation for y in b.plan.route.tensors}
        self._changes = [
            Change(
                node,
                self._change(self._values[node].values()),
                0.0 if node in unasked else self._change(self._gradients[node].values()),
            )
            for node in (*b.plan.operations, *only_in_a)
        ]
        self._by_name = {change.operation.label: change for change in reversed(self._changes)}
        self.position, self._reason = self._first_difference()
        """The position in b at which the first step that differs is just done; else None."""

    @property
    def first_step(self) -> Step | None:
        """The first of b's steps that differs from a's; None if none does."""
        return None if self.position is None else Step(self._b, self.position - 1)

    @property
    def changed(self) -> list[Change]:
        return [change for change in self._changes if change.changed]

    def __len__(self) -> int:
        return len(self._changes)

    def __iter__(self) -> Iterator[Change]:
        return iter(self._changes)

    @overload
    def __getitem__(self, key: int | str | Operation | Output) -> Change: ...
    @overload
    def __getitem__(self, key: slice) -> list[Change]: ...
    def __getitem__(self, key: Any) -> Change | list[Change]:
        if isinstance(key, Output | Operation):
            node = key if isinstance(key, Operation) else key.operation
            key = self._in_b.get(node, node).label
        if not isinstance(key, str):
            return self._changes[key]  # type: ignore[no-any-return]
        if key not in self._by_name:
            raise unknown_name("node", key, self._by_name)
        return self._by_name[key]

    def _paired(
        self, in_a: Mapping[Any, Array], in_b: Mapping[Any, Array]
    ) -> dict[Operation, dict[Any, Pair]]:
        """Each node's arrays on both sides, by output and iteration."""
        pairs: dict[Operation, dict[Any, Pair]] = defaultdict(dict)
        for key, array in in_a.items():
            node = tensor_of(key).operation
            pairs[self._in_b.get(node, node)][_place(key)] = array, None
        for key, array in in_b.items():
            own = pairs[tensor_of(key).operation]
            own[_place(key)] = own.get(_place(key), (None, None))[0], array
        return pairs

    def _change(self, pairs: Iterable[Pair]) -> float:
        backend = self._a.backend if self._a.backend is self._b.backend else get_backend("numpy")
        with backend.computing():
            change = relative_change(
                [x if x is None else backend.asarray(x) for x in pair] for pair in pairs
            )
        return change if change > self._rtol else 0.0

    def _first_difference(self) -> tuple[int | None, str]:
        a, b = self._a, self._b
        ours, theirs = (
            [i for i in range(len(side.steps)) if self._counts(side, other, i)]
            for side, other in ((a, b), (b, a))
        )
        for i, j in zip(ours, theirs, strict=False):
            if reason := self._why_steps_differ(i, j):
                return j + 1, reason
            if i >= a.completed:
                return None, ""
        if len(ours) != len(theirs):
            return theirs[min(len(ours), len(theirs) - 1)] + 1 if theirs else None, "one ends here"
        return None, ""

    def _counts(self, side: Recording, other: Recording, index: int) -> bool:
        """Not a step that one side lacks merely for its wrt, or for being made earlier."""
        node = side.steps[index].operation
        if side.plan.graph is other.plan.graph and node not in other.plan.shown:
            return False
        twin = self._in_b.get(node) if side is self._a else self._in_a.get(node)
        return index < side.forward.length or twin is None or twin in other.rules

    def _why_steps_differ(self, i: int, j: int) -> str:
        a, b = self._a, self._b
        ours, theirs = a.steps[i], b.steps[j]
        node, forward = theirs.operation, j < b.forward.length
        here = self._in_b.get(ours.operation), ours.iteration, i < a.forward.length
        if here != (node, theirs.iteration, forward):
            return f"a takes another path, to {ours.operation.label!r}"
        if i >= a.completed or j >= b.completed:
            name, side = ("a", a) if i >= a.completed else ("b", b)
            same = i >= a.completed and j >= b.completed and str(a.error) == str(b.error)
            return "" if same else f"it fails in {name}. {str(side.error).rstrip('.')}"
        if forward:
            pairs = [self._values[node].get(_place(key), (None, None)) for key in theirs.outputs]
            if not self._change(pairs):
                return ""
            given = [x.label for x in node.inputs if self[x].value]
            return f"its input {given[0]!r} differs" if given else "it gives another value"
        sent = zip(a.contributions(i), b.contributions(j), strict=True)
        slots = zip(ours.operation.inputs, node.inputs, sent, strict=True)
        asked = a.plan.route.tensors, b.plan.route.tensors
        if not self._change(pair for x, y, pair in slots if x in asked[0] and y in asked[1]):
            return ""
        rules = a.rules[ours.operation], b.rules[node]
        before, after = (rule and rule.name for rule in rules)
        if before != after:
            return f"rule {after!r} sends another gradient than {before!r}"
        return "it sends another gradient"

    def _headline(self) -> str:
        if self._a is self._b:
            return "Both are one debugger. To compare with how it was, make a second Debugger."
        count = len(self.changed)
        nodes = f"{count:,} of {counted(len(self), 'node')}" if count else "No node"
        if not (step := self.first_step):
            return f"{nodes} changed."
        turn = f", iteration {', '.join(map(str, step.iteration))}" if step.iteration else ""
        where = f"{step.phase} {step.operation.describe()}{turn}"
        return f"They part at step {self.position}, {where}: {self._reason}. {nodes} changed."

    def _table(self) -> Table:
        def cells(size: float, pairs: Mapping[Any, Pair], text: Any) -> tuple[str, str]:
            if not size:
                return "", ""
            pair = next((p for p in pairs.values() if self._change([p])), (None, None))
            before, after = ("none" if x is None else text(summarize(x)) for x in pair)
            share = f"{number(float(f'{100 * size:.3g}'))}%" if size < math.inf else "in kind"
            return f"{before} → {after}", share

        # Follow the change as it spreads: values forward, gradients backward.
        changed = [c for c in self if c.value]
        changed += [c for c in self[::-1] if c.gradient and not c.value]
        rows = [
            (
                change.operation.label,
                *cells(change.value, self._values[change.operation], value_text),
                *cells(change.gradient, self._gradients[change.operation], gradient_text),
            )
            for change in changed[:MAX_ROWS]
        ]
        columns = "node", "value", "change", "gradient", "change"
        used = [i for i in range(len(columns)) if any(row[i] for row in rows)]
        rows_used = [[row[i] for i in used] for row in rows]
        return Table(self._headline(), [columns[i] for i in used], rows_used, len(changed))

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def _place(key: ValueKey) -> tuple[int, tuple[int, ...]]:
    return tensor_of(key).index, key[1] if isinstance(key, tuple) else ()
