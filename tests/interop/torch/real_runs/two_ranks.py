"""One rank of two, which trains with and without a recording. test_distributed.py starts it."""

import sys
import warnings

import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

import graphlab as gl
from tests.support.eager import foreign_in
from tests.support.training import Stack, assert_same_bits, batch, errors_in, loss_of


def sharded(model):
    mesh = init_device_mesh("cpu", (2,))
    for layer in model.layers:
        fully_shard(layer, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def train(wrap, data):
    torch.manual_seed(0)
    model = wrap(Stack())
    optimizer = torch.optim.AdamW(model.parameters())

    def steps():
        for _ in range(2):
            optimizer.zero_grad()
            loss_of(model, *data).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
        return list(model.parameters())

    return steps


def main(rank, store):
    warnings.simplefilter("error", gl.GraphlabWarning)
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    data = batch(8 + rank)
    torch.manual_seed(0)
    loss_of(alone := Stack(), *data).backward()
    for wrap, prefix in ((DistributedDataParallel, "module."), (sharded, "")):
        plain = train(wrap, data)()
        for budget in (None, 1):
            steps = train(wrap, data)
            with gl.record(memory_budget=budget, keep="*layers.1") as run:
                recorded = steps()
            assert all(map(torch.equal, plain, recorded))
            assert len(run.debuggers) == 2 and not errors_in(run), gl.diagnose(run)
            name = "layers.1.up.weight"
            assert_same_bits(run.debuggers[0].grad(prefix + name), alone.get_parameter(name).grad)
            assert not foreign_in(run.debuggers[0].graph)  # nothing that could talk to a rank
            kinds = [event.kind for event in run.events]
            assert kinds == ["backward", "clip", "step", "clear", "backward", "clip", "step"], kinds
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
