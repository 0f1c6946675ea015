"""Gradients and training steps, against PyTorch eager on the same GPU: python -m benchmarks.gpu

Times are wall-clock, and end when the card has finished. This has never been run on a GPU.
"""

import contextlib
import functools
import sys
import time
import traceback

import numpy as np
import torch

import graphlab as gl
from benchmarks import peers
from benchmarks.workloads import WORKLOADS
from graphlab.analysis.training.watch import Watch
from graphlab.backends import get_backend

ROUNDS, CALLS = 7, 10
TARGETS = {"chain": 1 / 3, "small MLP": 1 / 3, "large MLP": 1.1}  # at most, times PyTorch eager


def ways(workload, backend, device):
    loss, parameters, feeds = peers.graph_of(workload)
    feeds = {x: backend.asarray(array) for x, array in feeds.items()}
    fetches = loss, gl.gradients(loss, parameters)
    weights = [torch.tensor(a, device=device, requires_grad=True) for a in workload.parameters]
    data = [torch.tensor(array, device=device) for array in workload.data]

    def pytorch():
        value = workload.loss(peers.library(torch), weights, *data)
        return value.detach(), torch.autograd.grad(value, weights)

    arrays, count = list(feeds.values()), len(parameters)
    both = gl.value_and_grad(functools.partial(workload.loss, peers.graphlab_library()), cache=True)
    return {
        "PyTorch eager": pytorch,
        "Session": functools.partial(gl.Session(loss.graph).run, fetches, feeds),
        "value_and_grad": functools.partial(both, arrays[:count], *arrays[count:]),
    }


def check(workload, way, backend):
    expected, expected_grads = workload.by_hand(workload.parameters, *workload.data)
    for _ in range(3):  # which also warms it up
        value, grads = way()
    for found, wanted in zip([value, *grads], [expected, *expected_grads], strict=True):
        found = backend.to_host(backend.asarray(found))
        np.testing.assert_allclose(found, wanted, atol=5e-3 * float(abs(wanted).max()))


def seconds_for(way, wait):
    wait()
    start = time.perf_counter()
    for _ in range(CALLS):
        way()
    wait()
    return (time.perf_counter() - start) / CALLS


def compare(title, backend, device, wait):
    workload = WORKLOADS[title]()
    found = ways(workload, backend, device)
    for way in found.values():
        check(workload, way, backend)
    rounds = [[seconds_for(way, wait) for way in found.values()] for _ in range(ROUNDS)]
    peer, *ours = np.min(rounds, axis=0)
    print(f"{title}\n  {'PyTorch eager':16}{peer * 1e3:9.2f} ms")
    for name, seconds in zip(list(found)[1:], ours, strict=True):
        verdict = (
            f"{'meets' if seconds / peer <= TARGETS[title] else 'MISSES'} {TARGETS[title]:.2f}"
        )
        print(f"  {name:16}{seconds * 1e3:9.2f} ms{seconds / peer:7.2f}  {verdict}")


def compare_steps(device, wait, width=2048, layers=8, tokens=1024, rounds=5):
    """A transformer's training step in bfloat16: plain, and under each of our three tools."""
    layer = torch.nn.TransformerEncoderLayer(width, width // 64, 4 * width, 0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers).to(device, torch.bfloat16)
    x = torch.randn(4, tokens, width, device=device, dtype=torch.bfloat16)
    optimizer, rules = torch.optim.SGD(model.parameters(), 0.01), gl.GradientRegistry()
    rules.use("Relu", "guided")

    def step(block=contextlib.nullcontext):
        wait()
        start = time.perf_counter()
        with block():
            optimizer.zero_grad()
            (model(x) - x).float().square().mean().backward()
            optimizer.step()
        wait()
        return time.perf_counter() - start

    def best(*block):
        return min(step(*block) for _ in range(rounds + 1))  # the first also warms up

    times = {"PyTorch eager": best()}
    times["gl.record"] = best(lambda: gl.record(memory_budget=1))
    with Watch():
        times["gl.Watch"] = best()
    times["rules.applied"] = best(rules.applied)
    print("A training step in bfloat16")
    for name, seconds in times.items():
        print(f"  {name:16}{seconds * 1e3:9.2f} ms{seconds / times['PyTorch eager']:7.2f}")


def main():
    try:
        backend = get_backend("cupy")
    except gl.BackendError as error:
        return print(f"No GPU figures. {error}")
    if not torch.cuda.is_available():
        return print("No GPU figures. This build of PyTorch has no CUDA.")
    print(torch.cuda.get_device_name())
    wait, failures = torch.cuda.synchronize, 0  # which waits for CuPy's work too
    parts = [functools.partial(compare, title, backend) for title in TARGETS]
    for part in (*parts, compare_steps):
        try:
            part("cuda", wait)
        except Exception:  # time on a GPU is scarce, so the others still run
            traceback.print_exc()
            failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())
