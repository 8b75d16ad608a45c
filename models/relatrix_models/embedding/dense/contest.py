"""Dense matrices suit a small graph only if it is regular. Held-out facts decide between them and the block form."""

import time
from dataclasses import replace
from math import sqrt

from relatrix_models.control import Control
from relatrix_models.data.graph import Graph
from relatrix_models.embedding.blocks.fit import fit_blocks
from relatrix_models.embedding.dense import choice
from relatrix_models.embedding.dense.restarts import fit_restarts, held_out_mrr
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.ranker import Fit

_SOLVED, _REGULAR = 0.85, 0.7  # held-out MRRs of the dense form
_SPREAD = 0.4  # the usual standard deviation of one fact's reciprocal rank
_WORTH_A_PILOT = 3.0  # planned seconds
_PILOT_FACTS = 20  # the fewest held-out facts on which a pilot can be judged
_BLOCKS_SHARE, _LEAST_SHARE = 0.4, 0.2  # of the time: for the block form, and the least that a dense run gets


def fit_contest(graph: Graph, options: TrainOptions, seconds: float, control: Control) -> Fit:
    deadline = time.monotonic() + seconds
    settings = choice.settings_for(graph, options)
    schedule = choice.schedule_for(graph, settings, options)

    def run(plan: choice.Schedule, part: Control) -> Fit:
        left = max(deadline - time.monotonic(), _LEAST_SHARE * seconds)
        return fit_restarts(graph, settings, plan, options.seed, left, part)

    # Whoever sets the length of a run, or its restarts, means this one run.
    if choice.is_required(options) or options.epochs or options.restarts or not schedule.folds:
        return run(schedule, control)

    # Only the full dense run saves checkpoints. The others are brief, and must not resume from its state.
    brief = Control(control.report)
    pilot = replace(schedule, restarts=1, folds=1, fold_restarts=2)
    piloted = (
        choice.planned_seconds(graph, settings, schedule) > _WORTH_A_PILOT
        and len(graph.ordinary) >= _PILOT_FACTS * choice.FOLDS
        and schedule.restarts > pilot.restarts
    )
    middle = 0.2 if piloted else 0.8
    dense = run(pilot, brief.part(0, middle)) if piloted else run(schedule, control.part(0, middle))
    mrrs = {"dense": held_out_mrr(graph, dense.trials)}
    if mrrs["dense"] < _SOLVED:
        limit = options.max_seconds and _BLOCKS_SHARE * seconds
        blocks = fit_blocks(graph, replace(options, rules=False, max_seconds=limit), brief.part(middle, middle + 0.2))
        if held_out := sum(len(trial.held_out) for trial in blocks.trials):
            mrrs["block_diagonal"] = held_out_mrr(graph, blocks.trials)
            # Within a standard error or two, a regular graph stays dense and any other does not.
            doubt = _SPREAD / sqrt(held_out) * (2 if mrrs["dense"] >= _REGULAR else -1)
            if mrrs["block_diagonal"] > mrrs["dense"] + doubt:
                return replace(blocks, chosen=blocks.chosen | {"validation_mrr_by_form": mrrs})
    if piloted:
        dense = run(schedule, control.part(middle + 0.2, 1))
    return replace(dense, chosen=dense.chosen | {"validation_mrr_by_form": mrrs})
