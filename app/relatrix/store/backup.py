"""Backing up the embedded set-up while it serves, and restoring it."""

import hashlib
import io
import json
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import inspect

from relatrix.schemas.common import Refusal
from relatrix.settings import DATABASE_FILE, STORE_FOLDER, Settings, StartupError
from relatrix.store import forecasts, jobs, models, workers
from relatrix.store.database import Database, sqlite_url
from relatrix.store.files import MODELS, Files
from relatrix.store.queue import Queue

FORMAT = 1
_MANIFEST = "manifest.json"
_MEMBER = re.compile(rf"{re.escape(DATABASE_FILE)}|{STORE_FOLDER}/{MODELS}/\w[\w.]*")
_TRIES = 3


def create(settings: Settings, archive: Path) -> int:
    """Write the archive, whole or not at all, and count its model files."""
    source = Database(settings.database).file
    if source is None:
        raise StartupError("`backup` is for SQLite. On PostgreSQL use pg_dump, then copy the model store.")
    if not source.exists():
        raise StartupError(f"There is no database at {source}. Name the service's folder with --data-dir.")
    if archive.exists():
        raise StartupError(f"{archive} exists already. Choose another name.")
    for tries_left in reversed(range(_TRIES)):
        with TemporaryDirectory(dir=archive.parent) as folder:
            try:
                count = _pack(source, Files(settings.store), Path(folder))
            except Refusal:  # a version may have been deleted since the database was copied
                if tries_left:
                    continue
                raise
            (Path(folder) / "archive").chmod(0o600)  # it holds every graph, so other users must not read it
            (Path(folder) / "archive").replace(archive)
            break
    return count


def _pack(source: Path, files: Files, folder: Path) -> int:
    """The database is copied first. A model's file is written before its row, so all that the copy names exists."""
    copy = folder / DATABASE_FILE
    with closing(sqlite3.connect(source)) as live:
        live.execute("VACUUM INTO ?", (str(copy),))  # a copy page by page would have the deleted rows in free pages
    database = Database(sqlite_url(copy))
    with database.writing() as connection:
        for worker_id in workers.memory_of_each(connection):  # none will be alive where this is restored
            workers.remove(connection, worker_id)
        deleted_jobs = jobs.deleted(connection)
        for job_id in deleted_jobs:
            jobs.remove(connection, [job_id])
        needed = models.files(connection)
        if any(column["name"] == "parts" for column in inspect(connection).get_columns("models")):  # not in release 1
            needed |= models.parts(connection)
        if inspect(connection).has_table("forecasts"):  # not before release 3
            needed |= forecasts.files(connection)
    Queue(database).remove(deleted_jobs)
    database.close()
    checksums = {DATABASE_FILE: _sha256(copy)} | {f"{STORE_FOLDER}/{file}": sha256 for file, sha256 in needed.items()}
    with tarfile.open(folder / "archive", "w") as tar:
        _add(tar, _MANIFEST, json.dumps({"format": FORMAT, "files": checksums}).encode())
        tar.add(copy, DATABASE_FILE)
        for file, sha256 in needed.items():
            _add(tar, f"{STORE_FOLDER}/{file}", files.read_checked(file, sha256, "a model version"))
    return len(needed)


def unpack(archive: Path, data_dir: Path) -> None:
    """Every file is checked before any is put in place, and the database goes in last."""
    if data_dir.exists() and any(data_dir.iterdir()):
        raise StartupError(f"{data_dir} is not empty, and a restore overwrites nothing. Choose another --data-dir.")
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=data_dir) as folder:
        try:
            _extract(archive, Path(folder))
        except (tarfile.TarError, KeyError, ValueError, EOFError) as error:
            raise StartupError(f"{archive} is damaged, or is not a Relatrix backup: {error}") from error
        for name in (STORE_FOLDER, DATABASE_FILE):
            if (Path(folder) / name).exists():
                (Path(folder) / name).replace(data_dir / name)


def _extract(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        manifest = json.load(tar.extractfile(_MANIFEST) or io.BytesIO())
        if manifest["format"] > FORMAT:
            raise StartupError(f"{archive} is from a later release. Upgrade Relatrix to restore it.")
        for name, sha256 in manifest["files"].items():
            if not _MEMBER.fullmatch(name):
                raise ValueError(f"it lists the unexpected file {name!r}")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as target:
                shutil.copyfileobj(tar.extractfile(name) or io.BytesIO(), target)
            if _sha256(folder / name) != sha256:
                raise ValueError(f"{name} does not match its checksum")


def _add(tar: tarfile.TarFile, name: str, data: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(data)
    tar.addfile(member, io.BytesIO(data))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
