import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import graphlab as gl

ROOT = Path(__file__).parents[2]
OP_DEFS = ROOT / "tests/interop/tensorflow/op_defs"
AWKWARD = 'l\'été "2" $x; -a'


def python(*words, **environment):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'widgets'}"} | environment
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, env=environment)


def test_help_and_version(command):
    assert command("--version").stdout == f"graphlab {gl.__version__}\n"
    assert command().stdout == command("--help").stdout
    for name in ("lab", "inspect", "diagnose", "export", "ops"):
        assert f"\n  {name} " in command("--help").stdout
        assert command(name, "-h").stdout.startswith(f"Usage: graphlab {name}")


def test_help_does_not_load_the_library():
    result = python("-X", "importtime", "-m", "graphlab", "--help")
    assert result.stdout.startswith("Usage: graphlab ") and "click" in result.stderr
    assert "numpy" not in result.stderr and "networkx" not in result.stderr


def test_inspect(command):
    assert json.loads(command("inspect", "root.onnx", "--json").stdout) == {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [None, 2], "example": False}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": [None]}],
        "variables": [{"name": "w", "dtype": "float32", "shape": [2]}],
        "parameters": 2,
        "nodes": 4,
        "ops": {"MatMul": 1, "Placeholder": 1, "Sqrt": 1, "Variable": 1},
        "cannot_run": [],
    }
    assert "Inputs\n  x  float32  (?, 2)\n" in command("inspect", "root.onnx").stdout
    assert "Cannot run\n  Lgamma  at odd" in command("inspect", "odd.pbtxt").stdout


def test_a_name_sends_no_control_code_to_the_terminal(command):
    graph = gl.Graph()
    graph.outputs = graph.placeholder("a\x1b[2J\nb")
    gl.save(graph, "names.graphlab")
    assert r"a\x1b[2J\nb" in command("inspect", "names.graphlab").stdout


def test_diagnose_exits_with_0_when_clean_and_1_on_errors(command):
    assert command("diagnose", "root.onnx", "--inputs", "good.npz").stdout.startswith("No findings")
    words = ("diagnose", "root.onnx", "--inputs", "zero.npz")
    assert "root.onnx" in command(*words, status=1).stdout
    first = json.loads(command(*words, "--json", status=1).stdout)["findings"][0]
    assert (first["kind"], first["operation"]) == ("non-finite-gradient", "y")
    assert first["source"] == {"file": "root.onnx", "line": 0}
    assert "error" not in command(*words, "--loss", "z").stdout


def test_a_warning_fails_only_with_strict(command):
    model = f"{ROOT}/tests/cases/gradient_bugs/column_minus_vector.py:build"
    assert "warning (broadcast)" in command("diagnose", model).stdout
    command("diagnose", model, "--strict", status=1)
    command("diagnose", f"{model}_fixed", "--strict")


def test_a_model_that_cannot_run_is_unusable_until_that_node_is_fed(command):
    assert "Lgamma" in command.refusal("diagnose", "odd.pbtxt", "--inputs", "good.npz", "--json")
    np.savez("odd.npz", **{"x:0": 1.0, "odd": 3.0})
    command("diagnose", "odd.pbtxt", "--inputs", "odd.npz")


def test_a_rule_that_raises_is_an_error_found(command):
    model = command.script("""
        import graphlab as gl
        gl.rules.register("Tanh", lambda op, grad: 1 / 0)
        def build():
            return np.tanh, 1.0
    """)
    assert "ZeroDivisionError" in command("diagnose", model, status=1).stdout


@pytest.mark.parametrize(
    "returned", ["f, (2.0, 3.0)", "f, [2.0, 3.0]", "f, dict(b=3.0, a=2.0)", "f, 2.0, 3.0"]
)
def test_a_script_gives_a_model_and_its_inputs(command, returned):
    model = command.script(f"""
        def f(a, b):
            return a * b * b
        def build():
            return {returned}
        if __name__ == "__main__":
            raise SystemExit("training")
    """)
    command("export", model, "-o", "f.graphlab")
    assert gl.Debugger(gl.load("f.graphlab")).grad("b") == 12


def test_a_script_runs_as_under_python_and_inputs_replace_its_examples(command):
    Path("folder").mkdir()
    Path("folder/neighbour_of_a_script.py").write_text("SCALE = 3.0")
    model = command.script(
        """
        import argparse, dataclasses, neighbour_of_a_script
        argparse.ArgumentParser().parse_args()
        @dataclasses.dataclass
        class Model:
            scale: "float"
            def __call__(self, x):
                return (self.scale * x * x).sum()
        def build():
            return Model(neighbour_of_a_script.SCALE), np.ones(5)
        """,
        name=f"folder/{AWKWARD}.PY",
    )
    command("export", model, "--inputs", "good.npz", "-o", "f.graphlab")
    assert gl.Debugger(gl.load("f.graphlab")).grad("x").tolist() == [[12, 6]]


def test_a_pytorch_script_is_blamed_at_its_line(command):
    script = ROOT / "tests/cases/gradient_bugs/distance_sqrt_zero.py"
    report = json.loads(command("diagnose", f"{script}:build", "--json", status=1).stdout)
    line = report["findings"][0]["source"]["line"]
    assert script.read_text().splitlines()[line - 1].endswith("# culprit")
    command("diagnose", f"{script}:build_fixed")


def test_a_node_without_a_line_is_blamed_on_the_scripts_function(command):
    script = ROOT / "tests/cases/gradient_bugs/unused_layer.py"
    assert "def build():" in command("diagnose", f"{script}:build").stdout


def test_stdout_holds_the_json_alone_whatever_a_script_prints(command):
    model = command.script("""
        import os, sys, warnings
        print("∇ at import")
        def f(x):
            os.write(1, b"from C")
            print("past the redirection", file=sys.__stdout__)
            warnings.warn("two\\nlines")
            return np.sqrt(x)
        def build():
            return f, 0.0
    """)
    result = python("-m", "graphlab", "diagnose", model, "--json", PYTHONIOENCODING="ascii")
    assert result.returncode == 1 and json.loads(result.stdout)["findings"]
    assert "from C" in result.stderr and "graphlab: warning: two lines\n" in result.stderr


def test_export_keeps_the_inputs_and_the_loss_in_a_saved_graph(command):
    command("export", "root.onnx", "-o", "a.graphlab", "--inputs", "good.npz", "--loss", "z")
    assert gl.Debugger(gl.load("a.graphlab")).grad("w").tolist() == [2, 1]


def test_a_model_that_ends_in_a_label_is_differentiated_at_its_scores(command):
    graph = gl.trace(lambda x: np.argmax(gl.ops.sqrt(x, name="scores")), np.zeros(2))
    gl.save(graph, "label.graphlab")
    result = command("diagnose", "label.graphlab", status=1)
    assert "so 'scores' is the loss" in result.stderr
    command("export", "label.graphlab", "-o", "label.html")
    gl.save(gl.trace(np.negative, np.arange(2)), "integers.graphlab")
    command("export", "integers.graphlab", "-o", "integers.svg")
    assert "Only a float" in command.refusal("diagnose", "integers.graphlab")


def test_export_pictures(command):
    command("export", "root.onnx", "-o", "bare.dot")
    command("export", "root.onnx", "-o", "fed.dot", "--inputs", "good.npz")
    assert "∇" in Path("fed.dot").read_text("utf-8")
    assert "∇" not in Path("bare.dot").read_text("utf-8")
    command("export", "root.onnx", "-o", "fed.svg", "--inputs", "good.npz")
    assert "∇ [0.5, 0.25]" in "".join(ElementTree.parse("fed.svg").getroot().itertext())


def test_export_a_page_also_of_a_run_that_ends_early(command):
    assert not command("export", "root.onnx", "-o", "root.html").output
    result = command("export", "odd.pbtxt", "-o", "odd.html", "--inputs", "good.npz")
    assert result.stderr.startswith("graphlab: warning: The recording ended early")
    assert Path("odd.html").read_text("utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize("extension", ["HTML", "Svg", "DOT", "GraphLab"])
def test_awkward_names_and_upper_case_extensions(command, extension):
    model = shutil.copy("root.onnx", f"{AWKWARD}:1.ONNX")
    inputs = shutil.copy("good.npz", f"{AWKWARD}.NPZ")
    command("export", model, "--inputs", inputs, "-o", f"{AWKWARD}.{extension}")
    assert Path(f"{AWKWARD}.{extension}").stat().st_size > 500


def test_ops(command):
    listed = [line.split()[0] for line in command("ops").stdout.splitlines()]
    assert {"Relu", "DynamicPartition"} < set(listed) and "LoopSum" not in listed
    assert "guided" in command("ops", "Relu").stdout
    (entry,) = json.loads(command("ops", "DynamicPartition", "--json").stdout)
    assert (entry["inputs"], entry["attributes"]) == (["data", "partitions"], ["num_partitions"])


def test_ops_lists_definitions_and_writes_their_wrappers(command):
    words = ("ops", "--op-list", f"{OP_DEFS}/ops.pbtxt", "--api-defs", f"{OP_DEFS}/api.pbtxt")
    assert "Tanh" in [entry["name"] for entry in json.loads(command(*words, "--json").stdout)]
    command(*words, "Tanh", "-o", "wrappers.py")
    assert runpy.run_path("wrappers.py")["tanh"](0.5) == np.tanh(0.5)


@pytest.fixture
def launched(monkeypatch):
    calls = []
    app = SimpleNamespace(launch_instance=calls.append)
    monkeypatch.setitem(sys.modules, "jupyterlab.labapp", SimpleNamespace(LabApp=app))
    return calls


def test_lab_copies_the_tutorial_and_keeps_changes(command, launched):
    command("lab", "--port", "0", "--no-browser", "--allow-root")
    root, url, *options = launched[0]
    assert root == f"--ServerApp.root_dir={Path.cwd()}"
    assert options == ["--allow-root", "--no-browser", "--port=0"]
    first = Path(url.removeprefix("--LabApp.default_url=/lab/tree/"))
    assert json.loads(first.read_bytes())["cells"]
    first.write_text("mine")
    command("lab")
    assert first.read_text() == "mine"


def test_lab_serves_the_folder_of_a_model_that_lies_elsewhere(command, launched, monkeypatch):
    model = Path(shutil.copy("root.onnx", "é #1.onnx")).resolve()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    command("lab", "../é #1.onnx")
    url = "--LabApp.default_url=/lab/tree/%C3%A9%20%231.onnx"
    assert launched == [[f"--ServerApp.root_dir={model.parent}", url]]
