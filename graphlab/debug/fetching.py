"""Filling a large recording's gaps from a second recording of the same call."""

import math
from typing import Any

from graphlab.core.errors import NotKeptError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import is_unkept
from graphlab.debug.statistics import norm_of


def take_kept(graph: Graph, again: Graph) -> None:
    """Nothing is taken unless the two runs agree in every statistic."""
    old, new = import_record(graph).observed, import_record(again).observed
    assert old and new
    names = [[(node.name, node.type) for node in one.operations] for one in (graph, again)]
    if names[0] != names[1]:
        raise _changed()
    twin: dict[Any, Any] = dict(zip(again.operations, graph.operations, strict=True))
    twin |= {y: twin[node].outputs[y.index] for node in again.operations for y in node.outputs}
    twin |= {(node, slot): (twin[node], slot) for node, slot in new.contributions}
    tables: list[tuple[Any, Any]] = [
        (graph.stored, again.stored),
        (old.values, new.values),
        (old.gradients, new.gradients),
        (old.contributions, new.contributions),
    ]
    pairs = [(mine, twin[key], x) for mine, theirs in tables for key, x in theirs.items()]
    if not all(_agree(mine.get(key), array) for mine, key, array in pairs):
        raise _changed()
    for mine, key, array in pairs:
        if is_unkept(mine.get(key)) and not is_unkept(array):
            mine[key] = array


def _agree(old: Array | None, new: Array | None) -> bool:
    if old is None or new is None or any(is_unkept(x) and not x.measured for x in (old, new)):
        return True
    a, b = norm_of(old), norm_of(new)
    return math.isclose(a, b, rel_tol=1e-4) or (math.isnan(a) and math.isnan(b))


def _changed() -> NotKeptError:
    return NotKeptError(
        "This tensor was not kept, and the model no longer gives the same numbers. Has it been "
        "trained since? Record it anew, or name the module in gl.torch_options(keep=...)."
    )
