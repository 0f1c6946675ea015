"""The tensors of a run and their storages. Neither record keeps a computed tensor alive."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from graphlab.core.output import Output
from graphlab.interop.torch.recording.overlap import Layout
from graphlab.interop.torch.recording.raw_graph import CallSite


class Write(NamedTuple):
    value: Output
    layout: Layout
    view_group: object
    """The tensors whose gradients follow the write; None if there are none."""
    site: CallSite


@dataclass(eq=False)
class Memory:
    """One storage."""

    constant: bool
    """Whether nothing in it depends on an input or a parameter. Then no write is logged."""
    anchor: Any
    """It keeps the storage's id from being reused."""
    writes: list[Write] = field(default_factory=list)
    bindings: list["Binding"] = field(default_factory=list)
    overwrites: list[tuple[int, CallSite]] = field(default_factory=list)
    """Every write, also by an optimizer, with the order of the next node at that time."""
    label: str | None = None
    has_partial_write: bool = False
    """Whether it was written to while it had views, which then get new autograd nodes."""
    is_released: bool = False
    """Whether it has changed unrecorded. Its tensors then count as new ones."""


@dataclass(eq=False)
class Binding:
    """One tensor."""

    constant: torch.Tensor | None
    """A constant's numbers, which are read only when it gets its node."""
    dtype: torch.dtype
    memory: Memory
    layout: Layout
    site: CallSite
    output: Output | None
    """None for a constant that has no node yet."""
    seen: int
    """How many of the writes `output` has caught up with."""
    view_group: object = field(default_factory=object)
    """The same for a tensor and its views, but not for what is detached from it."""
    detached: bool = False
    """Whether it was detached, or made without grad mode."""
    required: bool = False
    """Whether it was computed from a tensor that requires grad."""
    stopped: Output | None = None
