import re
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTED = {
    "01-one-neuron.ipynb": ["w: None", "measured -0.28747, backprop -0.28747"],
    "02-fan-out.ipynb": ["by hand 3.2983, backprop 3.2983", "1,073,741,824 paths, 60 backward"],
    "03-tensors.ipynb": ["w: True", "b: True", "1: not yet", "2: not yet"],
    "04-write-a-rule.ipynb": ["✓ Rule 'square_rule'", "✕"],
    "05-vanishing-and-exploding.ipynb": ["too large"],
    "06-surrogates.ipynb": ["it rounds to 1.0", "straight_through, to 3.0", "not yet"],
    "07-backward-graph.ipynb": ["by hand 1.6904, backprop twice 1.6904"],
    "08-forward-mode.ipynb": ["by hand 1.1816, forward 1.1816, reverse 1.1816", "not yet"],
    "09-backward-by-hand.ipynb": ["d_error = 2 * error", "times 5"],
    "21-find-a-fault.ipynb": ["cause: distance", "wrong: ['Cube']"],
    "11-digits.ipynb": [],
    "12-branches-and-loops.ipynb": [
        *("where: nan", "cond: -1.0", "at 4: 0.25", "rate: 24.0", "fading: 7.0"),
        "newton: 0.25000 -0.03125",
    ],
    "13-mixture-of-experts.ipynb": ["router: None", "expert 2: 0 rows, gradient of size 0.00"],
    "14-saliency.ipynb": ["sees: military uniform", "49 ReLUs"],
    "15-quantisation.ipynb": ["default: 0.0\n", "(torch.autograd.Function)"],
    "16-transformer.ipynb": ["goes to position 2", "Later positions get 0.0", "keys: 0\n"],
    "22-catch-a-nan.ipynb": ["NaN at step 123", "1250+875", "(learning-rate)", "No findings"],
    "23-record-a-step.ipynb": [
        *("gradient norm nan", "line: size = mean_square.sqrt()", "input: 0.0", "gradient: nan"),
        "No findings",
    ],
}
# The number after each text lies between these two. A layer of 64 weights of size s, before a
# ReLU, multiplies the gradient by about s √32, and one before a sigmoid by under s √64 / 4.
BETWEEN = {
    "01-one-neuron.ipynb": {"z: ": (0.28746, 0.28748)},
    "05-vanishing-and-exploding.ipynb": {
        "sigmoid: × ": (1e-9, 0.25**12),
        "size 1: × ": (32**6 / 10, 32**6 * 10),
        "size 0.01: × ": (1e-24 * 32**6 / 10, 1e-24 * 32**6 * 10),
    },
    "11-digits.ipynb": {"loss ": (0, 0.1), "accuracy on unseen digits ": (85, 100)},
    "15-quantisation.ipynb": {
        "straight through: ": (0.2, 0.3),
        "straight_through: accuracy on unseen digits ": (80, 100),
        "default: accuracy on unseen digits ": (0, 70),
    },
}
TOO_LARGE_FOR_GRAPHVIZ = {
    "22-catch-a-nan.ipynb": "text/html",
    "14-saliency.ipynb": "image/png",
    "23-record-a-step.ipynb": "text/html",
}
# These download or train models.
SLOW = {name for name in PRINTED if name[:2] in ("14", "15", "16", "22", "23")}
NOTEBOOKS = [
    pytest.param(path, id=path.name, marks=[pytest.mark.slow] * (path.name in SLOW))
    for path in sorted(EXAMPLES.glob("[0-9]*.ipynb"))
]


# What a reader does between two cells: step back to the start, and make the swap that is suggested.
GESTURES = """
for _lab in [x for x in list(globals().values()) if isinstance(x, gl.Explorer)]:
    _lab.position = 0
    for _node in _lab.debugger.graph.operations:
        if _node.type in {swaps}:
            _lab.rules.use(_node.type, {swaps}[_node.type])
            break
"""
SWAPS = {
    **dict.fromkeys(("06", "15"), ("Round", "straight_through")),
    **dict.fromkeys(("11", "14"), ("Relu", "guided")),
}
AT_THE_END = {"14": "assert not np.allclose(pictures['default'], pictures['guided'])"}


def with_gestures(path):
    notebook, new = nbformat.read(path, as_version=4), nbformat.v4.new_code_cell
    gestures = GESTURES.format(swaps=dict([SWAPS.get(path.name[:2], ("", ""))]))
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = [part for cell in code for part in (cell, new(gestures))]
    notebook.cells.append(new(AT_THE_END.get(path.name[:2], "")))
    return notebook


@pytest.mark.parametrize("path", NOTEBOOKS)
def test_the_notebook_runs_without_warnings_while_its_reader_steps_and_swaps(path, tmp_path):
    notebook = with_gestures(path)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    warned = [output.text for output in outputs if "Warning" in output.get("text", "")]
    assert len(warned) == (path.name[:2] == "22")  # whose watch warns where no page can show it
    printed = "".join(output.get("text", "") for output in outputs)
    for expected in PRINTED[path.name]:
        whole_number = r"(?!\d)" if expected[-1].isdigit() else ""  # "0.2" is not in "0.25"
        assert re.search(re.escape(expected) + whole_number, printed), expected
    for text, (low, high) in BETWEEN.get(path.name, {}).items():
        (number,) = re.findall(re.escape(text) + r"([\d.]+(?:e[+-]\d+)?)", printed)
        assert low < float(number) < high, text
    picture = TOO_LARGE_FOR_GRAPHVIZ.get(path.name, "image/svg+xml")
    assert any(picture in output.get("data", {}) for output in outputs)


ANSWERS = {
    ("03", "np.zeros((3, 2))"): {
        "to_z @ w.T": "1: right",
        "w @ to_z.T": "yours is 2 × 3",
        "-to_z @ w.T": "the sign",
        "(x @ w + b) @ w.T": "start from to_z",
        "to_z @ w.reshape(4, 2)": "Swap the axes",
        "x * np.nan": "Which product",
    },
    ("03", "None"): {"1": "2: right", "-1": "2: right", "0": "adds up the examples"},
    ("05", "0.5"): {"0.177": ": right", "0.05": "too small", "1e40": "NaN", "np.nan": "NaN"},
    ("06", "grad * 0"): {
        "grad * (1 - np.tanh(op.x) ** 2)": "^right",
        "grad / (1 + abs(op.x)) ** 2": "^right",
        "-1": "multiply by grad",
        "grad * np.nan": "NaN",
        "grad * (1 - op.y**2)": "sends 0",
        "grad * np.tanh(op.x)": "positive on both sides",
        "grad": "fades",
    },
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("lesson", "blank"), ANSWERS)
def test_a_wrong_answer_gets_its_hint(lesson, blank, capsys):
    (path,) = EXAMPLES.glob(f"{lesson}-*")
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    (exercise,) = (cell for cell in cells if "# your answer" in cell)
    exec("\n".join(cells[: cells.index(exercise)]), namespace := {})
    for answer, hint in ANSWERS[lesson, blank].items():
        capsys.readouterr()
        exec(exercise.replace(f"{blank}  #", f"{answer}  #"), namespace)
        assert re.search(hint, capsys.readouterr().out), answer


def test_the_index_lists_every_notebook_and_no_link_is_broken():
    links = {
        path.name: set(re.findall(r"\]\(([\w-]+\.ipynb)\)", path.read_text(encoding="utf-8")))
        for path in EXAMPLES.glob("*.ipynb")
    }
    assert links["index.ipynb"] == set(PRINTED)
    assert set().union(*links.values()) <= set(links)
