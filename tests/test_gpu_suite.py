"""The runner behind `make test-gpu`, and its benchmark of a training step."""

import re

from benchmarks import gpu
from scripts.gpu_suite import run_together


def test_it_goes_on_past_a_failure_and_stops_what_hangs(capsys):
    fine, failing = ["-c", "print('fine')"], ["-c", "raise SystemExit('broken')"]
    assert run_together([fine, fine], 60) and not run_together([failing, fine], 60)
    assert capsys.readouterr().out.split() == ["fine", "fine", "broken", "fine"]
    assert not run_together([["-c", "import time; time.sleep(600)"]], 0.1)
    assert "Stopped" in capsys.readouterr().out


def test_the_benchmark_of_a_step_runs_on_the_cpu(capsys):
    gpu.compare_steps("cpu", lambda: None, width=64, layers=1, tokens=4, rounds=1)
    assert len(re.findall(r"\d ms +\d", capsys.readouterr().out)) == 4
