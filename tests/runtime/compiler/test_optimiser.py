"""An optimised run gives what the plain executor gives: the same bits, or the same error."""

import gc
import itertools
import random
import re
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from graphlab.core.spec import built_in
from graphlab.core.tensor_type import TensorType
from graphlab.runtime import fetch_plan as plan
from graphlab.runtime.compiler import codegen, program
from tests.ops.test_samples import CASES, needs
from tests.support.checks import Built, host

ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 6e4, 1e-7]
SHAPES = [(3, 3), (3, 3), (3,), (3, 1), (1, 3), (), (2, 3, 3)]


@pytest.fixture(autouse=True)
def treat_small_graphs_as_large(monkeypatch):
    monkeypatch.setattr(program, "SMALLEST_REUSED", 1)
    monkeypatch.setattr(codegen, "LINES_PER_PIECE", 7)


def bits(array):
    """Which NaN it is may depend on the order of the operands in a register."""
    array = host(array)
    plain = (
        np.where(np.isnan(array), array.dtype.type(np.nan), array)
        if array.dtype.kind == "f"
        else array
    )
    return array.dtype, array.shape, plain.tobytes()


def outcome(runner, fetches, feeds):
    try:
        results = runner.run(fetches, feeds)
    except gl.GraphlabError as error:
        return type(error), str(error)
    arrays = [r for r in results if isinstance(r, np.ndarray)]
    for a, b in itertools.chain(
        itertools.combinations(arrays, 2), itertools.product(arrays, feeds.values())
    ):
        assert not np.shares_memory(a, b)
    found = [None if result is None else (type(result), bits(result)) for result in results]
    for array in arrays:
        array[...] = 1  # which no later run may notice
    return found


def assert_optimised_alike(graph, fetches, all_feeds, backend="numpy"):
    plain, fast = gl.Session(graph, backend, optimize=False), gl.Session(graph, backend)
    for feeds in all_feeds:
        before = [bits(value) for value in feeds.values()]
        expected = outcome(plain, fetches, feeds)
        for _ in range(2):
            assert outcome(fast, fetches, feeds) == expected
        assert [bits(value) for value in feeds.values()] == before


def draw(rng, dtype, shape):
    numbers = [rng.choice(ODD) if rng.random() < 0.04 else rng.uniform(-2, 2) for _ in range(18)]
    array = np.resize(np.array(numbers, dtype), shape)
    return np.asarray(array, order=rng.choice("CCF"))


def in_place_double(x):
    x *= 2
    return x


def grow(rng, pool, depth, double):
    """A new tensor, from some of the pool."""
    a, b, c = (rng.choice(pool[-6:] if rng.random() < 0.7 else pool) for _ in range(3))
    number = rng.choice([2, 0.1, -1.5, 0.0, 1e5, 1e300, True, np.float32(3)])
    graph = a.graph

    def several(*more):
        inner = [*pool, *more]
        for _ in range(rng.randrange(1, 4)):
            inner.append(grow(rng, inner, depth - 1, double))
        return ops.cast(inner[-1], a.dtype)

    def loop():
        state, trips = rng.getstate(), rng.randrange(4)

        def body(i, x):
            rng.setstate(state)  # the body may be built several times
            return i + 1, several(x) + x

        return ops.while_loop(lambda i, x: (i < trips) & ~(ops.sum(x) > 9), body, (0, a))[1]

    def after():
        with graph.control_dependencies([b]):
            return a * graph.constant(2.0)

    choices = [
        *[lambda: rng.choice([ops.add, ops.subtract, ops.multiply, ops.divide])(a, b)] * 5,
        *[lambda: rng.choice([ops.add, ops.multiply, ops.power, ops.maximum])(a, number)] * 2,
        *[lambda: rng.choice([ops.tanh, ops.exp, ops.log, ops.sqrt, ops.negative, ops.relu])(a)]
        * 4,
        lambda: number - a,
        lambda: ops.where(a > number, b, c),
        lambda: ops.logical_and(a, 1e-60) * b,
        lambda: rng.choice([ops.transpose, ops.flip, ops.identity, ops.stop_gradient])(a),
        lambda: ops.swapaxes(ops.broadcast_to(a, (2, 3, 3)), 1, 2),
        lambda: ops.reshape_like(ops.reshape(a, -1), a),
        lambda: ops.sum(a, rng.choice([None, 0]), keepdims=rng.random() < 0.5),
        lambda: ops.mean(a),
        lambda: ops.sum_like(a, b),
        lambda: a @ b,
        lambda: a[..., ::-1],
        lambda: ops.split(a, 3, -1)[rng.randrange(3)],
        lambda: ops.ravel(a)[ops.cast(ops.sum(b) > 1, int) * 5],  # may be out of range
        lambda: ops.cast(a, rng.choice(["float16", "float32", "float64"])),
        lambda: a * ops.exp(graph.constant(draw(rng, "float32", (3,))) * 2),
        lambda: double(a),
        after,
        *[lambda: ops.cond(ops.sum(b) > 0, several, several), loop] * 2 * (depth > 0),
    ]
    try:
        return rng.choice(choices)()
    except (gl.ShapeError, gl.DTypeError):
        return a + 1


def random_graph(seed):
    rng, graph = random.Random(seed), gl.Graph()
    double = gl.define_op(
        "Double", in_place_double, inputs="x", infer=lambda x: x, gradient=lambda op, g: 2 * g
    )
    dtypes = rng.choice([["float32"], ["float64"], ["float16"], ["float16", "float32", "float64"]])
    shapes = {}
    for name in "abc":
        shape = rng.choice(SHAPES)
        declared = rng.choice([shape, shape, (None,) * len(shape), None]) if seed % 2 else shape
        shapes[graph.placeholder(name, rng.choice(dtypes), declared)] = shape
    xs = [*shapes, graph.variable("w", draw(rng, dtypes[0], (3, 3)))]
    pool = list(xs)
    for _ in range(rng.randrange(3, 14)):
        pool.append(grow(rng, pool, 2 if seed % 3 == 0 else 0, double))
    if rng.random() < 0.2:  # may be dead
        pool.append(ops.switch(pool[-1], ops.sum(xs[0]) > 0)[1] * 2)
    fetches = [pool[-1], *rng.choices(pool, k=2), *gl.gradients(pool[-1], xs)]
    if seed % 4 == 0 and fetches[3] is not None:
        fetches += gl.gradients(fetches[3], xs)
    if rng.random() < 0.3:
        fed = rng.choice([y for op in graph.operations for y in op.outputs if not op.home.depth])
        if fed.dtype.kind == "f" and fed.shape is not None and None not in fed.shape:
            shapes[fed] = fed.shape

    def feeds(odd_sizes):
        return {
            x: draw(rng, x.dtype, shape if x.shape == shape or not odd_sizes else (2,) * len(shape))
            for x, shape in shapes.items()
        }

    return graph, fetches, [feeds(False), feeds(False), feeds(True)]


@pytest.mark.parametrize(
    "seeds",
    [range(100), pytest.param(range(100, 2000), marks=pytest.mark.slow)],
    ids=str,
)
def test_random_graphs(seeds, monkeypatch):
    for seed in seeds:
        print("seed", seed)
        monkeypatch.setattr(plan, "SHAPES_PER_PLAN", 0 if seed % 5 == 0 else 4)
        assert_optimised_alike(*random_graph(seed))


def test_random_graphs_on_each_backend(backend):
    for seed in range(5000, 5015):
        assert_optimised_alike(*random_graph(seed), backend)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on empty axes
@pytest.mark.parametrize(
    ("dtype", "shapes"),
    [("float32", "known"), pytest.param("float64", "unknown sizes", marks=pytest.mark.slow)],
)
def test_every_op_and_its_rule(dtype, shapes):
    for case in CASES:
        print(case.id)
        built = Built(case, case.arrays(dtype), "known" if needs(case) == "sizes" else shapes)
        floats = [x for x in built.xs if x.dtype.kind == "f"]
        grads = gl.gradients(built.ys[0], floats) if built.ys[0].dtype.kind == "f" else []
        assert_optimised_alike(built.graph, built.ys + grads, [built.feeds()])


def test_writing_over_an_array_does_not_change_the_order_of_a_sum():
    graph, rng = gl.Graph(), np.random.default_rng(0)
    a, b = (graph.placeholder(name, "float32", (300, 300)) for name in "ab")
    feeds = {a: rng.random((300, 300), "float32").T, b: rng.random((300, 300), "float32")}
    assert_optimised_alike(graph, [ops.sum(ops.exp(a) + b, 0), ops.exp(a)], [feeds])


def test_an_array_is_not_written_over_while_a_view_or_a_loop_needs_it():
    graph = gl.Graph()
    x = graph.placeholder("x", float, (2, 2))
    viewed, shared = ops.exp(x), ops.sin(x)
    view = viewed.T
    _, y = ops.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y + shared * 2), (0, x))
    assert_optimised_alike(graph, [view + viewed * 2, y], [{x: np.eye(2)}])


def test_parts_are_results_of_their_own(backend):
    graph = gl.Graph()
    x, ids = graph.placeholder("x", float, (None, 2)), graph.placeholder("ids", int, (None,))
    parts = ops.dynamic_partition(x, ids, 3)
    all_feeds = [{x: np.ones((n, 2)).cumsum(0), ids: np.arange(n) % 4} for n in (3, 0, 2, 5, 1, 3)]
    assert_optimised_alike(graph, [*parts, parts[0], parts[1] * 2], all_feeds, backend)


def test_a_node_with_only_control_inputs_dies_with_its_branch():
    graph = gl.Graph()
    taken = graph.placeholder("taken", bool, ())
    with graph.control_dependencies([ops.identity(ops.switch(1.0, taken)[1])]):
        done = graph.add_operation(built_in["NoOp"], [], {}, [TensorType(np.dtype(bool), ())], None)
    assert_optimised_alike(graph, [done], [{taken: np.array(way)} for way in (True, False)])


def test_names_never_become_code(monkeypatch):
    texts, graph = [], gl.Graph()
    x = graph.placeholder("x'); 1/0 #\n", float, ())
    y, runner = ops.exp(x, name='"""\nraise SystemExit'), gl.Session(graph)

    def watched(text, *rest):
        texts.append(text)
        return compile(text, *rest)

    monkeypatch.setattr(codegen, "compile", watched, raising=False)
    assert [runner.run(y, {x: 0}) for _ in range(3)] == [1, 1, 1]
    assert set(re.findall("[A-Za-z]+", *texts)) <= {"def", "piece", "s", "f", "None"}


def test_a_node_that_is_only_asked_for_its_shape_still_fails():
    graph = gl.Graph()
    x, i = graph.placeholder("x", float, (2, 3)), graph.placeholder("i", int, ())
    y, runner = ops.broadcast_like(1.0, ops.getitem(x, i, name="row")), gl.Session(graph)
    for _ in range(3):
        with pytest.raises(gl.ShapeError, match=r"'row', made at test_optimiser.py:\d+"):
            runner.run(y, {x: np.ones((2, 3)), i: 2})


def test_a_guard_is_checked_in_every_run():
    graph = gl.trace(lambda x: x * 2 if (x + 1).sum() > 0 else x, np.ones(2))
    runner = gl.Session(graph)
    for _ in range(3):
        assert runner.run(graph.outputs[0], {"x": [1, 2]}).tolist() == [2, 4]
        with pytest.raises(gl.GuardError):
            runner.run(graph.outputs[0], {"x": [-5, 0]})


def test_a_users_op_is_never_folded_or_pruned():
    calls, graph = [], gl.Graph()
    note = gl.define_op("Note", lambda x: (calls.append(1), x)[1], inputs="x", infer=lambda x: x)
    y, runner = ops.broadcast_like(1.0, note(graph.constant([1.0]))), gl.Session(graph)
    for _ in range(4):
        runner.run(y)
    assert len(calls) == 4


@pytest.mark.parametrize("problem", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("failing_run", [0, 1, 2])
def test_a_session_outlives_an_interrupt_and_a_lack_of_memory(monkeypatch, problem, failing_run):
    graph, exp, fails = gl.Graph(), np.exp, False
    x = graph.placeholder("x", float, (2,))
    _, y = ops.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, ops.exp(y, name="e")), (0, x))

    def unreliable(*args, **kwargs):
        if fails:
            raise problem
        return exp(*args, **kwargs)

    monkeypatch.setattr(np, "exp", unreliable)
    runner = gl.Session(graph)
    for run in range(4):
        if fails := run == failing_run:
            kind, words = (
                (gl.OpError, "'e'.*MemoryError") if problem is MemoryError else (problem, None)
            )
            with pytest.raises(kind, match=words):
                runner.run(y, {x: [0, 1]})
        else:
            assert runner.run(y, {x: [0, 1]}).tolist() == exp(exp([0, 1])).tolist()
    graph.close()  # it would wait for a run that had not ended


def test_threads_share_an_optimised_run():
    graph = gl.Graph()
    x, n = graph.placeholder("x", float, (5000,)), graph.placeholder("n", int, ())
    _, y = ops.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, (y + 1) * 2 - 2), (0, x))
    fetches, runner = [y, *gl.gradients(y, x)], gl.Session(graph)

    def run(k):
        return runner.run(fetches, {x: np.full(5000, k), n: k % 7})

    with ThreadPoolExecutor(4) as pool:
        for k, (value, slope) in enumerate(pool.map(run, range(100))):
            assert (value == k * 2 ** (k % 7)).all() and (slope == 2 ** (k % 7)).all()


def test_a_chain_of_large_arrays_takes_the_memory_of_one():
    graph, fed = gl.Graph(), np.ones(100_000)
    y = x = graph.placeholder("x", float, (None,))
    for _ in range(10):
        y = ops.tanh(y * 2) + 1
    runner = gl.Session(graph)
    for _ in range(2):
        runner.run(y, {x: fed})
    tracemalloc.start()
    runner.run(y, {x: fed})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * fed.nbytes


def test_closing_the_graph_frees_the_values_that_a_session_holds():
    graph = gl.Graph()
    w, runner = graph.variable("w", np.ones(3)), gl.Session(graph)
    y, stored = w * 2, weakref.ref(graph.stored[w])
    for _ in range(2):
        runner.run(y)
    graph.close()
    gc.collect()
    assert stored() is None
