"""Each entity as a sparse binary vector: its links with their ends, and its descriptors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Graph, Ids, pack, spans

MOST_A_FAN = 48  # of a hub's neighbours by one link, so many stand for all
_MIXER = np.int64(-0x61C8864680B583EB)  # odd, so multiplying by it never joins two keys
NO_LINK = -1


@dataclass(frozen=True, eq=False)
class Features:
    vectors: sparse.csr_array  # (entities, features)
    keys: Ids  # ascending; they stay the same as a graph grows
    first_links: Ids  # by which each feature is reached, or NO_LINK for an entity's own descriptor

    @classmethod
    def of(cls, graph: Graph, *, inherited: bool = False) -> "Features":
        """With ``inherited``, the only neighbour by a link also lends its descriptors and its own only neighbours."""
        index = graph.compact.neighbours
        anchors, links = index.questions
        fans, edges = spans(index.list_starts[:-1], index.list_sizes[:-1].clip(max=MOST_A_FAN))
        owners = np.concatenate([anchors[fans], graph.descriptors[:, 0]])
        keys = np.concatenate([pack(links[fans], index.edge_ends[edges]), graph.descriptors[:, 1]])
        firsts = np.concatenate([links[fans], np.full(len(graph.descriptors), NO_LINK)])
        if inherited:
            only = np.flatnonzero(index.list_sizes[fans] == 1)
            lent = np.concatenate([only, np.arange(len(fans), len(keys))])
            lent = lent[np.argsort(owners[lent], kind="stable")]
            sizes, lenders = np.bincount(owners[lent], minlength=graph.entities), index.edge_ends[edges[only]]
            heirs, places = spans((sizes.cumsum() - sizes)[lenders], sizes[lenders])
            heirs, lent = only[heirs], lent[places]
            owners, keys = np.append(owners, owners[heirs]), np.append(keys, (keys[lent] + 1) * _MIXER + firsts[heirs])
            firsts = np.append(firsts, firsts[heirs])
        distinct, first, columns = np.unique(keys, return_index=True, return_inverse=True)
        ones = np.ones(len(keys), dtype=np.float32)
        vectors = sparse.csr_array((ones, (owners, columns)), shape=(graph.entities, len(distinct))).sign()
        return cls(vectors, distinct, firsts[first])

    @classmethod
    def of_descriptors(cls, graph: Graph) -> "Features":
        return cls.of(graph.with_facts(graph.facts[:0]))

    @cached_property
    def holders(self) -> sparse.csr_array:
        """(features, entities)."""
        return self.vectors.T.tocsr()

    def columns(self, keys: Ids) -> Ids:
        """The column of each key, or -1 where no entity has it now."""
        places = self.keys.searchsorted(keys)
        return np.where(self.keys.take(places, mode="clip") == keys, places, -1) if len(self.keys) else places - 1


def entries(matrix: sparse.csr_array, rows: Ids) -> tuple[Ids, Ids]:
    """Every stored element of some rows, as (position of the row, place in ``indices``). SciPy's way is slower."""
    starts = matrix.indptr[rows].astype(np.int64)
    return spans(starts, matrix.indptr[rows + 1] - starts)
