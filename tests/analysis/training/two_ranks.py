"""One rank of two, whose batches are not all good. test_ranks.py starts it with torchrun."""

import contextlib
import warnings
from unittest.mock import patch

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

import graphlab as gl
from graphlab.interop.torch.watching.tape import Tape
from tests.interop.torch.real_runs.two_ranks import sharded
from tests.support.training import Stack, batch


def train(wrap, bad=None, skip=False, alone=False, watch=None, only_the_loss=False):
    """Rank 1 has a weight of 0 at the step `bad`."""
    torch.manual_seed(0)
    model, rank, errors = wrap(Stack()), distributed.get_rank(), []
    optimizer, (x, _) = torch.optim.AdamW(model.parameters()), batch(8 + rank)
    watch = gl.Watch(model) if alone else watch

    def loss_of(weights):
        if only_the_loss:
            return model(x).mean() + weights.log().mean()
        return (model(x).square() * weights).sqrt().mean()  # culprit

    for step in range(4):
        weights = torch.ones(len(x), 1)
        weights[5] = float((rank, step) != (1, bad))
        optimizer.zero_grad()
        try:
            watch.backward(loss_of, weights) if alone else loss_of(weights).backward()
            norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            if not (skip and step == bad):
                optimizer.step()
        except gl.NonFiniteError as error:
            errors.append(error)
    return list(model.parameters()), errors, float(getattr(norm, "full_tensor", lambda: norm)())


def check(wrap, rank):
    plain, _, norm = train(wrap)
    with gl.Watch() as watch:
        assert all(map(torch.equal, plain, train(wrap)[0]))
    assert not gl.diagnose(watch).findings and watch.steps == 4
    assert abs(watch.scalars()[-1]["gradient_norm"] / norm - 1) < 1e-4

    skipped = train(wrap, bad=2, skip=True)[0]
    for alone in (False, True):
        with contextlib.nullcontext() if alone else gl.Watch():
            weights, (error,), _ = train(wrap, bad=2, alone=alone)
        finding = gl.diagnose(error).findings[0]
        assert (error.step, finding.rank, finding.example) == (2, 1, 5), error
        assert finding.source.text.endswith("# culprit") and "born on rank 1" in str(error)
        assert all(map(torch.equal, weights, skipped))

    with gl.Watch():
        (error,) = train(wrap, bad=1, only_the_loss=True)[1]
    assert error.report.findings[0].rank == 1

    # Neither a rank without a watch, nor one whose watch fails, keeps the other waiting.
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        broken = patch.object(Tape, "add", side_effect=OSError)
        with broken if rank else contextlib.nullcontext(), gl.Watch():
            assert all(map(torch.equal, plain, train(wrap)[0]))
        watch = gl.Watch()
        with contextlib.nullcontext() if rank else watch:
            assert all(map(torch.equal, plain, train(wrap)[0]))
    expected = "The watch failed" if rank else "Rank 1 is in no watch"
    assert any(expected in str(warning.message) for warning in said)


if __name__ == "__main__":
    warnings.simplefilter("error", gl.GraphlabWarning)
    distributed.init_process_group("gloo")
    for wrapper in (DistributedDataParallel, sharded):
        check(wrapper, distributed.get_rank())
    distributed.destroy_process_group()
