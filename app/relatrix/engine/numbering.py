"""Between the store's one numbering of names and a model's two, of entities and of relations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relatrix.engine.aliases import Aliases
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Refusal
from relatrix_models.data import Graph, Ids, IndexedGraph, Mask, Triples, in_order

ABSENT = -1


@dataclass(frozen=True, eq=False)
class Space:
    """Some names in a fixed order: a model's entities, say."""

    ids: Ids  # the store's id at each position

    @cached_property
    def _positions(self) -> Ids:
        positions = np.full(self.ids.max(initial=0) + 2, ABSENT)  # the last one answers for every later id
        positions[self.ids] = np.arange(len(self.ids))
        return positions

    def positions(self, ids: Ids) -> Ids:
        return self._positions.take(ids, mode="clip")

    def position(self, number: int) -> int:
        return self._positions.item(number) if number < len(self._positions) else ABSENT

    def renamed(self, aliases: Aliases) -> "Space":
        """Each kept name that is not here takes the place of its first alias that is."""
        places = np.flatnonzero(aliases.are_merged(self.ids))
        places = places[np.argsort(aliases.ranks(self.ids[places]))]
        kept, first = np.unique(aliases.kept(self.ids[places]), return_index=True)
        ids = self.ids.copy()
        ids[places[first]] = kept
        return self if np.array_equal(ids, self.ids) else Space(ids)

    def grown(self, snapshot: Snapshot, wanted: Mask) -> "Space":
        """New names follow in alphabetical order, so nothing depends on the order in which facts were uploaded."""
        lacking = wanted.copy()
        lacking[self.ids] = False
        new = sorted(np.flatnonzero(lacking).tolist(), key=snapshot.names.__getitem__)
        return Space(np.concatenate([self.ids, np.array(new, dtype=np.int64)]))


@dataclass(frozen=True, eq=False)
class Subspace(Space):
    """A few of a space's names, at a cost that follows their number."""

    whole: Space
    places: Ids  # their positions there, ascending

    def positions(self, ids: Ids) -> Ids:
        wanted = self.whole.positions(ids)
        found = self.places.searchsorted(wanted)
        return np.where(self.places.take(found, mode="clip") == wanted, found, ABSENT)


@dataclass(frozen=True, eq=False)
class Numbering:
    entities: Space
    relations: Space
    slots: Mask  # (relations, 2), as the model knows them

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Numbering":
        nothing = Space(np.empty(0, dtype=np.int64))
        return cls(nothing, nothing, np.empty((0, 2), dtype=bool)).grown(snapshot)

    def space(self, of_relations: bool) -> Space:
        return self.relations if of_relations else self.entities

    def outdated(self, snapshot: Snapshot) -> Mask:
        """The relations whose slots now hold other kinds than the model learned. It can say nothing of them."""
        differs: Mask = np.asarray((snapshot.kinds.slots[self.relations.ids] != self.slots).any(axis=1))
        return differs

    def grown(self, snapshot: Snapshot) -> "Numbering":
        """Number every entity and relation of the snapshot. Names that have a number keep it."""
        relations = self.relations.grown(snapshot, snapshot.kinds.is_relation)
        slots = snapshot.kinds.slots[relations.ids]
        if len(changed := self.relations.ids[self.outdated(snapshot) & (snapshot.kinds.uses[self.relations.ids] > 0)]):
            raise Refusal(
                409,
                "retrain_needed",
                f"The kinds of the slots of {snapshot.names[changed[0]]!r} have changed since the active model "
                "learned it, so that model cannot be extended. Train again.",
            )
        slots[: len(self.slots)] = self.slots
        return Numbering(self.entities.grown(snapshot, snapshot.kinds.is_entity), relations, slots)

    def to_model(self, facts: Triples, snapshot: Snapshot) -> Triples:
        """ABSENT stands for a name that the model lacks, or a relation that is outdated."""
        relations = self.relations.positions(facts[:, 1])
        relations[np.isin(relations, np.flatnonzero(self.outdated(snapshot)))] = ABSENT
        ends, slots = facts[:, ::2], np.vstack([self.slots, [False, False]])  # the last row is ABSENT's
        ends = np.where(slots[relations], self.relations.positions(ends), self.entities.positions(ends))
        return np.column_stack([ends[:, 0], relations, ends[:, 1]])

    def to_store(self, facts: Triples) -> Triples:
        stored, holds_relation = facts.copy(), self.slots[facts[:, 1]]
        stored[:, 1] = self.relations.ids[facts[:, 1]]
        stored[:, ::2][holds_relation] = self.relations.ids[facts[:, ::2][holds_relation]]
        stored[:, ::2][~holds_relation] = self.entities.ids[facts[:, ::2][~holds_relation]]
        return stored

    def graph(self, snapshot: Snapshot) -> Graph:
        """The snapshot's facts in sorted order, and its types and attributes, without whatever is unnumbered."""
        facts, false_facts = (
            _sorted_whole(self.to_model(some, snapshot)) for some in (snapshot.facts, snapshot.false_facts)
        )
        attributes = snapshot.entities.dataset(self.entities.ids)
        return Graph(len(self.entities.ids), len(self.relations.ids), facts, self.slots, false_facts, attributes)

    def graph_after(self, old: IndexedGraph, snapshot: Snapshot, changed: Triples | None) -> IndexedGraph:
        """As ``graph``, by amending an earlier one. ``changed`` has every statement written since, if that is known."""
        if changed is None or np.isin(changed[:, 1], self.relations.ids[self.outdated(snapshot)]).any():
            added, removed = self.graph(snapshot).changes_from(old)
        else:
            facts, holds = self.to_model(changed, snapshot), snapshot.stored.has(changed)
            held, whole = old.answers.has(facts), (facts != ABSENT).all(axis=1)
            added, removed = facts[whole & holds & ~held], facts[whole & held & ~holds]
        return old.after(
            in_order(added),
            in_order(removed),
            entities=len(self.entities.ids),
            relations=len(self.relations.ids),
            slots=self.slots,
            false_facts=_sorted_whole(self.to_model(snapshot.false_facts, snapshot)),
            attributes=snapshot.entities.dataset(self.entities.ids),
        )


def _sorted_whole(facts: Triples) -> Triples:
    return in_order(facts[(facts != ABSENT).all(axis=1)])
