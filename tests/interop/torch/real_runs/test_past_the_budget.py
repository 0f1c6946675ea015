"""Runs that keep statistics, and whole tensors only where they are asked to or a NaN is born."""

import json
import random
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn import functional

import graphlab as gl
from graphlab.cli import main
from graphlab.core.unkept import is_unkept
from graphlab.interop.torch.observing import measuring
from tests.support.training import Stack, assert_same_bits, batch, errors_in, loss_of


def recorded(model, **options):
    torch.manual_seed(1)
    model.zero_grad()
    with gl.record(**options) as run:
        loss_of(model, *batch(40)).backward()
    return run


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("seed", range(12))
def test_statistics_are_numpys(dtype, seed):
    rng, limits = np.random.default_rng(seed), torch.finfo(dtype)
    scale = rng.choice([1, limits.max / 1e3, limits.tiny * 1e3])
    x = torch.tensor(rng.normal(size=(5, 7, 1)) * scale * (rng.random((5, 7, 1)) > 0.3)).to(dtype)
    x[0, : seed % 4, 0] = torch.tensor([-np.inf, np.inf, np.nan])[: seed % 4]
    x = x.expand(5, 7, 1 + seed % 3).transpose(0, 1)
    (facts,), numbers = measuring.measure([x]), x.double().numpy()
    assert facts.norm == pytest.approx(
        np.linalg.norm(numbers / scale) * scale, 1e-2, 0, nan_ok=True
    )
    assert facts.zeros == (numbers == 0).sum()
    kinds = np.isnan, np.isposinf, np.isneginf
    assert facts.non_finite == tuple(kind(numbers).sum() for kind in kinds)


@pytest.mark.parametrize("budget", [1, 60_000])
def test_every_norm_is_that_of_the_whole_recording(budget):
    model = Stack()
    whole, rough = (recorded(model, memory_budget=b).debuggers[0].latest for b in (None, budget))
    compared = 0
    for table in ("values", "gradients"):
        arrays = {y.name: x for y, x in getattr(whole, table).items()}
        assert {y.name for y in getattr(rough, table)} == set(arrays)
        for y, x in getattr(rough, table).items():
            if is_unkept(x):
                assert x.norm == pytest.approx(np.linalg.norm(arrays[y.name]), 1e-5)
                assert x.zeros == (arrays[y.name] == 0).sum()
                compared += 1
    assert compared > 50


@pytest.mark.parametrize("keep", ["layers.1", "model.layers.1", "*.1", ["head", "layers.[12]"]])
def test_a_kept_module_is_whole_and_takes_swaps(keep):
    model = Stack()
    whole, rough = (recorded(model, memory_budget=b, keep=keep).debuggers[0] for b in (None, 1))
    assert_same_bits(rough.grad("layers.1.up.weight"), model.layers[1].up.weight.grad)
    with pytest.raises(gl.NotKeptError, match=r"keep='layers\.0\.up'"):
        rough.grad("layers.0.up.weight")
    for debugger in (whole, rough):
        debugger.rules.use("Relu", "guided", at="layers/1")
    for name in ("layers.1.up.weight", "layers/1/norm/layernorm"):
        np.testing.assert_array_equal(rough.grad(name), whole.grad(name))
    assert not rough.latest.gradients[rough.graph["layers.0.up.weight"]].measured
    assert rough.error is None and "not kept" in gl.explore(rough)._numbers
    verdicts = {check.operation.name: check.verdict for check in gl.check_gradients(rough)}
    assert (verdicts["layers/1/up/linear"], verdicts["first/linear"]) == ("ok", "unchecked")


def root_of_negative(x):
    return (x - 0.5).sqrt()


def root_of_zero(x):
    return (x * x * (x > 0)).sqrt()


def norm_of_nothing(x):
    return x / x.relu().mul(0).sum(-1, keepdim=True)


def in_place(x):
    return x.clone().log_()


@pytest.mark.parametrize("fault", [root_of_negative, root_of_zero, norm_of_nothing, in_place])
def test_a_nan_is_found_with_its_element_from_statistics(fault):
    model = Stack(depth=12)
    model.layers[7].act.forward = fault
    whole, rough = (errors_in(recorded(model, memory_budget=b))[0] for b in (None, 1))
    assert rough.operation.name.startswith("layers/7/act") and rough.element is not None
    assert (rough.title, rough.source, rough.element) == (whole.title, whole.source, whole.element)


def test_a_mask_is_no_fault_and_a_whole_masked_row_is():
    def attend(x, mask):
        scores = (x @ x.T).masked_fill(mask, -np.inf)
        return (scores.softmax(-1) @ x).square().mean()

    x = batch(40)[0].mul(0.1).requires_grad_()
    with gl.torch_options(memory_budget=1):
        assert not errors_in(attend, x, torch.ones(40, 40).triu(1).bool())
        (finding,) = errors_in(attend, x, torch.ones(40, 40).triu(0).bool())
    assert finding.operation.type == "Softmax" and "whole row" in finding.message


@pytest.mark.parametrize(("gain", "kind"), [(0.3, "vanishing"), (4, "exploding")])
def test_depth_is_judged_from_norms(gain, kind):
    model = nn.Sequential(*(nn.Linear(16, 16, bias=False) for _ in range(14)))
    for layer in model:
        nn.init.orthogonal_(layer.weight, gain)
    with gl.record(memory_budget=1) as run:
        functional.l1_loss(model(batch(40)[0]), batch(40)[0]).backward()
    report = gl.diagnose(run)
    assert report.findings[0].kind == kind and "keep=" in report.unchecked["zero-gradient"]


def test_a_function_is_recorded_again_for_a_tensor_that_was_not_kept():
    model, (x, y) = Stack(), batch(40)
    with gl.torch_options(memory_budget=1):
        debugger = gl.explore(lambda x, y: loss_of(model, x, y), x, y).debugger
    loss_of(model, x, y).backward()  # it moves the random state on
    assert_same_bits(debugger.grad("layers.2.up.weight"), model.layers[2].up.weight.grad)
    assert debugger.value("cross_entropy/logsoftmax").shape == (40, 3)
    torch.optim.SGD(model.parameters(), 0.1).step()
    with pytest.raises(gl.NotKeptError, match="trained since"):
        debugger.grad("first.weight")


def test_tensors_are_freed_as_without_a_recording_and_fetched_in_batches(monkeypatch):
    transfers, real = [], measuring.fetched
    monkeypatch.setattr(measuring, "fetched", lambda xs: transfers.append(len(xs)) or real(xs))
    model, storages = Stack(depth=40), []
    for layer in model.layers:
        layer.down.register_forward_hook(
            lambda *a: storages.append(StorageWeakRef(a[2].untyped_storage()))
        )
    with gl.record(memory_budget=1) as run:
        loss = loss_of(model, *batch(40))
        alive = sum(not reference.expired() for reference in storages)
        loss.backward()
    waits = sum(map(bool, transfers))
    assert alive <= 5 and 0 < waits < len(run.debuggers[0].steps) / 10


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.lgamma().tanh()

    @staticmethod
    def backward(ctx, grad):
        return grad / 0


OPEN_WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = None
import graphlab as gl
run = gl.load(sys.argv[1])
gl.explore(run).to_html(sys.argv[1] + ".html")
found = gl.diagnose(sys.argv[1]).findings[0]
grad = run.debuggers[0].grad("head.weight").tolist()
print(json.dumps([found.title, found.source.text, grad, [e.kind for e in run.events]]))
"""


@pytest.mark.parametrize("budget", [None, 1])
def test_a_saved_run_opens_without_pytorch(budget, tmp_path):
    model = Stack().bfloat16()
    model.layers[1].act.forward = lambda x: Gate.apply(x) + x.digamma().mul(0).nan_to_num()
    with gl.record(memory_budget=budget, keep="head") as run:
        loss_of(model, batch(40)[0].bfloat16(), batch(40)[1]).backward()
        grad = model.head.weight.grad.tolist()
        torch.optim.SGD(model.parameters(), 0.1).step()
    gl.save(run, path := tmp_path / "step.graphlab")
    command = [sys.executable, "-c", OPEN_WITHOUT_TORCH, str(path)]
    said = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    found = errors_in(run)[0]
    assert json.loads(said) == [found.title, found.source.text, grad, ["backward", "step"]]
    assert repr(gl.load(path).events[1].updates) == repr(run.events[1].updates)


def test_the_command_reads_every_pass_of_a_saved_run(tmp_path):
    w = torch.ones(100, requires_grad=True)
    with gl.record(memory_budget=1) as run:
        for scale in (0, 1):
            (w * scale).sqrt().sum().backward()
    gl.save(run, path := tmp_path / "step.graphlab")
    said = CliRunner().invoke(main, ["diagnose", str(path)])
    assert said.exit_code == 1 and "pass 1 of 2" in said.output
    assert CliRunner().invoke(main, ["inspect", str(path)]).exit_code == 0


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_run_is_refused_or_opens(seed, tmp_path):
    gl.save(recorded(Stack(depth=1), memory_budget=1, keep="head"), path := tmp_path / "a.graphlab")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    rng, document = random.Random(seed), json.loads(members["graph.json"])
    part = rng.choice([document, document["events"][0], *[document["passes"][0]["observed"]] * 4])
    key = rng.choice(list(part))
    while isinstance(part[key], dict) and part[key] and rng.random() < 0.8:
        part, key = part[key], rng.choice(list(part[key]))
    part[key] = rng.choice(
        [None, -1, "x", [], {}, [1, 2], {"unkept": []}, {"array": "arrays/0.npy"}]
    )
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"graph.json": json.dumps(document)}).items():
            archive.writestr(name, data)
    try:
        run = gl.load(path)
    except gl.FormatError as error:
        assert "a.graphlab" in str(error)
    else:
        assert gl.explore(run).debugger.error is None and gl.diagnose(run).checked
