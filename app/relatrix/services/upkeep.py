"""Chores that every worker does now and then. Each is safe for several to do at once."""

from collections.abc import Callable
from itertools import chain

from sqlalchemy import Connection

from relatrix.schemas.jobs import Extend
from relatrix.services import jobs as submission
from relatrix.services.context import Service
from relatrix.store import files, forecasts, graphs, jobs, models

_JOBS_PER_LOOKUP = 5_000
_JOBS_PER_DELETION = 500
DAY_SECONDS = 86_400


def extend_settled_graphs(service: Service) -> None:
    with service.database.reading() as connection:
        due = graphs.due_for_extension(connection)
    for seen in due:
        with service.database.writing() as connection:
            graph = graphs.lock(connection, seen.name)
            if graph is not None and graph == seen:  # else a write or another worker came first
                graphs.change(connection, graph.id, auto_extended_revision=graph.revision)
                submission.enqueue(service, connection, submission.Order("extend", Extend(), graph=graph.name))


def sweep_files(service: Service) -> None:
    """Remove the files of ended jobs that no version needs: old versions, checkpoints, uploads, what a crash left.

    A file whose job this database has never heard of is left alone, in case the store belongs to another database.
    """
    ages = {files.MODELS: 0, files.UPLOADS: 0, files.CHECKPOINTS: service.settings.keep_checkpoints_seconds}
    for folder, age in ages.items():
        present = service.files.listing(folder)
        for first in range(0, len(present), _JOBS_PER_LOOKUP):
            part = present[first : first + _JOBS_PER_LOOKUP]
            with service.database.reading() as connection:  # one moment: a job ends and publishes in one transaction
                needed = _needed_files(connection)
                ended = jobs.ended(connection, {files.job_of(file) for file in part}, age)
                if folder == files.MODELS:  # the version that a running job makes may borrow from them
                    ended -= jobs.beside_running(connection, ended)
            for file in part:
                if file not in needed and files.job_of(file) in ended:
                    service.files.remove(file)


def prune_jobs(service: Service, forget: Callable[[list[str]], None]) -> None:
    """Delete jobs that ended long ago. ``forget`` deletes them from the queue, and goes first so that none is missed.

    A job stays while it has a file, because only its row tells the sweep that the file is ours to remove.
    """
    with service.database.reading() as connection:
        old = jobs.ended_before(connection, service.settings.keep_jobs_days * DAY_SECONDS)
        needed = _needed_files(connection)
    if not old:
        return
    folders = (files.MODELS, files.CHECKPOINTS, files.UPLOADS, files.RESULTS)
    present = [*needed, *chain(*map(service.files.listing, folders))]
    unneeded = sorted(set(old).difference(map(files.job_of, present)))
    for first in range(0, len(unneeded), _JOBS_PER_DELETION):
        part = unneeded[first : first + _JOBS_PER_DELETION]
        forget(part)
        with service.database.writing() as connection:
            jobs.remove(connection, part)


def _needed_files(connection: Connection) -> dict[str, str]:
    """Those of every version of a model, a comparator or a forecast."""
    return models.files(connection) | models.parts(connection) | forecasts.files(connection)
