"""One attribute's stored values: as they were given, and as the numbers that a model reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.schemas.entities import AttributeKind, Value
from relatrix.values import arrays, kinds
from relatrix.values.folding import fold
from relatrix_models.data import AttributeColumn, Ids, matches


@dataclass(frozen=True, eq=False)
class StoredColumn:
    """The cells of one attribute that are not blank."""

    name: str
    declared: AttributeKind | None  # the kind that a user gave it, if any
    ids: Ids  # of the entities that have a value; the store's, ascending
    values: pa.Table  # a row for each of those, encoded as in ``values.arrays``

    @cached_property
    def kind(self) -> AttributeKind:
        """The declared kind, or else the one that its values suggest."""
        return self.declared or kinds.infer(self.values)

    def given(self, ids: Ids) -> list[Value | None]:
        """Each entity's value as it was given, or None."""
        found: list[Value | None] = [None] * len(ids)
        asked_rows, own_rows = matches(self.ids, ids)
        for row, value in zip(asked_rows.tolist(), arrays.decode(self._in_one_chunk.take(own_rows)), strict=True):
            found[row] = value
        return found

    @cached_property
    def _in_one_chunk(self) -> pa.Table:
        """Arrow would join the chunks again for each ``take``."""
        return self.values.combine_chunks()

    @cached_property
    def given_levels(self) -> dict[str, Value]:
        """A category's value as it was first given, by its level: 3 for "3", where the entities have integers."""
        codes, names = levels(self.values)
        _, first_rows = np.unique(codes, return_index=True)
        return dict(zip(names, arrays.decode(self.values.take(first_rows)), strict=True))

    @cached_property
    def by_id(self) -> AttributeColumn:
        """The column as a model reads it, but with the store's ids for entities."""
        return self.numbered(np.arange(self.ids.max(initial=0) + 1))

    def mentioning(self, word: str) -> Ids:
        """The entities whose value holds a word, which is given without case or accents."""
        return self.ids.compress(pc.match_substring(self._folded, word).to_numpy(zero_copy_only=False))

    @cached_property
    def _folded(self) -> pa.Array:
        return pa.array(map(fold, arrays.as_text(self.values).to_pylist()), pa.large_string())

    def value_of(self, number: int) -> float | None:
        """An entity's value as ``by_id`` has it: a number, or the position of a level. None if it is blank."""
        holders = self.by_id.entities
        place = int(holders.searchsorted(number))
        return self.by_id.values.item(place) if number in holders[place : place + 1] else None

    def numbered(self, positions: Ids) -> AttributeColumn:
        """The column as a model reads it. ``positions`` has its number for each id, negative where it has none."""
        entities = positions[self.ids]
        order = np.argsort(entities)
        order = order[entities[order] >= 0]
        if self.kind in ("number", "date"):
            measures = kinds.measures(self.values, self.kind)
            order = order[~np.isnan(measures[order])]  # a stray text is learned from as a blank
            return AttributeColumn(self.name, self.kind, entities[order], measures[order])
        codes, names = levels(self.values)
        return AttributeColumn(self.name, self.kind, entities[order], codes[order].astype(np.float64), names)


def levels(values: pa.Table) -> tuple[Ids, tuple[str, ...]]:
    """Each value's position among the *levels*, and the levels: the distinct values as texts, in order."""
    texts = arrays.as_text(values)
    distinct = pc.unique(texts).sort()
    return pc.index_in(texts, distinct).to_numpy().astype(np.int64), tuple(distinct.to_pylist())
