# Written by scripts/op_stubs.py. Edit the ops, and run `make docs`.
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex

from numpy.typing import ArrayLike, DTypeLike

from graphlab.core.output import Output

class ArrayMethods:
    """What `ops` adds to Output on import, where a type checker cannot see it."""

    def __add__(self, other: ArrayLike, /) -> Output: ...
    def __sub__(self, other: ArrayLike, /) -> Output: ...
    def __mul__(self, other: ArrayLike, /) -> Output: ...
    def __truediv__(self, other: ArrayLike, /) -> Output: ...
    def __floordiv__(self, other: ArrayLike, /) -> Output: ...
    def __mod__(self, other: ArrayLike, /) -> Output: ...
    def __pow__(self, other: ArrayLike, /) -> Output: ...
    def __matmul__(self, other: ArrayLike, /) -> Output: ...
    def __and__(self, other: ArrayLike, /) -> Output: ...
    def __or__(self, other: ArrayLike, /) -> Output: ...
    def __xor__(self, other: ArrayLike, /) -> Output: ...
    def __lshift__(self, other: ArrayLike, /) -> Output: ...
    def __rshift__(self, other: ArrayLike, /) -> Output: ...
    def __radd__(self, other: ArrayLike, /) -> Output: ...
    def __rsub__(self, other: ArrayLike, /) -> Output: ...
    def __rmul__(self, other: ArrayLike, /) -> Output: ...
    def __rtruediv__(self, other: ArrayLike, /) -> Output: ...
    def __rfloordiv__(self, other: ArrayLike, /) -> Output: ...
    def __rmod__(self, other: ArrayLike, /) -> Output: ...
    def __rpow__(self, other: ArrayLike, /) -> Output: ...
    def __rmatmul__(self, other: ArrayLike, /) -> Output: ...
    def __rand__(self, other: ArrayLike, /) -> Output: ...
    def __ror__(self, other: ArrayLike, /) -> Output: ...
    def __rxor__(self, other: ArrayLike, /) -> Output: ...
    def __rlshift__(self, other: ArrayLike, /) -> Output: ...
    def __rrshift__(self, other: ArrayLike, /) -> Output: ...
    def __eq__(self, other: ArrayLike, /) -> Output: ...  # type: ignore[override]
    def __ne__(self, other: ArrayLike, /) -> Output: ...  # type: ignore[override]
    def __lt__(self, other: ArrayLike, /) -> Output: ...
    def __le__(self, other: ArrayLike, /) -> Output: ...
    def __gt__(self, other: ArrayLike, /) -> Output: ...
    def __ge__(self, other: ArrayLike, /) -> Output: ...
    def __neg__(self) -> Output: ...
    def __pos__(self) -> Output: ...
    def __abs__(self) -> Output: ...
    def __invert__(self) -> Output: ...
    def all(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """Whether every element is true."""
    def any(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """Whether any element is true."""
    def argmax(
        self,
        axis: SupportsIndex | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The index of the first largest element."""
    def argmin(
        self,
        axis: SupportsIndex | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The index of the first smallest element."""
    def argsort(
        self, axis: SupportsIndex | None = -1, *, name: str | None = None, **numpy_options: Any
    ) -> Output:
        """The indices that would sort x. Equal elements keep their order."""
    def astype(self, dtype: DTypeLike, *, name: str | None = None, **numpy_options: Any) -> Output:
        """x in another dtype. No gradient passes through integers or bools."""
    def clip(
        self,
        min: Any = None,
        max: Any = None,
        *,
        strict: bool = False,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """x, limited to the range from min to max. Either may be left out. With `strict`, x gets no
        gradient where it lies on a bound.
        """
    def cumprod(
        self, axis: SupportsIndex | None = None, *, name: str | None = None, **numpy_options: Any
    ) -> Output:
        """The running product."""
    def cumsum(
        self, axis: SupportsIndex | None = None, *, name: str | None = None, **numpy_options: Any
    ) -> Output:
        """The running sum."""
    def diagonal(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, **numpy_options: Any
    ) -> Output:
        """As np.diagonal, made of other ops."""
    def dot(self, b: Any, *, name: str | None = None, **numpy_options: Any) -> Output:
        """As np.dot: a MatMul node for vectors and matrices, a Mul node for a scalar."""
    def max(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        keepdims: bool = False,
        convention: str = "pytorch",
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The largest element."""
    def mean(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The mean."""
    def min(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        keepdims: bool = False,
        convention: str = "pytorch",
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The smallest element."""
    def prod(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The product."""
    def repeat(self, repeats: Any, axis: Any = None, **numpy_options: Any) -> Output:
        """As np.repeat, made of other ops."""
    def round(
        self,
        decimals: SupportsIndex = 0,
        convention: str = "pytorch",
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The nearest number with this many decimals; a tie goes to the even one."""
    def squeeze(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """x without axes of size 1."""
    def std(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        ddof: float = 0.0,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The standard deviation."""
    def sum(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The sum."""
    def swapaxes(
        self,
        axis1: SupportsIndex,
        axis2: SupportsIndex,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """x with two axes exchanged."""
    def take(
        self,
        indices: Any,
        axis: int | None = None,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The slices at these indices along an axis, or the elements of the flattened x."""
    def trace(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, **numpy_options: Any
    ) -> Output:
        """As np.trace, made of other ops."""
    def var(
        self,
        axis: SupportsIndex | Iterable[SupportsIndex] | None = None,
        ddof: float = 0.0,
        keepdims: bool = False,
        *,
        name: str | None = None,
        **numpy_options: Any,
    ) -> Output:
        """The variance."""

    def reshape(self, *shape: Any, **numpy_options: Any) -> Output: ...
    def transpose(self, *axes: Any, **numpy_options: Any) -> Output: ...
    def ravel(self, order: str = "C") -> Output: ...
    def copy(self, order: str = "C") -> Output: ...
    def flatten(self, order: str = "C") -> Output: ...
    def conj(self) -> Output: ...
    def conjugate(self) -> Output: ...
    def nonzero(self) -> tuple[Any, ...]: ...
    def compress(self, condition: Any, axis: int | None = None) -> Output: ...
    @property
    def imag(self) -> Output: ...
    @property
    def real(self) -> Output: ...
    @property
    def T(self) -> Output: ...
    @property
    def mT(self) -> Output: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> Any: ...  # an int, or an Output if a size is unknown
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Output]: ...
    def __contains__(self, item: ArrayLike) -> bool: ...
    def __getitem__(self, key: Any) -> Output: ...
    def __setitem__(self, key: Any, value: ArrayLike) -> None: ...
    def __divmod__(self, other: ArrayLike) -> tuple[Output, Output]: ...
    def __rdivmod__(self, other: ArrayLike) -> tuple[Output, Output]: ...
    def __round__(self, decimals: int = 0, /) -> Output: ...
    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any: ...
    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any: ...
