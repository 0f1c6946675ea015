"""Registering rules, and which one is in force."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphlab as gl


def times(factor):
    return lambda op, grad: grad * factor


def add_rules(rules, *factors):
    for factor in factors:
        rules.register("Relu", times(factor), name=f"x{factor}", activate=False)


@pytest.fixture
def slopes(graph, differentiate):
    """What the rules make of three ReLUs in nested scopes."""
    xs = [graph.variable(name, 1.0) for name in "abc"]
    total = gl.ops.relu(xs[0], name="layer2")
    with graph.scope("layer"):
        total = total + gl.ops.relu(xs[1], name="h")
        with graph.scope("inner"):
            total = total + gl.ops.relu(xs[2], name="h")
    return lambda rules: differentiate(total, xs, rules)


def test_a_rule_is_named_after_its_function_and_put_in_force(rules, slopes):
    @rules.register("Relu")
    def doubled(op, grad):
        return 2 * grad

    assert doubled(None, 4) == 8
    assert rules.active("Relu").name == "doubled"
    assert "return 2 * grad" in rules.active("Relu").source
    assert not rules.active("Relu").surrogate
    assert {"default", "doubled", "guided"} <= set(rules.names("Relu"))
    assert "doubled" not in gl.rules.names("Relu")
    assert slopes(rules) == [2, 2, 2]
    assert slopes(None) == [1, 1, 1]


def test_the_latest_choice_is_in_force(rules, slopes):
    rules.register("Relu", times(2), name="two")
    rules.register("Relu", times(3), name="three", surrogate=True)
    assert rules.active("Relu").surrogate
    add_rules(rules, 4)
    assert slopes(rules) == [3, 3, 3]
    for name, slope in [("two", 2), ("x4", 4), ("default", 1), ("three", 3)]:
        rules.use("Relu", name)
        assert slopes(rules) == [slope] * 3
    rules.reset("Relu")
    assert (rules.active("Relu").name, slopes(rules)) == ("default", [1, 1, 1])
    assert "three" in rules.names("Relu")


def test_the_same_name_again_replaces_the_rule_wherever_it_is_chosen(rules, slopes):
    add_rules(rules, 2)
    rules.use("Relu", "x2", at="layer")
    rules.register("Relu", times(5), name="x2", activate=False)
    assert rules.names("Relu").count("x2") == 1
    assert slopes(rules) == [1, 5, 5]


def test_node_beats_innermost_scope_beats_type(graph, rules, slopes):
    add_rules(rules, 2, 3, 4, 5)
    rules.use("Relu", "x5", at=graph["layer/inner/h"])
    rules.use("Relu", "x4", at="layer/inner/")
    rules.use("Relu", "x3", at="layer")
    rules.use("Relu", "x2")
    assert slopes(rules) == [2, 3, 5]
    assert rules.active("Relu", at=graph.operation("layer/h")).name == "x3"
    for at, expected in [("layer/inner/h", 4), ("layer/inner", 3), ("layer", 2), (None, 1)]:
        rules.reset("Relu", at=at)
        assert slopes(rules)[2] == expected


def test_inheritance_is_live_and_the_nearest_registry_decides(rules, slopes):
    child = gl.GradientRegistry(rules)
    add_rules(gl.rules, 2, 3, 4)
    gl.rules.use("Relu", "x2", at="layer/h")
    assert slopes(child) == [1, 2, 1]
    child.use("Relu", "x3", at="layer/inner")
    assert slopes(child) == [1, 2, 3]
    rules.use("Relu", "x4")
    assert slopes(child) == [4, 4, 3]
    child.use("Relu", "default")
    assert slopes(child) == [1, 1, 3]
    child.reset()
    assert slopes(child) == [4, 4, 4]
    assert slopes(None) == [1, 2, 1]


def test_a_parents_choice_means_the_parents_rule(rules, slopes):
    gl.rules.register("Relu", times(2), name="mine")
    rules.register("Relu", times(3), name="mine", activate=False)
    assert slopes(rules) == [2, 2, 2]


def test_a_raw_rule_wins_over_a_typed_one_until_use_says_otherwise(rules, slopes):
    rules.register("Relu", times(2), name="early")
    rules.register_raw("Relu", lambda op, grads: [3 * grads[0]], name="raw")
    with pytest.warns(gl.GraphlabWarning, match="'raw'.*stays in force") as caught:
        rules.register("Relu", times(4), name="typed")
    assert caught[0].filename == __file__
    assert slopes(rules) == [3, 3, 3]
    child = gl.GradientRegistry(rules)
    child.register("Relu", times(5), name="nearer")
    assert slopes(child) == [5, 5, 5]
    rules.use("Relu", "typed")
    assert slopes(rules) == [4, 4, 4]


def test_override_nests_and_ends_with_its_block(rules, slopes):
    add_rules(rules, 2, 3)
    with rules.override(Relu="x2"):
        with pytest.raises(KeyError), rules.override(Relu="x3"):
            assert slopes(gl.GradientRegistry(rules)) == [3, 3, 3]
            raise KeyError
        assert slopes(rules) == [2, 2, 2]
    assert slopes(rules) == [1, 1, 1]


def test_a_choice_inside_override_is_the_latest(rules):
    with rules.override(Relu="zero"):
        rules.use("Relu", "guided")
        assert rules.active("Relu").name == "guided"
    assert rules.active("Relu").name == "guided"


def test_override_is_for_its_thread_only(rules, slopes):
    add_rules(rules, 2, 3)
    barrier = threading.Barrier(3, timeout=30)

    def work(choices):
        with rules.override(**choices):
            barrier.wait()
            found = slopes(rules)
            barrier.wait()
        return found[0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [{"Relu": "x2"}, {}, {"Relu": "x3"}])) == [2, 1, 3]


def test_no_registration_is_lost_between_threads(rules):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda factor: add_rules(rules, factor), range(200)))
    assert {f"x{factor}" for factor in range(200)} <= set(rules.names("Relu"))


@pytest.mark.parametrize(
    ("mistake", "suggestion"),
    [
        (lambda rules: rules.register("ReLU"), "'Relu'"),
        (lambda rules: rules.register_raw("sigmod"), "'Sigmoid'"),
        (lambda rules: rules.use("relu", "guided"), "'Relu'"),
        (lambda rules: rules.use("Relu", "guidd"), "'guided'"),
        (lambda rules: rules.names("Matmul"), "'MatMul'"),
        (lambda rules: rules.active("Tan_h"), "'Tanh'"),
        (lambda rules: rules.reset("Rleu"), "'Relu'"),
        (lambda rules: rules.override(Round="straight").__enter__(), "'straight_through'"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(rules, mistake, suggestion):
    with pytest.raises(gl.GraphlabError, match=f"Did you mean.*{suggestion}"):
        mistake(rules)


class NeedsMore:
    def __init__(self, op, more):
        pass


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda rules: rules.register("Relu", times(1), name="default"), "built-in"),
        (lambda rules: rules.register(times(1)), "Name the op type"),
        (lambda rules: rules.register("Relu", lambda grad: grad), r"\(op, grad\)"),
        (lambda rules: rules.register("Relu", "guided"), "must be a function"),
        (lambda rules: rules.register("Relu", times(1), inputs=NeedsMore), "op alone"),
        (lambda rules: rules.use("Relu", "zero", at=3), "at= takes"),
        (lambda rules: rules.reset(at="layer"), "op type"),
    ],
)
def test_a_malformed_call_changes_nothing(rules, mistake, message):
    with pytest.raises(gl.RuleError, match=message):
        mistake(rules)
    assert rules.names("Relu") == gl.rules.names("Relu")
    assert rules.active("Relu").name == "default"
