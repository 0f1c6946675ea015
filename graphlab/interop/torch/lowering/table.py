"""The tables of lowerings, and trying one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from graphlab import ops
from graphlab.core.errors import GraphlabError
from graphlab.core.output import Output
from graphlab.core.tensor_type import DType, TensorType

if TYPE_CHECKING:
    from graphlab.interop.torch.recording.recorder import Recorder

Lowering = Callable[..., Any]
"""Takes a Result and the arguments. Returns the first results, or None to leave it to PyTorch."""
Function = TypeVar("Function", bound=Lowering)

ATEN: dict[str, Lowering] = {}
"""By "name.overload", or by "name" for every overload. It serves the in-place form too."""
CALLS: dict[Any, Lowering] = {}
"""By a function that is decomposed into several ATen ops, and reads better whole."""


class Result(NamedTuple):
    """What is known of a call's first result."""

    dtype: DType
    shape: tuple[int, ...]
    recorder: "Recorder"

    def cast(self, x: Any) -> Any:
        """An operand in the result's dtype, in which PyTorch does its arithmetic."""
        return ops.to_dtype(x, self.dtype) if isinstance(x, Output) else x

    def origin(self, x: Output, op_type: str) -> Any:
        """The node behind x, if it has this type and was made by the same call."""
        node, recorder = x.operation, self.recorder
        same_call = recorder.sites.function and recorder.raw.sites.get(node) is recorder.site
        return node if same_call and node.definition.spec.name == op_type else None


def _entering(table: dict[Any, Lowering], keys: Sequence[Any]) -> Callable[[Function], Function]:
    def enter(lowering: Function) -> Function:
        table.update(dict.fromkeys(keys, lowering))
        return lowering

    return enter


def aten(names: str) -> Callable[[Function], Function]:
    return _entering(ATEN, names.split())


def whole_call(*functions: Any) -> Callable[[Function], Function]:
    return _entering(CALLS, functions)


def aten_family(names: str) -> Callable[[Function], Function]:
    """Like `aten`, for a lowering whose first argument is the function of ours that does the work.
    A name is "theirs:ours", or one name for both."""

    def enter(lowering: Function) -> Function:
        for name in names.split():
            ATEN[name.split(":")[0]] = partial(lowering, getattr(ops, name.split(":")[-1]))
        return lowering

    return enter


def lowering_for(name: str, overload: str) -> Lowering | None:
    name = name.removesuffix("_")
    return ATEN.get(f"{name}.{overload}") or ATEN.get(name)


def lower(
    recorder: "Recorder",
    lowering: Lowering,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    types: Sequence[TensorType],
    exact: bool = False,
) -> list[Output]:
    """Nodes for the first results of a call; none if our ops cannot give PyTorch's shapes.
    With `exact`, they must also give its dtypes without a cast."""
    raw, first = recorder.raw, recorder.raw.graph.next_order
    shape: Any = types[0].shape
    try:
        made = lowering(Result(types[0].dtype, shape, recorder), *args, **kwargs)
    except (GraphlabError, TypeError):  # a setting or an overload that it does not take
        return []
    outputs = []
    several = made if isinstance(made, list | tuple) else [] if made is None else [made]
    for output, type_ in zip(several, types, strict=False):
        if not isinstance(output, Output):
            output = raw.graph.constant(output, type_.dtype)
        if output.shape != type_.shape or (exact and output.dtype != type_.dtype):
            return []
        output = ops.to_dtype(output, type_.dtype)
        outputs.append(output if output.operation.order >= first else raw.alias(output))
    return outputs
