"""A module that goes on training in eval mode."""

from collections import Counter

from graphlab.analysis.training.faults.detector import Detector
from graphlab.interop.torch.watching.events import Backward, Change, Roster, Update

IN_A_ROW = 3


class WrongMode(Detector):
    kind = "wrong-mode"

    def __init__(self, roster: Roster) -> None:
        super().__init__(roster)
        self._passes: list[Backward] = []
        self._trained: set[int] = set()
        self._steps: Counter[int] = Counter()

    def on_backward(self, event: Backward) -> None:
        self._passes = [*self._passes[-63:], event]

    def on_change(self, event: Change) -> None:
        if event.kind == "clear":
            self._passes = [x for x in self._passes if (x.reached & ~event.rows).any()]

    def on_update(self, event: Update) -> None:
        used = [x for x in self._passes if (x.reached & event.applied).any()]
        self._passes = [x for x in self._passes if x not in used]
        in_train_mode = {module for backward in used for module in backward.in_train_mode}
        self._trained |= in_train_mode
        for module in in_train_mode.intersection(self._steps):
            del self._steps[module]
        for backward in used[-1:]:
            for module, (name, rows, line) in backward.in_eval_mode.items():
                if module in self._trained - in_train_mode and (rows & event.applied).any():
                    self._steps[module] += 1
                if self._steps[module] >= IN_A_ROW:
                    self.tell(
                        backward.source,
                        f"{name} goes on training in eval mode",
                        f"It trained in train mode, but has been in eval mode since step "
                        f"{event.step - IN_A_ROW + 1:,}. Dropout is off, and batch norm's "
                        "statistics no longer follow the weights.",
                        "Call model.train() after validation"
                        + (f": eval() was last called at {line}." if line else "."),
                    )
