"""Instructions as straight-line Python, with one line for each:

    s[3] = None if s[1] is None else f0(s[1], s[2]); s[2] = None

Only numbers go into the text. The functions are its globals, so nothing of a user's is ever code.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from graphlab.core.errors import GraphlabError
from graphlab.core.operation import Operation
from graphlab.ops.framework.kernel import failure

LINES_PER_PIECE = 500  # Python's compiler needs much memory for a long function

Slots: TypeAlias = list[Any]


class Instruction(NamedTuple):
    """A step, in terms of slots."""

    call: Callable[..., Any]
    inputs: Sequence[int] | None
    """None hands it all the slots."""
    result: int
    waits: Sequence[int]
    spent: Sequence[int]
    operation: Operation

    def line(self, function: int) -> str:
        arguments = "s" if self.inputs is None else ", ".join([f"s[{i:d}]" for i in self.inputs])
        dead = " or ".join([f"s[{i:d}] is None" for i in self.waits])
        unless = dead and f"None if {dead} else "
        cleared = "".join([f"; s[{i:d}] = None" for i in self.spent])
        return f" s[{self.result:d}] = {unless}f{function:d}({arguments}){cleared}\n"


def compiled(code: Sequence[Instruction]) -> Callable[[Slots], None]:
    """A function that carries out the instructions on a list of slots."""
    starts = range(0, len(code), LINES_PER_PIECE)
    pieces = [_piece(code[start : start + LINES_PER_PIECE]) for start in starts]

    def run(slots: Slots) -> None:
        for function, operations in pieces:
            try:
                function(slots)
            except GraphlabError:
                raise
            except Exception as error:
                inside = error.__traceback__ and error.__traceback__.tb_next
                raise failure(operations[inside.tb_lineno - 2 if inside else 0], error) from error

    return run


def _piece(code: Sequence[Instruction]) -> tuple[Callable[[Slots], None], list[Operation]]:
    numbers: dict[Callable[..., Any], int] = {}
    lines = [each.line(numbers.setdefault(each.call, len(numbers))) for each in code]
    names: dict[str, Any] = {f"f{number}": call for call, number in numbers.items()}
    names["__name__"] = __name__  # so that it is never taken for the user's line
    exec(compile("".join(["def piece(s):\n", *lines]), "<graphlab program>", "exec"), names)
    return names.pop("piece"), [each.operation for each in code]
