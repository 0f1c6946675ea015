"""The explorer in JupyterLab, and an exported page, in a stock Firefox."""

import os
import shutil
import socket
import time

import nbformat
import numpy as np
import pytest

import graphlab as gl
from tests.browser.test_explorer import NEURON

pytestmark = [pytest.mark.browser, pytest.mark.slow]

RUN_ALL = """const app = window.jupyterapp;
if (app?.shell.currentWidget?.sessionContext?.session?.kernel?.status !== "idle") return "";
app.commands.execute("notebook:run-all-cells");
return "running";"""
LEFT, DOWN, SHIFT_ENTER = "\ue012", "\ue015", "\ue008\ue007"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    program = os.path.realpath(shutil.which("firefox-esr") or shutil.which("firefox"))
    log = str(tmp_path_factory.mktemp("firefox") / "gecko.log")
    browser = Marionette("127.0.0.1", port, bin=program, headless=True, gecko_log=log)
    browser.start_session()
    browser.set_window_rect(width=1400, height=1100)
    browser.timeout.implicit = 60
    yield browser
    browser.quit()
    browser.cleanup()


def shows(firefox, selector, text):
    read = "return document.querySelector(arguments[0])?.textContent ?? ''"
    until(lambda: firefox.execute_script(read, [selector]), text)


def until(read, text):
    deadline = time.monotonic() + 60
    while text not in (found := read()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert text in found


def click(firefox, selector):
    element = firefox.find_element("css selector", selector)
    firefox.execute_script("arguments[0].scrollIntoView({block: 'center'})", [element])
    element.click()


def test_stepping_swapping_and_writing_a_rule(lab, firefox):
    name = lab.new_notebook()
    notebook = nbformat.read(lab.folder / name, 4)
    notebook.cells = [nbformat.v4.new_code_cell("import numpy as np, graphlab as gl" + NEURON)]
    nbformat.write(notebook, lab.folder / name)
    firefox.navigate(f"{lab.address}/lab/workspaces/firefox/tree/{name}?token={lab.token}")
    until(lambda: firefox.execute_script(RUN_ALL, sandbox=None), "running")
    shows(firefox, "[data-node=w]", "∇ −0.287")
    click(firefox, "[data-node=p] .gl-value")
    firefox.find_element("css selector", "[aria-label='Gradient rule']").send_keys(DOWN)
    shows(firefox, "[data-node=w]", "∇ −1.462")
    firefox.find_element("xpath", "//button[.='Undo']").click()
    shows(firefox, "[data-node=w]", "∇ −0.287")
    firefox.get_active_element().send_keys("dd" + LEFT)
    shows(firefox, ".gl-position", "backward 4 of 5")
    firefox.find_element("xpath", "//button[.='Edit as new rule']").click()
    firefox.get_active_element().send_keys(" * 10" + SHIFT_ENTER)
    shows(firefox, "[data-node=b]", "∇ 2.875")
    assert "simple layout" not in firefox.page_source


def test_an_exported_page(firefox, tmp_path):
    rules = {"true": {}, "reversed": {"Tanh": "reversed"}}
    gl.explore(lambda x: 3 * np.tanh(x), 0.0).to_html(tmp_path / "page.html", rules)
    firefox.navigate((tmp_path / "page.html").as_uri())
    shows(firefox, "[data-node=x]", "∇ 3")
    click(firefox, "[aria-label='Rule set'] option:last-child")
    shows(firefox, "[data-node=x]", "∇ −3")
    click(firefox, "[aria-label='To start']")
    shows(firefox, "[data-node=x]", "∇ …")
