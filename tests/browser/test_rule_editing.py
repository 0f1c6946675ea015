"""Writing rules on the page, with mistakes. By default x's gradient is 3: both slopes are 1."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

MODEL = """
def model(x):
    t = np.tanh(x - 1)
    h = gl.ops.relu(t + 1)
    return 3 * h
"""
CELLS = """jupyterapp.shell.currentWidget.content.model.sharedModel.cells
    .filter((cell) => cell.getSource())
    .map((cell) => `${cell.cell_type} ${cell.getSource()}`)"""


@pytest.fixture
def view(notebook):
    view = notebook.explore(MODEL + "lab = gl.explore(model, 1.0); lab")
    view.node("h").click()
    return view


def times(factor):
    return f"def mine(op, grad):\n    return {factor} * grad"


def test_apply_reads_a_variable_again_and_shows_what_is_printed(notebook, view):
    for slope, gradient in (("0.1", "∇ 0.3"), ("0.9", "∇ 2.7")):
        notebook.run(f"slope = {slope}")
        view.write_rule("def mine(op, grad):\n    print('slope', slope)\n    return slope * grad")
        expect(view.node("x")).to_contain_text(gradient)
        expect(view.root.get_by_label("Printed by the rules")).to_have_text(f"slope {slope}")


def test_no_control_gives_its_keys_to_the_notebook(notebook, view):
    page, cells = notebook.page, notebook.page.evaluate(CELLS)

    def stray_keys():
        page.wait_for_function("document.activeElement.closest('.graphlab-explorer')")
        for key in ("d", "d", "r", "m", "x", "End", "ArrowLeft"):
            page.keyboard.press(key)
        expect(view.root).to_contain_text("backward 4 of 5")
        assert page.evaluate(CELLS) == cells
        page.keyboard.press("End")

    view.picker.focus()
    view.picker.select_option("straight_through")
    expect(view.picker).to_have_value("straight_through")
    stray_keys()
    expect(view.picker).to_have_value("straight_through")
    view.click("Undo")  # which disables itself
    expect(view.button("Undo")).to_be_disabled()
    stray_keys()
    view.write_rule(times("undefined"))
    view.click("Restore previous rule")  # which hides itself
    expect(view.root.get_by_role("alert")).to_be_hidden()
    stray_keys()
    view.root.get_by_role("tab", name="Rules").click()
    view.root.get_by_label("Rule for Tanh").focus()
    view.root.get_by_label("Rule for Tanh").select_option("reversed")  # which is drawn anew
    expect(view.node("x")).to_contain_text("∇ −3")
    stray_keys()
    view.root.get_by_text("View", exact=True).click()
    view.root.get_by_label("Top-down").focus()
    page.keyboard.press("Escape")  # which closes the menu around it
    stray_keys()


def test_restoring_keeps_the_other_rule_and_undo_can_be_redone(view):
    view.write_rule(times("undefined"))
    expect(view.root.get_by_role("alert")).to_be_visible()
    view.node("t").click()
    view.write_rule(times(5))
    expect(view.picker).to_have_value("mine")
    view.click("Restore previous rule")
    expect(view.node("x")).to_contain_text("∇ 15")
    view.click("Undo", 2)
    expect(view.picker).to_have_value("default")
    view.click("Redo", 2)
    expect(view.node("x")).to_contain_text("∇ 15")


def test_the_editor_shows_what_is_in_force_or_says_that_it_is_a_draft(view):
    standing, mark = (view.root.get_by_label(x, exact=True) for x in ("Editor", "Rule check"))
    view.write_rule(times(1))
    expect(mark).to_contain_text("✓")
    expect(standing).to_have_text("In force: mine.")
    view.write_rule(times("+ *"))
    expect(view.root.get_by_role("alert")).to_contain_text("SyntaxError")
    expect(mark).to_be_hidden()
    expect(standing).to_contain_text("Draft, not applied. In force: mine")
    expect(view.root.get_by_label("Rule source")).to_contain_text("1 * grad")
    view.click("Close editor")
    view.click("Edit as new rule")
    expect(view.editor).to_contain_text("+ *")
    view.click("Discard draft")
    expect(view.editor).to_contain_text("1 * grad")
    view.click("Undo")
    expect(view.editor).to_contain_text("ops.where(op.x <= 0, 0, grad)")
    view.picker.select_option("deconvnet")
    expect(view.editor).to_contain_text("ops.where(grad <= 0, 0, grad)")


def test_an_endless_rule_can_be_interrupted_and_exit_ends_no_kernel(notebook, view):
    alert = view.root.get_by_role("alert")
    view.write_rule("def mine(op, grad):\n    while True:\n        pass")
    expect(view.root).to_contain_text("Waiting for the kernel")
    notebook.command("notebook:interrupt-kernel")
    expect(alert).to_contain_text("was interrupted")
    expect(view.root).not_to_contain_text("Waiting for the kernel")
    view.write_rule("import sys\ndef mine(op, grad):\n    sys.exit()")
    expect(alert).to_contain_text("SystemExit")
    view.click("Restore previous rule")
    expect(view.node("x")).to_contain_text("∇ 3")


def test_a_rule_is_put_in_a_cell_also_for_an_explorer_with_no_name(notebook):
    view = notebook.explore(MODEL + "gl.explore(model, 1.0)")
    view.node("h").click()
    view.write_rule(times(2))
    view.click("Put in a cell")
    expect(view.inspector).to_contain_text("now in a cell")
    view.picker.select_option("zero")
    expect(view.node("x")).to_contain_text("∇ none")
    notebook.run(notebook.page.evaluate(CELLS)[1].removeprefix("code "))
    expect(view.node("x")).to_contain_text("∇ 6")


def test_a_notebook_that_is_handed_in_holds_the_answers(notebook):
    page = notebook.page
    view = notebook.explore(MODEL + "lab = gl.explore(model, 1.0); lab.rules.withhold('Tanh'); lab")
    notebook.run("print(gl.mark_rule('Tanh', lab))")
    mark = view.root.get_by_label("Rule check")
    view.write_rule(times("(1 - op.x**2)"))
    expect(mark).to_contain_text("needs the op's output, op.y")
    view.write_rule(times("(1 - op.y**2)"))
    expect(mark).to_contain_text("✓")
    _, answer, _ = page.evaluate(CELLS)
    assert "op.y**2" in answer
    notebook.run_all()
    expect(page.locator(".jp-OutputArea-output").last).to_contain_text("✓ Rule 'mine'")


def test_a_quiz_takes_the_digits_on_screen_and_drops_its_mark_with_a_swap(notebook):
    view = notebook.explore(
        "lab = gl.Explorer(lambda z: 2 * gl.ops.sigmoid(z), 5.0, predict=True); lab"
    )
    box, mark = view.root.get_by_label("Your answer"), view.root.get_by_label("Mark")
    for answer in ("2", "0.0139"):
        expect(box).to_be_visible()
        box.fill(answer)
        box.press("Enter")
        expect(mark).to_contain_text(
            re.compile("✓ Right.* " + ("2" if answer == "2" else "0.0133"))
        )
    notebook.run("lab.rules.use('Sigmoid', 'reversed')")
    expect(mark).to_be_hidden()
