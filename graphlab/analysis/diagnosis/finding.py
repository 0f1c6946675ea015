"""One cause, with what follows from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import Source

if TYPE_CHECKING:
    from graphlab.analysis.diagnosis.fixes.trying import Fixer
    from graphlab.debug.debugger import Debugger

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
KINDS = (
    "non-finite-value",
    "non-finite-gradient",
    "in-place",
    "wrong-rule",
    "broadcast",
    "disconnected",
    "loss-input",
    "batch-mixing",
    "future-leak",
    "underflow",
    "exploding",
    "zero-gradient",
    "vanishing",
    "loss-balance",
)
"""A fault of an earlier kind can cause the symptoms of a later one."""
LOOP_KINDS = (
    "stale-gradient",
    "not-optimized",
    "clipping",
    "wrong-mode",
    "learning-rate",
    "update-lost",
    "non-finite-update",
)
"""Those of a training loop, which only a `Watch` sees."""


def place_of(kind: str) -> int:
    """A user's kinds come after ours."""
    return KINDS.index(kind) if kind in KINDS else len(KINDS)


class Remedy(NamedTuple):
    """A library rule that would help: try it with `rules.use(op_type, rule, at=at)`."""

    op_type: str
    rule: str
    at: str | None


@dataclass(frozen=True, eq=False)
class Fix:
    """A change that was tried on the recording, and cured a finding."""

    description: str
    diff: str | None
    """The user's line before and after, marked with - and +. None where it cannot be shown."""
    apply: Callable[[], "Debugger"] = field(repr=False)
    """It gives a new debugger, with the fix in place."""
    is_rule: bool = False
    """Whether it only chooses another gradient rule: the finding's `remedy`."""

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.description, self.diff]))


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """A fault, at the node where it is born. A note is something that may well be meant."""

    kind: str
    severity: Severity
    operation: Operation | None
    """None for a fault of the training loop, or of another rank."""
    source: Source
    title: str
    """A headline, which names the node."""
    message: str
    fix: str
    position: int | None = None
    """The debugger's position at which the step at fault is just done."""
    tensor: Output | None = None
    """What to look at."""
    element: tuple[int, ...] | None = None
    """An index into `tensor`."""
    consequences: tuple[str, ...] = ()
    reached: tuple[Operation, ...] = ()
    """The nodes that the fault spread to, apart from its origin."""
    remedy: Remedy | None = None
    example: int | None = None
    """The example at fault, as an index into the first axis of the inputs."""
    step: int | None = None
    """In a watch's report: the training step at which it showed."""
    rank: int | None = None
    """In a distributed run: the process in which a NaN or an inf was born."""
    fixer: "Fixer | None" = None

    @cached_property
    def fixes(self) -> tuple[Fix, ...]:
        """The changes that cure it. They are tried when this is first read."""
        return self.fixer(self) if self.fixer else ()

    @property
    def fixes_at_hand(self) -> tuple[Fix, ...] | None:
        """Likewise; but None if they have not been tried, and that would take long."""
        return (
            self.fixes if not self.fixer or "fixes" in vars(self) or self.fixer.is_quick else None
        )

    @property
    def node(self) -> Operation:
        """For a finding in one step's graph, which always has an operation."""
        assert self.operation is not None
        return self.operation

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON data, with nodes and tensors by name."""
        return {
            "kind": self.kind,
            "severity": self.severity,
            "operation": self.operation and self.operation.label,
            "source": {"file": self.source.file, "line": self.source.line},
            "title": self.title,
            "message": self.message,
            "fix": self.fix,
            "position": self.position,
            "tensor": None if self.tensor is None else self.tensor.label,
            "element": None if self.element is None else list(self.element),
            "consequences": list(self.consequences),
            "reached": [operation.label for operation in self.reached],
            "remedy": self.remedy._asdict() if self.remedy else None,
            "example": self.example,
            "step": self.step,
            "rank": self.rank,
        }

    def __str__(self) -> str:
        lines = [f"{self.source}  {self.source.text}".rstrip(), self.message]
        lines += [f"- {consequence}" for consequence in self.consequences]
        lines.append(f"Fix: {self.fix}")
        for fix in self.fixes_at_hand or ():
            lines += [f"Try: {fix.description}", *(f"  {x}" for x in (fix.diff or "").splitlines())]
        return "\n  ".join([f"{self.severity} ({self.kind}): {self.title}", *lines])

    def __repr__(self) -> str:
        node = f"{self.operation.label!r}, " if self.operation else ""
        return f"<Finding {self.severity} {self.kind} at {node}{self.source}>"


def remedy_code(remedy: Remedy) -> str:
    where = "" if remedy.at is None else f", at={remedy.at!r}"
    return f"rules.use({remedy.op_type!r}, {remedy.rule!r}{where})"
