"""ONNX's names for our op types, read off the table of converters."""

from graphlab.interop.onnx import converters  # noqa: F401 (it fills the table)
from graphlab.interop.onnx.node import TABLE

NAMES = TABLE.names_of_our_ops()
