"""Recording a step in the middle of a run must not change how that run goes on."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler

import graphlab as gl


class Halving:
    """A scheduler that is not one of PyTorch's."""

    def __init__(self, optimizer):
        self.optimizer, self.steps = optimizer, 0

    def step(self):
        self.steps += 1
        self.optimizer.param_groups[0]["lr"] = 0.1 / 2**self.steps

    def load_state_dict(self, state):
        vars(self).update(state)


SCHEDULERS = [
    lambda optimizer: lr_scheduler.MultiStepLR(optimizer, [3]),
    lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=8),
    lambda optimizer: lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 2),
    lambda optimizer: lr_scheduler.SequentialLR(
        optimizer, [lr_scheduler.LinearLR(optimizer), lr_scheduler.StepLR(optimizer, 1)], [3]
    ),
    Halving,
]


@pytest.mark.parametrize("make", SCHEDULERS)
def test_a_diagnosis_leaves_the_scheduler_and_the_scaler_alone(make):
    def train(diagnosed):
        torch.manual_seed(0)
        model, scaler = nn.Linear(8, 1), torch.amp.GradScaler("cpu", growth_interval=2)
        optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        schedule = make(optimizer)

        def step(x):
            optimizer.zero_grad()
            loss = model(x).square().mean()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            return loss

        for i in range(6):
            if i in diagnosed:
                gl.diagnose(step, torch.ones(4, 8))
            step(torch.ones(4, 8))
        return model.weight.tolist(), optimizer.param_groups[0]["lr"], scaler.state_dict()

    assert train(diagnosed=(0, 2)) == train(diagnosed=())


def test_recording_again_from_another_thread_loses_no_step():
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    optimizer = torch.optim.SGD(model.parameters(), 1.0)
    debugger, training = gl.explore(model, torch.ones(1, 1)).debugger, threading.Event()

    def feed():
        debugger.feed({"input": np.ones((3, 1))})

    with ThreadPoolExecutor(1) as pool:
        attempt, steps = pool.submit(lambda: training.wait() and feed()), 0
        while not attempt.done():
            optimizer.zero_grad()
            model(torch.ones(1, 1)).backward()
            optimizer.step()
            steps += 1
            training.set()
        assert model.weight.item() == -steps
        assert "running on another thread" in str(attempt.exception())
        pool.submit(lambda: time.sleep(0.2) or feed()).result()  # this thread only waits now
    assert debugger.grad("weight") == 3


def test_a_pytorch_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.8.0+cpu")
    with pytest.raises(gl.GraphlabError, match=r"2\.9 or newer, and this is 2\.8\.0"):
        gl.explore(nn.Linear(1, 1), torch.ones(1))
