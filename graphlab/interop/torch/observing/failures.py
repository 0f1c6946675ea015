"""Why PyTorch's backward pass raised an exception, with the lines that PyTorch does not name."""

from graphlab.core.graph import upstream
from graphlab.core.observation import Failure
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.interop.torch.observing.backward import BackwardPass
from graphlab.interop.torch.recording.raw_graph import FinalGraph


def failure_of(backward: BackwardPass, final: FinalGraph) -> Failure:
    made = (y for edge in backward.running for y in edge.outputs if y in final.copies)
    stuck = next(made, None)
    if stuck is None and backward.running:  # it is inside a call that became one node
        site = backward.observer.site_of(backward.running[0])
        stuck = next((y for y in reversed(final.copies) if final.site_of(y) is site), None)
    stuck = backward.loss if stuck is None else stuck
    node, said = final.copies[stuck].operation, str(backward.error)
    explained = None
    if "modified by an inplace operation" in said:
        explained = _overwritten(backward, final, stuck, said)
    elif "a second time" in said:
        explained = _freed(backward, final, stuck)
    return explained or Failure(
        node,
        "in-place" if "inplace" in said else "wrong-rule",
        node.source,
        f"PyTorch's backward pass fails at {node.name}",
        f"{type(backward.error).__name__}: {said}",
        "Mend the cause of this exception.",
    )


def _overwritten(
    backward: BackwardPass, final: FinalGraph, stuck: Output, said: str
) -> Failure | None:
    site, memories = final.site_of(stuck), backward.observer.memories
    nodes = [y.operation for y in final.copies if final.site_of(y) is site]
    writes = [
        (x, writer.source)
        for node in nodes
        for x in (*node.inputs, *node.outputs)
        for order, writer in (memories[x].overwrites if x in memories else ())
        if order > node.order and writer is not site
    ]
    if not writes:
        return None
    tensor, source = min(writes, key=lambda write: str(list(write[0].shape or ())) not in said)
    node, name = final.copies[stuck].operation, final.copies[tensor].label
    fix = "Write it out of place: a = a + b for a += b, inplace=False, or clone it first."
    if tensor.operation.is_leaf and backward.start > tensor.operation.order:
        fix = "Call every backward() before the update, or run the forward pass again after it."
    return Failure(
        node,
        "in-place",
        source,
        f"{name} is overwritten before the backward pass reads it",
        f"This line changes {name} in place. The backward step of {node.name}, at {node.source}, "
        f"needs its old value: {node.source.text}",
        fix,
    )


def _freed(backward: BackwardPass, final: FinalGraph, stuck: Output) -> Failure:
    def is_old(node: Operation) -> bool:
        return node.order < backward.start and not node.is_leaf

    newer = (node for node in upstream([backward.loss.operation]) if not is_old(node))
    carried = [x for node in newer for x in node.inputs if is_old(x.operation) or x is stuck]
    behind = (x for x in carried if stuck.operation in upstream([x.operation]))
    outside = (x for x in final.copies if x in backward.observer.linked_outside)
    tensor = final.copies[next(behind, next(outside, backward.loss))]
    node = final.copies[stuck].operation
    return Failure(
        node,
        "in-place",
        tensor.operation.source,
        f"{tensor.label} is carried over from an earlier backward pass",
        f"The backward() at {backward.source} goes back through {tensor.label} a second time. "
        "The first time freed the values that this needs.",
        f"Detach {tensor.label} before you use it again, or compute it anew. If both passes are "
        "meant to go through it, add the losses, or give the first retain_graph=True.",
    )
