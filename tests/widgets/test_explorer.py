"""The kernel's side of the explorer, driven by the messages that the page would send."""

import gc
import json
import subprocess
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import graphlab as gl
from tests.widgets.page import ask, sent

ipywidgets = pytest.importorskip("ipywidgets")

DOUBLE = "def double(op, grad):\r\n    return 2 * grad"


def model(x):
    h = gl.ops.relu(x)
    return 3 * h


@pytest.fixture
def lab():
    explorer = gl.explore(model, 2.0)
    yield explorer
    explorer.close()


def test_importing_graphlab_loads_nothing_heavy():
    heavy = ["scipy", "ipywidgets", "anywidget", "graphviz", "torch", "cupy"]
    code = f"import sys, graphlab; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_arguments_go_to_the_function_even_if_they_sound_like_options():
    lab = gl.explore(lambda height, editable: height * editable, height=2.0, editable=5.0)
    assert lab.debugger.grad("height") == 5


def test_code_from_the_page_does_not_run_unless_editable(tmp_path):
    lab = gl.Explorer(model, 2.0, editable=False)
    lab.set_state({"editable": True, "_status": {"editable": True}})
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n{DOUBLE}"
    assert "not editable" in ask(lab, "apply", node="h", code=code)["error"]
    assert not (tmp_path / "ran").exists()
    assert lab.debugger.grad("x") == 3


@pytest.mark.parametrize(("mode", "editable"), [("run", False), ("edit", True)])
def test_a_marimo_app_is_not_editable_by_default(mode, editable, monkeypatch):
    marimo = SimpleNamespace(app_meta=lambda: SimpleNamespace(mode=mode))
    monkeypatch.setitem(sys.modules, "marimo", marimo)
    assert gl.explore(np.tanh, 1.0).editable is editable


def test_under_voila_it_is_not_editable_by_default(monkeypatch):
    assert gl.explore(model, 2.0).editable
    monkeypatch.setenv("VOILA_KERNEL_ID", "1")
    assert not gl.explore(model, 2.0).editable
    assert gl.Explorer(model, 2.0, editable=True).editable


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [("_remember", {"place": None}), ("use", {}), ("use", {"node": "nope", "name": "zero"})],
)
def test_a_bad_request_gets_an_error(lab, kind, arguments):
    assert ask(lab, kind, **arguments)["error"]


def test_the_editor_beats_a_raw_rule_and_one_undo_takes_it_back(lab):
    lab.rules.register_raw("Relu", lambda op, grads: [grads[0] * 10], name="tenfold")
    ask(lab, "apply", node="h", code=DOUBLE)
    assert lab.debugger.grad("x") == 6
    ask(lab, "undo")
    assert lab.debugger.grad("x") == 30
    ask(lab, "undo")
    assert lab.debugger.grad("x") == 3


def test_restoring_finds_the_last_version_that_worked(lab):
    ask(lab, "apply", node="h", code=DOUBLE)
    for _ in range(2):
        ask(lab, "apply", node="h", code=DOUBLE + " + undefined")
    assert "NameError" in lab._status["problem"]["message"]
    ask(lab, "restore")
    assert lab._status["problem"] is None
    assert lab.debugger.grad("x") == 6


def test_restoring_gets_past_a_broken_rule_that_is_inherited(lab):
    gl.rules.register("Relu", lambda op, grad: 1 / 0)
    ask(lab, "restore")
    assert lab.debugger.grad("x") == 3


@pytest.mark.parametrize("code", ["", "grad * 2", "def f(op): pass", "def default(op, g): pass"])
def test_code_that_is_no_rule_changes_nothing(lab, code):
    assert ask(lab, "apply", node="h", code=code)["result"]
    assert lab._status["problem"]["node"] == "h"
    assert lab.rules.active("Relu").name == "default"


def mixed(x, w):
    a, b = np.split(np.tanh(x @ w) ** 2, 2, axis=1)
    c = np.concatenate([gl.ops.gelu(a), np.clip(b, 0.1, 0.5)])[[0, 0, 3]]
    return np.einsum("ij->", gl.ops.softmax(c) * c) / np.maximum(c.std(), c.prod()) + c.max()


def test_the_code_that_the_editor_opens_with_changes_no_gradient():
    rng = np.random.default_rng(0)
    lab = gl.explore(mixed, rng.normal(size=(2, 3)), rng.normal(size=(3, 4)))
    expected = lab.debugger.grad("w")
    for index, node in enumerate(lab.debugger.graph.operations):
        numbers = sent(lab, "numbers")
        if (rule := numbers["ruleOf"][index]) is not None:
            code = numbers["rules"][rule]["startingCode"]
            assert ask(lab, "apply", node=node.name, code=code)["result"] is None, code
            assert lab.rules.active(node.type).name.startswith("my_")
            np.testing.assert_allclose(lab.debugger.grad("w"), expected, rtol=1e-12)


def test_copied_code_makes_the_same_choice_for_a_node_with_an_odd_name():
    def explorer():
        x = gl.Graph().variable("x", 2.0)
        return gl.explore(gl.ops.relu(gl.ops.relu(x, name="it's\n\"")))

    first, lab = explorer(), explorer()
    ask(first, "pin", node="it's\n\"", only_here=True)
    ask(first, "apply", node="it's\n\"", code=DOUBLE + " * ops.exp(0.0)")
    exec(ask(first, "python", node="it's\n\"")["result"]["code"], {"explorer_1": lab})
    assert lab.debugger.grad("x") == 2


def test_the_state_is_plain_json_even_with_nan():
    lab = gl.explore(lambda x: np.log(x).sum() + np.log(x[0]), np.array([-1.0, 0, 1, np.inf]))
    assert "NaN" in json.dumps(lab.get_state(), allow_nan=False)


def test_a_large_heatmap_keeps_its_one_nan_and_its_outlier():
    x = np.ones((300, 1000), np.float32)
    x[299, 999], x[0, 17] = np.nan, -50
    tensor = {"node": "a", "output": 0, "position": 2, "compare": False}
    reply = ask(gl.explore(np.sum, x), "heatmaps", tensor=tensor)
    value, gradient = reply["result"]
    cells = np.frombuffer(reply["buffers"][0]).reshape(value["rows"], value["columns"])
    assert max(cells.shape) <= 64
    assert np.argwhere(np.isnan(cells)).tolist() == [[len(cells) - 1, cells.shape[1] - 1]]
    assert cells[0, 1] == -50
    assert gradient["largest"] == 1


def test_a_loss_that_is_no_scalar_and_a_graph_too_large_to_draw_say_so(monkeypatch):
    assert "seeded with ones" in gl.explore(np.tanh, np.ones(3))._numbers
    monkeypatch.setattr("graphlab_widgets.wire.structure.MOST_NODES", 2000)
    large = gl.explore(lambda x: sum([x] * 2100), 1.0)
    assert "at most 2,000" in large._structure
    assert large.debugger.grad("x") == 2100


def test_an_empty_graph_says_so_on_the_page():
    assert sent(gl.explore(gl.Graph()), "structure")["notes"] == ["This graph has no nodes."]


def test_position_and_selection_are_traits_that_python_can_set_and_link(lab):
    slider = ipywidgets.IntSlider(max=9)
    ipywidgets.link((lab, "position"), (slider, "value"))
    slider.value = 1
    assert (lab.debugger.position, lab.debugger.grad("x")) == (1, None)
    lab.set_state({"position": 3, "selection": "h"})
    assert (slider.value, lab.debugger.position, lab.selected.type) == (3, 3, "Relu")
    with pytest.raises(gl.UnknownNameError):
        lab.selection = "nope"


def test_a_choice_for_a_scope_overrides_those_inside_it_and_is_one_undo():
    graph = gl.Graph()
    y = graph.variable("x", 1.0)
    for name in ("a/one", "a/two", "b"):
        y = gl.ops.identity(y, name=name)
    lab = gl.explore(y)
    lab.rules.use("Identity", "zero", at="a/one")
    ask(lab, "choose", op_type="Identity", name="reversed", at="a")
    assert [lab.debugger.grad(name) for name in ("a/two", "a/one", "x")] == [1, -1, 1]
    ask(lab, "undo")
    assert lab.debugger.grad("x") is None


def test_a_long_run_is_explained_around_the_position_with_the_sums_so_far():
    lab = gl.explore(lambda x: sum([x] * 700), 1.0)
    for position, total in ((1400, "700"), (1000, "300")):
        lab.position = position
        lab._updates.flush()
        explained = sent(lab, "explanations")
        assert len(explained["lines"]) <= 500
        line = explained["lines"][position - 1 - explained["first"]][-1]
        assert line["terms"][-1]["text"] == total


def test_without_widgets_there_is_a_table_and_a_picture(lab):
    data, _ = lab._repr_mimebundle_()
    assert data["text/plain"].splitlines()[2].split() == ["x", "Placeholder", "2", "∇", "3"]
    assert "∇ 3" in data["image/svg+xml"]
    assert "application/vnd.jupyter.widget-view+json" in data


def test_a_closed_explorer_is_not_kept_alive_by_the_rules():
    explorer = gl.explore(model, 2.0)
    debugger = weakref.ref(explorer.debugger)
    explorer.close()
    del explorer
    gc.collect()
    assert debugger() is None


def test_small_tensors_that_are_measured_together_get_their_own_numbers():
    scales = [1, 0, 1e-200, 1e200, np.nan, *np.geomspace(1e-5, 1e7, 600)]
    arrays = [scale * np.array([3.0, 0, 0, 4]) for scale in scales]
    with np.errstate(all="ignore"):
        rows = sent(gl.explore(lambda xs: xs[0].sum(), arrays), "numbers")["values"]
    found = {row["node"]: row["value"] for row in rows}
    for node, scale in enumerate(scales):
        assert found[node]["size"] == (
            None if scale != scale else pytest.approx(5 * scale, 1e-6, 0)
        )
        assert found[node]["zeros"] == (0 if scale != scale else 0.5 if scale else 1)
