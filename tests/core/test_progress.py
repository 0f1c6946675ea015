"""The progress bar, by a clock that the test turns."""

import io
from types import SimpleNamespace

import pytest
import tqdm.auto
import tqdm.notebook

from graphlab.core import progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr("tqdm.std.time", clock.monotonic)
    return clock


def work(clock, seconds, **settings):
    with progress.progress_bar("item", **settings) as report:
        for done in range(1, 1001):
            clock.now += seconds / 1000
            report("Working", done, 1000)


@pytest.mark.parametrize(("seconds", "shown"), [(1.9, True), (600, False)])
def test_short_or_silenced_work_makes_no_bar(clock, monkeypatch, capsys, seconds, shown):
    monkeypatch.setattr(tqdm.auto, "tqdm", None)  # even an empty one would show in a notebook
    work(clock, seconds, shown=shown)
    assert not capsys.readouterr().err


def test_ten_minutes_write_few_updates_into_a_log(clock, capsys):
    work(clock, 600)
    assert 3 <= capsys.readouterr().err.count("Working") <= 10


def test_a_terminal_is_kept_up_to_date(clock, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    work(clock, 600)
    assert terminal.getvalue().count("Working") > 100


def test_a_notebook_gets_a_widget_that_is_removed(clock, monkeypatch, capsys):
    bars = []

    def kept(**settings):
        bars.append(tqdm.notebook.tqdm(**settings))
        return bars[-1]

    monkeypatch.setattr(tqdm.auto, "tqdm", kept)
    with progress.progress_bar("item", delay=0) as report:
        report("Working", 1, 10)  # and it ends early, which tqdm would leave on show
        assert bars[0].container.comm is not None
    assert bars[0].container.comm is None
    assert not capsys.readouterr().err
