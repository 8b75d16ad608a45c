"""Each entity's type, and the types that each link's anchors have."""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids, pack, unpack
from relatrix_models.links.descriptors import FIRST_TYPE_KEY

_PSEUDOCOUNT = 0.01


@dataclass(frozen=True, eq=False)
class EntityTypes:
    """A type's number is its position in ``keys``. Having no type counts as one more, the last."""

    keys: Ids  # the types' descriptor keys, ascending
    of_entity: Ids  # (entities,)
    link_and_type: Ids  # each link with each type that its anchors have, packed and ascending
    anchor_counts: Ids  # for each of those

    @classmethod
    def of(cls, graph: Graph) -> "EntityTypes":
        descriptor_keys = graph.descriptors[:, 1]
        keys = np.unique(descriptor_keys[descriptor_keys >= FIRST_TYPE_KEY])
        of_entity = _number_types(graph, keys)
        anchors, links = graph.neighbours.questions
        link_and_type, anchor_counts = np.unique(pack(links, of_entity[anchors]), return_counts=True)
        return cls(keys, of_entity, link_and_type, anchor_counts)

    def after(self, graph: Graph) -> "EntityTypes":
        """With the types of a later graph's entities. The counts stay, and a type that is new counts as none."""
        return replace(self, of_entity=_number_types(graph, self.keys))

    def log_shares(self, link: int) -> Floats:
        """For each type, the log of how many of the link's anchors have it, relative to the commonest type."""
        first, end = self.link_and_type.searchsorted(pack(np.array([link, link + 1]), np.array(0)))
        _, types = unpack(self.link_and_type[first:end])
        counts = np.full(len(self.keys) + 1, _PSEUDOCOUNT)
        counts[types] += self.anchor_counts[first:end]
        return np.asarray(np.log(counts / counts.max()), dtype=np.float32)


def _number_types(graph: Graph, keys: Ids) -> Ids:
    entities, their_keys = graph.descriptors[np.isin(graph.descriptors[:, 1], keys)].T
    types = np.full(graph.entities, len(keys))
    types[entities] = keys.searchsorted(their_keys)
    return types
