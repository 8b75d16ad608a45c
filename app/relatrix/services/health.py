"""What probes and metrics ask of the database."""

from relatrix.services.context import Service
from relatrix.store import jobs, workers


def census(service: Service) -> tuple[dict[str, int], int]:
    """Unfinished jobs by status, and the number of workers. Raises if the database cannot be read."""
    with service.database.reading() as connection:
        living = workers.count_living(connection, service.settings.worker_timeout_seconds)
        return jobs.count_unfinished(connection), living
