"""Using the explorer in JupyterLab. The neuron's numbers are worked out by hand:

p = sigmoid(1) = 0.731, ∂loss/∂p = 2p = 1.462, ∂loss/∂z = 2p · p(1 − p) = 0.287, ∂loss/∂w = −0.287.
"""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

NEURON = """
def loss(w, x, b, y):
    z = w * x + b
    p = gl.ops.sigmoid(z)
    error = p - y
    return np.square(error)
lab = gl.explore(loss, w=2.0, x=-1.0, b=3.0, y=0.0)
lab
"""


@pytest.fixture
def view(notebook):
    return notebook.explore(NEURON)


def test_the_strip_shows_the_chain_rule(view):
    view.click("Step back", 2)
    expect(view.root).to_contain_text("backward 3 of 5")
    expect(view.strip).to_contain_text(re.compile(r"1\.462 .* × 0\.197 .* = 0\.287 sent to z"))
    expect(view.root.locator(".gl-tag")).to_have_text("0.287")
    expect(view.node("z")).to_contain_text("∇ 0.287")
    expect(view.node("w")).to_contain_text("∇ …")
    expect(view.inspector).to_contain_text("p = gl.ops.sigmoid(z)")
    expect(view.inspector).to_contain_text("return grad * op.y * (1 - op.y)")


def test_keys_step_and_stay_in_the_explorer(notebook, view):
    notebook.run("pass")
    view.strip.click()
    active = "jupyterapp.shell.currentWidget.content.activeCellIndex"
    cell = notebook.page.evaluate(active)
    for key, text in [
        ("Home", "forward 0 of 5"),
        ("ArrowRight", "forward 1 of 5"),
        ("End", "backward 5 of 5"),
        ("ArrowLeft", "backward 4 of 5"),
    ]:
        notebook.page.keyboard.press(key)
        expect(view.root).to_contain_text(text)
    assert notebook.page.evaluate(active) == cell
    notebook.page.keyboard.press("Space")
    expect(view.root).to_contain_text("backward 5 of 5")


def test_scrubbing_moves_python_and_python_moves_the_page(notebook, view):
    view.root.get_by_role("slider").fill("3")
    expect(view.root).to_contain_text("forward 3 of 5")
    assert notebook.run("print(lab.debugger.position)") == "3"
    notebook.run("for i in range(6000): lab.debugger.seek(i % 11)\nlab.debugger.seek(7)")
    expect(view.root).to_contain_text("backward 2 of 5")


def test_play_stops_at_a_breakpoint(view):
    view.node("p").click()
    view.click("Break here")
    expect(view.button("Break here")).to_have_attribute("aria-pressed", "true")
    view.click("Play")
    expect(view.root).to_contain_text("forward 3 of 5")
    expect(view.button("Play")).to_have_attribute("aria-pressed", "false")


def test_edits_on_either_side_show_in_every_view(notebook, view):
    second = notebook.explore("lab")
    notebook.run("lab.rules.register('Sigmoid', lambda op, grad: grad * 2, name='double');")
    for each in (view, second):
        expect(each.node("w")).to_contain_text("∇ −2.924")
    second.node("p").click()
    expect(view.picker).to_have_value("double")
    second.picker.select_option("reversed")
    expect(view.node("w")).to_contain_text("∇ 0.287")
    notebook.run("lab.debugger.feed({'b': 2.0})")
    expect(second.node("p")).to_contain_text("0.5")
    view.click("Step back")
    expect(second.root).to_contain_text("backward 4 of 5")


def test_stepping_needs_no_kernel(notebook, view):
    notebook.run("time.sleep(600)", wait=False)
    try:
        view.click("Step back", 2)
        expect(view.strip).to_contain_text("0.197")
        view.picker.select_option("zero")
        expect(view.root).to_contain_text("Waiting for the kernel")
    finally:
        notebook.command("notebook:interrupt-kernel")
        notebook.wait_for_kernel()
    expect(view.node("z")).to_contain_text("∇ none")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def broken(op, grad):\n    return grad +", "SyntaxError on line 2"),
        ("def broken(op, grad):\n    raise KeyError('oops')", "raised KeyError: 'oops'"),
        ("def broken(op, grad):\n    return np.ones(3)", "a gradient of shape (3,)"),
    ],
)
def test_a_broken_rule_shows_at_its_node_and_one_click_restores(view, code, message):
    view.node("p").click()
    view.picker.select_option("straight_through")
    expect(view.node("w")).to_contain_text("∇ −1.462")
    view.write_rule(code)
    expect(view.root.get_by_role("alert")).to_contain_text(message)
    expect(view.node("p")).to_contain_text("error")
    view.click("To start")
    expect(view.root).to_contain_text("forward 0 of 5")
    view.click("To end")
    expect(view.node("error")).to_contain_text("∇ 1.462")
    view.click("Restore previous rule")
    expect(view.root.get_by_role("alert")).to_be_hidden()
    expect(view.node("w")).to_contain_text("∇ −1.462")
    expect(view.editor).to_contain_text("def broken")  # what was typed is not lost


def test_typing_undo_and_copy_as_python(notebook, view):
    view.node("p").click()
    view.click("Edit as new rule")
    keyboard = notebook.page.keyboard
    keyboard.type(" * a b")  # letters that JupyterLab would take as commands
    expect(view.editor).to_contain_text("(1 - op.y) * a b")
    keyboard.press("ControlOrMeta+z")
    expect(view.editor).not_to_contain_text("a b")
    keyboard.type(" * np.float64(10)")
    keyboard.press("Shift+Enter")
    expect(view.node("w")).to_contain_text("∇ −2.875")
    view.click("Copy as Python")
    expect(view.inspector).to_contain_text("Copied")
    copied = notebook.page.evaluate("navigator.clipboard.readText()")
    fresh = notebook.explore(NEURON)
    notebook.run(copied)
    expect(fresh.node("w")).to_contain_text("∇ −2.875")


def test_a_rule_for_one_node_only(notebook):
    view = notebook.explore(
        "def f(a, b):\n    u = np.exp(a)\n    return u + np.exp(b)\ngl.explore(f, 0., 0.)"
    )
    view.node("u").click()
    view.click("This node only")
    expect(view.button("This node only")).to_have_attribute("aria-pressed", "true")
    view.picker.select_option("reversed")
    expect(view.node("a")).to_contain_text("∇ −1")
    expect(view.node("b")).to_contain_text("∇ 1")


def test_contributions_are_summed(notebook):
    view = notebook.explore("gl.explore(lambda x: 3 * x + np.square(x), 2.0)")
    expect(view.strip).to_contain_text(re.compile(r"4 from square \+ 3 from mul = 7 total at x"))
    view.click("Step back")
    expect(view.node("x")).to_contain_text("∇ 4 + …")


def test_a_feed_that_takes_another_path_redraws_the_graph(notebook):
    view = notebook.explore(
        "lab = gl.explore(lambda x: np.exp(x) if x > 0 else np.square(x), 1.0)\nlab"
    )
    expect(view.node("x")).to_contain_text("∇ 2.718")
    notebook.run("lab.debugger.feed({'x': -3.0})")
    expect(view.node("result")).to_contain_text("square")
    expect(view.node("x")).to_contain_text("∇ −6")


def test_names_stay_text(notebook):
    names = [
        "<script>window.hacked=1</script>",
        '<img src=x onerror="hacked=1">',
        "{a|b}\"'",
        "权重",
    ]
    view = notebook.explore(
        f"graph = gl.Graph()\nleaves = [graph.variable(name, 2.0) for name in {names!r}]\n"
        "gl.explore(gl.ops.stack(leaves).prod())"
    )
    for name in names:
        expect(view.node(name)).to_contain_text("∇ 8")
        view.node(name).click()
        expect(view.inspector).to_contain_text(name)
    assert notebook.page.evaluate("window.hacked") is None
    expect(view.root.locator("script, img")).to_have_count(0)


def test_nan_and_inf_reach_the_page_and_stand_out(notebook):
    view = notebook.explore(
        "def f(x):\n    root = np.sqrt(x)\n    return root.sum()\n"
        "gl.explore(f, np.array([4.0, 0.0, -1.0, 1.0]))"
    )
    expect(view.node("x")).to_contain_text("∇ 1 NaN, 1 inf")
    expect(view.node("x")).to_have_class(re.compile("gl-non-finite"))
    view.node("x").click()
    cells = view.inspector.locator(".gl-cells").last.locator("span")
    expect(cells).to_have_text(["0.25", "inf", "NaN", "0.5"])
    colours = cells.evaluate_all("cells => cells.map(c => getComputedStyle(c).backgroundColor)")
    assert len(set(colours)) == 4


def test_the_wheel_scrolls_the_notebook_and_dragging_pans(notebook, view):
    notebook.run("print('\\n' * 90)")
    view.root.scroll_into_view_if_needed()
    page, node = notebook.page, view.node("z")

    def place():
        inner, outer = node.bounding_box(), view.root.bounding_box()
        return round(inner["x"] - outer["x"]), round(inner["y"] - outer["y"]), inner["width"]

    node.hover()
    before, top = place(), view.root.bounding_box()["y"]
    page.mouse.wheel(0, 60)
    page.wait_for_function(
        "([root, top]) => root.getBoundingClientRect().y < top - 59",
        arg=[view.root.element_handle(), top],
    )
    assert place() == before

    node.hover()
    box = node.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + 40, box["y"] + box["height"] / 2, steps=4)
    page.mouse.up()
    assert place()[0] == pytest.approx(before[0] + 40, abs=1)

    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function(
        "([node, width]) => node.getBoundingClientRect().width > 1.1 * width",
        arg=[node.element_handle(), before[2]],
    )
    view.click("Fit")
    assert place() == before


def test_it_follows_the_theme(notebook, view):
    def brightness(part):
        colour = view.root.evaluate(f"root => getComputedStyle(root).{part}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    assert brightness("backgroundColor") > 200 > 60 > brightness("color")
    notebook.set_theme("Dark")
    try:
        assert brightness("color") > 200 > 60 > brightness("backgroundColor")
    finally:
        notebook.set_theme("Light")


def test_an_explorer_that_is_not_editable_has_no_editor(notebook):
    view = notebook.explore("gl.Explorer(np.tanh, 0.0, editable=False)")
    expect(view.picker).to_be_visible()
    expect(view.button("Edit as new rule")).to_be_hidden()
