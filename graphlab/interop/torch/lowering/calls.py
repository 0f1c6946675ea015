"""Functions that PyTorch takes apart into reshapes and products, kept as they were written."""

import math
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.torch.lowering.table import Result, whole_call


@whole_call(functional.linear)
def linear(y: Result, input: Output, weight: Output, bias: Any = None) -> Tensor:
    return ops.linear(input, weight, bias)


@whole_call(torch.matmul, torch.Tensor.matmul, torch.Tensor.__matmul__)
def matmul(y: Result, input: Output, other: Output) -> Tensor:
    return ops.matmul(input, other)


@whole_call(torch.einsum)
def einsum(y: Result, equation: Any, *operands: Any) -> Tensor:
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    return ops.einsum(equation.replace(" ", ""), *operands) if isinstance(equation, str) else None


@whole_call(torch.Tensor.__rtruediv__)
def divided_by(y: Result, x: Output, number: Any) -> Tensor:
    return None if isinstance(number, Output) else ops.divide(number, y.cast(x))


@whole_call(torch.Tensor.__getitem__)
def getitem(y: Result, x: Output, key: Any) -> Tensor:
    """With slices and whole numbers only. For the rest, PyTorch's rules are not NumPy's."""
    for part in key if isinstance(key, tuple) else [key]:
        numbers = (part.start, part.stop, part.step) if isinstance(part, slice) else [part]
        if not all(n is None or n is ... or type(n) is int for n in numbers):
            return None
    return x if x.shape == y.shape else x[key]


@whole_call(functional.one_hot)
def one_hot(y: Result, tensor: Output, num_classes: int = -1) -> Tensor:
    """PyTorch checks the labels in a way that would tie the graph to their range."""
    if num_classes < 0:
        return None
    zeros = y.recorder.raw.graph.constant(np.zeros(y.shape, y.dtype))
    return ops.scatter_elements(zeros, ops.expand_dims(tensor, -1), 1, -1)


@whole_call(torch.tensor, torch.as_tensor, torch.asarray, torch.Tensor.new_tensor)
def from_list(y: Result, values: Any) -> Tensor:
    """A list of tensors loses its gradients here, which is a bug worth seeing."""

    def joined(value: Any) -> Tensor:
        if isinstance(value, list | tuple):
            return ops.stack([joined(item) for item in value])
        if not isinstance(value, Output):
            return np.asarray(value, y.dtype)
        return y.cast(value if value.shape == () else ops.reshape(value, ()))

    return ops.stop_gradient(joined(values))


@whole_call(functional.scaled_dot_product_attention)
def attention(
    y: Result,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """In steps, so that the weights can be seen and Softmax given another rule."""
    noise, given = y.recorder.noise, query.dtype
    if dropout_p and noise is None:
        return None
    if given == np.float16:  # PyTorch's kernels work in float32
        query, key, value = (ops.cast(x, "float32") for x in (query, key, value))
    if enable_gqa:
        key, value = (_for_each_head(x, query.shape[-3]) for x in (key, value))
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    scores = query @ ops.matrix_transpose(key) * scale
    if noise is None:  # PyTorch's fused kernel never made the scores, which we keep three times
        y.recorder.samples.spent += 3 * 2 * math.prod(scores.shape) * scores.dtype.itemsize
        if not y.recorder.opens_fused_ops:
            return None
    mask = np.tri(*scores.shape[-2:], dtype=np.bool_) if is_causal else attn_mask
    if is_causal and attn_mask is not None:
        return None
    weights = ops.softmax(scores) if mask is None else _masked_softmax(y, scores, mask)
    if dropout_p and noise is not None:
        weights = weights * ops.to_dtype(y.recorder.operand(noise), weights.dtype)
    return ops.to_dtype(weights @ value, given)


def _for_each_head(x: Any, heads: int) -> Tensor:
    return x if x.shape[-3] == heads else ops.repeat(x, heads // x.shape[-3], -3)


def _masked_softmax(y: Result, scores: Output, mask: Any) -> Tensor:
    """A row that is masked whole gives zeros, and gets no NaN back."""
    if isinstance(mask, Output) and (numbers := y.recorder.made_constant(mask)) is not None:
        mask = numbers
    if mask.dtype == bool:
        mask = ops.where(mask, scores.dtype.type(0), scores.dtype.type(-np.inf))
    hidden = ops.all(mask == -np.inf, -1, keepdims=True)
    if not isinstance(hidden, Output) and not hidden.any():
        return ops.softmax(scores + mask)
    return ops.where(hidden, 0, ops.softmax(scores + ops.where(hidden, 0, mask)))
