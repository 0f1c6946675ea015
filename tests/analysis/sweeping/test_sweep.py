"""Sweeps in this process."""

import gc
import itertools
import tracemalloc

import numpy as np
import pytest
import torch

import graphlab as gl
from graphlab.analysis.sweeping import tally
from graphlab.backends import get_backend
from tests.support.checks import host, uniform

W, BIAS = uniform(3, 6), np.array([0, 0, -50.0, 0, -50, 0])


def network():
    graph = gl.Graph()
    x, y = graph.placeholder("x", shape=(None, 3)), graph.placeholder("y", shape=(None,))
    h = gl.ops.relu(x @ graph.variable("w", W) + graph.variable("b", BIAS), name="h")
    graph.outputs = [(h.sum(1) * gl.ops.log(y, name="log")).sum()]
    return graph


def batch(index, bad=()):
    x, y = uniform(8, 3, seed=index), uniform(8, seed=index, low=2, high=3)
    y[0] *= -1 if index in bad else 1
    return x, y


def batches(count, bad=()):
    return (batch(index, bad) for index in range(count))


def gradient_of_w(x, y):
    return x.T @ ((x @ W + BIAS > 0) * np.log(y)[:, None])


def test_it_names_the_batches_that_make_a_nan_and_opens_them(backend):
    move = get_backend(backend).asarray
    result = gl.sweep(network(), (tuple(map(move, pair)) for pair in batches(12, bad={4, 9})))
    assert (result.count, result.failed, result.stopped) == (12, 0, None)
    assert result.batches_with("non-finite") == result.batches_with("error") == [4, 9]
    (finding,) = result.findings
    assert (finding.kind, finding.node, finding.batches) == ("non-finite-value", "log", [4, 9])
    assert "gl.ops.log(y" in finding.source.text
    assert result.statistics["h"].non_finite == 2
    assert result.dead_units == {"h": [2, 4]}
    np.testing.assert_array_equal(host(result.debugger(9).value("y")), batch(9, {9})[1])
    explorer = result.explore(4)
    assert explorer.selection == "log" and np.isnan(host(explorer.debugger.value("log"))[0])
    explorer.close()


def test_statistics_are_those_of_the_gradients_worked_out_by_hand():
    result = gl.sweep(network(), batches(20))
    grads = np.array([gradient_of_w(*pair) for pair in batches(20)])
    norms, found = np.linalg.norm(grads, axis=(1, 2)), result.statistics["w"]
    np.testing.assert_allclose(
        [found.mean, found.std, found.min, found.max],
        [norms.mean(), norms.std(), norms.min(), norms.max()],
    )
    assert (found.batches, found.max_batch) == (20, norms.argmax())
    assert (found.zeros, found.elements) == ((grads == 0).sum(), grads.size)
    np.testing.assert_array_equal(result.untouched["w"], (grads == 0).all(0))
    with pytest.raises(gl.UnknownNameError, match="Did you mean 'log'"):
        result.statistics["lg"]


def test_huge_norms_do_not_overflow_and_a_loop_counts_once():
    graph = gl.Graph()
    x, w = graph.placeholder("x", shape=()), graph.variable("w", 1.0)
    step = lambda i, y: (i + 1, gl.ops.multiply(y, 2.0, name="twice"))  # noqa: E731
    graph.outputs = [gl.ops.while_loop(lambda i, y: i < 2, step, (0, w))[1] * x]
    found = gl.sweep(graph, [1e200, 3e200]).statistics
    assert (found["w"].mean, found["w"].std) == pytest.approx((8e200, 4e200))
    (twice,) = (found[name] for name in found if name.endswith("twice"))
    assert (twice.batches, twice.min) == (2, pytest.approx(5**0.5 * 1e200))


def test_a_unit_that_fires_once_is_not_dead_and_a_nan_wakes_none():
    rare = np.zeros((1, 3)), np.full(1, 2.0)
    rare[0][0] = 100 * np.linalg.lstsq(W[:, [2, 4]].T, [1, -1])[0]
    spoilt = np.full((1, 3), np.nan), np.full(1, 2.0)
    assert gl.sweep(network(), [batch(0), rare, spoilt, batch(1)]).dead_units == {"h": [4]}
    assert gl.sweep(network(), [spoilt]).dead_units == {}


def test_a_model_with_a_loader_dead_channels_and_a_short_last_batch():
    torch.manual_seed(0)
    conv = torch.nn.Conv2d(1, 4, 3)
    conv.bias.data[:] = torch.tensor([1, -99, 1, 1])
    images = torch.randn(10, 1, 7, 7)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images), batch_size=4)
    result = gl.sweep(lambda x: torch.relu(conv(x)).square().mean(), loader)
    assert (result.count, result.failures) == (3, {})
    assert list(result.dead_units.values()) == [[1]]
    norms = [
        float(torch.autograd.grad(torch.relu(conv(x)).square().mean(), conv.weight)[0].norm())
        for (x,) in loader
    ]
    (weight,) = (found for name, found in result.statistics.items() if name.endswith("weight"))
    assert weight.mean == pytest.approx(np.mean(norms), rel=1e-5)


def test_a_broken_guard_fails_on_a_graph_and_is_traced_again_for_a_function():
    def loss(x):
        return x * x if x > 0 else np.sqrt(x)

    data = [(2.0,), (-1.0,), (3.0,)]
    on_graph = gl.sweep(gl.trace(loss, 1.0), data)
    assert list(on_graph.failures) == [1] and "GuardError" in on_graph.failures[1]
    traced = gl.sweep(loss, data)
    assert traced.failures == {} and traced.batches_with("non-finite") == [1]
    assert traced.statistics["x"].mean == 5 and np.isnan(traced.debugger(1).grad("x"))


def test_a_batch_gets_nothing_from_the_one_before():
    graph = gl.trace(lambda a, b: a * b, 1.0, 2.0)
    found = gl.sweep(graph, [{"a": 5.0, "b": 7.0}, {"a": 3.0}, {"b": 4.0}]).statistics
    assert (found["a"].mean, found["b"].mean) == pytest.approx(((7 + 2 + 4) / 3, (5 + 3 + 1) / 3))


def test_a_path_an_output_and_a_debugger_with_its_feeds_and_rules(tmp_path):
    graph = network()
    gl.save(graph, tmp_path / "net.graphlab")
    expected = gl.sweep(graph, batches(3)).statistics
    for thing in (tmp_path / "net.graphlab", graph.outputs[0]):
        assert gl.sweep(thing, batches(3)).statistics == expected
    debugger = gl.Debugger(graph, feeds=dict(zip("xy", batch(0), strict=True)), wrt="b")
    debugger.rules.use("Relu", "straight_through")
    result = gl.sweep(debugger, [{"x": batch(1)[0]}])
    assert "w" not in result.statistics
    assert result.statistics["b"].mean == pytest.approx(np.log(batch(0)[1]).sum() * 6**0.5)
    np.testing.assert_array_equal(debugger.value("x"), batch(0)[0])


def test_the_rules_are_those_at_the_start():
    rules = gl.GradientRegistry()
    rules.use("Square", "reversed")

    def swapping():
        yield 1.0
        rules.use("Square", "zero")
        gl.rules.use("Mul", "zero")
        yield 2.0

    result = gl.sweep(gl.trace(lambda x: 3 * np.square(x), 1.0), swapping(), rules=rules)
    assert (result.statistics["x"].batches, result.statistics["x"].max) == (2, 12)
    assert result.debugger((2.0,)).grad("x") == -12


def test_failed_batches_have_their_index_and_the_rest_is_kept():
    x, y = batch(0)
    wrong = [(x,), {"z": x}, (x[:, :2], y), (x, y[:3]), {"x": x}, ("text", y), None]
    result = gl.sweep(network(), [batch(1), *wrong, batch(2)])
    words = ["inputs are", "'z'", "shape", "broadcast", "No value", "no array", "inputs are"]
    assert list(result.failures) == list(range(1, 8)) and result.stopped is None
    assert all(word in text for word, text in zip(words, result.failures.values(), strict=True))
    assert result.statistics["w"].batches == 2
    assert "broadcast" in str(result.debugger(4).error)
    with pytest.raises(gl.GraphError, match="could not be read"):
        result.debugger(1)


def test_a_loader_that_fails():
    def load(index):
        if index % 3 == 1:
            raise OSError("damaged")
        return batch(index)

    result = gl.sweep(network(), map(load, range(6)))
    assert (result.count, list(result.failures), result.stopped) == (6, [1, 4], None)
    result = gl.sweep(network(), (load(index) for index in range(6)))
    assert (result.count, list(result.failures)) == (2, [1]) and "damaged" in result.stopped
    assert gl.sweep(network(), map(load, itertools.repeat(1))).count == 100


@pytest.mark.parametrize("raised", [KeyboardInterrupt, MemoryError])
def test_an_interrupt_ends_it_and_lack_of_memory_fails_one_batch(raised):
    def forward(x):
        if x == 3:
            raise raised
        return x

    op = gl.define_op("Touchy", forward, inputs=["x"], gradient=lambda op, grad: grad)
    graph = gl.trace(lambda x: op(x) * x, 1.0)
    result = gl.sweep(graph, [1.0, 2.0, 3.0, 4.0])
    if raised is KeyboardInterrupt:
        assert (result.count, result.statistics["x"].mean) == (2, 3)
        assert "interrupted" in str(result)
    else:
        assert (list(result.failures), result.statistics["x"].max) == ([2], 8)
    assert gl.Debugger(graph).grad("x") == 2
    graph.close()  # it would wait for a run that was left open


def test_a_reused_buffer_and_batches_past_the_limit():
    def reusing():
        x, y = batch(0)
        for index in range(5):
            y[:] = -index - 1
            yield x, y

    result = gl.sweep(network(), reusing(), keep_bytes=600)
    assert [result.debugger(index).value("y")[0] for index in (1, 0)] == [-2, -1]
    assert result.batches_with() == [0, 1, 2, 3, 4]
    with pytest.raises(gl.GraphError, match="past keep_bytes"):
        result.debugger(2)
    with pytest.raises(gl.GraphError, match="no batch 5"):
        result.debugger(5)
    assert gl.sweep(network(), batches(3, {2}), keep_bytes=0).debugger(2).value("y")[0] < 0


def test_memory_does_not_grow_with_the_batches(monkeypatch):
    monkeypatch.setattr(tally, "MOST_INDICES", 10)
    graph, used = gl.trace(lambda x: np.sqrt(x).sum(), np.ones(20_000)), []

    def data():
        for index in range(61):
            if index % 20 == 0:
                gc.collect(1)
                used.append(tracemalloc.get_traced_memory()[0])
            yield np.full(20_000, -1.0)

    tracemalloc.start()
    try:
        result = gl.sweep(graph, data())
    finally:
        tracemalloc.stop()
    assert used[3] - used[1] < 3 * 160_000  # 40 batches went by
    assert (result.findings[0].count, result.findings[0].batches) == (61, list(range(10)))


def test_it_prints_and_names_stay_text():
    graph = network()
    graph.outputs = [gl.ops.negative(graph.outputs[0], name="<script>")]
    result = gl.sweep(graph, [*batches(9, bad=range(1, 9)), ()])
    text, html = str(result), result._repr_html_()
    assert text.startswith("10 batches, of which 1 failed: 1 error.")
    assert "1, 2, 3, 4, 5, 6 and 2 more" in text and "2 of 6" in text and ".explore(1)" in text
    assert "&lt;script&gt;" in html and "<script>" not in html
    assert str(gl.sweep(graph, [])) == "0 batches: no findings."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batches": {"x": 1}}, r"give \[batch\]"),
        ({"batches": 3}, "not a int"),
        ({"executor": "localhost"}, "distributed.Client"),
        ({"rules": {}}, "GradientRegistry"),
        ({"loss": "nope"}, "no node named"),
        ({"backend": "cuppy"}, "'cupy'"),
        ({"keep_bytes": None}, "keep_bytes"),
        ({"graph": 3}, "not a int"),
        ({"graph": np.sum}, "no batches"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(gl.GraphlabError, match=message):
        gl.sweep(**{"graph": network(), "batches": [], **arguments})
