"""What `with gl.Watch()` adds to a healthy training step, in time and in memory.

Plain and watched steps take turns in one process, on one thread. The figure compares the lower
quartiles of their CPU times, since page faults make single steps much slower. The live picture is
paced by the clock, not by the steps, so its share is added: the time of a picture of a full
history, over the pause that follows it. Run with `python -m benchmarks.watch`.
"""

import gc
import os
import statistics
import time
from pathlib import Path

import torch
import transformers

import graphlab as gl
from benchmarks.torch_models import resnet
from graphlab.analysis.training.history import Record

TARGET = 0.05
TURNS = 30


def resnet_step():
    model, _ = resnet()
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
    return model, optimizer, torch.randn(8, 3, 224, 224), torch.randint(1000, (8,))


def gpt2_step():
    model, tokens = (
        transformers.GPT2LMHeadModel(transformers.GPT2Config()),
        torch.randint(999, (1, 128)),
    )
    return model, torch.optim.AdamW(model.parameters(), 1e-5), tokens, tokens


def added_time(model, optimizer, inputs, labels) -> tuple[float, float, float, float]:
    """The seconds of a plain step; the shares that the watch and its picture add; and the first
    watched step, with its diagnosis, in plain steps."""

    def step() -> float:
        start = time.process_time()
        optimizer.zero_grad()
        model(inputs, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return time.process_time() - start

    def watched_step() -> float:
        with watch:
            step()  # whose update is read with the next step
            return step()

    model.train(), step()
    watch = gl.Watch()
    with watch:
        first = step()

    turns = [(step(), watched_step()) for _ in range(TURNS)]
    plain, watched = (statistics.quantiles(times)[0] for times in zip(*turns, strict=True))
    return plain, watched / plain - 1, picture_share(watch), first / plain


def picture_share(watch) -> float:
    last, records = watch.history[-1], watch.logbook.history.records
    for step in range(1000):
        records.append(record := Record(step, last.loss, last.norms))
        record.updates = last.updates
    updates, start = watch.widget.updates, time.process_time()
    updates.flush()
    return (time.process_time() - start) / updates.pause


def megabytes() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def long_run() -> None:
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), 1e-2)

    def train(steps: int) -> float:
        start = time.process_time()
        for _ in range(steps):
            x = torch.randn(16, 8)
            optimizer.zero_grad()
            (model(x) - x[:, :1]).square().mean().backward()
            optimizer.step()
        return (time.process_time() - start) / steps * 1e3

    plain = train(2000)
    with gl.Watch():
        watched, early = train(10_000), megabytes()
        train(90_000)
        late = megabytes()
    print(f"A tiny MLP: {plain:.2f} ms a step, and {watched:.2f} ms in a watch.")
    print(f"Memory after 10,000 steps: {early:.1f} MB. After 100,000: {late:.1f} MB.")


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"Target: at most {TARGET:.0%}.")
    for name, make in {"ResNet-18, 8 images": resnet_step, "GPT-2, 128 tokens": gpt2_step}.items():
        plain, added, picture, first = added_time(*make())
        print(f"{name}: {plain:.2f} s, {added:+.1%}, and {picture:+.1%} for the picture.", end=" ")
        print(f"The first step takes as long as {first:.1f}.", flush=True)
    long_run()


if __name__ == "__main__":
    main()
