"""A marimo app, whose cells run again and whose visitors share one process."""

import os
import socket
import subprocess
import sys
import time

import pytest

from tests.browser.jupyterlab import PATIENCE, ExplorerView

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

APP = """
import marimo
app = marimo.App()

@app.cell
def _():
    import marimo as mo, graphlab as gl
    factor = mo.ui.dropdown(["2", "5"], "2", label="Factor")
    factor
    return factor, gl

@app.cell
def _(factor, gl):
    lab = gl.explore(lambda x: float(factor.value) * gl.ops.relu(x, name="h"), 1.0)
    for position in (0, 1, 4):
        lab.debugger.seek(position)
    lab
    return
"""


@pytest.fixture
def address(lab, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "marimo", "run", "app.py", "--headless", f"--port={port}"]
    environment = os.environ | {"PYTHONPATH": str(lab.site), "MARIMO_SKIP_UPDATE_CHECK": "1"}
    server = subprocess.Popen([*command, "--host=127.0.0.1"], cwd=tmp_path, env=environment)
    try:
        for _ in range(10 * PATIENCE):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait(PATIENCE)


def test_each_visitor_and_each_run_gets_an_explorer(lab, address):
    with lab.browser.new_context() as one, lab.browser.new_context() as other:
        for page in (one.new_page(), other.new_page()):
            page.goto(address)
            view = ExplorerView(page.locator(".graphlab-explorer"))
            expect(view.node("x")).to_contain_text("∇ 2")
            page.locator("marimo-dropdown select").select_option("5")
            expect(view.node("x")).to_contain_text("∇ 5")
            view.node("h").click()
            view.picker.select_option("reversed")
            expect(view.node("x")).to_contain_text("∇ −5")
            expect(view.button("Edit as new rule")).to_be_hidden()
