"""The commands that run on the service's own machine. Each loads the server's code only when it is called."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from relatrix.services.context import Service
    from relatrix.settings import Settings

DataDir = Annotated[Path | None, typer.Option(help="The data folder.", show_default="relatrix-data")]


class _Scope(StrEnum):
    read = "read"
    write = "write"
    admin = "admin"


@contextmanager
def _settings(**flags: Any) -> Iterator["Settings"]:
    """Settings from the flags that were given and the environment. A fault in the set-up ends with its message."""
    from pydantic import ValidationError

    from relatrix.schemas.common import Refusal, invalid_request
    from relatrix.settings import Settings, StartupError

    try:
        yield Settings(**{name: value for name, value in flags.items() if value is not None})
    except (ValidationError, StartupError, Refusal, OSError) as error:
        reason = invalid_request(error.errors()) if isinstance(error, ValidationError) else error
        typer.echo(f"Error: {reason}", err=True)
        raise typer.Exit(1) from error


@contextmanager
def _service(data_dir: Path | None) -> Iterator["Service"]:
    from relatrix.services.context import Service

    with _settings(data_dir=data_dir) as settings, Service.open(settings) as service:
        yield service


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")] = None,
    data_dir: DataDir = None,
    demo: Annotated[bool, typer.Option("--demo", help="Load and train the graph `family`.")] = False,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Run the API alone.")] = False,
) -> None:
    """Migrate the database, then run the API and one worker."""
    from relatrix.api.server import run

    with _settings(host=host, port=port, data_dir=data_dir, demo=demo or None, no_worker=no_worker or None) as settings:
        run(settings)


def worker(
    data_dir: DataDir = None,
    attached: Annotated[bool, typer.Option("--attached", hidden=True, help="Stop when standard input closes.")] = False,
) -> None:
    """Run a worker alone."""
    from relatrix.worker import forks

    with _settings(data_dir=data_dir) as settings:
        forks.start()  # early, so that PyTorch loads there while the worker's own code loads here
        from relatrix.worker.main import run

        run(settings, attached=attached)


def backup(archive: Annotated[Path, typer.Argument(help="The new file to write.")], data_dir: DataDir = None) -> None:
    """Copy the SQLite database and its models into one archive. The service may keep running."""
    from relatrix.store.backup import create

    with _settings(data_dir=data_dir) as settings:
        typer.echo(f"Wrote the database and {create(settings, archive)} model file(s) to {archive}.")


def restore(archive: Annotated[Path, typer.Argument(help="A backup.")], data_dir: DataDir = None) -> None:
    """Unpack a backup into a new or empty data folder."""
    from relatrix.store.backup import unpack

    with _settings(data_dir=data_dir) as settings:
        unpack(archive, settings.data_dir)
        typer.echo(f"Restored into {settings.data_dir}.")


def create_key(
    name: Annotated[str, typer.Option(help="A label, to tell keys apart.")] = "unnamed",
    scope: Annotated[_Scope, typer.Option(help="Each scope includes the ones before it.")] = _Scope.admin,
    graph: Annotated[list[str] | None, typer.Option(help="Limit the key to this graph. May be repeated.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Make a key and print it, this once. From then on every request needs a key."""
    from relatrix.schemas.keys import NewKey
    from relatrix.services import keys

    with _service(data_dir) as service:
        request = NewKey.model_validate({"name": name, "scope": scope.value, "graphs": graph or None})
        typer.echo(keys.create(service, request).key)


def list_keys(data_dir: DataDir = None) -> None:
    """Print each key as a line of JSON, without its secret."""
    from relatrix.schemas.common import Paging
    from relatrix.services import keys

    with _service(data_dir) as service:
        paging = Paging()
        while True:
            page = keys.page(service, paging)
            for key in page.items:
                typer.echo(key.model_dump_json())
            if page.next_cursor is None:
                return
            paging = Paging(cursor=page.next_cursor)


def revoke_key(key_id: Annotated[str, typer.Argument(help="The id from `list`.")], data_dir: DataDir = None) -> None:
    """Revoke a key, at once and on every replica."""
    from relatrix.services import keys

    with _service(data_dir) as service:
        keys.revoke(service, key_id)


def register(app: typer.Typer) -> None:
    panel = "On the service's machine"
    for command in (serve, worker, backup, restore):
        app.command(rich_help_panel=panel)(command)
    keys = typer.Typer(help="Manage API keys, directly in the database.", no_args_is_help=True)
    keys.command("create")(create_key)
    keys.command("list")(list_keys)
    keys.command("revoke")(revoke_key)
    app.add_typer(keys, name="keys", rich_help_panel=panel)
