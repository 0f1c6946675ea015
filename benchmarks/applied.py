"""A training step of GPT-2 small at 128 tokens under `rules.applied()`, against a plain one.

The ways take turns, and each is given by the lower quartile of its CPU times.
Run with `python -m benchmarks.applied`.
"""

import time
from contextlib import nullcontext

import numpy as np
import torch

import graphlab as gl
from benchmarks.torch_models import eager, gpt2

TARGET, TURNS = 10, 12


def main() -> None:
    print(f"Target: at most {TARGET}% more.")
    torch.manual_seed(0)
    model, inputs = gpt2(tokens=128)
    library, own = gl.GradientRegistry(), gl.GradientRegistry()
    library.use("Tanh", "straight_through")
    own.register("Tanh", lambda op, grad: grad * np.maximum(1 - op.y**2, 0.1))
    ways = {"eager": nullcontext, "A library rule": library.applied, "A user's rule": own.applied}
    times = {name: [] for name in ways}
    for _ in range(TURNS):
        for name, way in ways.items():
            start = time.process_time()
            with way():
                eager(model, inputs)
            times[name].append(time.process_time() - start)
    plain = np.quantile(times.pop("eager"), 0.25)
    for name, seconds in times.items():
        typical = np.quantile(seconds, 0.25)
        print(
            f"{name} for Tanh: {typical:.2f} s against {plain:.2f} s, {typical / plain - 1:+.1%}; "
            f"the first step takes {seconds[0]:.2f} s"
        )


if __name__ == "__main__":
    main()
