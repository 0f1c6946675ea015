"""PyTorch's ops that take functions, as the plain code that they stand for."""

from typing import Any

from graphlab.core.errors import UnsupportedOpError
from graphlab.interop.torch import internals


def _cond(predicate: Any, if_true: Any, if_false: Any, operands: Any) -> Any:
    return (if_true if predicate else if_false)(*operands)


def _while_loop(goes_on: Any, body: Any, state: Any, others: Any) -> Any:
    while goes_on(*state, *others):
        state = body(*state, *others)
    return tuple(state)


_PLAIN = {"cond": _cond, "while_loop": _while_loop, "flex_attention": internals.flex_attention}


def written_out(name: str, args: Any, kwargs: Any) -> Any:
    if name not in _PLAIN:
        raise UnsupportedOpError(
            f"graphlab cannot follow PyTorch's higher-order op {name}. Write it as plain Python."
        )
    plain: Any = _PLAIN[name]
    return plain(*args, **kwargs)
