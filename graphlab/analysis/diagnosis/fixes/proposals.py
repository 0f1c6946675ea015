"""The changes that are worth trying for a finding, the most fitting first."""

import ast
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphlab import ops
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import Finding
from graphlab.analysis.diagnosis.fixes.lines import Expression, Line, matched, parts_of_tree
from graphlab.analysis.diagnosis.fixes.rewriting import Edit, Site
from graphlab.analysis.diagnosis.loss_input import TAKES_LOGS
from graphlab.backends import xp
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import is_float
from graphlab.core.traits import Trait
from graphlab.explain.summary import function_of
from graphlab.ops.framework.elementwise import UNIT

Rewording = Callable[[Line, Expression], tuple[ast.expr, str] | None]


class Proposal(NamedTuple):
    description: str
    node: Operation
    edit: Edit
    reword: Rewording | None = None
    types: tuple[str, ...] = ()
    """What the expression may be called, beside the node's own type."""


def proposals_for(evidence: Evidence, finding: Finding, is_torch: bool) -> Iterator[Proposal]:
    node = finding.node
    if node.is_leaf:
        return
    if finding.kind.startswith("non-finite") or finding.kind == "exploding":
        yield from _stable_forms(node, is_torch)
        yield from _guards(evidence, node, is_torch)
    if finding.kind.startswith("non-finite"):
        yield from _of_empty_and_equal(evidence, node, is_torch)
    elif finding.kind == "broadcast":
        yield from _lined_up(node)
    elif finding.kind == "loss-input":
        yield from _without_softmax(node, finding.fix == TAKES_LOGS)
    elif finding.kind == "disconnected" and node.is_a("StopGradient"):
        edit, reword = (
            (lambda site: site.inputs[0]),
            (lambda line, x: (x.tree, line.atom(x.operands[0]))),
        )
        yield Proposal("Leave the detach out.", node, edit, reword)


class _Form(NamedTuple):
    pattern: Any
    name: str
    build: Callable[..., Any]
    in_torch: str
    in_numpy: str


_EXP, _SOFTPLUS = ("exp", "x"), ("softplus", ops.softplus, "torch.nn.functional.softplus({})")
_SIGMOID = "sigmoid", ops.sigmoid, "torch.sigmoid({})", "gl.ops.sigmoid({})"
_FORMS = (
    _Form(
        ("log", ("softmax", "x")),
        "log_softmax",
        ops.log_softmax,
        "torch.log_softmax({}, {axis})",
        "gl.ops.log_softmax({}, {axis})",
    ),
    _Form(
        ("log", ("sigmoid", "x")),
        "logsigmoid",
        lambda x: -ops.softplus(-x),
        "torch.nn.functional.logsigmoid({})",
        "(-np.logaddexp(0, -{atom}))",
    ),
    _Form(("log", ("add", 1, _EXP)), *_SOFTPLUS, "np.logaddexp(0, {})"),
    _Form(("log1p", _EXP), *_SOFTPLUS, "np.logaddexp(0, {})"),
    _Form(
        ("log", ("sum", _EXP)),
        "logsumexp",
        ops.logsumexp,
        "torch.logsumexp({}, {axis}, {keepdims})",
        "gl.ops.logsumexp({}, {axis}, {keepdims})",
    ),
    _Form(
        ("div", _EXP, ("sum", _EXP)),
        "softmax",
        ops.softmax,
        "torch.softmax({}, {axis})",
        "gl.ops.softmax({}, {axis})",
    ),
    _Form(("div", 1, ("add", 1, ("exp", ("neg", "x")))), *_SIGMOID),
    _Form(("div", _EXP, ("add", 1, _EXP)), *_SIGMOID),
)


def _parts_of_tensor(tensor: Output) -> Any:
    node = tensor.operation
    if node.definition is CONST and tensor.shape == ():
        return float(node.graph.stored[tensor])
    return (node.type.lower(), list(node.inputs)) if node.definition.builtin else None


def _stable_forms(origin: Operation, is_torch: bool) -> Iterator[Proposal]:
    """The formula may end a few nodes after the one that overflows."""
    near = [origin]
    for _ in range(3):
        near = list(
            dict.fromkeys([*near, *(user for node in near for user in node.graph.users(node))])
        )
    for node, form in ((node, form) for node in near for form in _FORMS):
        x = matched(form.pattern, node.outputs[0], _parts_of_tensor, lambda a, b: a is b)
        if x is None:
            continue
        inner = node.inputs[-1].operation.attrs
        settings = {
            name: inner[name] for name in ("axis", "keepdims") if f"{{{name}}}" in form.in_torch
        }
        axes = tuple(range(x.ndim or 0))
        shown = {**settings, "axis": axes if settings.get("axis") is None else settings["axis"]}
        template = form.in_torch if is_torch else form.in_numpy
        edit = partial(_in_stable_form, form, settings)
        reword = partial(_stable_text, form.pattern, template, shown)
        yield Proposal(
            f"Use {form.name}, which is the same formula in a stable form.", node, edit, reword
        )


def _in_stable_form(form: _Form, settings: dict[str, Any], site: Site) -> Any:
    x = matched(form.pattern, site.node.outputs[0], _parts_of_tensor, lambda a, b: a is b)
    return site.rebuilt() if x is None else form.build(site.copies[x], **settings)


def _stable_text(pattern: Any, template: str, settings: Any, line: Line, found: Expression) -> Any:
    x = matched(pattern, found.tree, parts_of_tree, lambda a, b: ast.dump(a) == ast.dump(b))
    return x and (found.tree, template.format(line.text(x), atom=line.atom(x), **settings))


def _on_operand(slot: int, template: str) -> Rewording:
    def reword(line: Line, found: Expression) -> tuple[ast.expr, str] | None:
        if slot >= len(found.operands):
            return None
        operand = found.operands[slot]
        return operand, template.format(line.text(operand), atom=line.atom(operand))

    return reword


def _clamp(node: Operation, slot: int, low: Any, high: Any, is_torch: bool) -> Proposal:
    def edit(site: Site) -> Output:
        return site.rebuilt({slot: ops.clip(site.inputs[slot], low, high)})

    bounds = ", ".join(
        f"{name}={x!r}" for name, x in (("min", low), ("max", high)) if x is not None
    )
    template = f"{{atom}}.clamp({bounds})" if is_torch else f"np.clip({{}}, {low!r}, {high!r})"
    what = "divisor" if slot and node.is_a("Div") else f"input of {function_of(node)}"
    where = (
        f"between {low!r} and {high!r}"
        if None not in (low, high)
        else f"at most {high!r}"
        if low is None
        else f"at least {low!r}"
    )
    return Proposal(f"Keep the {what} {where}.", node, edit, _on_operand(slot, template))


def _guards(evidence: Evidence, node: Operation, is_torch: bool) -> Iterator[Proposal]:
    """Each makes an input safe before the op sees it."""
    values = [evidence.values[x] for x in node.inputs]
    dtype = node.outputs[0].dtype if is_float(node.outputs[0]) else np.dtype("float32")
    is_half, library = dtype == np.float16, "torch" if is_torch else "np"
    smalls = (1e-3, 1e-2) if is_half else (1e-12, 1e-6, 1e-3)
    for slot, x in enumerate(values):
        if not is_float(x) or evidence.is_finite(x) or x.size == 1:
            continue
        if not bool((xp.isnan(x) | xp.isposinf(x)).any()):
            yield _clamp(node, slot, -6e4 if is_half else -1e9, None, is_torch)
        cleaned = f"{library}.where({library}.isfinite({{0}}), {{0}}, 0)"
        edit = partial(_replacing, slot, lambda x: ~ops.isfinite(x), 0)
        said = f"Put 0 for each NaN and inf of {node.inputs[slot].label}, before it is used."
        yield Proposal(said, node, edit, _on_operand(slot, cleaned), _LOSSES)
    if node.is_a("Div", "Reciprocal"):
        slot = len(values) - 1
        if values[slot].size and float(values[slot].min()) >= 0:
            is_count = bool((values[slot] == xp.round(values[slot])).all()) and values[slot].any()
            is_count = is_count and node.inputs[slot] not in evidence.gradients
            yield from (
                _clamp(node, slot, x, None, is_torch) for x in (*[1] * bool(is_count), *smalls)
            )
        ones = f"{library}.where({{atom}} == 0, 1, {{0}})"
        edit = partial(_replacing, slot, lambda x: x == 0, 1)
        yield Proposal("Divide by 1 where the divisor is 0.", node, edit, _on_operand(slot, ones))
    elif node.is_a(Trait.EXPONENTIAL):
        for high in (10,) if is_half else (80, 40, 20):
            yield _clamp(node, 0, -high if node.is_a("Sinh", "Cosh") else None, high, is_torch)
    elif node.definition.domain == UNIT:
        for small in smalls[not is_half :]:
            yield _clamp(node, 0, small - 1, 1 - small, is_torch)
    elif node.definition.elementwise and (node.definition.domain or node.definition.singular):
        edge = node.definition.domain[0] if node.definition.domain else 0
        edge = 0 if node.is_a("Pow") or abs(edge) < 0.5 else -1 if edge < 0 else 1
        for small in smalls[bool(edge) and not is_half :]:
            yield _clamp(node, 0, edge + small, None, is_torch)


_LOSSES = ("mseloss", "l1loss", "smoothl1loss", "huberloss", "binarycrossentropywithlogits")


def _replacing(slot: int, where: Callable[[Any], Any], number: int, site: Site) -> Output:
    x = site.inputs[slot]
    return site.rebuilt({slot: ops.where(where(x), x.dtype.type(number), x)})


def _with_keyword(keyword: str, wrapper: str = "{}") -> Rewording:
    def reword(line: Line, found: Expression) -> tuple[ast.expr, str] | None:
        text, taken = line.text(found.tree), {x.arg for x in found.keywords}
        if not taken.isdisjoint({"correction", "unbiased", "ddof", "reduction", "weight", None}):
            return None
        head = text[:-1].rstrip().removesuffix(",")
        call = f"{head}{'' if head.endswith('(') else ', '}{keyword})"
        return found.tree, wrapper.format(call, *map(line.atom, found.operands))

    return reword


def _of_empty_and_equal(evidence: Evidence, node: Operation, is_torch: bool) -> Iterator[Proposal]:
    x = evidence.values[node.inputs[0]]
    if node.is_a("Mean") and not x.size and node.attrs["axis"] is None:
        count = "{atom}.numel()" if is_torch else "{atom}.size"

        def reword(line: Line, found: Expression) -> tuple[ast.expr, str]:
            return found.tree, f"({{atom}}.sum() / max({count}, 1))".format(
                atom=line.atom(found.operands[0])
            )

        said = "Divide the sum by a count of at least 1."
        yield Proposal(said, node, lambda site: ops.sum(site.inputs[0]), reword)
    if node.is_a("NllLoss") and node.attrs["reduction"] == "mean":
        ignored = node.attrs["ignored"]

        def edit(site: Site) -> Any:
            total = site.rebuilt(reduction="sum")
            return total / ops.cast(ops.maximum(ops.sum(site.inputs[1] != ignored), 1), total.dtype)

        text = _with_keyword(
            'reduction="sum"', f"({{0}} / ({{2}} != {ignored}).sum().clamp(min=1))"
        )
        yield Proposal("Divide the summed loss by a count of at least 1.", node, edit, text)
    if node.is_a("Var", "Std") and node.attrs["ddof"]:
        keyword = "correction=0" if is_torch else "ddof=0"
        said = "Use no correction, so that one number has a spread of 0."
        yield Proposal(said, node, lambda site: site.rebuilt(ddof=0), _with_keyword(keyword))
    if node.type.endswith(("Eigh", "Svd")) and x.ndim > 1 and x.shape[-1] == x.shape[-2]:
        for size in (1e-6, 1e-4):
            shift = xp.asarray(np.diag(size * np.arange(x.shape[-1])).astype(x.dtype))
            text = _on_operand(
                0, f"{{0}} + {size} * torch.arange({{atom}}.shape[-1]).to({{atom}}).diag()"
            )
            said = "Add a different small number to each element of the diagonal."
            yield Proposal(said, node, partial(_shifted, shift), text, ("svd",))


def _shifted(shift: Any, site: Site) -> Output:
    return site.rebuilt({0: site.inputs[0] + shift})


def _as_given(x: Output) -> Output:
    """Before a loss function has broadcast it."""
    return x.operation.inputs[0] if x.operation.is_a("BroadcastTo") else x


def _lined_up(node: Operation) -> Iterator[Proposal]:
    if len(node.inputs) != 2:
        return
    shapes = [_as_given(x).shape or () for x in node.inputs]
    longer = int(len(shapes[1]) > len(shapes[0]))
    other, ones = (
        shapes[1 - longer],
        [i - len(shapes[longer]) for i, n in enumerate(shapes[longer]) if n == 1],
    )
    options = [(1 - longer, (*other, 1), "{atom}[..., None]")]  # which has lost its last axis
    if len(ones) == 1 and len({math.prod(n or 0 for n in shape) for shape in shapes}) == 1:
        options = [(longer, other, f"{{atom}}.squeeze({ones[0]})")] * (
            len(shapes[longer]) > len(other)
        )
    for slot, shape, template in options:

        def edit(site: Site, slot: int = slot, shape: Any = shape) -> Output:
            given = [site.copies[_as_given(x)] for x in site.node.inputs]
            return site.rebuilt({1 - slot: given[1 - slot], slot: ops.reshape(given[slot], shape)})

        said = f"Give {_as_given(node.inputs[slot]).label} the shape {shape}."
        yield Proposal(said, node, edit, _on_operand(slot, template), _LOSSES)


def _without_softmax(node: Operation, takes_logs: bool) -> Iterator[Proposal]:
    def in_logs(line: Line, found: Expression) -> tuple[ast.expr, str] | None:
        function = getattr(found.tree, "func", None)
        is_named = isinstance(function, ast.Attribute) and function.attr == "softmax"
        return (function, f"{line.atom(function.value)}.log_softmax") if is_named else None  # type: ignore[union-attr, return-value]

    if takes_logs and node.is_a("Softmax"):
        edit = lambda site: ops.log_softmax(site.inputs[0], node.attrs["axis"])  # noqa: E731
        yield Proposal("Use log_softmax.", node, edit, in_logs)
    elif node.is_a("Softmax", "Sigmoid"):
        reword = lambda line, found: (found.tree, line.atom(found.operands[0]))  # noqa: E731
        yield Proposal(
            f"Leave the {function_of(node)} out.", node, lambda site: site.inputs[0], reword
        )
