"""Importing and exporting files."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

from sqlalchemy import Connection

from relatrix.engine.entities import Block
from relatrix.engine.snapshot import Snapshot
from relatrix.ingest.collector import Described
from relatrix.ingest.edges.suspects import case_twins
from relatrix.ingest.export import write_facts, write_records
from relatrix.ingest.reader import read_facts
from relatrix.schemas.common import Notice
from relatrix.schemas.entities import AttributeKind
from relatrix.schemas.facts import Stored
from relatrix.schemas.files import ExportOptions, Imported, ImportOptions
from relatrix.services import dump, facts, loading
from relatrix.services.context import Service
from relatrix.settings import MEGABYTE
from relatrix.store import attributes, blocks, graphs, matches, names
from relatrix.values.blocks import BITS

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
    most = int(service.settings.max_decompressed_mb * MEGABYTE)
    kinds = _declared_kinds(service, graph)
    with read_facts(file, options, most, kinds, lambda share: report(share / 2, "reading")) as parsed:
        reading = parsed.reading
        before = graphs.head(service.database, graph)
        reading.warnings += case_twins(_stored_twins(service, before, parsed.names), "differ from stored ones")
        held = _stored_types(service, before.id, list(parsed.first_types)) if before and parsed.first_types else {}
        reading.warnings += _retyped(held, parsed.first_types)

        def reply(written: Stored) -> Imported:
            detail = f"The file turns stored statements from false to true or back. ({written.changed:,} in all.)"
            warnings = [Notice(code="changed", detail=detail)] * bool(written.changed) + reading.warnings
            if before and (options.dry_run or written.revision > before.revision):
                warnings += _overwritten([name for name in held if name in parsed.numbered])
            imported = Imported(**dict(written), **dict(reading), dry_run=options.dry_run)
            return imported.model_copy(update={"warnings": warnings})

        def described() -> Iterator[Described]:
            done = 0
            for chunk in parsed.entities:
                yield chunk
                done += len(chunk.names)
                report(0.5 + 0.5 * done / max(done, reading.entities), "storing")

        def before_commit(connection: Connection, written: Stored) -> None:
            if finish and not options.dry_run:
                finish(connection, reply(written))

        report(0.5, "storing")
        if parsed.is_empty:  # storing would create the graph
            written = Stored(added=0, existing=0, revision=before.revision if before else 0)
        else:
            written = facts.store(
                service,
                graph,
                parsed.names,
                parsed.chunks(),
                parsed.declarations,
                entities=described(),
                history=parsed.history,
                imported=True,
                dry_run=options.dry_run,
                before_commit=before_commit,
            )
        if finish and (parsed.is_empty or options.dry_run):
            with service.database.writing() as connection:
                finish(connection, reply(written))
        return reply(written)


def _declared_kinds(service: Service, graph: str) -> dict[str, AttributeKind]:
    if (at := graphs.head(service.database, graph)) is None:
        return {}
    with service.database.reading() as connection:
        return {name: one.declared for name, one in attributes.since(connection, at.id, 0).items() if one.declared}


def _stored_types(service: Service, graph_id: int, wanted: list[str]) -> dict[str, str]:
    with service.database.reading() as connection:
        ids = names.ids(connection, graph_id, wanted)
        held = blocks.each(connection, graph_id, sorted({number >> BITS for number in ids.values()}))
        types = {number: name for block, data in held if data for number, name in Block(block, data).types.items()}
    return {name: types[ids[name]] for name in wanted if ids.get(name, -1) in types}


def _retyped(held: dict[str, str], arriving: dict[str, str]) -> list[Notice]:
    """Customer 1 and order 1 become one entity, unless a prefix keeps them apart."""
    for name, old in held.items():
        if old != (new := arriving[name]):
            detail = f"{name!r} was stored with the type {old!r}, and this row is taken for the same entity."
            return [Notice(code="type_changed", detail=f"{detail} If it is another, import with prefix={new}/")]
    return []


def _overwritten(numbered: list[str]) -> list[Notice]:
    """A second table of the same name and with no key is numbered from 1 again."""
    detail = "The rows have no key, so they replace the stored ones of the same numbers, such as {!r}."
    remedy = "If they are other rows, import them with a prefix or a key."
    return [Notice(code="rows_replaced", detail=f"{detail.format(name)} {remedy}") for name in numbered[:1]]


def _stored_twins(service: Service, at: graphs.Head | None, arriving: list[str]) -> list[tuple[str, str]]:
    """Each name of the file with any that the graph's facts have in another letter case, and the file lacks."""
    if at is None:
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
    snapshot = loading.snapshot(service, at := loading.head(service, graph))
    shown = snapshot.unmerged if options.entities else snapshot  # a whole graph's merges can be undone in its copy
    statements = write_facts(options.format, _named(shown), any_false=not shown.rows[:, 3].all())
    if not options.entities:
        return statements
    with service.database.reading() as connection:
        decided = matches.of(connection, at.id)
    return chain(write_records(dump.records(snapshot, decided)), statements)


def _named(snapshot: Snapshot) -> Iterator[tuple[str, str, str, bool]]:
    texts = snapshot.names
    for first in range(0, len(snapshot.rows), _ROWS_AT_ONCE):
        for subject, relation, target, holds in snapshot.rows[first : first + _ROWS_AT_ONCE].tolist():
            yield texts[subject], texts[relation], texts[target], bool(holds)
