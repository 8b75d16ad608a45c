"""Files that a job will read. They wait in the model store, in pieces, so that any worker can take the job."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import BinaryIO

from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import Job
from relatrix.services import jobs
from relatrix.services.context import Service
from relatrix.settings import MEGABYTE
from relatrix.store import files

Checksums = list[str]  # the SHA-256 of each piece of a file

_PIECE_BYTES = 16 * MEGABYTE


def submit(service: Service, uploaded: Sequence[BinaryIO], order_for: Callable[[list[Checksums]], jobs.Order]) -> Job:
    """Stores the files, and queues the order that `order_for` makes from their checksums."""
    job_id = uuid.uuid4().hex
    numbers = count(1)
    job = None
    try:
        checksums = [_store(service, job_id, file, numbers) for file in uploaded]
        order = replace(order_for(checksums), id=job_id)
        with service.database.writing() as connection:
            queued = jobs.enqueue(service, connection, order)
        job = queued
        return job
    finally:
        if job is None or job.id != job_id:  # no job will ever tell the sweep that these are ours
            remove(service, job_id)


def _store(service: Service, job_id: str, file: BinaryIO, numbers: Iterator[int]) -> Checksums:
    checksums = []
    file.seek(0)
    while piece := file.read(_PIECE_BYTES):
        service.files.put(_piece_name(job_id, next(numbers)), piece)
        checksums.append(files.digest(piece))
    return checksums


def pieces(service: Service, job_id: str, checksums: Checksums, first_number: int = 1) -> Iterator[bytes]:
    """Those of one file. A job's pieces are numbered from 1, through all of its files."""
    for number, sha256 in enumerate(checksums, first_number):
        piece = service.files.read(_piece_name(job_id, number))
        if piece is None or files.digest(piece) != sha256:
            detail = "The upload is missing from the model store, or damaged. Send the file again."
            raise Refusal(503, "upload_lost", detail)
        yield piece


def remove(service: Service, job_id: str) -> None:
    """If the store is out of reach, a worker's sweep does it later."""
    with suppress(Refusal):
        for name in service.files.listing(files.UPLOADS):
            if files.job_of(name) == job_id:
                service.files.remove(name)


def _piece_name(job_id: str, number: int) -> str:
    return f"{files.UPLOADS}/{job_id}.{number}"
