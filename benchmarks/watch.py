"""What `gl.Watch` adds to a healthy ResNet-18 training step: forward, backward and SGD.

Native and watched steps take turns in one process, on one thread. The figure is the median of the
turns' ratios of CPU time. The live plot is paced by the clock, not by the steps, so its share is
given apart: the time of a picture of a full history, over the pause between two. Run with
`python -m benchmarks.watch`.
"""

import statistics
import time
import timeit

import torch

import graphlab as gl
from benchmarks.torch_models import resnet
from graphlab_widgets.training.watch import pause_for
from graphlab_widgets.training.watch_plot import plot

TARGET = 0.10
TURNS = 15


def measure(batch: int, pixels: int, accumulate: int) -> tuple[float, float]:
    """The seconds of a native step, and the share that the watch adds."""
    torch.manual_seed(0)
    model, _ = resnet()
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
    images, labels = torch.randn(batch, 3, pixels, pixels), torch.randint(1000, (batch,))
    watch = gl.Watch(model)

    def loss_fn(images, labels):
        return model(images, labels=labels).loss

    def native(loss_fn, *batch):
        loss_fn(*batch).backward()

    def step(backward) -> float:
        start = time.process_time()
        optimizer.zero_grad()
        for _ in range(accumulate):
            backward(loss_fn, images, labels)
        optimizer.step()
        return time.process_time() - start

    step(native), step(watch.backward)
    turns = [(step(native), step(watch.backward)) for _ in range(TURNS)]
    added = statistics.median(watched / plain for plain, watched in turns) - 1
    return statistics.median(plain for plain, _ in turns), added


def plot_share() -> float:
    model, inputs = resnet()
    watch = gl.Watch(model)
    watch.backward(model, **inputs)
    history = [watch.history[0]._replace(step=step) for step in range(1000)]
    seconds = min(timeit.repeat(lambda: plot(history, None), timer=time.process_time, number=1))
    return seconds / pause_for(model)


def main() -> None:
    torch.set_num_threads(1)
    print(f"Target: at most {TARGET:.0%}.")
    for batch, pixels, accumulate in [(8, 224, 1), (1, 224, 1), (32, 32, 1), (32, 32, 2)]:
        seconds, added = measure(batch, pixels, accumulate)
        print(f"{accumulate} × {batch} images of {pixels} pixels: {seconds:.2f} s, {added:+.1%}")
    print(f"The plot, while it is shown: {plot_share():+.1%}")


if __name__ == "__main__":
    main()
