"""A long chain: build it, run it and differentiate it, at 10,000 and 100,000 ops.

Each figure is CPU time in a fresh process, so that its peak memory is its own. A session's
peak includes building its program.
Run with `python -m benchmarks.chain`.
"""

import functools
import json
import resource
import subprocess
import sys
import time
import timeit

import numpy as np

SIZES = (10_000, 100_000)
START = np.linspace(-1, 1, 16)
LATER_RUNS = []  # a session's second run builds its program, and the third uses it


def chain(x, ops: int, tanh=np.tanh):
    for _ in range(ops // 3):
        x = tanh(x * 1.001) + 0.00001
    return x.sum()


def graph_and_session():
    import graphlab as gl

    def gradient(ops):
        graph = gl.Graph()
        x = graph.variable("x", START)
        run = functools.partial(gl.Session(graph).run, *gl.gradients(chain(x, ops), [x]))
        LATER_RUNS[:] = run, run
        return run()

    return gradient


def trace_and_debugger():
    import graphlab as gl

    return lambda ops: gl.Debugger(gl.trace(lambda x: chain(x, ops), START)).grad("x")


def hips_autograd():
    import autograd
    import autograd.numpy

    return lambda ops: autograd.grad(chain)(START, ops, autograd.numpy.tanh)


def pytorch_eager():
    import torch

    def gradient(ops):
        x = torch.tensor(START, requires_grad=True)
        return torch.autograd.grad(chain(x, ops, torch.tanh), x)[0].numpy()

    return gradient


WAYS = {
    f.__name__: f for f in (hips_autograd, pytorch_eager, graph_and_session, trace_and_debugger)
}


def measure(way: str, ops: int) -> None:
    gradient = WAYS[way]()
    gradient(30)
    start = time.process_time()
    result = gradient(ops)
    seconds = time.process_time() - start
    later = [timeit.timeit(run, timer=time.process_time, number=1) for run in LATER_RUNS]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(
        json.dumps({"seconds": seconds, "later": later, "bytes": peak, "gradient": result.tolist()})
    )


def main() -> None:
    print("way                  10,000 ops  100,000 ops  growth  peak memory  against autograd")
    peer = None
    for way in WAYS:
        command = [sys.executable, "-m", "benchmarks.chain", way]
        small, large = (json.loads(subprocess.check_output([*command, str(n)])) for n in SIZES)
        peer = peer or large
        np.testing.assert_allclose(large["gradient"], peer["gradient"], rtol=1e-6)
        print(
            f"{way:20} {small['seconds']:8.2f} s {large['seconds']:10.2f} s "
            f"{large['seconds'] / small['seconds']:6.1f}x {large['bytes'] / 1e9:9.2f} GB "
            f"{large['seconds'] / peer['seconds']:16.1f}x",
            flush=True,
        )
        for title, *pair in zip(("second", "third"), small["later"], large["later"], strict=False):
            print(f"{f'  its {title} run':20} {pair[0]:8.2f} s {pair[1]:10.2f} s")


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
