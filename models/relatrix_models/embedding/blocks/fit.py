"""Training the block-diagonal form, on one worker or on several."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from relatrix_models.data.graph import Graph, no_triples
from relatrix_models.embedding.blocks.run import ROUND_SECONDS, Run
from relatrix_models.embedding.blocks.schedule import Recipe, Schedule, schedule_for
from relatrix_models.embedding.blocks.shares import Learned, Share, learn_share, side_by_side
from relatrix_models.embedding.blocks.trainer import Member, bfloat16_gain, joined, pick_device
from relatrix_models.embedding.definitions import fit_definitions
from relatrix_models.embedding.fitted import Fitted
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control
from relatrix_models.links.holdout import Fold
from relatrix_models.options import TrainOptions

_FURTHER_SHARE = 0.2  # of a model's epochs, when it is trained further


def fit_blocks(graph: Graph, folds: Sequence[Fold], options: TrainOptions, seconds: float, control: Control) -> Fitted:
    """It is cut short at ``seconds``, which the schedule is meant to stay well within."""
    device = pick_device(options.device)
    schedule = schedule_for(graph, options, max(len(folds), 1), seconds, bfloat16_gain(device, options.score))
    tried = [(fold.graph, fold.watched) for fold in folds[: schedule.folds][::-1]]
    seeds = np.random.SeedSequence(options.seed).generate_state(schedule.members).reshape(options.workers, -1)
    own, *others = (
        Share(graph, tried, schedule, some, options.seed, seconds, options.device) for some in seeds.tolist()
    )
    delegate = control.delegate or (lambda _, share: partial(learn_share, share, Control()))
    waits = [delegate(number, share.to_tensors()) for number, share in enumerate(others, 1)]
    shares = [own.learn(control), *(Learned.from_tensors(wait()) for wait in waits)]
    *trials, embedding = (
        _completed(side_by_side([share.embeddings.pop(0) for share in shares]), learned_from)
        for learned_from in (*(without for without, _ in tried), graph)
    )
    chosen = {
        **{"preset": "auto", "model": "mre", "form": "block_diagonal", "device": device.type},
        **asdict(schedule.recipe),
        **{"blocks": schedule.members * schedule.recipe.blocks, "members": schedule.members},
        "epochs": round(min(share.epochs for share in shares), 3),
        "cut_short": schedule.hurried or any(share.cut_short for share in shares),
    }
    return Fitted(embedding, tuple(trials[::-1]), chosen, shares[0].curve)


def continue_blocks(
    embedding: Embedding, graph: Graph, chosen: dict[str, Any], seed: int, control: Control
) -> Embedding:
    """Train every matrix further, on the CPU. ``chosen`` is that of the fit that made the embedding."""
    recipe, epochs = Recipe.from_chosen(chosen), max(round(_FURTHER_SHARE * chosen["epochs"]), 1)
    members = [Member.trained(graph, recipe, seed + n, embedding, n) for n in range(chosen.get("members", 1))]
    schedule = Schedule(recipe, len(members), epochs, 0, ROUND_SECONDS / 20, hurried=False)
    Run(schedule, math.inf, Control(control.report)).learn(members, graph, no_triples(), epochs, (0, 1))
    return _completed(replace(joined(members), readings=embedding.readings), graph)


def _completed(embedding: Embedding, graph: Graph) -> Embedding:
    """Relations that no ordinary fact has trained get their matrices from the higher-order facts."""
    if not len(graph.higher_order):
        return embedding
    return fit_definitions(embedding, graph, graph.relation_sizes == 0)
