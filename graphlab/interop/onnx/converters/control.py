"""If, Loop and Scan."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, TensorType
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.common.formulas import size
from graphlab.interop.onnx.converters.sequences import Growing, Grown, known_items
from graphlab.interop.onnx.node import OnnxNode, converts, scalar

MAX_LOOP_DEPTH = 6
"""A loop's body is built twice or more, and so is each loop inside it."""

LoopBody = Callable[[Tensor, list[Tensor]], tuple[Sequence[Tensor], Sequence[Tensor]]]
"""From the iteration's number and the state, to the next state and the items to collect."""


def _tensors(node: OnnxNode, results: list[Any]) -> list[Output]:
    for x in results:
        if not isinstance(x, Output) or x in node.state.unsupported:
            raise CannotRun("its subgraph gives a sequence, or a type that graphlab lacks")
    return results


@converts("If", "Switch Merge")
def if_(node: OnnxNode, condition: Output, *, then_branch: Any, else_branch: Any) -> Any:
    if not len(then_branch.body.outputs) == len(else_branch.body.outputs) == node.count:
        raise FormatError(f"each branch must give its {node.count} outputs")
    # Exporters branch on shapes, and the branch that is not taken may not fit them.
    if (known := node.numbers(condition)) is not None:
        (is_true,) = known
        return then_branch(node, "then") if is_true else else_branch(node, "else")
    return ops.cond(
        scalar(condition),
        lambda: _tensors(node, then_branch(node, "then")),
        lambda: _tensors(node, else_branch(node, "else")),
    )


class _FoundItemTypes(Exception):
    """Carries the types of a loop's items out of its body, which was built to learn them."""


def repeat(
    node: OnnxNode,
    step: LoopBody,
    state: Sequence[Tensor],
    count: Any = None,
    stops_early: bool = False,
) -> tuple[list[Tensor], list[Tensor]]:
    """The last state and the stacked items, after `count` steps; or, with `stops_early`, as
    soon as the first of the state is false."""
    graph = node.graph

    def goes_on(i: Tensor, state: list[Tensor], stacks: list[Tensor]) -> Tensor:
        if count is None:
            return state[0]
        return (i < count) & state[0] if stops_early else i < count

    def body(i: Tensor, state: list[Tensor], stacks: list[Tensor]) -> Any:
        following, items = step(i, state)
        if len(items) != len(stacks):
            raise _FoundItemTypes(*(item.tensor_type for item in items))
        pairs = zip(stacks, items, strict=True)
        return i + 1, list(following), [ops.list_set(s, i, item, grow=True) for s, item in pairs]

    def empty(item: TensorType) -> Tensor:
        stack = graph.constant(np.zeros((0, *(n or 0 for n in item.shape or ())), item.dtype))
        return ops.ensure_shape(stack, None if item.shape is None else (None, *item.shape))

    def build(stacks: list[Tensor]) -> Any:
        first = (graph.constant(0, "int64"), list(state), stacks)
        return ops.while_loop(goes_on, body, first, name=node.name)

    if node.state.loops >= MAX_LOOP_DEPTH:
        raise FormatError(f"its loops are nested more than {MAX_LOOP_DEPTH} deep")
    node.state.loops += 1
    loops_before = set(graph.frames)
    try:
        _, last, stacks = build([])
    except _FoundItemTypes as found:
        node.state.keep_loops(loops_before)
        _, last, stacks = build([empty(item) for item in found.args])
    finally:
        node.state.loops -= 1
    if isinstance(count, int) and count > 0 and not stops_early:
        stacks = [ops.ensure_shape(s, s.shape and (count, *s.shape[1:])) for s in stacks]
    return last, stacks


def _appended(result: Any, origin: object) -> Output:
    if not (isinstance(result, Growing) and result.origin is origin and len(result.items) == 1):
        raise CannotRun("a sequence that it carries must get one more item in each iteration")
    return result.items[0]


@converts("Loop", "Enter Exit NextIteration LoopCond", sequences=True)
def loop(node: OnnxNode, count: Any = None, condition: Any = None, *state: Any, body: Any) -> Any:
    """What is appended to a sequence is collected, as a scan output is."""
    if count is None and condition is None:
        raise CannotRun("with neither a trip count nor a condition, it never ends")
    if not len(state) <= len(body.body.outputs) - 1 == node.count:
        raise FormatError(f"its body must give a condition and its {node.count} outputs")

    lists = {at: Growing([], object()) for at, x in enumerate(state) if not isinstance(x, Output)}
    slots = [at for at in range(len(state)) if at not in lists]
    before = [known_items(state[at]) for at in lists]

    def step(i: Tensor, carried: list[Tensor]) -> Any:
        given = dict(zip(slots, carried[1:], strict=True)) | lists
        again, *results = body(node, "body", i, carried[0], *map(given.get, range(len(state))))
        again, *following = _tensors(node, [again, *(results[at] for at in slots)])
        appended = [_appended(results[at], lists[at].origin) for at in lists]
        return [scalar(again), *following], _tensors(node, [*appended, *results[len(state) :]])

    first = node.graph.constant(True) if condition is None else scalar(condition)
    last, stacks = repeat(
        node,
        step,
        [first, *(state[at] for at in slots)],
        None if count is None else scalar(count),
        stops_early=condition is not None,
    )
    found: dict[int, Any] = dict(zip(slots, last[1:], strict=True))
    for at, items, stack in zip(lists, before, stacks, strict=False):
        found[at] = Grown([*items, stack])
    return [*map(found.get, range(len(state))), *stacks[len(lists) :]]


@converts("Scan")
def scan(
    node: OnnxNode,
    *inputs: Output,
    body: Any,
    num_scan_inputs: int,
    scan_input_axes: Any = None,
    scan_input_directions: Any = None,
    scan_output_axes: Any = None,
    scan_output_directions: Any = None,
) -> Any:
    if node.version < 9:
        raise CannotRun("before opset 9 it is another op; see onnx.version_converter")
    if not 1 <= num_scan_inputs <= len(inputs) or len(body.body.outputs) != node.count:
        raise FormatError("its inputs and outputs do not fit num_scan_inputs and its body")
    state, scanned = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]

    def settings(tensors: Sequence[Output], axes: Any, directions: Any) -> list[Any]:
        zeros = [0] * len(tensors)
        return list(zip(tensors, axes or zeros, directions or zeros, strict=True))

    sources = settings(scanned, scan_input_axes, scan_input_directions)
    lengths = [size(x, axis) for x, axis, _ in sources]
    if len({n for n in lengths if isinstance(n, int)}) > 1:
        raise FormatError("the inputs that it scans differ in length")
    # The longest, so that one that is too short is an error when it is read.
    count = functools.reduce(ops.maximum, lengths)
    count = count if isinstance(count, Output) else int(count)

    def step(i: Tensor, carried: list[Tensor]) -> Any:
        items = [ops.gather(x, -1 - i if back else i, axis) for x, axis, back in sources]
        results = _tensors(node, body(node, "body", *carried, *items))
        return results[: len(state)], results[len(state) :]

    results, stacks = repeat(node, step, state, count)
    for stack, axis, back in settings(stacks, scan_output_axes, scan_output_directions):
        stack = ops.flip(stack, 0) if back else stack
        results.append(ops.moveaxis(stack, 0, axis) if axis else stack)
    return results
