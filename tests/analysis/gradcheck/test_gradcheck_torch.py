"""check_gradients on PyTorch's models, foreign nodes and custom Functions."""

import runpy

import pytest
import torch
from torch import nn

import graphlab as gl
from tests.interop.torch.test_models import BUGS, HUGGING_FACE, Scored, conv_net
from tests.support.eager import custom_function, randn
from tests.support.planted import assert_blames_planted, verdicts

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


@pytest.mark.filterwarnings("ignore:bfloat16 was converted")
@pytest.mark.parametrize(
    ("dtype", "insists"),
    [(torch.float16, False), (torch.float32, False), *((dtype, True) for dtype in DTYPES)],
    ids=str,
)
def test_a_custom_function(dtype, insists):
    def forward(x):
        assert x.dtype == dtype or not insists
        return x.cosh().log().sum()

    x = randn(4, 5).to(dtype).requires_grad_()
    for backward, verdict in [
        (lambda grad, x: grad * x.tanh(), "ok"),
        (lambda grad, x: -grad * x.tanh(), "wrong"),
        (lambda grad, x: x.tanh(), "wrong"),
    ]:
        apply = custom_function(forward, backward)
        assert verdicts(lambda x, apply=apply: apply(x), x) == [verdict]


@pytest.mark.filterwarnings("ignore:bfloat16 was converted")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", "ABCDEF")  # which seeds the check
def test_the_rounding_of_half_floats_neither_excuses_nor_blames(dtype, name):
    def forward(x):
        assert x.dtype == dtype
        return x.sin()

    x = randn(4, 5, dtype=dtype, grad=True)
    too_coarse = {"unchecked"} if dtype is torch.bfloat16 else set()
    for factor, allowed in {
        1: {"ok", *too_coarse},
        -1: {"wrong"},
        2: {"wrong", *too_coarse},
    }.items():
        apply = custom_function(forward, lambda g, x, k=factor: k * g * x.cos(), name)
        assert set(verdicts(lambda x, apply=apply: apply(x), x)) <= allowed


@pytest.mark.parametrize(
    ("forward", "verdict"),
    [
        (torch.round, "surrogate"),
        (lambda x: x.sign() * x.abs().mean(), "surrogate"),
        (lambda x: (x * 127 / x.abs().max()).round() * x.abs().max() / 127, "surrogate"),
        (lambda x: (x == x.max()).float(), "surrogate"),
        (torch.clone, "surrogate"),
        (lambda x: (x - 10).relu(), "wrong"),
        (lambda x: (x + 10).relu() - 10, "wrong"),
        (torch.reciprocal, "wrong"),
        (lambda x: 3 * x, "wrong"),
    ],
)
def test_a_function_that_steps_or_changes_nothing_is_a_surrogate(forward, verdict):
    apply = custom_function(forward, lambda grad, x: 0.5 * grad)
    assert verdicts(lambda x: apply(x), randn(6, grad=True)) == [verdict]


@pytest.mark.parametrize(("size", "insists"), [(1e-6, False), (1, False), (0.01, True), (9, True)])
def test_a_function_that_is_wrong_only_where_it_is_flat(size, insists):
    def forward(x):
        assert x.dtype == torch.float32 or not insists
        return x.relu()

    x = (size * randn(20)).requires_grad_()
    for backward, verdict in [(lambda g, x: g * (x > 0), "ok"), (lambda g, x: g, "wrong")]:
        apply = custom_function(forward, backward)
        assert verdicts(lambda x, apply=apply: apply(x), x) == [verdict]


def test_a_function_owes_nothing_to_a_detached_target():
    apply = custom_function(
        lambda x, y: (x - y).square().sum(), lambda g, x, y: (2 * g * (x - y), None)
    )
    x = randn(3, grad=True)
    assert "wrong" not in verdicts(lambda x: apply(x, x.sin().detach()), x)
    (check,) = gl.check_gradients(lambda x: apply(x, x.sin()), x).wrong
    assert "Mine.backward" in check.message and "nothing" in check.message


def test_hooks_get_no_made_up_gradients():
    seen = []

    def loss(x):
        a, b = x.sin(), x.cos()
        a.register_hook(seen.append)
        b.register_hook(lambda grad: grad / 2)
        return (a * b).sum()

    debugger = gl.Debugger(gl.from_torch(loss, randn(3, grad=True)))
    seen.clear()
    hooks = [c.verdict for c in gl.check_gradients(debugger) if c.operation.type == "Hook"]
    assert sorted(hooks) == ["ok", "surrogate"] and not seen


def test_foreign_nodes():
    def loss(x):
        return x.abs().lgamma().sort().values.logcumsumexp(0).sum()

    debugger = gl.Debugger(gl.from_torch(loss, randn(5).half().requires_grad_()))
    assert set(verdicts(debugger)) == {"ok"}
    foreign = {op.type for op in debugger.graph.operations if op.type.startswith("Aten")}
    assert assert_blames_planted(debugger, foreign, [2]) == len(foreign) > 0


def test_the_state_of_the_model_and_the_generator_stay():
    model, x = Scored(conv_net()), randn(3, 2, 8, 8)
    random, state = torch.get_rng_state(), {k: v.clone() for k, v in model.state_dict().items()}
    assert set(verdicts(model, x)) <= {"ok", "kink"}
    assert torch.equal(random, torch.get_rng_state())
    assert all(torch.equal(value, state[name]) for name, value in model.state_dict().items())


def test_a_padding_index_is_not_wrong():
    model = Scored(nn.Embedding(4, 3, padding_idx=0))
    debugger = gl.Debugger(gl.from_torch(model, torch.tensor([0, 1, 1])))
    assert set(verdicts(debugger)) == {"ok"}
    assert assert_blames_planted(debugger, ["Embedding"], [2])


@pytest.mark.slow
@pytest.mark.parametrize("path", BUGS, ids=lambda path: path.stem)
def test_of_all_gradient_bugs_only_the_wrong_rule_is_one(path):
    case = runpy.run_path(str(path))
    for name in {"build", "build_fixed"} & set(case):
        fn, inputs = case[name]()
        expected = name == "build" and case["KIND"] == "wrong-rule"
        assert len(gl.check_gradients(fn, *inputs).wrong) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", HUGGING_FACE)
def test_each_op_type_of_a_model(name):
    model_class = getattr(pytest.importorskip("transformers"), name)
    settings, inputs = HUGGING_FACE[name]
    torch.manual_seed(0)
    debugger = gl.Debugger(
        gl.from_torch(model_class(model_class.config_class(**settings)), **inputs)
    )
    checks = gl.check_gradients(debugger)
    assert {check.verdict for check in checks} <= {"ok", "kink", "surrogate"}, checks
    types = {check.operation.type for check in checks if check.verdict != "surrogate"}
    assert assert_blames_planted(debugger, types, [-1]) == len(types)
