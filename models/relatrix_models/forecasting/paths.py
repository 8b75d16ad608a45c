"""Ways from one table to another along foreign keys."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from relatrix_models.data import NO_ROW, Database, Ids, matches

_MOST_STEPS = 4
_MOST_PATHS = 2_000  # a schema with many loops has more paths than anyone could mean


@dataclass(frozen=True)
class Step:
    """Along the foreign key ``link`` of the table ``child``: to its ``parent``, or if ``backward`` from it."""

    child: str
    link: str
    parent: str
    backward: bool = False

    @property
    def end(self) -> str:
        return self.child if self.backward else self.parent


Path = tuple[Step, ...]


def paths_from(database: Database, start: str, *, through_children: bool = False) -> Iterator[Path]:
    """The paths to parents, their parents and so on, shortest first. None passes a table twice.

    With ``through_children``, the paths that first go back to a child, as from an invoice over its lines to products.
    """
    frontier: list[Path] = [()]
    if through_children:
        frontier = [
            (Step(table.name, key.name, start, backward=True),)
            for table in database.tables
            for key in table.foreign_keys
            if key.target == start and table.name != start
        ]
    for _ in range(_MOST_STEPS):
        frontier = [longer for path in frontier for longer in _extensions(database, start, path)][:_MOST_PATHS]
        yield from frontier


def _extensions(database: Database, start: str, path: Path) -> Iterator[Path]:
    end = path[-1].end if path else start
    visited = {start, *(step.end for step in path)} if path else set()
    for key in database[end].foreign_keys:
        if key.target not in visited:
            yield (*path, Step(end, key.name, key.target))


def has_path(database: Database, path: Path) -> bool:
    """Whether the database still has each of its links."""
    links = {(table.name, key.name, key.target) for table in database.tables for key in table.foreign_keys}
    return all((step.child, step.link, step.parent) in links for step in path)


def follow(database: Database, path: Path, rows: Ids) -> tuple[Ids, Ids]:
    """Each distinct pair of a position in ``rows`` and a row that the path leads to from there, in that order."""
    positions, ends = np.arange(len(rows)), rows
    for step in path:
        [targets] = [key.rows for key in database[step.child].foreign_keys if key.name == step.link]
        if step.backward:
            children = np.argsort(targets, kind="stable")
            reached, found = matches(targets[children], ends)
            positions, ends = positions[reached], children[found]
        else:
            ends = targets[ends]
            positions, ends = positions[ends != NO_ROW], ends[ends != NO_ROW]
    if any(step.backward for step in path):
        end_count = len(database[path[-1].end])
        positions, ends = np.divmod(np.unique(positions * end_count + ends), max(end_count, 1))
    return positions, ends


def parent_rows(database: Database, path: Path, rows: Ids) -> Ids:
    """For each row, the one that a path with no backward step leads to, or NO_ROW."""
    parents = np.full(len(rows), NO_ROW)
    positions, ends = follow(database, path, rows)
    parents[positions] = ends
    return parents
