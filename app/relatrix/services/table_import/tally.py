"""Counting what an import changes, with a few examples of each kind."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection

from relatrix.schemas.entities import Value
from relatrix.schemas.files import Change, ChangeKind, Changes
from relatrix.store import names
from relatrix.store.sources import Ids

EXAMPLES = 5  # of each kind


class Entity(NamedTuple):
    """An example's value that is an entity, whose name is looked up at the end."""

    id: int


class Example(NamedTuple):
    kind: ChangeKind
    row: int
    column: str | None = None
    before: Value | Entity | None = None
    after: Value | Entity | None = None


class Tally:
    """Of one table."""

    def __init__(self, type_name: str) -> None:
        self.counts: Counter[ChangeKind] = Counter()
        self._type = type_name
        self._examples: list[Example] = []
        self._shown: Counter[ChangeKind] = Counter()

    def count_rows(self, kind: ChangeKind, ids: Ids) -> None:
        self.counts[kind] += len(ids)
        for row in ids[:EXAMPLES].tolist():
            self.show(Example(kind, row))

    def show(self, example: Example) -> None:
        """Keeps an example, unless there are enough of its kind."""
        if self._shown[example.kind] < EXAMPLES:
            self._shown[example.kind] += 1
            self._examples.append(example)

    def changes(self, connection: Connection, graph_id: int) -> Changes:
        ids = {example.row for example in self._examples}
        ids |= {part.id for example in self._examples for part in example if isinstance(part, Entity)}
        name_of = names.texts(connection, graph_id, ids)

        def plain(value: Value | Entity | None) -> Value | None:
            return name_of[value.id] if isinstance(value, Entity) else value

        examples = [
            Change(
                change=example.kind,
                type=self._type,
                name=name_of[example.row],
                column=example.column,
                before=plain(example.before),
                after=plain(example.after),
            )
            for example in self._examples
        ]
        return Changes.model_validate({**self.counts, "examples": examples})
