"""The kernel's side of the tensor viewer."""

import gc
import json
import tracemalloc
import weakref

import numpy as np
import pytest

import graphlab as gl
from graphlab.core.spec import definitions
from graphlab.explain.typeset import plain

pytest.importorskip("anywidget")

from graphlab_widgets.requests import tensor_stats
from graphlab_widgets.requests.tensors import TensorRequests
from graphlab_widgets.wire.serialize import as_message


def recorded(function, backend="numpy", **inputs):
    graph = gl.Graph()
    loss = function(*(graph.variable(name, value) for name, value in inputs.items()))
    return gl.Debugger(graph, loss, backend=backend)


def holding(x, backend="numpy"):
    graph = gl.Graph()
    loss = gl.ops.cast(graph.constant(x, name="x"), float).sum() * graph.variable("w", 1.0)
    return gl.Debugger(graph, loss, backend=backend)


def query(debugger, node, compare=False):
    return {"node": node, "output": 0, "position": debugger.position, "compare": compare}


def ask(debugger, node, question, before=None, **details):
    requests, buffers = TensorRequests(debugger), []
    requests.before_swap = before
    if question == "tile":
        axes = dict(zip(("facets", "colours", "rows", "columns"), details["axes"], strict=True))
        details = {"view": {**details, "axes": axes}}
    answer = getattr(requests, question)(query(debugger, node, before is not None), **details)
    result = as_message(answer, buffers)
    return json.loads(json.dumps(result, allow_nan=False)), buffers


def tile(debugger, ranges, axes, block=(1, 1), **options):
    options = {"scale": "whole", "image": False, "numbers": False, **options}
    parts, buffers = ask(debugger, "x", "tile", ranges=ranges, axes=axes, block=block, **options)
    return parts[0], np.frombuffer(buffers[0], np.int8)


def lines(debugger, index, node="y"):
    return ask(debugger, node, "element", index=index)[0]["lines"]


def arithmetic(debugger, index, node="y"):
    return [" ".join(term["text"] for term in line) for line in lines(debugger, index, node)]


@pytest.mark.parametrize("seed", range(12))
def test_a_cell_is_the_element_farthest_from_zero_along_any_axes(backend, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rng.integers(2, 9, 5))
    x.flat[rng.integers(x.size, size=x.size // 20)] = np.nan
    *axes, fixed = rng.permutation(5).tolist()
    ranges = [[int(rng.integers(size // 2)), size] for size in x.shape]
    ranges[fixed] = [1, 2]
    down, across = rng.integers(1, 5, 2).tolist()
    _, levels = tile(holding(x, backend), ranges, axes, [down, across])

    expected = []
    part = x[tuple(slice(*pair) for pair in ranges)].transpose(fixed, *axes)
    for plane in part.reshape(-1, *part.shape[-2:]):
        for top in range(0, plane.shape[0], down):
            for left in range(0, plane.shape[1], across):
                block = plane[top : top + down, left : left + across]
                shown = block.flat[np.abs(block).argmax()] / np.nanmax(np.abs(x))
                expected.append(127 if np.isnan(shown) else round(125 * shown))
    assert levels.tolist() == expected


def test_a_huge_matrix_is_neither_copied_nor_sent_and_its_one_nan_is_found():
    x = np.ones((50_257, 768), np.float32)
    x[31_337, 5] = np.nan
    debugger = recorded(lambda x: x.sum(), x=x)
    everything = [[0, 50_257], [0, 768]]
    options = {"axes": [None, None, 0, 1], "scale": "whole", "image": False, "numbers": False}
    tracemalloc.start()
    _, buffers = ask(debugger, "x", "tile", ranges=everything, block=[200, 1], **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert sum(map(len, buffers)) < 1_000_000
    levels = np.frombuffer(buffers[0], np.int8).reshape(252, 768)
    assert np.argwhere(levels == 127).tolist() == [[156, 5]]
    cell = [[31_200, 31_400], [5, 6]]
    assert ask(debugger, "x", "largest_in", of="value", ranges=cell)[0] == [31_337, 5]
    with pytest.raises(gl.GraphlabError, match="at most 300,000 cells"):
        ask(debugger, "x", "tile", ranges=everything, block=[1, 1], **options)


def test_the_three_scales_and_an_images_brightness():
    debugger = holding(np.array([1000.0, -1, 0.4, 0, -np.inf]))
    axes = [None, None, None, 0]
    assert tile(debugger, [[0, 5]], axes)[1].tolist() == [125, 0, 0, 0, 126]
    assert tile(debugger, [[1, 5]], axes, scale="view")[1].tolist() == [-125, 50, 0, 126]
    part, levels = tile(debugger, [[0, 5]], axes, scale="log")
    assert levels.tolist() == [125, -62, 54, 0, 126]
    assert part["legend"]["floor"] == "0.001"
    part, levels = tile(holding(np.array([10, 20, 30], np.uint8)), [[0, 3]], axes, image=True)
    assert levels.tolist() == [-125, 0, 125]
    assert (part["legend"]["low"], part["legend"]["high"]) == ("10", "30")


def test_the_histogram_and_the_counts_add_up_over_pieces(backend, monkeypatch):
    monkeypatch.setattr(tensor_stats, "_PIECE", 7)
    x = np.random.default_rng(0).normal(size=(3, 5, 11))
    x[1, 2, 3], x[2, 0, 0], x[1, 4, 9], x[0, 1, :4], x[2, 3, 8] = np.nan, np.nan, -np.inf, 0, -9
    value = ask(holding(x, backend), "x", "outline")[0]["parts"]["value"]
    assert value["bins"] == np.histogram(x[np.isfinite(x)], 32)[0].tolist()
    assert value["counts"] == {"NaN": 2, "inf": 1, "zero": 4}
    assert value["places"] == {"NaN": [1, 2, 3], "inf": [1, 4, 9], "largest": [2, 3, 8]}


@pytest.mark.parametrize(
    ("x", "bins", "texts"),
    [
        (np.array([True, False, True]), [1, 2], ["True", "False", "True"]),
        (np.array([-128, -126], np.int8), [1, 0, 1], ["−128", "−126"]),
        (np.array([2**62, 2**62 + 1]), [1, 1], ["4.61e18", "4.61e18"]),
        (np.array([-1e308, 1e308]), [1, *[0] * 30, 1], ["−1e308", "1e308"]),
        (np.array([0.5, 0.5], np.float16), [2], ["0.5", "0.5"]),
        (np.array([np.nan, np.inf]), [], ["NaN", "inf"]),
        (np.array(2.5), [1], ["2.5"]),
    ],
)
def test_every_kind_of_number(backend, x, bins, texts):
    debugger = holding(x, backend)
    assert ask(debugger, "x", "outline")[0]["parts"]["value"]["bins"] == bins
    axes = [None, None, None, 0 if x.ndim else None]
    assert tile(debugger, [[0, n] for n in x.shape], axes, numbers=True)[0]["texts"] == texts
    (reading,) = ask(debugger, "x", "element", index=[n - 1 for n in x.shape])[0]["readings"]
    assert reading["text"].lower() == str(x.flat[-1]).replace("-", "−").lower()


def test_an_empty_tensor_one_still_to_come_and_an_index_outside():
    debugger = recorded(lambda x: gl.ops.tanh(x, name="y").sum(), x=np.ones((0, 3)))
    outline = ask(debugger, "y", "outline")[0]
    assert (outline["shape"], outline["parts"]["gradient"]["bins"]) == ([0, 3], [])
    with pytest.raises(gl.GraphlabError, match="has no part"):
        ask(debugger, "y", "element", index=[0, 0])
    debugger.seek(0)
    assert ask(debugger, "y", "outline")[0] == {"shape": None, "iteration": [], "parts": {}}


def test_a_broadcast_input_gets_one_term_of_a_sum(backend):
    a, b = np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([10.0, 20, 30])
    weights = np.array([[1.0, 1, 2], [1, 1, 3]])
    debugger = recorded(
        lambda a, b: (gl.ops.multiply(a, b, name="y") * weights).sum(), backend, a=a, b=b
    )
    assert arithmetic(debugger, [1, 2]) == ["3 × 30 = 90", "3 × 6 = 18 → 24"]
    to_a, to_b = lines(debugger, [1, 2])
    assert plain(to_a[2]["caption"]) == "local, b"
    assert to_a[-1]["caption"] == "sent to a[1, 2]"
    assert to_b[-1]["caption"] == "sent to b[2], the sum of 2 such terms"


ELEMENTWISE = [
    definition.spec
    for definition in definitions.values()
    if definition.elementwise and hasattr(gl.ops, next(iter(definition.spec.endpoints), ""))
]


def test_every_local_factor_is_the_slope_by_finite_differences():
    rng, checked = np.random.default_rng(0), 0
    for spec in ELEMENTWISE:
        function = getattr(gl.ops, spec.endpoints[0])
        shapes = [(2, 3), (3,), (2, 1)][: len(spec.inputs)]
        inputs = {f"x{i}": rng.uniform(0.2, 0.9, shape) for i, shape in enumerate(shapes)}
        try:
            debugger = recorded(lambda *xs, f=function: (f(*xs, name="y") * 3.0).sum(), **inputs)
        except (gl.GraphlabError, TypeError):  # it takes no floats, or needs an attribute
            continue
        for slot, line in enumerate(lines(debugger, [1, 2])):
            if len(line) > 1 and line[1]["text"] == "×":
                at = np.array([np.broadcast_to(x, (2, 3))[1, 2] for x in inputs.values()])
                nudge = 1e-6 * (np.arange(len(at)) == slot)
                with np.errstate(all="ignore"):
                    slope = (function(*(at + nudge)) - function(*(at - nudge))) / 2e-6
                shown = float(line[2]["text"].replace("−", "-"))
                assert shown == pytest.approx(slope, rel=6e-3, abs=1e-8, nan_ok=True), spec.name
                checked += 1
    assert checked > 50


def test_the_rule_in_force_is_shown_and_sees_only_real_gradients():
    x = np.array([-1.0, 2.0, 3.0])
    weights = np.array([4.0, -5.0, 6.0])
    debugger = recorded(lambda x: (gl.ops.relu(x, name="y") * weights).sum(), x=x)
    assert arithmetic(debugger, [0]) == ["4 × 0 = 0"]
    debugger.rules.use("Relu", "guided")
    assert arithmetic(debugger, [1]) == ["−5 → guided → 0"]
    debugger.rules.use("Relu", "zero")
    assert arithmetic(debugger, [1]) == ["−5 → zero → nothing"]

    @debugger.rules.register("Relu")
    def centred(op, grad):
        return grad * (op.x - op.x.max())

    assert arithmetic(debugger, [0]) == ["4 × −4 = −16"]
    seen = []

    @debugger.rules.register("Relu")
    def watched(op, grad):
        seen.append(grad.tolist())
        return grad * 2

    assert arithmetic(debugger, [2]) == ["6 → watched → 12"]
    assert seen == [weights.tolist()]


def test_a_factor_that_the_recording_does_not_bear_out_is_not_shown():
    debugger = recorded(lambda x: gl.ops.sqrt(gl.ops.relu(x, name="y")).sum(), x=-np.ones(2))
    assert arithmetic(debugger, [0]) == ["inf → default → 0"]  # inf × 0 would be NaN
    debugger = recorded(lambda x: gl.ops.relu(x, name="y").sum(), x=np.ones(2))
    gain = [2.0]

    @debugger.rules.register("Relu")
    def scaled(op, grad):
        return grad * gain[0]

    assert arithmetic(debugger, [0]) == ["1 × 2 = 2"]
    gain[0] = 7.0
    assert arithmetic(debugger, [0]) == ["1 → scaled → 2"]


def test_the_arithmetic_waits_for_its_step_and_for_an_elementwise_op():
    debugger = recorded(lambda x: gl.ops.softmax(gl.ops.exp(x, name="y"), name="p")[0], x=[0.0, 1])
    assert "not elementwise" in arithmetic(debugger, [0], "p")[0]
    assert arithmetic(debugger, [0], "x") == []
    debugger.seek(len(debugger.steps) - 1)
    assert "once this node's backward step is done" in arithmetic(debugger, [0])[0]


def test_in_a_loop_the_arithmetic_is_that_of_the_iteration_shown():
    def twice(x):
        def body(i, v):
            return i + 1, gl.ops.square(v, name="y")

        return gl.ops.while_loop(lambda i, v: i < 2, body, (0, x))[1].sum()

    debugger = recorded(twice, x=np.array([1.0, 3.0]))
    (name,) = [op.name for op in debugger.graph.operations if op.type == "Square"]
    found = []
    for position, step in enumerate(debugger.steps, 1):
        if step.operation.name == name:
            debugger.seek(position)
            found += arithmetic(debugger, [1], name)
    assert found[2:] == ["1 × 18 = 18", "18 × 6 = 108"]


def test_a_swap_frees_the_gradient_that_was_shown():
    debugger = recorded(lambda x: gl.ops.tanh(x).sum(), x=np.ones(3))
    requests = TensorRequests(debugger)
    requests.outline(query(debugger, "x"))
    old = weakref.ref(debugger.recording().gradients[debugger.graph["x"]])
    debugger.rules.use("Tanh", "straight_through")
    assert debugger.grad("x").tolist() == [1, 1, 1]
    gc.collect()
    assert old() is None


def compared(debugger, before, question, node="x", **details):
    return ask(debugger, node, question, before, **details)


def readings(debugger, before, index, node="x"):
    found = compared(debugger, before, "element", node, index=index)[0]["readings"]
    return {reading["caption"]: reading["text"] for reading in found}


def test_before_and_after_share_a_scale_and_the_difference_has_its_own(backend):
    weights = np.array([4.0, -1.0, 2.0])
    debugger = recorded(
        lambda x: (gl.ops.relu(x, name="y") * weights).sum(), backend, x=np.array([-1.0, 2, 3])
    )
    before = debugger.recording()
    debugger.rules.use("Relu", "straight_through")
    view = {"ranges": [[0, 3]], "axes": [None, None, 0, None], "block": [1, 1], "image": False}
    for scale in ("whole", "view"):
        parts, buffers = compared(debugger, before, "tile", **view, scale=scale, numbers=True)
        assert {part["of"]: part["texts"] for part in parts} == {
            "before": ["0", "−1", "2"],
            "after": ["4", "−1", "2"],
            "difference": ["4", "0", "0"],
        }
        levels = [np.frombuffer(buffer, np.int8).tolist() for buffer in buffers]
        assert levels == [[0, -31, 62], [125, -31, 62], [125, 0, 0]]
    old, new = compared(debugger, before, "element", "y", index=[0])[0]["lines"]
    assert [old[0]["text"], old[-1]["text"]] == ["before", "0"]
    assert [new[0]["text"], new[-1]["text"]] == ["after", "4"]


def test_a_difference_invents_no_nan_and_no_overflow():
    weights = np.array([np.inf, np.nan, 60_000], np.float16)
    debugger = recorded(lambda x: (gl.ops.relu(x) * weights).sum(), x=np.ones(3, np.float16))
    before = debugger.recording()
    debugger.rules.use("Relu", "reversed")
    differences = [readings(debugger, before, [i])["difference"] for i in range(3)]
    assert differences == ["−inf", "0", "−120000"]
    debugger.rules.use("Relu", "straight_through")
    assert readings(debugger, before, [0]) == {"before": "inf", "after": "inf", "difference": "0"}


def test_a_side_with_no_gradient_counts_as_zero_but_one_that_failed_does_not():
    debugger = recorded(lambda x: gl.ops.relu(x) * 3.0, x=2.0)
    default = debugger.recording()
    debugger.rules.use("Relu", "zero")
    assert readings(debugger, default, []) == {"before": "3", "difference": "−3"}
    stopped = debugger.recording()
    debugger.rules.register("Relu", lambda op, grad: 1 / 0, name="broken")
    failed = debugger.recording()
    assert readings(debugger, default, []) == {"before": "3"}
    debugger.rules.use("Relu", "default")
    assert readings(debugger, stopped, []) == {"after": "3", "difference": "3"}
    assert readings(debugger, failed, []) == {"after": "3"}
    debugger.feed({"x": 5.0})
    with pytest.raises(gl.GraphlabError, match="nothing to compare"):
        readings(debugger, default, [])


def test_a_comparison_is_of_the_sums_so_far():
    debugger = recorded(lambda x: (gl.ops.relu(x) + gl.ops.abs(x)).sum(), x=np.ones(2))
    before = debugger.recording()
    debugger.rules.use("Abs", "reversed")
    assert readings(debugger, before, [1]) == {"before": "2", "after": "0", "difference": "−2"}
    debugger.step_back()
    assert readings(debugger, before, [1]) == {"before": "1", "after": "−1", "difference": "−2"}
