"""Stepping, breakpoints, feeds, swaps and failures."""

import gc
import math
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlab as gl
from graphlab.debug.as_debugger import as_debugger


def polynomial(w, x):
    z = w * x
    h = gl.ops.relu(z)
    square = h * h
    return square + z


@pytest.fixture(params=[2**28, 0], ids=["kept", "recomputed"])
def debugger(request):
    """z = h = 6, and the loss is 42."""
    return gl.Debugger(gl.trace(polynomial, 2.0, 3.0), memory_budget=request.param)


@pytest.fixture
def graph():
    return gl.Graph()


def state(debugger):
    names = [operation.name for operation in debugger.graph.operations]
    return debugger.position, [(debugger.value(name), debugger.grad(name)) for name in names]


class TestSteps:
    def test_it_opens_at_the_last_step(self, debugger):
        assert (debugger.position, debugger.phase, debugger.error) == (8, "backward", None)
        assert [debugger.value("polynomial"), debugger.grad("w"), debugger.grad("x")] == [
            42,
            39,
            26,
        ]

    def test_forward_then_backward(self, debugger):
        order = ["z", "h", "square", "polynomial"]
        steps = debugger.steps
        assert [step.operation.name for step in steps] == order + order[::-1]
        assert [step.phase for step in steps] == ["forward"] * 4 + ["backward"] * 4
        assert [step.upstream for step in steps] == [None] * 4 + [1, 1, 12, 13]
        sent = [(1, 1), (6, 6), (12,), (39, 26)]
        assert [step.contributions for step in steps] == [()] * 4 + sent
        assert [step.rule and step.rule.name for step in steps] == [None] * 4 + ["default"] * 4
        assert {step.iteration for step in steps} == {()}

    def test_values_and_partial_sums_are_as_of_the_position(self, debugger):
        for position, phase, h, dz, dw in [
            (6, "backward", 6, 1, None),
            (0, "forward", None, None, None),
            (7, "backward", 6, 13, None),
            (1, "forward", None, None, None),
            (5, "backward", 6, 1, None),
            (2, "forward", 6, None, None),
            (4, "forward", 6, None, None),
            (8, "backward", 6, 13, 39),
        ]:
            debugger.seek(position)
            assert (debugger.phase, debugger.value("w"), debugger.value("h")) == (phase, 2, h)
            assert (debugger.grad("z"), debugger.grad("w")) == (dz, dw)
            assert debugger.grad("polynomial") == (1 if position > 4 else None)

    def test_step_and_step_back_stop_at_the_ends(self, debugger):
        assert debugger.step() is None
        assert [debugger.step_back() for _ in range(9)] == [*debugger.steps[::-1], None]
        assert debugger.position == 0
        assert [debugger.step() for _ in range(9)] == [*debugger.steps, None]
        assert debugger.position == 8

    @pytest.mark.parametrize("position", [-1, 9])
    def test_a_position_out_of_range(self, debugger, position):
        with pytest.raises(gl.GraphError, match="from 0 to 8"):
            debugger.seek(position)

    def test_several_outputs(self, graph):
        x = graph.variable("x", [1.0, 2.0])
        step = gl.Debugger(graph, np.split(x, 2)[1] * 3).steps[-1]
        assert step.upstream[0] is None
        assert_array_equal(step.upstream[1], [3])
        assert_array_equal(step.contributions, [[0, 3]])

    def test_results_and_feeds_do_not_alias_the_recording(self, graph):
        x, fed = graph.placeholder("x", "float64", (2,)), np.ones(2)
        debugger = gl.Debugger(graph, gl.ops.add(x, x, name="y"), {x: fed})
        step = debugger.steps[-1]
        for array in (fed, debugger.value(x), debugger.grad(x), step.upstream, *step.contributions):
            array[:] = 9
        assert_array_equal([debugger.value(x), debugger.grad(x)], [[1, 1], [2, 2]])
        assert_array_equal([step.upstream, *step.contributions], np.ones((3, 2)))

    def test_a_long_chain(self, graph):
        x = y = graph.variable("x", 1.0)
        for _ in range(5000):
            y = y * 1.001
        debugger = gl.Debugger(graph, y)
        assert debugger.position == 10000
        assert_allclose(debugger.grad(x), 1.001**5000, rtol=1e-11)


class TestWhatIsShown:
    def test_the_loss_is_the_first_output_and_is_seeded_with_ones(self):
        debugger = gl.Debugger(gl.trace(lambda x: (x * x, -x), np.array([1.0, 2.0])))
        assert_array_equal(debugger.grad("x"), [2, 4])
        assert_array_equal(debugger.value(debugger.graph.outputs[1]), [-1, -2])
        assert_array_equal(gl.Debugger(debugger.graph, debugger.graph.outputs[1]).grad("x"), -1)

    def test_a_loss_that_is_ambiguous_or_no_float(self, graph):
        x = graph.variable("x", 1.0)
        gl.ops.sin(x, name="a"), gl.ops.greater(x, 0, name="b")
        with pytest.raises(gl.GraphError, match=r"'a'\? 'b'\?"):
            gl.Debugger(graph)
        with pytest.raises(gl.DTypeError, match="'b' is bool"):
            gl.Debugger(graph, "b")

    def test_wrt_is_the_variables_and_float_inputs_unless_given(self, graph):
        w, c = graph.variable("w", 2.0), graph.constant(3.0)
        x, k = graph.placeholder("x", value=5.0), graph.placeholder("k", value=7)
        y = w * c * x * k
        debugger = gl.Debugger(graph, y)
        assert [debugger.grad(t) for t in (w, c, x, k)] == [105, None, 42, None]
        debugger = gl.Debugger(graph, y, wrt=[c, "x"])
        assert [debugger.grad(t) for t in (w, c, x)] == [None, 70, 42]
        with pytest.raises(gl.DTypeError, match="'k'"):
            gl.Debugger(graph, y, wrt="k")

    def test_gradient_nodes_are_left_out_unless_asked_for_or_needed(self, graph):
        x = graph.variable("x", 0.5)
        y = gl.ops.sin(x, name="y")
        (slope,) = gl.gradients(y, [x])
        debugger = gl.Debugger(graph)
        assert [step.operation.name for step in debugger.steps] == ["y", "y"]
        with pytest.raises(gl.GraphError, match=r"graph\.outputs"):
            debugger.value(slope)
        graph.outputs = [y, slope]
        assert_allclose(gl.Debugger(graph).value(slope), math.cos(0.5))
        assert_allclose(gl.Debugger(graph, slope * slope).grad(x), -math.sin(1.0))

    def test_an_input_that_the_loss_does_not_need_may_be_fed_later(self, graph):
        x, extra = graph.variable("x", 2.0), graph.placeholder("extra")
        y, side = x * x, x + extra
        debugger = gl.Debugger(graph, y)
        debugger.feed({extra: 5.0})
        assert (debugger.value(side), debugger.grad(x)) == (7, 4)

    def test_mistakes(self, debugger, graph):
        with pytest.raises(gl.GraphlabError, match="Did you mean 'square'"):
            debugger.value("sqare")
        with pytest.raises(gl.GraphError, match=r"gl\.trace"):
            gl.Debugger(polynomial)
        with pytest.raises(gl.FeedError, match="'batch'"):
            gl.Debugger(graph, -graph.placeholder("batch"))
        debugger.graph.close()
        with pytest.raises(gl.GraphClosedError):
            debugger.value("z")

    def test_each_backend(self, backend):
        debugger = gl.Debugger(gl.trace(polynomial, 2.0, np.array([3.0, -1.0])), backend=backend)
        debugger.rules.register("Relu", lambda op, grad: grad * 2)
        debugger.feed({"w": 1.0})
        assert debugger.grad("x").tolist() == [13, 1]
        assert float(debugger.grad("w")) == 38


class TestBreakpoints:
    def stops(self, debugger):
        debugger.seek(0)
        found = []
        while step := debugger.run():
            assert step is debugger.steps[debugger.position - 1]
            found.append(debugger.position)
        assert debugger.position == 8
        return found

    @pytest.mark.parametrize(
        ("where", "stops"),
        [
            ("Mul", [1, 3, 6, 8]),
            ("h", [2, 7]),
            ("h:0", [2, 7]),
            ("w", [8]),
            (lambda step: step.upstream == 12, [7]),
        ],
    )
    def test_run_stops_once_the_step_is_done(self, debugger, where, stops):
        debugger.break_on(where)
        assert self.stops(debugger) == stops

    def test_nodes_phases_and_clearing(self, debugger):
        debugger.break_on(debugger.graph["z"], "forward")
        debugger.break_on(debugger.graph.operation("h"), "backward")
        assert self.stops(debugger) == [1, 7]
        debugger.clear_breakpoints("z")
        assert self.stops(debugger) == [7]
        debugger.clear_breakpoints()
        assert self.stops(debugger) == []

    def test_a_condition_sees_the_debugger_as_of_its_step(self, debugger):
        debugger.break_on(lambda step: debugger.grad("z") == 1)
        assert self.stops(debugger) == [5, 6]

    def test_one_that_cannot_be_reached(self, debugger):
        with pytest.raises(gl.GraphlabError, match="Did you mean 'Relu'"):
            debugger.break_on("ReLU")
        with pytest.warns(gl.GraphlabWarning, match="no Tanh step"):
            debugger.break_on("Tanh")


class TestFeed:
    def test_feeds_add_up_and_keep_the_position(self, debugger):
        debugger.seek(7)
        debugger.feed({"x": 1.0})
        debugger.feed({debugger.graph["w"]: 4})
        assert (debugger.position, debugger.value("z"), debugger.grad("z")) == (7, 4, 9)

    def test_a_variable_keeps_its_stored_value(self, graph):
        w = graph.variable("w", 2.0)
        debugger = gl.Debugger(graph, w * w)
        debugger.feed({w: 5.0})
        assert (debugger.grad(w), gl.Session(graph).run(w)) == (10, 2)

    def test_a_fed_intermediate_is_cut_from_its_inputs(self, debugger):
        debugger.feed({"h": 10.0})
        assert debugger.position == len(debugger.steps)
        assert [debugger.value("polynomial"), debugger.grad("h"), debugger.grad("w")] == [
            106,
            20,
            3,
        ]

    def test_one_of_several_outputs(self, graph):
        x = graph.variable("x", [2.0, 3.0])
        a, b = np.split(x, 2)
        debugger = gl.Debugger(graph, a * b)
        debugger.feed({a: [5.0]})
        assert_array_equal(debugger.grad(x), [0, 5])
        assert_array_equal([debugger.value(a), debugger.grad(a)], [[5], [3]])

    def test_another_batch_size(self, graph):
        x = graph.placeholder("x", "float64", (None,), value=[1.0])
        debugger = gl.Debugger(graph, x * x.mean())
        debugger.feed({x: [1.0, 2.0, 6.0]})
        assert_array_equal(debugger.grad(x), [6, 6, 6])

    @pytest.mark.parametrize(
        ("feeds", "error"),
        [
            ({"w": 9.0, "x": [1.0, 2.0]}, gl.FeedError),
            ({"w": 9.0, "x": "text"}, gl.FeedError),
            ({"w": 9.0, "xx": 1.0}, gl.UnknownNameError),
            ({"w": 9.0, "x": -1.0}, gl.GuardError),
            ([9.0], gl.FeedError),
        ],
    )
    def test_a_refused_feed_changes_nothing(self, feeds, error):
        debugger = gl.Debugger(gl.trace(lambda w, x: w * x if x > 0 else w, 2.0, 3.0))
        before = state(debugger)
        with pytest.raises(error):
            debugger.feed(feeds)
        assert state(debugger) == before
        debugger.feed({"x": 4.0})
        assert debugger.grad("x") == 2


class TestTracingAgain:
    def test_a_broken_guard(self):
        def f(x, k):
            return np.tanh(x - 1) * k if x > 0 else np.tanh(x + 1) * x * k

        debugger = as_debugger(f, 1.0, k=2.0)
        debugger.rules.use("Tanh", "reversed")
        debugger.feed({"k": 5.0})
        debugger.feed({"x": -1.0})
        assert (debugger.position, debugger.grad("x")) == (len(debugger.steps), 5)
        debugger.feed({"x": 1.0})
        assert debugger.grad("x") == -5

    def test_another_count_or_shape(self):
        debugger = as_debugger(lambda p, n: sum(p["x"] ** i for i in range(n)), {"x": 2.0}, 2)
        debugger.feed({"n": 4})
        assert debugger.grad("p.x") == 1 + 4 + 12
        debugger.feed({"p.x": [1.0, 2.0]})
        assert_array_equal(debugger.grad("p.x"), [6, 17])

    def test_a_fed_intermediate_is_kept_only_if_the_new_path_has_it(self):
        def f(x):
            shared = x * 2
            if x > 0:
                return np.sin(x * 3) + shared
            return np.sin(x * 0) + shared

        debugger = as_debugger(f, 1.0)
        debugger.feed({"shared": 7.0, "mul": 1.0})
        with pytest.warns(gl.GraphlabWarning, match="'mul'.*dropped"):
            debugger.feed({"x": -1.0})
        assert debugger.value("f") == 7

    def test_a_scalar_stays_a_scalar(self):
        def f(x):
            first = x
            x += 1
            return first * x if x > 0 else first

        debugger = as_debugger(f, np.float64(1))
        debugger.feed({"x": -5})
        assert debugger.value(debugger.loss) == -5

    @pytest.mark.parametrize("feeds", [{"n": 2.5}, {"n": 9}, {"x": "text"}])
    def test_a_failure_changes_nothing(self, feeds):
        debugger = as_debugger(lambda x, n: x[:n].sum() * x[n], np.arange(3.0), 2)
        with pytest.raises(gl.GraphlabError):
            debugger.feed(feeds)
        assert_array_equal(debugger.grad("x"), [2, 2, 1])

    def test_other_things(self, debugger):
        assert as_debugger(debugger) is debugger
        assert as_debugger(debugger.graph, 1.0, x=2.0).grad("w") == 10
        assert as_debugger(debugger.graph["z"]).grad("w") == 3
        with pytest.raises(gl.FeedError, match="'w', 'x'"):
            as_debugger(debugger.graph, 1, 2, 3)
        with pytest.raises(gl.GraphError, match="not a list"):
            as_debugger([])


class TestSwaps:
    @pytest.fixture
    def counted(self, graph):
        """A debugger of left(a) + right(tanh(b)), and the calls made since it opened."""
        calls = Counter()

        def probe(name):
            return gl.define_op(
                name,
                lambda x: calls.update([name]) or x,
                inputs=("x",),
                gradient=lambda op, grad: calls.update([f"{name} rule"]) or grad,
            )

        a, b = graph.variable("a", 0.0), graph.variable("b", 0.0)
        right = probe("Right")(gl.ops.tanh(probe("Inner")(b), name="t"))
        debugger = gl.Debugger(graph, probe("Left")(a) + right)
        calls.clear()
        return debugger, calls

    def test_a_swap_repeats_only_the_rules_that_it_affects(self, counted):
        debugger, calls = counted
        debugger.rules.use("Tanh", "reversed")
        assert (debugger.grad("a"), debugger.grad("b")) == (1, -1)
        assert calls == {"Inner rule": 1}

    @pytest.mark.parametrize(
        ("name", "forward"), [("a", {"Left"}), ("b", {"Inner", "Right"}), ("t", {"Right"})]
    )
    def test_a_feed_repeats_only_the_ops_that_it_affects(self, counted, name, forward):
        debugger, calls = counted
        debugger.feed({name: 0.5})
        assert {call for call in calls if "rule" not in call} == forward

    def test_moving_computes_nothing(self, counted):
        debugger, calls = counted
        while debugger.step_back():
            state(debugger)
        assert not calls

    def test_a_swap_keeps_the_steps_and_the_position(self, debugger):
        before = debugger.steps
        debugger.seek(7)
        debugger.rules.use("Mul", "zero", at="square")
        assert [step.operation for step in debugger.steps] == [step.operation for step in before]
        assert (debugger.position, debugger.grad("h"), debugger.grad("z")) == (7, None, 1)
        assert (debugger.steps[5].rule.name, debugger.steps[5].contributions) == (
            "zero",
            (None,) * 2,
        )
        assert (debugger.steps[6].upstream, debugger.steps[6].contributions) == (None, (None,))
        assert before[6].contributions == (12,)
        debugger.rules.reset("Mul", at="square")
        assert debugger.grad("z") == 13

    def test_its_rules_are_its_own_and_inherit_live(self, debugger):
        shared = gl.GradientRegistry()
        first, second = (gl.Debugger(debugger.graph, rules=shared) for _ in range(2))
        first.rules.use("Relu", "zero")
        assert [d.grad("z") for d in (first, second, debugger)] == [1, 13, 13]
        shared.use("Relu", "reversed")
        gl.rules.use("Relu", "clipped")
        assert [d.grad("z") for d in (first, second, debugger)] == [1, -11, 2]

    def test_override_is_for_its_thread_only(self, debugger):
        with debugger.rules.override(Relu="zero"), ThreadPoolExecutor(1) as pool:
            assert (pool.submit(debugger.grad, "z").result(), debugger.grad("z")) == (13, 1)
        assert debugger.grad("z") == 13

    @pytest.mark.parametrize(
        ("choose", "message"),
        [
            (lambda rules: rules.use("Tanh", "zero"), "Tanh matches no node.*Add, Mul, Relu"),
            (lambda rules: rules.register("Tanh", lambda op, grad: grad), "Tanh matches no node"),
            (lambda rules: rules.use("Mul", "zero", at="sqare"), "Did you mean 'square'"),
            (lambda rules: rules.use("Relu", "zero", at="z"), "Relu matches no node"),
        ],
    )
    def test_a_choice_that_matches_no_node_warns(self, debugger, choose, message):
        with pytest.warns(gl.GraphlabWarning, match=message) as caught:
            choose(debugger.rules)
        assert caught[0].filename == __file__
        rules = gl.GradientRegistry()
        choose(rules)
        with pytest.warns(gl.GraphlabWarning, match=message):
            gl.Debugger(debugger.graph, rules=rules)

    def test_its_rules_do_not_keep_it_alive(self):
        debugger = gl.Debugger(gl.trace(polynomial, 2.0, 3.0))
        rules, reference = debugger.rules, weakref.ref(debugger)
        del debugger
        gc.collect()
        rules.use("Tanh", "zero")
        assert reference() is None


class TestFailures:
    def test_a_rule_that_fails_ends_the_recording_at_its_step(self, debugger):
        debugger.rules.register("Relu", lambda op, grad: 1 / 0)
        assert isinstance(debugger.error, gl.RuleError)
        assert isinstance(debugger.error.__cause__, ZeroDivisionError)
        assert [debugger.value("polynomial"), debugger.grad("h")] == [42, 12]
        assert debugger.steps[6].upstream == 12
        for ask in (
            lambda: debugger.grad("z"),
            lambda: debugger.grad("w"),
            lambda: debugger.steps[6].contributions,
            lambda: debugger.steps[7].upstream,
        ):
            with pytest.raises(gl.RuleError, match="'h'"):
                ask()
        debugger.seek(6)
        assert (debugger.grad("z"), debugger.grad("w")) == (1, None)
        debugger.rules.reset("Relu")
        debugger.run()
        assert (debugger.error, debugger.grad("w")) == (None, 39)

    def test_an_op_that_fails_ends_the_recording_at_its_step(self, graph):
        x, i = graph.variable("x", [1.0, 2.0]), graph.placeholder("i", value=5)
        early = x * x
        picked = gl.ops.getitem(early, i, name="picked")
        debugger = gl.Debugger(graph, -picked)
        assert isinstance(debugger.error, gl.IndexRangeError)
        assert_array_equal(debugger.value(early), [1, 4])
        for ask, tensor in [(debugger.value, picked), (debugger.grad, x)]:
            with pytest.raises(gl.IndexRangeError, match="'picked'"):
                ask(tensor)
        debugger.feed({i: 1})
        assert debugger.error is None
        assert_array_equal(debugger.grad(x), [0, -4])
        debugger.feed({i: 2})
        with pytest.raises(gl.IndexRangeError):
            debugger.value(picked)

    def test_nan_is_a_value_and_no_failure(self):
        debugger = gl.Debugger(gl.trace(np.sqrt, np.array([-1.0, 0.0])))
        assert debugger.error is None
        assert_array_equal(debugger.grad(debugger.graph.inputs[0]), [np.nan, np.inf])


def test_an_operation_stands_for_its_output():
    debugger = gl.Debugger(gl.trace(lambda x: np.sin(x * x), 2.0))
    square = debugger.steps[0].operation
    assert (debugger.value(square), debugger.grad(square)) == (4, np.cos(4.0))
    debugger.break_on(square)
    debugger.clear_breakpoints(square)
    debugger.seek(0)
    assert debugger.run() is None


@pytest.mark.parametrize(
    "use",
    [
        lambda graph: gl.Debugger(graph, max_steps=None),
        lambda graph: gl.Debugger(graph, wrt=3),
        lambda graph: gl.Debugger(graph).seek(0.5),
        lambda graph: gl.Debugger(graph).value("x", iteration="last"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_refused(use):
    with pytest.raises(gl.GraphError):
        use(gl.trace(np.sin, 2.0))


def test_breaking_on_the_numbers():
    def loss(x):
        scores = np.where(x > 0, x, -np.inf)  # a mask, which is no trouble
        root = np.sqrt(gl.ops.softmax(scores))
        return 8 * root.sum()

    debugger = gl.Debugger(gl.trace(loss, np.array([1.0, 1, 1, 1, -1])))
    starts = [(s.phase, s.operation.type) for s in debugger.steps if s.starts_non_finite]
    assert starts == [("backward", "Sqrt"), ("backward", "Softmax")]
    debugger.seek(0)
    debugger.break_on(lambda step: step.sent_norm > 10)
    assert debugger.run().sent_norm == pytest.approx(8 * 5**0.5)
    debugger = gl.Debugger(gl.trace(lambda x: np.log(x) * 2, 0.0))
    assert [step.starts_non_finite for step in debugger.steps] == [True, False, False, True]
