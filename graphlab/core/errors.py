"""Every error and warning that graphlab raises."""

import difflib
from collections.abc import Iterable
from typing import Any


class GraphlabError(Exception):
    """The base of all graphlab errors."""


class GraphlabWarning(UserWarning):
    """Something that works, but is probably not what was meant."""


class GraphError(GraphlabError, ValueError):
    """A graph or an op was put together or used in a way that cannot work."""


class GraphClosedError(GraphError):
    """The graph has been closed."""


class ShapeError(GraphlabError, ValueError):
    """The shapes of an op's inputs do not fit."""


class IndexRangeError(ShapeError, IndexError):
    """An index points outside its axis."""


class DTypeError(GraphlabError, TypeError):
    """An op cannot take a value of this type."""


class UnknownNameError(GraphlabError, KeyError, ValueError):
    """No node, op type, port or rule has this name."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would print the message's repr


class FeedError(GraphlabError, ValueError):
    """An input was not fed, or was fed something that does not fit."""


class GuardError(GraphlabError):
    """The feeds would have sent the traced function down another path."""


class SymbolicValueError(GraphlabError, TypeError):
    """A graph tensor was used where Python or NumPy needs real numbers."""


class UnsupportedOpError(GraphlabError, NotImplementedError):
    """graphlab has no op for this."""


class OpError(GraphlabError):
    """An op failed while computing its value."""


class DeadTensorError(GraphlabError):
    """A value was asked for that lies on a branch that was not taken."""


class FormatError(GraphlabError, ValueError):
    """A file or a model is damaged, too large, or not of a kind that graphlab reads."""


class RuleError(GraphlabError):
    """A gradient rule is malformed, raised, or returned something that does not fit."""


class MissingGradientError(GraphlabError, LookupError):
    """An op type has no gradient rule."""


class DiagnosisError(GraphlabError):
    """A diagnosis found an error. `Report.raise_for_errors` raises it."""


class NonFiniteError(GraphlabError, FloatingPointError):
    """A `Watch` saw NaN or inf at this `step`, counted from 0. `debugger` holds that step and
    `report` its diagnosis; they are None, and the message says why, if it could not be replayed."""

    def __init__(
        self, message: str, step: int = 0, debugger: Any = None, report: Any = None
    ) -> None:
        super().__init__(message)
        self.step, self.debugger, self.report = step, debugger, report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.step)  # a debugger cannot go to another process


class NotKeptError(GraphlabError):
    """A tensor's elements were asked for, but a large recording has only its statistics."""


class BackendError(GraphlabError):
    """The array library that was asked for cannot be used."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> UnknownNameError:
    """An error for a mistyped name, suggesting the nearest known ones."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=3)
    message = f"There is no {what} named {name!r}."
    if near:
        message += f" Did you mean {' or '.join(repr(by_lower_case[key]) for key in near)}?"
    elif 0 < len(by_lower_case) <= 12:
        message += f" Choose from {', '.join(map(repr, by_lower_case.values()))}."
    return UnknownNameError(message)


def ran_out_of_memory(error: BaseException | None) -> bool:
    """Whether that is the cause, and not the op or the rule that it befell."""
    while error and not isinstance(error, MemoryError):
        error = error.__cause__
    return error is not None
