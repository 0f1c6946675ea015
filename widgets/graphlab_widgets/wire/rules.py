"""A recording's rules as data for the page."""

from collections import Counter
from collections.abc import Hashable, Iterable

from graphlab.autodiff.rule import Rule
from graphlab.core.operation import Operation
from graphlab.debug.recording import Recording
from graphlab_widgets.rules.source import chosen_at, display_source, starting_code, typed_code
from graphlab_widgets.wire import schema


def describe_swap(before: Recording, after: Recording) -> schema.Swap:
    changed = [node for node, rule in after.rules.items() if rule is not before.rules[node]]

    def named(recording: Recording) -> str:
        rules = ((node.type, recording.rules[node]) for node in changed)
        return _listed(f"{op_type}: {rule.name if rule else 'no rule'}" for op_type, rule in rules)

    old, new = named(before), named(after)
    return {"before": f"{old}, earlier version" if old and old == new else old, "after": new}


def _listed(texts: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(texts))
    return ", ".join(distinct[:2]) + f" and {len(distinct) - 2} more" * (len(distinct) > 2)


def _note(rule: Rule, operation: Operation) -> str:
    if rule.builtin or (rule.name == "default" and operation.definition.foreign):
        return rule.function.__doc__ or ""
    return "Surrogate: not the true derivative." if rule.surrogate else ""


def describe_rules(
    recording: Recording, operations: list[Operation]
) -> tuple[list[schema.RuleInfo], list[int | None]]:
    """A table of rules, and each node's place in it, so that many nodes share one source text."""
    rule_set = recording.rule_set
    has_choices = not rule_set.is_default
    counts = Counter(operation.definition.spec.name for operation in operations)
    table: list[schema.RuleInfo] = []
    index_of: dict[Hashable, int] = {}
    entries: list[int | None] = []
    for operation in operations:
        if operation not in recording.rules:
            entries.append(None)
            continue
        rule = recording.rules[operation]
        at = chosen_at(rule_set, operation) if has_choices else None
        key = operation.definition, rule, at
        if key not in index_of:
            is_exercise = operation.type in rule_set.withheld
            info: schema.RuleInfo = {
                "name": rule.name if rule else None,
                "note": _note(rule, operation) if rule else "",
                "source": display_source(rule, operation) if rule else "",
                "startingCode": starting_code(rule, operation, is_exercise),
                "typed": bool(rule and typed_code(rule)),
                "choices": list(rule_set.available(operation.definition)),
                "at": at,
                "isExercise": is_exercise,
                "nodesOfType": counts[operation.type],
            }
            index_of[key] = len(table)
            table.append(info)
        entries.append(index_of[key])
    return table, entries
