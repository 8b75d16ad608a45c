"""Where a new entity's matrix starts: at the mean of the entities that resemble it. Matrices here are flat vectors."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.attributes import NO_TYPE, Attributes
from relatrix_models.data.graph import Doubles, Floats, Ids, Mask, Triples, as_questions, pack

_SHARED_LINK_WEIGHT = 0.05  # beside 1 for sharing the link's answer too
_MOST_COMPARED = 20_000  # old entities
_COMPARED_AT_ONCE = 512  # new ones
_QUANTILE_BINS = 8  # numbers and dates are alike if they fall in the same one
_NEARLY_AS_SIMILAR = 0.8  # as the most similar entity


def mean_of_peers(vectors: Floats, entities: Ids, facts: Triples) -> Floats:
    """For each of the sorted ``entities``, the mean vector of the others that have its facts or, less so, its links."""
    anchors, links, answers = as_questions(facts)
    is_own = np.isin(anchors, entities)
    own_rows = entities.searchsorted(anchors[is_own])
    totals = np.zeros((len(entities), vectors.shape[1]), dtype=np.float32)
    total_weights = np.full(len(entities), 1e-9, dtype=np.float32)
    for traits, weight in ((pack(links, answers), 1.0), (links, _SHARED_LINK_WEIGHT)):
        own_traits, own_trait_ids = np.unique(traits[is_own], return_inverse=True)
        is_peer = ~is_own & np.isin(traits, own_traits)
        peer_trait_ids = own_traits.searchsorted(traits[is_peer])
        peer_counts = np.bincount(peer_trait_ids, minlength=len(own_traits))
        averaging = _csr(
            1 / peer_counts[peer_trait_ids], peer_trait_ids, anchors[is_peer], len(own_traits), len(vectors)
        )
        has_peers = peer_counts[own_trait_ids] > 0
        trait_weights = _csr(weight * has_peers, own_rows, own_trait_ids, len(entities), len(own_traits))
        totals += trait_weights @ (averaging @ vectors)
        total_weights += trait_weights.sum(axis=1)
    return totals / total_weights[:, None]


def place_by_attributes(vectors: Floats, is_new: Mask, old: Ids, attributes: Attributes) -> Mask:
    """Put each new entity, in place, at the mean of the ``old`` ones that share its rarest values.

    Gives, for every entity, whether it was placed. One that shares no type or value with an old one is not.
    """
    is_placed = np.zeros_like(is_new)
    if not is_new.any() or not ((attributes.types != NO_TYPE).any() or attributes.columns):
        return is_placed
    values = _weigh_values(attributes, len(vectors))
    old = old[:_MOST_COMPARED]
    for entities in np.array_split(np.flatnonzero(is_new), is_new.sum() // _COMPARED_AT_ONCE + 1):
        similarities = (values[entities] @ values[old].T).toarray()
        is_similar = similarities > _NEARLY_AS_SIMILAR * similarities.max(axis=1, keepdims=True, initial=0)
        has_similar = is_similar.any(axis=1)
        is_similar = is_similar[has_similar]
        vectors[entities[has_similar]] = is_similar @ vectors[old] / is_similar.sum(axis=1, keepdims=True)
        is_placed[entities] = has_similar
    return is_placed


def _weigh_values(attributes: Attributes, entity_count: int) -> sparse.csr_array:
    """(entities, values): each one's type and attribute values, so that a product of two rows sums their shared IDF."""
    typed = np.flatnonzero(attributes.types != NO_TYPE)
    entities = [typed]
    keys = [attributes.types[typed]]
    for column_id, column in enumerate(attributes.columns, start=1):
        codes = column.values.astype(np.int64) if column.levels else _quantile_bins(column.values)
        entities.append(column.entities)
        keys.append(pack(np.full(len(codes), column_id), codes))
    _, value_ids, holder_counts = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    weights = np.sqrt(np.log1p(entity_count / holder_counts))
    return _csr(weights[value_ids], np.concatenate(entities), value_ids, entity_count, len(weights))


def _quantile_bins(values: Doubles) -> Ids:
    return np.sort(values).searchsorted(values) * _QUANTILE_BINS // max(len(values), 1)


def _csr(values: NDArray[np.floating], rows: Ids, columns: Ids, height: int, width: int) -> sparse.csr_array:
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=(height, width))
