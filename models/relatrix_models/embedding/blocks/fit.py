"""Training the block-diagonal form from start to finish: plan, hold out, learn, add rules."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from relatrix_models.control import Control
from relatrix_models.data.graph import Answers, Graph
from relatrix_models.data.splits import Fold
from relatrix_models.embedding import definitions
from relatrix_models.embedding.blocks.batches import count_rows
from relatrix_models.embedding.blocks.costs import Shape
from relatrix_models.embedding.blocks.course import Course
from relatrix_models.embedding.blocks.plan import default_seconds, plan_for
from relatrix_models.embedding.blocks.trainer import Trainer, pick_device
from relatrix_models.embedding.blocks.validation import Validation, hold_out
from relatrix_models.embedding.fitted import Fitted
from relatrix_models.embedding.mre import Embedding
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.ranker import Fit, Ranker, Trial
from relatrix_models.rules.fit import Deadline, with_rules
from relatrix_models.rules.mining import mine
from relatrix_models.rules.neighbours import Neighbours

# Work stops at this share of max_seconds, since what is under way still has to end.
_USABLE_SHARE = 0.96
_MINING_SLACK = 2  # mining may take this many times its share, which training then makes up
_LEAST_SECONDS = 0.001


def fit_blocks(graph: Graph, folds: Sequence[Fold], options: TrainOptions, seconds: float, control: Control) -> Fitted:
    options = replace(options, rules=False, max_seconds=seconds / 2)
    trials = tuple(fit_ranker(fold.graph, options, control.part(0, 0.5)).ranker.embedding for fold in folds[:1])
    fit = fit_ranker(graph, options, control.part(0.5, 1))
    return Fitted(fit.ranker.embedding, trials, fit.chosen, fit.curve)


def fit_ranker(graph: Graph, options: TrainOptions, control: Control) -> Fit:
    """Matrices and rules for a graph of any size, within ``max_seconds``."""
    began = time.monotonic()
    device, facts, seed = pick_device(options.device), graph.ordinary, options.seed
    allowed = options.max_seconds or default_seconds(graph.entities, graph.relations, len(facts))
    plan = plan_for(Shape(max(graph.entities, 1), graph.relations, len(facts), max(count_rows(facts), 1)), options)
    seconds = _USABLE_SHARE * allowed
    mined_at, trained_at = plan.mining_share, 1 - plan.weighing_share
    kept, held_out = hold_out(facts, plan.held_out, seed)
    seen = graph.with_facts(np.concatenate([kept, graph.higher_order]))

    rules, clock = None, Deadline(began + _MINING_SLACK * mined_at * seconds, control.part(0, mined_at))
    if plan.mining_steps is not None:
        rules = mine(Neighbours(seen), plan.mining_steps, seed, clock.go_on)

    trainer = Trainer.fresh(graph.entities, graph.relations, plan.settings, seed, device)
    for_training = max(began + trained_at * seconds - time.monotonic(), _LEAST_SECONDS)
    course = Course(trainer, plan, seed, control.part(mined_at, trained_at), for_training)
    validation = Validation(seen, rules, held_out[: plan.validated], Answers(facts))
    ranker = _ranker(graph, course.learn(held_out, validation) if len(facts) else trainer.embedding())
    trials = () if course.best is None else (Trial(_ranker(seen, course.best), held_out),)
    chosen = _chosen(course) | {"device": device.type, "held_out": len(held_out), "max_seconds": allowed}
    fit = Fit(ranker, trials, chosen | {"cut_short": course.cut_short or clock.passed}, course.curve)
    if rules is None:
        return fit
    deadline = course.began + for_training + plan.weighing_share * seconds
    del course, trainer, validation  # their memory is needed for the rules
    return with_rules(fit, control.part(trained_at, 1), seed=seed, deadline=deadline, mined=rules)


def _ranker(graph: Graph, embedding: Embedding) -> Ranker:
    """Relations that no ordinary fact has trained get their matrices from the higher-order facts."""
    if len(graph.higher_order):
        untrained = np.bincount(graph.ordinary[:, 1], minlength=graph.relations) == 0
        embedding = definitions.fit_definitions(embedding, graph, untrained)
    return Ranker(graph, embedding)


def _chosen(course: Course) -> dict[str, Any]:
    return {
        "preset": "auto",
        "model": "mre",
        "form": "block_diagonal",
        **asdict(course.trainer.settings),
        "epochs": round(course.epochs, 3),
        "regularizations_tried": course.tried,
        "stopped_early": course.stopped_early,
    }
