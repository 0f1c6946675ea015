"""The kinds and the marked lines in tests/cases/training_bugs are model-labelled."""

import runpy
from pathlib import Path

import pytest
import torch

import graphlab as gl
from graphlab.analysis.diagnosis.finding import LOOP_KINDS
from tests.support import loops
from tests.support.watching import assert_quiet_and_unchanged, faults_of, watched

CASES = sorted((Path(__file__).parents[2] / "cases/training_bugs").glob("*.py"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_loops_after_public_reports(path):
    case = runpy.run_path(path)
    if kind := case["KIND"]:
        watch, _, said = watched(lambda: list(case["train"]()))
        first = faults_of(watch)[0]
        assert first.kind == kind and Path(first.source.file) == path
        assert sum(f"({kind})" in text for text in said) == 1 or f"({kind})" in str(watch.error)
        if kind in LOOP_KINDS:
            assert first.operation is None
            assert any(word in first.source.text for word in ("backward", "clip", "step"))
    watch, losses, said = watched(lambda: list(case["train"](fixed=True))[1:])
    assert not said and not faults_of(watch)
    assert losses == list(case["train"](fixed=True))[1:]
    assert [x.loss for x in watch.history] == pytest.approx(losses, rel=1e-5)


@pytest.mark.parametrize("name", loops.HEALTHY)
def test_a_healthy_loop_gets_silence(name):
    watch = assert_quiet_and_unchanged(loops.HEALTHY[name])
    assert gl.diagnose(watch).headline().startswith(("No findings", "1 note", "2 notes"))
    assert "disconnected" in gl.diagnose(watch).checked


@pytest.mark.parametrize("name", loops.FAULTY)
def test_a_faulty_loop_gets_its_kind_first(name):
    loop, kind = loops.FAULTY[name]
    first = faults_of(watched(lambda: loop(False))[0])[0]
    assert first.kind == kind and first.source.file == loops.__file__
    assert not watched(lambda: loop(True))[2]


def test_a_runaway_is_not_blamed_on_the_op_that_overflows():
    error = watched(lambda: loops.one_step_to_infinity(False))[0].error
    assert "logarithm" not in str(error) and "Lower the learning rate" in str(error)
    kinds = [finding.kind for finding in gl.diagnose(error).findings]
    assert kinds[:2] == ["learning-rate", "non-finite-value"]


def test_backward_alone_sees_the_updates_between_its_calls():
    torch.manual_seed(0)
    model = loops.mlp()
    optimizer, watch = torch.optim.SGD(model.parameters(), 5.0), gl.Watch(model)
    with pytest.raises(gl.NonFiniteError, match="overshoot"):
        for _ in range(40):
            optimizer.zero_grad()
            watch.backward(loops.squared_error, model)
            optimizer.step()
    assert "clipping" in gl.diagnose(watch).unchecked


def test_a_finding_is_taken_back_when_the_parameters_join_the_optimizer():
    def loop():
        model = loops.mlp()
        optimizer = torch.optim.Adam(model[2].parameters(), 1e-2)
        loops.train(model, optimizer, 25)
        model.zero_grad()
        optimizer.add_param_group({"params": model[0].parameters()})
        loops.train(model, optimizer, 3)

    watch, _, said = watched(loop)
    assert len(said) == 1 and "not-optimized" in said[0] and not faults_of(watch)


def test_the_first_step_is_diagnosed_and_ranks_below_a_fault_of_the_loop():
    def loop():
        model = loops.mlp()
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(12):
            x, y = loops.classes()
            torch.nn.functional.cross_entropy(model[2](model[:2](x).detach()), y).backward()
            optimizer.step()

    watch = watched(loop)[0]
    stale, cut = faults_of(watch)
    assert (stale.kind, cut.kind, cut.step) == ("stale-gradient", "disconnected", 0)
    assert ".detach()" in cut.source.text and "0.weight" in cut.consequences[0]
    assert set(watch.kept) == {0, stale.step}
    assert not watched(loop, keep_steps=False)[0].kept
