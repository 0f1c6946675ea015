"""Tests that reload the page or break it, and so have a window of their own."""

import pytest

from tests.browser.test_explorer import NEURON
from tests.browser.test_models import MODEL

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def own_notebook(lab):
    with lab.notebook() as notebook:
        yield notebook


@pytest.fixture
def notebook(own_notebook):
    own_notebook.clear()
    return own_notebook


def test_ten_explorers_send_the_bundle_once_and_survive_a_reload(lab, notebook):
    bundle = (lab.site / "graphlab_widgets/static/explorer.js").stat().st_size
    notebook.run("import numpy as np, graphlab as gl")
    view = notebook.explore(NEURON)
    notebook.run("for i in range(9): display(gl.explore(np.tanh, i / 10))")
    notebook.explorer(9)
    assert bundle < sum(notebook.received) < 1.5 * bundle
    assert len([w for w in notebook.page.workers if w.url.startswith("blob:")]) == 1

    view.click("Step back")
    view.node("p").click()
    view.picker.select_option("straight_through")
    expect(view.node("b")).to_contain_text("∇ 1.462")
    notebook.command("docmanager:save")
    notebook.page.reload()
    notebook.wait_for_kernel()
    view = notebook.explorer(0)
    expect(view.root).to_contain_text("backward 4 of 5")
    expect(view.node("b")).to_contain_text("∇ 1.462")
    view.picker.select_option("default")
    expect(view.node("b")).to_contain_text("∇ 0.287")


def test_without_graphviz_or_a_kernel_the_page_says_so_and_goes_on(notebook):
    notebook.page.evaluate("Worker.prototype.postMessage = () => {}")  # a layout without end
    view = notebook.explore("import time, graphlab as gl\n" + MODEL + "gl.explore(model(1))")
    expect(view.root).to_contain_text("this is a simple layout")
    expect(view.node("x")).to_contain_text("∇ 2")
    notebook.run("time.sleep(60)", wait=False)
    expect(view.root).to_contain_text("The kernel is busy")
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(view.root).to_contain_text("The kernel was restarted")
    view.picker.select_option("zero")
    expect(view.picker).to_have_value("default")
    view.click("To start")
    expect(view.node("x")).to_contain_text("∇ …")
