"""What a training loop does to gradients and weights, as NumPy arrays with a row per parameter."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from graphlab.core.observation import EventKind
from graphlab.core.source import Source

SAMPLED = 512
"""How many elements stand for a parameter."""
Rows = np.ndarray[Any, Any]
"""A flag or a number for each parameter."""


def layer_of(parameter: str) -> str:
    return parameter.rpartition(".")[0] or parameter


class Later:
    """Numbers that are on their way from the device. They have a `value` after the next fetch."""

    value: np.ndarray[Any, Any]


@dataclass(eq=False)
class Roster:
    """The parameters that can learn. When they change, there is a new roster."""

    names: list[str]
    sizes: Rows
    dtypes: list[str]
    is_matrix: Rows
    is_unregistered: Rows
    """Whether a module uses it, but leaves it out of `parameters()`."""
    is_outside: Rows
    """Whether no module has it, as after it was replaced."""
    layers: list[str]
    """The names of all modules with parameters of their own, frozen ones too."""

    def __len__(self) -> int:
        return len(self.names)

    def none(self) -> Rows:
        return np.zeros(len(self), bool)

    @cached_property
    def start(self) -> "Sample":
        """The weights when the roster was made."""
        return Sample(self)

    @cached_property
    def counts(self) -> Rows:
        return np.minimum(self.sizes, SAMPLED)

    @cached_property
    def shares(self) -> Rows:
        """How many elements each sampled one stands for."""
        return self.sizes / np.maximum(self.counts, 1)

    def dots(self, a: Rows, b: Rows) -> Rows:
        """Each parameter's whole inner product, estimated from two samples."""
        return np.einsum("ij,ij->i", a, b) * self.shares  # type: ignore[no-any-return]

    def norms(self, sample: Rows) -> Rows:
        return np.sqrt(self.dots(sample, sample))


@dataclass(eq=False)
class Sample:
    """The same few elements of each parameter's weight or gradient, at one point of the loop."""

    roster: Roster
    parts: list[tuple[list[int], Later]] = field(default_factory=list)

    @cached_property
    def rows(self) -> Rows:
        """What was not taken is 0."""
        counts, matrix = self.roster.counts, np.zeros((len(self.roster), SAMPLED))
        for rows, numbers in self.parts:
            part = np.zeros((len(rows), SAMPLED))
            part[np.arange(SAMPLED) < counts[rows, None]] = numbers.value
            matrix[rows] = part
        return matrix


@dataclass(eq=False)
class Backward:
    source: Source
    had: Rows
    """Which parameters had a gradient before."""
    found: Sample
    """Those gradients, where a step has come since the last pass."""
    reached: Rows
    trains_inputs: bool = False
    """Whether it made a gradient for something other than a parameter, as an attack does."""
    was_read: bool = False
    """Whether the loop computed anything from its gradients."""
    in_eval_mode: dict[int, tuple[str, Rows, Source | None]] = field(default_factory=dict)
    """By id, the modules that ran in eval mode and would differ in train mode: each one's class,
    its parameters, and the last line that called `eval`."""
    in_train_mode: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Change:
    """One line's writes to gradients. A clip of gradients that do not exist has no rows."""

    kind: EventKind
    """As the op suggests. The samples have the last word."""
    source: Source
    rows: Rows
    before: Sample
    after: Sample
    scale: Later | None = None
    """The loss scale that the gradients still carry."""


@dataclass(eq=False)
class Update:
    """An optimizer's step, or writes to weights that stand in for one."""

    source: Source
    held: Rows
    """The parameters that it is in charge of."""
    has_gradient: Rows
    gradients: Sample
    before: Sample
    after: Sample
    optimizer: int | None = None
    """The same for all steps of one kind on the same parameters; None for an update by hand."""
    groups: list[tuple[list[int], float | Later]] = field(default_factory=list)
    """The rows and the learning rate of each of the optimizer's groups."""
    scale: float = 1.0
    """The loss scale that `gradients` still carry."""
    may_keep_remainder: bool = False
    """Whether the optimizer has state in which it could save up what rounds away."""
    epsilon: float | None = None
    is_guessed: bool = False
    """Whether nothing was seen of it, so that only the weights tell if there was one."""
    is_repeat: bool = False
    """Whether it is a further call of one step's closure, as in a line search."""
    is_skipped: bool = False
    loss: float = float("nan")
    norm: float = float("nan")
    """Of the gradients that it applies, before any clipping."""
    step: int = 0

    @property
    def rates(self) -> Rows:
        """NaN where there is none to be read."""
        rates = np.full(len(self.held), np.nan)
        for rows, rate in self.groups:
            rates[rows] = getattr(rate, "value", [np.nan])[0] if isinstance(rate, Later) else rate
        return rates

    @property
    def rate(self) -> float:
        """The largest."""
        return float(np.fmax.reduce(self.rates, initial=np.nan))

    @cached_property
    def change(self) -> Rows:
        return self.after.rows - self.before.rows

    @cached_property
    def applied(self) -> Rows:
        rows = self.held & self.has_gradient & (not self.is_skipped)
        return rows & self.change.any(axis=1) if self.is_guessed else rows

    @cached_property
    def gradient(self) -> Rows:
        """The sample of what was applied, without the loss scale."""
        return np.where(self.applied[:, None], self.gradients.rows, 0) / self.scale


LoopEvent = Backward | Change | Update
