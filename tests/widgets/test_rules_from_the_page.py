"""Writing, restoring and copying rules, driven by the messages that the page would send."""

import threading
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import graphlab as gl
from tests.widgets.page import ask, sent

pytest.importorskip("anywidget")

SLOPED = "def sloped(op, grad):\n    return slope * grad"


def model(x):
    t = np.tanh(x - 1)  # 0, where its slope is 1
    h = gl.ops.relu(t + 1)
    g = gl.ops.relu(h)
    return 3 * g


@pytest.fixture
def cells(monkeypatch):
    """A notebook's variables."""
    shell = SimpleNamespace(user_ns={"__name__": "__main__"})
    monkeypatch.setattr("graphlab_widgets.rules.source.ipython_shell", lambda: shell)
    return shell.user_ns


@pytest.fixture
def lab():
    return gl.explore(model, 1.0)


def scaling(factor):
    return f"def times_{factor}(op, grad):\n    return {factor} * grad"


def test_apply_reads_the_notebook_as_it_is_now(lab, cells):
    cells["slope"] = 0.5
    exec(SLOPED, cells)
    lab.rules.register("Tanh", cells["sloped"])
    for cells["slope"] in (0.1, 0.9):
        ask(lab, "apply", node="t", code=SLOPED)
        assert lab.debugger.grad("x") == pytest.approx(3 * cells["slope"])


@pytest.mark.parametrize(
    "held", [0.25, np.float32(0.25), np.array([0.25, np.inf]), {"a": (0.25,)}, np.sqrt, np.linalg]
)
def test_copied_code_has_what_a_closure_holds(lab, cells, held):
    def rule(op, grad):
        return [held, grad][1]

    cells["held"] = "the notebook's own"
    lab.rules.register("Tanh", rule)
    seen = "def rule(op, grad):\n    kept.append([held for _ in 'a'][0])\n    return grad"
    cells["kept"] = []
    ask(lab, "apply", node="t", code=seen)
    ask(lab, "apply", node="t", code=seen)
    cells["mine"] = lab
    fresh = {"mine": gl.explore(model, 1.0), "kept": []}
    exec(ask(lab, "python", node="t")["result"]["code"], fresh)
    assert repr(fresh["kept"][0]) == repr(cells["kept"][-1]) == repr(held)
    assert "held" not in fresh


def test_a_closure_that_cannot_be_written_says_so(lab, cells):
    lock = threading.Lock()
    lab.rules.register("Tanh", lambda op, grad: lock and grad)
    ask(lab, "apply", node="t", code="def rule(op, grad):\n    return lock and grad")
    assert "reads lock" in ask(lab, "python", node="t")["error"]
    cells["my_lock"] = lock
    assert "lock=my_lock" in ask(lab, "python", node="t")["result"]["code"]


def test_copied_code_reaches_its_own_explorer(lab, cells):
    def copied():
        return ask(lab, "python", node="t")["result"]["code"]

    cells.update(lab=gl.explore(model, 1.0), labs={"a": lab})
    lab.rules.use("Tanh", "reversed")
    assert copied() == "labs['a'].rules.use('Tanh', 'reversed')"
    del cells["labs"]
    code = copied()
    assert code == copied() and "after a restart" in code
    lab.rules.reset()
    exec(code, cells)
    assert (lab.debugger.grad("x"), cells["lab"].debugger.grad("x")) == (-3, 3)


def test_only_the_failing_rule_is_restored_and_all_can_be_redone(lab):
    ask(lab, "pin", node="h", only_here=True)
    ask(lab, "apply", node="g", code=scaling(2))
    ask(lab, "apply", node="g", code=scaling(2) + " + undefined")
    ask(lab, "apply", node="t", code=scaling(5))
    ask(lab, "apply", node="h", code=scaling(7))
    ask(lab, "restore")
    assert lab.debugger.grad("x") == 3 * 2 * 7 * 5
    ask(lab, "undo")
    assert "undefined" in lab._status["problem"]["message"]
    for _ in range(9):
        ask(lab, "undo")
    assert (lab.debugger.grad("x"), lab._status["canUndo"]) == (3, False)
    for _ in range(9):
        ask(lab, "redo")
    assert (lab.debugger.grad("x"), lab._status["canRedo"]) == (210, False)
    ask(lab, "undo")
    lab.rules.use("Tanh", "zero")
    lab._updates.flush()
    assert not lab._status["canRedo"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("raise KeyboardInterrupt", "was interrupted"),
        ("import sys; sys.exit(3)", "SystemExit: 3"),
        ("exit()", "SystemExit"),
    ],
)
def test_a_rule_that_stops_short_is_run_once_and_can_be_restored(lab, cells, line, said):
    cells.update(calls=[], exit=lambda: pytest.fail("IPython's own would end the kernel"))
    ask(lab, "apply", node="t", code=f"def rule(op, grad):\n    calls.append(1)\n    {line}")
    assert said in lab._status["problem"]["message"] and cells["calls"] == [1]
    ask(lab, "apply", node="t", code="def rule(op, grad):\n    return undefined")
    ask(lab, "restore")
    assert (lab.debugger.grad("x"), cells["calls"]) == (3, [1])


def test_an_interrupt_in_a_cell_is_raised_and_shown(lab):
    def rule(op, grad):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lab.rules.register("Tanh", rule)
    lab._updates.flush()
    assert "was interrupted" in lab._status["problem"]["message"]
    ask(lab, "undo")
    assert lab.debugger.grad("x") == 3


def test_what_a_rule_prints_is_shown_once_and_cut_short(lab, capsys):
    ask(lab, "apply", node="t", code="def rule(op, grad):\n    print('got', grad)\n    return grad")
    ask(lab, "check", node="t", automatic=False)
    assert (lab._status["printed"], capsys.readouterr().out) == ("got 3.0\n", "")
    ask(lab, "apply", node="t", code="def rule(op, grad):\n    print('a' * 10**6)\n    return grad")
    assert len(lab._status["printed"]) < 5000
    ask(lab, "use", node="t", name="default")
    assert lab._status["printed"] == ""


def test_before_and_after_are_the_two_sides_of_the_last_swap(lab):
    tensor = {"node": "x", "output": 0, "position": len(lab.debugger.steps), "compare": True}
    for name in ("zero", "reversed", "clipped", "clipped"):
        lab.rules.use("Tanh", name)
    lab.rules.register("Tanh", lambda op, grad: grad, activate=False)
    lab._updates.flush()
    assert sent(lab, "numbers")["swap"] == {"before": "Tanh: reversed", "after": "Tanh: clipped"}
    readings = ask(lab, "element", tensor=tensor, index=[])["result"]["readings"]
    assert [reading["text"] for reading in readings] == ["−3", "1", "4"]


def test_it_needs_no_threads():
    with mock.patch.object(threading.Thread, "start", side_effect=RuntimeError("no threads")):
        lab = gl.explore(model, 1.0)
        for position in (0, 1, 2):
            lab.debugger.seek(position)
    assert lab.position == 2


@pytest.mark.parametrize("rule", ["guided", "deconvnet"])
@pytest.mark.parametrize(
    ("op_type", "relu"),
    [
        ("Maximum", lambda z: np.maximum(0, z)),
        ("Maximum", lambda z: np.maximum(z, np.zeros(6))),
        ("Clip", lambda z: z.clip(0)),
        ("Relu6", gl.ops.relu6),
    ],
)
def test_a_relu_by_another_name_has_the_same_surrogates(op_type, relu, rule):
    z, upstream = np.array([-1.0, -1, 0, 0, 2, 2]), np.array([3.0, -3, 3, -3, 3, -3])
    rules = gl.GradientRegistry()
    rules.use(op_type, rule)
    expected = np.maximum(upstream, 0) * (z > 0 if rule == "guided" else 1)
    np.testing.assert_array_equal(gl.grad(lambda z: relu(z) @ upstream, rules=rules)(z), expected)


def test_a_note_on_pytorchs_gradient_goes_with_a_swap():
    torch = pytest.importorskip("torch")

    def function(x):
        y = x.tanh()
        y.grad_fn.register_hook(lambda sent, _: (2 * sent[0],))  # which is not recorded
        return y.sum()

    with pytest.warns(gl.GraphlabWarning, match="differs from"), gl.torch_options(check=True):
        lab = gl.explore(function, torch.ones(2, requires_grad=True))
    for name, count in (("zero", 0), ("default", 1)):
        ask(lab, "choose", op_type="Tanh", name=name, at=None)
        assert len(lab._status["notes"]) == count
