"""Reading a large model: the table, the flow, experts, comparisons, and choosing the loss."""

import itertools

import pytest

from tests.browser.test_models import MODEL, tab

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

RESIDUAL = """
def residual(starved):
    graph = gl.Graph()
    h = graph.placeholder("x", "float64", (4,), value=np.full(4, 0.61725))
    h = h + 0 * graph.constant(np.arange(4), name="ids")
    for i in range(70):
        with graph.scope(f"h/{i}/mlp"):
            w = graph.variable("w", np.full(4, 0.01))
            h = h + gl.ops.tanh(w * h, name="act") * (1e-9 if i == starved else 1)
    return h.sum()
lab = gl.explore(residual(41)); lab
"""
EXPERTS = """
def mixture(x):
    rows = gl.ops.dynamic_partition(x, np.arange(12) % 8, 8, name="route")
    return sum(np.square(part).sum() for part in rows)
gl.Explorer(mixture, np.ones((12, 2)), direction={!r})
"""


def overlap(a, b):
    return all(
        a[at] < b[at] + b[size] and b[at] < a[at] + a[size]
        for at, size in (("x", "width"), ("y", "height"))
    )


def test_the_table_and_the_flow_show_one_starved_block(notebook):
    view = notebook.explore(RESIDUAL)
    tab(view, "Table")
    rows = view.inspector.locator("tbody tr")
    expect(rows.filter(has_text="ids").locator("td")).to_have_text(["length 4", "", "25%", "", ""])
    assert rows.first.locator("td").nth(1).inner_text() in view.node("x").text_content()
    view.click("‖∇‖", 2)
    expect(rows.first).to_contain_text("h/41/mlp/")
    view.click("Next ›")
    expect(view.inspector).to_contain_text("201 to 400 of")
    tab(view, "Flow")
    expect(view.root.locator("[data-flow='h/41/mlp/w']")).to_be_attached()
    expect(view.root.locator("[data-flow='h/41/mlp/mul']")).to_be_attached()


def test_blocks_keep_their_numbers_and_pytorchs_names_find_them(notebook):
    view = notebook.explore(RESIDUAL)
    view.root.get_by_label("Search").fill("h.3.mlp.act")
    expect(view.root).to_contain_text("1 found")
    view.root.get_by_label("Search").press("Enter")
    expect(view.node("h/4/mlp")).to_contain_text("h/4/mlp")
    minimap, viewport = (view.root.locator(part) for part in (".gl-minimap", ".gl-viewport"))
    expect(minimap).to_be_visible()
    assert not overlap(minimap.bounding_box(), viewport.bounding_box())


def test_before_and_after_name_the_last_swap_and_a_closed_scope_shows_it(notebook):
    view = notebook.explore(MODEL + "lab = gl.explore(model()); lab")
    notebook.run("for name in 'zero', 'reversed', 'guided': lab.rules.use('Relu', name)")
    expect(view.node("blocks")).to_contain_text("rule: guided")
    notebook.run("lab.selection = 'x'")
    view.click("Before and after")
    expect(view.root.get_by_label("The before", exact=True)).to_contain_text("Relu: reversed")
    expect(view.root.get_by_label("The after", exact=True)).to_contain_text("Relu: guided")


@pytest.mark.parametrize("direction", ["right", "down"])
def test_eight_experts_have_their_own_row_counts(notebook, direction):
    view = notebook.explore(EXPERTS.format(direction))
    expect(view.strip).to_contain_text("and 4 more")
    view.root.get_by_role("slider").fill("1")
    counts = view.root.locator(".gl-port")
    expect(counts).to_have_text(["2 rows"] * 4 + ["1 row"] * 4)
    outline = "(text) => (({ x, y, width, height }) => ({ x, y, width, height }))(text.getBBox())"
    boxes = [count.evaluate(outline) for count in counts.all()]
    assert not any(overlap(*pair) for pair in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("width", [300, 420])
def test_the_view_menu_fits_a_narrow_pane(notebook, width):
    view = notebook.explore("gl.explore(np.tanh, 1.0)")
    view.root.evaluate(f"root => root.style.width = '{width}px'")
    view.root.get_by_text("View", exact=True).click()
    menu, pane = view.root.locator(".gl-popup").first.bounding_box(), view.root.bounding_box()
    assert pane["x"] <= menu["x"] and menu["x"] + menu["width"] <= pane["x"] + pane["width"]


def test_a_class_or_any_node_can_be_the_loss(notebook):
    """Of two equal scores, each probability has the slope 1/4 by its own, and −1/4 by the other."""
    view = notebook.explore(
        "def f(x):\n    logits = 2 * x\n    p = gl.ops.softmax(logits)\n    return p\n"
        "gl.explore(f, np.zeros(2))"
    )
    expect(view.root).to_contain_text("p adds up to 1")
    view.click("Use the likeliest class")
    expect(view.node("x")).to_contain_text("∇ [0.5, −0.5]")
    view.node("logits").click()
    view.root.get_by_label("Class").fill("7")
    view.click("Use as the loss")
    expect(view.root).to_contain_text("there is no [7]")
    view.root.get_by_label("Class").fill("1")
    view.click("Use as the loss")
    expect(view.node("x")).to_contain_text("∇ [0, 2]")
    expect(view.root).to_contain_text("The loss is now logits[1]")
    view.click("Restore the loss")
    expect(view.node("x")).to_contain_text("∇ [0, 0]")


def test_a_graph_of_integers_is_drawn(notebook):
    view = notebook.explore("gl.explore(lambda n: (n * n).sum(), np.arange(3))")
    expect(view.node("result")).to_contain_text("5")
    expect(view.root).to_contain_text("there is no backward pass")


STEP = """
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(*(nn.Linear(20, 20) for _ in range(3))).bfloat16()
optimizer, x = torch.optim.SGD(model.parameters(), 0.1), torch.randn(8, 20).bfloat16()
def step(x, scale=1):
    hidden = model(x) * scale
    size = hidden.square().sqrt()
    return size.mean()
"""


def test_a_run_past_the_budget_shows_its_passes_and_its_nan(notebook):
    notebook.run(STEP)
    view = notebook.explore(
        "with gl.record(memory_budget=1) as run:\n"
        "    for scale in (1, 0, 1):\n"
        "        step(x, scale).backward()\n"
        "    optimizer.step()\n"
        "lab = gl.explore(run); lab"
    )
    bar = view.root.get_by_role("group", name="Run")
    expect(bar.get_by_role("button", pressed=True)).to_contain_text("backward 2")
    expect(bar).to_contain_text("step ‖Δw‖/‖w‖ NaN")
    expect(view.node("size")).to_contain_text("8 × 20 · bf16")
    tab(view, "Findings")
    expect(view.inspector).to_contain_text("starts at size")
    bar.get_by_role("button", name="backward 1").click()
    expect(view.inspector).to_contain_text("No findings")
    tab(view, "Node")
    view.node("x").click()
    expect(view.inspector).to_contain_text("gl.record(keep='0')")
    assert "True" in notebook.run("print(lab.debugger is run.debuggers[0])")


def test_the_tensor_viewer_records_a_function_again(notebook):
    notebook.run(STEP)
    view = notebook.explore(
        "with gl.torch_options(memory_budget=1): lab = gl.explore(step, x)\nlab"
    )
    expect(view.root).to_contain_text("PyTorch's numbers")
    view.node("hidden").click()
    expect(view.inspector).to_contain_text("Only statistics were kept")
    view.click("Open tensor viewer")
    expect(view.root).to_contain_text("bfloat16 · 8 × 20")
    expect(view.root.locator(".gl-viewer canvas").first).to_be_visible()


LSTM = """
import torch
torch.manual_seed(0)
lstm = torch.nn.LSTM(3, 4, 2)
gl.explore(lambda x: lstm(x)[0].square().mean(), torch.randn(80, 2, 3))
"""


def test_a_long_lstm_opens_on_request(notebook):
    view = notebook.explore(LSTM)
    expect(view.node("lstm/atenlstm")).to_contain_text("run by PyTorch")
    view.click("Show the steps")
    expect(view.button("Show the steps")).to_be_hidden()
    view.root.get_by_role("tab", name="Rules").click()
    expect(view.root).to_contain_text("Sigmoid")


def test_the_arithmetic_that_the_first_picture_left_out_comes_without_being_asked_for(notebook):
    notebook.run("def chain(x):\n    for _ in range(100):\n        x = np.tanh(x)\n    return x")
    notebook.run("lab = gl.explore(chain, 1.0); first = lab._explained")
    assert notebook.run("print(len(first), len(lab._explained))").split() == ["4", "200"]


def test_what_was_out_of_view_at_a_step_is_painted_too(notebook):
    view = notebook.explore(
        "import functools\n"
        "gl.explore(lambda x: functools.reduce(lambda y, _: np.sin(y), range(300), x), 1.0)"
    )
    view.root.get_by_text("View", exact=True).click()
    view.click("Open all")
    expect(view.node("sin_250")).to_contain_text("0.10")
    view.click("To start")
    expect(view.node("sin_250")).not_to_contain_text("0.10")
