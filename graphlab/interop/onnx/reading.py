"""An .onnx file, with the external data that lies beside it."""

from os import PathLike
from pathlib import Path

from graphlab.core.errors import FormatError
from graphlab.core.graph import Graph
from graphlab.interop.onnx.importer import MAX_BYTES, build, parse

_STRUCTURE_BYTES = 2**26
"""A file is its tensors and its nodes. This much is always allowed for the nodes."""


def load_file(path: str | PathLike[str], *, max_bytes: int = MAX_BYTES) -> Graph:
    """The graph of the model in a file."""
    path = Path(path)
    try:
        if path.stat().st_size > max_bytes + _STRUCTURE_BYTES:
            raise FormatError(
                f"it is larger than {max_bytes:,} bytes. To raise that, pass max_bytes="
            )
        if not path.is_file():
            raise FormatError("this is not a file")
        return build(parse(path.read_bytes()), max_bytes, path)
    except FormatError as error:
        raise FormatError(f"{path}: {str(error).rstrip('.')}.") from error
