"""Serving, describing and deleting comparators."""

from collections.abc import Sequence

from relatrix.engine import model_file
from relatrix.schemas.common import Batch, Page, Paging, Refusal
from relatrix.schemas.comparators import ComparatorSummary, Compare, Comparison, VectorPair
from relatrix.services import leftovers, paging
from relatrix.services.batches import each
from relatrix.services.context import Service
from relatrix.store import comparators, jobs
from relatrix.store.database import Record
from relatrix_models.comparators import Comparator
from relatrix_models.upgrade import read_comparator


def describe(service: Service, name: str) -> ComparatorSummary:
    return _summary(_versions(service, name))


def page(service: Service, wanted: Paging) -> Page[ComparatorSummary]:
    with service.database.reading() as connection:
        names = comparators.names(connection, paging.position(wanted, paging.TEXT) or "", wanted.limit + 1)
        return paging.page(names, wanted, key=str, item=lambda name: _summary(comparators.versions(connection, name)))


def delete(service: Service, name: str) -> None:
    with service.database.writing() as connection:
        job_ids = jobs.abandon(connection, "comparator", name)
        if not comparators.remove(connection, name) and not job_ids:
            raise _unknown(name)
    leftovers.remove(service, job_ids)


def compare(service: Service, name: str, request: Compare) -> Batch[Comparison]:
    rows = [row for row in _versions(service, name) if request.model_version in (None, row.version)]
    if not rows:
        raise Refusal(404, "unknown_model", f"The comparator {name!r} has no version {request.model_version}.")
    row = rows[-1]
    comparator = _load(service, row)

    def one(pair: VectorPair) -> Comparison:
        if len(pair.left) != row.length:
            detail = f"This comparator learned from vectors of length {row.length}, not {len(pair.left)}."
            raise Refusal(422, "wrong_length", detail)
        chance = float(comparator.probabilities([pair.left], [pair.right])[0])
        return Comparison(holds=chance >= 0.5, probability=chance, model_version=row.version)

    return each(request.pairs, one)


def _load(service: Service, row: Record) -> Comparator:
    key = ("comparator", row.file)
    held: Comparator | None = service.cache.get(key)
    if held is None:
        data = service.files.read_checked(row.file, row.sha256, f"comparator {row.name!r} version {row.version}")
        held = read_comparator(model_file.decode(data)[0])
        service.cache.put(key, held, len(data))
    return held


def _versions(service: Service, name: str) -> Sequence[Record]:
    with service.database.reading() as connection:
        if rows := comparators.versions(connection, name):
            return rows
    raise _unknown(name)


def _unknown(name: str) -> Refusal:
    return Refusal(
        404, "unknown_comparator", f"There is no comparator {name!r}. Train it, and wait for the job to end."
    )


def _summary(rows: Sequence[Record]) -> ComparatorSummary:
    newest = rows[-1]
    return ComparatorSummary(
        name=newest.name,
        model_version=newest.version,
        versions=[row.version for row in rows],
        length=newest.length,
        metrics=newest.report,
        created_at=newest.created_at,
        **newest.options,
    )
