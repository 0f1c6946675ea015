"""A result that prints as a headline and a table, in a terminal and in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

MAX_ROWS = 30


class Table(NamedTuple):
    headline: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    """The first MAX_ROWS or more of them."""
    total: int
    """How many rows there are in all."""

    @property
    def _rest(self) -> str:
        return f"and {self.total - MAX_ROWS:,} more" if self.total > MAX_ROWS else ""

    def text(self) -> str:
        rows = [self.columns, *self.rows[:MAX_ROWS]] if self.rows else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self.headline, *lines, self._rest and f"  {self._rest}"]).rstrip()

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            style = "text-align: left; vertical-align: top"
            return "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell in cells)

        body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in self.rows[:MAX_ROWS])
        head = f"<thead><tr>{row('th', self.columns)}</tr></thead>"
        table = f'<table style="margin-left: 0">{head}<tbody>{body}</tbody></table>' if body else ""
        # The classes keep MathJax away from a $ in a node's name.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(self.headline)}</b></p>{table}{self._rest}</div>"
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
