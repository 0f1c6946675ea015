import os
import subprocess
import sys
from pathlib import Path

import graphlab as gl

ROOT = Path(__file__).parents[3]
SCRIPT = """
import sys, torch
torch.distributed.init_process_group("gloo")
model = torch.nn.Linear(2, 1)
model = torch.nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for step in range(5):
    optimizer.zero_grad()
    weight = float((torch.distributed.get_rank(), step) != (1, int(sys.argv[2])))
    (model(torch.ones(3, 2)).square() * weight).sqrt().mean().backward()
    optimizer.step()
"""


def torchrun(*arguments, folder=ROOT):
    options = "--nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0"
    command = [sys.executable, "-m", "torch.distributed.run", *options.split()]
    return subprocess.run(
        [*command, "--local-addr=127.0.0.1", "-m", *arguments],
        cwd=folder,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=200,
    )


def test_ddp_and_fsdp2_stop_and_skip_together():
    done = torchrun("tests.analysis.training.two_ranks")
    assert done.returncode == 0, done.stderr


def test_the_command_under_torchrun(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    done = torchrun("graphlab", "watch", "train.py", "--bad", "3", folder=tmp_path)
    assert done.returncode == 1 and "at step 3" in done.stderr, done.stderr
    assert "born on rank 1" in done.stderr and (tmp_path / "train-step.html").exists()
    assert gl.diagnose(tmp_path / "train-step.graphlab").findings[0].source.line == 10
