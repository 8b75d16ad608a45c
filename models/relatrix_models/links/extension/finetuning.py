"""Training every matrix of a ranker a little further, so that it absorbs changed facts about old names."""

from dataclasses import replace
from typing import Any

import numpy as np

from relatrix_models.data.graph import Graph, Triples, no_ids
from relatrix_models.embedding import Embedding
from relatrix_models.embedding.fit import finetune_embedding
from relatrix_models.fitting.control import Control
from relatrix_models.links.extension.crowding import sink_unknown
from relatrix_models.links.extension.growth import dura_weight
from relatrix_models.links.extension.newcomers import FactSample, fit_newcomers
from relatrix_models.links.ranker import Ranker

_LARGE_CHANGE = 0.25  # of an entity's facts


def finetune_ranker(ranker: Ranker, changes: Triples, chosen: dict[str, Any], seed: int, control: Control) -> Ranker:
    """The ranker with new matrices, and the same rules and weights.

    ``changes`` are the facts, added or deleted, that its matrices have not learned of. ``chosen`` has the settings of
    its last full training.
    """
    graph = ranker.graph
    embedding = ranker.embedding
    if chosen["form"] != "dense":
        embedding = _refit_changed_entities(embedding, graph, changes, dura_weight(chosen), seed)
    embedding = finetune_embedding(embedding, graph, chosen, seed, control)
    if corpus := ranker.context.corpus:
        embedding = corpus.placed(embedding, graph)
    return replace(ranker, context=sink_unknown(replace(ranker.context, embedding=embedding)))


def _refit_changed_entities(embedding: Embedding, graph: Graph, changes: Triples, dura: float, seed: int) -> Embedding:
    """A short run cannot carry an entity far, so one whose facts have largely changed is first fitted afresh."""
    changed_ends = changes[~graph.is_higher_order(changes)][:, ::2]
    change_counts = np.bincount(changed_ends.ravel(), minlength=graph.entities)
    has_changed = (change_counts > _LARGE_CHANGE * graph.degrees) & (graph.degrees > 0)
    if not 0 < has_changed.sum() < graph.entities / 2:  # the others must be enough to fit them among
        return embedding
    rng = np.random.default_rng(seed)
    return fit_newcomers(embedding, FactSample(graph.ordinary), has_changed, no_ids(), rng, Control(), dura_weight=dura)
