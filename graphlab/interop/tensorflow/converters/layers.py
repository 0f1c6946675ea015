"""Convolution, pooling, normalisation and losses."""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.common.formulas import rank
from graphlab.interop.tensorflow.converters.arithmetic import same_dtype
from graphlab.interop.tensorflow.converters.shapes import broadcast_to
from graphlab.interop.tensorflow.node import TfNode, converts
from graphlab.ops.math.reductions import count


def channels_last(node: TfNode) -> bool:
    last = ("NHWC", "NDHWC", "CHANNELS_LAST")
    return node.choice("data_format", *last, "NCHW", "NCDHW", "CHANNELS_FIRST") in last


def _in_space(node: TfNode, what: str, values: Any, axes: int, neutral: Any = 1) -> tuple[Any, ...]:
    """TensorFlow gives a setting for every axis, the batch's and the channels' too."""
    if len(values) != axes + 2:
        raise ValueError(f"its {what} must have {axes + 2} entries, not {values}")
    batch, *rest = values
    channel = rest.pop(-1 if channels_last(node) else 0)
    if batch != neutral or channel != neutral:
        raise CannotRun(f"its {what} {values} reach across the batch or the channels")
    return tuple(rest)


def _sliding(node: TfNode, axes: int, strides: Any = None) -> dict[str, Any]:
    """The settings that convolution and pooling share."""
    node.attr("padding", "s")
    padding: Any = node.choice("padding", "SAME", "VALID", "EXPLICIT")
    if padding == "EXPLICIT":
        flat = node.attr("explicit_paddings", "list i")
        padding = _in_space(
            node, "paddings", [*zip(flat[::2], flat[1::2], strict=True)], axes, (0, 0)
        )
    dilations = node.attr("dilations", "list i", ()) or (1,) * (axes + 2)
    return {
        "stride": _in_space(node, "strides", strides or node.attr("strides", "list i"), axes),
        "padding": {"SAME": "same_upper", "VALID": 0}.get(padding, padding),
        "dilation": _in_space(node, "dilations", dilations, axes),
        "channels_last": channels_last(node),
    }


def _filter(node: TfNode, x: Output, weight: Output) -> tuple[Tensor, dict[str, Any]]:
    """The weight as our convolution takes it, and that one's settings."""
    axes = rank(weight) - 2 if node.type == "Conv" else 3 if "3D" in node.type else 2
    if x.shape is not None and len(x.shape) != axes + 2:
        raise CannotRun("it has several batch axes")
    settings = _sliding(node, axes)
    channels = x.shape and x.shape[-1 if settings["channels_last"] else 1]
    sizes: Any = weight.shape or (None,) * (axes + 2)
    if node.type.startswith("Depthwise"):
        if None in sizes:
            raise CannotRun("the shape of its filter is unknown")
        weight = ops.reshape(weight, (*sizes[:-2], 1, sizes[-2] * sizes[-1]))
        settings["groups"] = sizes[-2]
    elif channels and sizes[-2]:
        settings["groups"] = max(channels // sizes[-2], 1)
    else:
        settings["groups"] = node.attr("groups", "i", 1)
    if not settings["channels_last"]:  # TensorFlow's filter is laid out one way for both
        weight = ops.transpose(weight, (axes + 1, axes, *range(axes)))
    return weight, settings


@converts("Conv Conv2D Conv3D DepthwiseConv2dNative", "Conv")
def conv(node: TfNode, x: Output, weight: Output) -> Tensor:
    weight, settings = _filter(node, *same_dtype(x, weight))
    return ops.conv(x, weight, **settings)


@converts("Conv2DBackpropInput Conv3DBackpropInputV2", "ConvInputGrad")
@converts("DepthwiseConv2dNativeBackpropInput", "ConvInputGrad")
def conv_transpose(node: TfNode, shape: Output, weight: Output, x: Output) -> Tensor:
    if shape.shape == (2,):
        raise CannotRun("it gives the sizes of space alone")
    like = broadcast_to(node, np.zeros((), x.dtype), shape)
    weight, settings = _filter(node, like, weight)
    return ops.conv_input_grad(x, weight, like, **settings)


@converts("MaxPool MaxPool3D", "MaxPool")
@converts("AvgPool AvgPool3D", "AvgPool")
def pool(node: TfNode, x: Output) -> Tensor:
    axes = 3 if "3D" in node.type else 2
    window = _in_space(node, "ksize", node.attr("ksize", "list i"), axes)
    if node.type.startswith("Max"):
        return ops.max_pool(x, window, **_sliding(node, axes))
    return ops.avg_pool(x, window, **_sliding(node, axes), count_padding=False)


@converts("MaxPoolV2", "MaxPool")
def max_pool_v2(node: TfNode, x: Output, ksize: Output, strides: Output) -> Tensor:
    window = _in_space(node, "ksize", node.fixed(ksize, "window"), 2)
    return ops.max_pool(x, window, **_sliding(node, 2, node.fixed(strides, "stride")))


@converts("BiasAdd", "Add")
def bias_add(node: TfNode, a: Output, b: Output) -> Tensor:
    same_dtype(a, b)
    return a + (b if channels_last(node) else ops.on_axis(b, a, 1))


_STATISTICS = "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"


@converts("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "BatchNorm", _STATISTICS)
def fused_batch_norm(
    node: TfNode, x: Output, scale: Output, offset: Output, mean: Output, variance: Output
) -> Tensor:
    """TensorFlow sends gradients only from y, and none to the mean and the variance."""
    axis, epsilon = -1 if channels_last(node) else 1, node.attr("epsilon", "f", 1e-4)
    if not node.attr("is_training", "b", True):
        used = running = [ops.stop_gradient(mean), ops.stop_gradient(variance)]
        y = ops.batch_norm(x, scale, offset, used[0], used[1], axis, epsilon)
    else:
        y = ops.batch_norm(x, scale, offset, axis=axis, epsilon=epsilon)
        axes = 5 if "D" in node.attr("data_format", "s", "") else len(x.shape or "NHWC")
        others = [other for other in range(axes) if other != axis % axes]
        data = ops.to_dtype(ops.stop_gradient(x), scale.dtype)
        used, n = [ops.mean(data, others), ops.var(data, others)], count(data, others)
        running = [used[0], used[1] * (n / ops.maximum(n - 1, 1))]
        if (share := node.attr("exponential_avg_factor", "f", 1.0)) != 1:
            pairs = zip(running, map(ops.stop_gradient, (mean, variance)), strict=True)
            running = [share * new + (1 - share) * old for new, old in pairs]
    spare = [node.graph.constant(np.zeros((), scale.dtype))] if node.type.endswith("V3") else []
    return ops.to_dtype(y, x.dtype), *running, *used, *spare


@converts("BatchNormWithGlobalNormalization", "BatchNorm")
def global_batch_norm(
    node: TfNode, x: Output, mean: Output, variance: Output, offset: Output, scale: Output
) -> Tensor:
    factor = scale if node.attr("scale_after_normalization", "b") else np.ones((), x.dtype)
    return ops.batch_norm(x, factor, offset, mean, variance, -1, node.attr("variance_epsilon", "f"))


@converts("LRN")
def local_response_norm(node: TfNode, x: Output) -> Tensor:
    radius = node.attr("depth_radius", "i", 5)
    total = ops.avg_pool(ops.square(x), 2 * radius + 1, 1, radius) * (2 * radius + 1)
    scale = node.attr("bias", "f", 1.0) + node.attr("alpha", "f", 1.0) * total
    return x * scale ** -node.attr("beta", "f", 0.5)


@converts("SoftmaxCrossEntropyWithLogits", "CrossEntropy", "loss backprop")
def cross_entropy(node: TfNode, a: Output, b: Output) -> Tensor:
    if a.shape != b.shape:  # either may be one row for all
        both = ops.stop_gradient(a + b)
        a, b = (ops.broadcast_like(x, both) for x in (a, b))
    loss = ops.cross_entropy(a, b, "none", "tensorflow")
    return loss, ops.softmax(a) - ops.stop_gradient(b)


@converts("SparseSoftmaxCrossEntropyWithLogits", "CrossEntropy", "loss backprop")
def sparse_cross_entropy(node: TfNode, x: Output, labels: Output) -> Tensor:
    loss = ops.cross_entropy(x, labels, "none", "tensorflow")
    return loss, ops.softmax(x) - ops.dynamic_one_hot(labels, ops.count(x, -1), sizes=x.shape)
