"""Random but valid nodes: each function gives an op type, its inputs and its settings."""

import numpy as np

DRAWS = []


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def floats(self, *shape, low=-2, high=2):
        return self.rng.uniform(low, high, shape).astype("float32")

    def ints(self, low, high, *shape):
        return self.rng.integers(low, high + 1, shape)

    def list(self, low, high, count):
        return self.ints(low, high, count).tolist()

    def of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flag(self):
        return self.of(0, 1)

    def tensor(self, rank=3):
        return self.floats(*self.list(2, 4, rank))

    def axes(self, rank, count=None):
        chosen = self.rng.permutation(rank)[: count or self.ints(1, rank)]
        return [int(axis) - rank * self.flag() for axis in chosen]


def draw(function):
    DRAWS.append(function)
    return function


@draw
def whole_numbers(d):
    a, b = d.ints(-9, 9, 3, 4), d.ints(1, 4, 4) * d.of(-1, 1)
    op, settings = d.of(("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1}), ("Max", {}))
    return op, [a.astype("int32"), b.astype("int32")], settings


@draw
def divide(d):
    return "Div", [d.floats(3, 4), d.floats(4, low=0.5)], {}


@draw
def fmod(d):
    return "Mod", [d.floats(3, 4) * 4, d.floats(4)], {"fmod": 1}


@draw
def power(d):
    return "Pow", [d.floats(3, low=0.5), d.of(d.ints(-2, 3, 3), d.floats(2, 1))], {}


@draw
def activation(d):
    op = d.of("Elu", "Celu", "LeakyRelu", "HardSigmoid", "Selu", "ThresholdedRelu")
    return op, [d.tensor()], {"alpha": 0.7, "opset": d.of(12, 21)}


@draw
def selu(d):
    return "Selu", [d.tensor()], {}


@draw
def clip(d):
    bounds = d.of({"min": -0.5}, {"max": 0.5}, {"min": -1.0, "max": 0.2})
    if d.flag():
        return "Clip", [d.tensor()], {"opset": 9, **bounds}
    given = [np.float32(bounds[key]) if key in bounds else None for key in ("min", "max")]
    return "Clip", [d.tensor(), *given], {}


@draw
def gemm(d):
    c = d.of(None, d.floats(3), d.floats(3, 1), d.floats(3, 3), d.floats())
    settings = {"transA": d.flag(), "transB": d.flag(), "alpha": d.of(1.0, 0.5)}
    return "Gemm", [d.floats(3, 3), d.floats(3, 3), c], {**settings, "beta": d.of(1.0, 2.0)}


@draw
def reduce(d):
    op = "Reduce" + d.of("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare")
    if d.flag():
        return op, [d.tensor()], {"opset": 11, "axes": d.axes(3), "keepdims": d.flag()}
    return op, [d.tensor(), d.axes(3)], {"keepdims": d.flag()}


@draw
def reduce_integers(d):
    op = "Reduce" + d.of("Sum", "Mean", "Prod", "L1", "Max")
    return op, [d.ints(-4, 4, 3, 3).astype("int32"), d.axes(2)], {"keepdims": d.flag()}


@draw
def softmax(d):
    op = d.of("Softmax", "LogSoftmax", "Hardmax")
    return op, [d.tensor()], {"axis": d.axes(3)[0], "opset": d.of(11, 13)}


@draw
def arg_max(d):
    settings = {"axis": d.axes(2)[0], "keepdims": d.flag(), "select_last_index": d.flag()}
    return d.of("ArgMax", "ArgMin"), [d.ints(0, 2, 3, 4).astype("float32")], settings


@draw
def cumsum(d):
    settings = {"exclusive": d.flag(), "reverse": d.flag()}
    return "CumSum", [d.tensor(), d.axes(3)[0]], settings


@draw
def top_k(d):
    return "TopK", [d.tensor(), [2]], {"axis": d.axes(3)[0], "largest": d.flag(), "outputs": 2}


@draw
def reshape(d):
    return "Reshape", [d.floats(2, 3, 4), d.of([0, -1], [0, 0, 2, 2], [-1, 0, 2], [24])], {}


@draw
def flatten(d):
    return "Flatten", [d.tensor()], {"axis": int(d.ints(-3, 3))}


@draw
def unsqueeze(d):
    if d.flag():
        return "Unsqueeze", [d.tensor(2), d.axes(4, 2)], {}
    return "Squeeze", [d.floats(1, 3, 1), d.of([0], [-1], [2, 0])], {}


@draw
def expand(d):
    return "Expand", [d.floats(3, 1), d.of([1], [2, 1, 4], [3, 2], [1, 1, 1])], {}


@draw
def tile(d):
    return "Tile", [d.tensor(), d.ints(1, 3, 3)], {}


@draw
def split(d):
    x, common = d.floats(2, 7), {"outputs": 3, "axis": d.of(1, -1)}
    return d.of(
        ("Split", [x], {**common, "num_outputs": 3}),
        ("Split", [x, [2, 0, 5]], common),
        ("Split", [x], {**common, "split": [1, 2, 4], "opset": 11}),
    )


@draw
def slice_(d):
    axes = d.axes(3)
    starts, ends = d.ints(-6, 6, 2, len(axes))
    if d.flag():
        return "Slice", [d.tensor(), starts, ends, axes, [d.of(-2, -1, 1, 2) for _ in axes]], {}
    settings = {"starts": starts.tolist(), "ends": ends.tolist(), "axes": [a % 3 for a in axes]}
    return "Slice", [d.tensor()], {**settings, "opset": 9}


@draw
def pad(d):
    x, mode, axes = d.floats(4, 5, 4), d.of("constant", "edge", "reflect"), d.axes(3)
    if d.flag():
        pads = d.ints(-1 if mode == "constant" else 0, 2, 2 * len(axes))
        return "Pad", [x, pads, d.floats(), axes], {"mode": mode}
    return "Pad", [x], {"mode": mode, "pads": d.list(0, 2, 6), "value": 1.5, "opset": 9}


@draw
def depth_and_space(d):
    if d.flag():
        return "SpaceToDepth", [d.floats(2, 2, 4, 6)], {"blocksize": 2}
    return "DepthToSpace", [d.floats(2, 8, 2, 3)], {"blocksize": 2, "mode": d.of("DCR", "CRD")}


@draw
def trilu(d):
    return "Trilu", [d.tensor(), d.ints(-2, 2)], {"upper": d.flag()}


@draw
def one_hot(d):
    return "OneHot", [d.ints(-5, 5, 2, 3), 4, d.floats(2)], {"axis": d.axes(3)[0]}


@draw
def gather(d):
    op = d.of("Gather", "GatherElements")
    return op, [d.floats(3, 3), d.ints(-3, 2, 2, 3)], {"axis": d.axes(2)[0]}


@draw
def scatter(d):
    settings = {"reduction": d.of("add", "mul", "max", "min")}
    if d.flag():
        return "ScatterND", [d.floats(3, 2), d.ints(-3, 2, 4, 1), d.floats(4, 2)], settings
    inputs = [d.floats(3, 3), d.ints(-3, 2, 3, 2), d.floats(3, 2)]
    return "ScatterElements", inputs, {**settings, "axis": d.axes(2)[0]}


@draw
def reverse_sequence(d):
    time = d.flag()
    inputs = [d.floats(3, 3, 2), d.ints(1, 3, 3)]
    return "ReverseSequence", inputs, {"time_axis": time, "batch_axis": 1 - time}


def _window(d, rank, dilated=True):
    settings = {"strides": d.list(1, 3, rank), "kernel_shape": d.list(2, 3, rank)}
    if d.flag():
        return {**settings, "auto_pad": d.of("SAME_UPPER", "SAME_LOWER", "VALID")}
    gaps = {"dilations": d.list(1, 2, rank)} if dilated else {}
    return {**settings, **gaps, "pads": d.list(0, 1, 2 * rank)}


@draw
def conv(d):
    rank, group = d.of(1, 2, 3), d.of(1, 2)
    settings = {**_window(d, rank), "group": group}
    weight = d.floats(4, 2, *settings["kernel_shape"])
    return "Conv", [d.floats(2, 2 * group, *d.list(5, 7, rank)), weight, d.floats(4)], settings


@draw
def conv_transpose(d):
    rank, group = d.of(1, 2), d.of(1, 2)
    settings = {**_window(d, rank), "group": group, "strides": d.list(1, 2, rank)}
    x, weight = d.floats(2, 2, *[4] * rank), d.floats(2, 3, *settings["kernel_shape"])
    if "pads" in settings:
        settings["output_padding"] = [step - 1 for step in settings["strides"]]
    elif settings["auto_pad"] != "VALID" and d.flag():
        settings |= {"output_shape": [3 * step + 1 for step in settings["strides"]], "vary": False}
    return "ConvTranspose", [x, weight, d.floats(3 * group)], settings


def _pooled(d, dilated=True):
    rank = d.of(1, 2, 3)
    settings = _window(d, rank, dilated)
    settings["strides"] = d.list(1, 2, rank)
    return [d.floats(2, 2, *d.list(5, 7, rank))], settings


@draw
def max_pool(d):
    inputs, settings = _pooled(d)
    settings["ceil_mode"] = int("pads" in settings and d.flag())
    return "MaxPool", inputs, {**settings, "outputs": 2, "storage_order": d.flag()}


@draw
def average_pool(d):
    inputs, settings = _pooled(d, dilated=False)
    settings["ceil_mode"] = int("pads" in settings and d.flag())
    return "AveragePool", inputs, {**settings, "count_include_pad": d.flag()}


@draw
def lp_pool(d):
    inputs, settings = _pooled(d)
    return "LpPool", inputs, {**settings, "p": d.of(1, 2, 3)}


@draw
def global_pool(d):
    return "Global" + d.of("AveragePool", "MaxPool", "LpPool"), [d.tensor(d.of(3, 4))], {}


@draw
def normalization(d):
    x, (a, b, c) = d.floats(2, 4, 3, 2), d.floats(3, 4)
    return d.of(
        ("InstanceNormalization", [x, a, b], {}),
        ("BatchNormalization", [x, a, b, c, c**2], {"opset": d.of(9, 15), "epsilon": 0.1}),
        ("LayerNormalization", [x, d.floats(3, 2), d.floats(3, 2)], {"axis": d.of(2, -2)}),
        ("LRN", [x], {"size": 3, "alpha": 0.5}),
        ("LpNormalization", [x], {"axis": d.axes(4)[0], "p": d.of(1, 2)}),
    )


@draw
def loss(d):
    op = d.of("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    settings = {"reduction": d.of("mean", "sum", "none"), **d.of({}, {"ignore_index": 1})}
    weights = d.of([], [d.floats(4, low=0.5)])
    return op, [d.floats(3, 4, 2), d.ints(0, 3, 3, 2), *weights], settings


@draw
def recurrent(d):
    op, gates, states = d.of(("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2))
    direction = d.of("forward", "reverse", "bidirectional")
    ways, units = 1 + (direction == "bidirectional"), 2 * gates
    inputs = [d.floats(4, 3, 5), d.floats(ways, units, 5) / 2, d.floats(ways, units, 2) / 2]
    optional = [d.floats(ways, 2 * units), d.ints(0, 4, 3).astype("int32")]
    optional += [*d.floats(states, ways, 3, 2), *[d.floats(ways, 6)] * (op == "LSTM")]
    settings = {"direction": direction, "hidden_size": 2, "outputs": 1 + states}
    settings |= {"GRU": {"linear_before_reset": d.flag()}, "LSTM": {"input_forget": d.flag()}}.get(
        op, {}
    )
    return op, [*inputs, *(d.of(x, None) for x in optional)], settings | d.of({}, {"clip": 1.0})


@draw
def resize(d):
    x, mode = d.floats(2, 2, *d.list(3, 7, 2)), d.of("nearest", "linear", "cubic")
    how = d.of("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    settings = {"mode": mode, "coordinate_transformation_mode": how}
    if mode == "nearest":
        settings["nearest_mode"] = d.of("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    elif mode == "cubic":
        settings |= {"exclude_outside": d.flag(), "cubic_coeff_a": d.of(-0.5, -0.75)}
    if d.flag():
        return "Resize", [x, None, None, [2, 2, *d.list(1, 9, 2)]], settings
    scales = np.float32([1, 1, d.of(0.5, 0.6, 0.7, 2), d.of(1.5, 1.7, 3)])
    return "Resize", [x, None, scales], settings


@draw
def old_resize(d):
    op, opset, scale = d.of(("Upsample", 9, 1.5), ("Resize", 10, 2), ("Resize", 10, 0.6))
    inputs = [d.floats(1, 2, 5, 4), np.float32([1, 1, scale, 2.5])]
    return op, inputs, {"mode": d.of("nearest", "linear"), "opset": opset}


@draw
def grid_sample(d):
    settings = {"mode": d.of("nearest", "linear", "cubic"), "align_corners": d.flag()}
    settings["padding_mode"] = d.of("zeros", "border", "reflection")
    return "GridSample", [d.floats(2, 2, 4, 5), d.floats(2, 3, 2, 2)], settings


@draw
def quantize(d):
    scale, zero = d.floats(3, low=0.01, high=0.1), d.ints(-9, 9, 3).astype("int8")
    if d.flag():
        return "QuantizeLinear", [d.floats(3, 3), scale, zero], {"axis": d.axes(2)[0]}
    x = d.ints(-128, 127, 3, 3).astype("int8")
    return "DequantizeLinear", [x, scale, zero], {"axis": d.axes(2)[0]}


@draw
def matmul_integer(d):
    a, b = d.ints(0, 255, 2, 2, 3).astype("uint8"), d.ints(0, 255, 3, 4).astype("uint8")
    return "MatMulInteger", [a, b, np.uint8(7), d.of(np.uint8(9), b[0])], {}
