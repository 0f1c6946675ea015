"""From the call to the first answer, with nothing cached, beside the peers in the same run.

Times are CPU time on one thread: the best of several rounds, in each of which every way has its
turn. An explorer's time ends when it has all that it sends to the page.
Run with `python -m benchmarks.first_answer`, or name what to run: `... LSTM chain`.
"""

import gc
import importlib.util
import sys
import time
import warnings

import numpy as np
import torch
from torch import nn

import graphlab as gl
from benchmarks import peers
from benchmarks.workloads import chain

ROUNDS = 7


def gpt2(**sizes):
    from transformers import GPT2Config, GPT2LMHeadModel

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.gpt2 = GPT2LMHeadModel(
                GPT2Config(n_layer=6, use_cache=False, bos_token_id=0, eos_token_id=0, **sizes)
            ).eval()

        def forward(self, ids):
            return self.gpt2(ids, labels=ids).loss

    return Model(), torch.randint(1000, (1, 32))


class Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(32, 64, num_layers=2)

    def forward(self, x):
        return self.lstm(x)[0].square().mean()


class CellInALoop(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(32, 64)

    def forward(self, x):
        state = None
        for row in x:
            state = self.cell(row, state)
        return state[0].square().mean()


MODELS = {  # each with the most eager steps that its explorer should take
    "GPT-2": (gpt2, 3),
    "narrow GPT-2": (lambda: gpt2(n_embd=256, n_head=4, vocab_size=1000), 3),
    "LSTM": (lambda: (Lstm(), torch.randn(100, 8, 32)), 30),
    "LSTMCell": (lambda: (CellInALoop(), torch.randn(100, 8, 32)), 30),
}


def ways_to_look_at(model, x):
    def eager():
        model(x).backward()
        model.zero_grad()

    def explorer():
        with gl.torch_options(progress=False):
            gl.Explorer(model, x).close()

    def torchlens():
        import torchlens

        options = torchlens.options.CaptureOptions(save_grads=True, unwrap_when_done=True)
        log = torchlens.trace(model, x, capture=options)
        log.log_backward(log[log.output_layers[0]].out)
        model.zero_grad()

    ways = {"PyTorch eager": eager, "graphlab": explorer}
    return ways | {"TorchLens": torchlens} if importlib.util.find_spec("torchlens") else ways


def ways_to_differentiate_the_chain():
    workload, lib = chain(), peers.library(np)
    ours = gl.grad(lambda parameters: workload.loss(lib, parameters))
    return {
        "HIPS autograd": peers.hips_autograd(workload),
        "graphlab": lambda: ours(workload.parameters),
    }


def seconds_for(way):
    gc.collect()
    start = time.process_time()
    way()
    return time.process_time() - start


def compare(title, ways, target):
    best = np.min([[*map(seconds_for, ways.values())] for _ in range(ROUNDS)], axis=0)
    print(title)
    for name, seconds in zip(ways, best, strict=True):
        ratio = seconds / best[0]
        verdict = f"  {'meets' if ratio <= target else 'MISSES'} {target}" * (name == "graphlab")
        print(f"  {name:16}{seconds * 1e3:9.1f} ms{ratio:8.1f}x{verdict}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    warnings.simplefilter("ignore")  # TorchLens says much about what it patches
    for title in sys.argv[1:] or [*MODELS, "chain"]:
        if title == "chain":
            compare("gl.grad of the 3,000-op chain", ways_to_differentiate_the_chain(), 4)
        else:
            make, target = MODELS[title]
            compare(f"An explorer of {title}", ways_to_look_at(*make()), target)
