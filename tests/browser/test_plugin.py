"""The JupyterLab extension, as the wheel installs it.

Each model is y = sigmoid(2 x) at x = 0.5. So y = 0.731, and x's gradient is 2 y (1 - y) = 0.393,
or 2 if the sigmoid passes its gradient straight through.
"""

import json
import sys

import numpy as np
import onnx
import pytest

from tests.support import graph_defs as tf
from tests.support.onnx_models import parsed

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

ONNX = """neuron (double x) => (double y) <double w = {2}> { z = Mul(w, x)  y = Sigmoid(z) }"""
GRAPH_DEF = tf.graph_def(
    tf.placeholder("x"),
    tf.const("w", 2),
    tf.node("z", "Mul", "w", "x"),
    tf.node("y", "Sigmoid", "z"),
)
ODD_NAME = """modèle "1" it's'); 1 \\ {x} #.onnx"""
KERNELS = """async () => {
    const { kernels, sessions } = jupyterapp.serviceManager;
    await Promise.all([kernels.refreshRunning(), sessions.refreshRunning()]);
    const ofOtherTests = [...sessions.running()].filter(({ path }) => /^\\w+.ipynb$/.test(path));
    return [...kernels.running()].length - ofOtherTests.length;
}"""
SELECTED = """() => {
    const { content } = jupyterapp.shell.currentWidget;
    const editor = (content.activeCell ?? content).editor;
    const { start, end } = editor.getSelection();
    return editor.getLine(start.line).slice(start.column, end.column);
}"""


@pytest.fixture(scope="module")
def folder(lab):
    folder = lab.folder / "my models"
    folder.mkdir()
    onnx.save(parsed(ONNX), folder / ODD_NAME)
    np.savez((folder / ODD_NAME).with_suffix(".npz"), x=0.5)
    (folder / "graph.pb").write_bytes(b"\xff This is no graph.")
    (folder / "onnx.py").write_text("raise SystemExit('A file beside the model was run.')")
    return folder


@pytest.fixture(scope="module")
def shared_window(lab, folder):
    kernel = lab.folder.parent / "data/kernels/bare"
    kernel.mkdir(parents=True)
    start = "import sys; sys.modules['graphlab_widgets'] = None; import ipykernel.kernelapp as k"
    argv = [sys.executable, "-c", f"{start}; k.launch_new_instance()", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "Without graphlab", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))
    with lab.window(folder.name) as window:
        yield window


@pytest.fixture
def window(shared_window):
    yield shared_window
    shared_window.close_all()
    assert not [error for error in shared_window.errors if "/extensions/" in error]


def until(window, script, expected):
    for _ in range(200):
        if (found := window.page.evaluate(script)) == expected:
            break
        window.page.wait_for_timeout(100)
    assert found == expected


def step_and_swap(window, view):
    expect(view.node("x")).to_contain_text("∇ 0.393")
    window.page.keyboard.press("Home")  # the new tab has the keyboard
    expect(view.node("y")).not_to_contain_text("0.731")
    view.click("To end")
    view.node("y").click()
    view.picker.select_option("straight_through")
    expect(view.node("x")).to_contain_text("∇ 2")


def test_an_onnx_file_opens_live_and_comes_back_after_a_reload(window, folder):
    page, before = window.page, (folder / ODD_NAME).read_bytes()
    fetched = []
    page.on("request", lambda request: ".onnx" in request.url and fetched.append(request.url))
    window.double_click(ODD_NAME)
    view = window.explorer(0)
    step_and_swap(window, view)
    assert fetched and all("content=0" in url for url in fetched)
    assert view.root.bounding_box()["height"] > 800
    expect(view.inspector).to_contain_text(ODD_NAME)
    expect(view.button(ODD_NAME)).to_have_count(0)  # there is no line to go to

    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    assert (folder / ODD_NAME).read_bytes() == before
    assert not (folder / ".ipynb_checkpoints").exists()

    rebound = {"shortcuts": [{"command": "graphlab:to-start", "keys": ["F4"], "selector": "body"}]}
    save = "([id, raw]) => jupyterapp.serviceManager.settings.save(id, raw)"
    page.evaluate(save, ["@jupyterlab/shortcuts-extension:shortcuts", json.dumps(rebound)])
    page.reload()
    expect(window.explorer(0).node("x")).to_contain_text("∇ 2")
    page.evaluate(save, ["@jupyterlab/shortcuts-extension:shortcuts", "{}"])
    view.root.press("F4")
    expect(view.node("x")).to_contain_text("∇ …")

    assert page.evaluate(KERNELS) == 1
    window.close_all()
    until(window, KERNELS, 0)


def test_a_damaged_file_shows_its_cause_and_opens_once_mended(window, folder):
    window.double_click("graph.pb")
    tab = window.page.locator(".graphlab-tab")
    expect(tab.get_by_role("alert")).to_contain_text("graph.pb: it is truncated or damaged")
    expect(tab).not_to_contain_text("Traceback")
    (folder / "graph.pb").write_bytes(GRAPH_DEF.SerializeToString())
    np.savez(folder / "graph.npz", x=0.5)
    window.page.get_by_text("Reload", exact=True).click()
    step_and_swap(window, window.explorer(0))
    assert window.page.evaluate(KERNELS) == 1


def test_a_tab_closed_while_its_kernel_starts_leaves_no_kernel(window):
    until(window, KERNELS, 0)
    with window.page.expect_response("**/api/sessions/*"):
        with window.page.expect_request(lambda r: r.method == "POST" and "/sessions" in r.url):
            window.double_click("graph.pb")
        window.close_all()
    until(window, KERNELS, 0)


def test_a_kernel_without_graphlab_says_what_to_install(window):
    window.double_click("graph.pb")
    window.page.wait_for_function("jupyterapp.shell.currentWidget.context?.sessionContext.isReady")
    change = "jupyterapp.shell.currentWidget.context.sessionContext.changeKernel({ name: 'bare' })"
    window.page.evaluate(f"void {change}")
    alert = window.page.locator(".graphlab-tab").get_by_role("alert")
    expect(alert).to_contain_text("graphlab is not installed for the kernel")
    expect(alert).to_contain_text("pip install")


def test_the_launcher_docking_source_lines_and_commands(window, folder):
    page = window.page
    page.locator(".jp-LauncherCard", has_text="graphlab Tutorial").click()
    window.wait_for_kernel()
    opened = page.evaluate("jupyterapp.shell.currentWidget.context.path")
    assert opened == "my models/graphlab-tutorial/index.ipynb"
    assert (folder / "graphlab-tutorial/01-one-neuron.ipynb").is_file()
    until(window, KERNELS, 1)

    module = "import graphlab as gl\n\ndef squash(z):\n    y = gl.ops.sigmoid(z)\n    return y\n"
    (folder / "graphlab-tutorial/my layers.py").write_text(module)
    window.clear()
    window.run("import graphlab as gl; squash = __import__('my layers').squash")
    window.run("\n\ndef neuron(x):\n    z = 2 * x\n    return squash(z)")
    view = window.explore("lab = gl.explore(neuron, 0.5); lab")
    view.root.get_by_text("View", exact=True).click()
    view.click("Dock")
    docked = type(view)(page.locator(".jp-LinkedOutputView .graphlab-explorer"))
    expect(docked.node("x")).to_contain_text("∇ 0.393")
    assert docked.root.bounding_box()["x"] > page.locator(".jp-Notebook").bounding_box()["x"] + 400
    assert view.root.locator(".gl-graph").bounding_box()["height"] == 400  # though now narrow
    docked.root.get_by_text("View", exact=True).click()
    expect(docked.button("Full window")).to_be_visible()
    expect(docked.button("Dock")).to_have_count(0)
    page.keyboard.press("Escape")

    docked.node("z").click()
    docked.inspector.get_by_title("Go to this line").click()
    page.wait_for_function("jupyterapp.shell.currentWidget.content.mode === 'edit'")
    until(window, SELECTED, "z = 2 * x")

    page.keyboard.press("ControlOrMeta+Alt+Shift+Comma")  # from inside the cell's editor
    expect(docked.node("x")).to_contain_text("∇ …")
    window.command("graphlab:to-end")
    window.run("lab.rules.use('Sigmoid', 'straight_through')")
    expect(docked.node("x")).to_contain_text("∇ 2")

    docked.root.get_by_label("Search").fill("y")
    docked.root.get_by_label("Search").press("Enter")
    docked.click("my layers.py:4")
    page.wait_for_function("jupyterapp.shell.currentWidget.title.label === 'my layers.py'")
    until(window, SELECTED, "y = gl.ops.sigmoid(z)")
    expect(docked.root).to_be_visible()

    page.evaluate(
        "[...jupyterapp.shell.widgets('main')].find((w) => w.content?.model?.cells).context.save()"
    )
    page.wait_for_timeout(1000)  # JupyterLab saves its layout after a pause
    page.reload()
    expect(docked.node("x")).to_contain_text("∇ 2")
    docked.picker.select_option("default")
    expect(docked.node("x")).to_contain_text("∇ 0.393")


def test_commands_leave_a_hidden_tab_alone_and_a_link_finds_its_own_cell(lab, window):
    window.command("docmanager:open", path=lab.new_notebook())
    window.wait_for_kernel()
    window.clear()
    for name, last in (("other", "-z"), ("neuron", "z + 1")):
        window.run(f"def {name}(x):\n    z = 2 * x\n    return {last}")
    view = window.explore("import graphlab as gl; gl.explore(neuron, 0.5)")
    window.page.evaluate(
        "jupyterapp.shell.currentWidget.content.activeCellIndex = 2"
    )  # after an empty one
    window.command("notebook:run-cell")  # which gives it another count
    view.node("z").click()
    view.inspector.get_by_title("Go to this line").click()
    until(window, SELECTED, "z = 2 * x")
    assert window.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex") == 2

    view.click("To end")
    enabled = "jupyterapp.commands.isEnabled('graphlab:to-start')"
    until(window, enabled, True)
    window.command("launcher:create")
    until(window, enabled, False)
