"""What the page can ask about one tensor's numbers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from graphlab.backends import Backend, get_backend
from graphlab.core.errors import GraphlabError, NotKeptError
from graphlab.core.import_record import import_record
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import is_unkept, require_kept
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.explain.steps import Term, term
from graphlab_widgets.requests.element import chain_rule
from graphlab_widgets.requests.heatmap import heatmap
from graphlab_widgets.requests.tensor_stats import Tally, describe, tally_of
from graphlab_widgets.requests.tile import cells_of, coloured, printed, region
from graphlab_widgets.wire import schema
from graphlab_widgets.wire.schema import TensorPart, TensorQuery


class _Part:
    """A value or a gradient. What takes a pass over all of it is worked out once."""

    def __init__(self, array: Array, backend: Backend) -> None:
        self.array, self.backend = array, backend

    @cached_property
    def tally(self) -> Tally:
        return tally_of(self.array, self.backend)

    @cached_property
    def description(self) -> schema.TensorStats:
        return describe(self.array, self.tally, self.backend)


class _Shown(NamedTuple):
    question: tuple[str, int, bool]
    parts: dict[TensorPart, _Part]


class TensorRequests:
    """Each is about a tensor's parts, such as its value and its gradient, at a position."""

    REQUESTS = ("heatmaps", "outline", "tile", "largest_in", "element")

    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        self.before_swap: Recording | None = None
        # Weak, so that the arrays of a recording that was replaced are freed with it.
        self._last: WeakKeyDictionary[Recording, _Shown] = WeakKeyDictionary()

    def heatmaps(self, tensor: TensorQuery) -> list[schema.Heatmap]:
        with self._reading(tensor) as parts:
            maps = [heatmap(of, p.array, p.backend) for of, p in parts.items() if p.array.size]
        return [{**info, "cells": cells} for info, cells in maps]

    def outline(self, tensor: TensorQuery) -> schema.Outline:
        """The viewer asks this first, so here a tensor that was not kept is recorded again."""
        shown = self.debugger.recording().value_and_gradient(
            self._output(tensor), tensor["position"]
        )
        self.debugger.fetch(*shown)
        recording = self.debugger.recording()
        position = min(tensor["position"], recording.completed)
        key = recording.forward.key_at(self._output(tensor), position)
        observed = import_record(self.debugger.graph).observed
        real = observed.dtypes.get(self._output(tensor)) if observed else None
        with self._reading(tensor) as parts:
            described = {of: part.description for of, part in parts.items()}
            return {
                "shape": next((list(part.array.shape) for part in parts.values()), None),
                "iteration": key[1] if isinstance(key, tuple) else (),
                "parts": {of: {**x, "dtype": real or x["dtype"]} for of, x in described.items()},
            }

    def tile(self, tensor: TensorQuery, view: schema.TileRequest) -> list[schema.Tile]:
        with self._reading(tensor) as parts:
            shown = {of: cells_of(part.array, part.backend, view) for of, part in parts.items()}
            host, in_view = get_backend("numpy"), view["scale"] == "view"
            spans = {of: tally_of(shown[of], host) if in_view else parts[of].tally for of in parts}
        if "before" in spans and "after" in spans:  # or a gradient that doubled would look the same
            spans["before"] = spans["after"] = spans["before"].joined(spans["after"])
        tiles: list[schema.Tile] = []
        for of, cells in shown.items():
            brightness = view["image"] and of == "value"
            legend, levels = coloured(cells, spans[of], view["scale"] == "log", brightness)
            texts = printed(cells) if view["numbers"] and max(view["block"]) == 1 else None
            tiles.append({"of": of, "legend": legend, "texts": texts, "levels": levels})
        return tiles

    def largest_in(
        self, tensor: TensorQuery, of: TensorPart, ranges: list[tuple[int, int]]
    ) -> list[int]:
        """The index of the element that the cell over this region shows. A NaN beats any number."""
        with self._reading(tensor) as parts:
            within = tally_of(region(parts[of].array, ranges), parts[of].backend).worst
        return [start + offset for (start, _), offset in zip(ranges, within, strict=True)]

    def element(self, tensor: TensorQuery, index: list[int]) -> schema.ElementInfo:
        recording, before = self.debugger.recording(), self.before_swap
        output, position = self._output(tensor), tensor["position"]
        with self._reading(tensor) as parts:
            readings = [_with_every_digit(of, part, index) for of, part in parts.items()]
            lines = []
            with suppress(NotKeptError):
                lines = chain_rule(recording, output, position, index) if parts else []
            compared = tensor["compare"] and parts
            if before and compared and position <= min(before.completed, recording.completed):
                sides = {"before": chain_rule(before, output, position, index), "after": lines}
                if sides["before"] != lines:
                    lines = [[Term(of, role="note"), *line] for of in sides for line in sides[of]]
        return {"readings": readings, "lines": lines}

    def _output(self, tensor: TensorQuery) -> Output:
        output: Output = self.debugger.graph.operation(tensor["node"]).outputs[tensor["output"]]
        return output

    @contextmanager
    def _reading(self, tensor: TensorQuery) -> Iterator[dict[TensorPart, _Part]]:
        recording = self.debugger.recording()
        before = self.before_swap if tensor["compare"] else None
        if tensor["compare"] and not (before and before.forward is recording.forward):
            raise GraphlabError("There is nothing to compare: the last change was not a rule swap.")
        with recording.backend.computing():
            yield self._parts(recording, before, self._output(tensor), tensor["position"])

    def _parts(
        self, recording: Recording, before: Recording | None, tensor: Output, position: int
    ) -> dict[TensorPart, _Part]:
        # By name, since an output's == is elementwise.
        question = tensor.name, position, before is not None
        last = self._last.get(recording)
        if last and last.question == question:
            return last.parts
        known = {id(part.array): part for part in last.parts.values()} if last else {}
        if before:
            arrays = _compared(before, recording, tensor, position)
        else:
            value, gradient = recording.value_and_gradient(tensor, position)
            arrays = {"value": value, "gradient": gradient}
        if self.debugger.record_keeping and any(map(is_unkept, arrays.values())):
            raise NotKeptError("Only statistics were kept. The tensor viewer records it again.")
        if all(array is None or is_unkept(array) for array in arrays.values()):
            require_kept(*arrays.values())
        parts = {
            of: known.setdefault(id(array), _Part(array, recording.backend))
            for of, array in arrays.items()
            if array is not None and not is_unkept(array)
        }
        self._last[recording] = _Shown(question, parts)
        return parts


def _compared(
    before: Recording, after: Recording, tensor: Output, position: int
) -> dict[TensorPart, Array | None]:
    """A gradient that one side lacks counts as 0. A NaN or inf that both have is no change."""
    xp = after.backend.library
    key, sides = after.forward.key_at(tensor, position), dict[TensorPart, Array | None]()
    recordings: dict[TensorPart, Recording] = {"before": before, "after": after}
    for of, recording in recordings.items():
        with suppress(GraphlabError):  # a rule failed on the way here, so it is not known
            sides[of] = recording.gradient(key, position)
    old, new = sides.get("before"), sides.get("after")
    require_kept(old, new)
    if len(sides) < 2:
        return sides
    if old is None or new is None:
        return {**sides, "difference": new if old is None else xp.asarray(0 - old)}
    wide = xp.promote_types(new.dtype, "float32")  # a difference of float16s can overflow
    difference = xp.asarray(new.astype(wide, copy=False) - old)
    difference[(old == new) | (xp.isnan(old) & xp.isnan(new))] = 0
    return {**sides, "difference": difference}


def _with_every_digit(of: TensorPart, part: _Part, index: list[int]) -> Term:
    host = part.backend.to_host(region(part.array, [(i, i + 1) for i in index])).ravel()[0]
    text = str(host).replace("-", "−").replace("nan", "NaN").removesuffix(".0")
    return term(host.item(), of, "value" if of == "value" else "gradient")._replace(text=text)
