"""From a finished recording to a graph for each backward pass, with PyTorch's numbers in it."""

import math
from collections.abc import Iterable, Sequence

from graphlab.backends import get_backend
from graphlab.core.graph import Graph, upstream
from graphlab.core.observation import Passes
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST, PLACEHOLDER, VARIABLE
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.unkept import OUTSIDE, Unkept
from graphlab.interop.common.foreign import register_op_type
from graphlab.interop.torch.observing.backward import BackwardPass
from graphlab.interop.torch.observing.numbers import Numbers
from graphlab.interop.torch.options import current_options
from graphlab.interop.torch.recording.function_mode import FunctionMode
from graphlab.interop.torch.recording.raw_graph import CallSite, FinalGraph
from graphlab.interop.torch.recording.recorder import Guard, Leaf

_UNSEEN = (
    "The gradient goes on from {} through ops that are not shown: they ran before the recording, "
    "on another thread, or in optimised TorchScript."
)
COMPILED = "Compiled code ran eagerly for this recording, so its last digits and speed may differ."


class Graphs:
    def __init__(self, mode: FunctionMode) -> None:
        self.recorder = recorder = mode.recorder
        self.backward_passes = mode.backward_calls.passes
        recorder.sites.name_variables(None)
        recorder.samples.look()
        for leaf in list(recorder.leaves):
            mode.hooks.note(leaf.tensor, leaf.output, recorder.sites.outside)
        mode.hooks.add_nodes()
        recorder.samples.look()
        recorder.modules.choose_main()
        self._leaves = {leaf.output.operation: leaf for leaf in recorder.leaves}
        self._replaced_at: dict[Output, int] = {}
        latest: dict[int, Output] = {}
        for tensor, output, *_ in recorder.leaves:
            if id(tensor) in latest:
                self._replaced_at[latest[id(tensor)]] = output.operation.order
            latest[id(tensor)] = output
        self._nodes, self._kept = recorder.raw.graph.operations, set(recorder.kept)
        reached = {edge for backward in self.backward_passes for edge in backward.totals}
        edges = recorder.observer.leaf_edges.items()
        self._reached = {key for key, (_, edge) in edges if edge in reached}

    def of_call(self, results: Sequence[Output], backward: BackwardPass | None) -> FinalGraph:
        """All that a call computed, with its results as the outputs."""
        recorder, losses = self.recorder, [backward.loss] if backward else []
        outputs = list(results) + [loss for loss in losses if all(loss is not y for y in results)]
        trained = [x for x in recorder.leaves if x.required or _is_parameter(x)]
        wanted = [*outputs, *recorder.kept]
        return self._finish(outputs, wanted, recorder.leaves, trained, recorder.guards, backward)

    def of_run(self, error: BaseException | None) -> Passes:
        passes = Passes([self._of_pass(backward) for backward in self.backward_passes], error=error)
        is_forward_error = error and not any(error is b.error for b in self.backward_passes)
        if (is_forward_error or not passes.graphs) and (graph := self._of_forward_pass()):
            passes.graphs.append(graph)
        recorder = self.recorder
        names = {id(leaf.tensor): leaf.name for leaf in recorder.leaves}
        passes.events = recorder.history.events(
            lambda x: recorder.modules.name_of(x) or names.get(id(x), "tensor")
        )
        return passes

    def _of_pass(self, backward: BackwardPass) -> Graph:
        """What the loss needs, and what was computed beside it since the pass before."""
        recorder, own = self.recorder, set(upstream([backward.loss.operation]))
        # A guard matters if a feed could change it, and it is not about other data, as a metric is.
        nodes, tied, other = own.copy(), own.copy(), set[Operation]()
        for node in self._nodes[backward.start : backward.end]:
            if all(x.operation in nodes or self._is_current(x, backward) for x in node.inputs):
                nodes.add(node)
                sources = {x.operation for x in node.inputs}
                if any(
                    x in other or (x.definition is PLACEHOLDER and x not in own) for x in sources
                ):
                    other.add(node)
                elif not tied.isdisjoint(sources):
                    tied.add(node)
        beside = (y for node in nodes for y in node.outputs if y in self._kept)
        wanted = [backward.loss, *beside]
        last = backward.loss.operation.order
        guards = [g for g in recorder.guards if g.output.operation in tied and g.order <= last]
        leaves = self._leaves_behind([*wanted, *(guard.output for guard in guards)])
        used = {recorder.modules.root_of(leaf.tensor) for leaf in leaves} - {None}
        for x in backward.parameters:
            is_reached = any(
                edge in backward.totals for edge in recorder.observer.edges_at.get(x, ())
            )
            leaf = self._leaves.get(x.operation)
            if leaf and (is_reached or recorder.modules.root_of(leaf.tensor) in used):
                leaves.append(leaf)
        leaves = list({leaf.output: leaf for leaf in leaves}.values())
        trained = [leaf for leaf in leaves if self._is_trained(leaf, backward)]
        return self._finish([backward.loss], wanted, leaves, trained, guards, backward).graph

    def _is_current(self, x: Output, backward: BackwardPass) -> bool:
        """Whether it is a leaf, and no weight from before an update."""
        return x.operation.is_leaf and self._replaced_at.get(x, math.inf) >= backward.end

    def _is_trained(self, leaf: Leaf, backward: BackwardPass) -> bool:
        """A parameter that another pass trains is no concern of this one, as in a GAN."""
        edges = self.recorder.observer.edges_at.get(leaf.output, [])
        if any(edge in backward.totals for edge in edges):
            return True
        is_left_out = backward.is_partial or id(leaf.tensor) in self._reached
        return bool(edges) and (backward.error is not None or not is_left_out)

    def _of_forward_pass(self) -> Graph | None:
        """It ends at the last NaN, if there is one, since that may be what the code refused."""
        start = self.backward_passes[-1].end if self.backward_passes else 0
        wanted = [y for y in self.recorder.results if y.operation.order >= start]
        if not wanted:
            return None
        final = self._finish(wanted[-1:], wanted, self._leaves_behind(wanted), [], [], None)
        assert final.record.observed
        values = {**final.graph.stored, **final.record.observed.values}
        floats = sorted(filter(is_float, values), key=lambda y: y.operation.order)
        ends = [y for y in floats if _has_nan(values[y])] or floats
        final.graph.outputs = ends[-1:] or final.graph.outputs
        final.record.observed.is_forward_only = True
        final.record.notes.append("No backward() followed this forward pass.")
        return final.graph

    def _leaves_behind(self, outputs: Iterable[Output]) -> list[Leaf]:
        nodes, _ = self.recorder.raw.needed_for(outputs)
        return [self._leaves[node] for node in nodes if node in self._leaves]

    def _names(self, leaves: Sequence[Leaf]) -> dict[Operation, str]:
        """In the graph's order: inputs, the models' parameters, and then the rest."""
        modules, kinds = self.recorder.modules, [PLACEHOLDER, VARIABLE, CONST]
        order = {id(tensor): place for place, tensor in enumerate(modules.parameters())}
        reserved = {modules.name_of(leaf.tensor) for leaf in leaves}

        def place(leaf: Leaf) -> tuple[int, int]:
            kind = leaf.output.operation.definition
            return kinds.index(kind), order.get(id(leaf.tensor), len(order))

        return {
            leaf.output.operation: modules.name_of(leaf.tensor)
            or (f"{leaf.name}_1" if leaf.name in reserved else leaf.name)
            for leaf in sorted(leaves, key=place)
        }

    def _finish(
        self,
        outputs: Sequence[Output],
        wanted: Sequence[Output],
        leaves: Sequence[Leaf],
        trained: Sequence[Leaf],
        guards: Sequence[Guard],
        backward: BackwardPass | None,
    ) -> FinalGraph:
        recorder = self.recorder
        wanted = [*wanted, *(guard.output for guard in guards)]
        final = recorder.raw.finalize(self._names(leaves), wanted, recorder.modules.scope_of)
        graph, record = final.graph, final.record
        graph.outputs = [final.counterparts[y] for y in outputs]
        modules = (part for root in recorder.modules.roots for part in root.module.modules())
        record.scopes.update(
            (x, recorder.modules.scope_of(x)) for x in modules if recorder.modules.knows(x)
        )
        if current_options.get().backend == "cupy":
            final.use_gpu()
        for output, expected, source, _ in guards:
            if (guarded := final.counterparts[output]) not in graph.guards:
                final.add_guard(guarded, expected[...], source)
        for operation in graph.operations:
            if operation.definition.foreign:
                register_op_type(operation.definition)
        copies = [final.copies[leaf.output] for leaf in trained]
        record.trained = sorted(copies, key=lambda leaf: leaf.operation.order)
        with get_backend(current_options.get().backend).computing():
            numbers = Numbers(recorder.observer, final, self._keep_name)
            record.observed = numbers.observation(backward)
        outside = (final.copies.get(x) for x in recorder.observer.linked_outside)
        record.notes += sorted(_UNSEEN.format(x.label) for x in outside if x is not None)
        record.notes += [*recorder.conversions, *[COMPILED] * recorder.sites.saw_compiled]
        closed = recorder.raw.closed
        record.closed = {
            x: closed[x.definition] for x in graph.operations if x.definition in closed
        }
        return final

    def _keep_name(self, site: CallSite) -> str:
        return OUTSIDE if site.module is None else self.recorder.modules.names_of(site.module)[0]


def _is_parameter(leaf: Leaf) -> bool:
    return leaf.tensor.requires_grad and leaf.tensor.is_leaf


def _has_nan(value: Array) -> bool:
    return math.isnan(value.norm) if isinstance(value, Unkept) else bool((value != value).any())
