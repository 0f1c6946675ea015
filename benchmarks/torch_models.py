"""GPT-2 small and ResNet-18: the import and a debugger's recording, against one eager
forward and backward pass.

Each way runs in a fresh process, on random weights. Times are the best CPU time of five, on one
thread; peak memory is the whole process's. Run with `python -m benchmarks.torch_models`.
"""

import gc
import json
import os
import resource
import subprocess
import sys
import time

TIME_TARGET, MEMORY_TARGET = 10, 3


def gpt2(examples=1, tokens=32):
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    ids = torch.randint(50257, (examples, tokens))
    return GPT2LMHeadModel(GPT2Config()).eval(), {"input_ids": ids, "labels": ids}


def resnet():
    import torch
    from transformers import ResNetConfig, ResNetForImageClassification

    sizes = {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512], "num_labels": 1000}
    model = ResNetForImageClassification(ResNetConfig(layer_type="basic", **sizes))
    return model, {"pixel_values": torch.randn(1, 3, 224, 224), "labels": torch.tensor([3])}


def eager(model, inputs):
    model(**inputs).loss.backward()
    model.zero_grad()


def graphlab(model, inputs):
    import graphlab as gl

    with gl.torch_options(progress=False):
        graph = gl.from_torch(model, **inputs)
    assert gl.Debugger(graph).error is None


MODELS = {"GPT-2 small, 32 tokens": gpt2, "ResNet-18, 224 pixels": resnet}
WAYS = {"eager": eager, "graphlab": graphlab}


def measure(name: str, way: str) -> list[float]:
    import torch

    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    times = []
    for _ in range(5):
        gc.collect()
        start = time.process_time()
        WAYS[way](model, inputs)
        times.append(time.process_time() - start)
    return [min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]


def in_a_process(name: str, way: str) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.torch_models", name, way]
    settings = {**os.environ, "OMP_NUM_THREADS": "1", "TRANSFORMERS_VERBOSITY": "error"}
    return json.loads(subprocess.check_output(command, env=settings))


def main() -> None:
    print(f"Targets: at most {TIME_TARGET} times the time, and {MEMORY_TARGET} times the memory.")
    for name in MODELS:
        (seconds, size), (ours, our_size) = (in_a_process(name, way) for way in WAYS)
        print(
            f"{name}: {ours:.2f} s against {seconds:.2f} s, {ours / seconds:.1f} times; "
            f"{our_size:.2f} GiB against {size:.2f} GiB, {our_size / size:.1f} times"
        )


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:]))) if sys.argv[1:] else main()
