"""The graph as it grows during a run, and the fair copy that is made of it afterwards.

Only then is it known which nodes were plumbing, where hooks belong, and what things are called.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from graphlab import ops
from graphlab.core.graph import Graph, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import Source
from graphlab.core.spec import CONST, PLACEHOLDER, VARIABLE, OpDefinition, OpSpec, Port
from graphlab.core.tensor_type import Array, TensorType

ALIAS = OpDefinition(OpSpec("Alias", (Port("x"),), (Port("y"),)), lambda x: x, lambda x: x)
"""Another tensor with the same numbers. It can have hooks of its own, and is not copied."""


@dataclass(eq=False)
class Place:
    """One call of a PyTorch function in the user's code."""

    module: Any
    source: Source
    function: str = ""
    frame: FrameType | None = None
    """Where its result may be assigned to a variable."""


class Insert(NamedTuple):
    """Nodes that stand between some tensors and all their uses."""

    after: Sequence[Output]
    build: Callable[[list[Output], Callable[[Output], Output]], Sequence[Output]]
    """From those tensors in the copy, and a way to find others there, to their stand-ins."""
    place: Place
    needs: Sequence[Output] = ()


class Draft:
    def __init__(self) -> None:
        self.graph = Graph()
        self.places: dict[Operation, Place] = {}
        self.names: dict[Operation, str] = {}
        self.inserts: list[Insert] = []
        self.frozen_until: dict[Output, int] = {}

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Say where the nodes of a `with` block come from."""
        first = self.graph.next_order
        try:
            yield
        finally:
            for operation in self.graph.added_since(first):
                self.places.setdefault(operation, place)

    def leaf(
        self, definition: OpDefinition, type_: TensorType, value: Array, place: Place
    ) -> Output:
        """A leaf that holds this very array."""
        operation = self.graph.add_operation(definition, (), {}, [type_], None)
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        output: Output = operation.outputs[0]
        self.graph.stored[output], self.places[operation] = value, place
        return output

    def thaw(self, x: Output) -> None:
        """Say that a leaf requires grad from now on, and so gets none from its uses so far."""
        if x.operation.definition in (PLACEHOLDER, VARIABLE):
            self.frozen_until[x] = self.graph.next_order

    def alias(self, x: Output) -> Output:
        return self.graph.add_operation(ALIAS, [x], {}, [x.tensor_type], None).outputs[0]  # type: ignore[no-any-return]

    def finalize(
        self,
        leaves: Mapping[Operation, str],
        wanted: Iterable[Output],
        scope_of: Callable[[Any], str],
    ) -> tuple[Graph, dict[Output, Output]]:
        """A graph of these named leaves and of what the wanted tensors need, and each draft
        tensor's counterpart in it."""
        roots = [output.operation for output in wanted]
        used = set(upstream(roots))
        inserts = [i for i in self.inserts if any(x.operation in used for x in i.after)]
        roots += [x.operation for insert in inserts for x in (*insert.after, *insert.needs)]
        kept = [operation for operation in upstream(roots) if operation not in leaves]
        copy = _Copy(self, inserts, scope_of)
        for operation, name in leaves.items():
            copy.add_leaf(operation, name)
        for operation in leaves:
            copy.insert_after(operation)
        groups = self._groups(kept, scope_of)
        scopes = {
            operation: scope_of(place.module) + groups.get(place, "")
            for operation in kept
            if (place := self.places[operation])
        }
        names = self._names(scopes, set(leaves.values()))
        for operation in kept:
            copy.add(operation, scopes[operation], names.get(operation))
            copy.insert_after(operation)
        return copy.graph, copy.counterparts

    def _names(self, scopes: Mapping[Operation, str], taken: set[str]) -> dict[Operation, str]:
        """As in tracing, the last of a name keeps it bare, unless a leaf has it."""
        namesakes = defaultdict(list)
        for operation, scope in scopes.items():
            if operation in self.names:
                namesakes[scope, self.names[operation]].append(operation)
        names = {}
        for (scope, name), operations in namesakes.items():
            names.update({operation: f"{name}_{i}" for i, operation in enumerate(operations, 1)})
            if scope + name not in taken:
                names[operations[-1]] = name
        return names

    def _groups(self, kept: list[Operation], scope_of: Callable[[Any], str]) -> dict[Place, str]:
        """A scope for each call that became several nodes, unless it is all its module does."""
        sizes = Counter(
            self.places[operation]
            for operation in kept
            if operation.definition is not ALIAS
            and (operation.definition is not CONST or operation in self.names)
        )
        calls = defaultdict(list)
        for place in sizes:
            calls[scope_of(place.module)].append(place)
        groups, uses = {}, Counter[str]()
        for scope, places in calls.items():
            for place in places:
                if sizes[place] > 1 and place.function and (len(places) > 1 or not scope):
                    count = uses[scope + place.function]
                    groups[place] = f"{place.function}_{count}/" if count else f"{place.function}/"
                    uses[scope + place.function] += 1
        return groups


class _Copy:
    def __init__(self, draft: Draft, inserts: list[Insert], scope_of: Callable[[Any], str]) -> None:
        self.draft, self.scope_of, self.graph = draft, scope_of, Graph()
        self.counterparts: dict[Output, Output] = {}
        """As later nodes see it: behind its hooks."""
        self.waiting = defaultdict(list)
        for insert in inserts:
            for x in insert.after:
                self.waiting[x.operation].append(insert)

    def add_leaf(self, operation: Operation, name: str) -> None:
        output = self._copy(operation, "", name)
        if operation.definition is PLACEHOLDER:
            self.graph._inputs.append(output)
        elif operation.definition is VARIABLE:
            self.graph._variables.append(output)

    def add(self, operation: Operation, scope: str, name: str | None) -> None:
        if operation.definition is ALIAS:
            with self.graph.building(scope=scope, source=self.draft.places[operation].source):
                self.counterparts[operation.outputs[0]] = self._inputs(operation)[0]
        else:
            self._copy(operation, scope, name)

    def _inputs(self, old: Operation) -> list[Output]:
        frozen = [old.order < self.draft.frozen_until.get(x, 0) for x in old.inputs]
        pairs = zip(map(self.counterparts.__getitem__, old.inputs), frozen, strict=True)
        return [ops.stop_gradient(x) if stops else x for x, stops in pairs]

    def _copy(self, old: Operation, scope: str, name: str | None) -> Output:
        with self.graph.building(scope=scope, source=self.draft.places[old].source):
            types = [y.tensor_type for y in old.outputs]
            new = self.graph.add_operation(
                old.definition, self._inputs(old), old.attrs, types, name
            )
        self.counterparts.update(zip(old.outputs, new.outputs, strict=True))
        if old.is_leaf:
            self.graph.stored[new.outputs[0]] = self.draft.graph.stored[old.outputs[0]]
        return new.outputs[0]  # type: ignore[no-any-return]

    def insert_after(self, operation: Operation) -> None:
        for insert in self.waiting.pop(operation, ()):
            if all(x.operation is operation or self._is_done(x) for x in insert.after):
                scope = self.scope_of(insert.place.module)
                with self.graph.building(scope=scope, source=insert.place.source):
                    before = [self.counterparts[x] for x in insert.after]
                    after = insert.build(before, self.counterparts.__getitem__)
                self.counterparts.update(zip(insert.after, after, strict=True))

    def _is_done(self, x: Output) -> bool:
        return x in self.counterparts and x.operation not in self.waiting
