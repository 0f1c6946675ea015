"""The page's part in the tests of the kernel's side: sending requests and reading traits."""

import itertools
import json


def ask(explorer, kind, **arguments):
    """The reply, with its binary parts as "buffers"."""
    replies = []
    explorer.send = lambda reply, buffers: replies.append({**reply, "buffers": buffers})
    explorer._handle_custom_msg({"id": "1", "kind": kind, "arguments": arguments}, [])
    (reply,) = replies
    return reply


def sent(explorer, trait):
    """One of "structure", "numbers" and "explanations"."""
    return from_columns(explorer.get_state()[f"_{trait}"])


def from_columns(text):
    (record,) = _items(json.loads(text))
    return record


def _items(column):
    match column:
        case {"each": each, "count": count}:
            return [each] * count
        case {"distinct": distinct, "codes": codes}:
            return [distinct[code] for code in codes]
        case {"steps": steps}:
            return list(itertools.accumulate(steps))
        case {"lengths": lengths, "items": items}:
            items = iter(_items(items))
            return [list(itertools.islice(items, length)) for length in _items(lengths)]
        case {"fields": fields}:
            rows = zip(*map(_items, fields.values()), strict=True)
            records = (dict(zip(fields, row, strict=True)) for row in rows)
            if "present" in column:
                return [next(records) if present else None for present in column["present"]]
            return list(records)
    return column
