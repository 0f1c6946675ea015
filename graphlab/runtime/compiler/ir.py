"""What the optimiser works on: a run as a list of plain calls, each with one result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from graphlab.core.frames import Frame
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import DType, Shape


@dataclass(eq=False, slots=True)
class Value:
    """Something that statements read: mostly an array. In a run, None stands for a dead one."""

    frame: Frame
    """It is made anew in each iteration there."""
    dtype: DType | None = None
    shape: Shape = None
    may_be_dead: bool = False
    given: Any = None
    """What it is, if that is known before the run."""
    constant: bool = False
    """Whether what follows from it alone may be worked out before the run."""


class Kind(IntEnum):
    """What is known of a call. Each kind promises what the one before it does, and more."""

    ANY = 0
    """It may fail or have effects, so it is made even if nothing needs its result."""
    PURE = 1
    """It cannot fail, but its result may share memory with its inputs."""
    FRESH = 2
    """Its result is new memory."""
    UFUNC = 3
    """It works element by element, so it may write over an input."""


@dataclass(eq=False, slots=True)
class Statement:
    """`result = call(*inputs)`; or dead, if one of `waits` is."""

    call: Callable[..., Any]
    inputs: Sequence[Value]
    result: Value
    kind: Kind
    waits: Sequence[Value]
    operation: Operation
    """The node to name if it fails."""
    loop: Loop | None = None
    """For a loop, `call` gives the iterations' numbers, and the result is how many were run."""


@dataclass(eq=False, slots=True)
class Loop:
    body: list[Statement]
    outer: Value
    """The iteration of the loops around it."""
    iteration: Value
    """That, and its own number."""
    repeats: Sequence[Value] | None
    """It goes on as long as one of these is not dead. None if it has its numbers beforehand."""
