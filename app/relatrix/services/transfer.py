"""Importing and exporting files."""

from collections.abc import Iterator
from typing import BinaryIO

from relatrix.engine.snapshot import Snapshot
from relatrix.formats import read_facts, write_facts
from relatrix.schemas.files import ExportFormat, Imported, ImportOptions
from relatrix.services import facts, loading
from relatrix.services.context import Service
from relatrix.settings import MEGABYTE

_ROWS_AT_ONCE = 10_000


def import_file(service: Service, graph: str, file: BinaryIO, options: ImportOptions) -> Imported:
    """The whole file is read before the transaction starts, so a bad row stores nothing and blocks nobody."""
    with read_facts(file, options, int(service.settings.max_decompressed_mb * MEGABYTE)) as parsed:
        written = facts.store(
            service, graph, parsed.names, parsed.chunks(), parsed.declarations, dry_run=options.dry_run
        )
        return Imported(**dict(written), **dict(parsed.reading), dry_run=options.dry_run)


def export(service: Service, graph: str, file_format: ExportFormat) -> Iterator[bytes]:
    """From a snapshot, so a slow download sees one revision and holds no transaction open."""
    snapshot = loading.snapshot(service, loading.head(service, graph))
    return write_facts(file_format, _named(snapshot), any_false=not snapshot.rows[:, 3].all())


def _named(snapshot: Snapshot) -> Iterator[tuple[str, str, str, bool]]:
    names = snapshot.names
    for first in range(0, len(snapshot.rows), _ROWS_AT_ONCE):
        for subject, relation, target, holds in snapshot.rows[first : first + _ROWS_AT_ONCE].tolist():
            yield names[subject], names[relation], names[target], bool(holds)
