"""PyTorch's gradients under `rules.applied()` are the debugger's."""

import copy
import random
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import graphlab as gl
from graphlab import ops
from graphlab.interop.torch.rules.translation import statements
from tests.ops.test_samples import CASES
from tests.support.checks import Built


def debugger_of(*args):
    with gl.torch_options(check=False):
        return gl.explore(*args).debugger


def assert_same(debugger, loss, named, **tolerance):
    for x in named.values():
        x.grad = None
    with debugger.rules.applied():
        loss().backward()
    for name, x in named.items():
        wanted, found = debugger.grad(name), torch.zeros_like(x) if x.grad is None else x.grad
        wanted = np.zeros(x.shape) if wanted is None else wanted
        np.testing.assert_allclose(
            found.double(), wanted, **{"rtol": 1e-4, "atol": 1e-6} | tolerance
        )


def in_place(a, b):
    c = a * 1
    c += b
    d = torch.tanh(c)
    c *= 2
    c[:, 1:].relu_()
    return d + c


STEPS = [
    lambda a, b: F.relu(a - 0.1),
    lambda a, b: (2 * a).round() * 0.5 + b,
    lambda a, b: torch.sigmoid(a) * b[0],
    lambda a, b: a.tanh() / (1 + b**2),
    lambda a, b: F.linear(a, b, b[0]) / 3,
    lambda a, b: (a @ b.T).softmax(-1),
    lambda a, b: torch.maximum(a, b).clamp(-0.5, 1),
    lambda a, b: F.gelu(a) - F.leaky_relu(b, 0.2).mean(0),
    lambda a, b: F.layer_norm(a, [4]) * b.sign(),
    lambda a, b: F.scaled_dot_product_attention(a[None], b[None], a[None], is_causal=True)[0],
    lambda a, b: F.mse_loss(a, b) + F.cross_entropy(a, torch.arange(4)) * b,
    lambda a, b: F.normalize(a) + torch.add(a, b, alpha=0.3),
    lambda a, b: F.conv1d(a[None], b[..., None])[0] + F.hardtanh(a),
    lambda a, b: 1 - a.abs().add(0.5).sqrt(),
    in_place,
]


def scaled(op, grad):
    sent = op.default_rule(grad)
    return [
        None if g is None else 0.7 * g for g in (sent if isinstance(sent, list | tuple) else [sent])
    ]


def bump(op, grad):
    return grad * np.where(np.abs(op.x) < 1, 1 - op.x**2, 0.1) + (op.y > 0) * 0.3 * grad.mean()


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(n, marks=pytest.mark.slow) for n in range(30, 300))]
)
def test_random_programs(seed):
    draw = random.Random(seed)
    steps = [STEPS[seed % len(STEPS)], *draw.choices(STEPS, k=3)]

    def loss(a, b):
        for step in steps:
            a, b = step(a, b), a
        return (a * b).sum()

    torch.manual_seed(seed)
    a, b = (torch.randn(4, 4, dtype=torch.float64, requires_grad=True) for _ in "ab")
    debugger = debugger_of(loss, a, b)
    moving = ("Copy", "GetItem", "SetItem", "Reshape", "Identity", "ExpandDims", "Cast")
    nodes = [node for node in debugger.latest.plan.route.operations if node.type not in moving]
    for node in draw.sample(nodes, 3):
        debugger.rules.register(node.type, scaled, activate=False)
        if node.definition.spec.plain_ports == ("x", "y") and node.definition.elementwise:
            debugger.rules.register(node.type, bump, activate=False)
        names = [
            name for name in debugger.rules.names(node.type) if name not in ("default", "zero")
        ]
        debugger.rules.use(node.type, draw.choice(names), at=draw.choice([None, node]))
    assert_same(debugger, lambda: loss(a, b), {"a": a, "b": b}, rtol=1e-9, atol=1e-12)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.act = nn.Linear(4, 4), nn.ReLU(inplace=True)

    def forward(self, x):
        near = torch.tanh(self.act(self.layer(x)))
        return near + torch.tanh(x)


class Net(nn.Module):
    def __init__(self, reentrant=None):
        super().__init__()
        self.first, self.shared, self.reentrant = Block(), Block(), reentrant

    def forward(self, x):
        h = self.shared(self.first(x))
        h = (
            self.shared(h)
            if self.reentrant is None
            else checkpoint(self.first, h, use_reentrant=self.reentrant)
        )
        return h.square().mean()


@pytest.mark.parametrize("reentrant", [None, True, False])
@pytest.mark.parametrize(
    "op_type, rule, at",
    [("Relu", "guided", None), ("Relu", "reversed", "shared"), ("Tanh", "zero", "shared/near")],
)
def test_a_type_a_scope_and_a_node(op_type, rule, at, reentrant):
    torch.manual_seed(0)
    model, x = Net(reentrant), torch.randn(5, 4)
    debugger = debugger_of(model, x)
    debugger.rules.use(op_type, rule, at=at)
    for _ in range(2):
        assert_same(debugger, lambda: model(x), dict(model.named_parameters()))
    twin = copy.deepcopy(model)
    assert_same(debugger, lambda: twin(x), dict(twin.named_parameters()))
    model(x).backward()
    assert torch._C._len_torch_function_stack() == 0


def test_inside_an_encoder_and_a_recurrent_layer():
    torch.manual_seed(0)
    model = nn.ModuleList([nn.TransformerEncoderLayer(4, 2, 8, 0), nn.LSTM(4, 3)])
    x = torch.randn(3, 2, 4)
    debugger = debugger_of(loss := lambda x: model[1](model[0](x))[0].square().sum(), x)
    debugger.rules.register("Softmax", scaled)
    debugger.rules.use("Sigmoid", "straight_through")
    assert_same(debugger, lambda: loss(x), dict(model.named_parameters()), atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_short_floats_and_autocast(dtype, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("Needs a GPU.")
    rules = gl.GradientRegistry()
    rules.register("Round", lambda op, grad: grad * (abs(op.x) < 2))
    rules.register("Linear", lambda op, grad: (None, 2 * grad.T @ op.x, None))
    x, w = (
        torch.tensor([[0.75, 2.5]], device=device),
        torch.eye(2, device=device, requires_grad=True),
    )
    with rules.applied(), torch.autocast(device, dtype):
        (y := F.linear(x, w).round()).sum().backward()
    assert y.dtype == dtype and y.tolist() == [[1, 2]] and w.grad.tolist() == [[1.5, 5], [0, 0]]


def test_transforms_a_second_derivative_and_compiled_code():
    rules = gl.GradientRegistry()
    rules.register("Round", lambda op, grad: grad * op.x**2)
    x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    with rules.applied():
        each = torch.func.vmap(torch.func.grad(lambda x: x.round()))(x.detach())
        (first,) = torch.autograd.grad(torch.vmap(torch.round)(x).sum(), x, create_graph=True)
        torch.compile(lambda x: x.round().sum(), backend="aot_eager")(x).backward()
    assert each.tolist() == first.tolist() == x.grad.tolist() == [1, 4, 9]
    assert torch.autograd.grad(first.sum(), x)[0].tolist() == [2, 4, 6]


def test_a_rule_that_draws_or_reads_a_variable_does_so_each_time():
    rules, state, x = gl.GradientRegistry(), {"slope": 1}, torch.ones(3, requires_grad=True)
    rules.register("Sign", lambda op, grad: grad * state["slope"] + np.random.rand(3) / 10)
    with rules.applied():
        grads = [torch.autograd.grad(x.sign().sum(), x)[0] for state["slope"] in (1, 1, 5)]
    assert [int(grad[0]) for grad in grads] == [1, 1, 5] and not grads[0].equal(grads[1])


def test_what_cannot_be_reached_is_said():
    x = torch.tensor([-1.0, 2.0], requires_grad=True)

    def run(said, op_type, rule, loss, at=None):
        rules, x.grad = gl.GradientRegistry(), None
        rules.register(op_type, rule, name="mine", activate=False)
        rules.use(op_type, "mine", at=at)
        with pytest.warns(gl.GraphlabWarning) as caught, rules.applied():
            loss().sum().backward()
        assert said in str(caught[0].message)

    run("runs in NumPy", "Relu", lambda op, grad: 3 * grad if op.x.max() > 1 else grad, x.relu)
    assert x.grad.tolist() == [3, 3]
    run("Relu reached no op", "Relu", scaled, x.tanh)
    run("at 'head' reached no op", "Relu", scaled, x.relu, at="head")
    run("draws random numbers", "Mul", scaled, lambda: F.dropout(x))
    run("updates a buffer", "BatchNorm", scaled, lambda: nn.BatchNorm1d(1)(x[:, None]))
    with warnings.catch_warnings(action="ignore"):  # newer versions deprecate it
        scripted = torch.jit.script(nn.ReLU())
    run("TorchScript", "Relu", scaled, lambda: scripted(x))
    rules = gl.GradientRegistry()
    rules.register("Relu", lambda op, grad: 1 / 0)
    with pytest.raises(gl.RuleError, match="ZeroDivision"), rules.applied():
        x.relu().sum().backward()


@pytest.mark.parametrize(
    "function, op_type, rule",
    [
        (torch.round, "Round", "straight_through"),
        (torch.relu, "Relu", "guided"),
        (torch.tanh, "Tanh", bump),
        (torch.sigmoid, "Sigmoid", "clipped"),
        (lambda x: x.abs().sqrt(), "Sqrt", "safe"),
        (lambda x: x.clamp(-1, 0.5), "Clip", scaled),
        (lambda x: x.softmax(1), "Softmax", scaled),
        (lambda x: x * x[0], "Mul", scaled),
        (lambda x: x @ x.T, "MatMul", scaled),
    ],
)
def test_copied_as_a_function_that_needs_no_graphlab(function, op_type, rule):
    torch.manual_seed(0)
    debugger = debugger_of(lambda x: function(x).sin().sum(), torch.randn(2, 3, requires_grad=True))
    rules = debugger.rules
    rules.use(op_type, rule) if isinstance(rule, str) else rules.register(op_type, rule)
    (node,) = (node for node in debugger.graph.operations if node.type == op_type)
    source = rules.as_pytorch(node)
    exec(source, space := {})
    (made,) = (value for value in space.values() if isinstance(value, type))
    assert "graphlab" not in source and "gl." not in source
    debugger.feed(
        {"x": np.random.default_rng(0).standard_normal((4, 5), "float32")}
    )  # another size
    node = debugger.graph.operation(node.name)
    tensors = [x for x in node.inputs if x.operation.type != "Const"]
    given = [torch.tensor(np.array(debugger.value(x)), requires_grad=True) for x in tensors]
    (y := made.apply(*given)).sin().sum().backward()
    np.testing.assert_allclose(y.detach(), debugger.value(node), rtol=1e-5, atol=1e-6)
    step = next(x for x in debugger.steps if x.operation is node and x.phase == "backward")
    for x, sent in zip(given, step.contributions, strict=False):
        np.testing.assert_allclose(x.grad, sent, rtol=1e-4, atol=1e-6)


def test_a_rule_that_cannot_be_copied_says_why():
    debugger = gl.Debugger(gl.trace(lambda x: ops.relu(x, name="y").sum(), np.ones(3)))
    debugger.rules.register("Relu", lambda op, grad: grad * np.random.rand())
    with pytest.raises(gl.RuleError, match="random"):
        debugger.rules.as_pytorch(debugger.graph["y"])


@pytest.mark.filterwarnings("ignore:.*egrees of freedom")
def test_every_translation_computes_what_its_op_does():
    translated = set()
    for case in CASES:
        built = Built(case, case.arrays())
        names = {x: f"x{i}" for i, x in enumerate(built.xs)}
        try:
            lines, texts, arrays = statements(built.ys, names, lambda x: f"torch.{x.dtype}")
        except gl.UnsupportedOpError:
            continue
        space = {names[x]: torch.tensor(array) for x, array in built.feeds().items()}
        space |= {name: torch.tensor(built.graph.stored[x].copy()) for name, x in arrays.items()}
        space |= {"torch": torch, "device": "cpu"}
        exec("\n".join([*lines, f"found = [{', '.join(texts)}]"]), space)
        for found, wanted in zip(space["found"], built.run(), strict=True):
            np.testing.assert_allclose(found, wanted, 1e-5, 1e-6, err_msg=f"{case.id}: {texts[0]}")
        translated.add(case.op_type)
    assert len(translated) > 100
