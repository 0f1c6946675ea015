"""What the page can ask about one tensor's numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from graphlab.backends import Backend
from graphlab.core.errors import GraphlabError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab_widgets._census import Census, describe, take_census
from graphlab_widgets._element import chain_rule, term
from graphlab_widgets._heatmap import heatmap
from graphlab_widgets._tile import cells_of, coloured, printed, region

Answer = tuple[Any, list[bytes]]
Ranges = Sequence[Sequence[int]]


class _Part:
    """A value or a gradient. What takes a pass over all of it is worked out once."""

    def __init__(self, array: Array, backend: Backend) -> None:
        self.array, self.backend = array, backend

    @cached_property
    def census(self) -> Census:
        return take_census(self.array, self.backend)

    @cached_property
    def description(self) -> dict[str, Any]:
        return describe(self.array, self.census, self.backend)


class _Shown(NamedTuple):
    tensor: Output
    position: int
    parts: dict[str, _Part]


class Tensors:
    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        # Weak, so that the arrays of a recording that was replaced are freed with it.
        self._last: WeakKeyDictionary[Recording, _Shown] = WeakKeyDictionary()

    def answer(
        self, node: str, output: int, position: int, ask: str = "heatmaps", **details: Any
    ) -> Answer:
        """About a tensor's value and gradient, as of the page's position."""
        recording = self.debugger._recording()
        tensor = self.debugger.graph.operation(node).outputs[output]
        parts = self._parts(recording, tensor, position)
        with recording.backend.computing():
            match ask:
                case "heatmaps":
                    return _heatmaps(parts)
                case "outline":
                    return _outline(parts), []
                case "tile":
                    return _tile(parts, **details)
                case "worst":
                    return _worst(parts, **details), []
                case "element":
                    return _element(parts, recording, tensor, position, **details), []
        raise GraphlabError(f"There is no question about a tensor called {ask!r}.")

    def _parts(self, recording: Recording, tensor: Output, position: int) -> dict[str, _Part]:
        last = self._last.get(recording)
        if last and last.tensor is tensor and last.position == position:
            return last.parts
        known = {id(part.array): part for part in last.parts.values()} if last else {}
        arrays = zip(("value", "gradient"), recording.on_show(tensor, position), strict=True)
        parts = {
            of: known.get(id(array)) or _Part(array, recording.backend)
            for of, array in arrays
            if array is not None
        }
        self._last[recording] = _Shown(tensor, position, parts)
        return parts


def _heatmaps(parts: dict[str, _Part]) -> Answer:
    maps = {of: heatmap(part.array, part.backend) for of, part in parts.items() if part.array.size}
    described = [{"of": of, **description} for of, (description, _) in maps.items()]
    return described, [cells for _, cells in maps.values()]


def _outline(parts: dict[str, _Part]) -> dict[str, Any]:
    shape = next((list(part.array.shape) for part in parts.values()), None)
    return {"shape": shape, **{of: part.description for of, part in parts.items()}}


def _tile(
    parts: dict[str, _Part],
    ranges: Ranges,
    axes: Sequence[int | None],
    block: Sequence[int],
    scale: str,
    image: bool,
    numbers: bool,
) -> Answer:
    described, buffers = [], []
    for of, part in parts.items():
        cells = cells_of(part.array, part.backend, ranges, axes, block)
        census = None if scale == "view" else part.census
        legend, levels = coloured(cells, census, scale == "log", image and of == "value")
        texts = printed(cells) if numbers and max(block) == 1 else None
        described.append({"of": of, "legend": legend, "texts": texts})
        buffers.append(levels)
    return described, buffers


def _worst(parts: dict[str, _Part], of: str, ranges: Ranges) -> list[int]:
    """The index of the element that the cell over this region shows."""
    part = parts[of]
    within = take_census(region(part.array, ranges), part.backend).worst
    return [start + offset for (start, _), offset in zip(ranges, within, strict=True)]


def _element(
    parts: dict[str, _Part],
    recording: Recording,
    tensor: Output,
    position: int,
    index: Sequence[int],
) -> dict[str, Any]:
    readings = []
    for of, part in parts.items():
        host = part.backend.to_host(region(part.array, [(i, i + 1) for i in index])).ravel()[0]
        short = term(host.item(), of, of)
        every_digit = str(host).replace("-", "−").replace("nan", "NaN").removesuffix(".0")
        readings.append({**short._asdict(), "text": every_digit})
    lines = chain_rule(recording, tensor, position, index) if parts else []
    return {"readings": readings, "lines": [[t._asdict() for t in line] for line in lines]}
