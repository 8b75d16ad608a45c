"""Training block-diagonal matrices: afresh on one worker or several, for folds alone, or further from a model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph, no_triples
from relatrix_models.embedding.blocks.member import Member
from relatrix_models.embedding.blocks.run import Run, Stage
from relatrix_models.embedding.blocks.schedule import BlockSchedule, Recipe, recipe_for, schedule_for
from relatrix_models.embedding.blocks.shares import Share, TrainedShare, join_shares, learn_share, pack_share
from relatrix_models.embedding.definitions import fit_definitions
from relatrix_models.embedding.devices import pick_device
from relatrix_models.embedding.fitted import TRAINING, FittedEmbedding
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.storage import Tensors, from_tensors
from relatrix_models.options import TrainOptions

_FINETUNING_SHARE = 0.2  # of the first training's epochs, about what it spent on learning its own held-out facts

# A quick fit has only to tell a wrong fact from a true one, not to rank the true ones.
_QUICK_BLOCKS = 32
_QUICK_EPOCHS = 8
_MOST_QUICK_EPOCHS = 30
_QUICK_FACTS_SHOWN = (150_000, 2_000_000)  # in all epochs: a small graph gets more of them, and a large one fewer


def fit_blocks(graph: Graph, folds: Sequence[GraphFold], options: TrainOptions, control: Control) -> FittedEmbedding:
    """Matrices for the whole graph and for every fold. A deadline leaves out the last folds first, and then epochs."""
    device = pick_device(options.device)
    schedule = schedule_for(graph, options, len(folds))
    fold_graphs = [fold.graph for fold in folds]
    validation = folds[0].validation if folds else no_triples()
    seeds = np.random.SeedSequence(options.seed).generate_state(schedule.members)
    shares = [
        Share(graph, fold_graphs, validation, schedule, member_seeds, options.seed, options.device)
        for member_seeds in seeds.reshape(options.workers, -1).tolist()
    ]
    trained = _train_shares(shares, control)

    fold_embeddings = []
    for fold_graph in fold_graphs[: min(len(share.fold_embeddings) for share in trained)]:
        parts = [share.fold_embeddings.pop(0) for share in trained]  # popped, so that their memory is freed
        fold_embeddings.append(_with_defined_relations(join_shares(parts), fold_graph))
    embedding = _with_defined_relations(join_shares([share.embedding for share in trained]), graph)

    cut_short = any(share.cut_short for share in trained)
    if cut_short:
        control.deadline.leave_out(TRAINING)
    chosen = {
        "preset": "auto",
        "model": "mre",
        "form": "block_diagonal",
        "device": device.type,
        **asdict(schedule.recipe),
        "blocks": schedule.members * schedule.recipe.blocks,
        "members": schedule.members,
        "epochs": round(min(share.epochs for share in trained), 3),
        "cut_short": cut_short,
    }
    return FittedEmbedding(embedding, tuple(fold_embeddings), chosen, trained[0].curve)


def fit_block_folds(folds: Sequence[GraphFold], chosen: dict[str, Any], control: Control) -> tuple[Embedding, ...]:
    """A narrow, briefly trained embedding for every fold, with the score and regularisation of a model's ``chosen``."""
    graph = folds[0].graph
    fewest_epochs, most_epochs = np.divide(_QUICK_FACTS_SHOWN, max(len(graph.facts), 1))
    epochs = int(np.clip(np.clip(_QUICK_EPOCHS, fewest_epochs, most_epochs), 2, _MOST_QUICK_EPOCHS))
    options = TrainOptions(score=chosen["score"], regularization=chosen["regularization"], epochs=epochs, rules=False)
    options = replace(options, blocks=min(_QUICK_BLOCKS, recipe_for(graph, options).blocks))

    embeddings = []
    for number, fold in enumerate(folds):
        fold_control = control.without_checkpoints().part(number / len(folds), (number + 1) / len(folds))
        fold_control = fold_control.with_time_share(1 / (len(folds) - number))
        embeddings.append(fit_blocks(fold.graph, (), options, fold_control).embedding)
    return tuple(embeddings)


def finetune_blocks(
    embedding: Embedding, graph: Graph, chosen: dict[str, Any], seed: int, control: Control
) -> Embedding:
    """A copy of ``embedding`` trained further on ``graph``, on the CPU. ``chosen`` is of its first training."""
    recipe = Recipe.from_chosen(chosen)
    epochs = max(round(_FINETUNING_SHARE * chosen["epochs"]), 1)
    member_count = chosen.get("members", 1)
    members = [Member.of_embedding(embedding, number, graph, recipe, seed + number) for number in range(member_count)]
    run = Run(BlockSchedule(recipe, member_count, epochs))
    run.train(members, Stage(graph, epochs), control.without_checkpoints())
    finetuned = replace(run.state.embeddings[0], readings=embedding.readings)
    return _with_defined_relations(finetuned, graph)


def _train_shares(shares: list[Share], control: Control) -> list[TrainedShare]:
    """The first is trained here, while other workers train the rest."""
    delegate = control.delegate or _train_here_later
    waits = [delegate(worker, pack_share(shares[worker], control.deadline)) for worker in range(1, len(shares))]
    own = shares[0].train(control)
    return [own, *(from_tensors(TrainedShare, wait()) for wait in waits)]


def _train_here_later(worker: int, packed_share: Tensors) -> Callable[[], Tensors]:
    return partial(learn_share, packed_share, Control())


def _with_defined_relations(embedding: Embedding, graph: Graph) -> Embedding:
    """Relations that no ordinary fact has trained get their matrices from the higher-order facts."""
    if not len(graph.higher_order):
        return embedding
    return fit_definitions(embedding, graph, graph.relation_sizes == 0)
