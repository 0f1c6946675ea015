"""The schema's data as JSON. js/src/source/deserialize.ts reads it back."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter, sub
from typing import Any

_MANY = 100


class Table:
    """A long list of records that is built a field at a time, which spares an object for each."""

    def __init__(self, record: type, **fields: Any) -> None:
        assert fields.keys() == record.__annotations__.keys()
        self.fields = fields

    def __len__(self) -> int:
        return len(next(iter(self.fields.values())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        rows = zip(*self.fields.values(), strict=True)
        return (dict(zip(self.fields, row, strict=True)) for row in rows)


@dataclass
class Lists:
    """A field of a Table that holds a list of records in each row: all of them, end to end."""

    lengths: list[int]
    items: Table

    def __iter__(self) -> Iterator[list[dict[str, Any]]]:
        rest = iter(self.items)
        return (list(islice(rest, length)) for length in self.lengths)


def as_columns(record: object) -> str:
    """JSON text in which a list of records is a list for each field, so no name is repeated."""
    return json.dumps(_column([record]), ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _column(items: Any) -> Any:
    if type(items) is Lists:
        return {"lengths": _column(items.lengths), "items": _column(items.items)}
    if type(items) is Table:
        return {"fields": {name: _column(cells) for name, cells in items.fields.items()}}
    types = set(map(type, items)) - {type(None)}
    if types == {Table}:
        return _column([*map(list, items)] if items[1:] else Lists([len(items[0])], items[0]))
    if types and all(map(_is_record, types)):
        present = [item for item in items if item is not None]
        if dict in types:
            fields: dict[str, Any] = {
                name: list(map(itemgetter(name), present)) for name in present[0]
            }
        else:
            names = enumerate(present[0]._fields)
            fields = {name: list(map(itemgetter(place), present)) for place, name in names}
        table: dict[str, Any] = {"fields": {name: _column(cells) for name, cells in fields.items()}}
        if len(present) < len(items):
            table["present"] = [int(item is not None) for item in items]
        return table
    if types == {list} and None not in items:
        inner = list(chain.from_iterable(items))
        if inner and all(kind is list or _is_record(kind) for kind in set(map(type, inner))):
            return {"lengths": _column(list(map(len, items))), "items": _column(inner)}
    if len(items) > 1 and items[0] == items[-1] and items.count(items[0]) == len(items):
        return {"count": len(items), "each": items[0]}
    if types == {int} and len(items) > _MANY and None not in items:
        steps = list(map(sub, items, [0, *items]))
        if sum(map(abs, steps)) < sum(map(abs, items)) / 100:  # as of node numbers, in their order
            return {"steps": steps}
    if types <= {str, bool} and len(distinct := dict.fromkeys(items)) < len(items) / 2:
        codes = {item: code for code, item in enumerate(distinct)}
        return {"distinct": list(distinct), "codes": list(map(codes.get, items))}
    return items


def _is_record(kind: type) -> bool:
    """A TypedDict or a NamedTuple."""
    return kind is dict or hasattr(kind, "_fields")


def as_message(data: Any, buffers: list[bytes]) -> Any:
    """Plain JSON data. Bytes travel beside it: they go into `buffers`, and leave their index."""
    if isinstance(data, bytes):
        buffers.append(data)
        return {"buffer": len(buffers) - 1}
    if _is_record(type(data)):
        fields = data if isinstance(data, dict) else data._asdict()
        return {name: as_message(value, buffers) for name, value in fields.items()}
    return [as_message(item, buffers) for item in data] if isinstance(data, list | Table) else data
