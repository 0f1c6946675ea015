"""Converting the nodes of a graph or a function, one after another, under their own names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import built_in
from graphlab.core.tensor_type import Shape, common_shape
from graphlab.interop.common.conversion import Walk
from graphlab.interop.common.converters import CannotRun, Converter
from graphlab.interop.tensorflow import converters  # noqa: F401 (it fills the table)
from graphlab.interop.tensorflow.attrs import Proto, kind_of
from graphlab.interop.tensorflow.converters.control import call
from graphlab.interop.tensorflow.node import TABLE, TfConversion, TfNode
from graphlab.interop.tensorflow.structure import Body, Edge, errors_at, parse_edge
from graphlab.interop.tensorflow.unknown import opaque_node
from graphlab.ops.control.routing import close_merge

_CALL = Converter(call, any_dtype=True)
# How the names of the nodes that converters add begin.
_OUR_NAMES = {*map(str.lower, built_in), "const", "then", "else", "branch", "cond", "body", "next"}


class TfWalk(Walk[TfConversion]):
    def __init__(
        self,
        state: TfConversion,
        body: Body,
        scope: str = "",
        arguments: Mapping[str, Output] = {},
        settings: Mapping[str, Proto] = {},
        prefix: str = "",
    ) -> None:
        """A function gets its `arguments`. Its nodes' names lose the `prefix` that all have."""
        super().__init__(state, scope, settings)
        self.body, self.arguments, self.prefix = body, arguments, prefix
        self.tensors: dict[str, list[Output]] = {}
        self.ports: dict[str, Sequence[str]] = {}
        """For a node with several ports, each output's."""
        self.done: dict[str, Operation] = {}
        """What a control edge from each node waits for."""

    def name_of(self, proto: Proto) -> str:
        return self.scope + str(proto.name).removeprefix(self.prefix)

    def run(self) -> None:
        body, errors, failed = self.body, list[FormatError](), set[str]()
        loops = [(p, e) for p in body.order for e in body.inputs[p.name] if body.is_back_edge(e, p)]
        for proto in body.order:
            try:
                if failed and not failed.isdisjoint(body.needs(proto.name)):
                    failed.add(proto.name)
                    continue
                with errors_at(proto):
                    self._visit(proto)
            except FormatError as error:
                if not loops:
                    raise
                # It may only be that a loop's first shapes were taken for those of every iteration.
                errors.append(error)
                failed.add(proto.name)
        for proto, edge in loops:
            if proto.name not in failed:
                with errors_at(proto):
                    self._close_loop(proto, None if edge.node in failed else self.tensor(edge))
        if errors:
            raise errors[0]

    def inline(
        self, node: TfNode, function: Proto, inputs: Sequence[Output], part: str = ""
    ) -> Any:
        """The results of a function that a node calls."""
        structure, graph = self.state.structure, self.state.graph
        definition, body = structure.functions[function.name], structure.bodies[function.name]
        names = [argument.name for argument in definition.signature.input_arg]
        if len(names) != len(inputs):
            raise FormatError(f"{function.name!r} takes {len(names)} inputs, not {len(inputs)}")
        prefix = f"{node.proto.name}/"
        prefix *= all(name.startswith(prefix) and name != prefix for name in body.nodes)
        scope = self._inner_scope(node, any_names=not part) + (part and f"{part}/")
        arguments = dict(zip(names, inputs, strict=True))
        walk = TfWalk(self.state, body, scope, arguments, self._resolved(function.attr), prefix)
        walk.run()
        results = []
        for output in definition.signature.output_arg:
            if output.name not in definition.ret:
                raise FormatError(f"{function.name!r} does not return its {output.name!r}")
            results.append(walk.tensor(parse_edge(definition.ret[output.name])))
        if effects := [
            walk.done[n] for n in sorted(definition.control_ret.values()) if n in walk.done
        ]:
            with graph.building(scope=scope), graph.control_dependencies(effects):
                results = [self.state.like(x, ops.identity(x)) for x in results]
                return results or [ops.no_op([graph.constant(True)])]
        return results

    def tensor(self, edge: Edge) -> Output:
        if not edge.port and edge.node in self.arguments:
            return self.arguments[edge.node]
        tensors = self.tensors.get(edge.node, [])
        if edge.port and (ports := self.ports.get(edge.node)):
            tensors = [x for x, port in zip(tensors, ports, strict=False) if port == edge.port]
        if edge.place >= len(tensors):
            name = ":".join(filter(None, map(str, edge)))
            raise FormatError(f"its input {name!r} is missing: that node has no such output")
        return tensors[edge.place]

    def _resolved(self, attrs: Mapping[str, Proto]) -> Mapping[str, Proto]:
        if not self.settings:
            return attrs
        return {name: self.settings.get(value.placeholder, value) for name, value in attrs.items()}

    def _inner_scope(self, node: TfNode, any_names: bool = False) -> str:
        """Where the parts of a node go: under its name, unless the file needs their names."""
        taken = self.body.children.get(node.proto.name, ())
        if any(any_names or child.partition("_")[0] in _OUR_NAMES for child in taken):
            return f"{node.name}/({node.type})/"
        return f"{node.name}/"

    def _visit(self, proto: Proto) -> None:
        state, graph, body = self.state, self.state.graph, self.body
        node = TfNode(self, proto, self._resolved(proto.attr))
        edges = [e for e in body.inputs[proto.name] if not body.is_back_edge(e, proto)]
        inputs = [self.tensor(edge) for edge in edges]
        controls = [
            self.done[name] if name in self.done else self.arguments[name].operation
            for name in body.controls[proto.name]
        ]
        with graph.building(scope=self._inner_scope(node)), node.waiting:
            node.waiting.enter_context(graph.control_dependencies(controls))
            results = self.convert(node, inputs)
        # A node without outputs still ends in one of ours, for control edges to leave from.
        self.done[proto.name] = results[0].operation
        self.tensors[proto.name] = results
        routed = proto.op.endswith(("Switch", "Enter"))
        if controls or routed or not state.gated.isdisjoint(inputs):
            state.gated.update(results)

    def add_opaque(self, node: TfNode, inputs: list[Output], reason: str) -> list[Output]:
        return opaque_node(node, inputs, reason)

    def run_converter(self, node: TfNode, inputs: list[Output]) -> list[Output]:
        functions = self.state.structure.functions
        converter = _CALL if node.type in functions else TABLE.get(node.type)
        if converter is None:
            raise CannotRun
        for name in node.attrs:
            if name in ("T", "dtype", "Tidx", "N") and kind_of(node.attrs[name])[:4] != "list":
                node.attr(name, "i" if name == "N" else "type")
        try:
            converter.signature.bind(node, *inputs)
        except TypeError:
            raise FormatError(f"it cannot have {len(inputs)} inputs") from None
        if not converter.any_dtype:
            self.state.check_supported(*inputs)
        # A call names the gradient that TensorFlow derives for it; any other is a user's.
        if not node.attr("_gradient_op_type", "s", "PartitionedCall").startswith("PartitionedCall"):
            self.state.custom_gradients[node.name] = None
        results = converter.function(node, *inputs)
        self.ports[node.proto.name] = converter.ports
        if converter is _CALL:
            outputs = functions[node.type].signature.output_arg
            self.ports[node.proto.name] = [output.name for output in outputs]
        return [results] if isinstance(results, Output) else list(results)

    def name_results(self, node: TfNode, inputs: Any, results: Any, start: int) -> Any:
        """The results as the outputs of one node that has TensorFlow's name."""
        graph, unsupported = self.state.graph, self.state.unsupported
        added = graph.added_since(start)
        if any(operation.name == node.name for operation in added):
            return results
        read = {x for operation in added for x in operation.inputs}
        unread = [x for x in inputs if x in self.state.gated and x not in {*read, *node.waited_for}]
        unread = [x for x in unread if x not in unsupported]
        is_last = added and added[-1].outputs == results and not added[-1].is_leaf
        if unread or not is_last:
            for x in unread:
                node.wait_for(x)
            # Those that we cannot compute stay outside, or the others would wait for them.
            ours = [
                graph.constant(False) if x in unsupported and results[1:] else x for x in results
            ]
            if len(ours) > 1:
                named = ops.identity_n(ours)
                results = [
                    x if x in unsupported else y for x, y in zip(results, named, strict=True)
                ]
            else:
                x = ours[0] if ours else graph.constant(True)
                named = results = [self.state.like(x, ops.identity(x))]
            added = [named[0].operation]
        self.state.rename({added[-1]: node.name})
        self.state.mark_named(added[-1])
        return results

    def _close_loop(self, proto: Proto, following: Output | None) -> None:
        """Add the back edge; or, if it does not fit or is missing, relax the next attempt."""
        merged = self.tensors[proto.name][0]
        if following is None:
            shape: Shape = merged.shape and (None,) * len(merged.shape)
        elif (shape := common_shape(merged.shape, following.shape)) == merged.shape:
            return close_merge(merged, following)
        self.state.loop_shapes[self.name_of(proto)] = shape
