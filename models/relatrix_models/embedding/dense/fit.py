"""Training with dense matrices, by either preset."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Graph
from relatrix_models.embedding.blocks.trainer import pick_device
from relatrix_models.embedding.dense import choice
from relatrix_models.embedding.dense.contest import fit_contest
from relatrix_models.embedding.dense.cost import Cost
from relatrix_models.embedding.dense.descent import descend
from relatrix_models.embedding.dense.inverses import completed, inverting, without
from relatrix_models.embedding.dense.paper import fit_paper
from relatrix_models.embedding.mre import Embedding
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.ranker import Fit

_DEFAULT_SECONDS = 900.0
_LEARNING_SHARE = 0.85  # of max_seconds; rules and calibration follow
_FINETUNE_STEPS, _FINETUNE_RATE = 300, 0.1


def fit_dense(graph: Graph, options: TrainOptions, control: Control) -> Fit:
    """Where the options leave the form open and held-out facts prefer the block-diagonal one, the Fit has that form."""
    choice.check(graph, options)
    pick_device(options.device)  # a device that is absent is refused, though these small steps stay on the CPU
    seconds = _LEARNING_SHARE * (options.max_seconds or _DEFAULT_SECONDS)
    with _tuned_for(graph):
        if options.preset == "paper":
            return fit_paper(graph, choice.settings_for(graph, options), options, seconds, control)
        return fit_contest(graph, options, seconds, control)


@contextmanager
def _tuned_for(graph: Graph) -> Iterator[None]:
    """A small graph gets one thread, as a second would mostly wait. Weights that decay to denormals would be slow."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if choice.is_small(graph) else threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def continue_dense(
    embedding: Embedding, graph: Graph, chosen: dict[str, Any], seed: int, control: Control
) -> Embedding:
    """Train every matrix further, on all of ``graph``. ``chosen`` is that of the Fit that the embedding came from."""
    settings = choice.settings_to_continue(graph, chosen)
    seen = np.ones((embedding.entities.shape[-1], len(graph.ordinary)), dtype=bool)
    inverses = inverting(graph) & settings.reverses
    cost = Cost(without(graph, inverses), settings, seen, torch.float32)
    weights = cost.layout.weights(embedding)
    # New matrices may arrive as zeros, where a product of two has no gradient.
    weights += 0.01 * torch.tensor(np.random.default_rng(seed).standard_normal(tuple(weights.shape), dtype=np.float32))
    with _tuned_for(graph):
        for step in descend(cost, weights, _FINETUNE_STEPS, _FINETUNE_RATE, _DEFAULT_SECONDS, control, tightness=1):
            loss = float(step.costs.mean()) / max(len(graph.facts), 1)
            control.report(Progress(step.fraction, "training", step.number, loss))
    return completed(cost.layout.embedding(weights), graph, inverses)
