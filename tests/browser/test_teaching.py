"""Playing, predicting and exporting. With L = (w x − y)² + w at w = 2, x = 3, y = 1:

error = 5, L = 27, ∂L/∂error = 10, and ∂L/∂w = 1 + 10 × 3 = 31.
"""

import re
from xml.etree import ElementTree

import pytest
from PIL import Image

from tests.browser.jupyterlab import ExplorerView

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

LINE = """
def loss(w, x, y):
    error = w * x - y
    return np.square(error) + w
lab = gl.explore(loss, w=2.0, x=3.0, y=1.0); lab
"""


@pytest.fixture
def view(notebook):
    return notebook.explore(LINE)


def answer(view, text):
    view.root.get_by_label("Your answer").fill(text)
    view.root.get_by_label("Your answer").press("Enter")
    return view.root.get_by_label("Mark")


def test_dragging_and_typing_a_value(notebook, view):
    box, mouse = view.node("x").locator(".gl-draggable").bounding_box(), notebook.page.mouse
    x, y = round(box["x"] + box["width"] / 2), box["y"] + box["height"] / 2
    mouse.move(x, y)
    mouse.down()
    mouse.move(x + 100, y, steps=40)
    mouse.up()
    expect(view.node("loss")).to_contain_text("83")  # x = 5
    expect(view.node("w")).to_contain_text("∇ 91")
    view.node("y").locator(".gl-draggable").click()
    expect(view.root.get_by_label("Value", exact=True)).to_be_focused()
    notebook.page.keyboard.type("19/2\n")
    expect(view.node("loss")).to_contain_text("2.25")
    assert notebook.run("print(lab.debugger.value('y'))") == "9.5"


def test_paths_a_nudge_and_descent(view):
    view.node("w").locator(".gl-draggable").click()
    expect(view.inspector).to_contain_text("w → mul → error → square → loss 3 × 1 × 10 × 1 = 30")
    expect(view.inspector).to_contain_text("The 2 paths add up to 31, the gradient.")
    view.click("Nudge")  # 5.03² + 2.01 − 27 = 0.3109
    expect(view.root.get_by_label("Nudge result")).to_have_text(
        "w moved by 0.01, and the loss by 0.311. Gradient × step = 31 × 0.01 = 0.31."
    )
    view.click("Reset the values")
    view.root.get_by_label("Learning rate").fill("0,05")
    view.click("Descend")
    expect(view.node("w")).to_contain_text("0.45")
    view.click("20 steps")  # the least loss is at w = 5/18
    expect(view.inspector).to_contain_text("After 21 steps the loss is 0.306.")
    expect(view.root.get_by_label("The loss at each step")).to_be_visible()
    expect(view.node("x")).to_contain_text("x 3 ")


def test_a_rule_s_slope_is_drawn_beside_the_tangent(notebook, view):
    view.node("square").click()
    view.picker.select_option("straight_through")
    view.root.get_by_role("tab", name="Try").click()
    expect(view.inspector).to_contain_text("tangent, slope 10 ╍ the rule's slope, 1")


def test_predicting_rightly_and_wrongly(view):
    view.root.get_by_text("View", exact=True).click()
    view.root.get_by_label("Predict each gradient").check()
    expect(view.root).to_contain_text("∂loss/∂square becomes")
    expect(view.root.get_by_role("tab", name="Table")).to_be_hidden()
    for text in ("1", "1,0", "20/2", "10"):
        expect(answer(view, text)).to_contain_text("✓")
    expect(answer(view, "10")).to_have_text("✕ Check the sign.")
    expect(answer(view, "−10")).to_contain_text("✓")
    expect(view.node("w")).to_contain_text("∇ 1 + …")
    expect(answer(view, "3")).to_contain_text("Multiply it by the upstream gradient")
    expect(answer(view, "30")).to_contain_text("Another path")
    expect(answer(view, "30+1")).to_contain_text("Type a number")
    expect(answer(view, "31")).to_contain_text("✓")
    view.click("Show me")
    expect(view.root).to_contain_text("x has ∇ 20.")
    expect(view.node("w")).to_contain_text("∇ 31")


def test_the_view_saves_as_svg_and_png(notebook, view, tmp_path):
    for kind in ("SVG", "PNG"):
        view.root.get_by_text("Export", exact=True).click()
        with notebook.page.expect_download() as download:
            view.click(f"This view as {kind}")
        download.value.save_as(tmp_path / kind)
    assert "∇ 31" in "".join(ElementTree.parse(tmp_path / "SVG").getroot().itertext())
    colours = Image.open(tmp_path / "PNG").convert("RGB").getcolors(2**24)
    assert (0xBD, 0x53, 0x0B) in [colour for _, colour in colours]  # the gradients' orange


def test_an_exported_page_needs_no_kernel_and_no_network(lab, notebook, tmp_path):
    page = tmp_path / "a page.html"
    notebook.run(
        "graph = gl.Graph()\n"
        "x = graph.variable('</script><b>', np.array([1.0, 2, -3, 4]))\n"
        "total = gl.ops.sum(gl.ops.relu(x, name='h'), name='total')\n"
        "lab = gl.Explorer(gl.ops.multiply(total, -2, name='loss'), lecture=True)\n"
        "lab.controls = [name for name in lab.controls if name != 'search']\n"
        f"lab.to_html({str(page)!r}, {{'true': {{}}, 'guided': {{'Relu': 'guided'}}}})"
    )
    (tmp_path / "course.html").write_text('<iframe src="a page.html" width=1200 height=800>')
    with lab.browser.new_context(offline=True) as context:
        tab, asked = context.new_page(), []
        tab.on("request", lambda request: asked.append(request.url))
        tab.goto((tmp_path / "course.html").as_uri())
        view = ExplorerView(tab.frame_locator("iframe").locator(".graphlab-explorer"))
        x = view.node("</script><b>")
        expect(x).to_contain_text("‖∇‖ 3.464")
        expect(view.root).not_to_contain_text("plain layout")
        x.click()
        expect(view.inspector).to_contain_text("−2 −2 0 −2")
        view.root.get_by_label("Rule set").select_option("guided")
        expect(x).to_contain_text("‖∇‖ 0")
        view.node("h").click()
        for absent in (view.picker, view.button("Break here"), view.root.get_by_label("Search")):
            expect(absent).to_be_hidden()
        view.click("Step back")
        expect(x).to_contain_text("∇ …")
        view.click("Play")
        expect(view.root).to_contain_text("backward 3 of 3")
        view.root.get_by_text("View", exact=True).click()
        view.root.get_by_label("Predict each gradient").check()
        expect(answer(view, "-2")).to_contain_text("✓")
        assert all(re.match("file:|blob:|data:", url) for url in asked)
