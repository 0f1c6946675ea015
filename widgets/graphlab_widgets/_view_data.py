"""A recording as plain data for the page. js/src/data.ts has the same shapes."""

from collections import Counter
from typing import Any

from graphlab.autodiff.rule import Rule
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
from graphlab_widgets._rule_editing import chosen_at, display_source, starting_code

MOST_NODES = 2000
Json = dict[str, Any]


def drawn(plan: Plan) -> list[Operation]:
    """The nodes on the page, which refers to them by their place in this list."""
    if len(plan.computed_at) > MOST_NODES:
        return []
    return sorted(plan.computed_at, key=lambda operation: operation._order)


def structure(plan: Plan) -> Json:
    """What a swap or a feed does not change."""
    number = {operation: i for i, operation in enumerate(drawn(plan))}
    wrt, notes = set(plan.wrt), []
    if not number:
        notes.append(
            f"This graph has {len(plan.computed_at):,} nodes, and the explorer draws at most "
            f"{MOST_NODES:,}. Its .debugger works as usual."
        )
    elif plan.loss.shape != ():
        notes.append(
            f"{plan.loss._label} is not a scalar, so its gradient is seeded with ones: "
            "these are the gradients of its sum."
        )
    if number and not plan.route.operations and not plan.loss._operation._is_leaf:
        notes.append(f"{plan.loss._label} depends on no float input, so there is no backward pass.")
    return {
        "nodes": [_node(plan, operation, number, wrt) for operation in number],
        "steps": [number[operation] for operation in plan.steps] if number else [],
        "forwardSteps": len(plan.forward) if number else 0,
        "loss": plan.loss._label,
        "notes": notes,
    }


def _node(plan: Plan, operation: Operation, number: dict[Operation, int], wrt: set[Output]) -> Json:
    title, label = node_title(operation)
    leaf = plan.computed_at[operation] == 0
    literal = operation._definition is CONST and not operation._named
    return {
        "name": operation.name,
        "type": operation.type,
        "title": title,
        "label": label,
        "leaf": leaf,
        "literal": literal and operation.outputs[0].shape == (),
        "where": str(operation.source),
        "code": operation.source.text,
        "computedAt": plan.computed_at[operation],
        "inputs": [
            {"node": number[source.operation], "output": source.index}
            for source in operation.inputs
            if not leaf
        ],
        "controls": [number[c] for c in operation.control_inputs if c in number],
        "outputs": [_output(plan, output, wrt) for output in operation.outputs],
    }


def _output(plan: Plan, output: Output, wrt: set[Output]) -> Json:
    senders = plan.senders.get(output)
    seeded_at = min(len(plan.forward) + 1, len(plan.steps))
    wanted = output in wrt
    return {
        "dtype": str(output.dtype),
        "isLoss": output is plan.loss,
        "fixed": output in plan.graph._fixed,
        # The position from which its gradient is complete; None if it has none to wait for.
        "settledAt": seeded_at
        if output is plan.loss or (wanted and not senders)
        else senders and senders[-1][0] + 1,
    }


def numbers(recording: Recording) -> Json:
    """Everything that the page needs to show any step without asking the kernel."""
    plan = recording.plan
    operations = drawn(plan)
    seed = recording.gradients.get(plan.loss)
    return {
        "values": [[_value(recording, y) for y in operation.outputs] for operation in operations],
        "seed": None if seed is None else _gradient(summarize(seed)),
        "steps": list(map(_step, explain(recording))) if operations else [],
        **_rules(recording, operations),
    }


def _value(recording: Recording, output: Output) -> Json:
    value = recording.values.get(output)
    summary = Summary("") if value is None else summarize(value)
    shape = shape_phrase(output.shape if value is None else value.shape)
    return {"text": value_text(summary), "finite": summary.finite, "shape": shape}


def _gradient(summary: Summary) -> Json:
    return {"text": gradient_text(summary), "finite": summary.finite}


def _step(explanation: Explanation) -> Json:
    return {
        "lines": [
            {"of": line.of, "terms": [term._asdict() for term in line.terms]}
            for line in explanation.lines
        ],
        "sent": [
            {
                "slot": sent.slot,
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
