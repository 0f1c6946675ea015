"""Each way to install, into a new environment outside the checkout. They need a package index."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import graphlab

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
JOB = """
import shutil, sys
from pathlib import Path
import graphlab as gl
from graphlab_widgets.tutorial import copy_tutorial

assert not shutil.which("node") and not shutil.which("dot")
assert Path(gl.__file__).is_relative_to(sys.prefix)
lab = gl.explore(lambda x: gl.ops.sigmoid(2 * x), 0.0)
assert lab.debugger.grad("x") == 0.5
lab.rules.use("Sigmoid", "straight_through")
assert lab.debugger.grad("x") == 2
assert "application/vnd.jupyter.widget-view+json" in lab._repr_mimebundle_()[0]
lab.to_html("page.html")
assert copy_tutorial(Path("tutorial")).name == "index.ipynb"
"""


def run(*command, path=None, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = str(path or environment["PATH"])
    result = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """One environment, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder


@pytest.mark.parametrize("source", ["*.whl", "*.tar.gz", "git"])
def test_it_installs_and_does_its_main_job(source, dist, prefix, tmp_path):
    """The git URL gives the last commit, and is the only one that may use Node."""
    tools, pip = prefix / "bin", [prefix / "bin/python", "-m", "pip"]
    run(*pip, "uninstall", "--yes", "jupyter-graphlab")
    if source == "git":
        run(*pip, "install", f"git+{ROOT.as_uri()}")
    else:
        run(*pip, "install", *dist.glob(source), path=tools)

    run(tools / "python", "-c", JOB, path=tools, cwd=tmp_path)
    assert graphlab.__version__ in run(tools / "graphlab", "--version", path=tools)
    copied = {notebook.name for notebook in (tmp_path / "tutorial").iterdir()}
    assert copied == {notebook.name for notebook in ROOT.glob("examples/*.ipynb")}

    (site,) = prefix.glob("lib/python*/site-packages")
    assert (site / "graphlab/py.typed").exists() and (site / "graphlab_widgets/py.typed").exists()
    licences = (site / "graphlab_widgets/static/third-party-licenses.txt").read_text()
    assert "Graphviz" in licences and "@codemirror/view" in licences

    extension = prefix / "share/jupyter/labextensions/jupyter-graphlab"
    package = json.loads((extension / "package.json").read_text())
    assert package["version"] == graphlab.__version__
    assert (extension / package["jupyterlab"]["_build"]["load"]).is_file()
    assert "style-loader" in (extension / "static/third-party-licenses.json").read_text()
