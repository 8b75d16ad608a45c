"""Each entity as a sparse binary vector, for the rules that end in a constant and for the classifiers.

A feature is a link with its end, such as "born in Lyon", or a descriptor, which stands for a type or an attribute's
value. The key of the first kind is the link and the end, packed. That of a descriptor is negative.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from relatrix_models.data.direction import NO_LINK
from relatrix_models.data.graph import Graph, Ids, pack, spans
from relatrix_models.data.rows import Rows

MOST_ENDS_PER_LINK = 48  # of a hub's neighbours by one link, the first so many stand for all

_HASH_MULTIPLIER = np.int64(-0x61C8864680B583EB)  # odd, so multiplying by it never joins two keys


@dataclass(frozen=True, eq=False)
class _Entries(Rows):
    """One row for each feature of each entity."""

    entities: Ids
    keys: Ids
    first_links: Ids


@dataclass(frozen=True, eq=False)
class EntityFeatures:
    vectors: sparse.csr_array  # (entities, features)
    keys: Ids  # of the columns, ascending; they stay the same as a graph grows
    first_links: Ids  # the link by which each feature is reached, or NO_LINK for an entity's own descriptor

    @classmethod
    def of(cls, graph: Graph, *, inherit: bool = False) -> "EntityFeatures":
        """The features of every entity.

        With ``inherit``, an entity's only neighbour by a link also lends it its descriptors and its own only
        neighbours, so that a track has the feature "its album's artist is X".
        """
        adjacency = graph.compact.neighbours
        anchors, links = adjacency.questions
        lists, ends = adjacency.ends_in(np.arange(len(links)), MOST_ENDS_PER_LINK)
        of_links = _Entries(anchors[lists], pack(links[lists], ends), links[lists])
        described, descriptor_keys = graph.descriptors.T
        of_descriptors = _Entries(described, descriptor_keys, np.full(len(described), NO_LINK))
        parts = [of_links, of_descriptors]
        if inherit:
            is_only_neighbour = adjacency.list_sizes[lists] == 1
            to_one = of_links[is_only_neighbour]
            lendable = _Entries.join([to_one, of_descriptors])
            parts.append(_inherit(to_one, ends[is_only_neighbour], lendable, graph.entities))
        entries = _Entries.join(parts)

        keys, first_entries, columns = np.unique(entries.keys, return_index=True, return_inverse=True)
        ones = np.ones(len(columns), dtype=np.float32)
        counts = sparse.csr_array((ones, (entries.entities, columns)), shape=(graph.entities, len(keys)))
        return cls(counts.sign(), keys, entries.first_links[first_entries])

    @classmethod
    def of_descriptors(cls, graph: Graph) -> "EntityFeatures":
        """The descriptors alone."""
        return cls.of(graph.with_facts(graph.facts[:0]))

    @cached_property
    def holders(self) -> sparse.csr_array:
        """(features, entities): which entities have each feature."""
        return self.vectors.T.tocsr()

    def find_columns(self, keys: Ids) -> Ids:
        """The column of each key, or -1 where no entity has it now."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        columns = self.keys.searchsorted(keys)
        return np.where(self.keys.take(columns, mode="clip") == keys, columns, -1)


def _inherit(to_one: _Entries, parents: Ids, lendable: _Entries, entity_count: int) -> _Entries:
    """For each entry of ``to_one``, the ``lendable`` features of its parent, under keys that include the link."""
    lendable = lendable[np.argsort(lendable.entities, kind="stable")]
    counts = np.bincount(lendable.entities, minlength=entity_count)
    starts = counts.cumsum() - counts
    heirs, lent = spans(starts[parents], counts[parents])
    links = to_one.first_links[heirs]
    keys = (lendable.keys[lent] + 1) * _HASH_MULTIPLIER + links
    return _Entries(to_one.entities[heirs], keys, links)
