"""How a training spends its time, and how much it holds out."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relatrix_models.data.gaps import Gap
from relatrix_models.data.graph import Graph
from relatrix_models.embedding import wants_dense
from relatrix_models.fitting.control import Clock, Control
from relatrix_models.links.holdout import MODEST_GRAPH, Fold, split
from relatrix_models.links.ranker import question_seconds
from relatrix_models.options import TrainOptions
from relatrix_models.tables import prediction
from relatrix_models.text.corpus import Corpus

_FACTS_A_SECOND, _SHORTEST, _LONGEST = 56, 64.0, 870.0  # the default limit, which leaves time to load and publish
_LONGEST_READING = 600.0
_HELD_OUT_SHARE, _FEWEST_FACTS, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.08, 24, 60, 12_000
_SMALL_GRAPH = 3_000  # facts: with so few, several folds are needed
_MOST_IN_TWO_FOLDS = 20_000  # facts held out


class Stages(NamedTuple):
    whole: Clock
    matrices: Clock
    towers: Clock
    rules: Clock
    reranking: Clock
    finishing: Clock
    cells: Clock

    def after_matrices(self) -> "Stages":
        """The later stages keep their time when the matrices ran over, as they do after the loss of a worker."""
        late = max(time.monotonic() - self.towers.began, 0)
        return Stages(*(replace(clock, began=clock.began + late) for clock in self))


def reading_seconds(options: TrainOptions) -> float:
    """The most that reading texts may be planned to take."""
    return options.max_seconds / 2 if options.max_seconds else _LONGEST_READING


def stages(graph: Graph, options: TrainOptions, has_text: bool, spent: float, control: Control) -> Stages:
    """From now on. Reading has ``spent`` so much of a named limit."""
    links = min(max(len(graph.facts) / _FACTS_A_SECOND, _SHORTEST), _LONGEST) if len(graph.facts) else 0
    for_cells = prediction.default_seconds(graph) or 1e-9
    links, for_cells = (np.array([links, for_cells]) * min(_LONGEST / (links + for_cells), 1)).tolist()
    needs = {
        "training": 0.64 * links,
        "learning from text": 0.25 * links if has_text and options.blends else 0,
        "mining rules": 0.1 * links,
        "weighing signals": 0.15 * links,
        "calibrating": 0.11 * links,
        "learning cells": for_cells,
    }
    seconds = options.max_seconds - spent if options.max_seconds else max(round(sum(needs.values()), 3), 1)
    # A second attempt may read otherwise than the first, and would then hold out facts that its checkpoint has learned.
    whole = Clock.start(seconds, control.tied_to([seconds, has_text]))
    return Stages(whole, *whole.divided(list(needs.items())))


def hold_out(
    graph: Graph,
    options: TrainOptions,
    gaps: list[Gap],
    targets: list[int],
    corpus: Corpus | None,
    seconds: float,
    rng: np.random.Generator,
) -> list[Fold]:
    """``seconds`` are those for reranking."""
    facts, has_text = len(graph.ordinary), corpus.has_text if corpus else None
    if facts < _FEWEST_FACTS:
        return []
    if wants_dense(graph, options):
        return split(graph, gaps, targets, 8, facts / 8, rng, has_text)
    # Gaps in groups give few independent examples a fold, and a crowded graph gives few errors to learn from.
    scarce = targets or any(gap.path for gap in gaps) or graph.is_crowded
    affordable = seconds / 4 / question_seconds(graph)
    each = min(_HELD_OUT_SHARE * facts, max(affordable, _FEWEST_HELD_OUT), _MOST_HELD_OUT)
    if len(graph.facts) < MODEST_GRAPH:
        folds = 3 if facts < _SMALL_GRAPH or scarce else 1
    else:  # the network gains from a second fold, where a larger one would leave the trial too few facts
        has_time = not (corpus or options.epochs) and 2 * each <= min(affordable, _MOST_IN_TWO_FOLDS)
        folds = 2 if options.blends and has_time else 1
    return split(graph, gaps, targets, folds, each, rng, has_text)
