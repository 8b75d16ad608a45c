"""Files of facts: the options that say how to read one, and reading one here, as the service would."""

import functools
import inspect
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, BinaryIO, cast

import typer
from pydantic import ValidationError

from relatrix.cli import options, output
from relatrix.client import RelatrixError
from relatrix.schemas.common import Refusal, invalid_request
from relatrix.schemas.facts import Fact
from relatrix.schemas.files import TABLE_OPTIONS, ImportOptions

UNPACKED_BYTES = 2**32
_OF_SHEETS = (
    "header",
    "skip_lines",
    "delimiter",
    "quotes",
    "comments",
    "comment",
    "missing",
    "sheet",
    "encoding",
    "on_error",
)


def _option(name: str) -> inspect.Parameter:
    field = ImportOptions.model_fields[name]
    panel = "How a table is read" if name in TABLE_OPTIONS else "How the file is read"
    option = typer.Option(help=field.description, rich_help_panel=panel)
    kind: Any = str | None if name in ("relation", "type") else field.annotation  # Typer cannot use Name's validator
    annotation: Any = Annotated[kind, option]
    return inspect.Parameter(
        options.flag_of(name), inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
    )


# Taken from the contract, because the service's refusals name its options as their remedies.
_ALL = [name for name in ImportOptions.model_fields if name not in ("filename", "dry_run", "background")]


def reads_any_file(command: Callable[..., None]) -> Callable[..., None]:
    return _with_flags(command, _ALL)


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """For files of facts."""
    return _with_flags(command, [name for name in _ALL if name not in ("layout", "mode", *TABLE_OPTIONS)])


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    return _with_flags(command, [*_OF_SHEETS, "split", *TABLE_OPTIONS])


def reads_records(command: Callable[..., None]) -> Callable[..., None]:
    """For tables whose rows are only compared."""
    return _with_flags(command, [*_OF_SHEETS, "key", "label", "kinds", "ignore", "decimal", "dates"])


def _with_flags(command: Callable[..., None], names: list[str]) -> Callable[..., None]:
    """Gives a command a flag for each of these options of an import. It gets their values as its keyword `how`."""
    flags = list(map(_option, names))

    @functools.wraps(command)
    def run(**given: Any) -> None:
        how = {name: given.pop(options.flag_of(name)) for name in names}
        command(how=how, **given)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "how"]
    vars(run)["__signature__"] = inspect.Signature([*own, *flags])
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
    return run


def read_local_facts(path: Path, how: Mapping[str, object]) -> list[Fact]:
    """`how` holds an import's options."""
    from relatrix.ingest.reader import read_facts  # the parsers are slow to load, and most commands need none

    with refusals_about(path):
        given = local_options(path, {"layout": "edges", **how})
        with _seekable(path) as file, read_facts(file, given, UNPACKED_BYTES) as parsed:
            output.warn(parsed.reading.warnings)
            names = parsed.names
            rows = (row for chunk in parsed.chunks() for row in chunk.tolist())
            return [Fact(subject=names[s], relation=names[r], object=names[o], holds=holds) for s, r, o, holds in rows]


def local_options(path: Path, how: Mapping[str, object]) -> ImportOptions:
    return ImportOptions.model_validate({"filename": output.text(path.name).plain, **how})


@contextmanager
def refusals_about(path: Path) -> Iterator[None]:
    try:
        yield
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
