"""What the strip says, against arithmetic done by hand."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from graphlab.explain.steps import explain
from graphlab.explain.summary import number, summarize
from graphlab.explain.typeset import plain


def debugger_of(function, *args):
    return gl.Debugger(gl.trace(function, *args))


def lines(debugger, node, phase="backward"):
    """The terms of each line of one step: their texts, and their captions."""
    steps = zip(debugger.steps, explain(debugger.recording()), strict=False)
    (found,) = [e for step, e in steps if (step.operation.name, step.phase) == (node, phase)]
    texts = [" ".join(plain(term.text) for term in line.terms) for line in found.lines]
    return texts, [" | ".join(plain(term.caption) for term in line.terms) for line in found.lines]


def scaled_relu(x, scale):
    h = ops.relu(x)
    return h * scale


def test_a_forward_step_has_names_and_then_numbers():
    texts, _ = lines(debugger_of(lambda a, b: a - b, 2.0, -3.0), "result", "forward")
    assert texts == ["result = a − b = 2 − (−3) = 5"]


def test_a_backward_step_is_upstream_times_local():
    def f(a, b):
        q = a / b
        return 3 * q

    texts, captions = lines(debugger_of(f, 1.0, 2.0), "q")
    assert texts == ["= 3 × 0.5 = 1.5", "= 3 × −0.25 = −0.75"]
    assert "1 / b = 1 / 2" in captions[0]


def test_the_local_factor_shows_even_when_nothing_is_upstream():
    assert lines(debugger_of(scaled_relu, 2.0, 0.0), "h")[0] == ["= 0 × 1 = 0"]


@pytest.mark.parametrize(("rule", "sent"), [("guided", "3"), ("clipped", "1"), ("zero", "nothing")])
def test_a_rule_that_is_no_plain_factor_gets_arrows(rule, sent):
    debugger = debugger_of(scaled_relu, 2.0, 3.0)
    debugger.rules.use("Relu", rule)
    assert lines(debugger, "h")[0] == [f": 3 → {rule} → {sent}"]


def test_a_product_that_would_not_add_up_is_not_shown_as_one():
    """inf × 0 is NaN, but ReLU's rule selects and sends 0."""
    (text,), _ = lines(debugger_of(scaled_relu, -1.0, np.inf), "h")
    assert "×" not in text
    assert text.endswith("→ 0")


def test_a_users_rule_shows_its_own_formula_and_is_not_called_again():
    debugger, calls, slope = debugger_of(scaled_relu, 2.0, 3.0), [], 0.25

    @debugger.rules.register("Relu")
    def sloped(op, grad):
        local = slope * op.x
        return grad * local

    texts, captions = lines(debugger, "h")
    assert texts == ["= 3 × 0.5 = 1.5"]
    assert "slope × x = slope × 2" in captions[0]

    @debugger.rules.register("Relu")
    def logged(op, grad):
        calls.append(float(grad))
        return grad * grad

    assert lines(debugger, "h")[0] == [": 3 → logged → 9"]
    assert calls == [3.0]


def test_contributions_are_summed_and_many_are_gathered():
    debugger = debugger_of(lambda x: sum(k * x for k in range(1, 7)), 1.0)
    assert lines(debugger, "mul_4")[0][-1] == ": 6 + 5 = 11"
    assert lines(debugger, "mul")[0] == ["+= 1 × 1 = 1", "= 18 + 2 + 1 = 21"]


def test_tensors_get_the_formula_and_the_shapes():
    def f(x, w, b):
        z = x @ w
        y = z + b
        return y.sum()

    debugger = debugger_of(f, np.ones((4, 3)), np.ones((3, 2)), np.ones(2))
    texts, captions = lines(debugger, "z")
    assert "∇z @ wᵀ" in texts[0] and "(4 × 2) @ (2 × 3)" in captions[0]
    assert "xᵀ @ ∇z" in texts[1] and "(3 × 4) @ (4 × 2)" in captions[1]
    texts, captions = lines(debugger, "y")
    assert texts[1].endswith("[4, 4]") and "summed over axis 0" in captions[1]


def step_y(function, *args):
    """All that the backward step of the node y says, line by line."""
    texts, captions = lines(debugger_of(lambda *xs: function(*xs, name="y").sum(), *args), "y")
    return [f"{text} | {caption}" for text, caption in zip(texts, captions, strict=True)]


GRID = np.array([[1.0, 5, 2], [7, 3, 4]])


@pytest.mark.parametrize(
    ("function", "args", "said"),
    [
        (
            lambda x, name: ops.max(x, 1, name=name),
            [GRID],
            ["∇y if xs.0 = y, else 0", "[0, 1], [1, 0]"],
        ),
        (ops.max, [np.array([3.0, 1, 3])], ["∇y / n if", "n = Σ(xs.0 = y)", "xs.0[0], [2]"]),
        (lambda x, name: ops.gather(x, [1, 1], name=name), [GRID], ["xs.0[1, :] twice"]),
        (lambda x, name: ops.where(x > 4, x, 0, name=name), [GRID], ["xs.0[0, 1], [1, 0]"]),
        (ops.relu, [np.arange(-4.0, 8)], ["1 if xs.0 > 0, else 0", "to 7 of 12 elements"]),
        (ops.square, [GRID + 2], ["2 × xs.0", "at [0, 0]: 2 × 3 = 6"]),
        (ops.matmul, [GRID, GRID.T], ["(2 × 2) @ (2 × 3) → 2 × 3", "1 × 1 + 1 × 7 = 8"]),
        (ops.matmul, [GRID[0], np.ones((4, 3, 2))], ["summed over axis 0 of 4 × 3"]),
        (ops.add, [GRID[:, :1], np.ones((4, 2, 3))], ["summed over axes 0, 2 of 4 × 2 × 3"]),
        (ops.pow, [3.0, 2.0], ["xs.1 × xs.0^(xs.1 − 1) = 2 × 3^(2 − 1)"]),
    ],
)
def test_routes_shapes_and_numbers(function, args, said):
    line = step_y(function, *args)[0]
    assert all(part in line for part in said), line


def test_a_users_rule_shows_its_expression_or_else_its_source():
    debugger = debugger_of(lambda x: scaled_relu(x, 3.0).sum(), GRID)
    debugger.rules.register("Relu", lambda op, grad: grad * (op.x - op.x.max()))
    texts, captions = lines(debugger, "h")
    assert "× (x − x.max())" in texts[0] and "at [" not in captions[0]

    @debugger.rules.register("Relu")
    def branching(op, grad):
        if op.x.min() > 0:
            return grad
        return None

    assert "if op.x.min() > 0: return grad; return None" in lines(debugger, "h")[1][0]


def test_a_formulas_own_letter_gives_way_to_the_users():
    texts, captions = lines(debugger_of(lambda n: ops.mean(n, name="y"), GRID), "y")
    assert "∇y / n′" in texts[0] and "where n′ = 6" in captions[0]


def test_a_rule_that_pytorch_runs_is_said_to_be_pytorchs():
    torch = pytest.importorskip("torch")
    graph = gl.from_torch(lambda x: torch.lgamma(x), torch.tensor(2.5, requires_grad=True))
    _, captions = lines(gl.Debugger(graph), graph.outputs[0].operation.name)
    assert "PyTorch's rule for" in captions[0]


def test_long_names_lose_shared_scopes_unless_two_would_be_alike():
    graph = gl.Graph()
    x = graph.variable("hidden", 2.0)
    with graph.scope("encoder/block_one"):
        y = ops.sin(ops.exp(x, name="hidden"), name="wave")
    debugger = gl.Debugger(graph, y)
    assert "cos(hidden)" in lines(debugger, "encoder/block_one/wave")[1][0]
    assert "local, …/block_one/hidden" in lines(debugger, "encoder/block_one/hidden")[1][0]


def test_every_smooth_scalar_op_is_shown_as_a_product_with_its_true_slope():
    for name in "exp log sqrt sin cos tan tanh arctan erf sigmoid softplus gelu square".split():  # noqa: SIM905
        function = getattr(ops, name)
        slope = (function(0.7 + 1e-6) - function(0.7 - 1e-6)) / 2e-6
        (text,), _ = lines(debugger_of(lambda x, f=function: f(x, name="y") * 2, 0.7), "y")
        assert text == f"= 2 × {number(slope)} = {number(2 * slope)}", name


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.46212, "1.462"),
        (-2.0, "−2"),
        (100.0, "100"),
        (0.9998766, "0.999877"),
        (0.012345, "0.0123"),
        (1e-8, "1e−8"),
        (12345.678, "12345.7"),
        (2.5e20, "2.5e20"),
        (-0.0, "0"),
        (float("nan"), "NaN"),
        (-float("inf"), "−inf"),
        (True, "True"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.full(4, 1e200), "2e200"),
        (np.full(4, 1e-200), "2e−200"),
        (np.full(4, 60000, np.float16), "120000"),
        (np.zeros(4), "0"),
        (np.array([1, np.nan, np.inf, -np.inf]), "1 NaN, 1 inf, 1 is −inf"),
        (np.zeros((0, 2)), "empty"),
    ],
)
def test_a_norm_neither_overflows_nor_hides_a_nan(array, text):
    assert summarize(array).text == text
