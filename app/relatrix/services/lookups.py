"""Look-ups: which stored entity a row is. They need no model and no job, and store nothing."""

from relatrix.engine.lookup import Lookup
from relatrix.engine.lookups.entity_list import EntityList
from relatrix.engine.lookups.finder import Finder, Question
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.lookups import AskedRow, LookUp
from relatrix.services import loading
from relatrix.services.context import Service
from relatrix.services.replies import Results
from relatrix.store import sources
from relatrix.store.graphs import Head

ROWS_AT_ONCE = 250  # between checks on the request's time


def look_up(service: Service, graph: str, request: LookUp) -> Results:
    types = () if request.type is None else (request.type,)
    finder = open_finder(service, graph, types, request.min_probability, request.evidence)

    def find(rows: list[AskedRow]) -> list[dict[str, object]]:
        return finder.find([Question(row.label, list((row.attributes or {}).items()), request.limit) for row in rows])

    results = Results()
    results.together(results.valid(request.rows), find, ROWS_AT_ONCE)
    return results


def open_finder(
    service: Service, graph: str, types: tuple[str, ...], min_probability: float, with_evidence: bool = True
) -> Finder:
    """For the entities of these types, or of any, as they are now."""
    at = loading.head(service, graph)

    def read_label_columns() -> set[str]:
        with service.database.reading() as connection:
            tables = sources.definitions(connection, at.id).values()
        return {name for table in tables for one in table.with_role("label") for name in (one.heading, one.name)}

    return Finder(*_load_list(service, at, types), read_label_columns, min_probability, with_evidence)


def _load_list(service: Service, at: Head, types: tuple[str, ...]) -> tuple[Snapshot, EntityList]:
    key = ("entity list", at.id, types)
    with service.cache.loading(key):
        held: EntityList = service.cache.get(key) or EntityList(types)
        snapshot = loading.snapshot(service, at._replace(revision=max(at.revision, held.revision)))
        if held.revision < snapshot.revision:
            for name in types:
                Lookup(snapshot).of_type(name)
            held = held.at(snapshot)
            service.cache.put(key, held, held.bytes)
    return snapshot, held
