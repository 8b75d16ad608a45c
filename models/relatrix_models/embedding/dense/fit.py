"""Training dense matrices: afresh by either preset, for folds alone, or further from a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph
from relatrix_models.embedding.dense.cost import Cost, as_embedding
from relatrix_models.embedding.dense.hyperparameters import (
    check_dense_options,
    hyperparameters_for,
    hyperparameters_of,
    is_small,
)
from relatrix_models.embedding.dense.inverses import find_inverting, fit_inverses, without_relations
from relatrix_models.embedding.dense.paper import fit_paper
from relatrix_models.embedding.dense.restarts import descend, fit_restarts
from relatrix_models.embedding.dense.schedule import DenseSchedule, schedule_for
from relatrix_models.embedding.fitted import TRAINING, FittedEmbedding
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.optimizer import small_steps
from relatrix_models.options import TrainOptions

_FOLD_RESTARTS_IF_SMALL = 4  # a single restart may stick in a poor minimum, and make true facts look wrong
_FINETUNING = DenseSchedule(steps=300, learning_rate=0.1, restarts=0)  # half a training's, from a good start
_FINETUNING_NOISE = 0.01  # new matrices may arrive as zeros, where a product of two has no gradient


def fit_dense(graph: Graph, folds: Sequence[GraphFold], options: TrainOptions, control: Control) -> FittedEmbedding:
    """Dense matrices for the whole graph and for the first folds. Raises ``Unsupported`` if the options conflict."""
    check_dense_options(graph, options)
    if options.preset == "paper":
        return fit_paper(graph, folds, options, control)
    hyper = hyperparameters_for(graph, options)
    schedule = schedule_for(graph, hyper, options, len(folds))
    return fit_restarts(graph, folds, hyper, schedule, options.seed, control)


def fit_dense_folds(
    graph: Graph, folds: Sequence[GraphFold], chosen: dict[str, Any], control: Control
) -> tuple[Embedding, ...]:
    """An embedding for every fold of ``graph``, with the hyperparameters that a model's ``chosen`` records."""
    hyper = hyperparameters_of(graph, chosen)
    schedule = replace(
        schedule_for(graph, hyper, TrainOptions(), len(folds)),
        restarts=1,
        folds=len(folds),
        fold_restarts=_FOLD_RESTARTS_IF_SMALL if is_small(graph) else 1,
    )
    return fit_restarts(graph, folds, hyper, schedule, seed=0, control=control).fold_embeddings


def finetune_dense(
    embedding: Embedding, graph: Graph, chosen: dict[str, Any], seed: int, control: Control
) -> Embedding:
    """A copy of ``embedding`` trained further on all of ``graph``. Each of its blocks goes on as one restart."""
    hyper = hyperparameters_of(graph, chosen)
    inverting = find_inverting(graph) & hyper.reverses
    restarts = embedding.entities.shape[-1]
    trains_on = np.ones((restarts, len(graph.ordinary)), dtype=bool)
    cost = Cost(without_relations(graph, inverting), hyper, trains_on)

    link_matrices = embedding.relations
    if embedding.reverses is not None:
        link_matrices = np.concatenate([link_matrices, embedding.reverses])
    initial_entities = embedding.entities[:, :, : hyper.columns].transpose(3, 1, 2, 0).copy()
    initial_links = np.moveaxis(link_matrices, -1, 0).copy()
    rng = np.random.default_rng(seed)
    entities = torch.tensor(rng.normal(initial_entities, _FINETUNING_NOISE), dtype=torch.float32)
    links = torch.tensor(rng.normal(initial_links, _FINETUNING_NOISE), dtype=torch.float32)

    with small_steps(one_thread=is_small(graph)):
        for step in descend(cost, entities, links, _FINETUNING, control, anneal=False):
            loss = float(step.costs.mean()) / max(len(graph.facts), 1)
            control.report(Progress(step.fraction, TRAINING, step.number, loss))
    return fit_inverses(as_embedding(entities, links, hyper), graph, inverting)
