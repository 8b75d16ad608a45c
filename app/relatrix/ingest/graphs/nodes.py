"""The labels, types and attributes of a graph file's nodes. An entity has one value of each."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

from relatrix.ingest.collector import Collector, Described, name_fault
from relatrix.ingest.edges.spelling import prefixes
from relatrix.ingest.problems import shown
from relatrix.schemas import limits
from relatrix.schemas.entities import Value
from relatrix.schemas.names import clean_name

LABEL, TYPE = "\0label", "\0type"  # which no attribute can be called
_MEMORY_BYTES, _CELL_BYTES = 2**30, 300  # they wait in memory, because a node's values may come in any order
_ROLES = {"label": LABEL, "name": LABEL, "lbl": LABEL, "type": TYPE, "labels": TYPE, "labelv": TYPE}


class Nodes:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._prefixes = prefixes(collector.options)
        self._size = 0
        self._names: dict[str, None] = {}
        self._fields: dict[str, dict[str, tuple[int, Value]]] = defaultdict(dict)

    def describe(self, name: str, values: Mapping[str, Any]) -> None:
        """`name` makes a better label than `label`, which may hold a kind. The one not taken is an attribute."""
        roles = {_ROLES[key.lower()]: key for key in sorted(values) if key.lower() in _ROLES and values[key]}
        fields = {key: role for role, key in roles.items()}
        self.put(name, LABEL, None)
        for key, value in values.items():
            for one in value if isinstance(value, list) else [value]:
                self.put(name, fields.get(key, key), float(one) if isinstance(one, Decimal) else one)

    def put(self, name: str, field: str, value: Any, rank: int = 0) -> None:
        """Of several values, the first of the lowest rank stays."""
        if not self._collector.options.attributes or name_fault(name := self._prefixes[0] + name.strip()):
            return
        self._size += _CELL_BYTES + len(str(value))
        if self._size > _MEMORY_BYTES:
            detail = f"The labels and attributes were too many, and from {shown(name)} on they were left out."
            self._collector.warn("values_limit", detail)
            return
        self._names[name := clean_name(name)] = None
        if value is None or value == "":
            return
        if not self._fits(field, value):
            self._note("values_skipped", name, field, "is nested, endless or too long, and was left out")
            return
        if field in (LABEL, TYPE):
            value = clean_name(str(value).lstrip(":" if field == TYPE else ""))  # APOC writes :Person
        cells = self._fields[field if field in (LABEL, TYPE) else clean_name(field)]
        if (held := cells.setdefault(name, (rank, value)))[1] != value:
            kept = "One was kept: the first in English or in no language, or else the first"
            self._note("several_values", name, field, f"has several values. {kept}")
        cells[name] = (rank, value) if rank < held[0] else held

    def _note(self, code: str, name: str, field: str, what: str) -> None:
        self._collector.count(code, f"For {shown(name)}, {shown(field.strip(chr(0)))} {what}.")

    def finish(self, but: Collection[str] = ()) -> None:
        """`but` holds the relations, which would become entities if they were described."""
        if any(name in self._names for name in but):
            self._collector.warn("relations_undescribed", "The labels and literals of relations were left out.")
        rows = {name: row for row, name in enumerate(name for name in self._names if name not in but)}
        if rows and self._prefixes[0] != self._prefixes[1]:
            self._collector.warn("nodes_skipped", "Nodes were left out, since with two `prefixes` each has two names.")
        elif rows:
            columns = {
                field: {rows[name]: value for name, (_, value) in cells.items() if name in rows}
                for field, cells in self._fields.items()
            }
            labels, types = columns.pop(LABEL, None), columns.pop(TYPE, None)
            self._collector.nodes = len(rows)
            self._collector.entities.append([Described(list(rows), columns, labels, types)])

    def _fits(self, field: str, value: Any) -> bool:
        if field in (LABEL, TYPE):
            return isinstance(value, Value) and not name_fault(str(value).lstrip(":"))
        if field not in self._fields and (name_fault(field) or len(self._fields) >= limits.ATTRIBUTES):
            return False
        if isinstance(value, str):
            return len(data := value.encode(errors="ignore")) <= limits.VALUE_BYTES and data.decode() == value
        return isinstance(value, int | float) and abs(value) < 1e300
