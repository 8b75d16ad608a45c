"""Chores that every worker does now and then. Each is safe for several to do at once."""

from relatrix.schemas.jobs import Extend
from relatrix.services import jobs as submission
from relatrix.services.context import Service
from relatrix.store import files, graphs, jobs, models

_JOBS_PER_LOOKUP = 5_000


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
    """Remove the files of ended jobs that no version needs: deleted versions, checkpoints, and what a crash left.

    A file whose job this database has never heard of is left alone, in case the store belongs to another database.
    """
    for folder, age in ((files.MODELS, 0.0), (files.CHECKPOINTS, service.settings.keep_checkpoints_seconds)):
        present = service.files.listing(folder)
        for first in range(0, len(present), _JOBS_PER_LOOKUP):
            part = present[first : first + _JOBS_PER_LOOKUP]
            with service.database.reading() as connection:  # one moment: a job ends and publishes in one transaction
                needed = models.files(connection)
                ended = jobs.ended(connection, {files.job_of(file) for file in part}, age)
            for file in part:
                if file not in needed and files.job_of(file) in ended:
                    service.files.remove(file)
