"""graphlab: a debugger for backpropagation that lives in the notebook."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphlab import ops
    from graphlab.analysis.breakdown import breakdown
    from graphlab.analysis.comparison.compare import compare
    from graphlab.analysis.diagnosis import Finding, Fix, Report, diagnose
    from graphlab.analysis.diagnosis.registry import checks
    from graphlab.analysis.gradcheck import RuleCheck, check_gradients
    from graphlab.analysis.gradcheck.by_hand import check_backward
    from graphlab.analysis.gradcheck.marking import RuleMark, mark_rule
    from graphlab.analysis.sweeping import Sweep, sweep
    from graphlab.analysis.training.record import record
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
        NotKeptError,
        OpError,
        RuleError,
        ShapeError,
        SymbolicValueError,
        UnknownNameError,
        UnsupportedOpError,
    )
    from graphlab.core.graph import Graph
    from graphlab.core.observation import Event
    from graphlab.core.operation import Operation
    from graphlab.core.output import Output
    from graphlab.core.spec import Attribute, OpSpec, Port, op_spec
    from graphlab.debug.debugger import Debugger
    from graphlab.debug.from_jax import from_jax
    from graphlab.debug.run import Run, load, save
    from graphlab.debug.step import Step
    from graphlab.explain.picture import to_graphviz
    from graphlab.interop.onnx.importer import from_onnx
    from graphlab.interop.tensorflow.importer import from_graph_def
    from graphlab.interop.torch import from_torch, torch_options
    from graphlab.interop.tracing.forward_mode import hessian, jacobian, jvp
    from graphlab.interop.tracing.grad import grad, value_and_grad
    from graphlab.interop.tracing.trace import trace
    from graphlab.ops.framework.define import define_op
    from graphlab.runtime.session import Session
    from graphlab_widgets import Explorer, Watch

# Nothing is imported until it is used, so that the `graphlab` command starts at once.
# The public names that are not listed here are the errors.
_LAZY = {
    "gradients": "graphlab.autodiff.gradients",
    "GradientRegistry": "graphlab.autodiff.registry",
    "rules": "graphlab.autodiff.registry",
    "Rule": "graphlab.autodiff.rule",
    "Graph": "graphlab.core.graph",
    "Operation": "graphlab.core.operation",
    "Output": "graphlab.core.output",
    "Attribute": "graphlab.core.spec",
    "OpSpec": "graphlab.core.spec",
    "Port": "graphlab.core.spec",
    "op_spec": "graphlab.core.spec",
    "RuleCheck": "graphlab.analysis.gradcheck",
    "check_gradients": "graphlab.analysis.gradcheck",
    "RuleMark": "graphlab.analysis.gradcheck.marking",
    "mark_rule": "graphlab.analysis.gradcheck.marking",
    "breakdown": "graphlab.analysis.breakdown",
    "Fix": "graphlab.analysis.diagnosis",
    "from_jax": "graphlab.debug.from_jax",
    "jvp": "graphlab.interop.tracing.forward_mode",
    "jacobian": "graphlab.interop.tracing.forward_mode",
    "hessian": "graphlab.interop.tracing.forward_mode",
    "check_backward": "graphlab.analysis.gradcheck.by_hand",
    "checks": "graphlab.analysis.diagnosis.registry",
    "compare": "graphlab.analysis.comparison.compare",
    "Debugger": "graphlab.debug.debugger",
    "Finding": "graphlab.analysis.diagnosis",
    "Report": "graphlab.analysis.diagnosis",
    "diagnose": "graphlab.analysis.diagnosis",
    "to_graphviz": "graphlab.explain.picture",
    "Step": "graphlab.debug.step",
    "Sweep": "graphlab.analysis.sweeping",
    "sweep": "graphlab.analysis.sweeping",
    "load": "graphlab.debug.run",
    "Run": "graphlab.debug.run",
    "Event": "graphlab.core.observation",
    "record": "graphlab.analysis.training.record",
    "save": "graphlab.debug.run",
    "grad": "graphlab.interop.tracing.grad",
    "value_and_grad": "graphlab.interop.tracing.grad",
    "from_onnx": "graphlab.interop.onnx.importer",
    "from_graph_def": "graphlab.interop.tensorflow.importer",
    "from_torch": "graphlab.interop.torch",
    "torch_options": "graphlab.interop.torch",
    "trace": "graphlab.interop.tracing.trace",
    "define_op": "graphlab.ops.framework.define",
    "Session": "graphlab.runtime.session",
    "Explorer": "graphlab_widgets",
    "Watch": "graphlab_widgets",
}

__version__ = "0.1.0"
__all__ = [
    "Attribute",
    "BackendError",
    "DTypeError",
    "DeadTensorError",
    "Debugger",
    "DiagnosisError",
    "Event",
    "Explorer",
    "FeedError",
    "Finding",
    "Fix",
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
    "NotKeptError",
    "OpError",
    "OpSpec",
    "Operation",
    "Output",
    "Port",
    "Report",
    "Rule",
    "RuleCheck",
    "RuleError",
    "RuleMark",
    "Run",
    "Session",
    "ShapeError",
    "Step",
    "Sweep",
    "SymbolicValueError",
    "UnknownNameError",
    "UnsupportedOpError",
    "Watch",
    "breakdown",
    "check_backward",
    "check_gradients",
    "checks",
    "compare",
    "define_op",
    "diagnose",
    "explore",
    "from_graph_def",
    "from_jax",
    "from_onnx",
    "from_torch",
    "grad",
    "gradients",
    "hessian",
    "jacobian",
    "jvp",
    "load",
    "mark_rule",
    "op_spec",
    "ops",
    "record",
    "rules",
    "save",
    "sweep",
    "to_graphviz",
    "torch_options",
    "trace",
    "value_and_grad",
]


def explore(thing: Any, /, *args: Any, **kwargs: Any) -> "Explorer":
    """Open an explorer: the widget that steps through a forward and backward pass. Give it a
    function or a PyTorch module and its arguments; or a run, a debugger, a graph, an output or a
    path."""
    from graphlab.analysis.diagnosis.running import noting_first_finding
    from graphlab.debug.as_debugger import as_viewable
    from graphlab.interop.torch.options import for_first_picture

    with noting_first_finding(), for_first_picture():
        found = as_viewable(thing, *args, **kwargs)
    explorer: Explorer = __getattr__("Explorer")(found)
    return explorer


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'graphlab' has no attribute {name!r}")
    ops = importlib.import_module("graphlab.ops")  # it gives Output its operators
    if name == "ops":
        return ops
    home = importlib.import_module(_LAZY.get(name, "graphlab.core.errors"))
    return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
