"""Learned relations between two vectors."""

from typing import Annotated

from fastapi import Query

from relatrix.api import guard
from relatrix.api.guard import IdempotencyKey, Running, needs
from relatrix.schemas.common import Batch, Page, Paging
from relatrix.schemas.comparators import ComparatorSummary, Compare, Comparison, TrainComparator
from relatrix.schemas.jobs import Job
from relatrix.schemas.names import Identifier
from relatrix.services import comparators, jobs

router = guard.router("/v1/comparators", "Comparators")


@router.get("", openapi_extra=needs("read"))
def list_comparators(paging: Annotated[Paging, Query()], service: Running) -> Page[ComparatorSummary]:
    return comparators.page(service, paging)


@router.get("/{name}", openapi_extra=needs("read"))
def get_comparator(name: Identifier, service: Running) -> ComparatorSummary:
    return comparators.describe(service, name)


@router.delete("/{name}", status_code=204, openapi_extra=needs("admin"))
def delete_comparator(name: Identifier, service: Running) -> None:
    comparators.delete(service, name)


@router.post("/{name}/train", status_code=202, openapi_extra=needs("write"))
def train_comparator(
    name: Identifier, body: TrainComparator, service: Running, idempotency_key: IdempotencyKey = None
) -> Job:
    """Learn the comparator's next version from labelled pairs."""
    return jobs.submit(service, jobs.Order("train_comparator", body, idempotency_key, comparator=name))


@router.post("/{name}/compare", openapi_extra=needs("read"))
def compare(name: Identifier, body: Compare, service: Running) -> Batch[Comparison]:
    return comparators.compare(service, name, body)
