"""Where a node came from: the module and the line that its exporter wrote down."""

import ast
import re

import onnx_ir as ir

from graphlab.core.source import Source

_FRAME = re.compile(r'^ *File "(.*)", line (\d{1,9}), in .*(?:\n {3,}(?!File ")(.*))?', re.M)
_SCRIPT_FRAME = re.compile(r"^(.+)\((\d{1,9})\): \S+$", re.M)
_INSIDE_TORCH = re.compile(r"-packages[/\\]torch[/\\]|^<")
_LONGEST = 20_000
"""Of a piece of metadata that is read."""


def scope_of(node: ir.Node) -> str:
    """A path that ends in a slash, or nothing."""
    try:
        # The modules from the model inwards, each by its full name, and last the node.
        _, *modules, _ = ast.literal_eval(
            node.metadata_props.get("pkg.torch.onnx.name_scopes", "")[:_LONGEST]
        )
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        modules = []
    path = str(modules[-1]).replace(".", "/") if modules else (node.name or "").rpartition("/")[0]
    return "".join(f"{part}/" for part in path.split("/") if part)


def source_of(node: ir.Node) -> Source | None:
    """The innermost line that is not PyTorch's. Its text is the model's: no file is opened."""
    trace = node.metadata_props.get("pkg.torch.onnx.stack_trace", "")[-_LONGEST:]
    frames = _FRAME.findall(trace)[::-1]
    if not frames:  # the TorchScript exporter puts the innermost first
        frames = [(*at, "") for at in _SCRIPT_FRAME.findall((node.doc_string or "")[:_LONGEST])]
    for file, line, text in frames:
        if not _INSIDE_TORCH.search(file):
            return Source(file, int(line), text.strip())
    return None
