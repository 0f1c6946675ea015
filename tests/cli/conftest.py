import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import graphlab as gl
from graphlab.cli import main

GRAPH_DEF = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "odd" op: "Lgamma" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "y" op: "Square" input: "odd" }
"""
ONNX = """
<ir_version: 10, opset_import: ["" : 18]>
root (float[N,2] x) => (float[N] y) <float[2] w = {1, 2}> {
    z = MatMul(x, w)
    y = Sqrt(z)
}"""


class Command:
    """Runs `graphlab` in a folder that holds a few models and inputs."""

    def __call__(self, *words, status=0):
        with warnings.catch_warnings():
            warnings.simplefilter("default", gl.GraphlabWarning)
            result = CliRunner().invoke(main, words, prog_name="graphlab", catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def refusal(self, *words):
        """The one line that an unusable input gets."""
        result = self(*words, status=2)
        (line,) = result.stderr.splitlines()
        assert line.startswith("graphlab: ") and not result.stdout
        return line

    def script(self, text, name="script.py"):
        text = f"import numpy as np\n{textwrap.dedent(text).strip()}\n"
        Path(name).write_text(text, encoding="utf-8")
        return f"{name}:build"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    import onnx  # here, so that `-m gpu` can be collected without it

    onnx.save(onnx.parser.parse_model(ONNX), "root.onnx")
    Path("odd.pbtxt").write_text(GRAPH_DEF)
    np.savez("good.npz", x=[[2.0, 1.0]])
    np.savez("zero.npz", x=[[0.0, 0.0]])
    return Command()
