"""A whole model in the explorer: scopes, stepping by them, finding things, and good manners.

Each block is y = x + relu(w x) with w = 1, so it doubles a positive x, and doubles the gradient.
"""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

MODEL = """
def model(blocks=12, depth=5, spoilt=None):
    graph = gl.Graph()
    h = graph.placeholder("x", "float64", (), value=1.0)
    for i in range(blocks):
        with graph.scope(f"blocks/{i}"):
            y = graph.variable("w", 1.0) * h
            for _ in range(depth):
                y = gl.ops.relu(y * 1)
            if i == spoilt:
                y = y + gl.ops.sqrt(y * 0)
            h = gl.ops.add(h, y, name="out")
    graph.outputs = [gl.ops.multiply(h, 1, name="loss")]
    return graph
"""
# Boxes that overlap, text that leaves its box, and edges that run through a box.
CLASHES = """(root) => {
    const boxes = [...root.querySelectorAll(".gl-node")].map((node) => (
        { node, name: node.dataset.node, at: node.querySelector("rect").getBoundingClientRect() }));
    const holds = ({ left, right, top, bottom }, { x, y }, by) =>
        x > left + by && x < right - by && y > top + by && y < bottom - by;
    const found = [];
    for (const { node, name, at } of boxes) {
        for (const other of boxes.filter((other) => other.node !== node)) {
            const { left, right, top, bottom } = other.at;
            if (at.left < right && left < at.right && at.top < bottom && top < at.bottom)
                found.push(`${name} overlaps ${other.name}`);
        }
        for (const text of node.querySelectorAll("text:not(.gl-badge)"))
            if (text.getBoundingClientRect().width > at.width) found.push(`text of ${name}`);
    }
    for (const path of root.querySelectorAll(".gl-edge path")) {
        for (let i = 0; i <= 30; i++) {
            const along = path.getPointAtLength((i / 30) * path.getTotalLength());
            const point = along.matrixTransform(path.getScreenCTM());
            for (const { name, at } of boxes)
                if (holds(at, point, 3)) found.push(`an edge through ${name}`);
        }
    }
    return found;
}"""


@pytest.fixture
def view(notebook):
    return notebook.explore(MODEL + "lab = gl.explore(model()); lab")


def tab(view, name):
    view.root.get_by_role("tab", name=name).click()


def test_scopes_open_and_close_in_place(notebook, view):
    blocks = view.node("blocks")
    expect(blocks).to_contain_text("blocks × 12 144 ops max ‖∇‖ 2050")
    expect(blocks.locator(".gl-bars rect")).to_have_count(12)
    expect(view.node("x")).to_contain_text("∇ 4096")
    left = blocks.bounding_box()["x"]
    blocks.click()
    expect(view.node("blocks/0")).to_be_visible()
    assert view.root.locator(".gl-frame").bounding_box()["x"] == pytest.approx(left, abs=2)
    view.node("blocks/0").click()
    expect(view.node("blocks/0/out")).to_contain_text("∇ 2048")
    expect(view.node("blocks/0/w")).to_have_text("w ∇ 2048")  # folded into its op
    assert view.root.evaluate(CLASHES) == []

    notebook.run("lab.direction = 'down'")
    first, second = (view.node(f"blocks/{i}") for i in (1, 2))
    notebook.page.wait_for_function(
        "() => { const top = (i) => document.querySelector(`[data-node='blocks/${i}']`)"
        ".getBoundingClientRect().top; return top(2) > top(1) + 40 }"
    )
    assert first.bounding_box()["x"] == pytest.approx(second.bounding_box()["x"], abs=20)
    assert view.root.evaluate(CLASHES) == []


def test_a_nan_inside_shows_outside_but_a_mask_does_not(notebook):
    view = notebook.explore(MODEL + "gl.explore(model(depth=10, spoilt=3))")
    expect(view.node("blocks")).to_contain_text("NaN or inf")
    expect(view.node("blocks").locator(".gl-bars .gl-non-finite")).to_have_count(4)
    view = notebook.explore(
        "def attend(x):\n"
        "    for _ in range(60): x = gl.ops.softmax(np.where(np.arange(5) < 3, x, -np.inf))\n"
        "    return x[0]\n"
        "gl.explore(attend, np.ones(5))"
    )
    expect(view.root.locator(".gl-scope").first).to_be_visible()  # grouped, though it has no scopes
    expect(view.root.locator(".gl-non-finite")).to_have_count(0)


def test_a_tensor_that_goes_everywhere_becomes_stubs(notebook):
    view = notebook.explore(
        "def masked(x, mask):\n"
        "    for _ in range(20): x = np.tanh(x * mask)\n"
        "    return x\n"
        "gl.explore(masked, 1.0, 0.9)"
    )
    expect(view.root.locator("[data-stub=mask]")).to_have_count(20)


def test_stepping_over_into_and_out(view):
    view.node("blocks").click()
    view.click("To start")
    view.click("Step over")
    expect(view.root).to_contain_text("forward 12 of 145")
    expect(view.node("blocks/0")).to_have_class(re.compile("gl-current"))
    view.click("Step into")
    expect(view.root).to_contain_text("forward 13 of 145")
    expect(view.node("blocks/1/mul")).to_have_class(re.compile("gl-current"))
    view.click("Step out")
    expect(view.root).to_contain_text("forward 24 of 145")
    expect(view.node("blocks/1")).to_have_attribute("aria-expanded", "false")
    view.click("Step over", 9)
    expect(view.node("blocks/10")).to_be_in_viewport(ratio=1)  # the view follows


def test_search_and_highlights(view):
    search = view.root.get_by_label("Search")
    for query, found in [("relu", 60), ("blocks/1*/out", 3), ("/^blocks.[23].w$/", 2)]:
        search.fill(query)
        expect(view.node("blocks")).to_contain_text(f"{found} found")
    search.press("Enter")
    expect(view.inspector).to_contain_text("blocks/2/w")
    expect(view.node("blocks/2/w")).to_be_in_viewport()
    expect(view.root.get_by_label("Minimap")).to_be_visible()
    view.click("Downstream")
    expect(view.root).to_contain_text("Downstream of blocks/2/w: 122 nodes.")
    expect(view.node("blocks/1")).to_have_class(re.compile("gl-dimmed"))
    expect(view.node("blocks/3")).not_to_have_class(re.compile("gl-dimmed"))
    view.click("Paths to…")
    search.fill("blocks/2/out")
    search.press("Enter")
    expect(view.root).to_contain_text("between blocks/2/w and blocks/2/out: 13 nodes.")
    search.fill("/(/")
    expect(view.root).to_contain_text("Not a valid pattern")


def test_the_table_sorts_and_colours_have_a_legend(notebook, view):
    tab(view, "Table")
    view.click("‖∇‖")
    expect(view.inspector.locator("tbody tr").first).to_have_text(re.compile("^xscalar10%40960%"))
    view.root.get_by_text("View", exact=True).click()
    view.root.get_by_label("Colour by").select_option("gradient")
    expect(view.root.get_by_label("Colour scale")).to_contain_text(re.compile("‖∇‖ 1.*10000"))
    heats = [
        float(view.node(name).evaluate("node => node.style.getPropertyValue('--heat')"))
        for name in ("loss", "x")
    ]
    assert heats == [0, 0.9]  # log10(4096) / 4
    assert notebook.run("print(lab.colour)") == "gradient"


def test_the_rules_tab_swaps_for_a_type_a_scope_or_a_node(notebook, view):
    tab(view, "Rules")
    relu = view.root.get_by_label("Rule for Relu")
    expect(
        view.inspector.locator("tr", has=notebook.page.get_by_label("Rule for Relu"))
    ).to_contain_text("60")
    relu.select_option("zero")
    expect(view.node("x")).to_contain_text(re.compile(r"∇ 1\s"))
    notebook.run("lab.selection = 'blocks/0/relu'")
    view.root.get_by_label("Where", exact=True).select_option("blocks/0")
    relu.select_option("default")
    expect(view.node("x")).to_contain_text("∇ 2")
    view.root.get_by_label("Where", exact=True).select_option("blocks/0/relu")
    relu.select_option("reversed")
    expect(view.node("x")).to_contain_text("∇ 0")
    view.root.get_by_label("Where", exact=True).select_option("")
    expect(relu).to_have_value("")
    expect(relu).to_contain_text("(several)")


def test_traits_link_to_other_widgets(notebook, view):
    view.node("loss").click()
    expect(view.button("Follow the steps")).to_be_visible()
    assert notebook.run("print(lab.selection, lab.selected.type)") == "loss Mul"
    notebook.run(
        "box = ipywidgets.IntText(); ipywidgets.link((lab, 'position'), (box, 'value')); box"
    )
    box = notebook.page.locator(".widget-text input")
    view.click("Step back")
    expect(box).to_have_value("289")
    box.fill("7")
    box.press("Enter")
    expect(view.root).to_contain_text("forward 7 of 145")


def test_a_narrow_cell_by_keyboard_alone(notebook):
    view = notebook.explore(
        MODEL + "ipywidgets.Box([gl.explore(model())], layout={'width': '600px'})"
    )
    assert view.root.evaluate("root => root.clientWidth <= 600 && root.scrollWidth <= 600")
    keys = notebook.page.keyboard
    view.root.focus()
    keys.press("?")
    expect(view.root.get_by_role("dialog", name="Keys")).to_contain_text("Step into")
    keys.press("Escape")
    keys.press("Enter")
    expect(view.node("blocks/0")).to_be_attached()
    keys.press("]")
    expect(view.inspector).to_contain_text("blocks/1/out")
    keys.press("/")
    keys.type("loss\n")
    expect(view.node("loss")).to_have_class(re.compile("gl-selected"))
    keys.press("Escape")
    keys.press("f")
    assert view.root.bounding_box()["width"] == notebook.page.viewport_size["width"]
    keys.press("f")
    assert view.root.bounding_box()["width"] <= 600


def test_a_rerun_cell_and_close_free_their_explorers(notebook):
    notebook.run("import gc, weakref; alive = weakref.WeakSet()\n" + MODEL)
    notebook.explore("def make():\n    alive.add(e := gl.explore(model(1))); return e\nmake()")
    for _ in range(4):
        notebook.command("notebook:run-cell")
    view = notebook.explorer(0)
    view.click("Step back")
    expect(view.root).to_contain_text("backward 12 of 13")
    assert notebook.run("gc.collect(); print(len(alive))") == "1"
    models = """async () => {
        const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
        return Object.keys((await kernel.requestCommInfo({})).content.comms).length;
    }"""
    before = notebook.page.evaluate(models)
    notebook.run("for e in list(alive): e.close()")
    expect(notebook.explorers).to_have_count(0)
    assert notebook.page.evaluate(models) < before


def test_odd_graphs_display(notebook):
    view = notebook.explore("gl.explore(lambda x: x, np.zeros((0, 3)))")
    expect(view.node("x")).to_contain_text("empty")
    view = notebook.explore(
        "graph = gl.Graph(); gl.explore(gl.ops.exp(graph.variable('n' * 300, 0.0), name='y'))"
    )
    assert view.node("n" * 300).bounding_box()["width"] < 250
    assert view.root.evaluate(CLASHES) == []
    assert view.root.evaluate("root => root.scrollWidth <= root.clientWidth")
    notebook.run("gl.explore(gl.Graph())")
    expect(notebook.explorers.nth(2)).to_contain_text("no nodes")
