"""From a PyTorch module or function to a graph."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from graphlab.core.errors import GraphError
from graphlab.core.extras import MissingExtraError, require_extra
from graphlab.core.graph import Graph

if TYPE_CHECKING:
    from graphlab.interop.torch.model_call import ModelCall

OLDEST_TORCH = (2, 9)


def from_torch(model_or_fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Graph:
    """The graph of one real run of a PyTorch module or function.

    The tensors among the arguments become the inputs, the parameters the variables, and the
    tensors returned the outputs. The model and the random state are left as they were. Values
    and gradients are checked against PyTorch's own, and a difference is a warning. For the
    settings, see `torch_options`.
    """
    return model_call(model_or_fn, args, kwargs).record({})


def torch_version() -> tuple[int, ...]:
    import torch

    return tuple(map(int, torch.__version__.split(".")[:2]))


def require_torch() -> None:
    require_extra("torch", "torch")
    if torch_version() < OLDEST_TORCH:
        raise MissingExtraError(
            f"graphlab needs PyTorch {'.'.join(map(str, OLDEST_TORCH))} or newer, and this is "
            f"{sys.modules['torch'].__version__}. Run `pip install --upgrade torch`."
        )


def model_call(model_or_fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "ModelCall":
    require_torch()
    from graphlab.interop.torch.model_call import ModelCall

    if not callable(model_or_fn) or isinstance(model_or_fn, type):
        raise GraphError(
            f"from_torch takes a module or a function, then its arguments; not {model_or_fn!r:.80}."
        )
    return ModelCall(model_or_fn, args, kwargs)


def is_torch_call(thing: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether calling this would be PyTorch's work, and not NumPy's."""
    if "torch" not in sys.modules:
        return False
    from graphlab.interop.torch.arguments import uses_torch

    return uses_torch(thing, args, kwargs)
