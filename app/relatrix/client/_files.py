"""Files going to and from the service, a piece at a time."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

File = str | os.PathLike[str] | BinaryIO
OnBytes = Callable[[int], object]
_PIECE_BYTES = 1 << 18


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "read")


@contextmanager
def reading(source: File) -> Iterator[BinaryIO]:
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            yield file
    else:
        yield source


def pieces(file: BinaryIO, on_progress: OnBytes | None) -> Iterator[bytes]:
    sent = 0
    while piece := file.read(_PIECE_BYTES):
        if isinstance(piece, str):
            raise TypeError("Open the file in binary mode ('rb'), so that the service sees its encoding.")
        yield piece
        sent += len(piece)
        if on_progress:
            on_progress(sent)


@contextmanager
def writing(destination: File) -> Iterator[BinaryIO]:
    """A path is replaced only once all is written, so a broken download spoils no file."""
    if not isinstance(destination, str | os.PathLike):
        yield destination
        return
    path = Path(destination)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".relatrix-{secrets.token_hex(8)}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        error.filename = os.fspath(destination)
        raise
    try:
        with file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def name_of(file: File) -> str | None:
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    if not isinstance(name, str | os.PathLike):
        return None
    return Path(name).name.encode(errors="replace").decode()  # a file's name need not be valid Unicode
