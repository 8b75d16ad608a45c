"""Sending a file that has been written to a temporary one."""

from collections.abc import Iterator
from contextlib import ExitStack


def closing_after(pieces: Iterator[bytes], cleanup: ExitStack) -> Iterator[bytes]:
    """The pieces. The temporary files go once they are sent, or once the caller hangs up."""
    with cleanup:
        yield from pieces
