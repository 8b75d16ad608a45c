"""A graph's model versions: listing, activating, exporting and deleting."""

from sqlalchemy import Connection

from relatrix.schemas.common import Page, Paging, Refusal
from relatrix.schemas.jobs import ModelVersion
from relatrix.services import erasure, loading, paging
from relatrix.services.context import Service
from relatrix.store import graphs, models
from relatrix.store.database import Now, Record
from relatrix.store.graphs import Head


def page(service: Service, graph: str, wanted: Paging) -> Page[ModelVersion]:
    at = loading.head(service, graph)
    with service.database.reading() as connection:
        rows = models.page(connection, at.id, paging.position(wanted, paging.NUMBER) or 0, wanted.limit + 1)
    return paging.page(rows, wanted, key=lambda row: row.version, item=lambda row: _described(row, at))


def describe(service: Service, graph: str, version: int) -> ModelVersion:
    at, row = _find(service, graph, version)
    return _described(row, at)


def export(service: Service, graph: str, version: int) -> bytes:
    """As one file with the names, however it is stored."""
    at, row = _find(service, graph, version)
    if not row.parts:
        return service.files.read_checked(row.file, row.sha256, f"model version {version}")
    stored, names = (
        loading.stored_version(service, row),
        loading.snapshot(service, at._replace(revision=row.revision)).names,
    )
    return stored.as_one_file({kind: [names[one] for one in ids.tolist()] for kind, ids in stored.ids.items()})


def activate(service: Service, graph: str, version: int) -> ModelVersion:
    at, row = _find(service, graph, version)
    loading.stored_version(service, row)  # never switch to a file that other replicas could not open
    with service.database.writing() as connection:
        locked = _lock(connection, graph, version)
        graphs.change(connection, locked.id, active_version=version, auto_extended_revision=locked.revision)
        if version != locked.active_version:
            graphs.change(connection, locked.id, switched_at=Now())
    return _described(row, at._replace(active_version=version))


def delete(service: Service, graph: str, version: int) -> None:
    """Its file is removed later, by a worker's sweep."""
    with service.database.writing() as connection:
        locked = _lock(connection, graph, version)
        if locked.active_version == version:
            raise Refusal(409, "model_active", f"Model version {version} is active. Activate another one first.")
        models.remove(connection, locked.id, version)
    erasure.erase_names(service, graph)


def _find(service: Service, graph: str, version: int) -> tuple[Head, Record]:
    at = loading.head(service, graph)
    with service.database.reading() as connection:
        return at, loading.model_row(connection, at.id, version)


def _lock(connection: Connection, graph: str, version: int) -> Record:
    locked = loading.locked(connection, graph)
    loading.model_row(connection, locked.id, version)
    return locked


def _described(row: Record, at: Head) -> ModelVersion:
    return ModelVersion(
        version=row.version,
        active=row.version == at.active_version,
        kind=row.kind,
        parent=row.parent,
        revision=row.revision,
        stale=at.revision > row.revision,
        seed=row.options["seed"],
        options=row.options,
        chosen=row.report.get("chosen", {}),
        metrics=row.report.get("metrics", {}),
        warnings=row.report.get("warnings", []),
        unabsorbed_facts=row.report.get("unabsorbed_facts", 0),
        learning_curve=row.report.get("curve", []),
        calibration=row.report.get("calibration", {}),
        bytes=row.bytes,
        created_at=row.created_at,
    )
