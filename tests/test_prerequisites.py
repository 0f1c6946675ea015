import shutil
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "scripts/check-prerequisites.sh"


def check(python, path):
    command = [shutil.which("sh"), SCRIPT, python]
    result = subprocess.run(command, env={"PATH": str(path)}, capture_output=True, text=True)
    return result.returncode, result.stderr.splitlines()


def test_each_missing_prerequisite_gets_one_line_with_where_to_get_it(tmp_path):
    status, (node,) = check(sys.executable, tmp_path)
    assert status == 1
    assert node.startswith("Node 20.19") and "nodejs.org" in node
    _, (python, _) = check("no-such-python", tmp_path)
    assert python.startswith("Python 3.11") and "python.org" in python
