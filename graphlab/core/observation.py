"""What a framework really computed in one forward and backward pass, and what came after."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from graphlab.core.source import Source
from graphlab.core.tensor_type import Array

if TYPE_CHECKING:
    from graphlab.core.graph import Graph
    from graphlab.core.operation import Operation
    from graphlab.core.output import Output


class Failure(NamedTuple):
    """Why the framework's backward pass stopped."""

    operation: Operation
    """The node whose backward step could not run."""
    kind: Literal["in-place", "wrong-rule"]
    source: Source
    """The line to change."""
    title: str
    message: str
    fix: str


@dataclass(eq=False)
class Observation:
    """Each array may be an `Unkept`. What is missing was never made by the framework, as the
    inside of a fused op is, and graphlab computes it from its neighbours."""

    loss: Output | None = None
    """Where the backward pass started; None if there was none."""
    is_forward_only: bool = False
    """Whether the code ended, or raised, before it called for a backward pass."""
    values: dict[Output, Array] = field(default_factory=dict)
    gradients: dict[Output, Array | None] = field(default_factory=dict)
    contributions: dict[tuple[Operation, int], Array] = field(default_factory=dict)
    """What a node sent to the input in a slot, where that input has other users too."""
    dtypes: dict[Output, str] = field(default_factory=dict)
    """The real dtypes that NumPy lacks. Such tensors are held as float32."""
    modules: dict[Operation, str] = field(default_factory=dict)
    """For each node, the `keep=` that keeps its tensors. Empty if all were kept."""
    failure: Failure | None = None

    def rounded(self, tensor: Output, array: Array) -> Array:
        """One of our own results, with no more digits than the tensor really had."""
        if self.dtypes.get(tensor) != "bfloat16":
            return array
        flat = array.astype("float32").reshape(-1)
        bits = flat.view("uint32")  # bfloat16 is the upper half; ties go to the even neighbour
        nearest = ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view("float32")
        nearest[flat != flat] = float("nan")
        return nearest.reshape(array.shape)


EventKind = Literal["backward", "unscale", "clip", "change", "clear", "step"]


@dataclass(frozen=True)
class Event:
    """One thing that happened to the parameters' gradients in a run."""

    kind: EventKind
    source: Source
    before: float | None
    """The norm of all gradients together before it, or None if there were none."""
    after: float | None
    updates: Mapping[str, float] = field(default_factory=dict)
    """Of a step: for each parameter, the norm of its change as a share of its own norm."""


@dataclass(eq=False)
class Passes:
    """The graphs of a run's backward passes, and all its events, in order."""

    graphs: list[Graph] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    error: BaseException | None = None
    problem: str = ""
    """Why the recording ended before the run did, if it did."""


@dataclass
class _Attached:
    passes: Passes

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """An exception may be sent to another process, and graphs cannot go with it."""
        return type(None), ()


def attach(passes: Passes, error: BaseException) -> None:
    """Let an exception hold what had been recorded when it was raised."""
    vars(error)["graphlab_passes"] = _Attached(passes)


def passes_of(error: object) -> Passes | None:
    attached = vars(error).get("graphlab_passes") if isinstance(error, BaseException) else None
    return attached.passes if attached else None
