"""What a recording makes of exceptions, of code that it cannot follow, and of its own misuse."""

import pickle

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import _get_current_dispatch_mode

import graphlab as gl
from tests.support.training import Stack, batch, errors_in, loss_of

BUDGETS = pytest.mark.parametrize("budget", [None, 1])


def failed(code, match, budget=None):
    with pytest.raises(Exception, match=match) as raised, gl.record(memory_budget=budget) as run:
        code()
    assert run.error is raised.value
    finding = errors_in(run)[0]
    assert finding.title in raised.value.__notes__[-1]
    assert errors_in(raised.value)[0].title == finding.title
    assert pickle.loads(pickle.dumps(raised.value)).__notes__ == raised.value.__notes__
    return finding


@BUDGETS
def test_the_nan_behind_an_exception_in_the_forward_pass(budget):
    w = torch.full((100,), -1.0, requires_grad=True)

    def code():
        spread = w.sqrt() + 1
        torch.distributions.Normal(0, spread, validate_args=True)  # torch.compile turns that off

    finding = failed(code, "Expected parameter scale", budget)
    assert (finding.kind, finding.operation.type) == ("non-finite-value", "Sqrt")


def test_a_function_that_raises_can_be_opened_too():
    def model(w):
        return torch.distributions.Normal(0, w.log(), validate_args=True).log_prob(w)

    with pytest.raises(ValueError, match="Expected parameter") as raised:
        gl.explore(model, -torch.ones(2, requires_grad=True))
    assert "A NaN starts at log" in raised.value.__notes__[-1]
    assert "log" in gl.explore(raised.value).debugger.graph


def overwriting(w):
    gate = w.sigmoid()
    other = w * 2
    other += 1
    gate *= other
    return gate.sum()


@BUDGETS
def test_an_in_place_write_names_both_lines(budget):
    w = torch.ones(100, requires_grad=True)
    finding = failed(lambda: overwriting(w).backward(), "inplace operation", budget)
    assert (finding.kind, finding.source.text) == ("in-place", "gate *= other")
    assert "gate = w.sigmoid()" in finding.message
    assert errors_in(overwriting, w)[0].source.text == "gate *= other"


def test_a_step_between_two_backward_passes():
    model = Stack()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def code():
        logits = model(batch()[0])
        logits.sum().backward(retain_graph=True)
        optimizer.step()
        logits.square().sum().backward()

    finding = failed(code, "inplace operation")
    assert finding.source.text == "optimizer.step()" and "head.weight" in finding.title


@pytest.mark.parametrize("inside", [2, 1])
def test_backward_a_second_time_names_what_was_carried_over(inside):
    cell, held = nn.RNNCell(16, 4), [None]

    def code(steps=inside):
        hidden = held[0]
        for _ in range(steps):
            hidden = cell(batch()[0], hidden)
            hidden.sum().backward()
        held[0] = hidden

    code(2 - inside)
    finding = failed(code, "a second time")
    assert finding.kind == "in-place" and "is carried over" in finding.title
    assert finding.title.split()[0] in (
        "cell/tanh",
        "tanh",
        "hidden",
        "rnn_tanh_cell/tanh",
        "held.0",
    )


def test_any_other_failure_of_a_backward_pass_is_an_error():
    def loss(w):
        hidden = w * 2
        hidden.register_hook(lambda grad: 1 / 0)
        return hidden.exp().sum()

    with pytest.raises(ZeroDivisionError), gl.record() as run:
        loss(torch.ones(2, requires_grad=True)).backward()
    assert "ZeroDivisionError" in errors_in(run)[0].message


def test_a_block_without_a_backward_pass():
    model = Stack()
    with gl.record() as run:
        loss = loss_of(model, *batch())
    (debugger,) = run.debuggers
    assert debugger.value(debugger.loss) == loss.item() and debugger.grad("head.bias") is None
    assert "No backward()" in str(gl.diagnose(run)) and not errors_in(run)
    with gl.record() as run:
        pass
    with pytest.raises(gl.GraphError, match="ran no PyTorch op"):
        gl.explore(run)


def test_what_cannot_be_followed_ends_the_recording_and_not_the_code():
    w = torch.ones(2, requires_grad=True)
    with pytest.warns(gl.GraphlabWarning, match="meta device"), gl.record() as run:
        w.sum().backward()
        torch.ones(2, device="meta").exp()
        (2 * w).sum().backward()
    assert w.grad.tolist() == [3, 3] and len(run.debuggers) == 1
    assert "meta device" in str(gl.diagnose(run).error)


def state_of_pytorch(model):
    module = torch.nn.modules.module
    return [
        torch.autograd._engine_run_backward,
        torch.nn.Parameter.__new__,
        _get_current_dispatch_mode(),
        torch.overrides._get_current_function_mode(),
        [*module._global_forward_hooks, *module._global_forward_pre_hooks],
        "__getattribute__" in vars(torch.autograd.function.FunctionMeta),
        [x._backward_hooks for x in model.parameters()],
    ]


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, torch.OutOfMemoryError])
@pytest.mark.parametrize("in_backward", [False, True])
def test_an_interruption_leaves_nothing_behind(error, in_backward):
    def stop(*args):
        raise error

    model = Stack()
    before, layer = state_of_pytorch(model), model.layers[1]
    (layer.register_full_backward_hook if in_backward else layer.register_forward_hook)(stop)
    with pytest.raises(error), gl.record() as run:
        loss_of(model, *batch()).backward()
    assert state_of_pytorch(model) == before and len(run.debuggers) == 1


def test_recordings_cannot_be_nested():
    model = Stack()
    before = state_of_pytorch(model)
    with gl.record() as run:
        with pytest.raises(gl.GraphError, match="nested"), gl.record():
            pass
        with pytest.raises(gl.GraphError, match="nested"):
            gl.from_torch(model, batch()[0])
        loss_of(model, *batch()).backward()
    assert state_of_pytorch(model) == before and not errors_in(run)


def test_a_mistyped_keep_names_the_nearest_modules():
    model = Stack()
    with pytest.raises(gl.UnknownNameError, match=r"'layers\.1'"), gl.record(keep="layer.1") as run:
        loss_of(model, *batch()).backward()
    assert len(run.debuggers) == 1
    with pytest.raises(gl.GraphError, match="a module's name"), gl.record(keep=model):
        pass


def test_a_module_that_takes_no_labels_says_how_to_give_a_loss():
    with pytest.raises(TypeError) as raised:
        gl.diagnose(Stack(), *batch())
    assert "To add a loss" in raised.value.__notes__[0]
