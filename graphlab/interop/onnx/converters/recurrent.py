"""RNN, GRU and LSTM, as loops over their formulas. So a rule for Tanh or Sigmoid reaches them."""

from collections.abc import Callable, Iterator
from typing import Any

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.common.converters import CannotRun, one_of
from graphlab.interop.common.formulas import size
from graphlab.interop.onnx.converters.control import repeat
from graphlab.interop.onnx.converters.reductions import reversed_steps
from graphlab.interop.onnx.node import OnnxNode, converts

Activation = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    # Each with the defaults for the alpha and the beta that it takes.
    "relu": (ops.relu, ()),
    "tanh": (ops.tanh, ()),
    "sigmoid": (ops.sigmoid, ()),
    "softsign": (ops.softsign, ()),
    "softplus": (ops.softplus, ()),
    "elu": (ops.elu, (1.0,)),
    "leakyrelu": (ops.leaky_relu, (0.01,)),
    "thresholdedrelu": (lambda x, alpha: ops.where(x > alpha, x, 0), (1.0,)),
    "hardsigmoid": (ops.hard_sigmoid, (0.2, 0.5)),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "scaledtanh": (lambda x, alpha, beta: alpha * ops.tanh(beta * x), (1.0, 1.0)),
}
_DEFAULTS = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}


def _activation(name: str, given: list[Iterator[float]]) -> Activation:
    if name.lower() not in _ACTIVATIONS:
        raise CannotRun(f"one of its activations is {name!r}")
    function, defaults = _ACTIVATIONS[name.lower()]
    settings = [next(rest, default) for rest, default in zip(given, defaults, strict=False)]
    return lambda x: function(x, *settings)


class _Cell:
    """One direction's step. `x` has been through the input weights already."""

    def __init__(self, r: Tensor, bias: Any, peepholes: Any, clip: Any, functions: Any) -> None:
        self.r, self.bias, self.peepholes, self.functions = r, bias, peepholes, functions
        self.clipped: Activation = lambda x: x if clip is None else ops.clip(x, -clip, clip)

    def rnn(self, x: Tensor, h: Tensor) -> list[Tensor]:
        (f,) = self.functions
        return [f(self.clipped(x + ops.linear(h, self.r, self.bias)))]

    def gru(self, x: Tensor, h: Tensor, linear_before_reset: int) -> list[Tensor]:
        f, g = self.functions
        x_z, x_r, x_h = ops.split(x, 3, -1)
        h_z, h_r, h_h = ops.split(ops.linear(h, self.r, self.bias), 3, -1)
        update, reset = f(self.clipped(x_z + h_z)), f(self.clipped(x_r + h_r))
        if linear_before_reset:
            h_h = reset * h_h
        else:
            h_h = ops.split(ops.linear(reset * h, self.r, self.bias), 3, -1)[2]
        return [(1 - update) * g(self.clipped(x_h + h_h)) + update * h]

    def lstm(self, x: Tensor, h: Tensor, c: Tensor, input_forget: int) -> list[Tensor]:
        f, g, last = self.functions
        gates = ops.split(x + ops.linear(h, self.r, self.bias), 4, -1)

        def gate(place: int, c: Tensor) -> Tensor:
            peep = self.peepholes
            return f(self.clipped(gates[place] if peep is None else gates[place] + peep[place] * c))

        keep = gate(0, c)
        c = (1 - keep if input_forget else gate(2, c)) * c + keep * g(self.clipped(gates[3]))
        return [gate(1, c) * last(c), c]


@converts("RNN GRU LSTM")
def recurrent(
    node: OnnxNode,
    x: Output,
    w: Output,
    r: Output,
    b: Any = None,
    lengths: Any = None,
    first_h: Any = None,
    first_c: Any = None,
    peepholes: Any = None,
    *,
    direction: str,
    activations: Any = None,
    activation_alpha: Any = (),
    activation_beta: Any = (),
    clip: float | None = None,
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> Any:
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    backwards, count = ways[one_of("direction", direction, *ways)], len(_DEFAULTS[node.type])
    given = [iter(activation_alpha), iter(activation_beta)]
    functions = [_activation(name, given) for name in activations or _DEFAULTS[node.type] * 2]
    if len(functions) < count * len(backwards):
        raise FormatError(f"it needs {count} activations for each direction")
    firsts = [first_h, first_c] if node.type == "LSTM" else [first_h]
    if one_of("layout", layout, 0, 1):
        x = ops.swapaxes(x, 0, 1)
        firsts = [None if first is None else ops.swapaxes(first, 0, 1) for first in firsts]
    setting = {"RNN": [], "GRU": [linear_before_reset], "LSTM": [input_forget]}[node.type]
    results = []
    for way, is_backward in enumerate(backwards):
        b_w, b_r = (None, None) if b is None else ops.split(b[way], 2)
        peep = None if peepholes is None else ops.split(peepholes[way], 3)
        cell = _Cell(r[way], b_r, peep, clip, functions[way * count : (way + 1) * count])
        shape = [size(x, 1), hidden_size or size(r, 2)]
        known = [n if isinstance(n, int) else None for n in shape]
        zeros = ops.dynamic_broadcast(node.graph.constant(0, x.dtype), ops.stack(shape), known)
        state = [zeros if first is None else first[way] for first in firsts]
        steps = ops.linear(x, w[way], b_w)
        formula = getattr(cell, node.type.lower())
        results.append(_run(node, formula, setting, steps, state, lengths, is_backward))
    y, *lasts = zip(*results, strict=True)
    if layout:
        return ops.swapaxes(ops.stack(y, 2), 0, 1), *(ops.stack(last, 1) for last in lasts)
    return ops.stack(y, 1), *(ops.stack(last) for last in lasts)


def _run(
    node: OnnxNode,
    formula: Any,
    setting: Any,
    x: Output,
    state: Any,
    lengths: Any,
    is_backward: bool,
) -> list[Tensor]:
    """Every step's h, and then the last state. Past a sequence's length, h is 0."""

    def in_order(steps: Output) -> Tensor:
        if not is_backward:
            return steps
        return ops.flip(steps, 0) if lengths is None else reversed_steps(steps, lengths, 0)

    def step(i: Tensor, before: list[Tensor]) -> Any:
        after = formula(ops.gather(x, i), *before, *setting)
        if lengths is None:
            return after, after[:1]
        is_on = ops.expand_dims(i < lengths, 1)
        kept = [ops.where(is_on, new, old) for new, old in zip(after, before, strict=True)]
        return kept, [ops.where(is_on, after[0], 0)]

    x = in_order(x)
    last, (y,) = repeat(node, step, state, size(x, 0))
    if lengths is not None:  # as in ONNX Runtime, a sequence of no steps ends in zeros
        last = [ops.where(ops.expand_dims(lengths > 0, 1), end, 0) for end in last]
    return [in_order(y), *last]
