"""Forward mode, Jacobians and Hessians, from the rules of reverse mode.

A backward pass maps an upstream gradient u to Jᵀu. That is linear in u, and so its own backward
pass maps a tangent t to J t. No op needs a second rule.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.autodiff.gradients import gradients
from graphlab.autodiff.registry import GradientRegistry, frozen
from graphlab.autodiff.rule_set import DEFAULTS
from graphlab.core.errors import GraphError, ShapeError
from graphlab.core.graph import Graph
from graphlab.core.nested import flatten, map_nested
from graphlab.core.output import Output
from graphlab.core.tensor_type import is_float, is_known
from graphlab.interop.tracing.grad import Derivative, grad
from graphlab.interop.tracing.trace import is_traceable
from graphlab.interop.tracing.tracer import Tracer
from graphlab.ops.framework.dispatch import as_tensor, not_tracing

MOST_ELEMENTS = 10**8


def jvp(
    fn: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    *,
    rules: GradientRegistry | None = None,
) -> tuple[Any, Any]:
    """`fn(*primals)`, and how fast that changes as the primals move along the tangents.

    Both are tuples with an item for each of fn's arguments, and are nested alike.
    """
    if not (isinstance(primals, list | tuple) and isinstance(tangents, list | tuple)):
        raise GraphError("jvp takes the primals and the tangents as tuples: jvp(f, (x,), (v,)).")
    directions = _paired(list(primals), list(tangents))
    return _Tangents(fn, range(len(primals)), rules, directions).anywhere(primals, {})  # type: ignore[no-any-return]


def _paired(primal: Any, tangent: Any) -> list[Any]:
    """The tangents, in the order of the primals. Two dicts may differ in that."""
    by_path, found = dict[Any, Any](), []
    map_nested(by_path.__setitem__, tangent)

    def pair(path: Any, x: Any) -> None:
        if isinstance(x, Output) or is_traceable(x):
            if path not in by_path or np.shape(by_path[path]) != np.shape(x):
                raise ShapeError(
                    f"The primal {'.'.join(map(str, path))} needs a tangent of shape {np.shape(x)}."
                )
            found.append(by_path[path])

    map_nested(pair, primal)
    return found


def jacobian(
    fn: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    *,
    rules: GradientRegistry | None = None,
) -> Callable[..., Any]:
    """A function that gives the derivative of each element of `fn(...)` by each of an argument's.
    Its shape is the result's, followed by the argument's. Each row takes a backward pass."""
    derivative = _Rows(fn, argnums, rules)
    return functools.wraps(fn, updated=())(
        lambda *args, **kwargs: derivative.anywhere(args, kwargs)[1]
    )


def hessian(
    fn: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    *,
    rules: GradientRegistry | None = None,
) -> Callable[..., Any]:
    """A function that gives the second derivatives of the scalar `fn(...)`."""
    return jacobian(grad(fn, argnums, rules=rules), argnums, rules=rules)


class _OfEachResult(Derivative):
    """Of a function that may return any arrays."""

    def derive(self, tracer: Tracer | None, returned: Any, wrt: Any) -> tuple[Any, Any]:
        xs = [x for x in flatten(wrt) if x is not None]
        graph = xs[0].graph
        ys = map_nested(lambda _, y: _as_node(graph, y), returned)
        return ys, map_nested(lambda _, y: self.of_result(tracer, y, xs, wrt), ys)

    def of_result(self, tracer: Tracer | None, y: Output, xs: list[Output], wrt: Any) -> Any:
        raise NotImplementedError


def _as_node(graph: Graph, value: Any) -> Output:
    tensor = as_tensor(value)
    y = tensor.current() if isinstance(tensor, Output) else graph.constant(tensor)
    return y if is_float(y) else ops.cast(y, float).current()


class _Tangents(_OfEachResult):
    def __init__(self, fn: Any, argnums: Any, rules: Any, directions: list[Any]) -> None:
        super().__init__(fn, argnums, rules)
        self.directions = directions

    def of_result(self, tracer: Tracer | None, y: Output, xs: list[Output], wrt: Any) -> Any:
        upstream = ops.copy(ops.ones_like(ops.stop_gradient(y))).current()
        sent = gradients(y, xs, rules=self.rules, seed=upstream, unconnected="zero")
        total: Any = sum(
            ops.sum(ops.multiply(g, t)) for g, t in zip(sent, self.directions, strict=True)
        )
        return gradients(total.current(), [upstream], rules=frozen(DEFAULTS), unconnected="zero")[0]


class _Rows(_OfEachResult):
    def of_result(self, tracer: Tracer | None, y: Output, xs: list[Output], wrt: Any) -> Any:
        shape: Any = tracer.value(y).shape if tracer and not is_known(y.shape) else y.shape
        if not all(is_known(known) for known in (shape, *(x.shape for x in xs))):
            raise ShapeError("A Jacobian needs the shapes of the function's arguments and results.")
        if (count := math.prod(shape)) * sum(x.size for x in xs) > MOST_ELEMENTS:
            raise ShapeError(f"This Jacobian has more than {MOST_ELEMENTS:,} elements. Use gl.jvp.")
        seeds = ((np.arange(count) == i).astype(y.dtype).reshape(shape) for i in range(count))
        if tracer and tracer.started_by is self:  # then one backward graph serves all rows
            with not_tracing():
                seed = y.graph.constant(np.zeros(shape, y.dtype))
                grads = gradients(y, xs, rules=self.rules, seed=seed, unconnected="zero")
                rows = [tracer.values_with(grads, seed, row) for row in seeds]
        else:
            rows = [
                gradients(y, xs, rules=self.rules, seed=row, unconnected="zero") for row in seeds
            ]
        whole = {
            x: _as_node(
                y.graph,
                ops.reshape(ops.stack([row[i] for row in rows]), shape + x.shape)
                if rows
                else np.zeros(shape + x.shape, x.dtype),
            )
            for i, x in enumerate(xs)
        }
        return self.nested(whole, wrt)
