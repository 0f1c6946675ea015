"""A NaN or an inf in a loop that knows nothing of the watch."""

import copy
import math
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import graphlab as gl
from tests.support.watching import faults_of, watched

ROWS, GUILTY, STEP = 6, 4, 3
NOISE = torch.Generator()


def batches(count=6):
    """Each has a weight for each example, and one weight is 0."""
    for step in range(count):
        weights = torch.ones(ROWS, 1)
        weights[GUILTY] = float(step != STEP)
        yield torch.randn(ROWS, 5, 4), weights


class Root(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.sqrt()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, grad):
        return grad / (2 * ctx.saved_tensors[0])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.drop = nn.Linear(4, 8), nn.BatchNorm1d(5), nn.Dropout(0.1)
        self.last, self.calls, self.penalty = nn.Linear(8, 3), 0, None

    def forward(self, x, inner=None, aside=None):
        self.calls += 1
        noise = torch.rand(8, generator=NOISE) + np.random.rand() + random.random()
        h = self.drop(self.first(x)) + noise / self.calls
        if inner is not None:
            h = h / inner[..., None]  # inside
        if aside is not None:
            self.penalty = (h.square().mean(2) * aside).log().mean()  # aside
        return self.last(self.norm(h))


def inside(model, x, w):
    return model(x, inner=w).mean()


def aside(model, x, w):
    return model(x, aside=w).mean() + model.penalty


def outside(model, x, w):
    return (model(x).square().sum(2) * w).sqrt().mean()  # outside


def flattened(model, x, w):
    y = (model(x).square() * w[..., None]).transpose(0, 1).reshape(-1, 3)
    return y.log().mean()  # flattened


def in_the_data(model, x, w):
    target = x[..., :3].sum(1) * w / w  # in_the_data
    return F.mse_loss(model(x).mean(1), target)


def in_place(model, x, w):
    errors = model(x).square().sum(2)
    errors[:, :2] *= w
    errors.sqrt_()  # in_place
    return errors.mean()


def custom(model, x, w):
    return Root.apply(model(x).square().sum(2) * w).mean()  # custom


def checkpointed(model, x, w):
    return checkpoint(inside, model, x, w, use_reentrant=False)


def in_a_penalty(model, x, w):
    x = x.requires_grad_()
    (slope,) = torch.autograd.grad(model(x).square().sum(), x, create_graph=True)
    return (slope.square().sum(2) * w).sqrt().mean()  # in_a_penalty


def only_the_loss(model, x, w):
    return model(x).mean() + w.log().mean()  # only_the_loss


def run(loss_of, model, optimizer=None):
    optimizer = optimizer or torch.optim.Adam(model.parameters())
    for x, w in batches():
        model.before = copy.deepcopy(dict(model.named_parameters()))
        optimizer.zero_grad()
        loss_of(model, x, w).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()


LOSSES = [inside, aside, outside, flattened, in_the_data, in_place, custom, only_the_loss]


@pytest.mark.parametrize("budget", [None, 1])
@pytest.mark.parametrize("loss_of", [*LOSSES, checkpointed, in_a_penalty])
def test_it_names_the_line_and_the_example_and_spoils_nothing(loss_of, budget):
    model = Net()
    with gl.torch_options(memory_budget=budget):
        watch, _, said = watched(lambda: run(loss_of, model))
    error, mark = watch.error, loss_of.__name__.replace("checkpointed", "inside")
    assert error.step == STEP and not said and "all are finite" in str(error)
    finding = error.report.findings[0]
    assert finding.source.text.endswith(f"# {mark}") and finding.message in str(error)
    assert finding.example == GUILTY or loss_of is in_a_penalty
    assert faults_of(watch)[0].source == finding.source
    assert all(torch.equal(x, model.before[name]) for name, x in model.named_parameters())
    assert all(x.isfinite().all() for x in model.buffers())
    assert model.calls == STEP + 1 or loss_of is checkpointed


def test_the_replay_has_the_numbers_of_the_real_step():
    model, seen = Net(), []

    def loss_of(model, x, w):
        with torch.autocast("cpu", torch.bfloat16):
            seen.append(y := F.dropout(model(x.mul_(2)), 0.5).float())
        return ((y.abs() + 1) * w[..., None]).log().mean()

    debugger = watched(lambda: run(loss_of, model))[0].error.debugger
    (y,) = (node.inputs[0] for node in debugger.graph.operations if node.type == "Abs")
    np.testing.assert_array_equal(debugger.value(y), seen[STEP].detach())


def test_a_loop_may_skip_the_batch_and_go_on():
    model = Net()
    optimizer, failed = torch.optim.SGD(model.parameters(), 0.01), []
    with gl.Watch() as watch:
        for step, (x, w) in enumerate(batches()):
            try:
                inside(model, x, w).backward()
                optimizer.step()
                optimizer.zero_grad()
            except gl.NonFiniteError:
                failed.append(step)
    assert failed == [STEP] and watch.steps == 6
    assert all(x.isfinite().all() for x in model.state_dict().values())


def test_an_update_by_hand_is_stopped_too():
    model = Net()
    with pytest.raises(gl.NonFiniteError, match="at step 3"), gl.Watch():
        for x, w in batches():
            model.zero_grad()
            outside(model, x, w).backward()
            for weight in model.parameters():
                weight.data -= 0.01 * weight.grad
    assert all(x.isfinite().all() for x in model.parameters())


def test_of_several_passes_the_guilty_one_is_kept():
    model = Net()
    with pytest.raises(gl.NonFiniteError, match="pass 4 of 6") as raised, gl.Watch():
        for x, w in batches():
            outside(model, x, w).backward()
        torch.optim.SGD(model.parameters(), 0.1).step()
    assert raised.value.report.findings[0].operation.type == "Sqrt"


def test_a_pass_with_no_step_is_checked_at_the_end_and_beside_another_error():
    model, (x, w) = Net(), list(batches())[STEP]
    with pytest.raises(gl.NonFiniteError, match="sqrt"), gl.Watch():
        outside(model, x, w).backward()
    with pytest.raises(RuntimeError, match="cannot be clipped") as raised, gl.Watch():
        outside(model, x, w).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
    assert "# outside" in raised.value.__notes__[0]


@pytest.mark.parametrize("alone", [False, True])
def test_it_looks_before_it_calls_the_weights_intact(alone):
    model, x = nn.Linear(40, 40), torch.ones(2, 40)
    model.weight.data[7, 1] = math.nan
    with pytest.raises(gl.NonFiniteError, match=r"spoilt before this step.*'weight'") as raised:
        if alone:
            gl.Watch(model).backward(lambda: model(x).sum())
        with gl.Watch():
            model(x).sum().backward()
    assert "not been touched" not in str(raised.value)
    assert raised.value.report.findings[0].kind == "non-finite-value"


def test_an_update_that_spoils_one_unsampled_element_is_found_at_the_end():
    def loop():
        model = nn.Linear(40, 40, bias=False)
        x = torch.rand(3, 40) * (torch.arange(40) != 1)
        model(x)[:, 0].sum().backward()
        model.weight.grad[1:] = 1
        torch.optim.Adam(model.parameters(), eps=0).step()
        return model

    watch, model, said = watched(loop)
    assert model.weight.isnan().sum() == 1 and "eps is 0" in said[0]
    assert faults_of(watch)[0].kind == "non-finite-update"


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("every", [1, 4])
def test_a_nan_that_the_scaler_keeps_skipping(fused, every):
    model, scaler = Net(), torch.amp.GradScaler("cpu")
    optimizer, (x, w) = torch.optim.Adam(model.parameters(), fused=fused), list(batches())[STEP]
    with pytest.raises(gl.NonFiniteError, match="# outside"), gl.Watch() as watch:
        for step in range(20):
            optimizer.zero_grad()
            scaler.scale(outside(model, x, w + step % every)).backward()
            scaler.step(optimizer)
            scaler.update()
    assert watch.error.step == 2 * every and sum(x.overflowed for x in watch.history) == 2


def test_a_nan_that_the_loop_replaces_is_a_warning():
    def loop(model):
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for x, w in batches():
            optimizer.zero_grad()
            outside(model, x, w).backward()
            for weight in model.parameters():
                weight.grad.nan_to_num_(0, 0, 0)
            optimizer.step()

    watch, _, said = watched(lambda: loop(Net()))
    assert not watch.error and len(said) == 1 and "is replaced" in said[0]
    assert gl.diagnose(watch.kept[STEP]).findings[0].source.text.endswith("# outside")


def test_the_saved_step_and_its_page(tmp_path):
    watch = watched(lambda: run(inside, Net()), save_to=tmp_path / "step.graphlab")[0]
    finding = gl.diagnose(tmp_path / "step.graphlab").findings[0]
    assert finding.message == watch.error.report.findings[0].message
    assert finding.example == GUILTY and "step.html" in str(watch.error)
    assert (tmp_path / "step.html").read_text().startswith("<!doctype html>")


class Amplifier(nn.Module):
    """It passes values on as they are, and multiplies the gradient."""

    gain = 1.0

    def forward(self, x):
        return x + (self.gain - 1) * (x - x.detach())


def test_a_spike_is_kept_with_the_layer_in_which_it_starts(tmp_path):
    def loop():
        layers = [nn.Linear(4, 4) for _ in range(4)]
        model = nn.Sequential(*layers[:2], amplifier := Amplifier(), *layers[2:])
        optimizer = torch.optim.SGD(model.parameters(), 1e-3)
        for step in range(20):
            optimizer.zero_grad()
            for part in range(3):
                amplifier.gain = 500.0 if (step, part) == (12, 1) else 1.0
                model(torch.randn(64, 4)).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1e-3)
            optimizer.step()

    assert not watched(loop)[2]
    watch, _, said = watched(loop, spikes=True, save_to=tmp_path / "a.graphlab")
    assert len(said) == 1 and "spikes at step 12, starting in 1" in said[0]
    norm = watch.history[12].norms["0"]
    kept = gl.load(tmp_path / "a-spike-12.graphlab").debuggers[0]
    assert math.hypot(*(np.linalg.norm(kept.grad(x)) for x in ("0.weight", "0.bias"))) > 0.9 * norm
