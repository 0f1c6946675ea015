"""Any tensor, or one class of it, as the loss. And a graph is drawn whatever its output."""

import numpy as np
import pytest

import graphlab as gl
from tests.widgets.page import ask, sent

pytest.importorskip("anywidget")

X = np.array([[0.5, 2, -1], [0, 1, 0]])


def classifier(x):
    logits = 2 * x
    probs = gl.ops.softmax(logits)
    return probs


@pytest.mark.parametrize(
    ("index", "key"),
    [("1", np.s_[:, 1]), (" [1, −1] ", np.s_[1, -1]), ("0, :", np.s_[0])],
)
def test_one_class_of_a_softmax(index, key):
    lab = gl.explore(classifier, X)
    assert sent(lab, "numbers")["likeliestClass"] == 1
    before = lab.debugger.recording().values[lab.debugger.loss]
    assert "error" not in ask(lab, "set_loss", node="probs", output=0, index=index)
    assert lab.debugger.recording().values[lab.debugger.loss] is before
    assert sent(lab, "numbers")["likeliestClass"] is None and lab._status["lossChanged"]
    for x in (X, np.vstack([X, X + 1])):  # the second is traced again
        lab.debugger.feed({"x": x})
        steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
        slopes = [(classifier(x + d) - classifier(x - d))[key].sum() / 2e-6 for d in steps]
        np.testing.assert_allclose(lab.debugger.grad("x").ravel(), slopes, atol=1e-8)
    ask(lab, "reset_loss")
    assert sent(lab, "structure")["loss"] == "probs" and not lab._status["lossChanged"]


def test_an_inner_tensor_stays_the_loss_through_swaps_and_feeds():
    debugger = gl.Debugger(gl.trace(classifier, X))
    debugger.set_loss("logits", 2)
    assert debugger.grad("x").tolist() == [[0, 0, 2]] * 2 and debugger.grad("probs") is None
    debugger.rules.register("Mul", lambda op, grad: (None, 5 * grad))
    debugger.feed({"x": X + 1})
    assert debugger.grad("x").tolist() == [[0, 0, 5]] * 2
    with pytest.raises(gl.GraphError, match="different losses"):
        gl.compare(debugger, gl.Debugger(debugger.graph, "logits"))


def test_a_class_skips_trailing_axes_of_size_one():
    lab = gl.explore(lambda x: 3 * x, np.ones((1, 4, 1, 1)))
    lab.debugger.set_loss(lab.debugger.loss, 2)
    assert lab.debugger.grad("x").ravel().tolist() == [0, 0, 3, 0]


@pytest.mark.parametrize(
    ("index", "said"), [("3", "there is no [:, 3]"), ("0,0,0", "there is no"), ("cat", "Type a")]
)
def test_a_class_that_is_not_there_changes_nothing(index, said):
    lab = gl.explore(classifier, X)
    assert said in ask(lab, "set_loss", node="probs", output=0, index=index)["error"]
    assert not lab._status["lossChanged"]


def test_a_graph_is_drawn_whatever_it_ends_in():
    with pytest.warns(gl.GraphlabWarning, match="'probs' is the loss"):
        labels = gl.explore(lambda x: classifier(x).argmax(1), X)
        assert gl.explore(labels.debugger.graph.outputs[0]).debugger.loss.label == "probs"
    counting = gl.explore(lambda n: (n * n).sum(), np.arange(3))
    assert "no backward pass" in sent(counting, "structure")["notes"][0]
    assert counting.debugger.value(counting.debugger.loss) == 5
    assert ask(counting, "diagnosis", automatic=False)["result"]
    x = gl.Graph().variable("x", 1.0)
    np.exp(x), np.sin(x), x > 0
    assert len(sent(gl.explore(x.graph), "structure")["nodes"]) == 5
