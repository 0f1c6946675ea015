"""What programs do besides arithmetic: write, detach, hook, branch, draw random numbers."""

import copy
import functools

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import graphlab as gl
from tests.support.eager import assert_close, assert_like_eager, foreign_in, randn, types_in

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def write_through_a_view(x, w):
    y = x * w
    row, column = y[1], y.T[2]
    y[:, 1:3].add_(w[:2]).neg_()
    row += 1
    return y * row + column.sum()


@program
def fill_a_buffer(x, w):
    out = torch.zeros(3, 4)
    first = out[0]
    for i in range(3):
        out[i] = torch.tanh(x[i] * w + out[i - 1].clone())
    out[2, ::2] = 7
    return out * first


@program
def write_a_diagonal_and_a_flat_view(x, w):
    y = (x * 2).T
    y.diagonal().add_(w[:3])
    z = x + 1
    z.view(-1)[2:7] *= 3
    return y.T * z


@program
def write_by_index_and_mask(x, w):
    y = x * w
    y[torch.tensor([0, 2]), 1] = w[:2]
    y[y < -0.2] = 0.5
    return y.index_add(0, torch.tensor([1, 1]), x[:2]).masked_fill_(x > 1, 2.0) * x


@program
def change_the_layout_in_place(x, w):
    y = x * w
    old = y[0]
    y.t_().unsqueeze_(0).mul_(2)
    return y.sum(-1) * old


@program
def write_without_grad_mode(x, w):
    y = x + w
    with torch.no_grad():
        y[0].clamp_(-0.1, 0.1)
        scale = y.abs().max()
    return y * y / scale


@program
def write_through_data(x, w):
    y = x + w
    y.data.round_()
    z = x - w
    z.data = z.data.sign()
    return y * z


@program
def write_into_what_was_detached(x, w):
    y = x + 1
    other = y.detach()
    other[0] += w
    return other * y


@program
def detach_and_attach_again(x, w):
    y = (x * w).detach().requires_grad_()
    z = x + w
    z.detach_()
    return y * w + z * x + x.data


@program
def results_into_out(x, w):
    total = torch.empty(0)
    torch.add(x.detach(), 1, out=total)
    return total * w


@program
def inference_mode_inside(x, w):
    with torch.inference_mode():
        target = functional.linear(x, x).softmax(-1)
    return target.clone() @ x * w


@program
def gradient_penalty(x, w):
    y = torch.tanh(functional.layer_norm(x * w, (4,)).relu() @ w)
    (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    return slope.square()


@program
def checkpoints(x, w):
    y = checkpoint(lambda h: functional.dropout(h * w).sin(), x, use_reentrant=False)
    return checkpoint(lambda h: (h * w).cos(), y, use_reentrant=True)


@program
def tensor_hooks(x, w):
    y = x * w
    used_before = y.sin()
    y.register_hook(lambda grad: grad.clamp(-0.5, 0.5))
    y.register_hook(lambda grad: grad * 100).remove()
    same = y.view_as(y)
    same.register_hook(lambda grad: grad * (x > 0))
    return used_before * same + y


@program
def random_draws(x, w):
    chosen = torch.bernoulli((x * w).sigmoid())
    return (torch.randn_like(x) * w + functional.rrelu(x, training=True)) * chosen


@program
def operators_that_we_lack(x, w):
    values, _ = torch.linalg.eigh(x.T @ x + torch.diag(w))
    return torch.lgamma(values.abs() + 1) * x.sort(-1).values + x.topk(2).values.sum()


@program
def complex_numbers(x, w):
    spectrum = torch.fft.rfft(x * w)
    kept = torch.zeros_like(spectrum)
    kept[:, :2] = spectrum[:, :2] * spectrum[:, 1:].conj()
    return torch.fft.irfft(kept)


@program
def sparse_tensors(x, w):
    return torch.sparse.mm(torch.eye(3).roll(1, 0).to_sparse(), x * w)


class Tagged(torch.Tensor):
    pass


@program
def subclasses(x, w):
    return (x.as_subclass(Tagged) * w).sin().as_subclass(torch.Tensor)


@program
def one_hot_labels(x, w):
    return functional.one_hot((x * w).argmax(1), 4) * w


@program
def mapped(x, w):
    return torch.vmap(lambda row: (row * w).sin() @ w)(x)


@program
def mixed_dtypes(x, w):
    steps = torch.arange(4) + (x > 0).sum()
    return (x * steps / 3 + w.double().sum() + 2 / (steps + 1)) * (steps < w * 9)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, strength):
        ctx.strength = strength
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return -ctx.strength * grad, None


class Round(torch.autograd.Function):
    """It rounds at random, in place, and has the name of one of our ops."""

    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.add_(torch.rand_like(x)).floor_()

    @staticmethod
    def backward(ctx, grad):
        return grad * 0.5


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(x, shift=0.0):
        return torch.from_numpy(x.detach().numpy() ** 3) + shift, x.argmax()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0])

    @staticmethod
    def backward(ctx, grad, _):
        return 3 * grad * ctx.saved_tensors[0] ** 2, None


reverse = Reverse.apply


@program
def custom_functions(x, w):
    y = x * w
    row = y[0]
    Round.apply(y)
    cubed, place = Cube.apply(reverse(y + x, 0.3))
    return cubed * row + place


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_a_program_has_pytorchs_numbers_also_for_new_feeds(function):
    graph = assert_like_eager(function, randn(3, 4, grad=True), randn(4, grad=True))
    x, w = randn(3, 4, grad=True, seed=1), randn(4, grad=True, seed=1)
    debugger = gl.Debugger(graph, feeds={"x": x, "w": w})
    torch.manual_seed(5)
    y = function(x, w)
    y.sum().backward()
    assert_close(debugger.value(graph.outputs[0]), y, 1e-4)
    assert_close(debugger.grad("w"), w.grad, 1e-4)
    (symbolic,) = gl.gradients(gl.ops.sum(graph.outputs[0]), [graph["w"]])
    assert_close(gl.Session(graph).run(symbolic, {"x": x, "w": w}), w.grad, 1e-4)


def random_program(seed):
    """Views of views, and writes through them, with and without autograd looking."""

    def function(x):
        rng, tensors = np.random.default_rng(seed), [x + 0, x.flip(0) + 1, torch.ones(4, 4)]
        for _ in range(12):
            a, kind = tensors[rng.integers(len(tensors))], rng.integers(8)
            value = x.flatten()[: a.numel()].view(a.shape)
            if kind == 0 and a.ndim:
                tensors.append(a[rng.integers(len(a))])
            elif kind == 1 and a.ndim:
                tensors.append(a[..., rng.integers(a.shape[-1]) :: rng.integers(1, 3)])
            elif kind == 2:
                tensors.append(a.t() if rng.integers(2) else a.reshape(-1))
            elif kind == 3:
                tensors.append(a.detach() if rng.integers(2) else a * 2)
            elif kind == 4:
                with torch.no_grad():
                    a.add_(value)
            elif a.is_leaf and a.requires_grad:  # PyTorch refuses a write to it
                continue
            elif kind == 5:
                a.copy_(value * 3)
            elif kind == 6:
                a.sub_(value.sin())
            else:
                a.data.mul_(0.5)
        return sum(tensor.sin().sum() * i for i, tensor in enumerate(tensors, 1))

    return function


@pytest.mark.parametrize("seed", range(60))
def test_random_writes_and_views(seed):
    assert_like_eager(random_program(seed), randn(4, 4, grad=True))


def mlp():
    return nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 5), nn.ReLU(), nn.Linear(5, 2))


def test_tied_frozen_and_unused_parameters():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = nn.Embedding(5, 3, padding_idx=0), nn.Linear(3, 5)
            self.frozen, self.unused = nn.Linear(3, 3).requires_grad_(False), nn.Linear(1, 1)
            self.head.weight = self.embed.weight

        def forward(self, ids):
            return self.head(self.frozen(self.frozen(self.embed(ids)))).logsumexp(-1)

    debugger = gl.Debugger(graph := assert_like_eager(Model(), torch.tensor([0, 2, 2])))
    assert debugger.grad("frozen.weight") is None and debugger.grad("unused.weight") is None
    assert gl.Debugger(graph, wrt="frozen.weight").grad("frozen.weight").any()
    assert {"frozen/linear", "frozen/linear_1"} < {node.name for node in graph.operations}


@pytest.mark.parametrize("at_first", [True, False])
def test_a_parameter_that_is_frozen_for_one_of_its_uses(at_first):
    class Model(nn.Linear):
        def forward(self, x):
            self.requires_grad_(False)
            x = super().forward(x)
            self.requires_grad_(True)
            return super().forward(x).square()

    model, x = Model(4, 4).requires_grad_(at_first), randn(3, 4)
    debugger = gl.Debugger(gl.from_torch(model, x))
    assert model.weight.requires_grad == at_first
    model(x).sum().backward()
    assert_close(debugger.grad("weight"), model.weight.grad, 1e-5)


@pytest.mark.parametrize(
    "wrap",
    [
        nn.utils.parametrizations.weight_norm,
        nn.utils.parametrizations.spectral_norm,
        nn.utils.spectral_norm,
    ],
)
def test_parametrized_weights(wrap):
    assert_like_eager(nn.Sequential(wrap(nn.Linear(4, 3)), nn.Tanh()), randn(2, 4))


@pytest.mark.filterwarnings("ignore:Full backward hook")
def test_hooks_of_modules_and_parameters():
    model = mlp()
    model[0].weight.register_hook(lambda grad: grad.sign())
    model[0].register_full_backward_pre_hook(lambda module, grads: (grads[0] * 3,))
    model[1].register_full_backward_hook(lambda module, ins, outs: (ins[0].relu() + outs[0],))
    model[2].register_forward_hook(lambda module, args, y: y * 2)
    model[4].register_forward_pre_hook(lambda module, args: (args[0] + 1,))
    model[4].register_full_backward_hook(lambda module, ins, outs: None)
    graph = assert_like_eager(model, randn(3, 4))
    assert set(foreign_in(graph)) == {"Hook"}


@pytest.mark.filterwarnings("ignore:Using a non-full backward hook")
@pytest.mark.parametrize("inplace", [False, True])
def test_the_old_hooks_on_an_activation(inplace):
    class Model(nn.Linear):
        def forward(self, x):
            h = super().forward(x)
            return (self.act(h) + h) * randn(3, 4)

    model = Model(4, 4)
    model.act = nn.ReLU(inplace)
    model.act.register_backward_hook(lambda module, ins, outs: (ins[0].relu() + 2 * outs[0],))
    assert types_in(assert_like_eager(model, randn(3, 4))).count("Relu") == 1


def test_ops_that_take_functions():
    def function(x):
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return torch.while_loop(lambda h: h.sum() < 9, lambda h: (h * 2,), (y,))[0]

    x = torch.ones(2, requires_grad=True)
    graph = gl.from_torch(function, x)
    assert_close(gl.Debugger(graph).grad("x"), 8 * x.cos(), 1e-6)
    with pytest.raises(gl.GuardError):
        gl.Session(graph).run(graph.outputs[0], {"x": -x})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention():
    from torch.nn.attention.flex_attention import flex_attention

    def attend(q):
        return flex_attention(q, q, q, lambda score, batch, head, i, j: score + (i - j))

    assert not foreign_in(assert_like_eager(attend, randn(1, 2, 4, 16)))


def test_scripted_compiled_and_lazy_models():
    model, x = mlp(), randn(3, 4)
    expected = model(x)
    for wrapped in (
        torch.jit.trace(model, x),
        torch.jit.script(model),
        torch.compile(model, backend="eager"),
    ):
        graph = gl.from_torch(wrapped, x)
        assert_close(gl.Session(graph).run(graph.outputs[0]), expected, 1e-5)
        assert types_in(graph).count("Relu") == 2
    lazy = nn.LazyLinear(2)
    assert gl.from_torch(lazy, x).variables["weight"].shape == (2, 4)
    with pytest.raises(gl.GraphError, match="Run the model once"):
        gl.from_torch(lambda x: lazy(x), x)
    assert lazy.has_uninitialized_params()


def test_a_swap_reaches_every_relu():
    layer = nn.ReLU(inplace=True)
    graph = gl.from_torch(
        lambda x: layer(x + 0) + functional.relu(x) + (x + 0).relu_() + torch.relu(x),
        torch.tensor([-1.0, 2.0], requires_grad=True),
    )
    debugger = gl.Debugger(graph)
    assert debugger.grad("x").tolist() == [0, 4]
    debugger.rules.use("Relu", "straight_through")
    assert debugger.grad("x").tolist() == [4, 4]


def test_foreign_nodes_and_functions_are_swapped_by_type():
    x = torch.tensor([1.5, 2.5], requires_grad=True)
    debugger = gl.Debugger(gl.from_torch(lambda x: reverse(x.lgamma(), 2.0), x))
    assert types_in(debugger.graph) == foreign_in(debugger.graph) == ["AtenLgamma", "Reverse"]
    assert_close(debugger.grad("x"), -2 * x.digamma(), 1e-6)
    debugger.rules.register("Reverse", lambda op, grad: grad * op.strength)
    assert_close(debugger.grad("x"), 2 * x.digamma(), 1e-6)
    debugger.rules.use("AtenLgamma", "straight_through")
    assert debugger.grad("x").tolist() == [2, 2]


def test_a_function_does_not_replace_our_op_of_its_name():
    debugger = gl.Debugger(gl.from_torch(lambda x: Round.apply(x + 0), randn(2, grad=True)))
    assert debugger.grad("x").tolist() == [0.5, 0.5]
    debugger.rules.use("Round", "straight_through")
    assert debugger.grad("x").tolist() == [1, 1]
    assert gl.op_spec("Round").endpoints and gl.ops.round(1.4) == 1


def test_a_foreign_node_has_second_derivatives():
    x = torch.tensor([1.5, 2.5], requires_grad=True, dtype=torch.float64)
    graph = gl.from_torch(torch.lgamma, x)
    (first,) = gl.gradients(gl.ops.sum(graph.outputs[0]), graph.inputs)
    (second,) = gl.gradients(gl.ops.sum(first), graph.inputs)
    assert_close(gl.Session(graph).run(second), torch.polygamma(1, x), 1e-9)


def test_what_a_function_closes_over_is_part_of_the_snapshot():
    scale = torch.tensor(3.0)

    class Scaled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * scale)
        backward = staticmethod(lambda ctx, grad: grad * scale)

    graph = gl.from_torch(Scaled.apply, torch.ones(2, requires_grad=True))
    scale.add_(1)
    assert gl.Session(graph).run(graph.outputs[0]).tolist() == [3, 3]
    assert gl.Debugger(graph).grad(graph.inputs[0]).tolist() == [3, 3]


@pytest.mark.parametrize(
    "look",
    [
        lambda x: x.sum() > 0,
        lambda x: x.exp().mean().item() > 1,
        lambda x: x.tolist()[0] > 0,
        lambda x: x.detach().numpy()[0] > 0,
        lambda x: len(x[x > 0]) > 1,
        lambda x: len(x.relu().nonzero()) > 1,
        lambda x: torch.Tensor([x[0].detach()]) > 0,
        lambda x: len(x.tensor_split((x > 0).sum()[None])[0]),
        lambda x: torch.equal(x, x.abs()),
        lambda x: copy.deepcopy(x).sum() > 0,
    ],
)
def test_a_branch_has_a_guard_and_an_explorer_records_again(look):
    from graphlab.debug.as_debugger import as_debugger

    def function(x):
        return (x * 2 if look(x) else x * 3).sum()

    x = torch.tensor([0.3, 0.7], requires_grad=True)
    graph = gl.from_torch(function, x)
    assert gl.Session(graph).run(graph.outputs[0], {"x": x}) == 2
    with pytest.raises(gl.GuardError):
        gl.Session(graph).run(graph.outputs[0], {"x": -x})
    debugger = as_debugger(function, x)
    debugger.feed({"x": -x})
    assert debugger.grad("x").tolist() == [3, 3]


def test_printing_a_tensor_sets_no_guard(capsys):
    def function(x):
        print(x, f"{x.sum():.1f}")
        return x * 2

    graph = gl.from_torch(function, torch.ones(2))
    assert capsys.readouterr().out == "tensor([1., 1.]) 2.0\n"
    assert gl.Session(graph).run(graph.outputs[0], {"x": [3, 4]}).tolist() == [6, 8]


class Ste(torch.autograd.Function):
    @staticmethod
    def forward(x, slope=3.0):
        return x.round()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.slope = inputs[1]

    @staticmethod
    def backward(ctx, grad):
        return ctx.slope * grad, None


class Unchanged(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, label):
        ctx.mark_non_differentiable(label)
        return x, label

    @staticmethod
    def backward(ctx, grad, _):
        return -2 * grad, None


ste, unchanged = Ste.apply, Unchanged.apply


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: ste(x), 3),
        (lambda x: functools.partial(ste, x)(5.0), 5),
        (lambda x: sum(unchanged(x, 7 * x)) + x, -1),
        (lambda x: x + torch.no_grad()(ste)(x), 1),
    ],
)
def test_a_function_is_seen_under_any_name(function, expected):
    x = torch.tensor(0.4, requires_grad=True)
    assert torch.autograd.grad(function(x), x) == (expected,)
    assert gl.Debugger(gl.from_torch(function, x)).grad("x") == expected


@pytest.mark.parametrize(
    "clamp",
    [
        lambda x, low, high: x.clamp(-1, 1) + 0 * (low + high),
        lambda x, low, high: x.clamp(min=0) + x.clamp_max(1) + 0 * (low + high),
        lambda x, low, high: x.clamp(min=low) + 3 * x.clamp_max(high),
        lambda x, low, high: x.clamp(low, high),
    ],
)
def test_a_clamp_at_its_bound_is_as_in_this_version_of_pytorch(clamp):
    rows = [[1.0, -1, 0, 3, 2], [-1.0, -1, 0, 2, 2], [1.0, 1, 0, 1, 1]]
    assert_like_eager(clamp, *(torch.tensor(row, requires_grad=True) for row in rows))
