"""The `graphlab` command."""

from graphlab.cli.commands import main

__all__ = ["main"]
