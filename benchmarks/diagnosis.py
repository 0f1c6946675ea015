"""`gl.diagnose` with its experiments, against an eager step of GPT-2 small on 2 × 32 tokens.

Once healthy, and once with a NaN in the first block's weights, which then has to be followed
through every node. Times are the best CPU time of three. Run with `python -m benchmarks.diagnosis`.
"""

import time

import torch

import graphlab as gl
from benchmarks.torch_models import eager, gpt2

TARGET = 5


def timed(function, *args):
    start = time.process_time()
    result = function(*args)
    return time.process_time() - start, result


def measure(name: str, model, inputs) -> None:
    def record():
        with gl.torch_options(progress=False):
            return gl.Debugger(gl.from_torch(model, **inputs))

    steps, recordings, diagnoses = [], [], []
    for _ in range(3):
        steps.append(timed(eager, model, inputs)[0])
        seconds, debugger = timed(record)
        recordings.append(seconds)
        seconds, titles = timed(lambda d: [x.title for x in gl.diagnose(d).findings], debugger)
        diagnoses.append(seconds)
        del debugger
    step, recording, diagnosis = map(min, (steps, recordings, diagnoses))
    print(
        f"{name}: {recording:.2f} s to record and {diagnosis:.2f} s to diagnose, against "
        f"{step:.2f} s, {(recording + diagnosis) / step:.1f} times; findings: {titles}"
    )


def main() -> None:
    print(f"Target: at most {TARGET} times the eager step.")
    torch.manual_seed(0)
    model, inputs = gpt2(examples=2)
    measure("Healthy", model, inputs)
    model.transformer.h[0].mlp.c_fc.weight.data[0, 0] = torch.nan
    measure("With a NaN", model, inputs)


if __name__ == "__main__":
    main()
