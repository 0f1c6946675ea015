"""`gl.diagnose` against recording the model, on GPT-2 small at 32 tokens.

Once healthy, and once with a NaN in the first block's weights, which then has to be followed
through every node. Times are the best CPU time of three. Run with `python -m benchmarks.diagnosis`.
"""

import time

import torch

import graphlab as gl
from benchmarks.torch_models import gpt2

TARGET = 3


def timed(function, *args):
    start = time.process_time()
    result = function(*args)
    return time.process_time() - start, result


def measure(name: str, model, inputs) -> None:
    def record():
        with gl.torch_options(progress=False):
            return gl.Debugger(gl.from_torch(model, **inputs))

    recordings, diagnoses = [], []
    for _ in range(3):
        seconds, debugger = timed(record)
        recordings.append(seconds)
        seconds, report = timed(gl.diagnose, debugger)
        diagnoses.append(seconds)
        del debugger
    recording, diagnosis = min(recordings), min(diagnoses)
    print(
        f"{name}: {diagnosis:.2f} s against {recording:.2f} s, {diagnosis / recording:.1f} times; "
        f"findings: {[finding.title for finding in report.findings]}"
    )


def main() -> None:
    print(f"Target: at most {TARGET} times the recording.")
    torch.manual_seed(0)
    model, inputs = gpt2()
    measure("Healthy", model, inputs)
    model.transformer.h[0].mlp.c_fc.weight.data[0, 0] = torch.nan
    measure("With a NaN", model, inputs)


if __name__ == "__main__":
    main()
