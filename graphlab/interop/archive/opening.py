"""A .graphlab file of either version."""

from pathlib import Path

from graphlab.core.errors import FormatError, GraphlabError
from graphlab.core.graph import Graph
from graphlab.interop.archive import RUN_VERSION, checks
from graphlab.interop.archive.container import Container
from graphlab.interop.archive.reading import Reader
from graphlab.interop.archive.runs import RunReader


def load_file(path: Path, max_bytes: float) -> Graph:
    """Of a run, the last pass, whose import record holds them all."""
    reader: Reader | RunReader = Reader()
    with path.open("rb") as file:
        try:
            container = Container(file, max_bytes)
            document = container.document()
            if document["version"] == RUN_VERSION:
                reader = RunReader()
            else:
                checks.check_record(document, {**checks.HEAD, **checks.GRAPH})
            return reader.read(container, document)
        except Exception as error:  # zipfile, NumPy and each op's inference have their own kinds
            kind = "" if isinstance(error, GraphlabError) else f"{type(error).__name__}: "
            raise FormatError(f"{reader.place}{kind}{str(error)[:1000]}") from error
