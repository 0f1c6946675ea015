"""TensorFlow's files, as protobuf messages."""

import contextlib
from pathlib import Path

from graphlab.core.errors import FormatError
from graphlab.core.graph import Graph
from graphlab.interop.common.file_errors import MAX_BYTES, RAISE_THE_LIMIT
from graphlab.interop.tensorflow.attrs import Proto
from graphlab.interop.tensorflow.importer import SAVED_MODEL, build, message_classes, parse_binary

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")


def load_file(path: Path, max_bytes: int) -> Graph:
    """The graph in a binary or text GraphDef or MetaGraphDef."""
    return build(_message(path, max_bytes), max_bytes)


def _message(path: Path, max_bytes: int) -> Proto:
    if path.is_dir():
        if any((path / name).exists() for name in _SAVED_MODEL_FILES):
            raise FormatError(SAVED_MODEL)
        raise FormatError("this is a folder, and holds no SavedModel. Give the path of a file")
    if path.stat().st_size > (limit := max(max_bytes, MAX_BYTES)):
        raise FormatError(f"it is larger than {limit:,} bytes. {RAISE_THE_LIMIT}")
    data = path.read_bytes()
    try:
        return _parse_text(data) if path.suffix.lower() == ".pbtxt" else parse_binary(data)
    except FormatError as error:
        if path.name.lower() in _SAVED_MODEL_FILES:
            raise FormatError(SAVED_MODEL) from error
        # tf.io.write_graph writes text unless it is told otherwise, whatever the file is called.
        with contextlib.suppress(FormatError):
            return parse_binary(data) if path.suffix.lower() == ".pbtxt" else _parse_text(data)
        raise


def _parse_text(data: bytes) -> Proto:
    graph_def, meta_graph = message_classes()
    from google.protobuf import text_format

    try:
        text = data.decode("utf-8-sig")
        is_meta = any(line.lstrip().startswith("graph_def") for line in text.splitlines())
        message = text_format.Parse(text, meta_graph() if is_meta else graph_def())
    except UnicodeDecodeError as error:
        raise FormatError(f"it is not UTF-8 text: {error}") from error
    except RecursionError as error:
        raise FormatError("its messages are nested too deeply") from error
    except text_format.ParseError as error:
        raise FormatError(f"it is not a whole GraphDef in text form: {str(error)[:300]}") from error
    if not (message.graph_def if is_meta else message).node:
        raise FormatError("it is empty: it holds no nodes")
    return message
