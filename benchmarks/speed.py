"""Value and gradient of each workload, beside the peers; then the debugger on the chain.

All in one process on one thread. Times are CPU time: the best of several rounds, in each of which
every way has its turn. Memory is the peak that `tracemalloc` sees in one warm call, so it is given
only for the ways that allocate through NumPy.

Run with `python -m benchmarks.speed`, or name what to run: `... "small MLP" debugger`.
"""

import itertools
import os
import sys
import time
import tracemalloc

# Before any library starts its threads.
os.environ.update(
    dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC"), "1"),
    XLA_FLAGS="--xla_cpu_multi_thread_eigen=false",
    JAX_PLATFORMS="cpu",
)

import numpy as np

import graphlab as gl
from benchmarks import peers
from benchmarks.workloads import WORKLOADS, chain

ROUNDS, TURN_SECONDS = 9, 0.03
OURS = ("Session", "value_and_grad")
TARGETS = {  # at most this many times hand-written NumPy, or else PyTorch eager
    "chain": 0.9,
    "small MLP": 1.3,
    "large MLP": 1.1,
    "conv net": 2.5,
    "transformer block": 2.5,
}


def seconds_for(way, calls=1):
    start = time.process_time()
    for _ in range(calls):
        way()
    return (time.process_time() - start) / calls


def best_times(ways):
    calls = {
        name: int(TURN_SECONDS / max(seconds_for(way), 1e-5)) + 1 for name, way in ways.items()
    }
    rounds = [[seconds_for(way, calls[name]) for name, way in ways.items()] for _ in range(ROUNDS)]
    return dict(zip(ways, np.min(rounds, axis=0), strict=True))


def peak_bytes(way):
    tracemalloc.start()
    way()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def verdict(met, target):
    return f"  {'meets' if met else 'MISSES'} {target}"


def check_against(expected, way):
    for _ in range(3):  # which also warms it up
        value, grads = way()
        for found, wanted in zip([value, *grads], [expected[0], *expected[1]], strict=True):
            scale = float(abs(wanted).max())
            np.testing.assert_allclose(np.asarray(found), np.asarray(wanted), atol=5e-3 * scale)


def compare(title):
    workload = WORKLOADS[title]()
    lacking = (*workload.lacking, *([] if workload.by_hand else ["hand-written NumPy"]))
    ways = {name: make(workload) for name, make in peers.WAYS.items() if name not in lacking}
    expected = ways["PyTorch eager"]()
    for way in ways.values():
        check_against(expected, way)
    times = best_times(ways)
    peaks = {n: peak_bytes(w) for n, w in ways.items() if n not in ("PyTorch eager", "jax.jit")}
    peer = "hand-written NumPy" if workload.by_hand else "PyTorch eager"
    print(f"\n{title}, against {peer}")
    for name, seconds in times.items():
        ratio = seconds / times[peer]
        line = f"  {name:20}{seconds * 1e3:9.3f} ms{ratio:7.2f}x"
        if name in peaks:
            line += f"{peaks[name] / 1e6:9.3f} MB"
            line += f"{peaks[name] / peaks[peer]:6.2f}x" if peer in peaks else ""
        if name in OURS and title in TARGETS:
            line += verdict(ratio <= TARGETS[title], f"{TARGETS[title]}x")
            line += verdict(peaks[name] <= peaks[peer], "its memory") if peer in peaks else ""
        print(line, flush=True)


def debugger():
    workload = chain()
    loss, (x,), feeds = peers.graph_of(workload)
    live = gl.Debugger(loss.graph, loss, feeds)
    rules = itertools.cycle(["clipped", "default"])
    inputs = itertools.cycle([feeds[x] / 2, feeds[x]])
    feeding = gl.Debugger(loss.graph, loss, feeds)

    def swaps():
        for _ in range(2):  # there and back
            live.rules.use("Tanh", next(rules))
            live.grad(x)

    def feed():
        feeding.feed({x: next(inputs)})
        feeding.grad(x)

    lib = peers.graphlab_library()
    times = best_times(
        {
            "HIPS autograd": peers.hips_autograd(workload),
            "full recording": lambda: gl.Debugger(loss.graph, loss, feeds).grad(x),
            "swap": swaps,
            "feed": feed,
            "gl.trace": lambda: gl.trace(lambda p: workload.loss(lib, p), workload.parameters),
        }
    )
    times["swap"] /= 2
    peers.jax_jit(chain(1))()  # JAX's own start is no part of a recompile
    times["jax.jit recompiles"] = recompile = seconds_for(peers.jax_jit(workload))
    print("\nThe debugger on the chain, against HIPS autograd")
    for name, seconds in times.items():
        ratio = seconds / times["HIPS autograd"]
        line = f"  {name:20}{seconds * 1e3:9.1f} ms{ratio:7.2f}x"
        if name == "full recording":
            line += verdict(ratio <= 1.5, "1.5x")
        elif name in ("swap", "feed"):
            line += f"  {recompile / seconds:.0f}x sooner than the recompile"
            line += verdict(recompile / seconds >= 50, "50x")
        print(line)


if __name__ == "__main__":
    for title in sys.argv[1:] or [*WORKLOADS, "debugger"]:
        debugger() if title == "debugger" else compare(title)
