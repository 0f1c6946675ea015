"""A stand-in for CuPy, so that its code path runs where there is no GPU.

It computes with NumPy, but is as strict as CuPy about what it takes. It shows that no host
array slips into a kernel; it says nothing about the numbers that a GPU computes.
"""

import sys
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

import numpy as np

from graphlab.backends import get_backend
from graphlab.core.output import Output
from tests.support.optional import from_scipy

MISSING = {"errstate", "insert", "block", "unstack", "vecdot"}
MISSING_KEYWORDS = {"where", "initial", "min", "max", "stable"}
TAKE_HOST_VALUES = {"asarray", "array", "from_dlpack"}
WRAP_INDICES = {"take", "take_along_axis", "put_along_axis", "at"}

transfers = []
"""The size of each array that was read from the device."""
calls = set()
"""What was called: whose it is, its name, how many arguments, and the keywords."""


@contextmanager
def _wrapping_indices(by_array=True):
    """CuPy would not raise, and so graphlab must have before."""
    try:
        yield
    except IndexError as error:
        assert not (by_array and "out of bounds" in str(error)), "CuPy would wrap this index."
        raise


def _has_array(key):
    return any(isinstance(k, DeviceArray | list) for k in (key if type(key) is tuple else [key]))


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    __module__ = "cupy"

    def __init__(self, data):
        self._data = np.asarray(data)  # so a reduction gives a 0-d array, never a scalar

    @property
    def __cuda_array_interface__(self):
        raise AssertionError("There is no device memory to point at.")

    def __array_function__(self, function, types, args, kwargs):
        if any(issubclass(kind, Output) for kind in types):
            return NotImplemented
        return _lookup(function.__name__)(*args, **kwargs)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use .get().")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        # CuPy lets other types have their turn, but not one that passes for NumPy's array.
        if any(isinstance(arg, Output) and not isinstance(arg, np.ndarray) for arg in args):
            return NotImplemented
        return _on_device(getattr(ufunc, method))(*args, **kwargs)

    def __iadd__(self, other):
        return _on_device(np.add)(self, other, out=self)  # as in CuPy, no other type has a turn

    def __getattr__(self, name):
        if name in ("dtype", "shape", "ndim", "size", "nbytes", "flags", "strides", "itemsize"):
            return getattr(self._data, name)
        if name in ("item", "tolist"):
            return lambda: getattr(self._read(), name)()
        if name.startswith("_") or not callable(method := getattr(np.ndarray, name)):
            raise AttributeError(name)
        return lambda *args, **kwargs: _on_device(method, ("ndarray", name))(self, *args, **kwargs)

    @property
    def T(self):
        return DeviceArray(self._data.T)

    @property
    def base(self):
        """CuPy's is the array that owns the memory. A wrapper made here would not live as long."""
        return None

    @property
    def data(self):
        return SimpleNamespace(ptr=self._data.ctypes.data)

    def __dlpack__(self, **options):
        return self._data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._data.__dlpack_device__()

    def _read(self):
        transfers.append(self.size)
        return self._data

    def get(self):
        return self._read().copy()

    def __getitem__(self, key):
        with _wrapping_indices(_has_array(key)):
            return DeviceArray(self._data[_unwrapped(key)])

    def __setitem__(self, key, value):
        with _wrapping_indices(_has_array(key)):
            places = np.arange(self.size).reshape(self.shape)[_unwrapped(key)]
        assert np.unique(places).size == places.size, "CuPy does not say which write wins."
        self._data[_unwrapped(key)] = _unwrapped(value)

    def __len__(self):
        return len(self._data)

    def __bool__(self):
        return bool(self._read())

    def __int__(self):
        return int(self._read())

    def __float__(self):
        return float(self._read())


def _unwrapped(value, strict=True):
    if type(value) in (list, tuple):
        return type(value)(_unwrapped(item, strict) for item in value)
    if strict and isinstance(value, np.ndarray | Output):
        raise TypeError(f"Unsupported type {type(value)}")
    return value._data if isinstance(value, DeviceArray) else value


def _wrapped(value):
    if hasattr(value, "_fields"):  # CuPy's linalg gives plain tuples
        value = tuple(value)
    if type(value) in (list, tuple):
        return type(value)(map(_wrapped, value))
    return DeviceArray(value) if isinstance(value, np.ndarray | np.generic) else value


def _on_device(function, name=None, strict=True):
    is_ufunc = isinstance(getattr(function, "__self__", function), np.ufunc)

    def call(*args, **kwargs):
        if is_ufunc and any(type(arg) in (list, tuple) for arg in args):
            raise TypeError("Unsupported type <class 'list'>")
        if MISSING_KEYWORDS & kwargs.keys():
            raise TypeError(f"CuPy lacks one of {sorted(kwargs)}.")
        kwargs = {key: _unwrapped(value, strict) for key, value in kwargs.items()}
        calls.update([(*name, len(args), frozenset(kwargs))] if name else [])
        with _wrapping_indices(function.__name__ in WRAP_INDICES):
            return _wrapped(function(*_unwrapped(args, strict), **kwargs))

    return call


def _add_at(array, indices, values):
    if array.dtype.kind != "f" and array.dtype.itemsize < 4:
        raise TypeError(f"add.at does not support {array.dtype}")
    _on_device(np.add.at)(array, indices, values)


def _lookup(name):
    if name in MISSING or name.startswith("_"):
        raise AttributeError(name)
    return _on_device(getattr(np, name), ("cupy", name), strict=name not in TAKE_HOST_VALUES)


def _modules(device_count):
    cupy, special = ModuleType("cupy"), ModuleType("cupyx.scipy.special")
    cupy.__getattr__ = _lookup
    cupy.ndarray = DeviceArray
    cupy.asnumpy = lambda array: array.get() if type(array) is DeviceArray else np.array(array)
    cupy.add = _on_device(np.add)
    cupy.add.at = _add_at
    strided = _on_device(np.lib.stride_tricks.as_strided, ("cupy", "lib.stride_tricks.as_strided"))
    cupy.lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=strided))
    cupy.linalg = ModuleType("cupy.linalg")
    for name in ("norm", "solve", "inv", "pinv", "det", "slogdet", "cholesky", "eigh", "svd", "qr"):
        setattr(cupy.linalg, name, _on_device(getattr(np.linalg, name), ("cupy", f"linalg.{name}")))
    cupy.cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=device_count))
    for name in ("erf", "erfinv", "gammaln", "ndtr", "ndtri", "log_ndtr"):
        setattr(special, name, _on_device(from_scipy(f"special.{name}")))
    return {module.__name__: module for module in (cupy, special)}


@contextmanager
def replacing(modules):
    """Make these modules the ones that are imported; None stands for one that is missing."""
    before = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    get_backend.cache_clear()
    try:
        yield modules["cupy"]
    finally:
        for name in modules:
            del sys.modules[name]
        sys.modules.update(before)
        get_backend.cache_clear()


def installed(device_count=lambda: 1):
    """In a `with` block, the "cupy" backend is the stand-in."""
    return replacing(_modules(device_count))
