"""Look-ups: which stored entity a row is. They need no model and no job, and store nothing."""

from collections.abc import Callable, Sequence

from relatrix.engine.lookup import Lookup
from relatrix.engine.lookups.entity_list import EntityList, KeyedTable
from relatrix.engine.lookups.finder import Finder, Json
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.lookups import AskedRow, LookUp
from relatrix.services import loading
from relatrix.services.asked_rows import GivenRow, RowReader, find_keyed_tables
from relatrix.services.context import Service
from relatrix.services.replies import Results
from relatrix.store import sources
from relatrix.store.graphs import Head

ROWS_AT_ONCE = 250  # between checks on the request's time


def look_up(service: Service, graph: str, request: LookUp) -> Results:
    types = () if request.type is None else (request.type,)
    find = prepare(service, graph, types, request.min_probability, request.evidence)

    def answer(rows: list[AskedRow]) -> list[Json]:
        return find([GivenRow(row.label, list((row.attributes or {}).items()), request.limit) for row in rows])

    results = Results()
    results.together(results.valid(request.rows), answer, ROWS_AT_ONCE)
    return results


def prepare(
    service: Service, graph: str, types: tuple[str, ...], min_probability: float, with_evidence: bool = True
) -> Callable[[Sequence[GivenRow]], list[Json]]:
    """A function that looks rows up among the entities of these types, or of any, as they are now."""
    at = loading.head(service, graph)
    with service.database.reading() as connection:
        definitions = sources.definitions(connection, at.id).values()
    tables = [table for table in definitions if not types or table.type in types or table.shape == "typed_rows"]
    snapshot, listed = _load_list(service, at, types, find_keyed_tables(tables))
    reader = RowReader(snapshot, tables)
    finder = Finder(snapshot, listed, min_probability, with_evidence)
    return lambda rows: finder.find(reader.read(rows))


def _load_list(
    service: Service, at: Head, types: tuple[str, ...], keyed_tables: tuple[KeyedTable, ...]
) -> tuple[Snapshot, EntityList]:
    key = ("entity list", at.id, types, keyed_tables)
    with service.cache.loading(key):
        held: EntityList = service.cache.get(key) or EntityList(types, keyed_tables)
        snapshot = loading.snapshot(service, at._replace(revision=max(at.revision, held.revision)))
        if held.revision < snapshot.revision:
            for name in types:
                Lookup(snapshot).of_type(name)
            held = held.at(snapshot)
            service.cache.put(key, held, held.bytes)
    return snapshot, held
