import copy
import math
import pickle
import random

import numpy as np
import pytest
import torch
from torch import nn

import graphlab as gl
from tests.support.eager import randn

X = randn(8, 4)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(), nn.Linear(6, 1))


def same(a, b):
    return all(torch.equal(p, q) for p, q in zip(a, b, strict=True))


def caught(watch, *args, **kwargs):
    with pytest.raises(gl.NonFiniteError) as raised:
        watch.backward(*args, **kwargs)
    return raised.value


@pytest.mark.parametrize("accumulate", [1, 3])
@pytest.mark.parametrize("scaled", [False, True])
def test_a_healthy_run_is_the_native_one_to_the_bit(accumulate, scaled):
    def train(watched):
        model, scaler = network(), torch.amp.GradScaler("cpu", enabled=scaled)
        optimizer, watch = torch.optim.SGD(model.parameters(), 0.1), gl.Watch(model, scaler=scaler)
        for step in range(6):
            if watched:
                loss = watch.backward(lambda x: model(x).square().mean(), x=X)
            else:
                loss = model(X).square().mean()
                scaler.scale(loss).backward()
            if step % accumulate == accumulate - 1:
                scaler.step(optimizer)
                scaler.update()
                optimizer.zero_grad()
        return [loss, *model.state_dict().values(), torch.get_rng_state()]

    assert same(train(True), train(False))


def test_the_history_is_bounded_and_has_each_layers_norm():
    model = network()
    watch = gl.Watch(model, history=3, scaler=torch.amp.GradScaler("cpu", init_scale=4.0))
    for _ in range(5):
        model.zero_grad()
        loss = watch.backward(lambda x: model(x).square().mean(), X)
    assert [record.step for record in watch.history] == [2, 3, 4] and watch.steps == 5
    last = watch.history[-1]
    assert last.loss == loss.item() and list(last.norms) == ["0", "1", "3"]
    grads = torch.cat([p.grad.ravel() for p in model[3].parameters()])
    assert last.norms["3"] == pytest.approx(grads.norm().item() / 4)


def test_a_gradient_is_caught_at_its_line_and_the_model_is_as_before(tmp_path):
    model = network()
    watch = gl.Watch(model, save_to=tmp_path / "step.graphlab")

    def loss_fn(x, weight):
        return (model(x).square() * weight).sqrt().mean()

    watch.backward(loss_fn, X, torch.ones(8, 1))
    before = copy.deepcopy([*model.state_dict().values(), *(p.grad for p in model.parameters())])
    error = caught(watch, loss_fn, X, torch.arange(8.0)[:, None])
    assert same(before, [*model.state_dict().values(), *(p.grad for p in model.parameters())])
    assert error.step == 1 and watch.error is error and isinstance(error, gl.GraphlabError)
    finding = error.report.findings[0]
    assert (finding.kind, finding.operation.type) == ("non-finite-gradient", "Sqrt")
    assert finding.source.line == loss_fn.__code__.co_firstlineno + 1
    assert "at step 1" in str(error) and finding.message in str(error)
    assert np.isnan(error.debugger.grad("0.weight")).any()
    assert gl.diagnose(error).findings[0].operation is finding.operation
    assert gl.diagnose(tmp_path / "step.graphlab").findings[0].message == finding.message
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
    watch.backward(loss_fn, X, torch.ones(8, 1))  # the loop may skip that batch and go on


def test_the_replay_has_the_same_draws_buffers_attributes_and_batch():
    class Drifting(nn.Module):
        def __init__(self):
            super().__init__()
            self.net, self.calls, self.generator = network(), 0, torch.Generator()
            self.register_buffer("average", torch.zeros(4))

        def forward(self, x):
            self.calls += 1
            self.average += x.mean(0)
            noise = torch.rand(4, generator=self.generator) + rng.random() + np.random.rand()
            return self.net(x.mul_(2)) * (noise + self.average + random.random() + self.calls)

    model, rng, seen = Drifting(), np.random.default_rng(0), []
    watch = gl.Watch(model)

    def loss_fn(x, shift, rng):
        y = model(x)
        seen.append(y.detach().clone())
        return (y.abs() + shift).log().mean()

    watch.backward(loss_fn, X.clone(), 1.0, rng)
    random_state = torch.get_rng_state()
    error = caught(watch, loss_fn, X.clone(), -1e9, rng)
    assert "The loss is NaN" in str(error) and error.report.findings[0].operation.type == "Log"
    (y,) = (node.inputs[0] for node in error.debugger.graph.operations if node.type == "Abs")
    np.testing.assert_allclose(error.debugger.value(y), seen[1], atol=1e-4)
    assert model.calls == 1 and not torch.equal(random_state, torch.get_rng_state())


def test_a_batch_of_nan_does_not_spoil_batch_norm():
    model, x = network(), X.clone()
    x[2, 1] = math.nan
    error = caught(gl.Watch(model), lambda batch: model(batch["x"]).mean(), {"x": x})
    assert "batch.x" in error.report.findings[0].message
    assert same(model.state_dict().values(), network().state_dict().values())
    assert all(p.grad is None for p in model.parameters())


def half_loss(model, x, floor=1.0):
    with torch.autocast("cpu", torch.float16):
        return (model(x).float().square() * floor).sqrt().mean()


def test_a_scalers_overflows_are_left_to_it():
    def train(watched):
        model, scaler = network(), torch.amp.GradScaler("cpu", init_scale=2.0**20)
        optimizer, watch = torch.optim.SGD(model.parameters(), 0.1), gl.Watch(model, scaler=scaler)
        for _ in range(7):
            optimizer.zero_grad()
            for _ in range(2):
                if watched:
                    watch.backward(half_loss, model, X)
                else:
                    scaler.scale(half_loss(model, X)).backward()
            scaler.step(optimizer)
            scaler.update()
        return watch, [*model.state_dict().values(), torch.tensor(scaler.get_scale())]

    (watch, state), (_, native) = train(True), train(False)
    assert same(state, native) and watch.history[0].overflowed and not watch.history[-1].overflowed


def test_a_scaler_hides_no_real_nan():
    model = network()
    watch = gl.Watch(model, scaler=torch.amp.GradScaler("cpu"))
    assert caught(watch, half_loss, model, X, 0.0).report.findings[0].operation.type == "Sqrt"


def test_autocast_around_the_call():
    model = network()
    with torch.autocast("cpu", torch.float16):
        error = caught(gl.Watch(model), lambda x: (0 * model(x)).sqrt().sum(), X)
    assert np.isnan(error.debugger.grad("0.weight")).any()


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_a_gradient_whose_square_is_out_of_range_is_finite(size):
    model = nn.Embedding(3, 4, sparse=True)
    watch = gl.Watch(model)
    watch.backward(lambda: {"loss": size * model(torch.tensor([1])).sum()})
    assert watch.history[0].norms["weight"] == pytest.approx(2 * size, rel=1e-6, abs=0)


def test_a_replay_that_is_finite_or_fails_says_so():
    model, batches = network(), iter([X * math.nan, X, X * math.nan])
    watch = gl.Watch(model)
    error = caught(watch, lambda: model(next(batches)).mean())
    assert "replay of this batch alone is finite" in str(error)
    error = caught(watch, lambda: model(next(batches)).mean())
    assert "StopIteration" in str(error) and error.debugger is None
    with pytest.raises(gl.GraphError, match="no debugger"):
        gl.diagnose(error)


def test_bad_arguments(tmp_path):
    model = network()
    for said, call in {
        "nn.Module": lambda: gl.Watch(model.parameters()),
        "GradScaler": lambda: gl.Watch(model, scaler=2.0),
        "factor above 1": lambda: gl.Watch(spikes=0.5),
        "needs the model": lambda: gl.Watch().backward(lambda: model(X).sum()),
        "history": lambda: gl.Watch(model, history=0),
        "End the name": lambda: gl.Watch(model, save_to="step.pt"),
        "does not exist": lambda: gl.Watch(model, save_to=tmp_path / "no" / "a.graphlab"),
        "takes the function": lambda: gl.Watch(model).backward(model(X).sum()),
        "one number": lambda: gl.Watch(model).backward(model, X),
        "no tensor": lambda: gl.Watch(model).backward(lambda: 1.0),
    }.items():
        with pytest.raises(gl.GraphlabError, match=said):
            call()
