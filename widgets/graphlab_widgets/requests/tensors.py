"""What the page can ask about one tensor's numbers."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from graphlab.backends import Backend, get_backend
from graphlab.core.errors import GraphlabError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.explain.steps import Term
from graphlab.runtime.visits import ValueKey
from graphlab_widgets.requests.census import Census, describe, take_census
from graphlab_widgets.requests.element import chain_rule, term
from graphlab_widgets.requests.heatmap import heatmap
from graphlab_widgets.requests.tile import cells_of, coloured, printed, region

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
    question: tuple[str, int, bool]
    parts: dict[str, _Part]


class Tensors:
    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        # Weak, so that the arrays of a recording that was replaced are freed with it.
        self._last: WeakKeyDictionary[Recording, _Shown] = WeakKeyDictionary()

    def answer(
        self,
        node: str,
        output: int,
        position: int,
        ask: str = "heatmaps",
        compare: bool = False,
        before: Recording | None = None,
        **details: Any,
    ) -> Answer:
        """About a tensor's value and gradient, as of the page's position. To `compare` is to ask
        about its gradient `before` the last swap, after it, and their difference."""
        recording = self.debugger.recording()
        tensor = self.debugger.graph.operation(node).outputs[output]
        if compare and not (before and before.forward is recording.forward):
            raise GraphlabError(
                "The last change was no swap of rules: there is nothing to compare."
            )
        before = before if compare else None
        with recording.backend.computing():
            parts = self._parts(recording, before, tensor, position)
            match ask:
                case "heatmaps":
                    return _heatmaps(parts)
                case "outline":
                    key = recording.forward.key_at(tensor, min(position, recording.completed))
                    return _outline(parts, key), []
                case "tile":
                    return _tile(parts, **details)
                case "worst":
                    return _worst(parts, **details), []
                case "element":
                    return _element(parts, recording, before, tensor, position, **details), []
        raise GraphlabError(f"There is no question about a tensor called {ask!r}.")

    def _parts(
        self, recording: Recording, before: Recording | None, tensor: Output, position: int
    ) -> dict[str, _Part]:
        # By name, since an output's == is elementwise.
        question = tensor.name, position, before is not None
        last = self._last.get(recording)
        if last and last.question == question:
            return last.parts
        known = {id(part.array): part for part in last.parts.values()} if last else {}
        if before:
            arrays = _compared(before, recording, tensor, position)
        else:
            value, gradient = recording.on_show(tensor, position)
            arrays = {"value": value, "gradient": gradient}
        parts = {
            of: known.setdefault(id(array), _Part(array, recording.backend))
            for of, array in arrays.items()
            if array is not None
        }
        self._last[recording] = _Shown(question, parts)
        return parts


def _compared(
    before: Recording, after: Recording, tensor: Output, position: int
) -> dict[str, Array | None]:
    """A gradient that one side lacks counts as 0. A NaN or inf that both have is no change."""
    xp = after.backend.library
    key, sides = after.forward.key_at(tensor, position), dict[str, Array | None]()
    for of, recording in (("before", before), ("after", after)):
        with suppress(GraphlabError):  # a rule failed on the way here, so it is not known
            sides[of] = recording.gradient(key, position)
    old, new = sides.get("before"), sides.get("after")
    if len(sides) < 2:
        return sides
    if old is None or new is None:
        return {**sides, "difference": new if old is None else xp.asarray(0 - old)}
    wide = xp.promote_types(new.dtype, "float32")  # a difference of float16s can overflow
    difference = xp.asarray(new.astype(wide, copy=False) - old)
    difference[(old == new) | (xp.isnan(old) & xp.isnan(new))] = 0
    return {**sides, "difference": difference}


def _heatmaps(parts: dict[str, _Part]) -> Answer:
    maps = {of: heatmap(part.array, part.backend) for of, part in parts.items() if part.array.size}
    described = [{"of": of, **description} for of, (description, _) in maps.items()]
    return described, [cells for _, cells in maps.values()]


def _outline(parts: dict[str, _Part], key: ValueKey) -> dict[str, Any]:
    shape = next((list(part.array.shape) for part in parts.values()), None)
    described = {of: part.description for of, part in parts.items()}
    return {"shape": shape, "iteration": key[1] if isinstance(key, tuple) else (), **described}


def _tile(
    parts: dict[str, _Part],
    ranges: Ranges,
    axes: Sequence[int | None],
    block: Sequence[int],
    scale: str,
    image: bool,
    numbers: bool,
) -> Answer:
    tiles = {of: cells_of(p.array, p.backend, ranges, axes, block) for of, p in parts.items()}
    spans = {
        of: take_census(cells, get_backend("numpy")) if scale == "view" else parts[of].census
        for of, cells in tiles.items()
    }
    if "before" in spans and "after" in spans:  # or a gradient that doubled would look the same
        spans["before"] = spans["after"] = spans["before"].joined(spans["after"])
    described, buffers = [], []
    for of, cells in tiles.items():
        legend, levels = coloured(cells, spans[of], scale == "log", image and of == "value")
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
    before: Recording | None,
    tensor: Output,
    position: int,
    index: Sequence[int],
) -> dict[str, Any]:
    readings = []
    for of, part in parts.items():
        host = part.backend.to_host(region(part.array, [(i, i + 1) for i in index])).ravel()[0]
        short = term(host.item(), of, "value" if of == "value" else "gradient")
        every_digit = str(host).replace("-", "−").replace("nan", "NaN").removesuffix(".0")
        readings.append({**short._asdict(), "text": every_digit})
    lines = chain_rule(recording, tensor, position, index) if parts else []
    if before and parts and position <= min(before.completed, recording.completed):
        old = chain_rule(before, tensor, position, index)
        if old != lines:
            sides = ("before", old), ("after", lines)
            lines = [[Term(side, role="note"), *line] for side, some in sides for line in some]
    return {"readings": readings, "lines": [[t._asdict() for t in line] for line in lines]}
