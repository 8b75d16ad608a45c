"""A question in the data's own names: which paths lead to the entities, and which columns are measured and tested."""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data import NO_ROW, Column, Database, ForeignKey, Table
from relatrix_models.forecasting.conditions import check_condition
from relatrix_models.forecasting.names import find_name, listed
from relatrix_models.forecasting.paths import Path, Step, paths_from
from relatrix_models.forecasting.question import BadQuestion, Condition, Question
from relatrix_models.forecasting.times import time_source

ENTITY_NAME = "name"  # the key of a table that is made from a column's values


@dataclass(frozen=True)
class ColumnPath:
    """A column of some table, as seen from rows that reach it by ``path``, which is empty for their own."""

    path: Path
    table: str
    name: str


@dataclass(frozen=True)
class Filter:
    column: ColumnPath
    condition: Condition


@dataclass(frozen=True)
class Target:
    events: str
    to_entities: Path
    measured: ColumnPath | None  # for `sum`, `mean`, `min` and `max`
    to_items: Path  # for `next`: to the rows among which the answers are
    filters: tuple[Filter, ...]
    listings: tuple[Step, ...]  # from a column to the table that `with_listed_values` makes of its values

    @property
    def entities(self) -> str:
        return self.to_entities[-1].end

    @property
    def names_entities_by_column(self) -> bool:
        """Whether the entities are the values of a column, and no table's rows."""
        return self.to_entities[-1] in self.listings

    @property
    def items(self) -> str:
        return self.to_items[-1].end


def resolve(database: Database, question: Question) -> Target:
    """Raises BadQuestion, which says what could be named instead. The database's times must be set."""
    events = _find_events(database, question.events)
    listings: list[Step] = []
    to_entities = _find_entities(database, events, question)
    to_entities = to_entities or _list_values(database, events, question.entities, listings)
    if not to_entities:
        choices = f"The tables are {listed(table.name for table in database.tables)}"
        raise BadQuestion(f"`for` names no table, and no column of {events.name!r}. {choices}.")
    _require_time(database, events, avoiding=frozenset([to_entities[-1].end]))
    measured = None
    to_items: Path = ()
    if question.measure in ("any", "count"):
        if question.of is not None:
            raise BadQuestion(f"`{question.measure}` measures no column. Leave out `of`, or pass measure=sum.")
    elif question.of is None:
        raise BadQuestion(f"`{question.measure}` needs `of`, such as one of {_choices(events, question)}.")
    elif question.measure == "next":
        to_items = _find_link(database, events, question.of) or _list_values(database, events, question.of, listings)
        if not to_items:
            raise BadQuestion(f"{events.name!r} has no link {question.of!r}. It has {_choices(events, question)}.")
    else:
        measured = _find_column(database, events, question.of)
        if database[measured.table][measured.name].kind != "number":
            raise BadQuestion(f"{measured.name!r} holds no numbers. These do: {_choices(events, question)}.")
    filters = tuple(_resolve_condition(database, events, condition) for condition in question.where)
    return Target(events.name, to_entities, measured, to_items, filters, tuple(dict.fromkeys(listings)))


def with_listed_values(database: Database, target: Target) -> Database:
    """With a table of the distinct values of each column that the target lists, to which that column then links."""
    tables = {table.name: table for table in database.tables}
    for step in target.listings:
        owner = tables[step.child]
        column = owner[step.link]
        _, first_rows, positions = np.unique(column.values, return_index=True, return_inverse=True)
        first_rows = first_rows[~column.is_blank[first_rows]]
        names = Column.from_texts(ENTITY_NAME, column.take(first_rows).texts)
        link = ForeignKey(step.link, step.parent, np.where(column.is_blank, NO_ROW, positions))
        tables[step.child] = replace(owner, foreign_keys=(*owner.foreign_keys, link))
        tables[step.parent] = Table(step.parent, (names,), key=ENTITY_NAME)
    return Database(tuple(tables.values()))


def _find_events(database: Database, wanted: str) -> Table:
    names = [table.name for table in database.tables]
    name = find_name(wanted, names)
    if name is None:
        raise BadQuestion(f"`events` names no table: {wanted!r}. The tables are {listed(names)}.")
    _require_time(database, database[name])
    return database[name]


def _require_time(database: Database, events: Table, avoiding: frozenset[str] = frozenset()) -> None:
    """Events cannot take their time from the tables to avoid, as a customer's do not from its day of joining."""
    if time_source(database, events.name, avoiding):
        return
    dates = [column.name for column in events.columns if column.kind == "date"]
    remedy = "It needs a column of dates. If one was read as something else, pass kinds=COLUMN:date."
    if dates:
        remedy = f"Declare one of {listed(dates)} as its time."
    raise BadQuestion(f"The rows of {events.name!r} have no time, so they are no events. {remedy}")


def _all_paths(database: Database, events: Table) -> list[Path]:
    """Those on which each event has one end come first."""
    return [*paths_from(database, events.name), *paths_from(database, events.name, through_children=True)]


def _find_entities(database: Database, events: Table, question: Question) -> Path:
    """Empty if `for` names neither a table nor a link."""
    name = find_name(question.entities, [table.name for table in database.tables])
    if name is None:
        return _find_link(database, events, question.entities)
    paths = [path for path in _all_paths(database, events) if path[-1].end == name]
    if not paths:
        if _find_own_column(events, question.entities):
            return ()
        raise BadQuestion(
            f"No links lead from {events.name!r} to {name!r}. Import the column that refers to it as a link."
        )
    ways = "; ".join(listed(step.link for step in reversed(path)) for path in paths[:5])
    if question.path:
        for path in paths:
            if _is_named(path, question.path) or _is_named(path, question.path[::-1]):
                return path
        raise BadQuestion(f"`path` does not lead from {name!r} to {events.name!r}. These do: {ways}.")
    shortest = [path for path in paths if (len(path), path[0].backward) == (len(paths[0]), paths[0][0].backward)]
    if len(shortest) > 1:
        raise BadQuestion(f"Several ways lead from {name!r} to {events.name!r}. Choose one as `path`: {ways}.")
    return shortest[0]


def _is_named(path: Path, links: tuple[str, ...]) -> bool:
    """The `^` of a backward step may be there or not, since the tables say each direction."""
    if len(path) != len(links):
        return False
    return all(_is_link(step, link.removeprefix("^")) for step, link in zip(path, links, strict=True))


def _is_link(step: Step, name: str) -> bool:
    return find_name(name, [step.link], step.child) is not None


def _find_link(database: Database, events: Table, name: str) -> Path:
    """The shortest path that ends in the link or the table of this name, or an empty one."""
    paths = _all_paths(database, events)
    by_link = (path for path in paths if _is_link(path[-1], name))
    by_table = (path for path in paths if find_name(name, [path[-1].end, path[-1].child]))
    return next(by_link, None) or next(by_table, ())


def _find_own_column(table: Table, name: str) -> str | None:
    return find_name(name, [column.name for column in table.columns if column.kind != "date"], table.name)


def _list_values(database: Database, events: Table, wanted: str, listings: list[Step]) -> Path:
    """The path to a table that is to be made of a column's values, or an empty one. Its last step joins ``listings``.

    The column is the events' own, or else that of the nearest table that they refer to.
    """
    for path in [(), *paths_from(database, events.name)]:
        table = database[path[-1].end] if path else events
        if name := _find_own_column(table, wanted):
            listings.append(Step(table.name, name, f"({name})"))
            return (*path, listings[-1])
    return ()


def _find_column(database: Database, events: Table, wanted: str) -> ColumnPath:
    """Among the events' own columns, or else those of the nearest table that they refer to."""
    for path in [(), *paths_from(database, events.name)]:
        table = database[path[-1].end] if path else events
        if name := find_name(wanted, [column.name for column in table.columns], table.name):
            return ColumnPath(path, table.name, name)
        link = find_name(wanted, [key.name for key in table.foreign_keys], table.name)
        for key in table.foreign_keys:
            parent = database[key.target]
            if key.name == link and parent.key is not None:
                return ColumnPath((*path, Step(table.name, key.name, parent.name)), parent.name, parent.key)
    names = listed(column.name for column in events.columns)
    raise BadQuestion(f"{events.name!r} has no column {wanted!r}. It has {names}.")


def _resolve_condition(database: Database, events: Table, condition: Condition) -> Filter:
    column = _find_column(database, events, condition.attribute)
    check_condition(database[column.table][column.name], condition)
    return Filter(column, condition)


def _choices(events: Table, question: Question) -> str:
    """What `of` could name."""
    if question.measure == "next":
        categories = [column.name for column in events.columns if column.kind == "category"]
        return listed(dict.fromkeys([*(key.name for key in events.foreign_keys), *categories]))
    return listed(column.name for column in events.columns if column.kind == "number" and column.name != events.key)
