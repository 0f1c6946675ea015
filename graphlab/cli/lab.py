"""`graphlab lab`: JupyterLab, opened on a file."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from graphlab.core.errors import GraphError
from graphlab.core.extras import require_extra

TUTORIAL = Path("graphlab-tutorial")


def launch(path: Path | None, options: Sequence[str]) -> None:
    require_extra("lab", "jupyterlab")
    if path is None:
        from graphlab_widgets.tutorial import copy_tutorial

        path = copy_tutorial(TUTORIAL)
    arguments = [*_opening(path), *options]

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(arguments)  # type: ignore[no-untyped-call]


def _opening(path: Path) -> list[str]:
    """The server sees the working folder if the path lies in it, and else the path's own."""
    if path.name.rpartition(":")[0].lower().endswith(".py"):
        raise GraphError(
            "JupyterLab opens files. Call gl.explore in a notebook, or make a file first: "
            "graphlab export script.py:function -o model.graphlab"
        )
    path.expanduser().stat()
    path, here = path.expanduser().resolve(), Path.cwd()
    folder = path if path.is_dir() else path.parent
    hidden = path.is_relative_to(here) and any(p[0] == "." for p in path.relative_to(here).parts)
    root = here if path.is_relative_to(here) and not hidden else folder  # Jupyter hides dot folders
    page = "/".join(["/lab", *(["tree"] * (path != root)), *path.relative_to(root).parts])
    return [f"--ServerApp.root_dir={root}", f"--LabApp.default_url={quote(page)}"]
