"""From a step with a NaN or an inf to the error that says where it was born."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from graphlab.analysis.diagnosis import Finding, Report, diagnose
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import Run
from graphlab.explain.summary import number
from graphlab.explain.tables import counted
from graphlab.interop.torch.options import current_options
from graphlab.interop.torch.watching.follower import Follower
from graphlab.interop.torch.watching.ranks import Ranks
from graphlab.interop.torch.watching.reading import Reading
from graphlab.interop.torch.watching.replay import Replay

_NOT_REPEATED = (
    "The replay of this batch alone is finite. Did .grad hold a NaN or inf already, or did the "
    "accumulated sum overflow? Does the forward pass read something that has moved on, such as an "
    "iterator? If a line between backward() and the step changes the gradients, look there."
)


@dataclass
class Examination:
    step: Run | Debugger | None = None
    report: Report | None = None
    remarks: list[str] = field(default_factory=list)
    is_mine: bool = True
    """Whether this rank is the one to save the step."""

    @property
    def debugger(self) -> Debugger | None:
        return self.step.most_telling() if isinstance(self.step, Run) else self.step

    @property
    def births(self) -> list[Finding]:
        findings = self.report.findings if self.report else ()
        return [finding for finding in findings if finding.kind.startswith("non-finite")]


def examined(record: Callable[[], tuple[Run | Debugger, list[str]]]) -> Examination:
    try:
        step, remarks = record()
        return Examination(step, diagnose(step), remarks)
    except Exception as error:  # the loop must stop for the NaN, whatever else goes wrong
        remark = f"The step could not be examined. {type(error).__name__}: {error}"
        return Examination(remarks=[remark])


def examine_passes(follower: Follower, reading: Reading) -> Examination:
    """One pass after another, until one has the fault. The ranks keep in step, since a sharded
    model needs them all for a pass."""
    ranks, parameters, found = follower.ranks, follower.journal.parameters, Examination()
    losses = np.sum(list(ranks.gathered(reading.losses).values()), axis=0)
    for place in np.argsort(np.isfinite(losses), kind="stable"):

        def record(place: int = place) -> tuple[Run, list[str]]:
            replay = Replay(reading.passes[place].taped, parameters)
            return Run(replay.record(current_options.get())), list(replay.doubts)

        found = examined(record)
        if reading.passes[1:] and found.births:
            found.remarks.append(f"This is backward pass {place + 1} of {len(losses)} in the step.")
        if ranks.any(bool(found.births)):
            break
    return found


def shared(found: Examination, ranks: Ranks) -> Examination:
    """With the findings of the first guilty rank. Its nodes cannot come to another process."""
    if ranks.is_joined:
        bare = [
            replace(x, operation=None, tensor=None, reached=(), fixer=None) for x in found.births
        ]
        guilty = {rank: births for rank, births in ranks.gathered(bare).items() if births}
        if not guilty:
            return replace(found, is_mine=ranks.rank == 0)
        first = min(guilty)
        named = f"rank {first}" if len(guilty) == 1 else f"ranks {', '.join(map(str, guilty))}"
        own = found.births if ranks.rank == first else guilty[first]
        births = [replace(x, title=f"{x.title}, on rank {first}", rank=first) for x in own]
        others = [x for x in found.report.findings if x not in found.births] if found.report else []
        report = replace(found.report or Report((), (), {}), findings=(*births, *others))
        remark = f"It is born on {named}. This is rank {ranks.rank}, and every rank stops here."
        found = Examination(found.step, report, [*found.remarks, remark], ranks.rank == first)
    if found.report and not found.births:
        found.remarks.insert(0, _NOT_REPEATED)
    return found


def symptom(reading: Reading, names: list[str]) -> str:
    if not math.isfinite(reading.loss) and reading.passes:
        return f"The loss is {number(reading.loss)}"
    if reading.has_bad_loss:
        return "The loss on another rank is NaN or inf"
    if not (bad := [names[row] for row in np.flatnonzero(~np.isfinite(reading.norms))]):
        return "A gradient has NaN or inf" if reading.has_bad_gradient else "A weight is NaN or inf"
    others = f" and {counted(len(bad) - 1, 'other parameter')}" * bool(bad[1:])
    return f"The gradient of {bad[-1]!r}{others} has NaN or inf"


def state_of_weights(spoilt: list[str]) -> str:
    if not spoilt:
        return "The weights have not been touched, and all are finite."
    others = f" and {counted(len(spoilt) - 1, 'other parameter')}" * bool(spoilt[1:])
    return (
        f"The weights were spoilt before this step: there is NaN or inf in {spoilt[0]!r}{others}."
    )
