"""The ops that branches and loops are made of. They compute nothing: they route a tensor.

A tensor on a way that was not taken is dead, and so is every node that needs it, up to a Merge.
`runtime/forward.py` sees to that. A rule is never shown a dead tensor: it gets the routed one in
its place, and what it sends along a way that was not taken is dropped.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import backend_of, xp
from graphlab.core.errors import DeadTensorError, DTypeError, GraphError, ShapeError
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.spec import Attribute, Port, built_in
from graphlab.core.tensor_type import Array, Shape, Tensor, TensorType, common_shape
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, builtin, endpoint, helper, no_gradient
from graphlab.ops.framework.dispatch import apply, as_operand, has_output, tracing, type_of
from graphlab.ops.framework.probe import promoted
from graphlab.ops.framework.samples import floats, sample

INDEX = TensorType(np.dtype("int32"), ())


def check_predicate(predicate: TensorType | Array) -> Any:
    if predicate.dtype != bool:
        raise DTypeError(f"the predicate must be a bool, not {predicate.dtype}")
    if predicate.shape not in (None, ()):
        raise ShapeError(
            f"the predicate must be a scalar, not of shape {predicate.shape}. "
            "To choose element by element, use gl.ops.where"
        )
    return predicate


def route(op_type: str, data: Any, *rest: Any, name: str | None = None, **attrs: Any) -> Tensor:
    """Apply a routing op. A Python number stays weakly typed on its way."""
    data = as_operand(data)
    return apply(built_in[op_type], [data, *rest], attrs, name, weak=type_of(data).weak)


def _switch(data: Array, predicate: Array) -> list[Array | None]:
    return [None, data] if check_predicate(predicate) else [data, None]


def _infer_switch(data: TensorType, predicate: TensorType) -> list[TensorType]:
    check_predicate(predicate)
    return [data, data]


@builtin(
    "Switch",
    "Sends data out of one of two ports, (false, true). The other is dead.",
    inputs=("data", Port("predicate", "bool", description="A scalar.")),
    outputs=("output_false", "output_true"),
    forward=_switch,
    infer=_infer_switch,
    traits=[Trait.ROUTING, Trait.PASS_THROUGH],
    formula=lambda op: (f"grad_{int(op.predicate)}", None),
)
def switch_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.where(op.predicate, grad[1], grad[0]), None


@endpoint("switch")
def switch(data: Any, predicate: Any, *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """On arrays, None stands for the dead port."""
    data, predicate = as_operand(data), as_operand(predicate)
    if (tracer := tracing.get()) and not has_output([data, predicate]):
        data = tracer.constant(data)  # the function goes on to compute with both ports
    if has_output([data, predicate]):
        return tuple(route("Switch", data, predicate, name=name))
    try:
        false, true = _switch(data, backend_of([predicate]).asarray(predicate))
    except (DTypeError, ShapeError) as error:
        raise type(error)(f"Switch at {user_source()}: {error}.") from None
    return false, true


def _merge(inputs: Sequence[Array | None]) -> tuple[Array, Array]:
    index = next(i for i, value in enumerate(inputs) if value is not None)
    return inputs[index], xp.asarray(index, INDEX.dtype)


def _infer_merge(inputs: Sequence[TensorType]) -> list[TensorType]:
    if not inputs:
        raise ShapeError("there is nothing to merge")
    if len({x.dtype for x in inputs}) > 1:
        raise DTypeError("they must have one dtype")
    shapes = [x.shape for x in inputs]
    return [TensorType(inputs[0].dtype, functools.reduce(common_shape, shapes)), INDEX]


@builtin(
    "Merge",
    "The first input that is not dead, and its index. It is dead only if they all are.",
    inputs=("*inputs",),
    outputs=("output", Port("value_index", "int32")),
    forward=_merge,
    infer=_infer_merge,
    traits=[Trait.ROUTING, Trait.PASS_THROUGH],
    formula=("grad_0",),
)
def merge_grad(op: Op, grad: Tensor) -> Tensor:
    """Only the input that was taken receives it."""
    return [grad[0]] * len(op.inputs)


@endpoint("merge")
def merge(inputs: Iterable[Any], *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """On arrays, None stands for a dead input."""
    if isinstance(inputs, Output):
        raise DTypeError(f"Merge at {user_source()} needs a list of tensors.")
    inputs = list(inputs)
    if has_output(inputs):
        inputs = [as_operand(x) for x in inputs]
        dtype = promoted(*map(type_of, inputs))
        inputs = [ops.to_dtype(x, dtype) if type_of(x).weak else x for x in inputs]
        return tuple(apply(built_in["Merge"], inputs, {}, name))
    if all(value is None for value in inputs):
        raise DeadTensorError(f"Every input of the Merge at {user_source()} is dead.")
    value, index = _merge(inputs)
    return value, index[()]


_passing = functools.partial(
    helper,
    forward=lambda x, *others, **attrs: x,
    infer=lambda x, *others, **attrs: x,
    traits=[Trait.ROUTING, Trait.PASS_THROUGH],
)


@_passing(
    "Enter",
    "x inside a loop: in its first iteration, or in every one if it is constant.",
    required=[Attribute("frame_name", "string", description="Which loop.")],
    optional=[Attribute("is_constant", "bool", False)],
    narration="{x} enters the loop.",
)
@_passing(
    "NextIteration",
    "x in its loop's next iteration.",
    narration="{x} goes round to the next iteration.",
)
@_passing(
    "Exit",
    "x outside its loop, from the iteration in which it is not dead.",
    narration="{x} leaves the loop.",
)
@_passing(
    "LoopSum",
    "Outside x's loop: its sum over the iterations that have it.",
    traits=[Trait.ROUTING],
    narration="{x} is added to the sum over the iterations.",
)
def passing_grad(op: Op, grad: Tensor) -> Tensor:
    return grad


_passing(
    "LoopCond",
    "x, marked as the predicate that keeps a loop going.",
    forward=check_predicate,
    infer=check_predicate,
    traits=[Trait.ROUTING],
)(no_gradient)


@_passing(
    "Gate",
    "x, but dead wherever `by` is.",
    inputs=("x", "by"),
    traits=[],
    samples=[sample(floats(2), floats(3))],
)
def gate_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, None


def stand_in(operation: Operation, tensor: Output) -> Output:
    """In place of a node's tensor that may be dead while it runs, the one that it routes."""
    if operation.is_a("Merge"):
        return tensor if tensor.operation is operation else operation.outputs[0]
    if operation.is_a("Switch", "Enter", "NextIteration") and tensor.operation is operation:
        return operation.inputs[0]  # type: ignore[no-any-return]
    return tensor


def loop_merge(
    graph: Graph, inputs: Sequence[Output], type_: TensorType, name: str | None = None
) -> tuple[Output, Output]:
    """A Merge that still lacks its back edge. `type_` must hold in every iteration."""
    value, index = graph.add_operation(built_in["Merge"], inputs, {}, [type_, INDEX], name).outputs
    return value, index


def open_merge(entered: Output, shape: Shape, name: str | None = None) -> tuple[Output, Output]:
    _check_fits(entered, TensorType(entered.dtype, shape))
    return loop_merge(entered.graph, [entered], TensorType(entered.dtype, shape), name)


def close_merge(merged: Output, following: Output) -> None:
    """Give a loop's Merge its back edge, from a NextIteration."""
    merge, source = merged.operation, following.operation
    if not (merge.is_a("Merge") and source.is_a("NextIteration") and merge.frame is source.frame):
        raise GraphError(
            f"A cycle must lead from a NextIteration to a Merge of the same loop, not from "
            f"{source.describe()} to {merge.describe()}."
        )
    _check_fits(following, merged.tensor_type)
    merged.graph.add_back_edge(merge, following)


def _check_fits(tensor: Output, declared: TensorType) -> None:
    problem = f"{tensor.label!r} is {tensor.tensor_type}, but its loop variable is {declared}."
    if tensor.dtype != declared.dtype:
        raise DTypeError(problem)
    if common_shape(tensor.shape, declared.shape) != declared.shape:
        raise ShapeError(problem)
