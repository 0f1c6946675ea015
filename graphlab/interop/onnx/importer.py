"""From an ONNX model to a Graph."""

from pathlib import Path
from typing import Any

from graphlab.core.errors import FormatError, UnsupportedOpError
from graphlab.core.extras import require_extra
from graphlab.core.graph import Graph
from graphlab.ops.framework.dispatch import not_tracing

MAX_BYTES = 2**31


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
    try:
        return build(model_proto if kind else parse(model_proto), max_bytes, None)
    except FormatError as error:
        raise FormatError(f"Cannot import this model: {str(error).rstrip('.')}.") from error


def parse(data: bytes) -> Any:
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


def build(proto: Any, max_bytes: int, path: Path | None) -> Graph:
    require_extra("onnx", "onnx", "onnx_ir")
    from graphlab.interop.onnx.model import Import
    from graphlab.interop.onnx.structure import checked_model
    from graphlab.interop.onnx.tensors import Store

    if proto.graph.sparse_initializer:
        raise UnsupportedOpError("graphlab cannot read sparse initializers. Make them dense.")
    with not_tracing():
        return Import(checked_model(proto), Store(max_bytes, path)).run()
