"""How long graphlab takes to start: medians of fresh processes, taken in turns.

The targets: `import graphlab` at most twice `import numpy, networkx`, and `graphlab --help` under
300 ms. The import alone loads nothing, so the first use is held against that target too.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

PEER = "import numpy, networkx"
RUNS = {
    "Python alone": ["-c", "pass"],
    PEER: ["-c", PEER],
    "import graphlab": ["-c", "import graphlab"],
    "and gl.trace, gl.Debugger": ["-c", "from graphlab import trace, Debugger"],
    "graphlab --help": ["-m", "graphlab", "--help"],
}


def clocks() -> tuple[float, float]:
    """Wall time, and the children's CPU time, which a busy machine disturbs less."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), used.ru_utime + used.ru_stime


def seconds(arguments: list[str]) -> list[float]:
    start = clocks()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return [after - before for before, after in zip(start, clocks(), strict=True)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:  # the first round compiles, as an install does
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=cache)
        rounds = [{name: seconds(run) for name, run in RUNS.items()} for _ in range(8)][1:]
    medians = {
        name: [statistics.median(times[name][clock] for times in rounds) for clock in (0, 1)]
        for name in RUNS
    }
    for name, (wall, cpu) in medians.items():
        ratio = cpu / medians[PEER][1]
        print(f"{name}: {wall * 1000:.0f} ms; CPU {cpu * 1000:.0f} ms, {ratio:.2f} times the peer")
