"""A graph's types, each with the time that makes its rows events."""

from collections.abc import Mapping, Sequence

from relatrix.engine.forecast_tables import forecast_database, type_times
from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Page, Paging, Refusal
from relatrix.schemas.tables import EntityType, TypeDeclaration, TypesDeclared
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.store import forecasts
from relatrix_models.data import Database
from relatrix_models.forecasting import find_name, listed


def page(service: Service, graph: str, wanted: Paging) -> Page[EntityType]:
    at = loading.head(service, graph)
    snapshot = loading.snapshot(service, at)
    with service.database.reading() as connection:
        types = _describe(snapshot, forecasts.declared_times(connection, at.id))
    after = paging.position(wanted, paging.TEXT) or ""
    return paging.page(sorted(name for name in types if name > after), wanted, str, types.__getitem__)


def declare(service: Service, graph: str, declarations: Sequence[TypeDeclaration]) -> TypesDeclared:
    """Stores all or none. A forecast that exists keeps the times that it was made with."""
    snapshot = loading.snapshot(service, loading.head(service, graph))
    database = forecast_database(snapshot, {})
    times = {one.name: _find_time(snapshot, database, one) for one in declarations}
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        forecasts.declare_times(connection, row.id, times)
        declared = forecasts.declared_times(connection, row.id)
    types = _describe(snapshot, declared)
    return TypesDeclared(items=[types[name] for name in times], next_cursor=None, declared=len(times))


def _describe(snapshot: Snapshot, declared: Mapping[str, str]) -> dict[str, EntityType]:
    return {
        name: EntityType(
            name=name,
            entities=len(snapshot.entities.of_type(name)),
            time=time,
            declared=time is not None and time == declared.get(name),
        )
        for name, time in type_times(snapshot, declared).items()
    }


def _find_time(snapshot: Snapshot, database: Database, declaration: TypeDeclaration) -> str | None:
    """The attribute's full name. Refuses one that is no date of that type's entities."""
    Lookup(snapshot).of_type(declaration.name)  # refuses an unknown type
    if declaration.time is None:
        return None
    dates = [column.name for column in database[declaration.name].columns if column.kind == "date"]
    found = find_name(declaration.time, dates, declaration.name)
    if found is None:
        detail = f"{declaration.time!r} is no date of the type {declaration.name!r}. Its dates are: {listed(dates)}."
        raise Refusal(422, "invalid_time", detail, suggestions=dates[:5])
    return found
