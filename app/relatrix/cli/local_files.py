"""Files of facts that a command reads itself, with the parsers that the service imports with."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from pydantic import ValidationError

from relatrix.cli import output
from relatrix.client import RelatrixError
from relatrix.schemas.common import Refusal, invalid_request
from relatrix.schemas.facts import Fact
from relatrix.schemas.files import ImportOptions

_UNPACKED_BYTES = 2**32


def read_local_facts(path: Path, how: Mapping[str, object]) -> list[Fact]:
    """`how` holds an import's options."""
    from relatrix.formats import read_facts  # the parsers are slow to load, and most commands need none

    try:
        options = ImportOptions.model_validate({"filename": output.text(path.name).plain, **how})
        with _seekable(path) as file, read_facts(file, options, _UNPACKED_BYTES) as parsed:
            output.warn(parsed.reading.warnings)
            names = parsed.names
            rows = (row for chunk in parsed.chunks() for row in chunk.tolist())
            return [Fact(subject=names[s], relation=names[r], object=names[o], holds=holds) for s, r, o, holds in rows]
    except (Refusal, ValidationError) as error:
        problem = (error if isinstance(error, Refusal) else invalid_request(error.errors())).problem
        raise RelatrixError(problem.code, f"{path}: {problem.detail}", problem.status, line=problem.line) from error


@contextmanager
def _seekable(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:  # a pipe, such as /dev/stdin
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield cast(BinaryIO, copy)
