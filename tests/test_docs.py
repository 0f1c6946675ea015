import re
import shlex
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

import graphlab as gl
from graphlab.cli import main
from scripts import op_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    """Each fenced block's language and text, also where it is indented in a list."""
    fenced = re.findall(r"^ *```(.*)\n((?s:.*?))^ *```$", page.read_text(encoding="utf-8"), re.M)
    return [(language, textwrap.dedent(text)) for language, text in fenced]


def run_commands(session):
    for command, expected in re.findall(r"^\$ graphlab (.*)\n((?:(?!\$ ).*\n)*)", session, re.M):
        output = CliRunner().invoke(main, shlex.split(command)).output
        assert re.fullmatch(re.escape(expected).replace(r"\.\.\.", "(?s:.*)"), output), output


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_samples_run(page, tmp_path, monkeypatch):
    """They carry their own assertions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    names = {"__name__": "samples"}
    for number, (language, text) in enumerate(blocks(page)):
        assert language not in ("", "py", "python3", "pycon"), "this sample would not be run"
        if language == "console":
            run_commands(text)
        elif language == "python":
            named = re.match(r"# (\w+\.py)\n", text)
            script = tmp_path / (named[1] if named else f"sample{number}.py")
            script.write_text(text, encoding="utf-8")
            exec(compile(text, script, "exec"), names)


def test_every_error_is_listed_with_its_bases():
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|", (ROOT / "docs/errors.md").read_text("utf-8"), re.M)
    errors = [name for name in gl.__all__ if name.endswith("Error") and name != "GraphlabError"]
    assert {name: re.findall(r"\w+", bases) for name, bases in rows} == {
        name: [
            base.__name__ for base in getattr(gl, name).__bases__ if base is not gl.GraphlabError
        ]
        for name in errors
    }


def test_every_link_leads_to_a_file():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.parametrize("path", op_reference.GENERATED, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    current = path.read_text(encoding="utf-8") == op_reference.GENERATED[path]()
    assert current, "run `make docs`, or python -m scripts.op_reference"
