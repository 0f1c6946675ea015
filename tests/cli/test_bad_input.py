import logging
import os
import random
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphlab as gl
from graphlab.interop.inputs import array_files, read_inputs


@pytest.mark.parametrize(
    "words, cause",
    [
        ("inspct", "No such command 'inspct'"),
        ("--nope", "--nope"),
        ("export root.onnx", "See `graphlab export --help`"),
        ("inspect gone.onnx", "gone.onnx: No such file or directory."),
        ("inspect good.npz", "reads files that end in"),
        ("inspect .", "this is a folder"),
        ("inspect script.py", "script.py:build"),
        ("inspect gone.py:build", "gone.py: No such file"),
        ("diagnose root.onnx", "'x' (float32, shape (None, 2)). Give --inputs"),
        ("diagnose root.onnx --inputs gone.npz", "gone.npz: No such file"),
        ("diagnose root.onnx --inputs odd.pbtxt", "odd.pbtxt: inputs are read from .npz, .npy"),
        ("diagnose root.onnx --inputs good.npz --loss q", "no node named 'q'"),
        ("export root.onnx -o a.png", ".html, .svg, .dot, .graphlab"),
        ("export root.onnx -o gone/a.dot", "there is no folder gone"),
        ("ops relu", "Did you mean 'Relu'"),
        ("ops -o a.py", "--op-list"),
        ("ops --op-list odd.pbtxt -o a.py", "odd.pbtxt"),
        ("lab gone.onnx", "gone.onnx: No such file"),
        ("lab script.py:build", "JupyterLab opens files"),
        ("lab root.onnx odd.pbtxt", "one PATH"),
    ],
)
def test_a_mistake_gets_one_line(command, words, cause):
    assert cause in command.refusal(*words.split())


@pytest.mark.parametrize("extension", ["onnx", "pb", "pbtxt", "graphlab"])
def test_a_damaged_or_foreign_model_is_named(command, extension):
    cut = Path("root.onnx").read_bytes()[:40]
    for content in (b"", b"\x89PNG\r\n", b"<html>\n</html>", cut, Path("good.npz").read_bytes()):
        Path(f"bad.{extension}").write_bytes(content)
        assert f"bad.{extension}: " in command.refusal("inspect", f"bad.{extension}")


def test_what_a_library_logs_about_a_damaged_file_adds_no_line(command, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # pytest's own would take it
    model = onnx.load("root.onnx")
    model.graph.node[0].input[1] = "gone"
    onnx.save(model, "bad.onnx")
    assert "nothing gives its input 'gone'" in command.refusal("inspect", "bad.onnx")


@pytest.mark.parametrize(
    "text, cause",
    [
        ("def build(:", "SyntaxError"),
        ("import no_such_module", "script.py:2: ModuleNotFoundError"),
        ("raise SystemExit(0)", "script.py:2: SystemExit"),
        ("def biuld(): pass", "Did you mean 'biuld'"),
        ("def build(size): pass", "missing 1 required"),
        ("def build(): return np.tanh", "`return model, (x, y)`"),
        ("def build(): return 1.0, np.tanh", "`return model, (x, y)`"),
        ("def build():\n raise KeyError('a')", "script.py:3: KeyError: 'a'"),
        ("def f(x):\n return x @ np.ones(3)\nbuild = lambda: (f, np.ones(2))", "script.py:3"),
    ],
)
def test_a_script_that_fails_gets_one_line(command, text, cause):
    assert cause in command.refusal("diagnose", command.script(text), "--json")


def test_the_traceback_on_request_and_an_interrupt(command):
    model = command.script("raise KeyError('a')")
    assert "in <module>" in command("--traceback", "inspect", model, status=2).stderr
    assert not command("inspect", command.script("raise KeyboardInterrupt"), status=130).output


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    "arrays, cause",
    [
        ({}, "in.npz has no array for 'x' (float32, shape (None, 2))"),
        ({"X": [[1, 2]]}, "holds 'X', which the model does not take, and nothing for 'x'"),
        ({"x": [1, 2, 3]}, "shape (3,)"),
        ({"x": [["a", "b"]]}, "no array of numbers"),
        ({"x": [[1j, 2]]}, "complex"),
        ({"x": [[1, 2]], "x:0": [[1, 2]]}, "two arrays for 'x'"),
        ({"x": np.array([MakesAFolder()])}, "'x' holds pickled objects"),
    ],
)
def test_inputs_that_do_not_fit(command, arrays, cause):
    np.savez("in.npz", **arrays)
    assert cause in command.refusal("diagnose", "root.onnx", "--inputs", "in.npz")
    assert not Path("unpickled").exists()


def test_a_spare_array_is_a_warning_and_is_not_fed(command):
    np.savez("in.npz", x=[[0, 0]], z=[4.0], labels=["cat"])
    result = command("diagnose", "root.onnx", "--inputs", "in.npz", status=1)
    assert result.stderr == (
        "graphlab: warning: in.npz holds 'z', 'labels', which the model does not take.\n"
    )


def test_unnamed_compressed_and_big_endian_arrays_and_weights(command):
    np.savez_compressed("in.npz", np.array([[1, 2]], ">f4"), w=[3, 3])
    graph = gl.load("root.onnx")
    assert gl.Session(graph).run("y", read_inputs([(None, Path("in.npz"))], graph)).tolist() == [3]


def test_inputs_that_are_too_large_foreign_or_damaged(command, monkeypatch):
    words = ("diagnose", "root.onnx", "--inputs", "in.npz")
    with zipfile.ZipFile("in.npz", "w") as archive:
        archive.writestr("model/data.pkl", "")
    assert "np.savez did not write it" in command.refusal(*words)
    np.savez_compressed("in.npz", x=np.arange(200.0).reshape(100, 2))
    whole, rng, graph = Path("in.npz").read_bytes(), random.Random(0), gl.load("root.onnx")
    for place in rng.sample(range(60, len(whole) - 90), 30):  # inside the packed data
        Path("in.npz").write_bytes(whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :])
        with pytest.raises(gl.FormatError, match=r"in\.npz: "):
            read_inputs([(None, Path("in.npz"))], graph)
    monkeypatch.setattr(array_files, "MAX_BYTES", 1000)
    assert "more than 1,000 bytes" in command.refusal(*words)


@pytest.mark.parametrize("extension", ["html", "svg", "dot", "graphlab"])
def test_a_failed_export_leaves_the_output_untouched(command, monkeypatch, extension):
    def disk_full(file):
        raise OSError(28, "No space left on device")

    output = Path(f"out.{extension}")
    output.write_text("before")
    files = set(Path().iterdir())
    command.refusal("export", "good.npz", "-o", output.name)
    monkeypatch.setattr(os, "fsync", disk_full)
    assert f"{output}: No space left" in command.refusal("export", "root.onnx", "-o", output.name)
    assert output.read_text() == "before" and set(Path().iterdir()) == files


def test_what_is_missing_says_what_to_install(command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "install graphviz" in command.refusal("export", "root.onnx", "-o", "a.svg")
    command("export", "root.onnx", "-o", "a.dot")
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    assert '"lab" extra' in command.refusal("lab")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert '"onnx" extra' in command.refusal("inspect", "root.onnx")


def test_a_graph_too_large_to_draw_is_refused(command, monkeypatch):
    monkeypatch.setattr("graphlab.cli.exporting.MOST_DRAWN", 3)
    assert "up to 3 nodes, not 4" in command.refusal("export", "root.onnx", "-o", "a.svg")
