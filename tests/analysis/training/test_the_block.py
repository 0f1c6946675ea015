"""What a `with gl.Watch()` block measures, and what it leaves alone."""

import gc
import math
import threading
import weakref
from unittest.mock import patch

import pandas as pd
import pytest
import torch
from torch import nn
from torch.optim import optimizer as optimizers

import graphlab as gl
from graphlab.analysis.training.watch import Watch
from graphlab.interop.torch.watching import follower, journal, tape, transfer
from tests.support import loops
from tests.support.watching import assert_quiet_and_unchanged, watched


def hooks():
    return [
        *(
            dict(vars(kind))
            for kind in (nn.Module, torch.amp.GradScaler, type(torch.autograd.Function))
        ),
        dict(optimizers._global_optimizer_pre_hooks),
        dict(optimizers._global_optimizer_post_hooks),
        dict(nn.modules.module._global_forward_pre_hooks),
        torch.autograd._engine_run_backward,
        torch._C._len_torch_function_stack(),
    ]


def short_run(steps=4):
    model = loops.mlp(nn.BatchNorm1d(32), nn.Dropout())
    return loops.train(model, torch.optim.AdamW(model.parameters()), steps)


def test_the_history_against_the_loops_own_numbers():
    expected = []

    def loop():
        model = nn.Sequential(nn.Linear(10, 300), nn.Tanh(), nn.Linear(300, 8), nn.Linear(8, 4))
        model[2].requires_grad_(False)
        optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler("cpu")
        for step in range(5):
            optimizer.param_groups[0]["lr"] = torch.tensor(rate := 0.1 / (step + 1))
            optimizer.zero_grad()
            for loss in (losses := [loops.loss_of(model) / 2 for _ in range(2)]):
                scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            norm = nn.utils.clip_grad_norm_(model.parameters(), 0.01)
            old = [nn.utils.parameters_to_vector(model[i].parameters()).detach() for i in (0, 3)]
            scaler.step(optimizer)
            scaler.update()
            new = [nn.utils.parameters_to_vector(model[i].parameters()).detach() for i in (0, 3)]
            shares = [float((b - a).norm() / a.norm()) for a, b in zip(old, new, strict=True)]
            expected.append([step, sum(losses).item(), rate, norm.item(), *shares])

    watch = watched(loop, history=3)[0]
    table, wanted = pd.DataFrame(watch.scalars()), pd.DataFrame(expected[2:])
    exact = ["step", "loss", "learning_rate", "gradient_norm", "update/3"]
    assert table[exact].to_numpy() == pytest.approx(wanted[[0, 1, 2, 3, 5]].to_numpy(), rel=1e-3)
    assert table["update/0"].to_numpy() == pytest.approx(wanted[4].to_numpy(), rel=0.15)
    step, _, norms, overflowed = watch.history[-1]
    assert (step, list(norms), overflowed) == (4, ["0", "3"], False)
    assert watch.logbook.layers == ["0", "2", "3"]


def test_a_gans_two_optimizers_make_one_step():
    watch = watched(loops.gan)[0]
    assert watch.steps == 40
    assert {name.split(".")[0] for name in watch.history[-1].updates} == {"critic", "generator"}


def test_one_wait_for_the_device_per_step():
    def waits(steps):
        calls = []

        def counting(name):
            real = getattr(torch.Tensor, name)
            return lambda *args, **kwargs: calls.append(name) or real(*args, **kwargs)

        def loop():
            model = loops.mlp(nn.BatchNorm1d(32))
            loops.train(model, torch.optim.SGD(model.parameters(), 0.1), steps)

        names = ("numpy", "tolist", "item", "__bool__", "__float__", "__int__")
        with patch.multiple(torch.Tensor, **{name: counting(name) for name in names}):
            watched(loop, keep_steps=False)
        return len(calls)

    assert waits(30) - waits(10) == 20


@pytest.mark.parametrize("error", [None, KeyboardInterrupt, ValueError])
def test_leaving_the_block_removes_every_hook(error):
    class Failing(nn.Module):
        def forward(self, x):
            raise error

    before = hooks()
    with pytest.raises(error or AssertionError), gl.Watch():
        model = short_run()
        assert hooks() != before
        nn.Sequential(Failing())(torch.ones(2)) if error else None
        raise AssertionError
    assert hooks() == before
    assert all(x._backward_hooks is None for x in model.parameters())


@pytest.mark.parametrize(
    "owner, name",
    [
        (tape.Tape, "add"),
        (tape.Tape, "of_module"),
        (journal.Journal, "after_backward"),
        (journal.Journal, "before_write"),
        (follower.Follower, "before_step"),
        (transfer.Transfer, "fetch"),
    ],
)
def test_a_fault_of_the_watch_is_one_warning(owner, name):
    torch.manual_seed(0)
    broken = patch.object(owner, name, side_effect=OSError("planted"))
    with broken, pytest.warns(gl.GraphlabWarning, match="planted") as said, gl.Watch() as watch:
        model = short_run()
    assert len(said) == 1 and "planted" in gl.diagnose(watch).headline()
    torch.manual_seed(0)
    torch.testing.assert_close(model.state_dict(), short_run().state_dict(), rtol=0, atol=0)


def test_a_watch_that_saw_nothing_says_so():
    model = loops.mlp()
    for loop, lack in [
        (lambda: loops.loss_of(model), "no backward pass"),
        (lambda: loops.loss_of(model).backward(), "no optimizer"),
    ]:
        watch, _, said = watched(loop)
        assert lack in said[0] and lack in str(gl.diagnose(watch))
        assert "No findings" not in str(gl.diagnose(watch))
        with pytest.raises(gl.GraphError, match="kept no step"):
            gl.explore(watch)


def test_the_report_can_be_read_while_it_runs():
    model = loops.mlp()
    optimizer, kinds = torch.optim.SGD(model.parameters(), 0.01), []
    with pytest.warns(gl.GraphlabWarning, match="stale-gradient"), gl.Watch() as watch:
        for _ in range(3):
            loops.loss_of(model).backward()
            optimizer.step()
            kinds.append([finding.kind for finding in gl.diagnose(watch).findings])
    assert kinds == [[], ["stale-gradient"], ["stale-gradient"]]


def test_a_graph_that_the_loop_holds_on_to_does_not_hold_the_batches():
    batches = []

    def loop():
        model, total = loops.mlp(), 0
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for _ in range(40):
            x, y = loops.classes()
            batches.append(weakref.ref(x))
            loops.step(optimizer, loss := nn.functional.cross_entropy(model(x), y))
            total = total + loss
        gc.collect()
        return sum(batch() is not None for batch in batches), weakref.ref(model)

    _watch, (alive, model), _ = watched(loop)
    gc.collect()
    assert alive <= tape.KEPT_STEPS + 1 and model() is None


def test_other_uses_of_graphlab_and_other_threads_inside_the_block():
    def loop():
        model = short_run()
        gl.diagnose(lambda: loops.loss_of(model) * math.nan)
        with torch.random.fork_rng():
            with Watch() as inner:
                short_run()
            (thread := threading.Thread(target=short_run)).start()
            thread.join()
        assert inner.steps == 4
        return model

    assert assert_quiet_and_unchanged(loop).steps == 4


def test_a_trainer_that_is_a_module():
    class Trainer(nn.Module):
        def forward(self):
            return short_run(6)

    assert assert_quiet_and_unchanged(Trainer()).steps == 6


def test_a_frozen_encoder_keeps_its_fast_path():
    def loop():
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        encoder, head = layer.eval().requires_grad_(False), nn.Linear(8, 1)
        optimizer = torch.optim.SGD(head.parameters(), 0.1)
        for _ in range(3):
            loops.step(optimizer, head(encoder(torch.randn(4, 5, 8))).square().mean())
        return head

    assert_quiet_and_unchanged(loop)


@pytest.mark.parametrize("whole_step", [False, True])
def test_compiled_code_stays_compiled(whole_step):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def loop(bad=None):
        torch._dynamo.reset()
        model = loops.mlp(nn.Dropout())
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        forward = model if whole_step else torch.compile(model, backend=backend, fullgraph=True)

        def step(x, y, w):
            loops.step(optimizer, (forward(x).square() * w).sqrt().mean())

        step = torch.compile(step, backend=backend) if whole_step else step
        for number in range(4):
            step(*loops.classes(), torch.tensor(float(number != bad)))
        return model

    assert assert_quiet_and_unchanged(loop).steps == 4
    assert len(graphs) >= 2 and (whole_step or len(graphs) == 2)
    error = watched(lambda: loop(bad=2))[0].error
    assert error.step == 2 and "all are finite" in str(error)
    assert ("compile only the model" if whole_step else "Input [0, 0] of sqrt is 0") in str(error)
