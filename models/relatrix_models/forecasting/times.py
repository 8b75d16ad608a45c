"""When rows happened. A time is a number of days since 1970."""

import datetime
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from relatrix_models.data import Column, Database, Doubles, Table
from relatrix_models.forecasting.names import noun, unqualified, words

# A date with one of these words says when something else happened, or will, or when its row was last written.
_OTHER_EVENTS = {
    *("birth", "birthday", "birthdate", "born", "dob", "death", "died", "hire", "hired", "founded"),
    *("updated", "update", "modified", "edited", "last", "latest", "next", "deleted", "closed", "cancelled"),
    *("due", "required", "expiry", "expires", "expiration", "end", "until", "valid"),
}
_PLAIN_WORDS = {"date", "time", "datetime", "timestamp", "ts", "day", "at", "on", "created", "create", "utc"}
_MOSTLY = 0.9
_LEAD_DAYS = 7  # by which a part may come before its whole, as a qualifying does before its race
_MOST_STRAY_SHARE = 0.002
_MOST_LATE_SHARE = 0.01
_SILENCE_IN_GAPS = 4  # times the longest earlier gap between events
_SHORTEST_SILENCE_DAYS = 35  # longer than a month, so that a monthly batch is no stray
_EPOCH = datetime.datetime(1970, 1, 1)


def infer_time(table: Table) -> str | None:
    """The date column that says when each row happened, where that is plain from the names or the order of dates."""
    dates = [column for column in table.columns if column.kind == "date"]
    candidates = [column for column in dates if not _OTHER_EVENTS & _own_words(column, table)]
    if len(candidates) == 1:
        return candidates[0].name
    own_words = _PLAIN_WORDS | set(words(table.name)) | set(words(noun(table.name)))
    plainly_named = [column for column in candidates if _own_words(column, table) <= own_words]
    if len(plainly_named) == 1:
        return plainly_named[0].name
    earliest = [column for column in candidates if all(_comes_first(column, other) for other in candidates)]
    return earliest[0].name if earliest else None


def _own_words(column: Column, table: Table) -> set[str]:
    return set(words(unqualified(column.name, table.name)))


def _comes_first(column: Column, other: Column) -> bool:
    """Whether it is there and no later in nearly all rows that have the other, as an order is before its shipping."""
    has_other = ~other.is_blank
    return bool((column.values <= other.values)[has_other].sum() >= _MOSTLY * has_other.sum())


def choose_times(database: Database) -> dict[str, str]:
    """The time column of each table that has one: the declared one, or else an inferred one."""
    proposed = {table.name: time for table in database.tables if (time := table.time or infer_time(table))}
    return {
        name: time
        for name, time in proposed.items()
        if database[name].time or _precedes_its_children(database, name, proposed)
    }


def _precedes_its_children(database: Database, name: str, times: Mapping[str, str]) -> bool:
    """Whether the rows mostly came before those that refer to them. A customer's date of last contact does not."""
    own_times = database[name][times[name]].values
    first_child = np.full(len(own_times) + 1, np.inf)  # the last is NO_ROW's
    for child in database.tables:
        for key in child.foreign_keys:
            if key.target == name != child.name and child.name in times:
                np.fmin.at(first_child, key.rows, child[times[child.name]].values)
    first_child = first_child[:-1]
    is_late = own_times > first_child + _LEAD_DAYS
    return bool(is_late.sum() <= (1 - _MOSTLY) * np.isfinite(first_child).sum())


def with_times(database: Database, times: Mapping[str, str]) -> Database:
    """With just these time columns, by table, as far as it still has them."""
    tables = []
    for table in database.tables:
        dates = {column.name for column in table.columns if column.kind == "date"}
        tables.append(replace(table, time=times[table.name] if times.get(table.name) in dates else None))
    return Database(tuple(tables))


def time_source(database: Database, name: str, avoiding: frozenset[str] = frozenset()) -> str | None:
    """The column that dates a table's rows: its own, or that of a table that they belong to. Times must be set."""
    table = database[name]
    if table.time is not None:
        return table.time
    parents = [key.target for key in table.foreign_keys if key.target not in {name, *avoiding}]
    return next(filter(None, (time_source(database, parent, avoiding | {name}) for parent in parents)), None)


def history_span(times: Doubles) -> tuple[float, float]:
    """The first and the latest of some times, apart from strays such as 1900-01-01 or a mistyped year.

    Strays are a very few times that lie further from the others than those lie from each other. So are a very few
    that come after a silence far longer than any before it, as orders for a later day do.
    """
    first, latest = float(times.min()), float(times.max())
    stray_count = max(1, int(_MOST_STRAY_SHARE * len(times)))
    if len(times) <= 10 * stray_count:
        return first, latest
    inner_first, inner_latest = np.partition(times, [stray_count, -1 - stray_count])[[stray_count, -1 - stray_count]]
    length = inner_latest - inner_first
    plausible = times[(times >= inner_first - length) & (times <= inner_latest + length)]
    return float(plausible.min()), _end_before_silence(plausible)


def _end_before_silence(times: Doubles) -> float:
    """The last time before a long silence that only a very few times follow, or else the last of all."""
    times = np.sort(times)
    gaps = np.diff(times)
    late_count = max(1, int(_MOST_LATE_SHARE * len(times)))
    long_silence = max(_SILENCE_IN_GAPS * gaps[:-late_count].max(initial=0), _SHORTEST_SILENCE_DAYS)
    silences = np.flatnonzero(gaps > long_silence)
    return float(times[silences[0] if len(silences) else -1])


def to_iso(time: float) -> str:
    """A date, with its time of day unless that is midnight."""
    moment = _EPOCH + datetime.timedelta(milliseconds=round(time * 86_400_000))
    return moment.isoformat().removesuffix("T00:00:00")


def from_iso(text: str) -> float:
    """A date alone is its midnight, and a time with no offset is in UTC. Raises ValueError for any other text."""
    moment = datetime.datetime.fromisoformat(text)
    if moment.tzinfo is not None:
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return (moment - _EPOCH) / datetime.timedelta(days=1)
