"""Every differentiable entry of PyTorch's own op database. `make test-conformance` runs it."""

import itertools
import warnings

import numpy as np
import pytest
import torch

import graphlab as gl
from graphlab.core.import_record import import_record
from graphlab.interop.torch.arguments import map_tensors, results_in, tensors_in

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
SAMPLES = 40  # of each entry
PARTS = 8
TOLERANCES = {torch.float64: 1e-7, torch.bfloat16: 2**-8}  # the latter is its rounding error
WARNINGS = {
    "linalg.eig": "PyTorch's own backward pass failed",  # eigenvectors have an arbitrary phase
    "sparse.mm.reduce": "cannot repeat PyTorch's run",
    "as_strided.partial_views": "differs from PyTorch's",  # it reads outside its input
}
"""The entries whose import must warn for some samples. Every other sample must match."""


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


def same(found, wanted, least_tolerance):
    wanted = real(wanted)
    tolerance = max(TOLERANCES.get(wanted.dtype, 1e-3), least_tolerance)
    wanted = (wanted.float() if wanted.dtype == torch.bfloat16 else wanted).numpy(force=True)
    size = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
    return found.shape == wanted.shape and np.allclose(found, wanted, 0, tolerance * size, True)


def matches(graph, ys, weights, grads):
    # graphlab holds bfloat16 as float32, so a gradient that passes through one is rounded less.
    least = TOLERANCES[torch.bfloat16] * any(y.dtype == torch.bfloat16 for y in ys)
    results = zip(gl.Session(graph).run(list(graph.outputs)), ys, strict=True)
    if not all(same(found, wanted, least) for found, wanted in results):
        return False
    pairs = zip(graph.outputs, weights, strict=True)
    terms = [gl.ops.sum(y * w.double().numpy()) for y, w in pairs if w is not None]
    if not terms:
        return True
    debugger = gl.Debugger(graph, sum(terms))
    for x, wanted in zip(debugger.wrt, grads, strict=True):
        found = debugger.grad(x)
        found = np.zeros(x.shape) if found is None else np.asarray(found)
        if not same(found, torch.zeros(x.shape) if wanted is None else wanted, least):
            return False
    return True


def shows_pytorchs_bits(graph, function, arguments):
    """The gradients of the sum of the first result, with their NaNs."""
    leaves = [x for x in tensors_in(arguments) if x.requires_grad]
    torch.manual_seed(1)
    y = results_in(
        function(*map_tensors(lambda _, x: x if x.requires_grad else x.clone(), arguments))
    )[0]
    if not y.requires_grad or y.layout is not torch.strided:
        return True
    seed = torch.full_like(y, 1 + 1j if y.is_complex() else 1)
    grads, debugger = torch.autograd.grad(y, leaves, seed, allow_unused=True), gl.Debugger(graph)
    for x, wanted in zip(debugger.wrt, grads, strict=True):
        if (found := debugger.grad(x)) is None or wanted is None:
            if found is not wanted:
                return False
        elif not np.array_equal(found, real(wanted).to(torch.float64).numpy(force=True), True):
            return False
    return True


def call_of(info, sample):
    def function(first, args, kwargs):
        return info.op(first, *args, **kwargs)

    def fresh(name, x):
        return x.detach().requires_grad_(x.requires_grad) if x.layout is torch.strided else x

    return function, map_tensors(fresh, (sample.input, sample.args, sample.kwargs))


def verdict(info, sample):
    function, arguments = call_of(info, sample)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        torch.manual_seed(1)
        try:
            graph = gl.from_torch(function, *arguments)
        except gl.GraphlabError as error:
            return f"refused: {error}"
    if not shows_pytorchs_bits(graph, function, arguments):
        return "other bits"
    import_record(graph).observed = None  # from here on, our own kernels and rules are on trial
    if ours := [str(w.message) for w in said if issubclass(w.category, gl.GraphlabWarning)]:
        return f"warned: {ours[0]}"
    return "ok" if matches(graph, *eager(function, arguments)) else "wrong"


@pytest.fixture(scope="module")
def entries():
    """Each with the dtype to test it in. Loading them takes seconds, so collection does not."""
    from torch.testing._internal.common_methods_invocations import op_db

    found = []
    for info in op_db:
        dtypes = [d for d in (torch.float64, torch.float32) if info.supports_dtype(d, "cpu")]
        if info.supports_autograd and dtypes:
            found.append((info, dtypes[0]))
    assert len(found) >= 540 and {info.full_name for info, _ in found} >= WARNINGS.keys()
    return found


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_gradients_shown_are_pytorchs_in_short_floats(entries, dtype):
    different = []
    for info in (info for info, _ in entries if dtype in info.supported_backward_dtypes("cpu")):
        torch.manual_seed(0)
        for sample in itertools.islice(info.sample_inputs("cpu", dtype, requires_grad=True), 4):
            function, arguments = call_of(info, sample)
            with warnings.catch_warnings(action="ignore"), gl.torch_options(check=False):
                torch.manual_seed(1)
                if not shows_pytorchs_bits(
                    gl.from_torch(function, *arguments), function, arguments
                ):
                    different.append(info.full_name)
    assert not different


@pytest.mark.parametrize(
    "part", [pytest.param(i, marks=pytest.mark.xdist_group(f"opinfo-{i}")) for i in range(PARTS)]
)
def test_each_entry_matches_or_is_known_to_warn(entries, part):
    unexpected = {}
    for info, dtype in entries[part::PARTS]:
        torch.manual_seed(0)
        samples = info.sample_inputs("cpu", dtype, requires_grad=True)
        verdicts = {verdict(info, sample) for sample in itertools.islice(samples, SAMPLES)}
        missed, warning = verdicts - {"ok"}, WARNINGS.get(info.full_name)
        if warning:
            is_right = missed and all(m.startswith("warned") and warning in m for m in missed)
        else:
            is_right = verdicts == {"ok"}
        if not is_right:
            unexpected[info.full_name] = sorted(verdicts)
    assert not unexpected, unexpected
