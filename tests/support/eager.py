"""Comparing an imported graph with a plain run of PyTorch."""

import numpy as np
import torch

import graphlab as gl
from graphlab.core.import_record import import_record


def numbers(tensor):
    return tensor.detach().to_dense().numpy()


def assert_close(found, wanted, tolerance):
    """NaNs and infs too must lie in the same places."""
    wanted = numbers(wanted)
    assert (found.dtype, np.shape(found)) == (wanted.dtype, wanted.shape)
    size = np.abs(wanted[np.isfinite(wanted)]).max(initial=0.1)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * size)


def types_in(graph):
    return [operation.type for operation in graph.operations if operation.inputs]


def foreign_in(graph):
    return [operation.type for operation in graph.operations if operation.definition.foreign]


def assert_like_eager(model, *args, tolerance=1e-4, **kwargs):
    """The import's first output and every gradient are those of a run from the same seed."""
    torch.manual_seed(5)
    graph = gl.from_torch(model, *args, **kwargs)
    shown = gl.Debugger(graph)
    import_record(graph).observed = None  # so that our own kernels and rules are on trial
    debugger = gl.Debugger(graph)
    assert debugger.error is None
    assert_same_steps(shown, debugger, tolerance)
    given = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)]
    leaves = dict(zip(graph.inputs, given, strict=True))
    if isinstance(model, torch.nn.Module):
        assert list(graph.variables) == [name for name, _ in model.named_parameters()]
        leaves |= {graph.variables[name]: x for name, x in model.named_parameters()}
    else:  # a function may close over a model
        cells = [cell.cell_contents for cell in getattr(model, "__closure__", None) or ()]
        held = [x for cell in cells if isinstance(cell, torch.nn.Module) for x in cell.parameters()]
        leaves |= dict(zip(graph.variables.values(), held, strict=True))
    leaves = {output: x for output, x in leaves.items() if x.requires_grad}
    assert {y.name for y in debugger.wrt} == {y.name for y in leaves}
    for leaf in leaves.values():
        leaf.grad = None
    loss = model(*args, **kwargs)
    loss = loss if isinstance(loss, torch.Tensor) else loss[0]
    assert_close(debugger.value(graph.outputs[0]), loss, tolerance)
    if loss.requires_grad:
        loss.sum().backward()
    for output, leaf in leaves.items():
        found = debugger.grad(output)
        if found is None:
            assert leaf.grad is None or not leaf.grad.any(), output.name
        else:
            wanted = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
            assert_close(found, wanted, tolerance)
        if leaf.grad is not None:
            np.testing.assert_array_equal(shown.grad(output), numbers(leaf.grad))
    return graph


def assert_same_steps(shown, computed, tolerance):
    """Each of PyTorch's numbers has found the node and the input that it belongs to."""
    steps = [*zip(shown.steps, computed.steps, strict=True)]
    pairs = [
        (a, x, y) for a, b in steps for x, y in zip(a.contributions, b.contributions, strict=True)
    ]
    size = max(
        (np.abs(y[np.isfinite(y)]).max(initial=0) for *_, y in pairs if y is not None), default=0
    )
    for step, *sent in pairs:
        x, y = (0 if grad is None else grad for grad in sent)
        np.testing.assert_allclose(x, y, 0, 10 * tolerance * size, err_msg=str(step))


def randn(*shape, grad=False, dtype=None, seed=0):
    generator = torch.Generator().manual_seed(seed + sum(shape))
    return torch.randn(shape, generator=generator, dtype=dtype, requires_grad=grad)


def custom_function(forward, backward, name="Mine"):
    """A custom Function whose backward gets the upstream gradient and the inputs."""

    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *xs):
            ctx.save_for_backward(*xs)
            return forward(*xs)

        @staticmethod
        def backward(ctx, grad):
            return backward(grad, *ctx.saved_tensors)

    return type(name, (Custom,), {}).apply
