"""The graph as it grows during a run, and the final graph that is copied from it afterwards.

Only then is it known which nodes are unused, where hooks belong, and what things are called.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

from graphlab import ops
from graphlab.core.graph import Graph, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import Source
from graphlab.core.spec import CONST, PLACEHOLDER, VARIABLE, OpDefinition, OpSpec, Port
from graphlab.core.tensor_type import TensorType
from graphlab.interop.common.builder import GraphBuilder

ScopeOf = Callable[[Any], str]
"""From a module to the scope of its nodes."""
ALIAS = OpDefinition(OpSpec("Alias", (Port("x"),), (Port("y"),)), lambda x: x, lambda x: x)
"""Another tensor with the same numbers. It can have hooks of its own, and is not copied."""


@dataclass(eq=False)
class CallSite:
    """One call of a PyTorch function in the user's code."""

    module: Any
    source: Source
    function: str = ""
    frame: FrameType | None = None
    """Where its result may be assigned to a variable."""


class Insertion(NamedTuple):
    """Nodes that stand between some tensors and all their uses."""

    after: Sequence[Output]
    build: Callable[[list[Output], Callable[[Output], Output]], Sequence[Output]]
    """From those tensors in the copy, and a way to find others there, to their replacements."""
    site: CallSite
    needs: Sequence[Output] = ()


class RawGraph(GraphBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.graph.context.source = Source("", 0)  # each node's line is that of its site
        self.sites: dict[Operation, CallSite] = {}
        self.names: dict[Operation, str] = {}
        self.inserts: list[Insertion] = []
        self.frozen_until: dict[Output, int] = {}
        self.closed: dict[OpDefinition, Callable[[], Graph]] = {}
        """Fused ops, each with a way to the graph of its steps."""

    @contextmanager
    def at(self, site: CallSite) -> Iterator[None]:
        """Say where the nodes of a `with` block come from."""
        first = self.graph.next_order
        try:
            yield
        finally:
            for operation in self.graph.added_since(first) if self.graph.next_order > first else ():
                self.sites.setdefault(operation, site)

    def add(self, definition: OpDefinition, inputs: Any, attrs: Any, type_: TensorType) -> Any:
        return self.graph.add_operation(definition, inputs, attrs, [type_], None).outputs[0]

    def leaf(self, kind: OpDefinition, type_: TensorType, site: CallSite) -> Output:
        """Its value is the observer's to keep."""
        output = self.graph.add_leaf(kind, None, type_, None)
        self.sites[output.operation] = site
        return output

    def unfreeze(self, x: Output) -> None:
        """Say that a leaf requires grad from now on, and so gets none from its uses so far."""
        if x.operation.definition in (PLACEHOLDER, VARIABLE):
            self.frozen_until[x] = self.graph.next_order

    def origin(self, x: Output) -> Output:
        """The tensor that it is an alias of, or itself."""
        while x.operation.definition is ALIAS:
            x = x.operation.inputs[0]
        return x

    def alias(self, x: Output) -> Any:
        return self.add(ALIAS, [x], {}, x.tensor_type)

    def needed_for(self, wanted: Iterable[Output]) -> tuple[list[Operation], list[Insertion]]:
        """What these tensors are computed from, the hooks on that, and what those read."""
        roots = [output.operation for output in wanted]
        used = set(upstream(roots))
        inserts = [i for i in self.inserts if any(x.operation in used for x in i.after)]
        roots += [x.operation for insert in inserts for x in (*insert.after, *insert.needs)]
        return upstream(roots), inserts

    def finalize(
        self, leaves: Mapping[Operation, str], wanted: Iterable[Output], scope_of: ScopeOf
    ) -> "FinalGraph":
        """A graph of these named leaves and of what the wanted tensors need."""
        nodes, inserts = self.needed_for(wanted)
        kept = [operation for operation in nodes if operation not in leaves]
        copy = FinalGraph(self, inserts, scope_of)
        for operation, name in leaves.items():
            copy.add(operation, "", name)
        made = copy.graph.operations
        inputs = [node.outputs[0] for node in made if node.definition is PLACEHOLDER]
        copy.graph.list_leaves(inputs, [x.outputs[0] for x in made if x.definition is VARIABLE])
        for operation in leaves:
            copy.insert_after(operation)
        groups = self._groups(kept, scope_of)
        sites = {operation: self.sites[operation] for operation in kept}
        scopes = {node: scope_of(at.module) + groups.get(at, "") for node, at in sites.items()}
        names = self._names(scopes, set(leaves.values()))
        for operation in kept:
            copy.add(operation, scopes[operation], names.get(operation))
            copy.insert_after(operation)
        return copy

    def _names(self, scopes: Mapping[Operation, str], taken: set[str]) -> dict[Operation, str]:
        """As in tracing, the last of a name keeps it bare, unless a leaf has it."""
        by_name = defaultdict(list)
        for operation, scope in scopes.items():
            if operation in self.names:
                by_name[scope, self.names[operation]].append(operation)
        names = {}
        for (scope, name), operations in by_name.items():
            names.update({operation: f"{name}_{i}" for i, operation in enumerate(operations, 1)})
            if scope + name not in taken:
                names[operations[-1]] = name
        return names

    def _groups(self, kept: list[Operation], scope_of: ScopeOf) -> dict[CallSite, str]:
        """A scope for each call that became several nodes, unless it is all its module does."""
        sizes = Counter(
            self.sites[operation]
            for operation in kept
            if operation.definition is not ALIAS
            and (operation.definition is not CONST or operation in self.names)
        )
        sizes.update(self.sites[x] for x in kept if x.definition in self.closed)  # several to come
        calls = defaultdict(list)
        for site in sizes:
            calls[scope_of(site.module)].append(site)
        groups, uses = {}, Counter[str]()
        for scope, sites in calls.items():
            for site in sites:
                if sizes[site] > 1 and site.function and (len(sites) > 1 or not scope):
                    count = uses[scope + site.function]
                    groups[site] = f"{site.function}_{count}/" if count else f"{site.function}/"
                    uses[scope + site.function] += 1
        return groups


class FinalGraph(GraphBuilder):
    def __init__(self, raw: RawGraph, inserts: list[Insertion], scope_of: ScopeOf) -> None:
        super().__init__()
        self.raw, self.scope_of = raw, scope_of
        self.counterparts: dict[Output, Output] = {}
        """Each raw tensor here, as later nodes see it: behind its hooks."""
        self.copies: dict[Output, Output] = {}
        """Likewise, but before its hooks."""
        self.waiting = defaultdict(list)
        for insert in inserts:
            for x in insert.after:
                self.waiting[x.operation].append(insert)

    def site_of(self, raw: Output) -> CallSite:
        return self.raw.sites[raw.operation]

    def add(self, old: Operation, scope: str, name: str | None) -> None:
        with self.graph.building(scope=scope, source=self.raw.sites[old].source):
            frozen = [old.order < self.raw.frozen_until.get(x, 0) for x in old.inputs]
            pairs = zip(map(self.counterparts.__getitem__, old.inputs), frozen, strict=True)
            new: Any = [ops.stop_gradient(x) if stops else x for x, stops in pairs]
            if old.definition is not ALIAS:
                types = [y.tensor_type for y in old.outputs]
                new = self.graph.add_operation(old.definition, new, old.attrs, types, name).outputs
        self.counterparts.update(zip(old.outputs, new, strict=True))
        self.copies.update(zip(old.outputs, new, strict=True))
        if old.is_leaf and (value := self.raw.graph.stored.get(old.outputs[0])) is not None:
            self.set_value(new[0], value)

    def insert_after(self, operation: Operation) -> None:
        for insert in self.waiting.pop(operation, ()):
            if all(x.operation is operation or self._is_done(x) for x in insert.after):
                scope = self.scope_of(insert.site.module)
                with self.graph.building(scope=scope, source=insert.site.source):
                    before = [self.counterparts[x] for x in insert.after]
                    after = insert.build(before, self.counterparts.__getitem__)
                self.counterparts.update(zip(insert.after, after, strict=True))

    def _is_done(self, x: Output) -> bool:
        return x in self.counterparts and x.operation not in self.waiting
