"""A real run as data for the page: its events, and whose numbers are on show."""

import math

from graphlab.core.observation import Event
from graphlab.core.unkept import is_unkept
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.debug.run import Run
from graphlab.explain.summary import number
from graphlab.explain.tables import counted
from graphlab_widgets.wire.schema import EventInfo, RunInfo


def whose_numbers(recording: Recording) -> list[str]:
    if not (backward := recording.observed) or not recording.forward.observed:
        return []
    changed = {
        "value": recording.forward.observed.what_if,
        "gradient": backward.what_if & recording.gradients.keys(),
    }
    ours = " and ".join(counted(len(some), what) for what, some in changed.items() if some)
    notes = ["These are PyTorch's numbers, except inside fused ops."]
    if ours:
        notes = [f"What if: graphlab has computed {ours}. The other numbers are PyTorch's."]
    if any(map(is_unkept, recording.values.values())):
        notes[0] += " Past the memory budget, most tensors have only statistics."
    if failure := backward.observed.failure:
        notes.append(f"PyTorch's backward pass failed at {failure.operation.name}. See Findings.")
    return notes


def describe_run(run: Run, shown: Debugger) -> RunInfo:
    events, passes = [], 0
    for event in run.events:
        is_pass = event.kind == "backward" and passes < len(run.debuggers)
        events.append(_described(event, passes if is_pass else None))
        passes += is_pass
    if passes < len(run.debuggers):
        said = f"{type(run.error).__name__}: {run.error}" if run.error else ""
        reading = type(run.error).__name__ if run.error else "no backward"
        events.append(
            EventInfo(
                title="forward", reading=reading, details=said, isBad=bool(said), opens=passes
            )
        )
    return {"events": events, "shown": run.debuggers.index(shown)}


def _described(event: Event, opens: int | None) -> EventInfo:
    before, after = (
        "none" if norm is None else number(norm) for norm in (event.before, event.after)
    )
    title = event.kind if opens is None else f"backward {opens + 1}"
    reading = f"‖∇‖ {after}" if event.before is None else f"‖∇‖ {before} → {after}"
    details = [f"{event.source}: {event.source.text}"]
    if event.kind == "backward" and event.before:
        details.append("It adds to the gradients that were there.")
    sizes = [event.after or 0]
    if event.updates:
        ranked = sorted(event.updates.items(), key=lambda item: (item[1] != item[1], item[1]))
        sizes = [size for _, size in ranked]
        reading = f"‖Δw‖/‖w‖ {number(sizes[len(sizes) // 2])}"
        details.append(f"The median of {counted(len(sizes), 'parameter')}.")
        details.append(f"Smallest: {ranked[0][0]}, {number(sizes[0])}.")
        details.append(f"Largest: {ranked[-1][0]}, {number(sizes[-1])}.")
    # A weight that starts at 0 has no finite share.
    is_bad = any(map(math.isnan, sizes)) or not math.isfinite(event.after or 0)
    return EventInfo(
        title=title, reading=reading, details="\n".join(details), isBad=is_bad, opens=opens
    )
