"""The kernel's side of playing and exporting, held against finite differences and closed forms."""

import base64
import gzip
import re

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from tests.widgets.page import ask, from_columns, sent

pytest.importorskip("anywidget")


def numbers(texts):
    return [float(text.replace("−", "-")) for text in texts]


def tried(lab, node):
    return ask(lab, "experiments", node=node, position=lab.position)["result"]


@pytest.mark.parametrize("seed", range(20))
def test_the_paths_add_up_to_the_measured_slope(seed):
    def function(x):
        rng, made = np.random.default_rng(seed), [x]
        for _ in range(4):
            a, b = (made[i] for i in rng.integers(len(made), size=2))
            made.append([a * b, a - b, np.sin(a), a / (2 + b * b)][rng.integers(4)])
        return made[-1]

    paths = tried(gl.explore(function, 0.7), "x")["paths"]
    slope = (function(0.7 + 1e-6) - function(0.7 - 1e-6)) / 2e-6
    products = numbers(row["product"] for row in paths["rows"])
    assert sum(products) == pytest.approx(slope, abs=5e-3)
    assert numbers([paths["sum"]])[0] == pytest.approx(slope, abs=1e-3)


def test_paths_that_cancel_and_paths_round_a_loop():
    rows = tried(gl.explore(lambda x: (y := 3 * x) - y, 1.0), "x")["paths"]["rows"]
    assert sorted(numbers(row["product"] for row in rows)) == [-3, 3]
    cube = gl.explore(lambda r: ops.while_loop(lambda x: x < 8, lambda x: x * r, 1.0), 2.0)
    assert numbers(row["product"] for row in tried(cube, "r")["paths"]["rows"]) == [4, 4, 4]
    assert "scalar" in tried(gl.explore(lambda a: a.sum(), np.ones(2)), "a")["paths"]


def test_a_kink_has_no_tangent_and_a_tensor_shows_one_element():
    curve = tried(gl.explore(lambda x: ops.abs(x, name="y"), 0.0), "y")
    assert curve["curve"]["tangent"]["value"] is None
    lab = gl.explore(lambda x: (ops.exp(x, name="e") * [1, 5]).sum(), np.array([0.0, 1.0]))
    curve = tried(lab, "e")["curve"]
    assert curve["variable"] == "x[1]"
    assert [curve["tangent"]["value"], curve["claimed"]["value"]] == pytest.approx([np.e, np.e])


def test_descent_that_diverges_stops_and_can_be_taken_back():
    lab = gl.explore(lambda w: w**4, 3.0)
    assert "no longer finite" in ask(lab, "descend", rate=1, steps=100, leaves=None)["error"]
    ask(lab, "reset_values")
    assert lab.debugger.grad("w") == 108


def exported(lab, path, *args):
    lab.to_html(path, *args)
    *_, data = re.findall(r">([\w+/=]{100,})<", path.read_text(encoding="utf-8"))
    return from_columns(gzip.decompress(base64.b64decode(data)))


def test_an_export_names_its_lines_but_not_their_folders(tmp_path):
    data = exported(gl.explore(lambda x: np.log(x), -1.0), tmp_path / "page.html")
    assert data["ruleSets"][0]["diagnosis"]["findings"]
    assert "test_teaching.py:" in str(data)
    assert __file__ not in str(data)


def test_a_huge_export_is_cut_down_and_says_so(tmp_path):
    def deep(x):
        for _ in range(80):
            x = np.tanh(x)
        return x.sum()

    lab = gl.explore(deep, np.random.default_rng(0).normal(size=(128, 128)))
    (recorded,) = exported(lab, tmp_path / "page.html")["ruleSets"]
    assert re.search("cut down to 64.*only their norms", " ".join(recorded["numbers"]["notes"]))
    assert (tmp_path / "page.html").stat().st_size < 7e6


def test_an_export_changes_neither_the_explorer_nor_on_failure_the_file(tmp_path):
    lab, path = gl.explore(lambda x: ops.relu(x), 2.0), tmp_path / "page.html"
    sets = exported(lab, path, {"on": {}, "off": {"Relu": "reversed"}})["ruleSets"]
    assert [one["numbers"]["values"][-1]["gradient"]["text"] for one in sets] == ["1", "−1"]
    assert lab.debugger.grad("x") == 1
    before = path.read_bytes()
    with pytest.raises(gl.UnknownNameError, match="guided"):
        lab.to_html(path, {"typo": {"Relu": "gided"}})
    with pytest.raises(gl.RuleError, match="A rule set is"):
        lab.to_html(path, {"Relu": "guided"})
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("function", "z", "worked"),
    [
        (lambda z: 2 * ops.sigmoid(z), 5.0, 2 * 0.993 * 0.007),
        (lambda z: np.tanh(z), 3.0, 1 - 0.995**2),
        (lambda z: ops.softmax(z) @ [2.0, 0], np.array([5.0, 0]), 0.00669 * 2 * 0.993),
    ],
)
def test_predict_mode_knows_what_the_digits_on_screen_give(function, z, worked):
    (question,) = sent(gl.Explorer(function, z, predict=True), "explanations")["questions"][-1]
    assert any(abs(found) == pytest.approx(worked, 1e-6) for found in question["fromDigits"])
