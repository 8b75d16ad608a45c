"""Gathering free workers for one training."""

from collections import Counter
from collections.abc import Sequence

from relatrix.services.checkpoints import Interrupted
from relatrix.services.context import Service
from relatrix.store import jobs, seats, workers
from relatrix.store.database import Record


def lead(service: Service, job: Record) -> None:
    """While it sits alone, the job does not make its worker busy. Two that wait for each other would never start."""
    with service.database.writing() as connection:
        if not jobs.is_held(connection, job.claim, lock=True):
            raise Interrupted
        seats.remove(connection, job_id=job.id)
        seats.add(connection, job, 0, job.worker)


def recruit(service: Service, job: Record, wanted: int) -> int | None:
    """Seat all the helpers at once, and give their number: fewer only if no more are alive. None if some are busy."""
    with service.database.writing() as connection:
        jobs.lock_submissions(connection)
        seated, others = seats.taken(connection), workers.beside(connection, job.worker)
        sizes = Counter(seat.claim for seat in seated)
        busy = {seat.worker for seat in seated if seat.rank}
        busy |= {one.worker for one in jobs.unfinished(connection, status="running") if sizes[one.claim] != 1}
        free, count = [worker for worker in others if worker not in busy], min(wanted, len(others))
        if count and (job.worker in busy or len(free) < count):
            return None
        for rank, worker in enumerate(free[:count], 1):
            seats.add(connection, job, rank, worker)
        if not count:
            seats.remove(connection, claim=job.claim)
        return count


def is_seated(service: Service, claim: str, rank: int) -> bool:
    with service.database.reading() as connection:
        return bool(seats.taken(connection, claim=claim, rank=rank))


def to_help(service: Service, worker_id: str) -> Sequence[Record]:
    with service.database.reading() as connection:
        return [seat for seat in seats.taken(connection, worker=worker_id) if seat.rank]


def leave(service: Service, claim: str, rank: int) -> None:
    """The last helper takes the leader's seat along, which alone would say that it is waiting."""
    with service.database.writing() as connection:
        jobs.lock_submissions(connection)
        seats.remove(connection, claim=claim, rank=rank)
        if len(seats.taken(connection, claim=claim)) <= 1:
            seats.remove(connection, claim=claim)
