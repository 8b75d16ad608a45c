"""Putting a job's files in place, so that no failure or signal leaves a part of one behind."""

import errno
import os
import secrets
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_ENDING_SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")]


def is_stream(path: Path) -> bool:
    """A pipe or a device, which can be written to but not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def check_folder(path: Path) -> None:
    """Raises at once the error that saving to a missing folder would raise after the work."""
    if not is_stream(path) and not path.resolve().parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))


def save_files(contents: Mapping[Path, bytes]) -> None:
    """No file appears before all are written, and then they appear in their order."""
    files = {path: content for path, content in contents.items() if not is_stream(path)}
    with _signals_deferred(), ExitStack() as cleanup:
        staged = {path: cleanup.enter_context(_StagedFile(path, content)) for path, content in files.items()}
        for file in staged.values():
            file.publish()
    for path in contents.keys() - files.keys():
        path.write_bytes(contents[path])


class _StagedFile:
    """A file's content, beside where it belongs. If the system allows it has no name, so a kill leaves nothing."""

    def __init__(self, path: Path, content: bytes) -> None:
        self._given_path = path
        self._path = path.resolve()
        self._content = content
        self._partial = self._path.with_name(f".relatrix-{secrets.token_hex(8)}.partial")

    def __enter__(self) -> "_StagedFile":
        try:
            self._file = _open_unnamed(self._path.parent) or self._partial.open("xb")
        except OSError as error:
            error.filename = os.fspath(self._given_path)
            raise
        try:
            self._file.write(self._content)
            self._file.flush()
        except BaseException:
            self.__exit__()
            raise
        return self

    def publish(self) -> None:
        if not self._partial.exists():
            # Python asks the system to follow the link in /proc only where it is given a folder's descriptor.
            descriptor = self._file.fileno()
            os.link(f"/proc/self/fd/{descriptor}", self._partial, src_dir_fd=descriptor, follow_symlinks=True)
        self._file.close()
        if self._path.exists():
            self._partial.chmod(self._path.stat().st_mode)
        self._partial.replace(self._path)

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # a full disk, which the write has reported
            self._file.close()
        self._partial.unlink(missing_ok=True)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """None on a system or a file system that has no such files."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """A signal that would end the process takes effect afterwards. Only the main thread can arrange that."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {number: handler for number in _ENDING_SIGNALS if (handler := signal.getsignal(number)) is not None}
    for number in handlers:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for deferred in received:
            signal.raise_signal(deferred)
