"""Every differentiable entry of PyTorch's own op database. Run it with `pytest -m slow -s`."""

import itertools
import warnings

import numpy as np
import pytest
import torch

import graphlab as gl
from graphlab.interop.torch.arguments import map_tensors, tensors_in

pytestmark = pytest.mark.slow
SAMPLES = 40  # of each entry


def real(tensor):
    tensor = tensor.to_dense()
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def eager(function, arguments):
    """The results, the weights for them, and the gradients of their weighted sum."""
    torch.manual_seed(1)
    ys = [real(y) for y in tensors_in(function(*arguments))]
    weights = [torch.rand(y.shape, dtype=y.dtype) + 0.5 if y.requires_grad else None for y in ys]
    terms = [(y * w).sum() for y, w in zip(ys, weights, strict=True) if w is not None]
    xs = [x for x in tensors_in(arguments) if x.requires_grad]
    grads = torch.autograd.grad(sum(terms), xs, allow_unused=True) if terms else [None] * len(xs)
    return ys, weights, grads


def same(found, wanted):
    wanted = real(wanted).numpy(force=True)
    tolerance = 1e-7 if wanted.dtype == np.float64 else 1e-3
    size = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
    return found.shape == wanted.shape and np.allclose(found, wanted, 0, tolerance * size, True)


def matches(graph, ys, weights, grads):
    if not all(map(same, gl.Session(graph).run(list(graph.outputs)), ys)):
        return False
    pairs = zip(graph.outputs, weights, strict=True)
    terms = [gl.ops.sum(y * w.numpy()) for y, w in pairs if w is not None]
    if not terms:
        return True
    debugger = gl.Debugger(graph, sum(terms))
    for x, wanted in zip(debugger.wrt, grads, strict=True):
        found = debugger.grad(x)
        found = np.zeros(x.shape) if found is None else np.asarray(found)
        if not same(found, torch.zeros(x.shape) if wanted is None else wanted):
            return False
    return True


def verdict(info, sample):
    def function(first, args, kwargs):
        return info.op(first, *args, **kwargs)

    def fresh(name, x):
        return x.detach().requires_grad_(x.requires_grad) if x.layout is torch.strided else x

    arguments = map_tensors(fresh, (sample.input, sample.args, sample.kwargs))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        torch.manual_seed(1)
        try:
            graph = gl.from_torch(function, *arguments)
        except gl.GraphlabError as error:
            return f"refused: {error}"
    ours = [str(w.message) for w in said if issubclass(w.category, gl.GraphlabWarning)]
    if ours and "was converted" not in ours[-1]:
        return f"warned: {ours[-1]}"
    return "ok" if ours or matches(graph, *eager(function, arguments)) else "wrong"


@pytest.mark.filterwarnings("ignore")
def test_the_entries_match_or_warn():
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    entries, missed = 0, {}
    for info in op_db:
        dtypes = [d for d in (torch.float64, torch.float32) if info.supports_dtype(d, "cpu")]
        if info.supports_autograd and dtypes:
            entries += 1
            samples = info.sample_inputs("cpu", dtypes[0], requires_grad=True)
            verdicts = {verdict(info, sample) for sample in itertools.islice(samples, SAMPLES)}
            if verdicts - {"ok"}:
                missed[info.full_name] = sorted(verdicts - {"ok"})
    for name, verdicts in missed.items():
        print(f"{name}: {verdicts[-1]:.200}")
    print(f"{entries - len(missed)} of {entries} entries match.")
    assert not [name for name, verdicts in missed.items() if "wrong" in verdicts]
    assert entries - len(missed) >= 520
