"""Building what a large model stores beside its weights: the indexes of its facts, and that of its entities."""

import warnings
from dataclasses import replace
from itertools import accumulate

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from relatrix_models.data.graph import Floats, Ids, as_questions
from relatrix_models.data.indexed import Indexed
from relatrix_models.fitting.storage import add_prefix
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.index import Index
from relatrix_models.links.ranker import Ranker

# Below these, building the indexes takes about half a second, and scoring every entity a few milliseconds.
FEWEST_FACTS, FEWEST_ENTITIES = 250_000, 65_536

_TERMS_A_FACT, _FEWEST_TERMS = 16, 1 << 26
_CELLS_A_ROOT, _SAMPLED_A_CELL, _ROUNDS, _ASSIGNED_AT_ONCE = 4, 32, 6, 8192
_FAVOURITES = 128
_LEAST_BUDGET = 1100  # more than the longest list of answers, so that no list needs other candidates than another
_MOST_SHARE = 1 / 8  # of the entities; beyond it, gathering their rows costs as much as scoring all
_TRIED_FACTS, _TOP, _LEAST_RECALL = 150, 10, 0.99


def indexed(ranker: Ranker, rng: np.random.Generator) -> Ranker:
    """Its exact scores stay as they are. A small graph's ranker comes back unchanged."""
    known, graph = ranker.known, ranker.graph
    if len(graph.facts) < FEWEST_FACTS and graph.entities < FEWEST_ENTITIES:
        return ranker
    stored = add_prefix("profile.", vars(known.profile)) | add_prefix("constants.", vars(known.constant_index.tables))
    whole = replace(known, graph=Indexed.of(graph, stored))
    if graph.entities < FEWEST_ENTITIES or not (known.is_bilinear and known.has_every_reverse and len(graph.ordinary)):
        return Ranker(whole, ranker.reranker)
    if not ranker.reranker.signals:
        ranker = Ranker(known, ranker.reranker.with_weight("matrices", 1, np.ones(graph.links, dtype=bool)))
    index, budget = _build(ranker, rng), _LEAST_BUDGET
    anchors, links, _ = as_questions(graph.ordinary[rng.integers(len(graph.ordinary), size=_TRIED_FACTS)])
    anchors, links = anchors[index.rows[links] >= 0], links[index.rows[links] >= 0]
    exact = None
    while budget <= max(_MOST_SHARE * graph.entities, _LEAST_BUDGET):
        tensors = stored | add_prefix("entities.", vars(replace(index, budget=np.array([budget]))))
        tried = Ranker(replace(known, graph=Indexed.of(graph, tensors)), ranker.reranker)
        exact = _exact_leaders(tried, anchors, links) if exact is None else exact
        found = (tried.among(anchor, link).ids for anchor, link in zip(anchors.tolist(), links.tolist(), strict=True))
        lost = accumulate(np.count_nonzero(~np.isin(*both)) for both in zip(exact, found, strict=True))
        if all(so_far <= (1 - _LEAST_RECALL) * exact.size for so_far in lost):
            return tried
        budget = int(1.5 * budget)
    return Ranker(whole, ranker.reranker)


def _exact_leaders(ranker: Ranker, anchors: Ids, links: Ids) -> Ids:
    leaders = np.empty((len(links), _TOP), dtype=np.int64)
    for part in ranker.parts(links):
        asked = anchors[part], links[part]
        leaders[part] = ranker.shortlist(ranker.scores(*asked), ranker.graph.neighbours.to_each(*asked), _TOP)[0]
    return leaders


def _build(ranker: Ranker, rng: np.random.Generator) -> Index:
    graph, tables = ranker.graph, list(ranker.tables.values())
    vectors = tables[0] if len(tables) == 1 else np.hstack(tables)
    centres, cells, distances = _cells(vectors, graph.degrees, rng)
    members, sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
    starts, spreads = sizes.cumsum() - sizes, np.sqrt(np.bincount(cells, distances**2) / sizes / vectors.shape[1])

    # The links that are asked least go without, where there are too many for a row each.
    questions = ranker.known.profile.questions * ~graph.slots.any(axis=1).repeat(2)
    most = max(_TERMS_A_FACT * len(graph.facts), _FEWEST_TERMS) // graph.entities
    links = np.argsort(-questions, kind="stable")[: min(most, np.count_nonzero(questions))]
    rows, terms = np.full(graph.links, -1), np.empty((len(links), graph.entities), dtype=np.float32)
    rows[links] = np.arange(len(links))

    def summarise(link: int) -> tuple[Ids, Floats, Floats]:
        own = terms[rows[link]] = ranker.link_terms(np.arange(graph.entities), link)
        peaks = np.maximum.reduceat(own[members], starts)
        masses = peaks + np.log(np.bincount(cells, np.exp(own - peaks[cells])), dtype=np.float32)
        return np.argsort(-own)[:_FAVOURITES].copy(), masses, peaks

    favourites, masses, peaks = map(np.array, zip(*in_parallel(summarise, links.tolist()), strict=True))
    return Index(
        rows, terms, favourites, masses, peaks, centres, spreads.astype(np.float32), members, sizes, starts, rows
    )


def _cells(vectors: Floats, degrees: Ids, rng: np.random.Generator) -> tuple[Floats, Ids, Floats]:
    """The centres, none of an empty cell, and each entity's cell and distance from its centre.

    Entities are sampled by their degrees, so that the likely answers get the smallest cells.
    """
    count = int(_CELLS_A_ROOT * len(vectors) ** 0.5)
    sample = vectors[rng.choice(len(vectors), _SAMPLED_A_CELL * count, p=(degrees + 1) / (degrees + 1).sum())]
    with warnings.catch_warnings(action="ignore"):  # of empty cells
        centres = kmeans2(sample, sample[:count].copy(), _ROUNDS, minit="matrix")[0]
    parts = np.array_split(vectors, len(vectors) // _ASSIGNED_AT_ONCE + 1)
    cells, distances = map(np.concatenate, zip(*in_parallel(lambda part: vq(part, centres), parts), strict=True))
    used, cells = np.unique(cells, return_inverse=True)
    return centres[used], cells, distances
