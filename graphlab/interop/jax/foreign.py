"""Nodes that JAX runs and differentiates."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from graphlab.core.errors import UnsupportedOpError
from graphlab.core.output import Output
from graphlab.core.spec import OpDefinition, OpSpec, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType, is_float, on_host
from graphlab.interop.common.foreign import register_op_type
from graphlab.ops.framework.dispatch import apply


def is_key(aval: Any) -> bool:
    return bool(jax.dtypes.issubdtype(aval.dtype, jax.dtypes.extended))


def is_narrow(aval: Any) -> bool:
    """Whether it is a float that NumPy lacks, such as bfloat16. float32 holds its numbers."""
    return bool(np.dtype(aval.dtype).kind == "V")


def type_of_aval(aval: Any) -> TensorType:
    if np.dtype(aval.dtype).kind == "c":
        raise UnsupportedOpError("graphlab has no complex numbers.")
    return TensorType(np.dtype("float32" if is_narrow(aval) else aval.dtype), tuple(aval.shape))


def to_numpy(value: Any) -> Array:
    return np.asarray(value, type_of_aval(jax.typeof(value)).dtype)


def add_foreign(
    op_type: str,
    function: Callable[..., Any],
    avals: Sequence[Any],
    results: Sequence[Any],
    inputs: Sequence[Tensor],
) -> list[Output]:
    """`function` goes from arrays like `avals` to a list like `results`."""
    types, has_x64 = [type_of_aval(aval) for aval in results], jax.config.jax_enable_x64
    floats = [i for i, aval in enumerate(avals) if is_float(type_of_aval(aval))]

    def run(function: Callable[..., Any], avals: Sequence[Any], arrays: Sequence[Array]) -> Any:
        with jax.enable_x64(has_x64):
            given = [
                jax.numpy.asarray(on_host(x), a.dtype) for x, a in zip(arrays, avals, strict=True)
            ]
            return [to_numpy(y) for y in function(*given)]

    def pull_back(*given: Any) -> list[Any]:
        xs, grads = list(given[: len(avals)]), given[len(avals) :]

        def of_floats(*moved: Any) -> list[Any]:
            own = dict(zip(floats, moved, strict=True))
            ys = function(*(own.get(i, x) for i, x in enumerate(xs)))
            return [y for y, type_ in zip(ys, types, strict=True) if is_float(type_)]

        seeds = [grad for grad, type_ in zip(grads, types, strict=True) if is_float(type_)]
        return list(jax.vjp(of_floats, *(xs[i] for i in floats))[1](seeds))

    def by_jax(op: Any, grad: Tensor) -> Any:
        """Whatever JAX's own rule sends."""
        tensors, every = [*op.inputs, *(grad if types[1:] else [grad])], [*avals, *results]
        if any(isinstance(x, Output) for x in tensors):
            sent = add_foreign(
                f"{op_type}Backward", pull_back, every, [avals[i] for i in floats], tensors
            )
        else:
            sent = run(pull_back, every, tensors)
        by_slot = dict(zip(floats, sent, strict=True))
        return [by_slot.get(slot) for slot in range(len(avals))]

    def one_or_all(items: Any) -> Any:
        return items if types[1:] else items[0]

    spec = OpSpec(
        op_type,
        _ports("x", len(avals)),
        _ports("y", len(types)),
        description="JAX runs and differentiates this op.",
    )
    definition = OpDefinition(
        spec,
        lambda *arrays: one_or_all(run(function, avals, arrays)),
        lambda *_: one_or_all(types),
        by_jax,
        builtin=False,
        foreign="JAX",
    )
    register_op_type(definition)
    made = apply(definition, inputs, {})
    return made if isinstance(made, list) else [made]


def _ports(letter: str, count: int) -> tuple[Port, ...]:
    return tuple(Port(f"{letter}{i}" if count > 1 else letter) for i in range(count))
