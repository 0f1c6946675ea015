from pathlib import Path

from graphlab_widgets import tutorial as _tutorial
from graphlab_widgets.tutorial import copy_tutorial

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_every_example_is_copied_and_the_users_work_is_kept(tmp_path):
    folder = tmp_path / "my tutorial"
    first = copy_tutorial(folder)
    names = {path.name for path in EXAMPLES.glob("*.ipynb")}
    assert {path.name for path in folder.iterdir()} == names
    first.write_text("my work")
    (folder / "11-digits.ipynb").unlink()
    assert copy_tutorial(folder) == first
    assert first.read_text() == "my work"
    assert (folder / "11-digits.ipynb").read_bytes() == (EXAMPLES / "11-digits.ipynb").read_bytes()


def test_the_index_is_opened_or_else_the_first_notebook(tmp_path, monkeypatch):
    monkeypatch.setattr(_tutorial, "_NOTEBOOKS", tmp_path)
    for name in ("02.ipynb", "01.ipynb"):
        (tmp_path / name).touch()
    assert copy_tutorial(tmp_path / "copy") == tmp_path / "copy/01.ipynb"
    (tmp_path / "index.ipynb").touch()
    assert copy_tutorial(tmp_path / "copy") == tmp_path / "copy/index.ipynb"
