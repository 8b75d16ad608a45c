"""Importing and exporting files."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from typing import BinaryIO, cast

from sqlalchemy import Connection

from relatrix.engine.snapshot import Snapshot
from relatrix.ingest.edges.suspects import case_twins
from relatrix.ingest.export import write_facts, write_records
from relatrix.ingest.reader import Parsed, read_facts
from relatrix.ingest.sources import text
from relatrix.schemas.common import Notice
from relatrix.schemas.entities import AttributeKind
from relatrix.schemas.facts import Stored
from relatrix.schemas.files import Changes, ExportOptions, Imported, ImportOptions
from relatrix.services import dump, loading, table_import
from relatrix.services.context import Service
from relatrix.services.downloads import closing_after
from relatrix.services.graph_write import GraphWrite
from relatrix.settings import MEGABYTE
from relatrix.store import attributes, graphs, matches, names

_ROWS_AT_ONCE = 10_000


def import_file(
    service: Service,
    graph: str,
    file: BinaryIO,
    options: ImportOptions,
    *,
    report: Callable[[float, str], None] = lambda *_: None,
    finish: Callable[[Connection, Imported], None] | None = None,
) -> Imported:
    """The whole file is read before the transaction starts, so a bad row stores nothing and blocks nobody.

    ``finish`` runs in the transaction that stores the file or, where nothing is stored, in one of its own.
    """
    report(0, "reading")
    before = graphs.head(service.database, graph)
    with read_facts(
        file,
        options,
        int(service.settings.max_decompressed_mb * MEGABYTE),
        _declared_kinds(service, before),
        lambda share: report(share / 2, "reading"),
        table_import.recogniser(service, before.id if before else None, options),
    ) as parsed:
        twins = _stored_twins(service, before, [*parsed.names, *parsed.found.linked_names])
        parsed.reading.warnings += case_twins(twins, "differ from stored ones")
        report(0.5, "storing")
        if parsed.is_empty:  # storing would create the graph
            reply = _reply(parsed, Stored(added=0, existing=0, revision=before.revision if before else 0), options)
        else:
            with service.database.writing() as connection:
                write = GraphWrite(service, connection, graph, imported=True)
                _store(write, parsed, options, lambda share: report((1 + share) / 2, "storing"))
                reply = _reply(parsed, write.finish(dry_run=options.dry_run), options)
                if finish and not options.dry_run:
                    finish(connection, reply)
    if finish and (parsed.is_empty or options.dry_run):
        with service.database.writing() as connection:
            finish(connection, reply)
    return reply


def _store(write: GraphWrite, parsed: Parsed, options: ImportOptions, on_progress: Callable[[float], None]) -> None:
    """Stores all that the file holds, and adds to its reading what that changed in each table."""
    reading, found = parsed.reading, parsed.found
    write.add_named_facts(parsed.names, parsed.chunks())
    write.declare_slots(parsed.declarations)
    described = 0
    for chunk in parsed.entities:
        write.describe(chunk)
        described += len(chunk.names)
        on_progress(described / max(described, reading.entities, 1))
    if parsed.history is not None:
        dump.restore(write, parsed.history)
    if reading.layout == "table":
        changes, warnings = table_import.update_tables(
            write, found.tables, found.join_tables, options.mode, on_progress
        )
        for table, own in zip(reading.tables, changes, strict=False):
            table.changes = own
        reading.changes = sum(changes, Changes())
        reading.warnings += warnings


def _reply(parsed: Parsed, written: Stored, options: ImportOptions) -> Imported:
    reply = Imported(**dict(written), **dict(parsed.reading), dry_run=options.dry_run)
    if written.changed:
        detail = f"The file turns stored statements from false to true or back. ({written.changed:,} in all.)"
        reply.warnings.insert(0, Notice(code="changed", detail=detail))
    return reply


def _declared_kinds(service: Service, at: graphs.Head | None) -> dict[str, AttributeKind]:
    if at is None:
        return {}
    with service.database.reading() as connection:
        return {name: one.declared for name, one in attributes.since(connection, at.id, 0).items() if one.declared}


def _stored_twins(service: Service, at: graphs.Head | None, arriving: list[str]) -> list[tuple[str, str]]:
    """Each name of the file with any that the graph's facts have in another letter case, and the file lacks."""
    if at is None or not arriving:
        return []
    with service.database.reading() as connection:
        stored = set(names.since(connection, at.id, 0)).difference(arriving)
    folded = {name.casefold(): name for name in arriving}
    if not (twins := sorted(name for name in stored if name.casefold() in folded)):
        return []
    snapshot = loading.snapshot(service, at)  # a name outlives its facts, and then it no longer counts
    in_use = snapshot.askable[0] | snapshot.askable[1]
    pairs = [(folded[name.casefold()], name) for name in twins if name in snapshot.ids and in_use[snapshot.ids[name]]]
    return [(new, old) for new, old in pairs if snapshot.ids.get(new) != snapshot.ids[old]]


def export(service: Service, graph: str, options: ExportOptions) -> Iterator[bytes]:
    """From a snapshot, so a slow download sees one revision and holds no transaction open."""
    at = loading.head(service, graph)
    if not options.entities:
        return _write_statements(loading.snapshot(service, at), options)
    with ExitStack() as cleanup:
        tables = cast(BinaryIO, cleanup.enter_context(tempfile.TemporaryFile()))
        with service.database.reading() as connection:
            decided = matches.of(connection, at.id)  # the transaction's moment starts here, so before the snapshot's
            snapshot = loading.snapshot(service, loading.head(service, graph))
            tables.writelines(write_records(table_import.table_records(connection, at.id, snapshot.unmerged)))
        records = write_records(dump.records(snapshot, decided))
        statements = _write_statements(snapshot.unmerged, options)  # so that the merges can be undone in a copy
        return closing_after(chain(records, text.blocks(tables), statements), cleanup.pop_all())


def _write_statements(snapshot: Snapshot, options: ExportOptions) -> Iterator[bytes]:
    return write_facts(options.format, _named(snapshot), any_false=not snapshot.rows[:, 3].all())


def _named(snapshot: Snapshot) -> Iterator[tuple[str, str, str, bool]]:
    texts = snapshot.names
    for first in range(0, len(snapshot.rows), _ROWS_AT_ONCE):
        for subject, relation, target, holds in snapshot.rows[first : first + _ROWS_AT_ONCE].tolist():
            yield texts[subject], texts[relation], texts[target], bool(holds)
