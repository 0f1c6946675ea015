"""Adding a jaxpr's equations to a graph. Loops are unrolled, and a branch is taken under a
guard."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import jax
import numpy as np
from jax.extend import core

from graphlab import ops
from graphlab.backends import get_backend
from graphlab.core.errors import GraphlabError, UnsupportedOpError
from graphlab.core.graph import upstream
from graphlab.core.output import Output
from graphlab.core.source import Source, user_source
from graphlab.core.tensor_type import Array, is_float
from graphlab.interop.common.builder import GraphBuilder
from graphlab.interop.jax.foreign import add_foreign, is_key, is_narrow, to_numpy, type_of_aval
from graphlab.interop.jax.places import function_of, is_frameworks, line_of, scope_of
from graphlab.interop.jax.primitives import CONVERTERS, FUNCTIONS, ON_MATRICES
from graphlab.runtime.forward import run_forward
from graphlab.runtime.schedule import schedule

MOST_NODES = 50_000
"""A scan that would take the graph past this stays one node."""
_CALLS = ("jit", "closed_call", "remat2", "checkpoint")
Value = Any
"""A node's output; or a constant, which is an array of NumPy's or one of JAX's random keys."""


class Converter(GraphBuilder):
    def __init__(self) -> None:
        super().__init__()
        self._values: dict[Any, Array] = {}
        self._scopes = Counter[str]()

    def run(self, closed: Any, args: Sequence[Value], is_users: bool = True) -> list[Value]:
        """JAX traces a function of its own only once, so the lines in it are an earlier
        caller's."""
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = map(self._constant, getattr(closed, "consts", ()))
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *args], strict=True))

        def read(x: Any) -> Value:
            if isinstance(x, core.Literal):
                return np.asarray(x.val, x.aval.dtype).astype(type_of_aval(x.aval).dtype)
            return known[x]

        context = self.graph.context
        for equation in jaxpr.eqns:
            source = (is_users and line_of(equation)) or context.source or user_source()
            scope = context.scope + scope_of(equation)
            with self.graph.building(scope=scope, source=source):
                results = self._convert(equation, [*map(read, equation.invars)], source, is_users)
            known.update(zip(equation.outvars, results, strict=True))
        return [*map(read, jaxpr.outvars)]

    def _constant(self, value: Any) -> Value:
        if is_key(jax.typeof(value)):
            return value
        array = to_numpy(value)
        return self.graph.constant(array) if is_float(array) and array.size > 1 else array

    def _convert(
        self, equation: Any, inputs: list[Value], source: Source, is_users: bool
    ) -> list[Value]:
        name, params = equation.primitive.name, equation.params
        avals = [x.aval for x in (*equation.invars, *equation.outvars)]
        if not equation.outvars:  # a print or a check
            return []
        inner = params.get("call_jaxpr") or params.get("jaxpr")
        function, file = (
            function_of(inner)
            if name in (*_CALLS, "custom_jvp_call", "custom_vjp_call")
            else ("", "")
        )
        is_plain = not any(is_key(x) or is_narrow(x) for x in avals)
        if not any(map(is_key, avals)) and any(np.dtype(x.dtype).kind == "c" for x in avals):
            raise UnsupportedOpError(
                f"{name} at {source} has complex numbers, which graphlab lacks."
            )
        if is_plain and function in FUNCTIONS and is_frameworks(file):
            return self._typed(equation, FUNCTIONS[function](*inputs))
        if is_plain and (made := self._on_matrices(name, function, file, inputs, params)):
            return self._typed(equation, made)
        if name in _CALLS:
            is_folded = (
                is_frameworks(file) and len(inner.eqns) > 2 and function.strip("_").isidentifier()
            )
            with self._scope(function.strip("_") if is_folded else ""):
                return self.run(
                    inner, inputs, is_users and not (name == "jit" and is_frameworks(file))
                )
        if name == "cond":
            return self.run(
                params["branches"][int(self.fixed(inputs[0], source))], inputs[1:], is_users
            )
        if name == "while":
            return self._while(params, inputs, source, is_users)
        if name == "scan" and params["length"] and (self._fits(params) or any(map(is_key, avals))):
            return self._scan(params, inputs, is_users)
        if is_plain and name in CONVERTERS:
            try:
                if (made := CONVERTERS[name](*inputs, **params)) is not None:
                    return self._typed(equation, made)
            except (GraphlabError, TypeError):  # a setting that our op does not take
                pass
        op_type = (
            _camel(function)
            if function and not is_frameworks(file)
            else f"Jax{_camel(function or name)}"
        )
        return self._in_jax(equation, inputs, op_type, source)

    def _typed(self, equation: Any, made: Any) -> list[Value]:
        pairs = zip(made if isinstance(made, list) else [made], equation.outvars, strict=True)
        results = [(ops.to_dtype(y, x.aval.dtype), x.aval.shape) for y, x in pairs]
        results = [
            (y if y.shape == shape else ops.broadcast_to(y, shape), shape) for y, shape in results
        ]
        return [y if isinstance(y, Output) else np.asarray(y) for y, _ in results]

    def _in_jax(
        self, equation: Any, inputs: list[Value], op_type: str, source: Source
    ) -> list[Value]:
        given = zip(equation.invars, inputs, strict=True)
        pairs = {x: value for x, value in given if isinstance(x, core.Var)}
        results = [core.Var(x.aval) for x in equation.outvars]  # some may stand for "not used"
        debug_info = core.DebugInfo("graphlab", op_type, None, None)
        jaxpr = core.Jaxpr(
            [], [*pairs], results, [equation.replace(outvars=results)], equation.effects, debug_info
        )
        whole = core.jaxpr_as_fun(core.ClosedJaxpr(jaxpr, []))
        if any(is_key(x.aval) for x in results):  # a key is no tensor, so it must be known
            pairs = {x: self.fixed(value, source) for x, value in pairs.items()}
        free = [x for x, value in pairs.items() if isinstance(value, Output)]

        is_custom = equation.primitive.name.startswith("custom_")
        count = equation.params.get("num_consts", 0) if is_custom else 0
        closed = {id(x) for x in equation.invars[:count]}

        def function(*given: Any) -> list[Any]:
            own = dict(zip(free, given, strict=True))
            # JAX refuses to differentiate by what a custom rule closes over.
            own |= {x: jax.lax.stop_gradient(own[x]) for x in free if id(x) in closed}
            return list(
                whole(
                    *(own[x] if x in own else _to_jax(value, x.aval) for x, value in pairs.items())
                )
            )

        if not free:
            return [y if is_key(jax.typeof(y)) else to_numpy(y) for y in function()]
        return add_foreign(
            op_type,
            function,
            [x.aval for x in free],
            [y.aval for y in results],
            [pairs[x] for x in free],
        )

    def _on_matrices(
        self, name: str, function: str, file: str, inputs: list[Value], params: Any
    ) -> list[Value]:
        if PurePath(file).match("jax/_src/numpy/linalg.py"):
            name, params = function, {}
        if name not in ON_MATRICES or not self._is_regular(name, inputs[0]):
            return []
        made = ON_MATRICES[name](*inputs, **params)
        return [] if made is None else made if isinstance(made, list) else [made]

    def _is_regular(self, function: str, matrix: Value) -> bool:
        """For other matrices our ops raise an error, where JAX gives NaN."""
        if not (is_float(x := self._numbers(matrix)) and x.size and np.isfinite(x).all()):
            return False
        if function == "triangular_solve":
            return bool(np.diagonal(x, 0, -2, -1).all())
        sizes = np.linalg.eigvalsh(x) if function == "cholesky" else np.linalg.svd(x)[1]
        return bool((sizes.min(-1) > 10 * np.finfo(x.dtype).eps * sizes.max(-1)).all())

    def fixed(self, value: Value, source: Source) -> Value:
        """Its numbers. From now on the graph refuses feeds that would change them."""
        if isinstance(value, Output):
            self.add_guard(value, self._numbers(value), source)
        return self._numbers(value)

    def _numbers(self, value: Value) -> Array:
        if not isinstance(value, Output):
            return value
        backend = get_backend("numpy")
        with backend.computing():
            operations = upstream(
                [value.operation] * (value not in self._values), self._values.__contains__
            )
            run_forward(schedule(operations, None), self._values, backend)
        return self._values[value]

    def _scope(self, name: str) -> Any:
        """A new one, inside the present one."""
        scope = self.graph.context.scope
        if name:
            count = self._scopes[scope + name]
            self._scopes[scope + name] += 1
            scope += f"{name}_{count}/" if count else f"{name}/"
        return self.graph.building(scope=scope)

    def _fits(self, params: Any) -> bool:
        return bool(
            self.graph.next_order + params["length"] * (len(params["jaxpr"].eqns) + 2) < MOST_NODES
        )

    def _scan(self, params: Any, inputs: list[Value], is_users: bool) -> list[Value]:
        first, carried = params["num_consts"], params["num_carry"]
        constants, carry, xs = (
            inputs[:first],
            inputs[first : first + carried],
            inputs[first + carried :],
        )
        rows = {}
        with self._scope("scan"):
            for i in range(params["length"])[:: -1 if params["reverse"] else 1]:
                with self._scope(f"step_{i}"):
                    items = [x[i, ...] if isinstance(x, np.ndarray) else x[i] for x in xs]
                    results = self.run(params["jaxpr"], [*constants, *carry, *items], is_users)
                carry, rows[i] = results[:carried], results[carried:]
            columns = zip(*(rows[i] for i in sorted(rows)), strict=True)
            return [
                *carry,
                *(
                    jax.numpy.stack(ys) if isinstance(ys[0], jax.Array) else ops.stack(ys)
                    for ys in columns
                ),
            ]

    def _while(
        self, params: Any, inputs: list[Value], source: Source, is_users: bool
    ) -> list[Value]:
        first, last = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry = inputs[last:]
        with self._scope("while"):
            for i in range(MOST_NODES):
                with self._scope(f"step_{i}"):
                    (goes_on,) = self.run(params["cond_jaxpr"], [*inputs[:first], *carry], is_users)
                    if not self.fixed(goes_on, source):
                        return carry
                    carry = self.run(params["body_jaxpr"], [*inputs[first:last], *carry], is_users)
                if self.graph.next_order > MOST_NODES:
                    break
        raise UnsupportedOpError(f"The while_loop at {source} runs past {MOST_NODES:,} nodes.")


def _to_jax(value: Value, aval: Any) -> Any:
    return value if is_key(aval) else jax.numpy.asarray(value, aval.dtype)


def _camel(name: str) -> str:
    words = "".join(c if c.isalnum() else " " for c in name).split()
    return "".join(word[0].upper() + word[1:] for word in words)
