"""The tutorial's notebooks, which the build copies from examples/ into the package."""

from contextlib import suppress
from pathlib import Path

from graphlab.core.errors import GraphlabError

_NOTEBOOKS = Path(__file__).parent / "static" / "tutorial"


def copy_tutorial(folder: Path) -> Path:
    """Copy the notebooks that a folder does not have yet, and return the one to open."""
    notebooks = sorted(_NOTEBOOKS.glob("*.ipynb"), key=lambda file: (file.stem != "index", file))
    if not notebooks:
        raise GraphlabError("The tutorial has not been built. Run `make build`.")
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in notebooks:
        with suppress(FileExistsError), (folder / notebook.name).open("xb") as copy:
            copy.write(notebook.read_bytes())
    return folder / notebooks[0].name
