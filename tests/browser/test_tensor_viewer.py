"""The tensor viewer on the page."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser
SHOW = """
def loss(x):
    y = {y}
    return (y * 3.0).sum()
{x}
lab = gl.explore(loss, x)
lab.selection = "y"
ipywidgets.VBox([lab], layout={{"width": "{width}"}})
"""
PIXEL = """(canvas, [x, y]) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data]"""


def explore(notebook, x, y="np.square(x)", width="auto"):
    return notebook.explore(SHOW.format(x=x, y=y, width=width))


class Viewer:
    def __init__(self, view, opener="Open tensor viewer"):
        if opener:
            view.button(opener).press("Enter")
        self.root = view.root.get_by_role("dialog", name="Tensor viewer")
        self.picked = self.root.get_by_role("status", name="Picked element")
        self.keyboard = view.root.page.keyboard
        expect(self.root.get_by_role("group").first).to_be_visible()

    def pane(self, of):
        return self.root.get_by_role("group", name=f"The {of}")

    def numbers(self, of):
        return self.pane(of).locator(".gl-number")

    def choose(self, label, option):
        self.root.get_by_label(label, exact=True).select_option(option)

    def press(self, *keys):
        for key in keys:
            self.keyboard.press(key)


def test_by_keyboard_in_a_narrow_cell_from_rank_six_down_to_one_elements_arithmetic(notebook):
    view = explore(notebook, "x = np.arange(720.0).reshape(2, 3, 4, 2, 5, 3)", width="600px")
    viewer = Viewer(view)
    expect(viewer.root).to_contain_text("In view: [0, 0, 0, :, :, :]")
    viewer.press("PageDown", "ArrowDown", "ArrowRight", "Enter")
    expect(viewer.picked).to_contain_text(
        re.compile(
            r"\[0, 0, 0, 1, 1, 1\] value 361 gradient 3 3 upstream × +38 .* = +114 sent to x"
        )
    )
    expect(viewer.numbers("value")).to_have_text([str(x * x) for x in range(15, 30)])
    viewer.press("Shift+Tab", "ArrowUp")  # in the last index
    expect(viewer.picked).to_contain_text("[0, 0, 0, 1, 1, 2] value 400")
    viewer.choose("Rows", "0")
    expect(viewer.numbers("value")).to_have_text([str(x * x) for x in (18, 19, 20, 378, 379, 380)])
    assert viewer.root.evaluate("root => root.scrollWidth <= root.clientWidth")
    viewer.choose("Facets", "2")
    expect(viewer.pane("value").locator(".gl-facet")).to_have_text(["0", "1", "2", "3"])
    viewer.press("Escape")
    expect(viewer.root).to_have_count(0)
    expect(view.button("Open tensor viewer")).to_be_focused()


def test_one_nan_among_millions_is_marked_and_only_tiles_are_sent(notebook):
    x = "x = np.ones((8000, 768), np.float32); x[3137, 5] = np.nan; x[7000, 700] = np.inf"
    view = explore(notebook, x, y="x + 1")
    notebook.received.clear()
    viewer = Viewer(view)
    picture = viewer.pane("value").locator(".gl-picture")
    expect(picture.locator(".gl-inf")).to_have_count(1)
    box = picture.locator(".gl-nan").bounding_box()
    notebook.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(viewer.picked).to_contain_text("[3137, 5] value NaN")
    viewer.root.get_by_role("button", name="1 inf").click()
    expect(viewer.picked).to_contain_text("[7000, 700] value inf")
    expect(picture.locator(".gl-on-inf")).to_have_text("inf")
    assert 100_000 < max(notebook.received) < 1_000_000


@pytest.mark.parametrize(("order", "axes"), [("last", "0, 1, 2, 3"), ("first", "0, 3, 1, 2")])
def test_a_batch_of_images_has_its_colours(notebook, order, axes):
    x = f"x = np.zeros((2, 9, 9, 3)); x[0, ..., 0] = x[1, ..., 2] = 1; x = x.transpose({axes})"
    viewer = Viewer(explore(notebook, x))
    viewer.choose("View", f"RGB, channels {order}")
    frames, canvas = (viewer.pane("value").locator(what) for what in (".gl-border", "canvas"))
    expect(frames).to_have_count(2)
    expect(viewer.root).to_contain_text("In view: [:, :, :, :]")
    expect(viewer.pane("value").locator(".gl-colour-bar")).to_have_text("0 1")
    corners = [[float(frame.get_attribute(way)) + 9 for way in "xy"] for frame in frames.all()]
    assert [canvas.evaluate(PIXEL, at) for at in corners] == [[255, 0, 0, 255], [0, 0, 255, 255]]


def test_facets_have_pages_and_come_back_after_the_numbers(notebook):
    view = explore(notebook, "x = np.ones((500, 7, 7))")
    view.root.press("t")
    viewer = Viewer(view, opener=None)
    labels = viewer.pane("value").locator(".gl-facet")
    expect(labels.first).to_have_text("0")
    page = labels.count()
    viewer.press("Shift+PageDown", "Enter")
    expect(viewer.picked).to_contain_text(f"[{page}, 0, 0]")
    expect(labels).to_have_count(0)
    viewer.press("0")
    expect(labels).to_have_text([str(i) for i in range(page, 2 * page)])
    viewer.root.get_by_role("button", name="Earlier facets").click()
    expect(labels.first).to_have_text("0")


def test_empty_scalar_and_boolean_tensors(notebook):
    viewer = Viewer(explore(notebook, "x = np.ones((0, 3))"))
    expect(viewer.pane("value")).to_contain_text("It has no elements.")
    notebook.run("lab.selection = 'loss'")
    expect(viewer.numbers("gradient")).to_have_text(["1"])
    notebook.clear()
    viewer = Viewer(explore(notebook, "x = np.array([1.0, -1])", y="x > 0"))
    expect(viewer.numbers("value")).to_have_text(["True", "False"])


def test_it_opens_on_a_clicked_element_and_compares_across_a_swap(notebook):
    view = explore(notebook, "x = np.array([[-1.0, 2], [-3, 4]])", y="gl.ops.relu(x)")
    notebook.run("lab.selection = 'x'")
    view.inspector.locator(".gl-cells").get_by_text("−3").click()
    viewer = Viewer(view, opener=None)
    expect(viewer.picked).to_contain_text("[1, 0] value −3 gradient 0")
    compare = viewer.root.get_by_role("button", name="Before and after")
    expect(compare).to_be_hidden()
    notebook.run("lab.rules.use('Relu', 'straight_through')")
    compare.click()
    expect(viewer.numbers("before")).to_have_text(["0", "3", "0", "3"])
    expect(viewer.numbers("after")).to_have_text(["3"] * 4)
    expect(viewer.numbers("difference")).to_have_text(["3", "0", "3", "0"])
    expect(viewer.picked).to_contain_text("[1, 0] before 0 after 3 difference 3")
    notebook.run("lab.debugger.feed({'x': np.ones((2, 2))})")
    expect(viewer.numbers("value")).to_have_text(["1"] * 4)
    expect(compare).to_be_hidden()


def test_a_step_shows_what_arrived_before_the_swap_and_no_longer_does(notebook):
    view = explore(notebook, "x = np.ones(2)", y="gl.ops.relu(x) + abs(x)")
    notebook.run("lab.rules.use('Relu', 'zero'); lab.selection = 'x'; lab.position -= 1")
    viewer = Viewer(view, opener="Before and after")
    expect(viewer.numbers("before")).to_have_text(["3", "3"])
    expect(viewer.pane("before")).to_contain_text("so far")
    viewer.press(".")
    expect(viewer.numbers("before")).to_have_text(["6", "6"])
    expect(viewer.numbers("difference")).to_have_text(["−3", "−3"])


def test_it_follows_a_loop_and_says_when_the_kernel_is_busy(notebook, tmp_path):
    y = "gl.ops.while_loop(lambda v: v.sum() < 50, np.square, x)"
    view = explore(notebook, "x = np.array([1.0, 3.0])", y=y)
    notebook.run(
        "visits = [i for i, s in enumerate(lab.debugger.steps) if s.operation.type == 'Square']\n"
        "lab.selection = lab.debugger.steps[visits[1]].operation.name\n"
        "lab.position = visits[1]"
    )
    viewer = Viewer(view)
    expect(viewer.root).to_contain_text("iteration 1")
    expect(viewer.pane("value")).to_contain_text("No value yet.")
    viewer.press(".")
    expect(viewer.numbers("value")).to_have_text(["1", "81"])
    done = tmp_path / "done"
    notebook.run(
        f"import os\nwhile not os.path.exists({str(done)!r}): time.sleep(0.05)", wait=False
    )
    try:
        view.click("To end")
        expect(viewer.root).to_contain_text("Waiting for the kernel")
        expect(viewer.root.get_by_role("application")).to_have_css("opacity", "0.2")
    finally:
        done.touch()
    expect(viewer.numbers("gradient")).to_have_text(["6", "54"])
    expect(viewer.root).to_contain_text("iteration 0")
    expect(viewer.root).not_to_contain_text("Waiting for the kernel")


def test_two_ports_open_it_on_their_difference(notebook):
    notebook.run(
        "x = np.linspace(-1, 1, 12).reshape(3, 4)\n"
        "a = gl.trace(lambda x: np.tanh(x).sum(), x)\n"
        "b = gl.trace(lambda x: (2 / (1 + np.exp(-1.9 * x)) - 1).sum(), x)\n"
        "gl.compare(a, b).explore()"
    )
    viewer = Viewer(notebook.explorer(2), opener=None)
    expect(viewer.picked).to_contain_text("0.021811")  # tanh(1) - tanh(0.95)
    expect(viewer.root.locator(":focus")).to_have_count(0)
