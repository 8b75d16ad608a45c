"""Which names are entities and which are relations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from relatrix_models.data import Ids, Mask, Triples

Declared = Mapping[int, tuple[str | None, str | None]]


@dataclass(frozen=True, eq=False)
class Kinds:
    """Each array is indexed by name. A name can be both an entity and a relation."""

    slots: Mask  # (names, 2): whether this relation's subjects, and its objects, are relations
    uses: Ids  # facts with this name as their relation
    mentions: Ids  # times that it stands where an entity does
    is_entity: Mask
    is_relation: Mask


def infer(facts: Triples, size: int, declared: Declared, written: Ids) -> Kinds:
    """``written`` holds the names that were stored as entities, which are such even with no facts."""
    uses = np.bincount(facts[:, 1], minlength=size)
    slots = np.zeros((size, 2), dtype=bool)
    for side in (0, 1):
        slots[_mostly_relations(facts[:, 1], facts[:, 2 * side], uses > 0), side] = True
    for relation, kinds in declared.items():
        for side, kind in enumerate(kinds):
            if kind is not None:
                slots[relation, side] = kind == "relation"
    ends, holds_relation = facts[:, ::2], slots[facts[:, 1]]
    mentions = np.bincount(ends[~holds_relation], minlength=size)
    is_relation = uses > 0
    is_relation[ends[holds_relation]] = True
    is_entity = mentions > 0
    is_entity[written] = True
    return Kinds(slots, uses, mentions, is_entity, is_relation)


def _mostly_relations(relations: Ids, ends: Ids, used: Mask) -> Ids:
    """The relations in whose slot more than half of the distinct names are themselves used as relations."""
    suspects = np.isin(relations, relations[used[ends]])
    pairs = np.unique(relations[suspects] << 32 | ends[suspects])
    votes = np.where(used[pairs & 0xFFFFFFFF], 1, -1)
    return np.flatnonzero(np.bincount(pairs >> 32, weights=votes) > 0)
