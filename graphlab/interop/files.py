"""Loading a graph from a file of any kind that graphlab reads, and saving one."""

import importlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from graphlab.core.collector import few_collections
from graphlab.core.errors import FormatError, GraphError
from graphlab.core.graph import Graph
from graphlab.core.observation import Passes
from graphlab.interop.common.file_errors import MAX_BYTES, errors_prefixed

_TENSORFLOW = "graphlab.interop.tensorflow.reading"
_READERS = {  # each has load_file(path, max_bytes), and is imported when it is needed
    ".graphlab": "graphlab.interop.archive.opening",
    ".onnx": "graphlab.interop.onnx.importer",
    ".pb": _TENSORFLOW,
    ".pbtxt": _TENSORFLOW,
    ".meta": _TENSORFLOW,
}


@few_collections()
def load(path: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES) -> Graph:
    """The graph in a file. Opening one never runs code from it.

    Args:
        path: Its extension, in any letter case, says what kind of file it is.
        max_bytes: A file that declares more data than this is refused. By default 2 GiB.
    """
    path = _as_path(path, "gl.load(path)")
    if not isinstance(max_bytes, int | float) or not max_bytes > 0:
        raise GraphError(f"max_bytes must be a positive number, not {max_bytes!r}.")
    path.stat()  # a file that is not there says so, whatever its name
    reader = _TENSORFLOW if path.is_dir() else _READERS.get(path.suffix.lower())
    if reader is None:
        raise FormatError(f"{path}: graphlab reads files that end in {', '.join(_READERS)}.")
    with errors_prefixed(path):
        graph: Graph = importlib.import_module(reader).load_file(path, max_bytes)
    return graph


@few_collections()
def save(graph: Graph | Passes, path: str | os.PathLike[str]) -> None:
    """Write a .graphlab file. If that fails, a file that was there stays as it was."""
    from graphlab.interop.archive.runs import write_run
    from graphlab.interop.archive.writing import write

    if not isinstance(graph, Graph | Passes):
        kind = type(graph).__name__
        raise GraphError(f"gl.save(graph, path) takes a Graph or a Run, not a {kind}.")
    path = _as_path(path, "gl.save(graph, path)")
    if path.suffix.lower() != ".graphlab":
        raise FormatError(f"{path}: graphlab saves only its own format. End the name in .graphlab.")
    with replacing(path) as file:
        if isinstance(graph, Passes):
            write_run(graph, file)
        else:
            write(graph, file)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which replaces the one at the path only once it is complete."""
    target = path.resolve()  # through a link, not in its place
    partial = target.with_name(f".{uuid.uuid4().hex}.graphlab-draft")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:  # name the user's file, not the partial one
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        if partial.exists():
            partial.unlink()


def _as_path(path: object, call: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise GraphError(f"{call} takes a file's path, not a {type(path).__name__}.")
    return Path(path).expanduser()
