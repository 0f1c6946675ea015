"""Faults after public bug reports. The kinds and the `# culprit` marks are model-labelled."""

import runpy
from pathlib import Path

import pytest
import torch

import graphlab as gl

CASES = sorted((Path(__file__).parents[2] / "cases/gradient_bugs").glob("*.py"))
assert CASES, "Without them the test below would be skipped."
pytestmark = pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")


def serious(build):
    fn, inputs = build()
    return [finding for finding in gl.diagnose(fn, *inputs).findings if finding.severity != "note"]


def clamp_passes_at_its_bound():
    """From PyTorch 2.14 it does not, and so stops the infinite gradient of that case."""
    one = torch.ones((), requires_grad=True)
    return torch.autograd.grad(one.clamp(-1, 1), one)[0] == 1


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_one_finding_at_the_culprit_and_none_once_it_is_fixed(path):
    case = runpy.run_path(str(path))
    found = serious(case["build"])
    if case["KIND"] is None or (path.stem == "acos_at_one" and not clamp_passes_at_its_bound()):
        assert found == []
        return
    assert [finding.kind for finding in found] == [case["KIND"]]
    if "# culprit" in path.read_text():
        assert found[0].source.text.endswith("# culprit")
    assert serious(case["build_fixed"]) == []
