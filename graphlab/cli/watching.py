"""`graphlab watch`: a script, run as Python would run it, inside a `gl.Watch`."""

import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from graphlab.cli.console import UnusableError, echo
from graphlab.core.errors import NonFiniteError
from graphlab_widgets import Watch


class _TerminalWatch(Watch):
    """The script's own filters of warnings must not hide a finding, nor make an error of it."""

    def _say(self, message: str) -> None:
        if self.logbook.rank == 0 or self.logbook.problem:
            echo(f"graphlab: {message}", err=True)


def watch_script(
    script: Path, arguments: Sequence[str], save_to: Path | None, spikes: bool, strict: bool
) -> int:
    """The exit code."""
    if not script.is_file():
        raise UnusableError(f"{script}: there is no such script.")
    watch = _TerminalWatch(save_to=save_to or f"{script.stem}-step.graphlab", spikes=spikes)
    sys.argv[:] = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    code = 0
    try:
        with watch:
            runpy.run_path(str(script), run_name="__main__")
    except NonFiniteError as error:
        echo(f"graphlab: {error}", err=True)
        return 1
    except SystemExit as exit_:
        if exit_.code is not None and not isinstance(exit_.code, int):
            echo(str(exit_.code), err=True)
        code = exit_.code if isinstance(exit_.code, int) else int(exit_.code is not None)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(script):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        code = 1
    report = watch.report
    if watch.logbook.rank == 0:
        titles = [f"  {x.severity} ({x.kind}) at {x.source}: {x.title}" for x in report.findings]
        lines = [f"graphlab: {watch.steps:,} steps. {report.headline()}", *titles]
        echo("\n".join([*lines, *report.coverage()]), err=True)
    failing = ("error", "warning") if strict else ("error",)
    is_faulty = any(finding.severity in failing for finding in report.findings)
    return code or int(is_faulty or (strict and bool(report.caveat)))
