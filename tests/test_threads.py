"""One graph, one session and one registry, used from many threads while rules are swapped."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import graphlab as gl

DEPTH = 6
CONSISTENT = {2.0**DEPTH, 3.0**DEPTH}  # a pass with some of each rule gives 2ⁱ × 3ʲ


def chain(x):
    for _ in range(DEPTH):
        x = np.sin(x)
    return x


def elsewhere(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result(timeout=60)


@pytest.fixture
def rules():
    rules = gl.GradientRegistry()
    rules.register("Sin", lambda op, grad: 3 * grad, name="three")
    rules.register("Sin", lambda op, grad: 2 * grad, name="two")
    return rules


def ways_on(graph, rules):
    """Each is a function that runs a backward pass. What can be shared is."""
    session, shared = gl.Session(graph), gl.Debugger(graph, rules=rules)
    cached = gl.grad(chain, rules=rules, cache=True)
    return {
        "new debugger": lambda: gl.Debugger(graph, rules=rules).grad("x"),
        "shared debugger": lambda: shared.grad("x"),
        "gradients": lambda: session.run(gl.gradients(graph.outputs[0], "x", rules=rules))[0],
        "grad": lambda: gl.grad(chain, rules=rules)(0.5),
        "cached": lambda: cached(0.5),
        "sweep": lambda: gl.sweep(graph, [0.5], rules=rules).statistics["x"].mean,
    }


WAYS = ["new debugger", "shared debugger", "gradients", "grad", "cached", "sweep"]


@pytest.mark.parametrize("way", WAYS)
def test_a_swap_in_the_middle_of_a_pass_shows_only_in_the_next(rules, way):
    run = ways_on(gl.trace(chain, 0.5), rules)[way]

    @rules.register("Sin")
    def swapped_away(op, grad):
        elsewhere(rules.use, "Sin", "three")
        return 2 * grad

    # By the time that a new debugger is asked, it has followed the swap.
    assert run() == (3.0 if way == "new debugger" else 2.0) ** DEPTH
    assert run() == 3.0**DEPTH


@pytest.mark.parametrize("way", WAYS)
def test_many_threads_while_rules_are_swapped(rules, way):
    run, done = ways_on(gl.trace(chain, 0.5), rules)[way], threading.Event()

    def swap():
        for name in itertools.cycle(["three", "two"]):
            rules.use("Sin", name)
            if done.wait(0.0002):
                return

    def work(number):
        if number % 2:
            return {float(run()) for _ in range(4)} <= CONSISTENT
        with rules.override(Sin="default"):
            return run() == pytest.approx(exact)

    exact, interval = gl.grad(chain)(0.5), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    with ThreadPoolExecutor(7) as pool:
        swapper = pool.submit(swap)
        try:
            assert all(pool.map(work, range(8)))
        finally:
            done.set()
            sys.setswitchinterval(interval)
        swapper.result()


def test_a_trace_is_not_cached_under_rules_that_it_did_not_use(rules):
    swaps = ["three"]

    def swapping(x):
        if swaps:
            elsewhere(rules.use, "Sin", swaps.pop())
        return chain(x)

    cached = gl.grad(swapping, rules=rules, cache=True)
    assert cached(0.5) in CONSISTENT
    rules.use("Sin", "two")
    assert cached(0.5) == 2.0**DEPTH


def test_a_registry_and_its_parent_are_read_at_one_moment(rules, monkeypatch):
    """The gradient is 2 before the two swaps, 2 × 5 between them and 3 × 5 after. Never 3."""
    child = gl.GradientRegistry(rules)
    child.register("Neg", lambda op, grad: 5 * grad, name="five", activate=False)
    swapper = threading.Thread(target=lambda: (child.use("Neg", "five"), rules.use("Sin", "three")))
    graph = gl.trace(lambda x: -np.sin(x), 0.5)

    def lineage():
        yield child
        if swapper.ident is None:
            swapper.start()
            swapper.join(0.2)
        yield from rules.lineage()

    monkeypatch.setattr(child, "lineage", lineage)
    assert gl.Session(graph).run(gl.gradients(graph.outputs[0], "x", rules=child)) == [-2]
    swapper.join()


def test_a_diagnosis_is_of_one_set_of_rules():
    rules = gl.GradientRegistry()
    rules.register("Sin", lambda op, grad: 2 * grad, name="wrong", activate=False)
    debugger = gl.Debugger(gl.trace(chain, 0.5), rules=rules)

    @rules.register("Sin")
    def right(op, grad):
        elsewhere(rules.use, "Sin", "wrong")
        return grad * np.cos(op.x)

    assert gl.diagnose(debugger).findings == ()
    assert gl.diagnose(debugger).findings[0].kind == "wrong-rule"


def test_threads_feed_one_session_and_each_its_own_debugger():
    graph = gl.trace(lambda x: (np.tanh(x) * x).sum(), np.ones(50_000))
    session, (grad,) = gl.Session(graph), gl.gradients(graph.outputs[0], "x")

    def work(scale):
        x = np.full(50_000, scale / 10)
        found = [session.run(grad, {"x": x}) for _ in range(4)]
        found.append(gl.Debugger(graph, feeds={"x": x}).grad("x"))
        np.testing.assert_allclose(found, [np.tanh(x) + x / np.cosh(x) ** 2] * 5)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(12)))


def test_threads_do_not_take_each_others_draws_in_pytorchs_nodes():
    meeting, armed = threading.Barrier(2), []

    def meet():
        """Before and after drawing, if the other thread is let in."""
        try:
            armed and meeting.wait(0.2)
        except threading.BrokenBarrierError:
            armed.clear()

    class Noisy(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            meet()
            noise = torch.rand(3)
            meet()
            return x + noise

        @staticmethod
        def backward(ctx, grad):
            return grad

    graph = gl.from_torch(Noisy.apply, torch.zeros(3))
    session = gl.Session(graph)
    alone = session.run(graph.outputs[0])
    armed.append(True)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(
            list(pool.map(session.run, graph.outputs[:1] * 2)), [alone] * 2
        )
