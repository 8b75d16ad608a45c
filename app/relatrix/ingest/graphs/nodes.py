"""The labels, types and attributes of a graph file's nodes.

An entity has one value of each attribute, of bounded length. What does not fit there goes into further attributes.
"""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from relatrix.ingest.collector import Collector, Described, name_fault
from relatrix.ingest.edges.cell_options import prefixes
from relatrix.ingest.problems import shown, unreadable
from relatrix.schemas import limits
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import Value
from relatrix.schemas.names import clean_name

# The two fields that are no attributes. No name holds NUL, so no attribute can be called so.
LABEL = "\0label"
TYPE = "\0type"

_FIELD_OF_KEY = {"label": LABEL, "name": LABEL, "lbl": LABEL, "type": TYPE, "labels": TYPE, "labelv": TYPE}
_MEMORY_BYTES = 2**30  # values wait in memory, because a node's may come anywhere in the file
_BYTES_PER_VALUE = 300  # about what Python spends on one, beside its text
_PART_CHARACTERS = limits.VALUE_BYTES // 4  # a character has up to four bytes
_REMEDY = "For the facts alone, pass attributes=false"


class Nodes:
    """Gathers what a file says about its nodes. Call `finish` after the file's facts have been added."""

    def __init__(self, collector: Collector) -> None:
        self.relations: set[str] = set()  # names that must not become entities by being described
        self._collector = collector
        self._bytes = 0
        self._names: dict[str, None] = {}  # an ordered set
        self._best: dict[str, dict[str, tuple[int, Value]]] = defaultdict(dict)  # by field and name, with its rank
        # By field and name, an ordered set of the further values, each with its place in the list that it came from.
        self._others: dict[str, dict[str, dict[tuple[Value, int], None]]] = defaultdict(dict)

    def describe(self, name: str, values: Mapping[str, Any]) -> None:
        """Adds a node with its values, by the file's own keys. A list gives several values."""
        if self._collector.options.attributes and name_fault(name):
            self._collector.count("nodes_skipped", "Nodes with no usable id or name were left out.")
        # Sorting lets `name` beat `label`, which may hold a kind. The key that loses stays an attribute.
        key_of_field = {}
        for key in sorted(values):
            if key.lower() in _FIELD_OF_KEY and values[key]:
                key_of_field[_FIELD_OF_KEY[key.lower()]] = key
        field_of_key = {key: field for field, key in key_of_field.items()}
        self.put(name, LABEL, None)
        for key, value in values.items():
            for place, item in enumerate(value if isinstance(value, list) else [value]):
                self.put(name, field_of_key.get(key, key), item, place=place)

    def put(self, name: str, field: str, value: Any, rank: int = 0, place: int = 0) -> None:
        """Adds one value. Of several, the first of the lowest rank is the field's own.

        `place` is the value's position in a list, so that a list may hold a value twice.
        """
        if not self._collector.options.attributes or name_fault(name):
            return
        name = clean_name(name)
        self._names[name] = None
        value = _as_value(name, field, value)
        self._spend_memory(value)
        if value is None:
            return
        if field not in (LABEL, TYPE):
            field = _attribute_name(field)
        if not _can_be_own_value(field, value):
            self._add_other(name, field, str(value), place)
            return
        if field in (LABEL, TYPE):
            value = clean_name(str(value).lstrip(":" if field == TYPE else ""))  # APOC writes :Person

        held = self._best[field].get(name)
        if held is None or rank < held[0]:
            self._best[field][name] = (rank, value)
        if held is not None and (held[1] != value or place > 0):
            self._add_other(name, field, held[1] if rank < held[0] else value, place)

    def _add_other(self, name: str, field: str, value: Value, place: int) -> None:
        self._others[field].setdefault(name, {})[value, place] = None
        detail = f"Further values, such as those of {shown(name)}, are a JSON list in {shown(_others_name(field))}."
        self._collector.count("several_values", detail)

    def _spend_memory(self, value: Value | None) -> None:
        self._bytes += _BYTES_PER_VALUE + (len(value) if isinstance(value, str) else 0)
        if self._bytes > _MEMORY_BYTES:
            cause = f"The nodes' labels and attributes need over {_MEMORY_BYTES:,} bytes of memory."
            raise Refusal(413, "too_large", f"{cause} Split the file, or import its nodes as a table. {_REMEDY}.")

    def finish(self) -> None:
        """Gives the nodes to the collector as entities."""
        if not self.relations.isdisjoint(self._names):
            self._collector.warn("relations_undescribed", "The labels and literals of relations were left out.")
        nodes = self._name_entities()
        if not nodes:
            return
        rows_of_node = defaultdict(list)
        for row, node in enumerate(nodes.values()):
            rows_of_node[node].append(row)
        columns = {}
        for field, cells in self._cells().items():
            column = {row: value for node, value in cells.items() for row in rows_of_node.get(node, ())}
            if column:
                columns[field] = column
        labels = columns.pop(LABEL, None)
        types = columns.pop(TYPE, None)
        if len(columns) > limits.ATTRIBUTES:
            raise Refusal(413, "too_large", f"The nodes have over {limits.ATTRIBUTES:,} attributes. {_REMEDY}.")
        self._collector.nodes = len(nodes)
        self._collector.entities.append([Described(list(nodes), columns, labels, types)])

    def _name_entities(self) -> dict[str, str]:
        """Each entity's name, with its node's. Under two `prefixes`, a node has each name that the facts give it."""
        subject_prefix, object_prefix = prefixes(self._collector.options)
        linked = set(self._collector.names) if subject_prefix != object_prefix else set()
        entities = {}
        for node in self._names:
            if node in self.relations or name_fault(subject_prefix + node):
                continue
            names = [name for name in (subject_prefix + node, object_prefix + node) if name in linked]
            for name in names or [clean_name(subject_prefix + node)]:
                entities[name] = node
        return entities

    def _cells(self) -> dict[str, dict[str, Value]]:
        """By field and node. A text that is too long goes on in `FIELD (part 2)` and so forth."""
        whole: dict[str, dict[str, Value]] = defaultdict(dict)
        for field, ranked in self._best.items():
            whole[field] = {node: value for node, (_, value) in ranked.items()}
        for field, others in self._others.items():
            for node, values in others.items():
                whole[_others_name(field)][node] = json.dumps([value for value, _ in values], ensure_ascii=False)
        later_parts: dict[str, dict[str, Value]] = defaultdict(dict)
        for field, cells in whole.items():
            for node, value in cells.items():
                if isinstance(value, str) and len(value.encode()) > limits.VALUE_BYTES:
                    cells[node] = value[:_PART_CHARACTERS]
                    for number, start in enumerate(range(_PART_CHARACTERS, len(value), _PART_CHARACTERS), 2):
                        part_name = _attribute_name(f"{field} (part {number})")
                        later_parts[part_name][node] = value[start : start + _PART_CHARACTERS]
                    detail = f"A long text of {shown(node)} goes on in {shown(f'{field} (part 2)')}."
                    self._collector.count("long_values", detail)
        return whole | later_parts


def _as_value(name: str, field: str, value: Any) -> Value | None:
    """A number, a truth value or valid text, or None for no value. What is nested becomes JSON text."""
    if isinstance(value, Decimal):
        value = float(value)
    if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, int | float):
        return value
    if not isinstance(value, str):
        try:
            value = json.dumps(value, ensure_ascii=False, default=float)
        except TypeError:  # the JSON reader's mark for a key that an object has twice
            cause = f"the node {shown(name)} has a key twice in {shown(field.lstrip(chr(0)))}, with different values"
            raise unreadable(f"{cause}. Remove one. {_REMEDY}.") from None
    return str(value).encode(errors="backslashreplace").decode()  # JSON can spell half of a surrogate pair


def _can_be_own_value(field: str, value: Value) -> bool:
    if field in (LABEL, TYPE):
        return not name_fault(str(value).lstrip(":"))
    return isinstance(value, str) or abs(value) < limits.LARGEST_VALUE


def _attribute_name(key: str) -> str:
    if not key.strip():
        return "(unnamed)"
    if fault := name_fault(key):
        raise unreadable(f"the nodes' attribute {shown(key)} {fault}. Rename it. {_REMEDY}.")
    return clean_name(key)


def _others_name(field: str) -> str:
    return _attribute_name(field.lstrip("\0") + " (others)")
