"""Importing and exporting files."""

from collections.abc import Iterator
from typing import BinaryIO

from relatrix.engine.snapshot import Snapshot
from relatrix.ingest.edges.suspects import case_twins
from relatrix.ingest.export import write_facts
from relatrix.ingest.reader import read_facts
from relatrix.schemas.common import Notice
from relatrix.schemas.facts import Written
from relatrix.schemas.files import ExportFormat, Imported, ImportOptions
from relatrix.services import facts, loading
from relatrix.services.context import Service
from relatrix.settings import MEGABYTE
from relatrix.store import graphs, names

_ROWS_AT_ONCE = 10_000


def import_file(service: Service, graph: str, file: BinaryIO, options: ImportOptions) -> Imported:
    """The whole file is read before the transaction starts, so a bad row stores nothing and blocks nobody."""
    with read_facts(file, options, int(service.settings.max_decompressed_mb * MEGABYTE)) as parsed:
        parsed.reading.warnings += case_twins(_stored_twins(service, graph, parsed.names), "differ from stored ones")
        if parsed.is_empty:  # storing would create the graph
            at = graphs.head(service.database, graph)
            written = Written(added=0, existing=0, revision=at.revision if at else 0)
        else:
            rows, declared = parsed.chunks(), parsed.declarations
            written = facts.store(
                service, graph, parsed.names, rows, declared, entities=parsed.entities, dry_run=options.dry_run
            )
        if written.changed:
            detail = f"The file turns stored statements from false to true or back. ({written.changed:,} in all.)"
            parsed.reading.warnings.insert(0, Notice(code="changed", detail=detail))
        return Imported(**dict(written), **dict(parsed.reading), dry_run=options.dry_run)


def _stored_twins(service: Service, graph: str, arriving: list[str]) -> list[tuple[str, str]]:
    """Each name of the file with any that the graph's facts have in another letter case, and the file lacks."""
    if (at := graphs.head(service.database, graph)) is None:
        return []
    with service.database.reading() as connection:
        stored = set(names.since(connection, at.id, 0)).difference(arriving)
    folded = {name.casefold(): name for name in arriving}
    if not (twins := sorted(name for name in stored if name.casefold() in folded)):
        return []
    snapshot = loading.snapshot(service, at)  # a name outlives its facts, and then it no longer counts
    in_use = snapshot.askable[0] | snapshot.askable[1]
    return [(folded[name.casefold()], name) for name in twins if name in snapshot.ids and in_use[snapshot.ids[name]]]


def export(service: Service, graph: str, file_format: ExportFormat) -> Iterator[bytes]:
    """From a snapshot, so a slow download sees one revision and holds no transaction open."""
    snapshot = loading.snapshot(service, loading.head(service, graph))
    return write_facts(file_format, _named(snapshot), any_false=not snapshot.rows[:, 3].all())


def _named(snapshot: Snapshot) -> Iterator[tuple[str, str, str, bool]]:
    texts = snapshot.names
    for first in range(0, len(snapshot.rows), _ROWS_AT_ONCE):
        for subject, relation, target, holds in snapshot.rows[first : first + _ROWS_AT_ONCE].tolist():
            yield texts[subject], texts[relation], texts[target], bool(holds)
