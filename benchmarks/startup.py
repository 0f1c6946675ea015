"""How long graphlab takes to start: wall time of fresh processes, taken in turns.

The targets: `import graphlab` at most twice `import numpy, networkx`, and `graphlab --help` under
300 ms. The import alone loads nothing, so the first use is held against that target too.
"""

import statistics
import subprocess
import sys
import time

PEER = "import numpy, networkx"
RUNS = {
    "Python alone": ["-c", "pass"],
    PEER: ["-c", PEER],
    "import graphlab": ["-c", "import graphlab"],
    "and gl.trace, gl.Debugger": ["-c", "from graphlab import trace, Debugger"],
    "graphlab --help": ["-m", "graphlab", "--help"],
}


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    rounds = [{name: seconds(run) for name, run in RUNS.items()} for _ in range(10)][1:]
    medians = {name: statistics.median(times[name] for times in rounds) for name in RUNS}
    for name, median in medians.items():
        print(f"{name}: {median * 1000:.0f} ms, {median / medians[PEER]:.2f} times the peer")
