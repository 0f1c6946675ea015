"""`gl.record` changes nothing, and shows the numbers and the events that PyTorch had."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import graphlab as gl
from tests.support.eager import types_in
from tests.support.training import (
    Stack,
    assert_same_bits,
    batch,
    errors_in,
    loss_of,
    trained_twice,
)

BUDGETS = pytest.mark.parametrize("budget", [None, 1])


def conv_net():
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2)
    return nn.Sequential(nn.Unflatten(1, (1, 4, 4)), *layers, nn.Flatten(), nn.Linear(4, 3))


class Sequence(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer, self.head = layer, nn.Linear(4, 3)

    def forward(self, x):
        y = self.layer(x.view(-1, 4, 4))
        return self.head((y[0] if isinstance(y, tuple) else y).mean(1))


class Odd(nn.Module):
    """Ops whose gradients change under a dispatch mode, and writes through views."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(16, 6)

    def forward(self, x):
        h = self.linear(x).clone()
        h[:, :2] *= 3
        h = h.masked_fill(h > 1, 0.5).view(-1, 3, 2)
        return h.prod(-1) + (h * h).sum(-1).lgamma()


MODELS = {
    "residual": Stack,
    "checkpointed": lambda: Stack(reentrant=False),
    "reentrant": lambda: Stack(reentrant=True),
    "conv": conv_net,
    "lstm": lambda: Sequence(nn.LSTM(4, 4, 2, batch_first=True)),
    "encoder": lambda: Sequence(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)),
    "lazy": lambda: nn.Sequential(nn.LazyLinear(5), nn.Tanh(), nn.LazyLinear(3)),
    "odd": Odd,
}


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "autocast"])
@pytest.mark.parametrize("name", MODELS)
def test_the_gradients_shown_are_pytorchs_to_the_bit(name, precision):
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    (x, y), losses = batch(), []

    def train(model):
        with torch.autocast("cpu", torch.bfloat16, precision == "autocast" and name != "lstm"):
            losses.append(loss_of(model, x.to(dtype), y))
        losses[-1].backward()

    run, model = trained_twice(train, lambda: MODELS[name]().to(dtype))
    (debugger,) = run.debuggers
    assert debugger.error is None
    assert_same_bits(debugger.value(debugger.loss), losses[0])
    for label, parameter in model.named_parameters():
        assert_same_bits(debugger.grad(label), parameter.grad)
    assert "differs" not in gl.explore(run)._explanations


def test_inner_values_and_gradients_are_those_that_hooks_see():
    model, (x, y), seen = Stack().bfloat16(), batch(), {}

    def keep(module, args, result):
        result.retain_grad()
        seen[module] = result

    for layer in model.layers:
        layer.register_forward_hook(keep)
    with gl.record() as run:
        loss_of(model, x.bfloat16(), y).backward()
    for number, layer in enumerate(model.layers):
        assert_same_bits(run.debuggers[0].value(f"layers/{number}/add"), seen[layer])
        assert_same_bits(run.debuggers[0].grad(f"layers/{number}/add"), seen[layer].grad)


def by_hand(parameters):
    with torch.no_grad():
        for parameter in parameters:
            parameter -= 0.1 * parameter.grad


OPTIMIZERS = {
    "sgd": lambda p: torch.optim.SGD(p, 0.1, 0.9).step,
    "foreach": lambda p: torch.optim.AdamW(p, foreach=True).step,
    "fused": lambda p: torch.optim.AdamW(p, fused=True).step,
    "by hand": lambda p: lambda: by_hand(p),
    "through data": lambda p: lambda: [setattr(w, "data", w.data - 0.1 * w.grad) for w in p],
}


@BUDGETS
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_accumulation_clipping_and_steps_are_events(name, budget):
    norms, updates, grads = [], [], []

    def train(model):
        parameters = list(model.parameters())
        step = OPTIMIZERS[name](parameters)
        for _ in range(2):
            for x, y in (batch(4), batch(5)):
                loss_of(model, x, y).backward()
                grads.append(model.head.bias.grad.clone())
            norms.append(float(nn.utils.clip_grad_norm_(parameters, 0.5)))
            old = model.head.weight.detach().clone()
            step()
            updates.append(float((model.head.weight.detach() - old).norm() / old.norm()))
            model.zero_grad()

    run, _ = trained_twice(train, memory_budget=budget)
    assert [e.kind for e in run.events] == ["backward", "backward", "clip", "step", "clear"] * 2
    first, second, clip, step, clear = run.events[5:]
    assert (first.before, second.before, clear.after) == (None, first.after, None)
    assert [clip.before, clip.after] == pytest.approx([norms[1], 0.5], 1e-4)
    assert step.updates["head.weight"] == pytest.approx(updates[1], 1e-4)
    assert "clip_grad_norm_" in clip.source.text
    parts = [debugger.grad("head.bias") for debugger in run.debuggers]
    assert_same_bits(parts[2] + parts[3], grads[3])
    assert all(types_in(debugger.graph).count("Relu") == 3 for debugger in run.debuggers)
    assert not errors_in(run)


def test_each_pass_has_the_weights_of_its_time():
    model, (x, y), weights = nn.Linear(16, 3), batch(), []
    optimizer = torch.optim.SGD(model.parameters(), 1)
    with gl.record() as run:
        for _ in range(2):
            weights.append(model.weight.detach().clone())
            loss_of(model, x, y).backward()
            optimizer.step()
    x.zero_()
    for debugger, weight in zip(run.debuggers, weights, strict=True):
        assert_same_bits(debugger.value("weight"), weight)
        assert_same_bits(debugger.value("x"), batch()[0])


@BUDGETS
def test_a_scaler(budget):
    def train(model):
        optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler("cpu", 8)
        for _ in range(2):
            with torch.autocast("cpu", torch.float16):
                loss = loss_of(model, *batch())
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad(set_to_none=False)

    run, _ = trained_twice(train, memory_budget=budget)
    assert [event.kind for event in run.events] == ["backward", "unscale", "step", "clear"] * 2
    assert run.events[1].before == pytest.approx(8 * run.events[1].after)
    assert not errors_in(run)


@BUDGETS
def test_a_closure_and_a_gradient_penalty(budget):
    def train(model):
        def closure():
            optimizer.zero_grad()
            x = batch()[0].requires_grad_()
            (slope,) = torch.autograd.grad(model(x).tanh().sum(), x, create_graph=True)
            loss = (slope.norm(dim=1) - 1).square().mean()
            loss.backward()
            return loss

        optimizer = torch.optim.LBFGS(model.parameters(), 0.1, max_iter=2)
        optimizer.step(closure)

    run, model = trained_twice(train, lambda: Stack(depth=1), memory_budget=budget)
    assert [event.kind for event in run.events] == ["backward", "step", "clear", "backward"]
    assert_same_bits(run.debuggers[-1].grad("head.weight"), model.head.weight.grad)


def test_the_textbook_gan_is_healthy():
    def train(pair):
        maker, judge = pair
        steps = [torch.optim.Adam(model.parameters()) for model in pair]
        fake = maker(torch.randn(8, 4))
        for loss in (
            functional.softplus(-judge(batch(8)[0])),
            functional.softplus(judge(fake.detach())),
        ):
            loss.mean().backward()
        steps[1].step()
        functional.softplus(-judge(fake)).mean().backward()
        steps[0].step()

    run, _ = trained_twice(train, lambda: nn.ModuleList([nn.Linear(4, 16), nn.Linear(16, 1)]))
    assert len(run.debuggers) == 3 and not errors_in(run)
    assert "in-place" in gl.diagnose(run).checked


def test_a_detach_that_no_pass_makes_up_for_is_found():
    first, second = nn.Linear(16, 16), nn.Linear(16, 1)
    with gl.record() as run:
        for _ in range(2):
            second(first(batch()[0]).detach()).sum().backward()
    (finding,) = errors_in(run)
    assert finding.kind == "disconnected" and "detach" in finding.source.text


def test_truncated_backpropagation_does_not_grow():
    cell, state, total = nn.GRUCell(16, 4), None, 0
    with gl.record() as run:
        for _ in range(4):
            state = cell(batch()[0], None if state is None else state.detach())
            state.sum().backward()
            total += state.sum()
    assert len({len(debugger.graph.operations) for debugger in run.debuggers[1:]}) == 1


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("padding", [None, torch.arange(5) > torch.tensor([[2], [3], [4]])])
def test_a_teachers_fast_path_stays(padding):
    layer = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2).eval()
    x = torch.randn(3, 5, 16)

    def train(model):
        with torch.no_grad():
            target = layer(x, src_key_padding_mask=padding)
        functional.mse_loss(model(x), target).backward()

    trained_twice(train, lambda: nn.Linear(16, 16))


def test_several_roots_and_a_given_gradient():
    w = torch.tensor([1.0, 2.0], requires_grad=True)
    with gl.record() as run:
        torch.autograd.backward([w * w, w.sum()], [torch.tensor([3.0, 5.0]), None])
    (debugger,) = run.debuggers
    assert_same_bits(debugger.grad("w"), w.grad)
    debugger.feed({"w": [2.0, 2.0]})
    assert debugger.grad("w").tolist() == [13, 21]


def test_a_swap_and_a_feed_are_rounded_as_pytorch_rounds():
    def loss(w, through=torch.relu):
        return (through(w * w - 1) * 1.2345).sum()

    w = torch.linspace(-2, 2, 9, dtype=torch.bfloat16).requires_grad_()
    with gl.record() as run:
        loss(w).backward()
    (debugger,) = run.debuggers
    debugger.rules.use("Relu", "straight_through")
    assert_same_bits(debugger.grad("w"), torch.autograd.grad(loss(w, torch.clone), w)[0])
    debugger.rules.reset()
    assert_same_bits(debugger.grad("w"), w.grad)
    other = (w.detach() * 1.1).requires_grad_()
    debugger.feed({"w": other.detach().float().numpy()})
    assert_same_bits(debugger.value(debugger.loss), loss(other))
    assert_same_bits(debugger.grad("w"), torch.autograd.grad(loss(other), other)[0])


def test_where_our_rule_differs_the_step_says_so():
    x = torch.tensor([1.0, float("inf"), 2.0], requires_grad=True)
    lab = gl.explore(lambda x: x.prod(), x)
    assert_same_bits(lab.debugger.grad("x"), torch.autograd.grad(x.prod(), x)[0])
    assert "graphlab's rule differs" in lab._explanations


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: (x - 1e-3 - x).log().neg() * 0 + x, torch.tensor([1.0], dtype=torch.bfloat16)),
        (lambda x: (1 - x.sigmoid()).log(), torch.tensor([7.0], dtype=torch.bfloat16)),
        (lambda x: torch.atan2(x, 2 * x), torch.tensor([1e-20])),
    ],
)
def test_a_nan_that_only_pytorchs_arithmetic_makes_is_found(function, x):
    x = x.clone().requires_grad_()
    (grad,) = torch.autograd.grad(function(x).sum(), x)
    assert not grad.isfinite().all()
    assert errors_in(function, x)[0].kind.startswith("non-finite")


def test_a_function_that_is_a_whole_step():
    model, calls = Stack(), []
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def step(*batches):
        calls.append(1)
        for x, y in batches:
            loss = loss_of(model, x, y)
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    before = model.head.weight.detach().clone()
    assert not errors_in(step, batch())
    lab = gl.explore(step, batch(4), batch(5))
    assert len(calls) == 2 and len(lab.run.debuggers) == 2
    assert torch.equal(model.head.weight, before) and model.head.weight.grad is None
    single = gl.explore(step, batch()).debugger
    loss_of(model, *batch()).backward()
    assert_same_bits(single.grad("head.weight"), model.head.weight.grad)


def test_compiled_code_runs_eagerly_with_a_notice_and_is_compiled_again():
    runs = []

    def backend(graph, inputs):
        return lambda *args: runs.append(1) or graph(*args)

    model = torch.compile(nn.Linear(16, 3), backend=backend)
    with pytest.warns(gl.GraphlabWarning, match="ran eagerly"), gl.record() as run:
        loss_of(model, *batch()).backward()
    assert not runs and "ran eagerly" in str(gl.explore(run)._status["notes"])
    model(batch()[0])
    assert runs


def test_the_run_holds_no_tensor_of_the_block():
    def step():
        logits = model(batch()[0])
        logits.sum().backward()
        return weakref.ref(logits.untyped_storage())

    model = Stack()
    with gl.record() as run:
        reference = step()
    gc.collect()
    assert reference() is None and np.isfinite(run.debuggers[0].grad("head.bias")).all()


@pytest.mark.parametrize("reentrant", [False, True])
def test_the_inside_of_a_checkpoint_is_shown(reentrant):
    runs = []
    for model in (Stack(), Stack(reentrant=reentrant)):
        model.load_state_dict(runs[0][1] if runs else model.state_dict())
        with gl.record() as run:
            loss_of(model.eval(), *batch()).backward()
        run.debuggers[0].rules.use("Relu", "guided")
        runs.append((run.debuggers[0], model.state_dict()))
    for name in ("layers/1/act/relu", "first.weight"):
        np.testing.assert_allclose(runs[1][0].grad(name), runs[0][0].grad(name), 1e-4, 1e-7)


def test_a_penalty_without_create_graph_is_cut_off():
    model, x = Stack(), batch()[0].requires_grad_()
    with gl.record() as run:
        score = model(x).sum()
        (slope,) = torch.autograd.grad(score, x, retain_graph=True)
        (score + slope.square().sum()).backward()
    (finding,) = errors_in(run)
    assert finding.kind == "disconnected" and "autograd.grad" in finding.source.text


def test_a_gradient_through_ops_on_another_thread_is_not_lost():
    model, x = Stack().eval(), batch()[0]

    def loss(x):
        with ThreadPoolExecutor(1) as pool:
            return model.head(pool.submit(model.first, x).result()).sum()

    lab = gl.explore(loss, x)
    loss(x).backward()
    assert_same_bits(lab.debugger.grad("first.weight"), model.first.weight.grad)
    assert "on another thread" in lab._status["notes"][0]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_after_its_optimiser_has_run():
    model = torch.jit.script(nn.Sequential(nn.Linear(16, 8), nn.Tanh(), nn.Linear(8, 3)))
    with gl.record() as run:
        for _ in range(4):
            model.zero_grad()
            loss_of(model, *batch()).backward()
    assert not errors_in(run)
    assert_same_bits(run.debuggers[-1].grad("0.weight"), next(model.parameters()).grad)


@pytest.mark.slow
@BUDGETS
def test_hugging_faces_trainer_with_lora(budget, tmp_path):
    from peft import LoraConfig, get_peft_model
    from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

    def make():
        sizes = {"hidden_size": 32, "intermediate_size": 64, "vocab_size": 99}
        sizes["initializer_range"] = 32**-0.5  # the default suits a width of thousands
        base = LlamaForCausalLM(LlamaConfig(num_hidden_layers=2, num_attention_heads=2, **sizes))
        return get_peft_model(base, LoraConfig(r=4, task_type="CAUSAL_LM"))

    def train(model):
        rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(99, (32, 8))]
        steps = {"max_steps": 2, "gradient_accumulation_steps": 2, "eval_steps": 1}
        settings = TrainingArguments(
            tmp_path, bf16=True, use_cpu=True, eval_strategy="steps", **steps
        )
        Trainer(model, settings, train_dataset=rows, eval_dataset=rows[:2]).train()

    run, _ = trained_twice(train, make, memory_budget=budget)
    assert [e.kind for e in run.events] == ["backward", "backward", "clip", "step", "clear"] * 2
    assert not errors_in(run)


def test_no_tensor_is_printed_to_make_a_name(monkeypatch):
    model = Stack()
    optimizer = torch.optim.Adam(model.parameters())
    monkeypatch.setattr(torch.Tensor, "__repr__", lambda *args, **kwargs: pytest.fail("slow"))
    for _ in range(2):
        with gl.record() as run:
            loss_of(model, *batch()).backward()
            optimizer.step()
    assert len(run.events) == 2


def test_hooks_that_close_over_other_tensors():
    model, mask, calls = Stack(), torch.tensor([1.0, 0, 1]), []
    model.head.bias.register_hook(lambda grad: calls.append(1) or grad * mask)
    model.layers[0].register_full_backward_hook(lambda module, sent, _: (2 * sent[0],))
    with gl.record() as run:
        loss_of(model, *batch()).backward()
    for name in ("head.bias", "first.weight"):
        assert_same_bits(run.debuggers[0].grad(name), model.get_parameter(name).grad)
    assert len(calls) == 1
