from pathlib import Path

import graphlab as gl

LOOP = """
import sys, torch
from helper import RATE
assert __name__ == "__main__"
print(sys.argv[1:])
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), RATE)
for step in range(5):
    optimizer.zero_grad() if "forget" not in sys.argv else None
    weight = float(step != 3 or "nan" not in sys.argv)
    (model(torch.ones(3, 2)).square() * weight).sqrt().mean().backward()
    optimizer.step()
sys.exit(7 if "exit" in sys.argv else 1 / ("raise" not in sys.argv) > 1)
"""


def test_a_script_runs_as_under_python(command):
    command.script("RATE = 0.01", "helper.py"), command.script(LOOP, "train.py")
    result = command("watch", "train.py", "--strict", "-h", "a b")
    assert result.stdout == "['--strict', '-h', 'a b']\n"
    assert result.stderr.startswith("graphlab: 5 steps. No findings, but 1 kind could not")
    assert "update-lost. The run has had too few updates." in result.stderr
    command("watch", "train.py", "exit", status=7)
    said = command("watch", "train.py", "raise", status=1).stderr
    assert "ZeroDivisionError" in said and "runpy" not in said
    assert "no such script" in command.refusal("watch", "other.py")
    assert "End the name" in command.refusal("watch", "--save-to", "step.pt", "train.py")

    assert "not cleared between steps" in command("watch", "train.py", "forget").stderr
    command("watch", "--strict", "train.py", "forget", status=1)

    assert not list(Path().glob("train-step.*"))
    assert "at step 3" in command("watch", "train.py", "nan", status=1).stderr
    assert gl.diagnose("train-step.graphlab").findings[0].operation.type == "Sqrt"
    assert Path("train-step.html").exists()
