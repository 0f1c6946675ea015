"""Convolution and its transpose."""

from typing import Any

from graphlab import ops
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import Array, Dims, Tensor, TensorType, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, builtin, helper
from graphlab.ops.framework.formulas import by_channel
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.nn.channels import check_per_channel, layer_dtype, sum_per_channel, widened
from graphlab.ops.nn.conv_kernels import channels_first, convolve, to_input, to_weight, with_bias
from graphlab.ops.nn.windows import (
    CHANNELS_LAST,
    DILATION,
    PADDING,
    paddings,
    per_axis,
    slides,
    stops,
)

STRIDE = Attribute("stride", "int or ints", 1, description="The window's step.")
GROUPS = Attribute("groups", "int", 1, description="Into how many separate sets channels fall.")
SETTINGS = (STRIDE, PADDING, DILATION, GROUPS, CHANNELS_LAST)
DATA = Port("x", description="(batch, in, *space), or with channels_last (batch, *space, in).")
BIAS = Port("bias", description="One number per channel of y, or one for all.", default=0.0)


def _sizes(x: TensorType, weight: TensorType, groups: int, channels_last: bool) -> Any:
    """As `channels_first`, checked; None if neither rank is known."""
    ranks = {len(shape) for shape in (x.shape, weight.shape) if shape is not None}
    if len(ranks) > 1 or min(ranks, default=3) < 3:
        raise ShapeError("x and weight need one rank: two axes, and one more per axis of space")
    if groups < 1:
        raise ShapeError(f"groups must be at least 1, not {groups}")
    if not ranks:
        return None
    unknown = (None,) * ranks.pop()
    data, filters = channels_first(x.shape or unknown, weight.shape or unknown, channels_last)
    if (filters[0] or 0) % groups:
        raise ShapeError(f"{filters[0]} channels do not fall into {groups} equal groups")
    return data, filters


def _laid_out(batch: Any, channels: Any, space: Dims, channels_last: bool) -> Dims:
    return (batch, *space, channels) if channels_last else (batch, channels, *space)


def _infer_conv(
    x: TensorType, weight: TensorType, bias: TensorType, groups: int, **how: Any
) -> TensorType:
    channels_last = how.pop("channels_last")
    dtype, sizes = layer_dtype(x, weight, bias), _sizes(x, weight, groups, channels_last)
    if sizes is None:
        return TensorType(dtype, None)
    (batch, channels, *space), (out, each, *window) = sizes
    if each is not None and not shapes_fit((channels,), (each * groups,)):
        raise ShapeError(f"x has {channels} channels, but the weight is for {each * groups}")
    check_per_channel("bias", bias, out)
    places = stops(slides(tuple(space), tuple(window), **how))
    return TensorType(dtype, _laid_out(batch, out, places, channels_last))


def settings_of(op: Op) -> dict[str, Any]:
    return {setting.name: op.attrs[setting.name] for setting in SETTINGS}


def _bias_formula(op: Op) -> str:
    return by_channel("grad", op.y, op.bias, -1 if op.channels_last else 1)


@builtin(
    "Conv",
    "The weight, slid over x: Σ window × weight + bias at each place, with the weight not flipped.",
    inputs=(
        DATA,
        Port("weight", description="(out, in / groups, *window), or (*window, in / groups, out)."),
        BIAS,
    ),
    forward=convolve,
    infer=_infer_conv,
    optional=SETTINGS,
    traits=[Trait.MATRIX_PRODUCT],
    formula=lambda op: ("spread(grad, weight)", "windowed(grad, x)", _bias_formula(op)),
    samples=[
        sample(floats(2, 2, 4), floats(3, 2, 2), floats(3)),
        sample(floats(1, 2, 3, 4), floats(2, 1, 2, 2), 0.0, (1, 2), [(1, 0), (-1, 2)], (2, 1), 2),
        sample(floats(1, 4, 2), floats(3, 2, 1), 0.5, 2, "same_upper", channels_last=True),
        sample(floats(0, 1, 3), floats(1, 1, 2), padding="same_lower"),
    ],
)
def conv_grad(op: Op, grad: Tensor) -> Tensor:
    return (
        ops.conv_input_grad(grad, op.weight, op.x, **settings_of(op)),
        ops.conv_weight_grad(op.x, grad, op.weight, **settings_of(op)),
        sum_per_channel(grad, op.bias, -1 if op.channels_last else 1),
    )


def _infer_to_input(y: TensorType, weight: TensorType, like: TensorType, **how: Any) -> TensorType:
    wanted = _infer_conv(like, weight, TensorType(y.dtype, ()), **how).shape
    if not shapes_fit(y.shape, wanted):
        raise ShapeError(f"the convolution's result has shape {wanted}, not {y.shape}")
    return TensorType(layer_dtype(y, weight), like.shape)


@helper(
    "ConvInputGrad",
    "The gradient of a convolution's input, which has the shape of `like`, from its result's.",
    inputs=("result", "weight", "like"),
    forward=lambda result, weight, like, **how: to_input(result, weight, like.shape, **how),
    infer=_infer_to_input,
    optional=SETTINGS,
    formula=("conv(grad, weight)", "windowed(result, grad)", None),
    samples=[sample(floats(2, 2, 2), floats(2, 1, 3), floats(2, 1, 4), 2, 1)],
)
def conv_input_grad_grad(op: Op, grad: Tensor) -> Tensor:
    for_weight = ops.conv_weight_grad(grad, op.result, op.weight, **op.attrs)
    return ops.conv(grad, op.weight, **op.attrs), for_weight, None


@helper(
    "ConvWeightGrad",
    "The gradient of a convolution's weight, which has the shape of `like`, from its result's.",
    inputs=("x", "result", "like"),
    forward=to_weight,
    infer=lambda x, result, like, **_: (layer_dtype(x, result), like.shape),
    optional=SETTINGS,
    formula=("spread(result, grad)", "conv(x, grad)", None),
    samples=[sample(floats(2, 1, 4), floats(2, 2, 2), floats(2, 1, 3), 2, 1)],
)
def conv_weight_grad_grad(op: Op, grad: Tensor) -> Tensor:
    to_x = ops.conv_input_grad(op.result, grad, op.x, **op.attrs)
    return to_x, ops.conv(op.x, grad, **op.attrs), None


def transposed_settings(output_padding: Any, rank: int | None, **settings: Any) -> dict[str, Any]:
    """The settings of the convolution whose transpose this is."""
    padding = settings["padding"]
    if not any(output_padding if isinstance(output_padding, tuple) else [output_padding]):
        return settings
    if isinstance(padding, str):
        raise ShapeError(f"padding={padding!r} leaves no room for output_padding")
    if rank is None:
        raise ShapeError("with output_padding it needs the rank of x or of the weight")
    extras = per_axis(output_padding, rank, "output_padding", least=0)
    pairs: Any = zip(paddings(padding, rank), extras, strict=True)
    return {**settings, "padding": tuple((a, b - extra) for (a, b), extra in pairs)}


def _infer_transposed(x: TensorType, weight: TensorType, bias: TensorType, **attrs: Any) -> Any:
    groups, last = attrs["groups"], attrs["channels_last"]
    dtype, sizes = layer_dtype(x, weight, bias), _sizes(x, weight, groups, last)
    if sizes is None:
        return TensorType(dtype, None)
    (batch, channels, *space), (wanted, each, *window) = sizes
    if not shapes_fit((channels,), (wanted,)):
        raise ShapeError(f"x has {channels} channels, but the weight is for {wanted}")
    check_per_channel("bias", bias, each and each * groups)
    rank, grown = len(space), list[int | None]()
    steps = (per_axis(attrs[name], rank, name) for name in ("stride", "dilation"))
    pads: Any = paddings(transposed_settings(rank=rank, **attrs)["padding"], rank)
    for n, k, stride, dilation, pad in zip(space, window, *steps, pads, strict=True):
        if n is None or k is None or isinstance(pad, str):
            grown.append(n and k and n * stride)
        elif (size := (n - 1) * stride + (k - 1) * dilation + 1 - sum(pad)) < 1:
            raise ShapeError("the padding leaves nothing of the result")
        else:
            grown.append(size)
    return TensorType(dtype, _laid_out(batch, each and each * groups, tuple(grown), last))


def _conv_transpose(x: Array, weight: Array, bias: Array, **attrs: Any) -> Array:
    x, weight, bias = arrays = widened(x, weight, bias)
    shape = _infer_transposed(*(TensorType(a.dtype, a.shape) for a in arrays), **attrs).shape
    y = to_input(x, weight, shape, **transposed_settings(rank=x.ndim - 2, **attrs))
    return with_bias(y, bias, attrs["channels_last"])


@builtin(
    "ConvTranspose",
    "The transpose of a convolution with these settings: each element of x spreads over a window. "
    "Here padding cuts the result short.",
    inputs=(
        DATA,
        Port("weight", description="(in, out / groups, *window), or (*window, out / groups, in)."),
        BIAS,
    ),
    forward=_conv_transpose,
    infer=_infer_transposed,
    optional=[
        *SETTINGS,
        Attribute("output_padding", "int or ints", 0, description="Added to the end of each axis."),
    ],
    traits=[Trait.MATRIX_PRODUCT],
    formula=lambda op: ("conv(grad, weight)", "windowed(x, grad)", _bias_formula(op)),
    samples=[
        sample(floats(2, 2, 3), floats(2, 3, 2), floats(3)),
        sample(floats(1, 2, 2, 2), floats(2, 1, 2, 2), 0.0, 2, (1, 0), 1, 2, output_padding=(1, 0)),
        sample(floats(1, 2, 2), floats(3, 1, 2), 0.5, 2, "same_upper", channels_last=True),
    ],
)
def conv_transpose_grad(op: Op, grad: Tensor) -> Tensor:
    settings = transposed_settings(rank=_rank(op), **op.attrs)
    return (
        ops.conv(grad, op.weight, **settings),
        ops.conv_weight_grad(grad, op.x, op.weight, **settings),
        sum_per_channel(grad, op.bias, -1 if op.channels_last else 1),
    )


def _rank(op: Op) -> int | None:
    """How many axes of space there are, if anything says so."""
    if isinstance(op.output_padding, tuple):
        return len(op.output_padding)
    return None if op.y.shape is None else len(op.y.shape) - 2
