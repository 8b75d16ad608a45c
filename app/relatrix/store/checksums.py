"""Checking local files against their SHA-256, without making a question wait for a large one to be read.

A file that has passed is *sealed*: part of its checksum is put in the nanoseconds of its time of change, which any
later write replaces. A seal shows that no program has written to the file. It cannot show that the disk has kept it,
so a large file that is accepted by its seal is read through afterwards.
"""

import hashlib
import io
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from relatrix.settings import MEGABYTE

_ALWAYS_READ = 64 * MEGABYTE  # takes under a tenth of a second
_REREAD_SECONDS = 3600  # a mapped file is read from the disk for as long as it is in use
_NANOSECONDS = 10**9

# A file's inode, and the time of any change to it. A repaired or replaced file has another.
_State = tuple[int, int]


@dataclass
class _Watched:
    sha256: str
    state: _State | None = None  # when it last passed
    due: float = 0  # on the monotonic clock


class Checksums:
    """One process's verdicts. Seals are trusted only if ``in_background`` is set, by whoever calls ``verify``."""

    def __init__(self) -> None:
        self.in_background = False
        self._watched: dict[Path, _Watched] = {}
        self._damaged: dict[Path, _State] = {}

    def accept(self, opened: io.BufferedReader, sha256: str) -> bool:
        """Whether an open file may be used. It is left at its start."""
        path = Path(opened.name)
        status = os.fstat(opened.fileno())
        if self._damaged.get(path) == _state(status):
            return False
        is_deferred = self.in_background and status.st_size > _ALWAYS_READ
        is_trusted = is_deferred and _is_sealed(status, sha256) and path not in self._damaged
        if not is_trusted and not self._read_through(opened, sha256):
            return False
        if self.in_background:
            verified = _Watched(sha256, _state(os.fstat(opened.fileno())), time.monotonic() + _REREAD_SECONDS)
            self._watched.setdefault(path, _Watched(sha256) if is_trusted else verified)
        return True

    def verify(self) -> set[str]:
        """Read each accepted file that is unread, has changed, or is due again. Gives the names of all damaged ones."""
        for path, watched in self._watched.copy().items():
            try:
                with path.open("rb") as opened:
                    if _state(os.fstat(opened.fileno())) == watched.state and time.monotonic() < watched.due:
                        continue
                    if not self._read_through(opened, watched.sha256):
                        del self._watched[path]
                    watched.state = _state(os.fstat(opened.fileno()))
                    watched.due = time.monotonic() + _REREAD_SECONDS
            except FileNotFoundError:
                del self._watched[path]
        damaged = list(self._damaged)
        for path in damaged:
            if not path.exists():
                self._damaged.pop(path, None)
        return {path.name for path in damaged}

    def _read_through(self, opened: io.BufferedReader, sha256: str) -> bool:
        """Whether the file has this checksum. Its seal then tells other processes the same."""
        path = Path(opened.name)
        is_sound = hashlib.file_digest(opened, "sha256").hexdigest() == sha256
        opened.seek(0)
        if is_sound:
            seal(path, sha256)
            self._damaged.pop(path, None)
        else:
            _break_seal(path, sha256)
            self._damaged[path] = _state(os.fstat(opened.fileno()))
        return is_sound


def seal(path: Path, sha256: str) -> None:
    with suppress(OSError):  # a read-only store is read through every time
        status = path.stat()
        if not _is_sealed(status, sha256):  # or processes would keep waking each other's checks
            whole_seconds = status.st_mtime_ns - status.st_mtime_ns % _NANOSECONDS
            os.utime(path, ns=(status.st_atime_ns, whole_seconds + int(sha256, 16) % _NANOSECONDS))


def _break_seal(path: Path, sha256: str) -> None:
    with suppress(OSError):
        if _is_sealed(path.stat(), sha256):
            os.utime(path)


def _is_sealed(status: os.stat_result, sha256: str) -> bool:
    return status.st_mtime_ns % _NANOSECONDS == int(sha256, 16) % _NANOSECONDS


def _state(status: os.stat_result) -> _State:
    return status.st_ino, status.st_ctime_ns
