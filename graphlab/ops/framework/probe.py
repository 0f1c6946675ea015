"""Types for a user's op that has no `infer`, found by trying its forward function."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab.core.spec import OpSpec
from graphlab.core.tensor_type import DType, TensorType, common_shape, is_known


@functools.lru_cache(maxsize=256)
def promoted(*types: TensorType) -> DType:
    """The dtype in which NumPy would combine these."""
    return np.result_type(*(t.dtype.type(1).item() if t.weak else t.dtype for t in types))


def infer_by_probing(spec: OpSpec, forward: Callable[..., Any]) -> Callable[..., Any]:
    """An `infer` that runs `forward`. Sizes that change with an unknown one stay unknown."""

    def infer(*ports: Any, **attrs: Any) -> Any:
        types = [t for port in ports for t in (port if isinstance(port, list) else [port])]
        mixed = not all(type_.weak for type_ in types)
        rng = np.random.default_rng(0)

        def example(type_: Any, size: int) -> Any:
            if isinstance(type_, list):
                return [example(item, size) for item in type_]
            shape = [size if n is None else n for n in type_.shape or ()]
            array = np.asarray(rng.uniform(0.25, 0.75, shape), type_.dtype)
            return array.item() if type_.weak and mixed else array

        def attempt(size: int) -> list[Any]:
            with np.errstate(all="ignore"):
                result = forward(*(example(port, size) for port in ports), **attrs)
            return [np.asarray(value) for value in ([result] if spec.one_output else result)]

        try:
            first = attempt(6)
            second = first if all(is_known(type_.shape) for type_ in types) else attempt(12)
        except Exception:
            # Made-up numbers may be outside the op's domain. If the op is really broken, it
            # says so when it runs on real ones.
            found: list[Any] = [(promoted(*types), None)] * len(spec.outputs)
        else:
            ranked = all(type_.shape is not None for type_ in types)
            found = [
                (a.dtype, common_shape(a.shape, b.shape) if ranked else None)
                for a, b in zip(first, second, strict=True)
            ]
        return found[0] if spec.one_output else found

    return infer
