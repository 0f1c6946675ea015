"""graphlab: a debugger for backpropagation that lives in the notebook."""

import importlib
from typing import TYPE_CHECKING, Any

from graphlab import ops
from graphlab.autodiff.gradients import gradients
from graphlab.autodiff.registry import GradientRegistry, rules
from graphlab.autodiff.rule import Rule
from graphlab.core.errors import (
    BackendError,
    DeadTensorError,
    DiagnosisError,
    DTypeError,
    FeedError,
    FormatError,
    GraphClosedError,
    GraphError,
    GraphlabError,
    GraphlabWarning,
    GuardError,
    IndexRangeError,
    MissingGradientError,
    NonFiniteError,
    OpError,
    RuleError,
    ShapeError,
    SymbolicValueError,
    UnknownNameError,
    UnsupportedOpError,
)
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import Attribute, OpSpec, Port, op_spec
from graphlab.debug.debugger import Debugger
from graphlab.debug.picture import to_graphviz
from graphlab.debug.step import Step
from graphlab.interop.grad import grad, value_and_grad
from graphlab.interop.trace import trace
from graphlab.ops._define import define_op
from graphlab.runtime.session import Session

if TYPE_CHECKING:
    from graphlab.debug.checking import RuleCheck, check_gradients
    from graphlab.debug.comparison import compare
    from graphlab.debug.diagnosis import Finding, Report, diagnose
    from graphlab.interop.files import load, save
    from graphlab.interop.onnx.importer import from_onnx
    from graphlab.interop.tensorflow.importer import from_graph_def
    from graphlab.interop.torch import from_torch, torch_options
    from graphlab_widgets import Explorer, Watch

# These load ipywidgets or an importer, so only when they are wanted.
_LAZY = {
    "Finding": "graphlab.debug.diagnosis",
    "Report": "graphlab.debug.diagnosis",
    "diagnose": "graphlab.debug.diagnosis",
    "RuleCheck": "graphlab.debug.checking",
    "check_gradients": "graphlab.debug.checking",
    "compare": "graphlab.debug.comparison",
    "Explorer": "graphlab_widgets",
    "Watch": "graphlab_widgets",
    "from_graph_def": "graphlab.interop.tensorflow.importer",
    "load": "graphlab.interop.files",
    "save": "graphlab.interop.files",
    "from_onnx": "graphlab.interop.onnx.importer",
    "from_torch": "graphlab.interop.torch",
    "torch_options": "graphlab.interop.torch",
}

__version__ = "0.1.0"
__all__ = [
    "Attribute",
    "BackendError",
    "DTypeError",
    "DeadTensorError",
    "Debugger",
    "DiagnosisError",
    "Explorer",
    "FeedError",
    "Finding",
    "FormatError",
    "GradientRegistry",
    "Graph",
    "GraphClosedError",
    "GraphError",
    "GraphlabError",
    "GraphlabWarning",
    "GuardError",
    "IndexRangeError",
    "MissingGradientError",
    "NonFiniteError",
    "OpError",
    "OpSpec",
    "Operation",
    "Output",
    "Port",
    "Report",
    "Rule",
    "RuleCheck",
    "RuleError",
    "Session",
    "ShapeError",
    "Step",
    "SymbolicValueError",
    "UnknownNameError",
    "UnsupportedOpError",
    "Watch",
    "check_gradients",
    "compare",
    "define_op",
    "diagnose",
    "explore",
    "from_graph_def",
    "from_onnx",
    "from_torch",
    "grad",
    "gradients",
    "load",
    "op_spec",
    "ops",
    "rules",
    "save",
    "to_graphviz",
    "torch_options",
    "trace",
    "value_and_grad",
]


def explore(thing: Any, /, *args: Any, **kwargs: Any) -> "Explorer":
    """The live explorer for a debugger, a graph, an output, a file, or a function or a PyTorch
    module and its arguments."""
    from graphlab.debug.thing import as_debugger

    explorer: Explorer = __getattr__("Explorer")(as_debugger(thing, *args, **kwargs))
    return explorer


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'graphlab' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
