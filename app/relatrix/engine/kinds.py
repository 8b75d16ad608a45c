"""Which names are entities and which are relations.

A relation has two *slots*, its subjects and its objects. Most slots hold entities. Those of a higher-order relation,
such as ``inverse_of``, hold relations. A user may declare which, and otherwise it is inferred from the facts.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from relatrix_models.data import Ids, Mask, Triples, pack, unpack

# By relation: what its subjects and its objects were declared to be, "entity" or "relation", or None to infer it.
Declared = Mapping[int, tuple[str | None, str | None]]


@dataclass(frozen=True, eq=False)
class Kinds:
    """Each array is indexed by name. A name can be both an entity and a relation."""

    slots: Mask  # (names, 2): whether this relation's subjects, and its objects, are relations
    uses: Ids  # facts with this name as their relation
    mentions: Ids  # times that it stands where an entity does
    is_entity: Mask
    is_relation: Mask


def infer_kinds(facts: Triples, name_count: int, declared: Declared, written: Ids) -> Kinds:
    """The kind of every name and slot. ``written`` has the names that were stored as entities, and need no fact."""
    relations = facts[:, 1]
    ends = facts[:, ::2]
    uses = np.bincount(relations, minlength=name_count)

    slots = np.zeros((name_count, 2), dtype=bool)
    for side in (0, 1):
        slots[_find_slots_of_relations(relations, ends[:, side], uses > 0), side] = True
    for relation, kinds in declared.items():
        for side, kind in enumerate(kinds):
            if kind is not None:
                slots[relation, side] = kind == "relation"

    end_is_relation = slots[relations]
    is_relation = uses > 0
    is_relation[ends[end_is_relation]] = True
    mentions = np.bincount(ends[~end_is_relation], minlength=name_count)
    is_entity = mentions > 0
    is_entity[written] = True
    return Kinds(slots, uses, mentions, is_entity, is_relation)


def _find_slots_of_relations(relations: Ids, ends: Ids, is_used_as_relation: Mask) -> Ids:
    """The relations in whose slot more than half of the distinct names are themselves used as relations.

    ``relations`` and ``ends`` have each fact's relation, and its name in that slot.
    """
    may_qualify = np.isin(relations, relations[is_used_as_relation[ends]])
    distinct_relations, distinct_ends = unpack(np.unique(pack(relations[may_qualify], ends[may_qualify])))
    votes = np.where(is_used_as_relation[distinct_ends], 1, -1)
    return np.flatnonzero(np.bincount(distinct_relations, weights=votes) > 0)
