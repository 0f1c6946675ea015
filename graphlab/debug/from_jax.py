"""Importing a JAX function, and holding the graph against `jax.grad`."""

import dis
import inspect
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlab.autodiff.registry import frozen
from graphlab.autodiff.rule_set import DEFAULTS
from graphlab.core.errors import GraphError
from graphlab.core.extras import require_extra
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.nested import flatten
from graphlab.core.source import warn
from graphlab.core.tensor_type import Array, is_float
from graphlab.debug.debugger import Debugger

if TYPE_CHECKING:
    from graphlab.interop.jax.call import JaxCall


def is_jax_call(function: Any, args: Any, kwargs: Any) -> bool:
    """Whether it is given one of JAX's arrays, or its code names JAX or one of those."""
    if (jax := sys.modules.get("jax")) is None:
        return False
    given = [function, *args, *kwargs.values()]
    if inspect.isfunction(inner := inspect.unwrap(function)):
        loads = (x for x in dis.get_instructions(inner) if x.opname == "LOAD_GLOBAL")
        given += filter(_is_of_jax, (inner.__globals__.get(x.argval) for x in loads))
    try:
        return any(
            isinstance(x, jax.Array) or _is_of_jax(x) for x in jax.tree_util.tree_leaves(given)
        )
    except ValueError:  # a dict whose keys cannot be sorted
        return False


def _is_of_jax(value: Any) -> bool:
    name = value.__name__ if inspect.ismodule(value) else type(value).__module__
    return name.partition(".")[0] in ("jax", "jaxlib")


def from_jax(fn: Any, /, *args: Any, **kwargs: Any) -> Graph:
    """The graph of one call of a JAX function, or of a module of Flax's nnx or of Equinox.

    Arrays and floats among the arguments, in any pytree, become the inputs, named by their paths.
    The graph's value and gradients are compared with JAX's, and a difference gives a warning.
    """
    return checked_graph(jax_call(fn, args, kwargs))


def jax_call(fn: Any, args: Any, kwargs: Any) -> "JaxCall":
    require_extra("jax", "jax")
    from graphlab.interop.jax.call import JaxCall

    return JaxCall(fn, args, kwargs)


def is_numpy_code(error: GraphError, args: Any, kwargs: Any) -> bool:
    """Whether JAX failed on a NumPy function of NumPy arrays, which has some of JAX's as data."""
    is_conversion = type(error.__cause__).__name__ == "TracerArrayConversionError"
    return is_conversion and any(isinstance(x, np.ndarray | float) for x in flatten([args, kwargs]))


def checked_graph(call: "JaxCall") -> Graph:
    graph = call.graph({})
    if problem := _difference(call, graph):
        import_record(graph).notes.append(problem)
        warn(problem)
    return graph


def _difference(call: "JaxCall", graph: Graph) -> str:
    floats = [i for i, y in enumerate(graph.outputs) if is_float(y)]
    wrt = [x for x in graph.inputs if is_float(x)]
    if not (floats and wrt):
        return ""
    try:
        value, grads = call.by_jax(floats[0])
    except Exception as error:
        why = str(error).partition("\n")[0]
        return f"jax.grad fails on this function, so nothing checks the gradients. {why}"
    debugger = Debugger(graph, graph.outputs[floats[0]], wrt=wrt, rules=frozen(DEFAULTS))
    if (recording := debugger.recording()).error:
        return ""  # which the debugger tells at its node
    tolerance = call.precision**0.5
    if _differ(recording.values[debugger.loss], value, tolerance, 1e-3):
        return f"{debugger.loss.label} differs from JAX's by more than rounding."
    largest = max(float(np.abs(x[np.isfinite(x)]).max(initial=0)) for x in grads.values())
    ours = {x.label: recording.gradients.get(x, np.zeros(grads[x.label].shape)) for x in wrt}
    wrong = [name for name in ours if _differ(ours[name], grads[name], tolerance, largest / 100)]
    others = f" So do {len(wrong) - 1} more." * bool(wrong[1:])
    return f"The gradient of {wrong[0]} differs from jax.grad's.{others}" if wrong else ""


def _differ(ours: Array, theirs: Array, tolerance: float, floor: float) -> bool:
    size = max(float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0)), floor)
    return not np.allclose(ours, theirs, 0, 3 * tolerance * size, equal_nan=True)
