"""The GPU tests, and then the GPU benchmarks, in under 8 minutes: `make test-gpu`.

It needs CuPy, PyTorch and pytest, and installs nothing. Whatever fails, the rest still runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
START_SECONDS, TEST_SECONDS, BENCHMARK_SECONDS = 60, 300, 110
PROCESSES = min(os.cpu_count() or 1, 12)  # CuPy compiles each kernel on first use, on the CPU
_HAS_GPU = "import cupy, torch; cupy.zeros(1); print(torch.cuda.get_device_name())"


def run_together(commands: list[list[str]], seconds: float) -> bool:
    """Whether all of them succeed in time. Each one's output is printed whole."""
    settings = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    deadline, passed = time.monotonic() + seconds, True
    with tempfile.TemporaryDirectory() as folder:
        running = {}
        for number, command in enumerate(commands):
            with (log := Path(folder, str(number))).open("w") as file:
                running[log] = subprocess.Popen(
                    [sys.executable, *command], cwd=ROOT, env=settings, stdout=file, stderr=file
                )
        for log, process in running.items():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                print(f"Stopped after {seconds} s, and counted as a failure:")
            print(log.read_text(errors="replace"), flush=True)
            passed &= process.returncode == 0
    return passed


def main() -> int:
    if not run_together([["-c", _HAS_GPU]], START_SECONDS):
        print("No GPU that both CuPy and PyTorch can use, so nothing was run.")
        return 1
    pytest = ["-m", "pytest", "-m", "gpu", "-q", "--tb=short", "--continue-on-collection-errors"]
    pytest.append("--ignore=tests/cli")  # its fixtures need click, and it has no test for a GPU
    shares = [[*pytest, f"--share={i + 1}/{PROCESSES}"] for i in range(PROCESSES)]
    passed = run_together(shares, TEST_SECONDS)
    return int(not (run_together([["-m", "benchmarks.gpu"]], BENCHMARK_SECONDS) and passed))


if __name__ == "__main__":
    sys.exit(main())
