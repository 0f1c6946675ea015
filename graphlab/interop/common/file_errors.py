"""The size limit for a model's file, and errors that say which file is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from graphlab.core.errors import FormatError

MAX_BYTES = 2**31
RAISE_THE_LIMIT = "To raise that, pass max_bytes="


@contextmanager
def errors_prefixed(prefix: object, *others: type[Exception]) -> Iterator[None]:
    """Make a whole sentence of a FormatError such as "it is empty", or of one of these others."""
    kinds: tuple[type[Exception], ...] = (FormatError, *others)
    try:
        yield
    except kinds as error:
        raise FormatError(f"{prefix}: {str(error).rstrip('.')}.") from error
