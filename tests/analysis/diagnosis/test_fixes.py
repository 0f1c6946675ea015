"""A fix must work twice: on the recording, and in PyTorch once its line is pasted in."""

import inspect
import runpy
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import graphlab as gl

CASES = sorted((Path(__file__).parents[2] / "cases/gradient_bugs").glob("*.py"))
HEAD = "import numpy as np, torch, graphlab as gl\nfrom torch.nn import functional as F\n"
# Each is the body of a loss of w = [0, 1, 2, -3], of y = [1, NaN, 0, 2] and of k = [0, 1, 0, 1].
LOSSES = [
    "p = w.abs() / 3\nreturn torch.where(p > 0, -p * p.log(), 0).sum()",
    "return torch.sqrt((w * k).square()).sum()",
    "return (w.abs() ** 0.5).mean()",
    "return (k / w).sum() + (w / 2).sum()",
    "return (w / 2 + 1 / w.abs()).tanh().sum()",
    "return (w * 50).softmax(0).log()[3] * 2",
    "return -torch.log(torch.sigmoid(50 * w)).mean()",
    "return torch.log(1 + torch.exp(-50 * w)).sum()",
    "return (60 * w).exp().sum(0).log()",
    "z = 60 * w\nreturn (z.exp() / z.exp().sum(0))[1]",
    "z = 60 * w\ne = z.exp()\nreturn (e / e.sum(0))[1]",
    "return (1 / (1 + (-50 * w).exp())).sum()",
    "return torch.acos(w[:2]).sum()",
    "return torch.atanh(w[:2]).sum()",
    "return ((w - y) ** 2)[~y.isnan()].mean()",
    "return F.mse_loss(w, y)",
    "return w[w > 5].mean() + w.sum()",
    "return (w[:1].std() * w).sum()",
    "return F.cross_entropy(w[None], torch.tensor([-100])) + w.sum()",
    "scores = w + torch.full((4,), -torch.inf)\nreturn scores.softmax(0)[0] + w.sum()",
    "log_p = w.masked_fill(k > 0, -torch.inf).log_softmax(0)\nreturn (log_p.exp() * log_p).sum()",
    "a = w.abs().sqrt().sum()\nb = w.abs().log().sum()\nreturn a + b",
    "return (\n    w\n    .square()\n    .rsqrt()\n    .sum()\n)",
    "return (w * (k * w).sum().relu().reciprocal()).sum()",
    "return torch.where(w > 0, torch.log2(w), w).sum()",
    "return (w.half() * 200).square().float().mean()",
]


def loaded(path, text):
    path.write_text(text)
    return runpy.run_path(str(path))


def pasted(text, diff):
    lines = diff.splitlines()
    while lines:
        count = next(i for i, line in enumerate(lines) if line[0] == "+")
        rest = next((i for i, x in enumerate(lines) if i > count and x[0] == "-"), len(lines))
        old, new = ([line[2:] for line in part] for part in (lines[:count], lines[count:rest]))
        indent = next(x for x in text.splitlines() if x.strip() == old[0]).split(old[0])[0]
        text, lines = (
            text.replace(f"\n{indent}".join(old), f"\n{indent}".join(new), 1),
            lines[rest:],
        )
    return text


def assert_finite(debugger):
    assert np.isfinite(debugger.value(debugger.loss)).all()
    assert all(
        np.isfinite(grad).all() for grad in map(debugger.grad, debugger.wrt) if grad is not None
    )


def inputs():
    w = torch.tensor([0.0, 1, 2, -3], requires_grad=True)
    return w, torch.tensor([1, torch.nan, 0, 2]), torch.tensor([0.0, 1, 0, 1])


@pytest.mark.filterwarnings("ignore:std")
@pytest.mark.parametrize("body", LOSSES)
def test_a_nan_gets_a_fix_that_works(body, tmp_path):
    text = f"{HEAD}def loss(w, y, k):\n{textwrap.indent(body, '    ')}\n"
    report = gl.diagnose(loaded(tmp_path / "a.py", text)["loss"], *inputs())
    finding = report.findings[0]
    assert finding.kind.startswith("non-finite") and finding.fixes, report
    for fix in finding.fixes:
        assert_finite(fix.apply())
    fix = finding.fixes[0]
    assert fix.description in str(report)
    if fix.diff is None:
        assert "half" in body or "e / e" in body
        return
    w, *data = inputs()
    (loss := loaded(tmp_path / "b.py", pasted(text, fix.diff))["loss"](w, *data)).backward()
    debugger = fix.apply()
    np.testing.assert_allclose(debugger.value(debugger.loss), loss.detach(), rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(debugger.grad("w"), w.grad, rtol=1e-3, atol=1e-6)


def test_the_reported_nans(tmp_path):
    cured = []
    for path in (path for path in CASES if 'KIND = "non-finite' in path.read_text()):
        model, given = runpy.run_path(str(path))["build"]()
        for finding in gl.diagnose(model, *given).findings[:1]:
            cured.append(bool(finding.fixes))
            for fix in finding.fixes:
                assert_finite(fix.apply())
                if fix.diff:
                    case = loaded(tmp_path / path.name, pasted(path.read_text(), fix.diff))
                    again, given = case["build"]()
                    assert all(x.severity != "error" for x in gl.diagnose(again, *given).findings)
    assert len(cured) >= 12 and np.mean(cured) >= 0.8


def test_a_rule_that_leaves_nans_is_not_offered():
    def entropy(p):
        return torch.where(p > 0, -p * p.log(), 0).sum()

    debugger = gl.explore(entropy, torch.tensor([0.0, 0.5, 0.5], requires_grad=True)).debugger
    (finding,) = gl.diagnose(debugger).findings
    (fix,) = finding.fixes
    assert finding.remedy.rule == "safe" and "rules.use" not in str(finding)
    assert (
        fix.diff.splitlines()[1]
        == "+ return torch.where(p > 0, -p * p.clamp(min=1e-12).log(), 0).sum()"
    )
    assert np.isnan(debugger.grad("p")).any()  # the original is as it was


def test_numpy_code_gets_numpy():
    def distance(a):
        return np.sqrt(np.square(a).sum(1)).mean()

    edit, rule = gl.diagnose(distance, np.array([[0.0, 0], [3, 4]])).findings[0].fixes
    assert "np.sqrt(np.clip(np.square(a).sum(1), 1e-12, None))" in edit.diff and rule.is_rule
    for fix in (edit, rule):
        np.testing.assert_allclose(fix.apply().grad("a"), [[0, 0], [0.3, 0.4]])


def column(layer, x, y):
    return (layer(x)[:, :1] - y.float()).square().mean()


def detached(layer, x, y):
    return nn.functional.cross_entropy(layer(x).detach() * layer.bias, y)


def twice(layer, x, y):
    return nn.functional.cross_entropy(layer(x).softmax(1), y)


def no_logarithm(layer, x, y):
    return nn.functional.nll_loss(torch.softmax(layer(x), 1), y)


@pytest.mark.parametrize("loss", [column, detached, twice, no_logarithm])
def test_other_kinds(loss, tmp_path):
    torch.manual_seed(0)
    given = nn.Linear(3, 4), torch.randn(6, 3), torch.arange(6) % 4
    fix = gl.diagnose(loss, *given).findings[0].fixes[0]
    text = pasted(f"{HEAD}from torch import nn\n{inspect.getsource(loss)}", fix.diff)
    mended = loaded(tmp_path / "a.py", text)[loss.__name__]
    assert not gl.diagnose(mended, *given).findings
    mended(*given).backward()
    np.testing.assert_allclose(fix.apply().grad("weight"), given[0].weight.grad, atol=1e-6)
