"""What surrounds a command: the connection, progress bars, and the way errors become exit codes."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from relatrix.cli import options, output
from relatrix.client import JobFailed, RelatrixError, Unreachable
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.jobs import Job

if TYPE_CHECKING:
    from relatrix.client import Client


class ExitCode(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNREACHABLE = 3
    JOB_FAILED = 4
    INTERRUPTED = 130


@contextmanager
def connected(url: str, key: str | None, as_json: bool) -> Iterator["Client"]:
    from relatrix.client import Client  # httpx is slow to load, and the jobs on files need no connection

    with reported(as_json), Client(url, key) as client:
        yield client


@contextmanager
def reported(as_json: bool) -> Iterator[None]:
    try:
        yield
    except RelatrixError as error:
        raise _ended(error, as_json) from error
    except BrokenPipeError:
        raise  # whoever read the output has stopped, which Typer takes quietly
    except OSError as error:
        detail = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        raise _ended(RelatrixError("file_error", detail), as_json) from error


def _ended(error: RelatrixError, as_json: bool) -> typer.Exit:
    complain(error.detail, error.code, error.suggestions, error.labels)
    if error.status == 401:
        output.tell("Give a key with --key or RELATRIX_API_KEY.")
    if remedies := _as_flags(error.detail):
        output.tell(f"On the command line: {', '.join(remedies)}")
    if as_json:
        fields = ("code", "status", "detail", "suggestions", "labels", "line")
        output.print_json({"error": {name: getattr(error, name) for name in fields}})
    if isinstance(error, JobFailed):
        return typer.Exit(ExitCode.JOB_FAILED)
    if isinstance(error, Unreachable):
        return typer.Exit(ExitCode.UNREACHABLE)
    return typer.Exit(ExitCode.USAGE if error.code == "invalid_url" else ExitCode.REFUSED)


def _as_flags(detail: str) -> list[str]:
    """The import options that a refusal names as `option=value`, as this program spells them."""
    flags = []
    for name, value in re.findall(r"\b([a-z_]+)=(\w*)", detail):
        if field := ImportOptions.model_fields.get(name):
            negated = value == "false" and field.annotation == bool | None
            flags.append(f"--{'no-' if negated else ''}{options.flag_of(name).replace('_', '-')}")
    return list(dict.fromkeys(flags))


def complain(detail: str, code: str, suggestions: list[str] | None, labels: dict[str, str] | None) -> None:
    output.tell(f"Error: {detail} [{code}]", "red")
    if any(repr(name) not in detail for name in suggestions or []):
        shown = (
            f"{name!r} ({labels[name]})" if labels and name in labels else repr(name) for name in suggestions or []
        )
        output.tell(f"Near names: {', '.join(shown)}")


def _progress(amount: DownloadColumn | TaskProgressColumn) -> Progress:
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(bar_width=24), amount, TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


@contextmanager
def transfer_bar(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    with _progress(DownloadColumn()) as progress:
        task = progress.add_task(doing, total=total)
        # A finished task stops its clock, and the service goes on working after the last byte.
        yield lambda done: progress.update(task, completed=done - 0.5 if done == total else done)


@contextmanager
def working(doing: str) -> Iterator[None]:
    with _progress(TaskProgressColumn()) as progress:
        progress.add_task(doing, total=None)
        yield


@contextmanager
def job_bar(outlives: bool = True) -> Iterator[Callable[[Job], None]]:
    """It shows once it is given a job. `outlives` says whether the job goes on after Ctrl-C."""
    progress, jobs = _progress(TaskProgressColumn()), set()
    task = progress.add_task("", total=1)

    def show(job: Job) -> None:
        jobs.add(job.id)
        progress.start()
        progress.update(task, completed=job.progress.fraction, description=_doing(job))

    try:
        yield show
    except KeyboardInterrupt:
        progress.stop()
        if jobs and outlives:
            output.tell(f"The job goes on. To stop it: relatrix jobs {jobs.pop()} --cancel")
        raise typer.Exit(ExitCode.INTERRUPTED) from None
    finally:
        progress.stop()


def await_job(client: "Client", job: Job, outlives: bool = True) -> Job:
    with job_bar(outlives) as show:
        return client.wait(job, on_progress=show)


def _doing(job: Job) -> str:
    now = job.progress
    epoch = "" if now.epoch is None else f", epoch {now.epoch}"
    quality = "" if now.validation_mrr is None else f", MRR {now.validation_mrr:.3f}"
    return output.text(f"{now.stage}{epoch}{quality}").plain
