"""The entities most like one: by their matrices, and by their texts and attributes where they have any.

Each measure gives an array with a similarity for every name, by the store's id. Those that say anything are averaged.
"""

from weakref import WeakKeyDictionary

import numpy as np
from rapidfuzz import fuzz, process, utils

from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.view import View
from relatrix.schemas.questions import Similar, SimilarEntity, SimilarParameters
from relatrix_models.data import AttributeColumn, Doubles, Floats, relation_of, reverse_link
from relatrix_models.embedding import flat, squared_norms

_MOST_HOLDERS = 10_000  # a neighbour that more entities have says little of any
_NEIGHBOURS_AT_ONCE = 100
_TEXTS_AT_ONCE = 2000
_LONGEST_TEXT = 300
_RATIO_OF_UNRELATED_TEXTS = 50  # of 100: they have about half of their letters in common
_DECIMALS = 6  # so that equal similarities tie, whatever the order of the sums

# Of each model: its mean entity, and each entity's distance from that.
_centres: WeakKeyDictionary[Loaded, tuple[Floats, Floats]] = WeakKeyDictionary()


def similar(view: View, request: SimilarParameters) -> Similar:
    """The other entities that are most like the named one, the best first. Ties go by name."""
    snapshot = view.snapshot
    entity = view.lookup.name(request.name, relation=False)
    position = view.loaded.numbering.entities.position(entity) if view.loaded else ABSENT
    scores = _measure_similarity(view, entity, position)

    pool = np.flatnonzero(snapshot.kinds.is_entity) if request.type is None else view.lookup.of_type(request.type)
    pool = pool[(scores[pool] != 0) & (pool != entity)]
    if len(pool) > request.limit:
        least_shown = np.partition(scores[pool], -request.limit)[-request.limit]
        pool = pool[scores[pool] >= least_shown]
    best = sorted(pool.tolist(), key=lambda number: (-scores[number], snapshot.names[number]))[: request.limit]
    answers = [
        SimilarEntity(
            name=snapshot.names[number], label=snapshot.entities.label(number), rank=rank, score=scores[number]
        )
        for rank, number in enumerate(best, 1)
    ]
    return Similar(answers=answers, **view.stamp([entity] if position == ABSENT else []))


def _measure_similarity(view: View, entity: int, position: int) -> Doubles:
    """From -1 to 1. ``position`` is the model's number for the entity, or ABSENT."""
    loaded = view.loaded if position != ABSENT else None
    # The matrix of an entity that had no facts was never learned.
    has_matrix = loaded is not None and bool(loaded.model.graph.degrees[position])
    by_facts = _compare_matrices(view, loaded, position) if loaded and has_matrix else _compare_neighbours(view, entity)
    by_text = _compare_texts(view, loaded, position, has_matrix) if loaded else np.zeros_like(by_facts)
    by_attributes = _compare_attributes(view, entity, with_texts=not by_text.any())

    telling = [measure for measure in (by_facts, by_text, by_attributes) if measure.any()]
    mean = sum(telling, np.zeros_like(by_facts)) / max(len(telling), 1)
    return mean.round(_DECIMALS)


def _compare_matrices(view: View, loaded: Loaded, position: int) -> Doubles:
    """The cosine between matrices, taken from their mean, since what all entities share makes none alike."""
    matrices = flat(loaded.model.ranker.embedding.entities)
    is_learned = loaded.model.graph.degrees > 0
    if loaded not in _centres:
        mean = matrices.mean(axis=0, where=is_learned[:, None])
        squared_distances = squared_norms(matrices) - 2 * matrices @ mean + mean @ mean
        _centres[loaded] = mean, np.sqrt(squared_distances.clip(1e-12))
    mean, norms = _centres[loaded]

    own = matrices[position] - mean
    cosines = (matrices @ own - mean @ own) / (norms * norms[position])
    scores = np.zeros(len(view.snapshot.names))
    scores[loaded.numbering.entities.ids] = cosines.clip(-1, 1) * is_learned
    return scores


def _compare_texts(view: View, loaded: Loaded, position: int, has_facts: bool) -> Doubles:
    """The cosine between text vectors. Text that training found useless counts only where there are no facts."""
    scores = np.zeros(len(view.snapshot.names))
    ranker = loaded.model.ranker
    corpus = ranker.context.corpus
    was_found_useless = ranker.reranker.signals and not ranker.context.tower_weights
    if corpus and not (has_facts and was_found_useless):
        scores[loaded.numbering.entities.ids] = (corpus.units @ corpus.units[position]).clip(-1, 1)
    return scores


def _compare_neighbours(view: View, entity: int) -> Doubles:
    """For an entity with no matrix: the cosine between the sets of links and neighbours that are stored today."""
    stored = view.snapshot.stored
    kinds = view.snapshot.kinds
    links, neighbours = stored.around(entity)
    is_ordinary = ~kinds.slots[relation_of(links)].any(axis=1)
    holder_lists = stored.find_lists(neighbours[is_ordinary], reverse_link(links[is_ordinary]))
    holder_lists = holder_lists[stored.list_sizes[holder_lists] <= _MOST_HOLDERS]

    shared_counts = np.zeros(len(kinds.mentions))
    for first in range(0, len(holder_lists), _NEIGHBOURS_AT_ONCE):
        view.work.check()
        _, holders = stored.ends_in(holder_lists[first : first + _NEIGHBOURS_AT_ONCE])
        np.add.at(shared_counts, holders, 1)
    cosines: Doubles = shared_counts / np.sqrt(np.maximum(kinds.mentions * kinds.mentions[entity], 1))
    return cosines


def _compare_attributes(view: View, entity: int, *, with_texts: bool) -> Doubles:
    """The mean similarity over the entity's attributes, in which a value that most others share counts for little."""
    scores = np.zeros(len(view.snapshot.names))
    total_weight = 0.0
    for stored in view.snapshot.entities.columns.values():
        view.work.check()
        if stored.kind == "text" and not with_texts:
            continue
        own_value = stored.value_of(entity)
        if own_value is None:
            continue
        if stored.kind == "text":
            similarities = _compare_spellings(view, stored.by_id, own_value)
        else:
            similarities = _compare_values(stored.by_id, own_value)
        weight = 1 - similarities.sum() / (len(similarities) + 1)
        scores[stored.by_id.entities] += weight * similarities
        total_weight += weight
    return scores / (total_weight or 1)


def _compare_spellings(view: View, column: AttributeColumn, own_value: float) -> Doubles:
    """From 0 to 1, for each entity that has the text attribute."""
    own_text = column.levels[int(own_value)][:_LONGEST_TEXT]
    ratios = []
    for first in range(0, len(column.levels), _TEXTS_AT_ONCE):
        view.work.check()
        texts = [text[:_LONGEST_TEXT] for text in column.levels[first : first + _TEXTS_AT_ONCE]]
        ratios.append(
            process.cdist([own_text], texts, scorer=fuzz.token_sort_ratio, processor=utils.default_process)[0]
        )
    by_level = (np.concatenate(ratios) / _RATIO_OF_UNRELATED_TEXTS - 1).clip(0)
    return np.asarray(by_level[column.values.astype(np.int64)], dtype=np.float64)


def _compare_values(column: AttributeColumn, own_value: float) -> Doubles:
    """From 0 to 1, for each entity that has the attribute. A number at the median distance gets a quarter."""
    distances = np.abs(column.values - own_value)
    if column.kind == "category" or not distances.any():
        return np.asarray(distances == 0, dtype=np.float64)
    return np.asarray(0.25 ** (distances / np.median(distances[distances > 0])))
