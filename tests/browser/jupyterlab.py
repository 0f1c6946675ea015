"""Real JupyterLab in Chromium, on the built wheel, in a folder outside the checkout.

The browser tests, the explorer's benchmark and the screenshot script all use this.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import nbformat
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
PATIENCE = 60  # seconds
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}
SHUT_DOWN_ALL_BUT = """async (paths) => {
    const { sessions } = jupyterapp.serviceManager;
    await sessions.refreshRunning();
    const others = [...sessions.running()].filter(({ path }) => !paths.includes(path));
    await Promise.all(others.map(({ id }) => sessions.shutdown(id)));
}"""
CLOSE_NOTEBOOK = """async () => {
    const tab = jupyterapp.shell.currentWidget;
    await tab.sessionContext.shutdown();
    tab.dispose();
    jupyterapp.shell.activateById([...jupyterapp.shell.widgets("main")].find((w) => w.context).id);
}"""


def install_wheel(folder):
    """Build the wheel, around the page that `make build` left, and install it into a folder."""
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", folder / "dist", ROOT]
    without_npm = os.environ | {"HATCH_JUPYTER_BUILDER_SKIP_NPM": "1"}
    built = subprocess.run(build, capture_output=True, text=True, env=without_npm)
    assert built.returncode == 0, built.stdout + built.stderr
    (wheel,) = (folder / "dist").glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder / "site", wheel], check=True)
    return folder / "site"


@contextmanager
def server(folder, site):
    """Yields the address and token of a JupyterLab that serves folder/notebooks."""
    for name, values in SETTINGS.items():
        file = folder / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    if versions := os.environ.get("KERNEL_PACKAGES"):  # a folder of other versions, as Colab's
        start = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = {"argv": start, "display_name": "Python 3", "language": "python"}
        spec["env"] = {"PYTHONPATH": os.pathsep.join([str(site), versions])}
        (folder / "data/kernels/python3").mkdir(parents=True)
        (folder / "data/kernels/python3/kernel.json").write_text(json.dumps(spec))
    token = secrets.token_hex()
    installed = Path(site) / "share/jupyter"  # a site that is the checkout has none
    shared = [installed if installed.exists() else ROOT / "js/dist", folder / "data"]
    shared += [Path(versions) / "share/jupyter"] if versions else []  # anywidget's own front end
    environment = os.environ | {
        "JUPYTER_PATH": os.pathsep.join(map(str, shared)),
        "PYTHONPATH": str(site),
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTER_DATA_DIR": str(folder / "data"),
        "JUPYTER_RUNTIME_DIR": str(folder / "runtime"),
        "IPYTHONDIR": str(folder / "ipython"),
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder / "notebooks", env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not (address := re.search(r"(http://127.0.0.1:\d+)/lab", log.read_text())):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield address[1], token
    finally:
        process.terminate()
        process.wait(PATIENCE)


@contextmanager
def jupyterlab(site=None, animated=True):
    """A Lab, with copies of the examples in its folder. A click waits for an animation to end."""
    expect.set_options(timeout=PATIENCE * 1000 / 3)
    executable = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    )
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        shutil.copytree(ROOT / "examples", folder / "notebooks")
        site = site or install_wheel(folder)
        with server(folder, site) as (address, token):
            browser = playwright.chromium.launch(executable_path=executable)
            try:
                yield Lab(browser, folder / "notebooks", site, address, token, animated)
            finally:
                browser.close()


class Lab:
    def __init__(self, browser, folder, site, address, token, animated):
        self.browser, self.folder, self.site = browser, folder, site
        self.address, self.token, self.animated = address, token, animated
        self._open = []

    def new_notebook(self):
        name = f"{secrets.token_hex(4)}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(nbformat.v4.new_notebook(metadata=kernel), self.folder / name)
        return name

    @contextmanager
    def notebook(self, name=None, scale=1):
        """An example by its name, or else a new notebook, open in a new tab."""
        with self.window(name or self.new_notebook(), scale) as notebook:
            notebook.wait_for_kernel()
            yield notebook

    @contextmanager
    def window(self, path, scale=1):
        """JupyterLab in a new tab and a new workspace, on a file or a folder."""
        context = self.browser.new_context(
            viewport={"width": 1400, "height": 1000},
            device_scale_factor=scale,
            reduced_motion="no-preference" if self.animated else "reduce",
            permissions=["clipboard-read", "clipboard-write"],
        )
        notebook = Notebook(context.new_page())
        workspace = secrets.token_hex(4)
        notebook.page.goto(
            f"{self.address}/lab/workspaces/{workspace}/tree/{quote(path)}?token={self.token}"
        )
        self._open.append(path)
        try:
            yield notebook
        finally:
            self._open.remove(path)
            notebook.page.evaluate(SHUT_DOWN_ALL_BUT, self._open)
            context.close()


class Notebook:
    def __init__(self, page):
        self.page = page
        self.errors = []
        self.received = []  # the size of each message from the kernel
        self.explorers = page.locator(".graphlab-explorer")
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("websocket", self._count_bytes)

    def _count_bytes(self, socket):
        socket.on("framereceived", lambda frame: self.received.append(len(frame)))

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'"
        )

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }",
            [name, arguments],
        )

    @contextmanager
    def beside(self, name):
        """Another notebook in this window, which is much quicker than another window."""
        self.command("docmanager:open", path=name)
        self.page.wait_for_function(
            "name => jupyterapp.shell.currentWidget.context?.path === name", arg=name
        )
        self.wait_for_kernel()
        try:
            yield
        finally:
            self.page.evaluate(CLOSE_NOTEBOOK)
            self.wait_for_kernel()

    def double_click(self, name):
        self.page.locator(".jp-DirListing-content").get_by_text(name, exact=True).dblclick()

    def close_all(self):
        """Every tab, saved or not."""
        self.page.evaluate("[...jupyterapp.shell.widgets('main')].forEach((tab) => tab.dispose())")

    def clear(self):
        self.page.evaluate(
            """() => {
                const cells = jupyterapp.shell.currentWidget.content.model.sharedModel;
                cells.deleteCellRange(0, cells.cells.length);
            }"""
        )
        expect(self.explorers).to_have_count(0)

    def run_all(self):
        self.command("notebook:run-all-cells")
        expect(self.page.locator("[data-mime-type='application/vnd.jupyter.error']")).to_have_count(
            0
        )

    def run(self, code, wait=True):
        """Run code in a new last cell. Returns what it printed."""
        outputs = self.page.evaluate(
            """async ([source, wait]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                const cells = notebook.model.sharedModel;
                cells.addCell({ cell_type: "code", source, metadata: { trusted: true } });
                notebook.activeCellIndex = cells.cells.length - 1;
                const cell = notebook.activeCell;
                await cell.ready;
                const done = jupyterapp.commands.execute("notebook:run-cell");
                if (wait) await done;
                return cell.model.outputs.toJSON();
            }""",
            [code, wait],
        )
        errors = [output for output in outputs if output["output_type"] == "error"]
        assert not errors, "\n".join(errors[0]["traceback"])
        return "".join("".join(output.get("text", "")) for output in outputs).strip()

    def explore(self, code):
        """Run a cell that ends in an explorer, and return that once its graph is drawn."""
        count = self.explorers.count()
        self.run(code)
        return self.explorer(count)

    def explorer(self, index):
        explorer = ExplorerView(self.explorers.nth(index))
        explorer.root.locator("[data-node]").first.wait_for(state="attached")
        explorer.root.scroll_into_view_if_needed()
        return explorer

    def set_theme(self, theme):
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {theme}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


class ExplorerView:
    def __init__(self, root):
        self.root = root
        self.strip = root.get_by_role("status", name="This step")
        self.picker = root.get_by_label("Gradient rule")
        self.inspector = root.get_by_label("Inspector")
        self.editor = root.get_by_label("Rule code")

    def node(self, name):
        return self.root.locator(f"[data-node={json.dumps(name, ensure_ascii=False)}]")

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def click(self, name, times=1):
        for _ in range(times):
            self.button(name).click()

    def write_rule(self, code):
        if not self.editor.is_visible():
            self.click("Edit as new rule")
        self.editor.press("ControlOrMeta+a")
        self.root.page.keyboard.insert_text(code)
        self.click("Apply")
