"""A call of a JAX function: its graph, and the numbers that JAX itself gives for it."""

import sys
import traceback
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph, upstream
from graphlab.core.output import Output
from graphlab.core.source import Source, user_source
from graphlab.core.spec import PLACEHOLDER
from graphlab.core.tensor_type import Array, is_float, on_host, stored_array
from graphlab.interop.common.user_code import named_arguments
from graphlab.interop.jax.equations import Converter
from graphlab.interop.jax.foreign import is_key, to_numpy, type_of_aval
from graphlab.interop.jax.places import is_frameworks, key_text, modules_as_scopes


class JaxCall:
    """Arrays and floats among the arguments are the inputs. All else is fixed, as are random
    keys."""

    def __init__(self, function: Any, args: Any, kwargs: Any) -> None:
        if not callable(function):
            raise GraphError(f"from_jax takes a function, not a {type(function).__name__}.")
        named = named_arguments(function, args, kwargs)
        is_module = not jax.tree_util.all_leaves([function])  # which holds its own parameters
        named = [("model", -1, function)] * is_module + named
        self._tree: Any
        found, self._tree = jax.tree_util.tree_flatten_with_path([value for *_, value in named])
        self._function, self._places = function, [place for _, place, _ in named]
        self._leaves = [leaf for _, leaf in found]
        self._names: dict[int, str] = {}
        self._trained: set[int] = set()
        states = _nnx_states(named[0][2] if named else ())
        for i, ((first, *keys), leaf) in enumerate(found):
            if isinstance(leaf, jax.Array | np.ndarray | np.floating | float) and not is_key(
                jax.typeof(leaf)
            ):
                path = [named[first.idx][0], *map(key_text, keys)]
                is_variable = keys and getattr(keys[-1], "name", "") in (
                    "value",
                    "raw_value",
                )  # of nnx
                if not (
                    keys and isinstance(leaf, float) and callable(named[first.idx][2])
                ):  # a module's setting
                    self._names[i] = (
                        ".".join(path[:-1] if is_variable else path)
                        .replace("/", ".")
                        .replace(":", "_")
                    )
                    is_state = "batch_stats" in path or id(leaf) in states
                    self._trained.update([i] * (first.idx == 0 and bool(keys) and not is_state))
        self._given = [jax.numpy.asarray(self._leaves[i]) for i in self._names]
        try:
            self._jaxpr = jax.make_jaxpr(self._call)(*self._given)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise GraphError(
                "graphlab needs a function that jax.jit can trace, and JAX cannot at "
                f"{_line_of(error)}. {str(error).splitlines()[0]}"
            ) from error

    def _call(self, *arrays: Any) -> list[Any]:
        own = dict(zip(self._names, arrays, strict=True))
        values = self._tree.unflatten([own.get(i, leaf) for i, leaf in enumerate(self._leaves)])
        by_place = dict(zip(self._places, values, strict=True))
        function = by_place.pop(-1, self._function)
        args = [value for place, value in by_place.items() if isinstance(place, int)]
        with modules_as_scopes(values):
            returned = function(*args, **{k: v for k, v in by_place.items() if isinstance(k, str)})
        leaves = jax.tree_util.tree_leaves(returned)
        return [y for y in leaves if isinstance(y, jax.Array | float) and not is_key(jax.typeof(y))]

    @property
    def precision(self) -> float:
        """The rounding error of the shortest float that it computes with."""
        avals = [y.aval for equation in self._jaxpr.eqns for y in equation.outvars]
        dtypes = {x.dtype for x in avals if jax.numpy.issubdtype(x.dtype, jax.numpy.floating)}
        return max((float(jax.numpy.finfo(dtype).eps) for dtype in dtypes), default=1e-7)

    def graph(self, replacements: Mapping[str, Any]) -> Graph:
        converter, inputs = Converter(), {}
        graph = converter.graph
        for (i, name), given in zip(self._names.items(), self._given, strict=True):
            type_ = type_of_aval(given.aval)
            value = (
                on_host(replacements[name]).astype(type_.dtype)
                if name in replacements
                else to_numpy(given)
            )
            if value.shape != type_.shape:
                raise GraphError(f"{name} was imported with the shape {type_.shape}. Import again.")
            inputs[i] = graph.add_leaf(PLACEHOLDER, name, type_, stored_array(value))
        results = converter.run(self._jaxpr, [*inputs.values()])
        if not results:
            raise GraphError(f"The function at {user_source()} must return an array.")
        graph.outputs = [y if isinstance(y, Output) else graph.constant(y) for y in results]
        used = set(upstream(y.operation for y in (*graph.outputs, *graph.guards, *graph.inputs)))
        converter.remove_unused(lambda node: node not in used)
        converter.record.trained = [
            inputs[i] for i in sorted(self._trained) if is_float(inputs[i])
        ] or None
        return graph

    def by_jax(self, output: int) -> tuple[Array, dict[str, Array]]:
        """An output, and the gradient of its sum at each float input."""
        names, run = [*self._names.values()], jax.extend.core.jaxpr_as_fun(self._jaxpr)

        def total(*given: Any) -> Any:
            y = run(*given)[output]
            return y.sum(), y

        floats = [i for i, x in enumerate(self._given) if is_float(type_of_aval(x.aval))]
        grads, y = jax.jit(jax.grad(total, floats, has_aux=True))(*self._given)
        return to_numpy(y), {
            names[i]: to_numpy(grad) for i, grad in zip(floats, grads, strict=True)
        }


def _nnx_states(model: Any) -> set[int]:
    """The ids of a model's arrays that are not trained, such as a batch norm's statistics."""
    if (nnx := sys.modules.get("flax.nnx")) is None:
        return set()
    variables = jax.tree_util.tree_leaves(model, lambda x: isinstance(x, nnx.Variable))
    states = [x for x in variables if isinstance(x, nnx.Variable) and not isinstance(x, nnx.Param)]
    return set(map(id, jax.tree_util.tree_leaves(states)))


def _line_of(error: BaseException) -> Source:
    frames = traceback.extract_tb(error.__traceback__)
    own = [x for x in frames if not is_frameworks(x.filename)]
    return Source(own[-1].filename, own[-1].lineno or 0) if own else user_source()
