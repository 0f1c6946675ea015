"""A student completes two missing rules. At z = 1 the sigmoid is 0.731, and its slope 0.197."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

EXERCISE = """
def loss(w, x):
    z = w * x
    p = gl.ops.sigmoid(z)
    return np.square(p)
lab = gl.explore(loss, w=2.0, x=0.5)
lab.rules.withhold("Sigmoid", "Mul")
lab
"""


def test_a_missing_rule_is_written_wrongly_and_then_rightly(notebook):
    view = notebook.explore(EXERCISE)
    invitation, mark = (view.root.get_by_label(name) for name in ("Exercise", "Rule check"))
    expect(invitation).to_contain_text("backprop stops at p")
    expect(view.root.get_by_role("alert")).to_have_count(0)
    expect(view.node("p")).to_contain_text("needs a rule")
    expect(view.editor).to_contain_text("Return the gradient for op.x")
    expect(view.strip).to_contain_text(re.compile(r"1\.462 .* → \?"))
    assert "1 - op.y" not in notebook.run("print(lab.get_state())")

    view.write_rule("def mine(op, grad):\n    return op.default_rule(grad)")
    expect(view.root.get_by_role("alert")).to_contain_text("withheld")
    view.click("Restore previous rule")
    expect(invitation).to_contain_text("backprop stops at p")

    view.write_rule("def mine(op, grad):\n    return grad * 0.19661193324148185")
    expect(mark).to_contain_text(re.compile("✕ It is right in this graph, but not everywhere"))
    view.write_rule("def mine(op, grad):\n    return grad * (op.y - op.y**2)")
    expect(mark).to_contain_text("✓ Rule 'mine' agrees with finite differences")
    expect(view.node("z")).to_contain_text("∇ 0.287")

    expect(invitation).to_contain_text("backprop stops at z")
    view.click("Write the rule")
    expect(view.editor).to_be_focused()
    notebook.page.keyboard.insert_text("grad * op.b, grad * op.a")
    view.click("Apply")
    expect(mark).to_contain_text("✓ Rule 'my_mul'")
    expect(invitation).to_be_hidden()
    expect(view.node("w")).to_contain_text("∇ 0.144")
    view.click("Step back")
    expect(view.strip).to_contain_text("local by mine, p − p² = 0.731 − 0.731²")
    expect(view.strip.locator(".gl-result")).to_contain_text("0.287 sent to z")


def test_a_formula_is_typeset_and_names_stay_text(notebook):
    view = notebook.explore(
        "graph = gl.Graph()\n"
        "x = graph.variable('<b>x</b>', 4.0)\n"
        "gl.explore(gl.ops.sqrt(x, name='y'))"
    )
    local = view.strip.locator(".gl-local")
    expect(local).to_contain_text("0.25 local, 1 / (2 × √<b>x</b>) = 1 / (2 × √4)")
    above, below = (part.bounding_box() for part in local.locator("mfrac > *").all()[:2])
    assert above["y"] + above["height"] <= below["y"]
    expect(local.locator("mi")).to_have_text("<b>x</b>")
