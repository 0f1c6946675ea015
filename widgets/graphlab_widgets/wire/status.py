"""What the page says under the graph: errors, missing inputs and notes."""

from graphlab.core.errors import RuleError
from graphlab.core.import_record import import_record
from graphlab.debug.recording import Recording
from graphlab_widgets.wire.schema import Problem, Status


def read_only_status(recording: Recording, notes: list[str]) -> Status:
    """As an exported page has it. A live explorer adds what it lets the user do."""
    names = [operation.name for operation in recording.plan.unfed]
    unfed = f"{', '.join(names)} {'have' if names[1:] else 'has'} no value"
    return {
        "editable": False,
        "canUndo": False,
        "problem": _problem(recording),
        "notes": list(dict.fromkeys([*import_record(recording.plan.graph).notes, *notes])),
        "unfed": f"Only the graph's structure is shown: {unfed}." if names else "",
        "breakNodes": [],
        "breakPositions": [],
        "limits": {"nonFinite": False, "above": None, "below": None},
    }


def _problem(recording: Recording) -> Problem | None:
    if not (failed := recording.failed) or recording.plan.unfed:
        return None
    rule = recording.rules.get(failed) if isinstance(recording.error, RuleError) else None
    restorable = rule is not None and rule.name != "default"
    return {"node": failed.name, "message": str(recording.error), "restorable": restorable}
