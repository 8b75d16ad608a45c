"""What holds in each of a graph's tables. It is mined from today's cells, and needs no model."""

from functools import cached_property
from weakref import WeakKeyDictionary

from relatrix.engine.cells.values import ValueWriter
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.tables import graph_tables
from relatrix.schemas.cells import Constraint
from relatrix_models.tables import mine_constraints
from relatrix_models.tables.filling import Solver


class MinedTable:
    """One type's table with its constraints, each kind of which is mined when it is first needed."""

    def __init__(self, snapshot: Snapshot, type_name: str) -> None:
        tables = graph_tables(snapshot)
        self.entities = tables.entities[type_name]
        self.solver = Solver(mine_constraints(tables.as_sheet(type_name)))
        self.table = self.solver.constraints.table
        stored = snapshot.entities.columns
        self.attributes = {
            one.name: stored[one.name] for one in tables.database[type_name].columns if one.name in stored
        }
        self._writers: dict[str, ValueWriter] = {}
        self._codes: dict[str, dict[str, int]] = {}

    def writer(self, attribute: str) -> ValueWriter:
        if attribute not in self._writers:
            self._writers[attribute] = ValueWriter(self.attributes[attribute], self.table[attribute])
        return self._writers[attribute]

    def codes(self, name: str) -> dict[str, int]:
        """Each level's position in a column's ``levels``."""
        if name not in self._codes:
            self._codes[name] = {level: code for code, level in enumerate(self.table[name].levels)}
        return self._codes[name]

    @cached_property
    def listed(self) -> list[Constraint]:
        return [
            Constraint(
                type=self.table.name or None,
                kind=found.kind,
                attributes=list(found.attributes),
                text=found.text,
                support=found.support,
                confidence=found.confidence,
            )
            for found in self.solver.constraints
        ]


_mined: WeakKeyDictionary[Snapshot, dict[str, MinedTable]] = WeakKeyDictionary()


def mined_table(snapshot: Snapshot, type_name: str) -> MinedTable:
    """Kept as long as the snapshot is."""
    tables = _mined.setdefault(snapshot, {})
    if type_name not in tables:
        tables[type_name] = MinedTable(snapshot, type_name)
    return tables[type_name]


def types_with(snapshot: Snapshot, attribute: str | None = None) -> list[str]:
    """The tables that have this attribute, or for None any attribute."""
    wanted = snapshot.entities.columns.keys() if attribute is None else {attribute}
    if not wanted:
        return []
    tables = graph_tables(snapshot).database.tables
    return [table.name for table in tables if any(column.name in wanted for column in table.columns)]


def list_constraints(snapshot: Snapshot, type_name: str | None) -> list[Constraint]:
    """Of one type's table, or for None of every table."""
    names = [name for name in types_with(snapshot) if type_name in (None, name)]
    return [constraint for name in names for constraint in mined_table(snapshot, name).listed]
