"""Training the block-diagonal form from start to finish."""

import time
from dataclasses import asdict

import numpy as np

from relatrix_models.blocks.batches import Batches
from relatrix_models.blocks.settings import Settings
from relatrix_models.blocks.trainer import Trainer, pick_device
from relatrix_models.control import Control, Progress
from relatrix_models.graph import Graph
from relatrix_models.options import TrainOptions
from relatrix_models.ranker import Fit, Ranker, Trial
from relatrix_models.rules.fit import with_rules


def fit_blocks(graph: Graph, options: TrainOptions, control: Control) -> Fit:
    dense = graph.entities < 500
    settings = Settings(
        matrix_size=options.matrix_size or 2,
        blocks=options.blocks or 32,
        score=options.score or "inner_product",
        epochs=options.epochs or (40 if dense else 14),
        batch_size=128 if dense else 256,
        negatives=128 if graph.entities > 4000 else 0,
        learning_rate=options.learning_rate or 0.2,
        regularization=0 if dense else 0.02,
        n3=0.01 if dense else 0,
        start=0.1 if dense else 0.01,
        identity=0 if dense else 0.5,
    )
    facts = graph.ordinary[np.random.default_rng(options.seed).permutation(len(graph.ordinary))]
    spare = min(len(facts) // 12, 6000) if len(facts) >= 60 else 0
    trainer = Trainer.fresh(graph.entities, graph.relations, settings, options.seed, pick_device(options.device))
    embeddings, curve, began = [], [], time.monotonic()
    for part, share, end in ((facts[spare:], 1, 0.8), (facts, 0.2, 1)):
        if len(part):
            batches = Batches(part, graph.entities, settings, options.seed)
            steps = int(settings.epochs * share * batches.per_epoch) + 1
            for step in range(steps):
                loss = trainer.step(batches)
                control.report(Progress(0.8 * end * step / steps, "training", step // batches.per_epoch, loss))
            curve.append(
                {"epoch": trainer.steps / batches.per_epoch, "seconds": time.monotonic() - began, "loss": loss}
            )
        embeddings.append(trainer.embedding())
    seen = graph.with_facts(np.concatenate([facts[spare:], graph.higher_order]))
    trials = (Trial(Ranker(seen, embeddings[0]), facts[:spare]),) if spare else ()
    fit = Fit(Ranker(graph, embeddings[1]), trials, {"form": "block_diagonal", **asdict(settings)}, curve)
    return with_rules(fit, control.part(0.8, 1), seed=options.seed) if options.rules else fit
