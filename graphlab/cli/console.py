"""What reaches the terminal: results on stdout, and a failure as one line on stderr."""

import errno
import io
import json
import logging
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import IO, Any

import click

from graphlab.core.errors import GraphlabError

_INTERRUPTED = 130  # as a shell has it; click's own 1 would read as "errors found"

_AS_FLAGS = {
    r"Pass loss=, or set graph\.outputs": "Pass --loss NAME",
    r"pass (max_bytes=|gl\.load a larger max_bytes)": "pass a larger --max-bytes",
    r"Pass feeds=\{.*\}": "Give --inputs FILE",
    r"Feed the outputs of those nodes, or supply a kernel with": (
        "Give those nodes' outputs with --inputs, or load the model in a script that calls"
    ),
}
"""The library's advice names Python's arguments, which the command has as flags."""


class UnusableError(click.ClickException):
    """A failure, which ends the command with one line and the exit code 2."""

    exit_code = 2

    def show(self, file: IO[Any] | None = None) -> None:
        echo(f"graphlab: {_one_line(self.message)}", err=True)


class CommandGroup(click.Group):
    """A group of commands that all fail in the same way."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # not every terminal has ∇
                stream.reconfigure(errors="backslashreplace")
        with _failing_briefly(ctx):
            return super().parse_args(ctx, args or ["--help"])

    def invoke(self, ctx: click.Context) -> Any:
        with _failing_briefly(ctx):
            return super().invoke(ctx)


@contextmanager
def _failing_briefly(context: click.Context) -> Iterator[None]:
    try:
        yield
    except (UnusableError, click.exceptions.Exit):
        raise
    except click.UsageError as error:
        command = (error.ctx or context).command_path
        raise UnusableError(f"{error.format_message()} See `{command} --help`.") from error
    except KeyboardInterrupt:
        raise click.exceptions.Exit(_INTERRUPTED) from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.EPIPE:
            raise  # the reader has gone, as `head` does, and click ends quietly
        if context.params.get("traceback"):
            traceback.print_exc()
        raise UnusableError(cause_of(error)) from error


def cause_of(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, GraphlabError):
        return with_flags(str(error))
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def with_flags(message: str) -> str:
    for pattern, advice in _AS_FLAGS.items():
        message = re.sub(pattern, advice, message)
    return message


class _AsWarnings(logging.Handler):
    """For what libraries log, as onnx-ir does about a damaged file."""

    def emit(self, record: logging.LogRecord) -> None:
        warnings.warn(record.getMessage(), stacklevel=1)


@contextmanager
def results_only() -> Iterator[None]:
    """Send what a user's code prints to stderr, and keep warnings until the work has succeeded."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)  # for C code and child processes
    last_resort, logging.lastResort = logging.lastResort, _AsWarnings(logging.WARNING)
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings(record=True) as caught:
            yield
    finally:
        logging.lastResort = last_resort
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        echo(f"graphlab: warning: {_one_line(with_flags(message))}", err=True)


def echo(text: str, err: bool = False) -> None:
    click.echo("\n".join(map(_printable, text.split("\n"))), err=err)


def echo_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2, allow_nan=False))


def columns(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _printable(text: str) -> str:
    """A name from a file stays text: the terminal gets no control codes from it."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _one_line(text: str) -> str:
    return " ".join(line.strip() for line in text.splitlines() if line.strip())
