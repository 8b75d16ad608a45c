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

from relatrix.cli import output
from relatrix.client import RelatrixError
from relatrix.schemas.common import Refusal, invalid_request
from relatrix.schemas.facts import Fact
from relatrix.schemas.files import ImportOptions

_UNPACKED_BYTES = 2**32


def _option(name: str) -> inspect.Parameter:
    field = ImportOptions.model_fields[name]
    option = typer.Option(help=field.description, rich_help_panel="How the file is read")
    kind: Any = str | None if name == "relation" else field.annotation  # Typer has no use for Name's validator
    annotation: Any = Annotated[kind, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)


# Taken from the contract, because the service's refusals name its options as their remedies.
_OPTIONS = [_option(name) for name in ImportOptions.model_fields if name not in ("filename", "dry_run")]


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each of an import's options. It gets their values as its keyword `how`."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        how = {option.name: given.pop(option.name) for option in _OPTIONS}
        command(how=how, **given)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "how"]
    vars(run)["__signature__"] = inspect.Signature([*own, *_OPTIONS])
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *_OPTIONS)}
    return run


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
