"""What graphlab asks of IPython, if that is what runs it."""

import functools
import sys
from typing import Any


def ipython_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def cell_number(file: str) -> int | None:
    """A notebook's cell is compiled under a temporary file name that means nothing to people."""
    shell = ipython_shell()
    if shell is None:
        return None
    if not hasattr(shell.compile, "format_code_name"):  # IPython 7, as on Colab
        return _cell_files(shell, len(shell.history_manager.input_hist_raw)).get(file)
    name = shell.compile.format_code_name(file)
    return int(name[1].removeprefix("In[").removesuffix("]")) if name else None


@functools.lru_cache(maxsize=1)
def _cell_files(shell: Any, cells_run: int) -> dict[str, int]:
    """The history lacks a cell's last line break, which its file name depends on."""
    history = shell.history_manager
    cells = enumerate(zip(history.input_hist_raw, history.input_hist_parsed, strict=False))
    return {
        shell.compile.get_code_name(raw + "\n" * breaks, f"{code}\n", number): number
        for number, (raw, code) in cells
        for breaks in range(3)
    }
