"""Nodes, elements and counts in a sentence."""

from collections.abc import Iterable

from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import is_unkept
from graphlab.explain.summary import number

NAMED = 3
"""A list gives this many names, and counts the rest."""


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) > NAMED + 1:
        unique[NAMED:] = [f"{len(unique) - NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def placed(operation: Operation) -> str:
    return f"{operation.name} ({operation.source})"


def index_text(element: tuple[int, ...]) -> str:
    """With a space before it, and nothing for a scalar."""
    return f" [{', '.join(map(str, element))}]" if element else ""


def span(array: Array) -> str:
    if is_unkept(array):
        return f"has a norm of {number(array.norm)}" if array.measured else "is far from 1"
    low, high = number(float(array.min())), number(float(array.max()))
    return f"is {low}" if low == high else f"lies between {low} and {high}"


def factor(ratio: float) -> str:
    """A ratio to two digits, which is as much as it means."""
    return number(float(f"{ratio:.2g}"))


def also_at(operations: Iterable[Operation], first: Operation) -> list[str]:
    others = [operation.name for operation in operations if operation is not first]
    return [f"The same happens at {listed(others)}."] if others else []
