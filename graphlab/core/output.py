"""A symbolic tensor: one output of one operation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from graphlab.core.errors import SymbolicValueError
from graphlab.core.regions import region_of
from graphlab.core.source import user_source
from graphlab.core.tensor_type import DType, Shape, TensorType

if TYPE_CHECKING:
    from graphlab.core.array_methods import ArrayMethods
    from graphlab.core.graph import Graph
    from graphlab.core.operation import Operation
else:
    ArrayMethods = object

_INDEXING = (
    "To index a NumPy array by it, write gl.ops.getitem(array, i); "
    "and for x[i : i + 3], x[i + np.arange(3)]."
)


def read_only(field: str, doc: str) -> Any:
    """A property that runs no Python code, for what every pass reads at every node."""
    return property(attrgetter(field), doc=doc)


class Output(ArrayMethods):
    """A tensor in a graph. It has a dtype and a shape, and gets numbers when the graph is run.

    Operators, indexing, array methods and NumPy functions work on it, and add nodes.
    """

    __slots__ = ("_index", "_operation", "tensor_type")
    __hash__ = object.__hash__  # `==` is elementwise

    def __init__(self, operation: Operation, index: int, tensor_type: TensorType) -> None:
        self._operation = operation
        self._index = index
        self.tensor_type = tensor_type

    operation: Operation = read_only("_operation", "The node that makes it.")
    index: int = read_only("_index", "Which of the operation's outputs this is.")

    @property
    def graph(self) -> Graph:
        return self._operation.graph

    @property
    def name(self) -> str:
        return f"{self._operation.name}:{self._index}"

    dtype: DType = read_only("tensor_type.dtype", "The type of its elements.")

    @property
    def shape(self) -> Shape:
        """The sizes, with None for an unknown one; or None if the rank is unknown."""
        return self.tensor_type.shape

    @property
    def label(self) -> str:
        """The shortest name that finds this output."""
        return self._operation.output_label(self._index)

    def current(self) -> Output:
        """The graph's own Output. A traced array overrides this, since it can be assigned into."""
        return self

    def no_value_error(self, use: str, hint: str = "") -> SymbolicValueError:
        reason = "which must be fetched by running it: gl.Session(graph).run(tensor)"
        if region_of(self.graph):
            reason = (
                "which must be fetched by running it. Inside ops.cond and ops.while_loop no tensor "
                "has numbers, even while tracing: work out beforehand what does not change there"
            )
        return SymbolicValueError(
            f"{use} at {user_source()} needs real numbers, but {self.label!r} is a graph tensor, "
            f"{reason}. {hint}".rstrip()
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise self.no_value_error("A NumPy array", _INDEXING if self.dtype.kind in "iub" else "")

    def __bool__(self) -> bool:
        raise self.no_value_error("A Python `if`", "Choose with gl.ops.where or gl.ops.cond.")

    def __float__(self) -> float:
        raise self.no_value_error("float()")

    def __index__(self) -> int:
        raise self.no_value_error("A count, a slice or an index", _INDEXING)

    def __copy__(self) -> Output:
        return self

    def __deepcopy__(self, memo: object) -> Output:
        return self.__copy__()

    def __repr__(self) -> str:
        return f"<Output '{self._operation.label}:{self._index}' {self.tensor_type}>"


def install_array_methods(methods: Mapping[str, Any]) -> None:
    """The hook through which `ops`, a layer above, gives Output its operators and methods."""
    for name, method in methods.items():
        setattr(Output, name, method)


class OutputSequence(tuple[Output, ...]):
    """A tuple that compares outputs by identity, since `==` on them would add a node."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __contains__(self, item: object) -> bool:
        return any(output is item for output in self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and [*map(id, self)] == [*map(id, other)]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return OutputSequence(item) if isinstance(key, slice) else item

    def count(self, item: object) -> int:
        return [*map(id, self)].count(id(item))

    def index(self, item: object, *bounds: Any) -> int:
        return [*map(id, self)].index(id(item), *bounds)
