"""From a finding to its node, and on to a fix. The distances are 5, 1, 0 and 1.5, so the third
has an infinite slope; without it, the gradient at `total` is −1 / (8 × distance)."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

DISTANCES = """
def loss(a):
    total = np.square(a).sum(1)
    near = np.sqrt(total)
    return (9 - near).mean()
lab = gl.explore(loss, np.array([[3, 4], [0, 1], [0, 0], [0, 1.5]])); lab
"""


def test_a_finding_leads_to_its_element_and_its_fix(notebook):
    view = notebook.explore(DISTANCES)
    view.root.get_by_role("tab", name="Findings 1").click()  # counted before it is opened
    view.click("An infinite gradient starts at near")
    expect(view.root).to_contain_text("backward 3 of 5")
    expect(view.node("near")).to_have_class(re.compile("gl-origin"))
    expect(view.node("total")).not_to_have_class(re.compile("gl-origin|gl-dimmed"))
    expect(view.node("loss")).to_have_class(re.compile("gl-dimmed"))
    expect(view.strip).to_contain_text(re.compile(r"element \[2\] −0\.25 .* × inf .* = −inf"))
    expect(view.inspector.locator("[aria-current=true]")).to_have_text(["0", "−inf"])
    expect(view.inspector).to_contain_text("−0.025−0.125−inf−0.0833")

    view.click("Try rule “safe” on this node")
    expect(view.inspector).to_contain_text("With the rule “safe”, this finding is gone")
    view.click("To end")
    expect(view.node("a")).to_contain_text("‖∇‖ 0.433")  # three rows of length 1/4
    assert notebook.run("print(lab.rules.active('Sqrt', at='near').name)") == "safe"
    view.click("Undo")
    view.click("Show in the tensor viewer")
    expect(view.root.locator(".gl-readings")).to_contain_text(re.compile(r"\[2\].*−inf"))


def test_a_typed_rule_is_checked_as_it_is_applied(notebook):
    view = notebook.explore("gl.explore(lambda x: np.tanh(x), 0.5)")
    verdict = view.root.get_by_label("Rule check")
    expect(verdict).to_have_text("✓ agrees with finite differences")
    view.write_rule("def doubled(op, grad):\n    return 2 * grad * (1 - op.y**2)")
    expect(verdict).to_contain_text("✕")
    view.write_rule("def other(op, grad):\n    return grad / np.cosh(op.x) ** 2")
    expect(verdict).to_contain_text("✓")


def test_the_flow_tab_plots_by_depth_and_breaks_on_numbers(notebook):
    view = notebook.explore(
        "def fade(x):\n    return gl.ops.while_loop(lambda x: x > 2e-4, lambda x: x * 0.1, x)\n"
        "gl.explore(fade, 1.0)"
    )
    view.root.get_by_role("tab", name="Flow").click()
    sizes = ["mul: 0.001", "mul: 0.01", "mul: 0.1", "mul: 1", "x: 1e−4"]  # the loop, unrolled
    expect(view.root.locator("[data-flow] title")).to_have_text([re.compile(s) for s in sizes])
    heights = view.root.locator("[data-flow]").evaluate_all(
        "dots => dots.map((dot) => dot.transform.baseVal[0].matrix.f)"
    )
    assert heights[0] - heights[1] == pytest.approx(heights[2] - heights[3])  # a log scale
    view.root.get_by_label("Break below").fill("0.005")
    view.click("Go to the next stop")
    expect(view.strip).to_contain_text(re.compile(r"0\.01 .* × 0\.1 .* = 0\.001"))

    view = notebook.explore(DISTANCES)
    view.root.get_by_role("tab", name="Flow").click()
    view.root.get_by_label("Break where a NaN or an inf starts").check()
    expect(view.inspector).to_contain_text("2 stops")  # the inf at sqrt, the NaN at square
    view.click("Go to the next stop")
    expect(view.root).to_contain_text("backward 3 of 5")


TWO_TERMS = """
import torch
def loss(w, x, y):
    p = (x @ w).abs() / 9
    fit = (x @ w - y).square().mean()
    entropy = torch.where(p > 0, -p * p.log(), 0).sum()
    return fit + entropy
x, y = torch.tensor([[1.0, 2], [3, 1], [START]]), torch.tensor([9.0, 0, 1])
lab = gl.explore(loss, torch.ones(2, requires_grad=True), x, y); lab
"""


def test_only_a_fix_that_works_is_offered(notebook):
    view = notebook.explore(TWO_TERMS.replace("START", "1, -1"))
    view.root.get_by_role("tab", name="Findings").click()
    new = "entropy = torch.where(p > 0, -p * p.clamp(min=1e-12).log(), 0).sum()"
    expect(view.inspector.locator("ins")).to_have_text(f"+ {new}")
    expect(view.inspector).not_to_contain_text("Try rule")
    view.click("Copy the new line")
    expect(view.inspector.get_by_label("Python code")).to_have_text(new)
    notebook.run("lab.rules.register('Mean', lambda op, grad: grad * op.x**0 / op.x.size);")
    view.click("Look for a fix that works")  # a user's rule is not run unasked
    expect(view.inspector.locator("ins")).to_have_text(f"+ {new}")


def test_the_breakdown_and_a_rule_copied_as_pytorch(notebook):
    view = notebook.explore(TWO_TERMS.replace("START", "1, 1"))
    view.root.get_by_role("tab", name="Breakdown").click()
    names = view.inspector.locator(".gl-breakdown th:not(.gl-quiet)")
    expect(names).to_have_text(["fit", "entropy"])
    view.root.get_by_label("Split by").select_option("example")
    expect(names).to_have_text(["example 0", "example 1", "example 2"])
    view.node("p").click()
    view.root.get_by_label("Gradient of").select_option("p")
    expect(view.inspector).to_contain_text("The gradient of p, by example")
    view.root.get_by_role("tab", name="Node").click()
    view.picker.select_option("zero")
    view.click("Copy as PyTorch")
    expect(view.inspector.get_by_label("Python code")).to_contain_text("torch.autograd.Function")
