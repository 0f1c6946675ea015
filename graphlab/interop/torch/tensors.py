"""Tensors as arrays, and back. What NumPy or graphlab lacks is held in another form."""

from typing import NamedTuple

import numpy as np
import torch

from graphlab.backends import current_backend
from graphlab.core.errors import UnsupportedOpError
from graphlab.core.tensor_type import Array, DType, TensorType, is_device_array, on_host
from graphlab.interop.torch import internals
from graphlab.interop.torch.options import current_options

_NAMES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64"
_DTYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES.split()}


class TensorFormat(NamedTuple):
    """What an array does not say of the tensor that it stands for."""

    dtype: torch.dtype
    device: torch.device
    layout: torch.layout
    requires_grad: bool


def format_of(tensor: torch.Tensor) -> TensorFormat:
    return TensorFormat(tensor.dtype, tensor.device, tensor.layout, tensor.requires_grad)


def our_dtype(dtype: torch.dtype) -> DType:
    if dtype in _DTYPES:
        return _DTYPES[dtype]
    if dtype.is_complex:
        return _DTYPES[dtype.to_real()]
    if dtype.is_floating_point:  # bfloat16 and the 8-bit floats
        return np.dtype(np.float32)
    raise UnsupportedOpError(f"graphlab cannot hold a tensor of {dtype}.")


def lacking_dtype(dtype: torch.dtype) -> str | None:
    """The name of a float dtype that NumPy lacks."""
    is_lacking = dtype.is_floating_point and dtype not in _DTYPES
    return str(dtype).removeprefix("torch.") if is_lacking else None


def shape_of(tensor: torch.Tensor) -> tuple[int, ...]:
    return (*tensor.shape, *[2] * tensor.is_complex())


def type_of(tensor: torch.Tensor) -> TensorType:
    return TensorType(our_dtype(tensor.dtype), shape_of(tensor))


def each_once(tensor: torch.Tensor) -> tuple[slice, ...]:
    """The index that drops the repeats: an expanded axis is one element, many times over."""
    return tuple(slice(None if step else 1) for step in tensor.stride())


def conversions(tensor: torch.Tensor) -> list[str]:
    """What happens to this tensor on its way in, said for the user."""
    if tensor.is_meta or tensor.is_nested:
        kind = "is on the meta device, and has no values" if tensor.is_meta else "is nested"
        raise UnsupportedOpError(f"graphlab cannot hold a tensor that {kind}.")
    if internals.has_own_dispatch(tensor):
        raise UnsupportedOpError(f"graphlab cannot hold a {type(tensor).__name__}.")
    our_dtype(tensor.dtype)
    said = []
    if tensor.is_complex():
        said.append("Complex tensors are held with a last axis for the real and imaginary parts.")
    if tensor.layout is not torch.strided:
        said.append("Sparse tensors are held as dense ones.")
    if not (tensor.is_cpu or (tensor.is_cuda and current_options.get().backend == "cupy")):
        said.append(f"Tensors on {tensor.device.type} were copied to main memory.")
    return said


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor in the form in which we hold it. Autograd follows this."""
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    tensor = tensor if tensor.dtype in _DTYPES else tensor.float()
    return tensor if tensor.is_cuda and current_backend().on_device else tensor.cpu()


def in_format(tensor: torch.Tensor, form: TensorFormat) -> torch.Tensor:
    """The inverse of `plain`. Autograd follows this."""
    if form.dtype.is_complex:
        tensor = torch.complex(*tensor.unbind(-1))
    tensor = tensor.to(form.device, form.dtype)
    return tensor if form.layout is torch.strided else tensor.to_sparse(layout=form.layout)


def as_array(tensor: torch.Tensor) -> Array:
    """The tensor's numbers on the current backend, in its own memory where that can be."""
    tensor = plain(tensor.detach()).resolve_neg()
    if current_backend().on_device:
        return current_backend().asarray(tensor)
    # After .numpy() a tensor can never be resized again, and this may be the user's.
    return np.from_dlpack(tensor) if tensor.data_ptr() else tensor.clone().numpy()


def as_tensor(array: Array) -> torch.Tensor:
    """A copy of an array, where that is."""
    if is_device_array(array) and array.size:
        return torch.from_dlpack(array.copy())  # type: ignore[attr-defined]
    tensor = torch.from_numpy(np.array(on_host(array), order="C"))
    return tensor if tensor.numel() else tensor.new_empty(tensor.shape)  # with the usual strides


def size_in_bytes(tensor: torch.Tensor) -> int:
    return tensor.numel() * (1 + tensor.is_complex()) * our_dtype(tensor.dtype).itemsize
