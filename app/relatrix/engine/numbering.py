"""Between the store's numbers and a model's.

The store gives every name one *id*. A model numbers its entities from 0, and its relations from 0 too. Each of those
is a ``Space``, and a name's number there is its *position*.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relatrix.engine.aliases import Aliases
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Refusal
from relatrix_models.data import Graph, Ids, IndexedGraph, Mask, Triples, in_order

ABSENT = -1  # the position of a name that a space lacks


@dataclass(frozen=True, eq=False)
class Space:
    """Some names in a fixed order: a model's entities, say."""

    ids: Ids  # the store's id at each position

    @cached_property
    def _positions(self) -> Ids:
        """By id. Look-ups clip, so one spare place at the end answers for every higher id."""
        positions = np.full(self.ids.max(initial=0) + 2, ABSENT)
        positions[self.ids] = np.arange(len(self.ids))
        return positions

    def positions(self, ids: Ids) -> Ids:
        """Each id's position, or ABSENT."""
        return self._positions.take(ids, mode="clip")

    def position(self, number: int) -> int:
        """One id's position, or ABSENT."""
        return self._positions.item(number) if number < len(self._positions) else ABSENT

    def renamed(self, aliases: Aliases) -> "Space":
        """The space after merges: each kept name that is not here takes the position of its first alias that is."""
        merged = np.flatnonzero(aliases.are_merged(self.ids))
        by_precedence = merged[np.argsort(aliases.ranks(self.ids[merged]))]
        kept_names, first_places = np.unique(aliases.kept(self.ids[by_precedence]), return_index=True)
        ids = self.ids.copy()
        ids[by_precedence[first_places]] = kept_names
        return self if np.array_equal(ids, self.ids) else Space(ids)

    def grown(self, snapshot: Snapshot, wanted: Mask) -> "Space":
        """The space with every ``wanted`` name that it lacks added at the end.

        They are added in alphabetical order, so nothing depends on the order in which facts were uploaded.
        """
        is_new = wanted.copy()
        is_new[self.ids] = False
        new_ids = sorted(np.flatnonzero(is_new).tolist(), key=snapshot.names.__getitem__)
        return Space(np.concatenate([self.ids, np.array(new_ids, dtype=np.int64)]))


@dataclass(frozen=True, eq=False)
class Subspace(Space):
    """A few of a space's names, at a cost that follows their number."""

    whole: Space
    places: Ids  # their positions there, ascending

    def positions(self, ids: Ids) -> Ids:
        in_whole = self.whole.positions(ids)
        positions = self.places.searchsorted(in_whole)
        is_here = self.places.take(positions, mode="clip") == in_whole
        return np.where(is_here, positions, ABSENT)


@dataclass(frozen=True, eq=False)
class Numbering:
    """A model's two spaces."""

    entities: Space
    relations: Space
    slots: Mask  # (relations, 2): whether each one's subjects, and its objects, were relations when the model learned

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Numbering":
        """A fresh numbering of all the snapshot's entities and relations."""
        empty = Space(np.empty(0, dtype=np.int64))
        return cls(empty, empty, np.empty((0, 2), dtype=bool)).grown(snapshot)

    def space(self, of_relations: bool) -> Space:
        return self.relations if of_relations else self.entities

    def outdated(self, snapshot: Snapshot) -> Mask:
        """For each relation, whether its slots now hold other kinds than the model learned. It then cannot answer."""
        slots_now = snapshot.kinds.slots[self.relations.ids]
        return np.asarray((slots_now != self.slots).any(axis=1))

    def grown(self, snapshot: Snapshot) -> "Numbering":
        """Number every entity and relation of the snapshot. Names that have a position keep it.

        Refuses if a relation that has facts is outdated.
        """
        has_facts = snapshot.kinds.uses[self.relations.ids] > 0
        outdated = self.relations.ids[self.outdated(snapshot) & has_facts]
        if len(outdated):
            raise Refusal(
                409,
                "retrain_needed",
                f"The kinds of the slots of {snapshot.names[outdated[0]]!r} have changed since the active model "
                "learned it, so that model cannot be extended. Train again.",
            )
        entities = self.entities.grown(snapshot, snapshot.kinds.is_entity)
        relations = self.relations.grown(snapshot, snapshot.kinds.is_relation)
        slots = snapshot.kinds.slots[relations.ids]
        slots[: len(self.slots)] = self.slots
        return Numbering(entities, relations, slots)

    def to_model(self, facts: Triples, snapshot: Snapshot) -> Triples:
        """Facts in ids, as positions. ABSENT stands for a name that the model lacks, or an outdated relation."""
        relations = self.relations.positions(facts[:, 1])
        relations[np.isin(relations, np.flatnonzero(self.outdated(snapshot)))] = ABSENT
        slots = np.vstack([self.slots, [False, False]])  # the last row is ABSENT's
        ends = facts[:, ::2]
        ends = np.where(slots[relations], self.relations.positions(ends), self.entities.positions(ends))
        return np.column_stack([ends[:, 0], relations, ends[:, 1]])

    def to_store(self, facts: Triples) -> Triples:
        """Facts in positions, as ids."""
        stored = facts.copy()
        stored[:, 1] = self.relations.ids[facts[:, 1]]
        ends = stored[:, ::2]  # a view, so writing to it changes ``stored``
        is_relation = self.slots[facts[:, 1]]
        ends[is_relation] = self.relations.ids[ends[is_relation]]
        ends[~is_relation] = self.entities.ids[ends[~is_relation]]
        return stored

    def graph(self, snapshot: Snapshot) -> Graph:
        """What a model learns from: the snapshot's statements, types and attributes, without what has no position."""
        facts = self._sorted_in_model(snapshot.facts, snapshot)
        false_facts = self._sorted_in_model(snapshot.false_facts, snapshot)
        attributes = snapshot.entities.dataset(self.entities.ids)
        return Graph(len(self.entities.ids), len(self.relations.ids), facts, self.slots, false_facts, attributes)

    def graph_after(self, old: IndexedGraph, snapshot: Snapshot, changed: Triples | None) -> IndexedGraph:
        """As ``graph``, by amending an earlier one. ``changed`` has every statement written since, if that is known."""
        if changed is None or np.isin(changed[:, 1], self.relations.ids[self.outdated(snapshot)]).any():
            added, removed = self.graph(snapshot).changes_from(old)
        else:
            facts = self.to_model(changed, snapshot)
            is_numbered = (facts != ABSENT).all(axis=1)
            was_true = old.answers.has(facts)
            is_true = snapshot.stored.has(changed)
            added = facts[is_numbered & is_true & ~was_true]
            removed = facts[is_numbered & was_true & ~is_true]
        return old.after(
            in_order(added),
            in_order(removed),
            entities=len(self.entities.ids),
            relations=len(self.relations.ids),
            slots=self.slots,
            false_facts=self._sorted_in_model(snapshot.false_facts, snapshot),
            attributes=snapshot.entities.dataset(self.entities.ids),
        )

    def _sorted_in_model(self, statements: Triples, snapshot: Snapshot) -> Triples:
        """The statements whose three names all have a position, as positions, sorted."""
        in_model = self.to_model(statements, snapshot)
        return in_order(in_model[(in_model != ABSENT).all(axis=1)])
