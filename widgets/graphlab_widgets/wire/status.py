"""What the page says under the graph: errors, missing inputs and notes."""

import re

from graphlab.core.errors import RuleError
from graphlab.core.import_record import import_record
from graphlab.debug.recording import Recording
from graphlab_widgets.wire.schema import Problem, Status


def read_only_status(recording: Recording, notes: list[str]) -> Status:
    """As an exported page has it. A live explorer adds what it lets the user do."""
    names = [operation.name for operation in recording.plan.unfed]
    unfed = f"{', '.join(names)} {'have' if names[1:] else 'has'} no value"
    return {
        "run": None,
        "editable": False,
        "canUndo": False,
        "canRedo": False,
        "printed": "",
        "lossChanged": False,
        "problem": _problem(recording),
        "notes": list(dict.fromkeys([*_import_notes(recording), *notes])),
        "unfed": f"Only the graph's structure is shown: {unfed}." if names else "",
        "closed": [],
        "breakNodes": [],
        "breakPositions": [],
        "limits": {"nonFinite": False, "above": None, "below": None},
    }


def _import_notes(recording: Recording) -> list[str]:
    """The import compared the default rules on the recorded inputs, which may not be on show."""
    plan, rules = recording.plan, recording.rules.values()
    notes = import_record(plan.graph).notes
    if recording.forward.feeds:
        return [note for note in notes if "differs from PyTorch's" not in note]
    other_loss = plan.part or plan.loss not in plan.graph.outputs[:1]
    if other_loss or any(rule is None or rule.name != "default" for rule in rules):
        return [note for note in notes if not re.match("The gradient of .* differs from", note)]
    return notes


def _problem(recording: Recording) -> Problem | None:
    if not (failed := recording.failed) or recording.plan.unfed:
        return None
    rule = recording.rules.get(failed) if isinstance(recording.error, RuleError) else None
    restorable = rule is not None and rule.name != "default"
    return {"node": failed.name, "message": str(recording.error), "restorable": restorable}
