"""From an ONNX model to a Graph."""

from pathlib import Path
from typing import Any

from graphlab.core.errors import FormatError, UnsupportedOpError
from graphlab.core.extras import require_extra
from graphlab.core.graph import Graph
from graphlab.core.progress import progress_bar
from graphlab.interop.common.file_errors import MAX_BYTES, RAISE_THE_LIMIT, errors_prefixed
from graphlab.ops.framework.dispatch import not_tracing

_STRUCTURE_BYTES = 2**26
"""A file is its tensors and its nodes. This much is always allowed for the nodes."""


def from_onnx(model_proto: Any, *, max_bytes: int = MAX_BYTES) -> Graph:
    """An ONNX model, with its values' names kept. Its initializers become variables.

    Args:
        model_proto: An `onnx.ModelProto`, or the bytes of one. It is left as it is.
        max_bytes: A model whose tensors would take more than this is refused.
    """
    kind = getattr(getattr(model_proto, "DESCRIPTOR", None), "name", None)
    if kind != "ModelProto" and not isinstance(model_proto, bytes):
        raise FormatError(
            f"Expected an onnx.ModelProto or bytes, not a {type(model_proto).__name__}. "
            "gl.load takes a path, and the result of torch.onnx.export has a model_proto."
        )
    with errors_prefixed("Cannot import this model"):
        return _build(model_proto if kind else _parse(model_proto), max_bytes, None)


def load_file(path: Path, max_bytes: int) -> Graph:
    """The model in an .onnx file, with the external data that lies beside it."""
    if path.stat().st_size > max_bytes + _STRUCTURE_BYTES:
        raise FormatError(f"it is larger than {max_bytes:,} bytes. {RAISE_THE_LIMIT}")
    if not path.is_file():
        raise FormatError("this is not a file")
    return _build(_parse(path.read_bytes()), max_bytes, path)


def _parse(data: bytes) -> Any:
    require_extra("onnx", "onnx", "onnx_ir")
    from google.protobuf.message import DecodeError
    from onnx import ModelProto

    if not data:
        raise FormatError("it is empty")
    if data.startswith(b"version https://git-lfs"):
        raise FormatError("it is only a Git LFS pointer to the model. Run `git lfs pull`")
    try:
        return ModelProto.FromString(data)
    except DecodeError as error:
        raise FormatError("it is truncated or damaged, or is no ONNX model") from error


def _build(proto: Any, max_bytes: int, path: Path | None) -> Graph:
    require_extra("onnx", "onnx", "onnx_ir")
    from graphlab.interop.onnx.model import OnnxConversion
    from graphlab.interop.onnx.structure import checked_model
    from graphlab.interop.onnx.tensors import TensorReader

    if proto.graph.sparse_initializer:
        raise UnsupportedOpError("graphlab cannot read sparse initializers. Make them dense.")
    with not_tracing(), progress_bar("node") as progress:
        return OnnxConversion(checked_model(proto), TensorReader(max_bytes, path), progress).run()
