"""graphlab's ops as PyTorch expressions. A rule is traced, and then written in these."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from graphlab.core.errors import UnsupportedOpError
from graphlab.core.graph import upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import is_float, on_host
from graphlab.core.traits import Trait
from graphlab.ops.array.index_key import INPUT

_F = "torch.nn.functional"
_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Atan2 Ceil Cos Cosh Erf Erfc Exp Exp2 Expm1
Floor Hypot IsFinite IsInf IsNan Log Log10 Log1p Log2 LogAddExp Maximum Minimum Reciprocal Relu
Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh Trunc"""
_OPERATORS = {
    **{"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "Pow": "**", "Mod": "%", "FloorDiv": "//"},
    **{"Equal": "==", "NotEqual": "!=", "Less": "<", "LessEqual": "<=", "Greater": ">"},
    **{"GreaterEqual": ">=", "BitwiseAnd": "&", "BitwiseOr": "|", "BitwiseXor": "^", "MatMul": "@"},
}
_TEMPLATES = {
    **{name: f"torch.{name.lower()}({{all}})" for name in _SAME_NAME.split()},
    **{
        name: f"{_F}.{name.lower()}({{0}})"
        for name in ["Relu6", "Selu", "Silu", "Mish", "Softsign", "HardSwish"]
    },
    **{
        f"Logical{name}": f"torch.logical_{name.lower()}({{all}})"
        for name in ("And", "Or", "Xor", "Not")
    },
    **{
        name: f"{{0}}.{name.lower()}({{axes}}, keepdim={{keepdims}})"
        for name in ["Sum", "Mean", "Any", "All", "LogSumExp"]
    },
    **dict.fromkeys(("Identity", "Copy", "CheckContribution", "EnsureShape"), "{0}"),
    "Neg": "(-{0})",
    "Invert": "(~{0})",
    "Cbrt": "({0}.sign() * {0}.abs() ** (1 / 3))",
    "StopGradient": "{0}.detach()",
    "Where": "torch.where({all})",
    "Clip": "torch.clamp({all})",
    "Round": "torch.round({0}, decimals={decimals})",
    "LeakyRelu": f"{_F}.leaky_relu({{0}}, {{negative_slope}})",
    "Elu": f"{_F}.elu({{0}}, {{alpha}})",
    "Softplus": f"{_F}.softplus({{0}}, threshold=50)",
    "HardSigmoid": "({0} * {alpha} + {beta}).clamp(0, 1)",
    "Max": "{0}.amax({axes}, keepdim={keepdims})",
    "Min": "{0}.amin({axes}, keepdim={keepdims})",
    "Var": "{0}.var({axes}, correction={ddof}, keepdim={keepdims})",
    "Std": "{0}.std({axes}, correction={ddof}, keepdim={keepdims})",
    "Norm": "torch.linalg.vector_norm({0}, {ord}, {axes}, {keepdims})",
    "ArgMax": "{0}.argmax({axis}, {keepdims})",
    "ArgMin": "{0}.argmin({axis}, {keepdims})",
    "Softmax": "{0}.softmax({axis})",
    "LogSoftmax": "{0}.log_softmax({axis})",
    "Flip": "{0}.flip({axes})",
    "Reshape": "{0}.reshape({shape})",
    "ReshapeLike": "{0}.reshape({1}.shape)",
    "Squeeze": "{0}.squeeze({axes})",
    "SwapAxes": "{0}.transpose({axis1}, {axis2})",
    "BroadcastTo": "{0}.expand({shape})",
    "BroadcastLike": "{0}.expand({1}.shape)",
    "Concat": "torch.cat([{all}], {axis})",
    "Stack": "torch.stack([{all}], {axis})",
    "Einsum": "torch.einsum({subscripts}, {all})",
    "GatherElements": "{0}.gather({axis}, {1} % {0}.shape[{axis}])",
    "PyTorchsRule": "default({0}, {slot})",
}
_TAKE_NUMBERS = {*_OPERATORS, "Clip"}


def _indexing(node: Operation, args: list[str]) -> str | None:
    rest, parts = iter(args[1:]), []
    for part in node.attrs["key"]:
        if isinstance(part, np.ndarray) or (isinstance(part, slice) and (part.step or 1) < 0):
            return None
        if isinstance(part, slice):
            parts.append(
                ":".join("" if n is None else str(n) for n in (part.start, part.stop, part.step))
            )
        else:
            parts.append(next(rest) if part == INPUT else "..." if part is ... else repr(part))
    return f"{args[0]}[{', '.join(parts) or '()'}]"


def _expanding(node: Operation, args: list[str]) -> str:
    axes = sorted(
        axis % node.outputs[0].ndim for axis in np.atleast_1d(node.attrs["axis"]).tolist()
    )
    return args[0] + "".join(f".unsqueeze({axis})" for axis in axes)


def _splitting(node: Operation, args: list[str]) -> str:
    sections = np.asarray(node.attrs["indices_or_sections"]).tolist()
    return f"{args[0]}.tensor_split({sections}, {node.attrs['axis']})"


def _counting(node: Operation, args: list[str]) -> str:
    axes = np.atleast_1d(_axes(node)).tolist()
    return f"torch.tensor({' * '.join(f'{args[0]}.shape[{axis}]' for axis in axes) or 1})"


def _permuting(node: Operation, args: list[str]) -> str:
    axes = node.attrs["axes"]
    return f"{args[0]}.permute({tuple(range(node.inputs[0].ndim)[::-1] if axes is None else axes)})"


def _likelihood(node: Operation, args: list[str]) -> str:
    ignored = -100 if node.attrs["ignored"] is None else node.attrs["ignored"]
    settings = f"ignore_index={ignored}, reduction={node.attrs['reduction']!r}"
    return f"{_F}.nll_loss({args[0]}, {args[1]}, {settings})"


def _accumulating(node: Operation, args: list[str]) -> str:
    axis = node.attrs["axis"]
    return f"{args[0]}.flatten().cumsum(0)" if axis is None else f"{args[0]}.cumsum({axis})"


def _unbroadcasting(node: Operation, args: list[str]) -> str | None:
    given, wanted = ((x.shape or ())[::-1] for x in node.inputs)
    shrinks = all(n in (1, m) for m, n in zip_longest(given, wanted, fillvalue=1))
    return (
        f"{args[0]}.sum_to_size({args[1]}.shape)" if shrinks and len(given) >= len(wanted) else None
    )


def _gelu(node: Operation, args: list[str]) -> str:
    is_exact = node.attrs["approximate"] in (False, None, "none")
    return f"{_F}.gelu({args[0]}, approximate={'none' if is_exact else 'tanh'!r})"


_WRITERS: dict[str, Callable[[Operation, list[str]], str | None]] = {
    "GetItem": _indexing,
    "ExpandDims": _expanding,
    "Split": _splitting,
    "Size": _counting,
    "Transpose": _permuting,
    "NllLoss": _likelihood,
    "Gelu": _gelu,
    "Cumsum": _accumulating,
    "SumLike": _unbroadcasting,
    "Linear": lambda node, args: f"({args[0]} @ {args[1]}.T + {args[2]})",
}


def _axes(node: Operation) -> Any:
    axis = node.attrs.get("axis")
    return (
        tuple(range(node.inputs[0].ndim or 0))
        if axis is None
        else tuple(np.atleast_1d(axis).tolist())
    )


def number_of(tensor: Output) -> Any:
    """A constant's one number, or None."""
    is_number = tensor.operation.definition is CONST and tensor.shape == ()
    return on_host(tensor.graph.stored[tensor]).item() if is_number else None


def _literal(number: Any) -> str:
    if isinstance(number, float) and not math.isfinite(number):
        return f'float("{number}")'
    return f"({number!r})" if number < 0 else repr(number)


def expression(
    node: Operation, names: Mapping[Output, str], dtype_of: Callable[[Output], str]
) -> str:
    """It may use the variable `device`. Constant numbers need no name."""
    result = node.outputs[0]
    has_tensor = any(number_of(x) is None for x in node.inputs)
    takes_numbers = has_tensor and node.type in _TAKE_NUMBERS and not node.is_a("MatMul")
    args = []
    for slot, x in enumerate(node.inputs):
        number, is_condition = number_of(x), node.is_a("Where") and not slot
        like = (
            result if node.definition.elementwise and is_float(result) and not is_condition else x
        )
        if number is None:
            # PyTorch would compute with integers in float32, and refuses to subtract a mask.
            is_left = node.is_a("Mul", "Cast") and any(
                is_float(y) and y in names for y in node.inputs
            )
            is_cast = is_float(like) and not is_float(x) and not is_left
            args.append(f"{names[x]}.to({dtype_of(like)})" if is_cast else names[x])
        elif takes_numbers and (slot or not node.is_a("Clip")):
            args.append(_literal(number))
        else:
            args.append(f"torch.tensor({_literal(number)}, dtype={dtype_of(like)}, device=device)")
    text = None
    if not node.definition.builtin:
        pass
    elif node.is_a("Cast"):
        text = f"{names.get(node.inputs[0], args[0])}.to({dtype_of(result)})"
    elif node.type in _OPERATORS:
        text = f"({args[0]} {_OPERATORS[node.type]} {args[1]})"
    elif node.type in _WRITERS:
        text = _WRITERS[node.type](node, args)
    elif node.is_a("Clip") and len({number_of(x) is None for x in node.inputs[1:]}) > 1:
        text = f"{args[0]}.clamp(min={args[1]}).clamp(max={args[2]})"
    elif node.type in _TEMPLATES and (
        not node.is_a(Trait.SOFTMAX) or isinstance(node.attrs["axis"], int)
    ):
        settings = {name: _setting(value) for name, value in node.attrs.items()}
        text = _TEMPLATES[node.type].format(
            *args, **settings | {"all": ", ".join(args), "axes": _axes(node)}
        )
    if text is None:
        raise UnsupportedOpError(f"graphlab cannot write {node.type} in PyTorch.")
    return text.replace(", decimals=0)", ")")


def _setting(value: Any) -> str:
    return _literal(value) if isinstance(value, float) else repr(value)


def statements(
    results: Sequence[Output | None], given: Mapping[Output, str], dtype_of: Callable[[Output], str]
) -> tuple[list[str], list[str], dict[str, Output]]:
    """Lines of code, an expression for each result, and the constant arrays that those name."""
    wanted = [y for y in results if y is not None]
    nodes = upstream([y.operation for y in wanted if y not in given], given.__contains__)
    uses = Counter([*wanted, *(x for node in nodes for x in node.inputs)])
    names, lines, arrays = dict(given), list[str](), dict[str, Output]()
    for node in nodes:
        y = node.outputs[0]
        if node.is_leaf and number_of(y) is None:
            names[y] = f"constant_{len(arrays)}"
            arrays[names[y]] = y
        elif not node.is_leaf:
            text = expression(node, names, dtype_of)
            if uses[y] > 1 or len(text) > 60 or node.outputs[1:] or node.is_a("Cbrt"):
                lines.append(f"t{len(lines)} = {unbracketed(text)}")
                text = f"t{len(lines) - 1}"
            several = not node.definition.spec.one_output
            names.update((x, f"{text}[{x.index}]" if several else text) for x in node.outputs)
    for y in wanted:
        if y not in names:
            names[y] = f"torch.tensor({_literal(number_of(y))}, dtype={dtype_of(y)}, device=device)"
    return lines, ["None" if y is None else unbracketed(names[y]) for y in results], arrays


def unbracketed(text: str) -> str:
    return ast.unparse(ast.parse(text))
