"""A user's code, as a type checker sees it."""

import re
from pathlib import Path

from mypy import api

ROOT = Path(__file__).parents[3]
PROGRAM = """
from typing import assert_type

import numpy as np

import graphlab as gl

graph = gl.Graph()
x, w = graph.placeholder("x"), graph.variable("w", np.ones((3, 2)))
h = assert_type(x @ w + 1, gl.Output)
assert_type(2.0 * -h[0].sum(axis=0, keepdims=True).T > 0, gl.Output)
assert_type(gl.ops.relu(h, name="h"), gl.Output)
assert_type(gl.ops.clip(h, 0, 1), gl.Output)
assert_type(gl.ops.dynamic_partition(h, [0, 1], 2), list[gl.Output])
array: np.ndarray = gl.ops.expit(np.ones(3))
gl.ops.rleu(h)  # wrong
gl.ops.sum(h, axes=0)  # wrong
gl.ops.softmax(h, axis="last")  # wrong
gl.ops.tensordot(h)  # wrong
h.summ()  # wrong
h + None  # wrong
"""


def test_right_code_passes_and_each_mistake_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)  # for the project's settings and mypy's cache
    program = tmp_path / "program.py"
    program.write_text(PROGRAM, encoding="utf-8")
    report = api.run([str(program)])[0]
    found = {int(line) for line in re.findall(r"program\.py:(\d+): error", report)}
    lines = enumerate(PROGRAM.splitlines(), start=1)
    assert found == {number for number, line in lines if line.endswith("# wrong")}, report
