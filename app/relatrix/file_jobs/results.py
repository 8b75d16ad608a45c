"""What a job gives back."""

import gzip
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from relatrix.file_jobs import saving
from relatrix.file_jobs.edited_copy import MARKING_ENDINGS, EditedCopy
from relatrix.file_jobs.sheets import Source, ending_of
from relatrix.ingest.problems import bad_option, listed
from relatrix.schemas.file_jobs import FileReport, part_name

Report = TypeVar("Report", bound=FileReport)
FilePath = str | os.PathLike[str]

_END_OF_CHANGES_HEADER = b",column,old,new,probability,low,high,reason\r\n"


class Part(Protocol):
    """One of a result's tables."""

    def to_frame(self) -> Any: ...

    def write(self, ending: str, title: str) -> bytes:
        """As a file with this ending. `title` names the sheet of a new workbook."""


class Result(Generic[Report]):
    """A job's report and its tables. They are frames of the caller's library, or Arrow tables if it gave a path."""

    def __init__(self, report: Report, sources: list[Source], parts: Mapping[str, Part]) -> None:
        self.report = report
        self.parts = parts
        self._sources = sources
        # Around the work that is put off until a table is asked for, so that the caller can translate its errors.
        self.guard: Callable[[], AbstractContextManager[None]] = nullcontext

    def __repr__(self) -> str:
        return str(self.report)

    @cached_property
    def table(self) -> Any:
        return self._to_frame("table")

    @cached_property
    def changes(self) -> Any:
        """A row for each changed cell, or for each pair of rows that are one thing, with its probability and reason."""
        return self._to_frame("changes")

    @cached_property
    def merged(self) -> Any:
        """After `dedupe`: one row for each thing."""
        return self._to_frame("merged")

    @cached_property
    def odd(self) -> Any:
        """After `clean`: the cells that look wrong and were left as they are."""
        return self._to_frame("odd")

    @cached_property
    def rows_to_check(self) -> Any:
        """After `clean`: the rows that would teach it the most. Correct them, and give them back as `examples`."""
        return self._to_frame("rows_to_check")

    def _to_frame(self, name: str) -> Any:
        with self.guard():
            return self._part(name).to_frame()

    def _part(self, name: str) -> Part:
        if name not in self.parts:
            raise AttributeError(f"This job gives no {name!r}. It has {listed(list(self.parts))}.")
        return self.parts[name]

    def write(self, part: str, name: str) -> bytes:
        """One of the tables as a file, in the format that the name's ending says."""
        content = self._part(part).write(ending_of(name), Path(name).stem or part)
        return gzip.compress(content, compresslevel=6, mtime=0) if name.lower().endswith(".gz") else content

    def save(self, path: FilePath, **other_paths: FilePath | None) -> dict[str, Path]:
        """Writes `table` to the path, and other tables where they are named, as in `changes="log.csv"`.

        A filled or cleaned copy that cannot mark its cells gets its changes beside it. Gives each table's path.
        """
        paths = {"table": Path(path)} | {part: Path(other) for part, other in other_paths.items() if other}
        with self.guard():
            if isinstance(self.parts["table"], EditedCopy):
                paths = with_changes_beside(paths)
            check_paths(paths, [source.path for source in self._sources if source.path])
            # The copy comes last, so that it is never there without the list of what is guessed in it.
            saving.save_files({paths[part]: self.write(part, paths[part].name) for part in reversed(paths)})
        return paths


def with_changes_beside(paths: dict[str, Path]) -> dict[str, Path]:
    """Adds a path for the changes, unless there is one or the copy marks them."""
    copy = paths["table"]
    if "changes" in paths or ending_of(copy.name) in MARKING_ENDINGS:
        return paths
    if saving.is_stream(copy) or copy.parent == Path("/dev"):
        raise bad_option(f"The changes cannot be listed beside {copy}. Name a file for them.")
    changes = copy.with_name(part_name(copy.name, "changes"))
    if changes.is_file() and not _lists_changes(changes):
        raise bad_option(f"The changes would be listed in {changes}, which is another file. Name a file for them.")
    return paths | {"changes": changes}


def _lists_changes(path: Path) -> bool:
    """Whether an earlier job wrote it, so that it may be replaced."""
    with path.open("rb") as file:
        return file.readline().endswith(_END_OF_CHANGES_HEADER)


def check_paths(paths: Mapping[str, Path], read: list[Path]) -> None:
    """Refuses to write over a file that the job reads, or to write one file twice."""
    for path in paths.values():
        if path.is_file() and any(other.exists() and path.samefile(other) for other in read):
            raise bad_option(f"{path} is a file that the job reads, and would be lost. Name a new file.")
    files = [path.resolve() for path in paths.values() if not saving.is_stream(path)]
    if len(set(files)) < len(files):
        raise bad_option("Two of the results would be written to one file. Give each its own name.")
