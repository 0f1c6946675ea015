"""What a check of the rules finds."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeAlias

from graphlab.core.errors import RuleError
from graphlab.core.operation import Operation
from graphlab.explain.tables import Table, counted

Verdict: TypeAlias = Literal["wrong", "surrogate", "kink", "unchecked", "ok"]
WORST_FIRST: tuple[Verdict, ...] = ("wrong", "surrogate", "kink", "unchecked", "ok")


@dataclass(frozen=True)
class RuleCheck:
    """The verdict on one node's rule, and the reason for it."""

    operation: Operation
    verdict: Verdict
    message: str

    def __repr__(self) -> str:
        return f"<{self.verdict}: {self.operation.describe()}. {self.message}>"


class RuleChecks(list[RuleCheck]):
    """One check per node, in the order of the backward pass. It prints those that are not ok."""

    @property
    def wrong(self) -> list[RuleCheck]:
        return [check for check in self if check.verdict == "wrong"]

    def raise_for_errors(self) -> None:
        """For tests: raise `RuleError` if a rule is wrong."""
        if self.wrong:
            raise RuleError(repr(RuleChecks(self.wrong)))

    def _table(self) -> Table:
        counts = Counter(check.verdict for check in self)
        tally = ", ".join(f"{counts[v]:,} {v}" for v in WORST_FIRST if counts[v])
        headline = f"The rules of {counted(len(self), 'node')}: {tally}."
        if not self:
            headline = "No node lies between the loss and a tensor that needs a gradient."
        rows = [
            (verdict, node.label, node.definition.spec.name, str(node.made_at), check.message)
            for verdict in WORST_FIRST[:-1]
            for check in self
            if check.verdict == verdict and (node := check.operation)
        ]
        return Table(headline, ("verdict", "node", "op", "made at", "why"), rows, len(rows))

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
