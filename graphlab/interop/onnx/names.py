"""ONNX's names for our op types, read off the table of converters."""

from graphlab.interop.onnx import converters  # noqa: F401 (it fills the table)
from graphlab.interop.onnx.node import TABLE

NAMES: dict[str, tuple[str, ...]] = {
    ours: tuple(sorted(theirs for theirs in TABLE if ours in TABLE[theirs].ours))
    for ours in sorted({ours for converter in TABLE.values() for ours in converter.ours})
}
