"""The model store: a folder, or any fsspec URL such as an S3 bucket."""

import hashlib
import io
import mmap
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from relatrix.schemas.common import Refusal
from relatrix.settings import MEGABYTE, StartupError
from relatrix.store.checksums import Checksums, seal
from relatrix.store.faults import is_disk_full

MODELS = "models"
CHECKPOINTS = "checkpoints"
UPLOADS = "uploads"
RESULTS = "results"
SNAPSHOTS = "snapshots"
STALL_SECONDS = 20
_LARGEST_UNMIRRORED = 64 * MEGABYTE  # a remote file up to this size is quickly fetched again
_SLOWEST_BYTES_A_SECOND = MEGABYTE
_S3_CONFIG = {"connect_timeout": 5, "read_timeout": 8, "retries": {"mode": "standard", "total_max_attempts": 3}}


Data = bytes | mmap.mmap


def digest(data: Data) -> str:
    return hashlib.sha256(data).hexdigest()


def job_of(file: str) -> str:
    """Every file is named ``FOLDER/JOB.ANYTHING``, so that one left by a crash can be traced to its job."""
    return file.rpartition("/")[2].partition(".")[0]


class Files:
    def __init__(self, url: str, mirror: Path | None = None) -> None:
        """``mirror`` is a folder for copies of a remote store's large files, which processes then share."""
        is_s3 = url.startswith(("s3://", "s3a://"))
        try:
            options = {"config_kwargs": _S3_CONFIG} if is_s3 else {}
            self._system, root = fsspec.core.url_to_fs(url, use_listings_cache=False, **options)
        except (ImportError, ValueError) as error:
            raise StartupError(f"Cannot use RELATRIX_MODEL_STORE: {error}. S3 needs the `s3` extra.") from error
        if is_s3:
            self._system.retries = 1  # botocore has its own, and the two would multiply
        self._root = root.rstrip("/")
        self.folder = Path(self._root) if isinstance(self._system, LocalFileSystem) else None
        self._local = self.folder or mirror
        self.checksums = Checksums()

    def write(self, file: str, data: Data) -> str:
        """The file appears whole or not at all. Gives its SHA-256."""
        sha256 = digest(data)
        self.put(file, data)
        if self.folder:
            seal(self.folder / file, sha256)
        return sha256

    def put(self, file: str, data: Data) -> None:
        """As ``write``, for a file whose checksum is not kept."""
        with _as_outage():
            if self.folder:
                _write_durably(self.folder / file, data)
                return
            # No timeout of the HTTP client runs while it waits for `100 Continue` or sends, so the whole call has one.
            seconds = STALL_SECONDS + len(data) / _SLOWEST_BYTES_A_SECOND
            deadline = {"timeout": seconds} if self._system.async_impl else {}
            self._system.pipe_file(f"{self._root}/{file}", data, **deadline)

    def read(self, file: str) -> bytes | None:
        with _as_outage(), _unless_absent():
            return bytes(self._system.cat_file(f"{self._root}/{file}"))
        return None

    def open(self, file: str) -> BinaryIO | None:
        """On a local disk, so that it can be mapped. A remote one's copy is gone once it is closed."""
        with _as_outage(), _unless_absent():
            if self.folder:
                return (self.folder / file).open("rb")
            with TemporaryDirectory() as folder:
                self._system.get_file(f"{self._root}/{file}", str(copy := Path(folder) / "file"))
                return copy.open("rb")
        return None

    def read_checked(self, file: str, sha256: str, what: str) -> bytes:
        data = self.read(file)
        if data is None or digest(data) != sha256:
            raise self._damaged(file, what, missing=data is None)
        return data

    def open_checked(self, file: str, sha256: str, what: str) -> BinaryIO:
        """A large one is a local file, which ``checksums`` may verify after it has been handed out."""
        assert self._local
        path = self._local / file
        with _as_outage(), _unless_absent():
            if not self.folder and not path.exists():
                if self._system.size(f"{self._root}/{file}") <= _LARGEST_UNMIRRORED:
                    return io.BytesIO(self.read_checked(file, sha256, what))
                self._download(file, path)
            opened = path.open("rb")
            if self.checksums.accept(opened, sha256):
                return opened
            opened.close()
            if not self.folder:
                path.unlink(missing_ok=True)
            raise self._damaged(file, what, missing=False)
        raise self._damaged(file, what, missing=True)

    def _download(self, file: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _partial(path) as partial:
            self._system.get_file(f"{self._root}/{file}", str(partial))

    def prune_mirror(self) -> None:
        """Remove this machine's copies of files that the remote store no longer has."""
        if self.folder or self._local is None:
            return
        for folder in (MODELS, SNAPSHOTS):
            if copies := list((self._local / folder).glob("*")):
                kept = tuple(one.rpartition("/")[2] for one in self.listing(folder))
                for copy in copies:
                    if not copy.name.startswith(kept):  # a download under way has a longer name
                        copy.unlink(missing_ok=True)

    def _damaged(self, file: str, what: str, *, missing: bool) -> Refusal:
        if missing and self.folder and not self.folder.is_dir():
            return _no_such("folder")
        return Refusal(
            503,
            "model_damaged",
            f"The file of {what} ({file} in the model store) is {'missing' if missing else 'damaged'}. "
            "Activate or pin another version, train again, or restore the file from a backup.",
        )

    def listing(self, folder: str) -> list[str]:
        with _as_outage(), _unless_absent():
            paths = self._system.ls(f"{self._root}/{folder}", detail=False)
            return [f"{folder}/{path.rpartition('/')[2]}" for path in paths]
        return []

    def remove(self, file: str) -> None:
        with _as_outage(), _unless_absent():
            self._system.rm_file(f"{self._root}/{file}")


def _no_such(what: str) -> Refusal:
    detail = f"The {what} that RELATRIX_MODEL_STORE names does not exist. Check its spelling, or create it."
    return Refusal(503, "model_store_unavailable", detail)


def _lacks_bucket(error: BaseException) -> bool:
    """s3fs reports a missing bucket as it does a missing file."""
    response = getattr(error.__cause__, "response", None)
    return isinstance(response, dict) and response.get("Error", {}).get("Code") == "NoSuchBucket"


@contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if _lacks_bucket(error):
            raise


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each fsspec backend raises its own client's errors
        if isinstance(error, Refusal) or is_disk_full(error):
            raise
        if _lacks_bucket(error):
            raise _no_such("bucket") from error
        detail = f"The model store is unavailable ({type(error).__name__}). Check RELATRIX_MODEL_STORE and try again."
        raise Refusal(503, "model_store_unavailable", detail) from error


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_durably(path: Path, data: Data) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with _partial(path) as partial, partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
