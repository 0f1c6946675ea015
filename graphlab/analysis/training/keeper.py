"""Recording steps of a healthy run: the first one, spikes, and those at which a fault shows."""

from graphlab.analysis.training.first_step import FirstStep
from graphlab.analysis.training.logbook import Logbook
from graphlab.analysis.training.spikes import Spike, finding_of
from graphlab.core.source import Source
from graphlab.debug.run import Run
from graphlab.interop.torch.options import current_options
from graphlab.interop.torch.watching.follower import Follower
from graphlab.interop.torch.watching.reading import Reading
from graphlab.interop.torch.watching.replay import Replay

BUDGET = 2**27
"""In bytes, for a step that nobody has asked for. Past it only statistics are kept."""
MOST_NODES = 20_000
"""In autograd's graph. Recording more would hold the run up for a minute."""
MOST_SPIKES = 5


class NotKept(Exception):
    """Why a step cannot be recorded."""


class Keeper:
    def __init__(self, follower: Follower, logbook: Logbook) -> None:
        self._follower, self._logbook = follower, logbook
        self._spikes: dict[int, float] = {}

    def _record(self, reading: Reading, place: int, budget: float) -> tuple[Run, dict[str, str]]:
        """One of a step's passes, and the roster's name for each parameter's label in it."""
        follower = self._follower
        if not reading.passes:
            raise NotKept("The step had no gradients.")
        replay = Replay(reading.passes[place].taped, follower.journal.parameters)
        if not replay.is_harmless:
            raise NotKept("The model is sharded or has gradient hooks, so it is not run twice.")
        if follower.nodes > MOST_NODES:
            raise NotKept(f"A step has more than {MOST_NODES:,} ops.")
        options = current_options.get()
        options = options._replace(memory_budget=min(options.memory_budget, budget))
        try:
            run = Run(replay.record(options, reading.scale))
            run.require_passes()
        except Exception as error:
            raise NotKept(f"It could not be run again. {type(error).__name__}: {error}") from error
        if replay.doubts:
            raise NotKept(next(iter(replay.doubts)))
        return run, replay.names

    def keep_first(self, reading: Reading, step: int) -> None:
        logbook = self._logbook
        try:
            run, names = self._record(reading, 0, BUDGET)
        except NotKept as reason:
            logbook.not_diagnosed = f"No step was diagnosed. {reason}"
        else:
            logbook.first_step, logbook.kept[step] = FirstStep(run, step, names), run

    def keep(self, reading: Reading, step: int) -> None:
        if step not in self._logbook.kept:
            try:
                self._logbook.kept[step] = self._record(reading, -1, BUDGET)[0]
            except NotKept:
                return

    def keep_spike(self, reading: Reading, spike: Spike, source: Source) -> Run | None:
        """Only the largest few stay."""
        logbook, run, names = self._logbook, None, dict[str, str]()
        if len(self._spikes) >= MOST_SPIKES:
            least = min(self._spikes, key=self._spikes.__getitem__)
            if self._spikes[least] >= spike.ratio:
                return None
            del self._spikes[least]
            logbook.kept.pop(least, None)
            logbook.of_spikes = [x for x in logbook.of_spikes if x.step != least]
        self._spikes[spike.step] = spike.ratio
        try:
            place = self._largest_pass(reading)
            run, names = self._record(reading, place, 8 * BUDGET)
            logbook.kept[spike.step] = run
        except NotKept:
            pass
        logbook.of_spikes.append(
            finding_of(spike, source, run.debuggers[-1] if run else None, names)
        )
        return run

    def _largest_pass(self, reading: Reading) -> int:
        replays = [Replay(x.taped, self._follower.journal.parameters) for x in reading.passes]
        if len(replays) < 2 or not replays[0].is_harmless:
            return 0
        try:
            norms = [replay.gradient_norm(reading.scale) for replay in replays]
        except Exception as error:
            raise NotKept(str(error)) from error
        return norms.index(max(norms))
