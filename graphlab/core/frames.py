"""Frames: which loop a node runs in."""

from __future__ import annotations

from collections.abc import Iterable

from graphlab.core.errors import GraphError
from graphlab.core.source import user_source

MAX_NESTING = 32


class Frame:
    """A loop's body, which runs once per iteration; or ROOT, which runs once.

    A backward loop's frame `mirrors` the loop that it differentiates. It goes through that loop's
    iterations from the last to the first, and reads their values, so it needs no stacks.
    """

    def __init__(self, name: str, parent: Frame | None, mirrors: Frame | None = None) -> None:
        self.name, self.parent, self.mirrors = name, parent, mirrors
        self.loops: tuple[Frame, ...] = (*parent.loops, self) if parent else ()
        """The loops around it, outermost first, and then itself."""
        self.depth = len(self.loops)
        self.original: Frame = mirrors.original if mirrors else self
        self.counts_down: bool = mirrors is not None and not mirrors.counts_down
        if self.depth > MAX_NESTING:
            raise GraphError(f"Loops can be nested at most {MAX_NESTING} deep, at {user_source()}.")

    def is_within(self, other: Frame) -> bool:
        return other is ROOT or other in self.loops

    def can_read(self, other: Frame) -> bool:
        """Whether an iteration here has exactly one value of each tensor there."""
        if other.depth > self.depth:
            return False
        return other is ROOT or self.loops[other.depth - 1].original is other.original

    def __repr__(self) -> str:
        return f"<Frame {self.name!r}>"


ROOT = Frame("", None)


def innermost(frames: Iterable[Frame]) -> Frame:
    found = ROOT
    for frame in frames:
        if frame.depth > found.depth:
            found = frame
    return found
