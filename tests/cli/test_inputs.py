"""--inputs in each format, and messages that name the command's flags."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import graphlab as gl

X = [[1.5, 2], [-3, 40]]
PAIR = """
def build():
    return lambda x, ids: (x * ids).sum(), (np.ones(2), np.ones(2, int))
"""


def inputs_read(command, model, *files):
    command("export", model, "-o", "out.graphlab", *(f"--inputs={file}" for file in files))
    graph = gl.load("out.graphlab")
    return [value.tolist() for value in gl.Session(graph).run(list(graph.inputs))]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", lambda name: np.save(name, X)),
        ("a=b.pt", lambda name: torch.save(torch.tensor(X, requires_grad=True), name)),
        ("a.PT", lambda name: torch.save({"x": torch.tensor(X).bfloat16()}, name)),
        ("a.pth", lambda name: torch.save((torch.tensor(X),), name)),
        ("a.csv", lambda name: np.savetxt(name, X)),
        ("a.csv", lambda name: np.savetxt(name, X, delimiter=",", header="a,b")),
        ("a.csv", lambda name: pd.DataFrame(X).to_csv(name)),
        ("a.csv", lambda name: pd.DataFrame(X, columns=["a", "b"]).to_csv(name, index=False)),
    ],
)
def test_each_format(command, name, write):
    write(name)
    assert inputs_read(command, "root.onnx", name) == [X]


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n-3,40",
        "\ufeff1.5,2\r\n-3,40\r\n\r\n",
        "1.5,2\r-3,40\r",
        "sep=;\nLänge;Breite\n1,5;2\n−3;40\n",
        "1,5\t2\n-3\t4E1\n",
        '"1.5", "2",,\n,,,\n -3 , +40,,\n',
        '"1,5",2\n-3,40\n',
    ],
)
def test_a_table_as_people_save_it(command, text):
    Path("a.CSV").write_bytes(text.encode())
    assert inputs_read(command, "root.onnx", "a.CSV") == [X]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"a,b\n", "no row of numbers"),
        (b"1,2\n3\n4,5", "line 2 has 1 cells, and the first row 2"),
        (b"1,2\n\n,4", "line 3 has '', which is not a number"),
        (b"a,b\n#DIV/0!,2\n3,4", "line 2 has '#DIV/0!', which is not a number"),
        (b"1,2\r\n#N/A,4\r\n", "line 2 has '#N/A'"),
        (b"1,x\n3,4", "line 1 has 'x'"),
        (b"1,500;2", "may be 1500 or 1.500"),
        (b"0,1\n1.5,2.0", "may be numbers or pandas' column names"),
        ("1,2".encode("utf-16"), "not UTF-8"),
        (b"1,2,3", "has shape (None, 2), but was fed shape (1, 3)"),
    ],
)
def test_a_table_that_is_unclear_says_why(command, content, cause):
    Path("a.csv").write_bytes(content)
    assert cause in command.refusal("diagnose", "root.onnx", "--inputs", "a.csv")


def test_several_inputs_go_by_name_and_else_in_order(command):
    model, expected = command.script(PAIR), [[0.5, 2], [2**60 + 1, 4]]
    for name in ("first", "x"):
        np.save(name, expected[0])
    for name in ("second.csv", "ids.csv"):
        Path(name).write_text(f"{2**60 + 1}\n4")
    assert inputs_read(command, model, "first.npy", "second.csv") == expected
    assert inputs_read(command, model, "ids=second.csv", "first.npy") == expected
    assert inputs_read(command, model, "ids.csv", "x.npy") == expected
    Path("both.csv").write_text("IDS,x\n3,0.5\n4,2")
    assert inputs_read(command, model, "both.csv") == [[0.5, 2], [3, 4]]
    assert "nothing for 'x'" in command.refusal("diagnose", "root.onnx", "--inputs", "xx=x.npy")


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_no_code_is_run_from_a_file(command):
    torch.save(Touches(), "a.pt")
    Path("b.pt").write_bytes(pickle.dumps(Touches(), 2))
    np.save("c.npy", np.array([Touches()]))
    for name in ("a.pt", "b.pt", "c.npy"):
        assert "never read" in command.refusal("diagnose", "root.onnx", "--inputs", name)
    assert not Path("ran").exists()


def test_messages_name_flags(command):
    graph = gl.Graph()
    x = graph.variable("x", np.ones(1000))
    np.exp(x), np.sin(x)
    gl.save(graph, "ends.graphlab")
    assert command.refusal("diagnose", "ends.graphlab").endswith("Pass --loss NAME.")
    for model in ("ends.graphlab", "root.onnx"):
        assert "a larger --max-bytes" in command.refusal("inspect", model, "--max-bytes", "4")
    assert "outputs with --inputs" in command.refusal("diagnose", "odd.pbtxt", "--inputs=good.npz")
