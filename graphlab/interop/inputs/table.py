"""A table of numbers in a CSV file, as spreadsheets, pandas and np.savetxt write it."""

import csv
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array

MAX_TEXT_BYTES = 2**26
_WORDS = {"true": 1, "false": 0}


class Table(NamedTuple):
    headings: list[str]
    """Empty if the first row has numbers."""
    numbers: Array


def read_table(path: Path) -> Table:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise FormatError(f"it is larger than {MAX_TEXT_BYTES:,} bytes. Save it with np.save")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise FormatError("it is not UTF-8 text. Save it as CSV UTF-8") from error
    rows = _rows(text)
    if not rows:
        raise FormatError("it is empty")
    headings: list[str] = []
    first = next(iter(rows.values()))
    if not first[0] or all(_number(cell) is None for cell in first):
        headings = rows.pop(next(iter(rows)))
    elif _may_be_numbered_columns(list(rows.values())):
        raise FormatError(
            f"its first row, {','.join(first[:3])}…, may be numbers or pandas' column names. "
            "Give the columns names in words"
        )
    if not rows:
        raise FormatError("it has no row of numbers")
    index = int(headings[:1] == [""])  # pandas' unnamed column of row labels
    numbers = [_numbers(line, cells[index:], len(first) - index) for line, cells in rows.items()]
    return Table(headings[index:], np.array(numbers))


def shaped_for(tensor: Output, numbers: Array) -> Array:
    """A table has two axes, and the input may have fewer or more. A row is one example."""
    shape = tensor.shape
    if shape is None or len(shape) == 2:
        return numbers
    if len(shape) < 2:
        fits = numbers.size == 1 or (shape and 1 in numbers.shape)
        return numbers.reshape([-1] * len(shape)) if fits else numbers
    each = [size or 0 for size in shape[1:]]
    return numbers.reshape(-1, *each) if math.prod(each) == numbers.shape[1] else numbers


def _rows(text: str) -> dict[int, list[str]]:
    """The cells of each line that has any, by its number."""
    comment = r"^[ \t]*#(?![A-Z/0¡¿]+[!?]?[ \t]*([,;\t]|$)).*"  # not a spreadsheet's #DIV/0!
    text = re.sub(rf"\A(?i:sep)=.$|{comment}", "", text, flags=re.MULTILINE)
    last_line = text.strip().rpartition("\n")[2]
    # Where a comma is the decimal mark, the separator is one of the others.
    separator = next((mark for mark in "\t;," if mark in last_line), " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows[reader.line_num] = cells
    return rows


def _may_be_numbered_columns(rows: list[list[str]]) -> bool:
    counts = rows[0] == list(map(str, range(len(rows[0]))))
    return counts and len(rows) > 1 and all(re.search("[.,]", cell) for cell in rows[1])


def _numbers(line: int, cells: list[str], width: int) -> list[float | None]:
    if len(cells) != width:
        raise FormatError(f"line {line} has {len(cells)} cells, and the first row {width}")
    numbers = list(map(_number, cells))
    for cell, number in zip(cells, numbers, strict=True):
        if number is None:
            raise FormatError(f"line {line} has {cell[:20]!r}, which is not a number")
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell):
            readings = f"{cell.replace(',', '')} or {cell.replace(',', '.')}"
            raise FormatError(f"line {line} has {cell}, which may be {readings}")
    return numbers


def _number(cell: str) -> float | None:
    """An integer stays one, so that it keeps every digit."""
    text = cell.lower().replace("−", "-").replace(",", ".")
    try:
        return int(text) if re.fullmatch(r"[+-]?\d{1,19}", text) else float(_WORDS.get(text, text))
    except ValueError:
        return None
