"""A recording as plain data for the page. js/src/data.ts has the same shapes."""

from collections import Counter
from typing import Any

from graphlab.autodiff.rule import Rule
from graphlab.core.frames import Frame
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.debug.explain import Explanation, explain
from graphlab.debug.plan import Plan
from graphlab.debug.recording import Recording
from graphlab.debug.summary import (
    Summary,
    gradient_text,
    node_title,
    shape_phrase,
    summarize,
    value_text,
)
from graphlab.ops._routing import ROUTING
from graphlab.runtime.execute import Key, Visit, tensor_of
from graphlab.runtime.opaque import lacks_kernel
from graphlab_widgets._rule_editing import chosen_at, display_source, starting_code

MOST_NODES = 2000
MOST_STEPS = 10_000
_TOO_LONG = f"The explorer shows the first {MOST_STEPS:,} steps. Its .debugger has them all."
Json = dict[str, Any]


def drawn(plan: Plan) -> dict[Operation, int]:
    """The nodes on the page, which refers to them by these numbers."""
    operations = plan.operations if len(plan.operations) <= MOST_NODES else []
    return {operation: number for number, operation in enumerate(operations)}


def structure(plan: Plan) -> Json:
    """What a swap or a feed does not change."""
    number, wrt, notes = drawn(plan), set(plan.wrt), list(plan.graph._notes)
    if not number:
        notes.append(
            f"This graph has {len(plan.operations):,} nodes, and the explorer draws at most "
            f"{MOST_NODES:,}. Its .debugger works as usual."
        )
    elif plan.loss.shape != ():
        notes.append(
            f"{plan.loss._label} is not a scalar, so its gradient is seeded with ones: "
            "these are the gradients of its sum."
        )
    if number and not plan.route.operations and not plan.loss._operation._is_leaf:
        notes.append(f"{plan.loss._label} depends on no float input, so there is no backward pass.")
    frames = dict.fromkeys(frame for operation in number for frame in operation._frame.loops)
    loops = {frame: index for index, frame in enumerate(frames)}
    return {
        "nodes": [_node(plan, operation, number, wrt, loops) for operation in number],
        "loops": [{"name": f.name, "parent": f.parent and loops.get(f.parent)} for f in loops],
        "loss": plan.loss._label,
        "notes": notes,
    }


def _node(
    plan: Plan,
    operation: Operation,
    number: dict[Operation, int],
    wrt: set[Output],
    loops: dict[Frame, int],
) -> Json:
    title, label = node_title(operation)
    leaf = operation in plan.leaves or operation in plan.unfed
    literal = operation._definition is CONST and not operation._named
    return {
        "name": operation.name,
        "type": operation.type,
        "title": title,
        "label": label,
        "leaf": leaf,
        "literal": literal and operation.outputs[0].shape == (),
        "routes": operation._is(*ROUTING),
        "runBy": operation._definition.foreign,
        "opaque": lacks_kernel(operation),
        "gradientOf": operation._forward and number.get(operation._forward),
        "where": str(operation.source),
        "code": operation.source.text,
        "loops": [loops[frame] for frame in operation._frame.loops],
        "depth": operation._home.depth,
        "inputs": [
            {"node": number[source.operation], "output": source.index}
            for source in operation.inputs
            if not leaf
        ],
        "controls": [number[c] for c in operation.control_inputs if c in number],
        "outputs": [
            {
                "dtype": str(y.dtype),
                "shape": shape_phrase(y.shape),
                "isLoss": y is plan.loss,
                "fixed": y in plan.graph._fixed,
                "hasGradient": y in wrt or y in plan.route.tensors,
            }
            for y in operation.outputs
        ],
    }


def numbers(recording: Recording) -> Json:
    """Everything that the page needs to show any step without asking the kernel."""
    number, forward = drawn(recording.plan), recording.forward
    seed = recording.gradients.get(recording.plan.loss)
    values: list[list[Json]] = [[{} for _ in operation.outputs] for operation in number]
    for key, position in forward.computed_at.items() if number else ():
        operation, index = (tensor := tensor_of(key)).operation, tensor.index
        if position <= MOST_STEPS and operation in number:
            values[number[operation]][index][_iteration(key)] = _value(recording, key)
    visited = number and not recording.plan.unfed
    sent = recording.steps[: min(recording.completed + 1, MOST_STEPS)] if visited else []
    return {
        "values": values,
        "seed": None if seed is None else _gradient(summarize(seed)),
        "steps": [_step(visit, number) for visit in sent],
        "stepCount": len(recording.steps) if visited else 0,
        "forwardSteps": forward.length if number else 0,
        "notes": [_TOO_LONG] if number and len(recording.steps) > MOST_STEPS else [],
        "explanations": list(map(_explanation, sent, explain(recording))),
        **_rules(recording, list(number)),
    }


def _step(visit: Visit, number: dict[Operation, int]) -> Json:
    step = {"node": number[visit.operation], "iteration": visit.iteration}
    skipped = [slot for slot, key in enumerate(visit.inputs) if key is None]
    return step | {"skipped": skipped} if skipped else step


def _iteration(key: Key | None) -> str:
    return ",".join(map(str, key[1])) if isinstance(key, tuple) else ""


def _value(recording: Recording, key: Key) -> Json:
    forward, tensor, value = recording.forward, tensor_of(key), recording.values.get(key)
    summary = Summary("") if value is None else summarize(value)
    senders = None if key is recording.plan.loss else forward.senders.get(key)
    partitioned = value is not None and tensor.operation._is("DynamicPartition")
    return {
        "text": value_text(summary),
        "finite": summary.finite,
        "shape": shape_phrase(tensor.shape if value is None else value.shape),
        "dead": value is None,
        "rows": len(recording.values[key]) if partitioned else None,
        "computedAt": forward.computed_at[key],
        "settledAt": senders[-1][0] + 1 if senders else min(forward.length + 1, len(forward.steps)),
    }


def _gradient(summary: Summary) -> Json:
    return {"text": gradient_text(summary), "finite": summary.finite}


def _explanation(visit: Visit, explanation: Explanation) -> Json:
    return {
        "lines": [
            {"of": line.of, "terms": [term._asdict() for term in line.terms]}
            for line in explanation.lines
        ],
        "sent": [
            {
                "slot": sent.slot,
                "iteration": _iteration(visit.inputs[sent.slot]),
                "amount": {"text": sent.amount.text, "finite": sent.amount.finite},
                "total": _gradient(sent.total),
            }
            for sent in explanation.sent
        ],
    }


def _note(rule: Rule) -> str:
    if rule._builtin:
        return rule.function.__doc__ or ""
    return "Surrogate: not the true derivative." if rule.surrogate else ""


def _rules(recording: Recording, operations: list[Operation]) -> Json:
    """Each node's entry in a table of rules, so that many nodes can share one source text."""
    rule_set = recording.rule_set
    counts = Counter(operation.type for operation in operations)
    table: dict[Any, Json] = {}
    entries: list[int | None] = []
    for operation in operations:
        if operation not in recording.rules:
            entries.append(None)
            continue
        rule, at = recording.rules[operation], chosen_at(rule_set, operation)
        key = operation._definition, rule, at
        if key not in table:
            table[key] = {
                "index": len(table),
                "name": rule and rule.name,
                "note": _note(rule) if rule else "",
                "source": display_source(rule) if rule else "",
                "startingCode": starting_code(rule, operation),
                "choices": list(rule_set.available(operation._definition)),
                "at": at,
                "nodesOfType": counts[operation.type],
            }
        entries.append(table[key]["index"])
    return {"rules": list(table.values()), "ruleOf": entries}
