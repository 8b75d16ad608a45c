"""The entities most like one: by their matrices, and by their texts and attributes where they have any."""

from weakref import WeakKeyDictionary

import numpy as np
from rapidfuzz import fuzz, process, utils

from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.view import View
from relatrix.schemas.questions import Similar, SimilarEntity, SimilarParameters
from relatrix_models.data import AttributeColumn, Doubles, Floats, spans
from relatrix_models.embedding import flat, squared_norms

_MOST_SHARING = 10_000  # a link that more entities have says little of any
_TEXTS_AT_ONCE, _LONGEST_TEXT = 2000, 300
_DECIMALS = 6  # so that equal likeness ties, whatever the order of the sums
_centres: WeakKeyDictionary[Loaded, tuple[Floats, Floats]] = WeakKeyDictionary()


def similar(view: View, request: SimilarParameters) -> Similar:
    snapshot, entity = view.snapshot, view.lookup.name(request.name, relation=False)
    position = view.loaded.numbering.entities.position(entity) if view.loaded else ABSENT
    # The matrix of an entity that had no facts was never learned.
    learned = view.loaded and position != ABSENT and view.loaded.model.graph.degrees[position]
    parts = [_by_matrix(view, view.loaded, position) if view.loaded and learned else _by_links(view, entity)]
    by_text = _by_text(view, position, bool(learned))
    parts = [part for part in (*parts, by_text, _by_attributes(view, entity, not by_text.any())) if part.any()]
    scores = (sum(parts, np.zeros(len(snapshot.names))) / max(len(parts), 1)).round(_DECIMALS)
    pool = np.flatnonzero(snapshot.kinds.is_entity) if request.type is None else view.lookup.of_type(request.type)
    pool = pool[(scores[pool] != 0) & (pool != entity)]
    if len(pool) > request.limit:
        pool = pool[scores[pool] >= np.partition(scores[pool], -request.limit)[-request.limit]]
    best = sorted(zip((-scores[pool]).tolist(), (snapshot.names[number] for number in pool.tolist()), strict=True))
    answers = [
        SimilarEntity(name=name, label=snapshot.label_of(name), rank=rank, score=-cost)
        for rank, (cost, name) in enumerate(best[: request.limit], 1)
    ]
    return Similar(answers=answers, **view.stamp([entity] if position == ABSENT else []))


def _by_matrix(view: View, loaded: Loaded, position: int) -> Doubles:
    """The cosine between matrices, taken from their mean, since what all entities share makes none alike."""
    matrices, learned = flat(loaded.model.ranker.embedding.entities), loaded.model.graph.degrees > 0
    if loaded not in _centres:
        mean = matrices.mean(axis=0, where=learned[:, None])
        _centres[loaded] = mean, np.sqrt((squared_norms(matrices) - 2 * matrices @ mean + mean @ mean).clip(1e-12))
    mean, norms = _centres[loaded]
    own, scores = matrices[position] - mean, np.zeros(len(view.snapshot.names))
    cosines = (matrices @ own - mean @ own) / (norms * norms[position])
    scores[loaded.numbering.entities.ids] = cosines.clip(-1, 1) * learned
    return scores


def _by_text(view: View, position: int, has_facts: bool) -> Doubles:
    """Text that held-out facts have shown to be of no use counts only for an entity with no facts."""
    scores, loaded = np.zeros(len(view.snapshot.names)), view.loaded
    if loaded and position != ABSENT and (corpus := (ranker := loaded.model.ranker).context.corpus):
        useless = has_facts and ranker.reranker.signals and not ranker.context.tower_weights
        scores[loaded.numbering.entities.ids] = 0 if useless else (corpus.units @ corpus.units[position]).clip(-1, 1)
    return scores


def _by_links(view: View, entity: int) -> Doubles:
    """For an entity with no matrix: the cosine between the sets of links that are stored today."""
    stored, kinds = view.snapshot.stored, view.snapshot.kinds
    links, ends = stored.around(entity)
    ordinary = ~kinds.slots[links >> 1].any(axis=1)
    fans = stored.find_lists(ends[ordinary], links[ordinary] ^ 1)
    fans = fans[stored.list_sizes[fans] <= _MOST_SHARING]
    shared = np.zeros(len(kinds.mentions))
    for some in np.array_split(fans, len(fans) // 100 + 1):
        view.work.check()
        np.add.at(shared, stored.edge_ends[spans(stored.list_starts[some], stored.list_sizes[some])[1]], 1)
    cosines: Doubles = shared / np.sqrt(np.maximum(kinds.mentions * kinds.mentions[entity], 1))
    return cosines


def _by_attributes(view: View, entity: int, with_texts: bool) -> Doubles:
    """The mean likeness over the entity's attributes, in which a value that most others share counts for little."""
    scores, total = np.zeros(len(view.snapshot.names)), 0.0
    for stored in view.snapshot.entities.columns.values():
        view.work.check()
        if (with_texts or stored.kind != "text") and (own := stored.value_of(entity)) is not None:
            likeness = _likeness(view, stored.by_id, own)
            weight = 1 - likeness.sum() / (len(likeness) + 1)
            scores[stored.by_id.entities] += weight * likeness
            total += weight
    return scores / (total or 1)


def _likeness(view: View, column: AttributeColumn, own: float) -> Doubles:
    """From 0 to 1, for each entity that has the attribute."""
    if column.kind == "text":
        text, parts = column.levels[int(own)][:_LONGEST_TEXT], []
        for first in range(0, len(column.levels), _TEXTS_AT_ONCE):
            view.work.check()
            others = [level[:_LONGEST_TEXT] for level in column.levels[first : first + _TEXTS_AT_ONCE]]
            parts.append(
                process.cdist([text], others, scorer=fuzz.token_sort_ratio, processor=utils.default_process)[0]
            )
        # Unrelated texts have about half of their letters in common.
        return np.asarray((np.concatenate(parts) / 50 - 1).clip(0)[column.values.astype(np.int64)], dtype=np.float64)
    distances = np.abs(column.values - own)
    if column.kind == "category" or not distances.any():
        return np.asarray(distances == 0, dtype=np.float64)
    return np.asarray(0.5 ** (2 * distances / np.median(distances[distances > 0])))
