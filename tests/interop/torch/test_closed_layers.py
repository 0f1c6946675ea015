"""An explorer shows a long recurrent layer as one node, which opens into the imported graph."""

import numpy as np
import pytest
import torch
from torch import nn

import graphlab as gl
from graphlab.interop.torch.recording import closed
from tests.widgets.page import ask


class Model(nn.Module):
    def __init__(self, layer, twice=False):
        super().__init__()
        self.layer, self.twice = layer, twice

    def forward(self, x):
        print("called")
        y, state = self.layer(x.tanh())
        if self.twice:
            y = y + self.layer(x, state)[0]
        return y.square().mean() if y.sum() < 1e9 else y.sum()


LAYERS = {
    "LSTM": lambda: Model(nn.LSTM(3, 4, 2)),
    "both ways": lambda: Model(nn.LSTM(3, 4, bidirectional=True, batch_first=True, bias=False)),
    "twice": lambda: Model(nn.LSTM(3, 4), twice=True),
    "GRU": lambda: Model(nn.GRU(3, 4, 2).double()),
    "RNN": lambda: Model(nn.RNN(3, 4, nonlinearity="relu")),
    "alone": lambda: nn.LSTM(3, 4),
}


@pytest.fixture(autouse=True)
def short_is_long(monkeypatch):
    monkeypatch.setattr(closed, "FEWEST_STEPS", 4)
    with gl.torch_options(check=False):  # the check needs the steps
        yield


def example(name):
    torch.manual_seed(0)
    model = LAYERS[name]()
    return model, torch.randn(5, 4, 3, dtype=next(model.parameters()).dtype, requires_grad=True)


def is_closed(explorer):
    return bool(explorer.get_state()["_status"]["closed"])


def outline(graph):
    return [(x.name, x.type, [y.label for y in x.inputs], x.source) for x in graph.operations]


@pytest.mark.parametrize("name", LAYERS)
def test_it_opens_into_the_imported_graph_though_the_model_has_changed(name, capsys):
    model, x = example(name)
    explorer, whole = gl.explore(model, x), gl.Debugger(gl.from_torch(model, x))
    assert is_closed(explorer)
    for weight in (x, *model.parameters()):
        weight.data.zero_()
    capsys.readouterr()
    opened = explorer.debugger
    assert not is_closed(explorer) and not capsys.readouterr().out
    assert outline(opened.graph) == outline(whole.graph)
    assert opened.position == explorer.position == len(whole.steps)
    for rule in ("default", "straight_through"):
        for debugger in (opened, whole):
            debugger.rules.use("Relu" if name == "RNN" else "Tanh", rule)
        for y in (y.label for node in whole.graph.operations for y in node.outputs):
            np.testing.assert_allclose(opened.value(y), whole.value(y), 0, 1e-6)
            assert (opened.grad(y) is None) == (whole.grad(y) is None)
            if whole.grad(y) is not None:
                np.testing.assert_allclose(opened.grad(y), whole.grad(y), 1e-4, 1e-6)


@pytest.mark.parametrize(
    "need",
    [
        lambda explorer: ask(explorer, "open"),
        lambda explorer: ask(explorer, "diagnosis", automatic=False),
        lambda explorer: setattr(explorer, "selection", "layer/sigmoid_3"),
        lambda explorer: setattr(explorer, "position", 40),
        lambda explorer: setattr(explorer, "predict", True),
        lambda explorer: explorer.rules,
    ],
)
def test_what_needs_the_steps_opens_it(need):
    explorer = gl.explore(*example("LSTM"))
    explorer.set_state({"position": 2, "selection": "layer/atenlstm"})
    assert ask(explorer, "diagnosis", automatic=True)["result"] is None and is_closed(explorer)
    need(explorer)
    assert not is_closed(explorer)
    assert explorer.position == 40 or explorer.debugger.steps[explorer.position - 1].operation.is_a(
        "Stack"
    )


def test_a_rule_for_the_closed_node_is_refused_and_one_for_every_graph_opens_it():
    explorer = gl.explore(*example("LSTM"))
    assert "Choose one" in ask(explorer, "use", node="layer/atenlstm", name="zero")["error"]
    choice = {"op_type": "AtenLstm", "name": "zero", "at": None}
    assert "Choose one" in ask(gl.explore(*example("LSTM")), "choose", **choice)["error"]
    with gl.rules.override(Tanh="zero"):
        assert not is_closed(gl.explore(*example("LSTM")))


def test_the_passes_of_a_step_and_of_an_error_are_open():
    model, x = example("LSTM")

    def step(x, fails):
        for _ in range(2):
            model(x).backward()
        assert not fails

    with pytest.raises(AssertionError) as raised:
        gl.explore(step, x, True)
    for explorer in (gl.explore(step, x, False), gl.explore(raised.value)):
        for debugger in explorer.run.debuggers:
            assert any(node.is_a("Sigmoid") for node in debugger.graph.operations), (
                debugger.graph.operations
            )
