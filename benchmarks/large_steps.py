"""Recording and diagnosing a step that is past the memory budget, against the eager step.

Each way runs in a fresh process, on random weights. Times are the best CPU time of three, on one
thread; peak memory is the whole process's. Run with `python -m benchmarks.large_steps`.
"""

import contextlib
import gc
import json
import os
import resource
import subprocess
import sys
import time

TIME_TARGET, MEMORY_TARGET = 2, 1.25
BUDGETS = {"statistics only": 1, "a tenth of what it needs": 400 * 2**20}


def best_time(step, budget):
    import graphlab as gl

    times = []
    for _ in range(3):
        gc.collect()
        start = time.process_time()
        recording = gl.record(memory_budget=budget) if budget else contextlib.nullcontext()
        with gl.torch_options(progress=False), recording as run:
            step()
        if run:
            gl.diagnose(run).raise_for_errors(warnings=True)
        times.append(time.process_time() - start)
        del run, recording
    return min(times)


def gpt2(budget: int) -> list[float]:
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    model, ids = GPT2LMHeadModel(GPT2Config()), torch.randint(50257, (1, 512))

    def step():
        model.zero_grad()
        model(input_ids=ids, labels=ids).loss.backward()

    return [best_time(step, budget), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]


def chain(length: int) -> float:
    import torch

    import graphlab as gl

    def step():
        x = torch.ones(100, requires_grad=True)
        for _ in range(length // 2):
            x = x + x.sin()
        x.sum().backward()

    start = time.process_time()
    with gl.torch_options(progress=False), gl.record(memory_budget=1) as run:
        step()
    gl.diagnose(run)
    return time.process_time() - start


def in_a_process(budget: int) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.large_steps", str(budget)]
    settings = {**os.environ, "OMP_NUM_THREADS": "1", "TRANSFORMERS_VERBOSITY": "error"}
    return json.loads(subprocess.check_output(command, env=settings))


def main() -> None:
    print(f"Targets: at most {TIME_TARGET} times the time, and {MEMORY_TARGET} times the memory.")
    seconds, size = in_a_process(0)
    for name, budget in BUDGETS.items():
        ours, our_size = in_a_process(budget)
        print(
            f"GPT-2 small, 512 tokens, {name}: {ours:.2f} s against {seconds:.2f} s, "
            f"{ours / seconds:.2f} times; {our_size:.2f} GiB against {size:.2f} GiB, "
            f"{our_size / size:.2f} times"
        )
    _, short, long = map(chain, (10, 2000, 20_000))
    print(f"A chain of 20,000 small ops: {long:.1f} s, {long / short:.1f} times that of 2,000")


if __name__ == "__main__":
    print(json.dumps(gpt2(int(sys.argv[1])))) if sys.argv[1:] else main()
