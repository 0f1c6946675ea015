import re
from pathlib import Path

import pytest

from scripts import op_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_the_samples_run(page, tmp_path):
    """They carry their own assertions."""
    script = tmp_path / "samples.py"
    script.write_text("\n".join(samples(page)), encoding="utf-8")
    exec(compile(script.read_text(encoding="utf-8"), script, "exec"), {"__name__": "samples"})


def test_every_link_leads_to_a_file():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.parametrize("path", op_reference.GENERATED, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    current = path.read_text(encoding="utf-8") == op_reference.GENERATED[path]()
    assert current, "run `make docs`, or python -m scripts.op_reference"
