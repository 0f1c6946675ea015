"""Batch and layer normalisation: (x − mean) / √(variance + epsilon) × scale + bias."""

from collections.abc import Callable
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import GraphError, ShapeError
from graphlab.core.spec import Attribute, Formulas, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.core.traits import Trait
from graphlab.ops.array.shaping import check_axes, check_broadcasts_to
from graphlab.ops.framework.define import Op, builtin, endpoint, functions
from graphlab.ops.framework.formulas import by_channel
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.framework.summing import summing_kernel
from graphlab.ops.math.reductions import count
from graphlab.ops.nn.channels import check_per_channel, layer_dtype, on_axis, widened

EPSILON = Attribute("epsilon", "float", 1e-5, description="Added to the variance.")
_UNIT = "u = (x - mean(x, {0})) / σ; σ = sqrt(var(x, {0}) + epsilon)"


def _normalized(x: Array, scale: Array, bias: Array, axis: Any, epsilon: float) -> Array:
    if x.size == 0:
        return x
    mean = summing_kernel("mean")
    centred = x - mean(x, axis, keepdims=True)
    variance = mean(xp.square(centred), axis, keepdims=True)
    return centred * (1 / xp.sqrt(variance + epsilon)) * scale + bias


def _wide(x: Tensor) -> Tensor:
    """In float16 a variance overflows early."""
    return ops.cast(x, "float32") if x.dtype == "float16" else x


def _standardized(x: Tensor, mean: Callable[[Tensor], Tensor], epsilon: float) -> Tensor:
    """x with mean 0 and variance 1, and the factor that did it."""
    centred = x - mean(x)
    factor = 1 / ops.sqrt(mean(ops.square(centred)) + epsilon)
    return centred * factor, factor


def _batch_norm(
    x: Array, scale: Array, bias: Array, statistics: list[Array], axis: int, epsilon: float
) -> Array:
    x, *per_channel = widened(x, scale, bias, *statistics)
    scale, bias, *statistics = (on_axis(values, x, axis) for values in per_channel)
    if not statistics:
        others = tuple(other for other in range(x.ndim) if other != axis % x.ndim)
        return _normalized(x, scale, bias, others, epsilon)
    mean, variance = statistics
    return (x - mean) * (scale / xp.sqrt(variance + epsilon)) + bias


def _infer_batch_norm(
    x: TensorType, scale: TensorType, bias: TensorType, statistics: Any, axis: int, epsilon: float
) -> TensorType:
    channels = None if x.shape is None else x.shape[normalize_axis_index(axis, len(x.shape))]
    if len(statistics) not in (0, 2):
        raise ShapeError("the statistics are a mean and a variance, or nothing")
    names = ("scale", "bias", "mean", "variance")
    for name, values in zip(names, (scale, bias, *statistics), strict=False):
        check_per_channel(name, values, channels)
    return TensorType(layer_dtype(x, scale, bias, *statistics), x.shape)


def _batch_norm_formula(op: Op) -> Formulas:
    def total(formula: str, receiver: Array) -> str:
        return by_channel(formula, op.x, receiver, op.axis)

    if op.statistics:
        mean, variance = op.statistics
        spread = "σ = sqrt(statistics_1 + epsilon)"
        unit = f"u = (x - statistics_0) / σ; {spread}"
        to_x = f"grad * scale / σ; {spread}"
        to_statistics = [
            f"-{total('grad * scale / σ', mean)}; {spread}",
            f"-{total('grad * scale * u / (2 * σ**2)', variance)}; {unit}",
        ]
    else:
        axes = tuple(i for i in range(op.x.ndim) if i != op.axis % op.x.ndim)
        unit, to_statistics = _UNIT.format(axes), []
        to_x = f"scale / σ * (grad - mean(grad, {axes}) - u * mean(grad * u, {axes})); {unit}"
    return to_x, f"{total('grad * u', op.scale)}; {unit}", total("grad", op.bias), to_statistics


@builtin(
    "BatchNorm",
    "Each channel of x, brought to mean 0 and variance 1, then scaled and shifted.",
    inputs=(
        "x",
        Port("scale", description="One number per channel, or one for all."),
        Port("bias", description="Likewise."),
        Port("statistics", iterable=True, description="Mean and variance, or none for x's own."),
    ),
    forward=_batch_norm,
    infer=_infer_batch_norm,
    optional=[Attribute("axis", "int", 1, description="The axis of the channels."), EPSILON],
    traits=[Trait.NORM_LAYER],
    fix="Give the norm a larger epsilon.",
    formula=_batch_norm_formula,
    samples=[
        sample(floats(3, 2, 2), floats(2), floats(2)),
        sample(floats(4, 2), axis=-1, epsilon=0.1),
        sample(floats(2, 2, 3), floats(3), floats(3), floats(3), floats(3, low=0.5), axis=2),
    ],
)
def batch_norm_grad(op: Op, grad: Tensor) -> Tensor:
    x, grad = _wide(op.x), _wide(grad)
    scale = ops.on_axis(ops.to_dtype(op.scale, grad.dtype), x, op.axis)

    def total(tensor: Tensor) -> Tensor:
        return ops.sum_like(tensor, scale)

    if op.statistics:
        mean, variance = (ops.on_axis(_wide(given), x, op.axis) for given in op.statistics)
        factor = 1 / ops.sqrt(variance + op.epsilon)
        to_scale, to_bias = total(grad * (x - mean)) * factor, total(grad)
        slope = scale * factor
        to_x, to_statistics = grad * slope, [-to_bias * slope, -to_scale * slope * factor / 2]
    else:
        n = ops.divide(count(x, None), count(x, op.axis))
        unit, factor = _standardized(x, lambda tensor: total(tensor) / n, op.epsilon)
        to_scale, to_bias = total(grad * unit), total(grad)
        to_x, to_statistics = (grad - to_bias / n - unit * (to_scale / n)) * (scale * factor), []
    sent = zip([to_scale, to_bias, *to_statistics], op.inputs[1:], strict=True)
    to_scale, to_bias, *to_statistics = (ops.sum_like(ops.ravel(g), like) for g, like in sent)
    return to_x, to_scale, to_bias, to_statistics


def _infer_layer_norm(
    x: TensorType, scale: TensorType, bias: TensorType, axis: Any, epsilon: float
) -> TensorType:
    check_axes(x, axis)
    check_broadcasts_to(scale.shape, x.shape)
    check_broadcasts_to(bias.shape, x.shape)
    return TensorType(layer_dtype(x, scale, bias), x.shape)


_LAYER_NORM_FORMULA = (
    f"(g - mean(g, axis) - u * mean(g * u, axis)) / σ; g = grad * scale; {_UNIT.format('axis')}",
    f"grad * u; {_UNIT.format('axis')}",
    "grad",
)


@builtin(
    "LayerNorm",
    "x, brought to mean 0 and variance 1 along some axes, then scaled and shifted.",
    inputs=(
        "x",
        Port("scale", description="It is broadcast against x.", default=1.0),
        Port("bias", description="Likewise.", default=0.0),
    ),
    forward=lambda *arrays, **attrs: _normalized(*widened(*arrays), **attrs),
    infer=_infer_layer_norm,
    broadcast_shape=lambda _, output: output,
    optional=[Attribute("axis", "int or ints", -1, description="The axes to normalise."), EPSILON],
    traits=[Trait.NORM_LAYER],
    fix="Give the norm a larger epsilon.",
    formula=_LAYER_NORM_FORMULA,
    samples=[
        sample(floats(2, 4), floats(4), floats(4)),
        sample(floats(2, 2, 3), floats(2, 1), axis=(1, 2), epsilon=0.1),
        sample(floats(0, 3)),
    ],
)
def layer_norm_grad(op: Op, grad: Tensor) -> Tensor:
    def mean(tensor: Tensor) -> Tensor:
        return ops.mean(tensor, op.axis, keepdims=True)

    grad = _wide(grad)
    unit, factor = _standardized(_wide(op.x), mean, op.epsilon)
    scaled = grad * ops.to_dtype(op.scale, grad.dtype)
    return (scaled - mean(scaled) - unit * mean(scaled * unit)) * factor, grad * unit, grad


_batch_node = functions["batch_norm"]


@endpoint("batch_norm")
def batch_norm(
    x: Any,
    scale: Any = 1.0,
    bias: Any = 0.0,
    mean: Any = None,
    variance: Any = None,
    axis: int = 1,
    epsilon: float = 1e-5,
    *,
    name: str | None = None,
) -> Tensor:
    """Each channel of x, normalised by the mean and variance given, or else by the batch's own."""
    if (mean is None) != (variance is None):
        raise GraphError("batch_norm takes both a mean and a variance, or neither.")
    statistics = [] if mean is None else [mean, variance]
    return _batch_node(x, scale, bias, statistics, axis, epsilon, name=name)
