import os
import subprocess
import sys
from pathlib import Path


def test_ddp_and_fsdp2_on_two_ranks(tmp_path):
    """Each rank shows the gradients of its own batch, before they are averaged."""
    command = [sys.executable, "-m", "tests.interop.torch.real_runs.two_ranks"]
    settings = {"cwd": Path(__file__).parents[4], "env": os.environ | {"GLOO_SOCKET_IFNAME": "lo"}}
    ranks = [
        subprocess.Popen([*command, rank, str(tmp_path / "store")], **settings) for rank in "01"
    ]
    try:
        assert [rank.wait(120) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
