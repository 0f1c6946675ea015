"""What goes in and comes out, what it is called, what is left alone, and what is refused."""

import dataclasses
import functools
import random
import subprocess
import sys
from collections import UserDict

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import graphlab as gl
from graphlab.core import progress
from graphlab.core.import_record import import_record
from graphlab.core.spec import built_in
from graphlab.debug.as_debugger import as_debugger
from graphlab.interop.torch.lowering import ATEN
from graphlab.interop.torch.names import NAMES
from tests.support.eager import assert_close, randn, types_in


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout())
        self.head = nn.Linear(6, 3)

    def forward(self, x, labels):
        logits = self.head(self.body(x)) / 2
        return functional.cross_entropy(logits, labels)


X, LABELS = randn(5, 4), torch.tensor([0, 1, 2, 1, 0])


def labels_of(outputs):
    return [output.operation.name for output in outputs]


def test_the_graph_reads_like_the_code():
    graph = gl.from_torch(Net(), X, labels=LABELS)
    assert labels_of(graph.inputs) == ["x", "labels"]
    nodes = [node for node in graph.operations if node.inputs]
    assert [(node.name, node.type) for node in nodes] == [
        ("body/0/linear", "Linear"),
        ("body/1/batchnorm", "BatchNorm"),
        ("body/2/relu", "Relu"),
        ("body/3/mul", "Mul"),
        ("head/linear", "Linear"),
        ("logits", "Div"),
        ("cross_entropy/logsoftmax", "LogSoftmax"),
        ("cross_entropy/nllloss", "NllLoss"),
    ]
    assert {node.source.text for node in nodes[:6]} == {"logits = self.head(self.body(x)) / 2"}
    assert nodes[-1].source.text.startswith("return functional.cross_entropy")


def test_a_layer_of_pytorchs_own_has_the_line_of_the_import():
    graph = gl.from_torch(nn.Linear(4, 2), randn(2, 3, 4))
    assert types_in(graph) == ["Linear"]
    assert {node.source.text for node in graph.operations} == {
        "graph = gl.from_torch(nn.Linear(4, 2), randn(2, 3, 4))"
    }


def test_the_names_of_what_a_function_closes_over():
    model, critic, shift = nn.Linear(4, 3), nn.Linear(3, 1), torch.zeros(3, requires_grad=True)
    criterion = nn.MSELoss()
    alone = gl.from_torch(lambda x: criterion(model(x), shift.expand(5, 3)), X)
    assert list(alone.variables) == ["weight", "bias", "shift"]
    assert "criterion/mean" in alone
    both = gl.from_torch(functools.partial(lambda judge, x: judge(model(x)), critic), X)
    assert set(both.variables) == {"model.weight", "model.bias", "judge.weight", "judge.bias"}
    assert "judge/linear" in both


def test_layers_that_a_module_did_not_register():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers, self.last = [nn.Linear(4, 4), nn.Linear(4, 4)], nn.Linear(4, 1)

        def forward(self, x):
            return self.last(self.layers[1](self.layers[0](x)))

    weights = [name for name in gl.from_torch(Model(), X).variables if "weight" in name]
    assert weights == ["last.weight", "linear.weight", "linear_1.weight"]


def test_nested_inputs_and_outputs():
    @dataclasses.dataclass(frozen=True)
    class Pair:
        a: torch.Tensor
        scale: float

    def function(batch, pair, *rest, mode="sum"):
        assert isinstance(batch, UserDict)
        total = batch["x"][0] * pair.a * pair.scale + rest[0]
        return {"total": total, "extra": (None, [total > 0]), "loss": getattr(total, mode)()}

    one = torch.ones(2)
    graph = gl.from_torch(function, UserDict(x=[one]), Pair(one, 3.0), one, mode="mean")
    assert labels_of(graph.inputs) == ["batch.x.0", "pair.a", "rest.0"]
    values = gl.Session(graph).run(list(graph.outputs), {"pair.a": [2, -2]})
    assert [np.asarray(value).tolist() for value in values] == [1, [7, -5], [True, False]]


def test_objects_of_the_users_own_classes():
    class Box:
        def __init__(self, **held):
            vars(self).update(held)

    x = torch.tensor([1.0, 2.0], requires_grad=True)
    debugger = as_debugger(lambda batch: Box(y=batch.x * 2, loss=batch.x.square().sum()), Box(x=x))
    assert debugger.value(debugger.loss) == 5
    assert debugger.grad("batch.x").tolist() == [2, 4]


def test_a_function_of_numbers_is_pytorchs_if_it_runs_a_model(monkeypatch):
    model, x = nn.Linear(4, 1), X.numpy()
    assert as_debugger(lambda k: k * model(X).sum(), 2.0).grad("bias") == 10
    assert as_debugger(lambda x: model(torch.as_tensor(x)), x).grad("bias") == 5
    borrowing = as_debugger(lambda x: x @ model.weight.detach().numpy().T, x)
    assert_close(borrowing.grad("x")[:1], model.weight, 1e-6)
    monkeypatch.setitem(globals(), "relu", nn.ReLU())
    assert as_debugger(lambda x: gl.ops.relu(x), 2.0).grad("x") == 1


def test_an_unused_result_with_a_gradient_stays_in_the_graph():
    def function(x):
        forgotten = x.exp()  # noqa: F841
        return x.sin()

    assert "forgotten" in gl.from_torch(function, randn(2, grad=True))


def test_an_input_that_does_not_require_grad_can_be_asked_for():
    graph = gl.from_torch(lambda x: x * x + x.detach(), torch.tensor(3.0))
    assert not gl.Debugger(graph).wrt
    assert gl.Debugger(graph, wrt="x").grad("x") == 6


class Restless(Net):
    """It changes all that it can."""

    def __init__(self, fails):
        super().__init__()
        self.register_buffer("average", torch.zeros(()))
        self.register_buffer("latest", torch.zeros(4))
        self.fails, self.calls, self.log = fails, 0, []
        self.generator = torch.Generator().manual_seed(1)

    def forward(self, x, labels):
        self.calls += 1
        self.log.append(random.random() + np.random.rand())
        self.head.weight.data.clamp_(-0.1, 0.1)
        self.head.bias.data = self.head.bias.data * 2
        self.head.bias.register_hook(lambda grad: grad * 0)
        self.body[0].bias.requires_grad_(False)
        self.latest.copy_(self.body[0].weight[0])
        x += torch.rand(4, generator=self.generator) + self.body[0].weight[0]
        loss = super().forward(x, labels)
        self.average = 0.9 * self.average + loss
        self.eval()
        if self.fails:
            raise KeyError("the model's own")
        return loss


@pytest.mark.parametrize("fails", [False, True])
def test_everything_is_left_as_it_was(fails):
    model, x = Restless(fails), X.clone()
    model.head.weight.grad = torch.ones(3, 6)
    pending = (model.head.weight**2).sum()

    def state():
        tensors = [*model.named_parameters(), *model.named_buffers(), ("x", x)]
        return (
            [
                (n, id(t), t.data_ptr(), t.tolist(), t.requires_grad, repr(t.grad))
                for n, t in tensors
            ],
            (model.calls, list(model.log), model.training, model.body.training),
            (torch.get_rng_state().tolist(), model.generator.get_state().tolist()),
            (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        )

    before = state()
    if fails:
        with pytest.raises(KeyError, match="the model's own"):
            gl.from_torch(model, x, LABELS)
    else:
        assert gl.Debugger(gl.from_torch(model, x, LABELS)).error is None
    assert state() == before
    (pending + model.head.bias.sum()).backward()
    assert model.head.bias.grad.tolist() == [1, 1, 1]


def test_a_whole_training_step_is_checked_and_undone():
    model = nn.Linear(4, 1)
    optimizer, weight = torch.optim.Adam(model.parameters(), lr=1), model.weight.tolist()

    def step(x):
        loss = model(x).square().sum()
        loss.backward()
        optimizer.step()
        return loss

    debugger = gl.Debugger(gl.from_torch(step, X))
    assert model.weight.tolist() == weight and model.weight.grad is None and not optimizer.state
    step(X)
    assert_close(debugger.grad("weight"), model.weight.grad, 1e-5)


def test_the_check_leaves_a_retained_gradient_alone():
    hidden = randn(4, grad=True).exp()
    hidden.retain_grad()
    gl.from_torch(lambda x: x * hidden, X)
    assert hidden.grad is None


@pytest.mark.filterwarnings("ignore:Anomaly Detection")
def test_anomaly_detection_does_not_keep_the_nans_from_showing():
    with torch.autograd.detect_anomaly():
        graph = gl.from_torch(lambda x: x.logit().lgamma() * 0, torch.ones(1, requires_grad=True))
        assert np.isnan(gl.Debugger(graph).grad("x"))
        assert torch.is_anomaly_enabled()


def test_a_graph_is_a_snapshot_also_when_it_is_recorded_again():
    model, x = Net().eval(), X.clone()
    debugger = as_debugger(model, x, LABELS)
    whole, part = model(x, LABELS), model(x[:3], LABELS[:3])
    whole.backward()
    torch.optim.SGD(model.train().parameters(), lr=1).step()
    x.zero_()
    assert_close(gl.Session(debugger.graph).run(debugger.loss), whole, 1e-5)
    stepped = model.head.weight.tolist()
    debugger.feed({"x": X[:3], "labels": LABELS[:3]})
    assert_close(debugger.value(debugger.loss), part, 1e-5)
    assert model.training and model.head.weight.tolist() == stepped


def test_an_input_with_the_name_of_a_parameter():
    class Model(nn.Linear):
        def forward(self, weight):
            return (weight * self.weight).sum()

    model = Model(1, 1)
    debugger = as_debugger(model, torch.ones(2))
    debugger.feed({"weight_1": np.ones(5)})
    assert debugger.grad("weight") == 5


def test_a_saved_graph_keeps_all_but_what_pytorch_runs(tmp_path):
    model, path = Net().eval(), tmp_path / "net.graphlab"
    gl.save(gl.from_torch(model, X, LABELS), path)
    debugger = as_debugger(path, X.flip(0), labels=LABELS)
    model(X.flip(0), LABELS).backward()
    assert_close(debugger.grad("head.weight"), model.head.weight.grad, 1e-5)
    assert labels_of(debugger.wrt) == [name for name, _ in model.named_parameters()]
    graph = gl.from_torch(torch.lgamma, X)
    with pytest.warns(gl.GraphlabWarning, match="PyTorch runs this graph's AtenLgamma nodes"):
        gl.save(graph, path)
    graph = gl.load(path)
    with pytest.raises(gl.UnsupportedOpError, match="AtenLgamma"):
        gl.Session(graph).run(graph.outputs[0])


def test_the_explorer_takes_a_model_or_a_function_of_tensors():
    model = Net()
    for lab in (gl.explore(model, X, LABELS), gl.explore(lambda x: model(x, LABELS), X)):
        assert lab.debugger.grad("head.weight").shape == (3, 6)
    model.head.register_full_backward_hook(lambda module, ins, outs: None)
    lab = gl.explore(lambda x: model(x.sort().values.lgamma(), LABELS), randn(5, 4, grad=True))
    assert {"AtenSort", "Hook"} < set(types_in(lab.debugger.graph)) and not lab.debugger.error
    assert "body/2/relu" in gl.to_graphviz(model, X, LABELS).source


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_the_callers_grad_mode_does_not_matter(context):
    model = Net()
    with context():
        graph = gl.from_torch(model, X.clone(), LABELS)
    assert gl.Debugger(graph).grad("head.weight").any()


def test_a_value_that_differs_is_a_warning_that_names_the_node():
    def function(x):
        y = x * 2
        y.detach().numpy()[0] = 9  # behind PyTorch's back
        return y.sum()

    with pytest.warns(
        gl.GraphlabWarning, match="value of Sum .node 'sum', made at test_imp"
    ) as said:
        graph = gl.from_torch(function, torch.ones(2, requires_grad=True))
    assert import_record(graph).notes == [str(said[0].message)]
    with gl.torch_options(check=False):
        assert not import_record(gl.from_torch(function, torch.ones(2, requires_grad=True))).notes


def test_a_gradient_that_differs_is_a_warning_that_names_the_parameter():
    class Model(nn.Linear):
        def forward(self, x):
            y = x @ self.weight.T
            y.grad_fn.register_prehook(lambda grads: (grads[0] * 1.01,))
            return y + self.bias

    with pytest.warns(gl.GraphlabWarning, match="gradient of 'weight' differs"):
        gl.from_torch(Model(4, 2), X)


def test_a_hook_that_changes_from_call_to_call_is_not_taken_for_rounding():
    x, calls = torch.ones(3, requires_grad=True), iter(range(1, 99))
    x.register_hook(lambda grad: grad * next(calls))
    with pytest.warns(gl.GraphlabWarning, match="gradient of 'x' differs"):
        gl.from_torch(lambda x: x.sum(), x)


def zero_by_design(seed):
    """A model with gradients that are 0 but for rounding, and its input."""
    rng = random.Random(seed)
    width, size, batch = rng.choice([1, 2, 8]), rng.choice([3, 12, 40]), rng.choice([2, 5])
    if seed % 4 == 0:
        layer = nn.TransformerEncoderLayer(4 * width, 2, 8, batch_first=True)
        return layer, torch.randn(batch, size, 4 * width) * rng.choice([1, 10])
    norm = [nn.BatchNorm2d(width), nn.InstanceNorm2d(width), nn.GroupNorm(width, width)][seed % 3]
    after = rng.choice([nn.Identity(), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d(3)])
    model = nn.Sequential(nn.Conv2d(2, 3, 1), nn.ConvTranspose2d(3, width, 3, 2), norm, after)
    return model, torch.randn(batch, 2, size, size) * rng.choice([0.01, 1, 10])


@pytest.mark.parametrize("seed", range(30))
def test_a_gradient_that_is_zero_by_design_raises_no_alarm(seed):
    model, x = zero_by_design(seed)
    loss = [lambda y: y, torch.sum, lambda y: y.square().mean()][seed // 10 % 3]
    assert not import_record(gl.from_torch(lambda x: loss(model(x)), x)).notes


def test_rounding_that_the_model_magnifies_is_called_so():
    def logistic_map(x):
        for _ in range(60):
            x = 3.9 * torch.sigmoid(x.logit()) * (1 - x)
        return x

    with pytest.warns(gl.GraphlabWarning, match="this is rounding"):
        gl.from_torch(logistic_map, torch.rand(50))


def test_a_backward_pass_that_fails_in_pytorch_is_reported():
    with pytest.warns(gl.GraphlabWarning, match="unchecked.*inplace operation"):
        gl.from_torch(lambda x: x.exp().add_(1), randn(2, grad=True))


@pytest.mark.parametrize("autocast", [False, True])
def test_bfloat16_is_held_as_float32(autocast):
    model = Net().eval() if autocast else Net().eval().bfloat16()
    function = torch.autocast("cpu")(model) if autocast else model
    x = X if autocast else X.bfloat16()
    graph = gl.from_torch(function, x, LABELS)
    assert "bfloat16" in gl.explore(graph)._structure
    loss = gl.Session(graph).run(graph.outputs[0], {graph.inputs[0]: x})
    assert_close(loss, function(x, LABELS).float(), 2e-2)


def test_float16_autocast_keeps_its_casts():
    graph = gl.from_torch(torch.autocast("cpu", torch.float16)(nn.Linear(4, 2)), X)
    assert graph.outputs[0].dtype == np.float16 and "Cast" in types_in(graph)


def test_wrong_arguments_raise_the_models_own_error():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        gl.from_torch(Net(), randn(5, 7), LABELS)
    with pytest.raises(TypeError, match="missing 1 required positional argument: 'labels'"):
        gl.from_torch(Net(), X)
    with pytest.raises(TypeError, match="To add a loss"):
        gl.from_torch(nn.Linear(4, 3), X, LABELS)
    assert types_in(gl.from_torch(torch.sin, X)) == ["Sin"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Net, X), "a module or a function"),
        ((Net().state_dict(), X), "a module or a function"),
        ((lambda x: x.sum().item(), X), "must return a tensor"),
        ((nn.Linear(4, 1, device="meta"), X.to("meta")), "meta device"),
    ],
)
def test_what_cannot_be_imported(arguments, message):
    with pytest.raises(gl.GraphlabError, match=message):
        gl.from_torch(*arguments)


@pytest.mark.parametrize("size", ["1GB", 0, float("nan")])
def test_a_budget_is_a_positive_number(size):
    with pytest.raises(gl.GraphError, match="positive"), gl.torch_options(memory_budget=size):
        pass


def test_a_long_import_shows_progress(capsys, monkeypatch):
    gl.from_torch(Net(), X, LABELS)
    monkeypatch.setattr(progress, "DELAY", 0)
    with gl.torch_options(progress=False):
        gl.from_torch(Net(), X, LABELS)
    assert not capsys.readouterr().err
    gl.from_torch(Net(), X, LABELS)
    assert "Recording ops" in capsys.readouterr().err


def test_the_names_are_those_of_real_ops_and_need_no_torch():
    assert set(NAMES) <= set(built_in)
    lowered = {name.partition(".")[0] for name in ATEN}
    assert all(hasattr(torch.ops.aten, name) for name in lowered)
    for name in {name for names in NAMES.values() for name in names}:
        assert any(hasattr(home, name) for home in (torch, functional, torch.Tensor)), name
    code = "import graphlab.interop.torch.names, sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
