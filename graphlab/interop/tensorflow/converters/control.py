"""Branches, loops and calls: as routing ops in TensorFlow 1, and as functions since."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, common_shape
from graphlab.interop.tensorflow.attrs import Proto
from graphlab.interop.tensorflow.node import TfNode, converts
from graphlab.interop.tensorflow.structure import parse_edge
from graphlab.ops.control.routing import open_merge


@converts("Switch RefSwitch", "Switch", "output_false output_true", any_dtype=True)
def switch(node: TfNode, x: Output, predicate: Output) -> Tensor:
    return [node.state.like(x, way) for way in ops.switch(x, predicate)]


@converts("Merge RefMerge", "Merge", "output value_index", any_dtype=True)
def merge(node: TfNode, first: Output, *values: Output) -> Tensor:
    if values or len(node.walk.body.inputs[node.proto.name]) == 1:
        merged, index = ops.merge([first, *values])
    else:
        shape = node.state.loop_shapes.get(node.name, first.shape)
        merged, index = open_merge(first, common_shape(shape, first.shape))
    return node.state.like(first, merged), index


@converts("Enter RefEnter", "Enter", any_dtype=True)
def enter(node: TfNode, x: Output) -> Tensor:
    frame = node.walk.scope + node.attr("frame_name", "s")
    return node.state.like(x, ops.enter(x, frame, node.attr("is_constant", "b", False)))


@converts("Exit RefExit", "Exit", any_dtype=True)
def exit_(node: TfNode, x: Output) -> Tensor:
    return node.state.like(x, ops.exit(x))


@converts("NextIteration RefNextIteration", "NextIteration", any_dtype=True)
def next_iteration(node: TfNode, x: Output) -> Tensor:
    return ops.next_iteration(x)


@converts("LoopCond", "LoopCond")
def loop_cond(node: TfNode, predicate: Output) -> Tensor:
    return ops.loop_cond(predicate)


@converts("PartitionedCall StatefulPartitionedCall", any_dtype=True)
def call(node: TfNode, *arguments: Output) -> Tensor:
    """A function may also be called by its own name, as the node's op."""
    by_name = SimpleNamespace(name=node.type, attr=node.attrs)
    function = node.attr("f", "func") if node.type.endswith("PartitionedCall") else by_name
    if node.type in {g.function_name for g in node.state.graph_def.library.gradient}:
        node.state.custom_gradients[node.name] = None
    _wait_for_all(node, arguments)
    return node.walk.inline(node, function, arguments)


def _wait_for_all(node: TfNode, inputs: Sequence[Output]) -> None:
    """One dead input makes the whole node dead, even the parts that do not read it."""
    state = node.state
    if gated := [x for x in inputs if x in state.gated and x not in state.unsupported]:
        node.waited_for.update(gated)
        node.waiting.enter_context(node.graph.control_dependencies([ops.no_op(gated)]))


@converts("ToBool")
def truth(node: TfNode, x: Output) -> Tensor:
    """A scalar is true unless it is 0; any other tensor, unless it is empty."""
    if x.shape == ():
        return ops.to_dtype(x, bool)
    is_scalar = ops.count(ops.shape(x)) == 0
    return ops.where(is_scalar, ops.any(x), ops.count(x) > 0)


def _choose(node: TfNode, predicate: Output, if_true: Any, if_false: Any) -> list[Output]:
    """A cond whose branches may return tensors that we cannot compute, which stay out of it."""
    unsupported, graph, left_out = node.state.unsupported, node.graph, dict[int, Output]()

    def branch(function: Any) -> list[Any]:
        with graph.building(control_inputs=()):
            results = function() or [graph.constant(True)]
        left_out.update({i: x for i, x in enumerate(results) if x in unsupported})
        return [False if x in unsupported else x for x in results]

    if graph.context.control_inputs:
        predicate = ops.identity(predicate)
    with graph.building(control_inputs=()):
        merged = ops.cond(predicate, lambda: branch(if_true), lambda: branch(if_false))
    return [left_out.get(i, x) for i, x in enumerate(merged)]


@converts("If StatelessIf", any_dtype=True)
def if_(node: TfNode, predicate: Output, *arguments: Output) -> Tensor:
    def branch(part: str) -> Any:
        function = node.attr(f"{part}_branch", "func")
        return lambda: node.walk.inline(node, function, arguments, part)

    _wait_for_all(node, arguments)
    return _choose(node, truth(node, predicate), branch("then"), branch("else"))


@converts("Case StatelessCase", any_dtype=True)
def case(node: TfNode, indices: Output, *arguments: Output) -> Tensor:
    branches = node.attr("branches", "list func")
    if not branches:
        raise ValueError("it has no branches")
    _wait_for_all(node, (indices, *arguments))
    index = ops.where(indices < 0, len(branches), indices)  # out of range means the last

    def among(start: int, stop: int) -> Any:
        if stop - start == 1:
            return node.walk.inline(node, branches[start], arguments, f"branch_{start}")
        middle = (start + stop) // 2
        return _choose(
            node, index < middle, lambda: among(start, middle), lambda: among(middle, stop)
        )

    return among(0, len(branches))


def _passed_through(node: TfNode, function: Proto) -> set[int]:
    """The loop variables that a body returns unchanged. So it gets its weights and settings."""
    structure = node.state.structure
    definition, body = structure.functions[function.name], structure.bodies[function.name]
    ports = zip(definition.signature.input_arg, definition.signature.output_arg, strict=True)
    unchanged = set()
    for i, (given, output) in enumerate(ports):
        edge = parse_edge(definition.ret.get(output.name, ""))
        while edge.port and edge.node in body.nodes and body.nodes[edge.node].op == "Identity":
            edge = body.inputs[edge.node][0]
        if edge.node == given.name and not edge.port:
            unchanged.add(i)
    return unchanged


def _only_collected(node: TfNode, function: Proto) -> set[int]:
    """The lists that nothing reads. TensorFlow adds them to a loop for its own gradient."""
    structure, readers = node.state.structure, node.walk.body.readers.get(node.proto.name, ())
    inside, read = structure.bodies[function.name].readers, {edge.place for edge, *_ in readers}
    return {
        i
        for i, given in enumerate(structure.functions[function.name].signature.input_arg)
        if i not in read
        and [reader and reader.op for _, reader, _ in inside.get(given.name, ())]
        == ["TensorListPushBack"]
    }


@converts("While StatelessWhile", any_dtype=True)
def while_(node: TfNode, *values: Output) -> Tensor:
    test, step, graph = node.attr("cond", "func"), node.attr("body", "func"), node.graph
    unchanged = _passed_through(node, step) | _only_collected(node, step)
    varying = [i for i in range(len(values)) if i not in unchanged] or [0]
    _wait_for_all(node, values)
    first, declared = [], node.attr("output_shapes", "list shape", ())
    for i in varying:
        x = values[i]
        # Start from what the file promises: the body may not fit the first iteration's shapes.
        shape = common_shape(x.shape, declared[i]) if len(declared) > i else x.shape
        if shape is not None and shape != x.shape:
            x = ops.ensure_shape(x, shape)
        first.append(ops.identity(x) if graph.context.control_inputs else x)

    def with_all(current: Sequence[Output]) -> list[Output]:
        changed = dict(zip(varying, current, strict=True))
        return [node.state.like(x, changed.get(i, x)) for i, x in enumerate(values)]

    def cond_fn(*current: Output) -> Tensor:
        (predicate,) = node.walk.inline(node, test, with_all(current), "cond")
        return truth(node, predicate)

    def body_fn(*current: Output) -> Tensor:
        following = node.walk.inline(node, step, with_all(current), "body")
        return [following[i] for i in varying]

    with graph.building(control_inputs=()):
        return with_all(ops.while_loop(cond_fn, body_fn, first, name=node.name))


@converts("FakeParam")
def fake_param(node: TfNode) -> Tensor:
    """What a branch returns in place of a value that only the other one has."""
    return node.graph.constant(np.zeros((), node.dtype("dtype")))
