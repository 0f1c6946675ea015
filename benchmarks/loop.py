"""A loop that is run and differentiated, at 1,000 and at 10,000 iterations.

The peer is HIPS autograd on the same loop in Python. Memory is compared between 100 and 1,000
iterations, since watching it is slow. Run with `python -m benchmarks.loop`.
"""

import time
import tracemalloc

import autograd
import autograd.numpy as anp
import numpy as np

import graphlab as gl

START = np.linspace(-1, 1, 16)


def ways():
    graph = gl.Graph()
    x, w = graph.variable("x", START), graph.variable("w", 1.001)
    n = graph.placeholder("n", int, ())
    _, y = gl.ops.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, np.tanh(y * w)), (0, x))
    loss = (y * y).sum()
    (slope,), session = gl.gradients(loss, [w]), gl.Session(graph)

    def in_python(w, count):
        y = START
        for _ in range(count):
            y = anp.tanh(y * w)
        return anp.sum(y * y)

    return {
        "Session": lambda count: session.run(slope, {n: count}),
        "Debugger": lambda count: gl.Debugger(graph, loss, {n: count}).grad(w),
        "HIPS autograd": lambda count: autograd.grad(in_python)(1.001, count),
    }


def seconds(way) -> tuple[float, float]:
    """The mean for 1,000 and for 10,000 iterations, taken in turns for a few seconds."""
    short = long = 0.0
    rounds = 0
    while short + long < 3:
        start = time.process_time()
        for _ in range(3):
            way(1000)
        middle = time.process_time()
        way(10_000)
        short, long = short + middle - start, long + time.process_time() - middle
        rounds += 1
    return short / rounds / 3, long / rounds


def peak_bytes(way, count: int) -> int:
    tracemalloc.start()
    way(count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    every = ways()
    for way in every.values():
        np.testing.assert_allclose(way(100), every["HIPS autograd"](100))
    print(f"{'':14}   1,000   10,000  growth (target: at most 15)  memory at 1,000  over 100")
    for name, way in every.items():
        short, long = seconds(way)
        small, large = peak_bytes(way, 100), peak_bytes(way, 1000)
        print(
            f"{name:14}{short:6.2f} s {long:6.2f} s {long / short:6.1f}x"
            f"{large / 1e6:35.1f} MB {large / small:8.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
