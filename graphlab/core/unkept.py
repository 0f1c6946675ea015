"""What stands for a tensor that a large recording did not keep."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NoReturn

from graphlab.core.errors import NotKeptError
from graphlab.core.tensor_type import Array, DType

OUTSIDE = "<outside>"
"""What `keep=` calls the code that is in no module, such as the loss."""


@dataclass(frozen=True, eq=False)
class Unkept:
    """A tensor's statistics. Anything that needs its elements raises `NotKeptError`."""

    dtype: DType
    shape: tuple[int | None, ...]
    norm: float
    zeros: int = 0
    non_finite: tuple[int, int, int] = (0, 0, 0)
    """How many elements are NaN, inf and −inf."""
    measured: bool = True
    """False where the framework never made this tensor, as inside a fused op. The norm is then
    that of a neighbour, which lets a search go on through it, and is never shown."""
    name: str = "This tensor"
    module: str = OUTSIDE

    @classmethod
    def like(cls, tensor: Any, norm: float, module: str = OUTSIDE) -> Unkept:
        """One that was not measured."""
        counts = (int(not math.isfinite(norm)), 0, 0)
        name = tensor.name if isinstance(tensor, Unkept) else getattr(tensor, "label", cls.name)
        return cls(tensor.dtype, tuple(tensor.shape or ()), norm, 0, counts, False, name, module)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(1 if size is None else size for size in self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def any(self) -> bool:
        return self.zeros < self.size if self.measured else self.refuse()

    def __add__(self, other: Array) -> Unkept:
        norm = other.norm if isinstance(other, Unkept) else float(abs(other).max())
        return self.like(self, self.norm + norm, self.module)

    __radd__ = __add__

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **settings: Any) -> Unkept:
        if (ufunc.__name__, method) != ("add", "__call__"):
            self.refuse()
        return self.__add__(inputs[inputs[0] is self])

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotKeptError(
            f"{self.name} was not kept, since the run is larger than the memory budget. "
            f"Record it with gl.record(keep={self.module!r})."
        )

    __array__ = __array_function__ = __getitem__ = __bool__ = __float__ = __abs__ = refuse
    __len__ = __iter__ = __int__ = __pow__ = __matmul__ = __invert__ = __and__ = __or__ = refuse
    __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __neg__ = refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = refuse
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self.refuse()


def is_unkept(array: Any) -> bool:
    return type(array) is Unkept


def require_kept(*arrays: Any) -> None:
    for array in filter(is_unkept, arrays):
        array.refuse()
