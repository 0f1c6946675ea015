"""The graph: operations, their names, and the values stored at its leaves."""

from __future__ import annotations

import itertools
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from graphlab.core.errors import DTypeError, GraphClosedError, GraphError, ShapeError, unknown_name
from graphlab.core.frames import Frame
from graphlab.core.import_record import import_record
from graphlab.core.operation import ClosedOperation, Operation
from graphlab.core.output import Output, OutputSequence
from graphlab.core.regions import current_region, region_of
from graphlab.core.source import Source, user_source
from graphlab.core.spec import CONST, PLACEHOLDER, VARIABLE, OpDefinition
from graphlab.core.tensor_type import (
    PYTHON_FLOAT,
    Array,
    TensorType,
    as_dtype,
    as_shape,
    fitting,
    is_device_array,
    is_python_number,
    shapes_fit,
    stored_array,
)
from graphlab.core.topology import Topology, add_edge, add_nodes, empty_topology

TensorRef = str | Output | Operation


class Guard(NamedTuple):
    """A value that a traced function's Python code relied on."""

    expected: Array
    source: Source


class _Context(threading.local):
    """What the `with` blocks of this thread say about the nodes it adds."""

    scope = ""
    control_inputs: tuple[Operation, ...] = ()
    forward: Operation | None = None
    frame: Frame | None = None  # else it follows from a node's inputs
    source: Source | None = None  # else it is the user's line that is running

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _Context.__annotations__}


class Graph:
    """The structure of a computation. `with Graph() as graph:` closes it on exit."""

    def __init__(self) -> None:
        self._nx: Topology | None = None  # until it is asked for
        self.operations_by_name: dict[str, Operation] = {}
        self._inputs: list[Output] = []
        self._variables: list[Output] = []
        self._outputs = OutputSequence()
        self.stored: dict[Output, Array] = {}
        self.guards: dict[Output, Guard] = {}
        self.meta: dict[str, Any] = {}  # what other layers attach, such as an import's record
        self.on_device = False  # whether a stored value came from CuPy, and so runs go there
        self.frames: dict[str, Frame] = {}
        self.sessions: weakref.WeakSet[Any] = weakref.WeakSet()  # sessions keep stored values
        self.gradient_scopes = itertools.count()
        self.next_order = 0
        self._last_suffix: dict[str, int] = {}
        self.context = _Context()
        self.lock = threading.RLock()
        self.runs: dict[object, int] = {}  # each run in progress, with its thread
        self.closing = self.closed = False

    def placeholder(
        self, name: str, dtype: Any = None, shape: Any = None, *, value: Any = None
    ) -> Output:
        """An input. `value` is an example, used when the input is not fed.

        A dtype or shape that is left out is the example's, or else float64 and unknown.
        """
        with _blaming(f"Input {name!r}"):
            example = None if value is None else stored_array(value, dtype)
            dtype, shape = as_dtype(dtype), as_shape(shape)
        self.on_device |= is_device_array(value)
        if example is None:
            return self.add_leaf(PLACEHOLDER, name, TensorType(dtype, shape), None)
        shape = example.shape if shape is None else shape
        if not shapes_fit(shape, example.shape):
            raise ShapeError(
                f"Input {name!r} at {user_source()} has shape {shape}, "
                f"but its example has shape {example.shape}."
            )
        return self.add_leaf(PLACEHOLDER, name, TensorType(example.dtype, shape), example)

    def variable(self, name: str, value: Any, dtype: Any = None) -> Output:
        """A trainable leaf, holding a copy of `value`."""
        with _blaming(f"Variable {name!r}"):
            array = stored_array(value, dtype)
        self.on_device |= is_device_array(value)
        return self.add_leaf(VARIABLE, name, TensorType(array.dtype, array.shape), array)

    def constant(self, value: Any, dtype: Any = None, *, name: str | None = None) -> Output:
        """A fixed leaf, holding a copy of `value`. A Python number stays weakly typed."""
        if type(value) is float and dtype is None:  # as in most calls, and nothing can be wrong
            return self.add_leaf(CONST, name, PYTHON_FLOAT, stored_array(value))
        with _blaming("A constant"):
            array = stored_array(fitting(value), dtype)
        self.on_device |= is_device_array(value)
        weak = dtype is None and is_python_number(value)
        return self.add_leaf(CONST, name, TensorType(array.dtype, array.shape, weak), array)

    def scope(self, name: str) -> AbstractContextManager[None]:
        """Put the nodes made in a `with` block under `name/`."""
        return self.building(scope=f"{self.context.scope}{_checked(name).strip('/')}/")

    def control_dependencies(
        self, operations: Iterable[TensorRef] | TensorRef
    ) -> AbstractContextManager[None]:
        """Make the nodes of a `with` block run after `operations`."""
        added = [output.operation for output in self.outputs_for(operations)]
        unique = dict.fromkeys([*self.context.control_inputs, *added])
        return self.building(control_inputs=tuple(unique))

    @property
    def operations(self) -> tuple[Operation, ...]:
        """Every operation, in creation order."""
        with self.lock:
            self.check_open()
            return tuple(self.operations_by_name.values())

    @property
    def inputs(self) -> OutputSequence:
        """The placeholders."""
        self.check_open()
        return OutputSequence(self._inputs)

    @property
    def outputs(self) -> OutputSequence:
        """The results. Assign outputs or their names; a debugger's loss is the first."""
        self.check_open()
        return self._outputs

    @outputs.setter
    def outputs(self, outputs: Iterable[TensorRef] | TensorRef) -> None:
        self.check_open()
        self._outputs = OutputSequence(self.outputs_for(outputs))

    @property
    def variables(self) -> Mapping[str, Output]:
        self.check_open()
        return MappingProxyType({output.label: output for output in self._variables})

    @property
    def nx(self) -> Topology:
        """A read-only view of the topology, keyed by operation name.

        An edge has the `output` it leaves and the `slot` it enters; both are None on a control
        edge. A node has its `operation`.
        """
        self.check_open()
        return self._topology().copy(as_view=True)

    def operation(self, name: TensorRef) -> Operation:
        """The operation of this name, or the one behind an output."""
        return self[name].operation

    def __getitem__(self, key: TensorRef) -> Output:
        """The output named "node" or "node:1". An operation stands for its first."""
        self.check_open()
        key = key.outputs[0] if isinstance(key, Operation) else key
        if isinstance(key, Output):
            if key.graph is not self:
                raise GraphError(f"{key!r} belongs to another graph.")
            return self._still_here(key.current())
        if not isinstance(key, str):
            raise GraphError(f"Expected an Output or a node's name, not {key!r}.")
        if key in self.operations_by_name:
            return self.operations_by_name[key].outputs[0]  # type: ignore[no-any-return]
        if key in (aliases := import_record(self).aliases):
            return aliases[key]
        name, _, index = key.rpartition(":")
        if name not in self.operations_by_name or not index.isdecimal():
            raise unknown_name("node", key, list(self.operations_by_name))
        outputs = self.operations_by_name[name].outputs
        if int(index) >= len(outputs):
            raise unknown_name("output", key, [output.name for output in outputs])
        return outputs[int(index)]  # type: ignore[no-any-return]

    def __contains__(self, key: TensorRef) -> bool:
        self.check_open()
        try:
            self[key]
        except (KeyError, GraphError):
            return False
        return True

    def close(self) -> None:
        """Free the stored values and refuse further use. A run in progress finishes first."""
        with self.lock:
            self.closing = True
            # A run cannot be waited for from inside itself: it closes the graph as it ends.
            if threading.get_ident() in list(self.runs.values()):
                return
        while self.runs:
            time.sleep(0.001)
        with self.lock:
            self.closed = True
            self.stored.clear()
            for operation in self.operations_by_name.values():
                operation.__class__ = ClosedOperation
            for holder in list(self.sessions):
                holder.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<Graph, {'closed' if self.closed else f'{len(self.operations_by_name)} operations'}>"
        )

    def check_open(self) -> None:
        if self.closed:
            raise GraphClosedError("This graph has been closed.")

    def outputs_for(self, keys: Any) -> list[Output]:
        """The outputs for one key, or for several."""
        alone = isinstance(keys, Output | str) or not isinstance(keys, Iterable)
        return [self[key] for key in ([keys] if alone else keys)]

    def _still_here(self, tensor: Output) -> Output:
        if not self.holds(tensor.operation):
            raise GraphError(
                f"{tensor.label!r} (made at {tensor.operation.source}) is no longer in the "
                "graph: it was kept from a branch, a loop or a rule whose nodes were dropped. A "
                "loop's functions may be called several times. Make it before the loop."
            )
        return tensor

    def running(self) -> AbstractContextManager[None]:
        """Keep the graph open for the length of a run."""
        return _Running(self)

    @contextmanager
    def building(self, **settings: Any) -> Iterator[None]:
        context = vars(self.context)
        before = context.copy()
        context.update(settings)
        try:
            yield
        finally:
            context.clear()
            context.update(before)

    def add_leaf(
        self, definition: OpDefinition, name: str | None, type_: TensorType, value: Array | None
    ) -> Output:
        with self.lock:
            if name is not None and self.context.scope + _checked(name) in self.operations_by_name:
                raise GraphError(f"The name {name!r} at {user_source()} is already taken.")
            output: Output = self.add_operation(definition, (), {}, [type_], name).outputs[0]
            if value is not None:
                self.stored[output] = value
            if definition is not CONST:
                (self._inputs if definition is PLACEHOLDER else self._variables).append(output)
            return output

    def add_operation(
        self,
        definition: OpDefinition,
        inputs: Sequence[Output],
        attrs: Mapping[str, Any],
        types: Sequence[TensorType],
        name: str | None,
    ) -> Operation:
        by_name = self.operations_by_name
        for source in inputs:  # `_still_here`, written out since this runs for every node
            if by_name.get(source.operation.label) is not source.operation:
                self._still_here(source)
        innermost = current_region.get()
        if innermost and (region := region_of(self)):
            inputs = region.admit(inputs, each=definition.spec.name == "Merge")
        operation = Operation(self, definition, inputs, attrs, types, name is not None)
        base = definition.spec.name.lower() if name is None else _checked(name)
        with self.lock:
            self.check_open()
            operation.order = self.next_order
            self.next_order += 1
            self._insert(operation, self.context.scope + base)
            if self._nx is not None:
                add_nodes(self._nx, [operation])
        if innermost:
            innermost.note(operation)
        return operation

    def list_leaves(self, inputs: Iterable[Output], variables: Iterable[Output]) -> None:
        """Say which nodes `inputs` and `variables` give, and in what order."""
        self._inputs, self._variables = list(inputs), list(variables)

    def add_back_edge(self, merge: Operation, source: Output) -> None:
        """Close a loop, before anyone else has seen its Merge."""
        with self.lock:
            slot = merge.add_input(source)
            if self._nx is not None:
                add_edge(self._nx, source, merge, slot)

    def new_frame(self, name: str, parent: Frame, mirrors: Frame | None = None) -> Frame:
        """A loop's frame. A repeated name gets a suffix."""
        with self.lock:
            names = (f"{name}_{number}" if number else name for number in itertools.count())
            name = next(free for free in names if free not in self.frames)
            self.frames[name] = Frame(name, parent, mirrors)
            return self.frames[name]

    def _insert(self, operation: Operation, base: str) -> None:
        name = base
        while name in self.operations_by_name:
            self._last_suffix[base] = self._last_suffix.get(base, 0) + 1
            name = f"{base}_{self._last_suffix[base]}"
        operation.label = name
        self.operations_by_name[name] = operation

    def _topology(self) -> Topology:
        """Most graphs are never asked for it, and it costs as much as their nodes. Once it is
        built it follows every change, since a view of it may have been handed out."""
        with self.lock:
            if self._nx is None:
                add_nodes(topology := empty_topology(), self.operations_by_name.values())
                self._nx = topology
            return self._nx

    def added_since(self, order: int) -> list[Operation]:
        """The nodes from this place in creation order on."""
        with self.lock:
            newest = reversed(self.operations_by_name.values())
            return list(itertools.takewhile(lambda node: node.order >= order, newest))[::-1]

    def users(self, operation: Operation) -> list[Operation]:
        """The nodes that take its outputs, or have to run after it."""
        return [self.operations_by_name[name] for name in self._topology()[operation.label]]

    def holds(self, operation: Operation) -> bool:
        return self.operations_by_name.get(operation.label) is operation

    def remove(self, operations: Iterable[Operation]) -> None:
        """Take out nodes that no remaining node uses."""
        with self.lock:
            for operation in operations:
                self._unlist(operation)
                output = operation.outputs[0]
                self.stored.pop(output, None)
                for guarded in operation.outputs if self.guards else ():
                    self.guards.pop(guarded, None)
                if operation.definition in (PLACEHOLDER, VARIABLE):
                    self._inputs = [x for x in self._inputs if x is not output]
                    self._variables = [x for x in self._variables if x is not output]
                base, _, suffix = operation.label.rpartition("_")
                if suffix == str(self._last_suffix.get(base)):
                    self._last_suffix[base] -= 1

    def _unlist(self, operation: Operation) -> None:
        del self.operations_by_name[operation.label]
        if self._nx is not None:
            self._nx.remove_nodes_from([operation.label])  # an interrupt may have kept it out

    def replace(self, old: Operation, first: int, results: Mapping[Output, Output]) -> None:
        """Put the nodes from the order `first` on in the place of another, whose users get these
        results. Only before anyone else has seen the graph."""
        with self.lock:
            new, nodes = self.added_since(first), list(self.operations_by_name.values())
            place = nodes.index(old)
            nodes = [*nodes[:place], *new, *nodes[place + 1 : len(nodes) - len(new)]]
            for order, node in enumerate(nodes):
                node.order = order
                node.replace_inputs(results)
            self.operations_by_name, self._nx = {node.label: node for node in nodes}, None
            self._outputs = OutputSequence(results.get(y, y) for y in self._outputs)
            self.guards = {results.get(y, y): guard for y, guard in self.guards.items()}

    def rename(self, names: Mapping[Operation, str]) -> None:
        """Rename the newest nodes, given in creation order, before anyone else has seen them."""
        with self.lock:
            for operation in names:
                self._unlist(operation)
            for operation, name in names.items():
                self._insert(operation, name)
            if self._nx is not None:
                add_nodes(self._nx, names)
                # Only a loop's back edge leads to an older node.
                for merge in self.operations_by_name.values() if self.frames else ():
                    for slot, source in enumerate(merge.inputs) if merge not in names else ():
                        if source.operation in names:
                            add_edge(self._nx, source, merge, slot)


class _Running:
    """A class, since @contextmanager costs as much as several small ops."""

    __slots__ = ("graph",)

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __enter__(self) -> None:
        graph, thread = self.graph, threading.get_ident()
        with graph.lock:
            if graph.closing and thread not in list(graph.runs.values()):
                raise GraphClosedError("This graph has been closed.")
            graph.runs[self] = thread

    def __exit__(self, *exception: object) -> None:
        graph = self.graph
        with graph.lock:
            del graph.runs[self]
            if graph.closing and not graph.runs:
                graph.close()


@contextmanager
def _blaming(leaf: str) -> Iterator[None]:
    try:
        yield
    except (DTypeError, ShapeError) as error:
        raise type(error)(f"{leaf} at {user_source()}: {error}") from error


def _checked(name: object) -> str:
    if not isinstance(name, str) or not name:
        raise GraphError(f"A name must be a non-empty string, but {user_source()} gives {name!r}.")
    return name


def upstream(
    operations: Iterable[Operation], stop_at: Callable[[Output], bool] = lambda output: False
) -> list[Operation]:
    """These operations and all that they depend on, in creation order."""
    found = set(operations)
    stack = list(found)
    while stack:
        operation = stack.pop()
        sources = [source.operation for source in operation.inputs if not stop_at(source)]
        for before in (*sources, *operation.control_inputs):
            if before not in found:
                found.add(before)
                stack.append(before)
    return sorted(found, key=lambda operation: operation.order)
