"""Training members side by side, one stage after another, with progress, a learning curve and checkpoints."""

import math
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from relatrix_models.data.graph import Floats, Graph, Triples, no_triples
from relatrix_models.data.ranks import metrics, ranks
from relatrix_models.embedding.blocks.batches import Batches
from relatrix_models.embedding.blocks.member import Member, join_members
from relatrix_models.embedding.blocks.schedule import BlockSchedule, Recipe
from relatrix_models.embedding.fitted import TRAINING, LearningCurve
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.storage import OUTLINE, Tensors, add_prefix, from_tensors, select_prefix, to_tensors
from relatrix_models.fitting.threads import CORES, in_parallel

_CURVE_POINTS = 12  # in each stage
_MANY_FACTS = 2_000_000  # from here, sorting them for all members at once would set the peak of memory

# A *round* is the steps between two reports, checkpoints and looks at the deadline. Rounds do not affect the model.
_MOST_STEPS_A_ROUND = 32
_MULTIPLICATIONS_A_ROUND = 1 << 30  # so that wide matrices, too, report several times a second
_LEAST_MULTIPLICATIONS_FOR_THREADS = 1 << 25  # in a smaller step, a second thread would mostly wait


@dataclass(frozen=True, eq=False)
class Stage:
    """Some epochs over one graph."""

    graph: Graph
    epochs: float
    seed: int = 0  # added to each member's own, so that no two stages have the same batches
    validation: Triples = field(default_factory=no_triples)  # the facts that the curve's MRR is measured on
    sampled_share: float = 1.0  # where ``graph`` is a sample, the share of an epoch that one pass over it counts for
    trains_model: bool = True  # or else only a fold's embedding, which the curve leaves out


@dataclass
class RunState:
    """With the members' weights, all that a resumed run needs to end as it would have."""

    embeddings: list[Embedding] = field(default_factory=list)  # one from the end of each finished stage
    step: int = 0  # within the stage
    epochs: float = 0.0  # of the model, in finished stages
    seconds: float = 0.0
    cut_short: bool = False
    curve: LearningCurve = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Checkpoint:
    state: RunState
    weights: list[Floats]


class Run:
    """Call ``train`` for each stage in turn. After a crash, skip those that ``state.embeddings`` already holds."""

    def __init__(self, schedule: BlockSchedule, restored: Tensors | None = None) -> None:
        self._schedule = schedule
        saved = select_prefix("blocks.", restored or {})
        checkpoint = from_tensors(_Checkpoint, saved) if OUTLINE in saved else _Checkpoint(RunState(), [])
        self.state = checkpoint.state
        self._weights_to_restore = checkpoint.weights
        self._started = time.monotonic() - self.state.seconds

    def train(self, members: list[Member], stage: Stage, control: Control) -> None:
        """Train the members in place until the stage or the deadline ends, and add their embedding to ``state``."""
        state = self.state
        self._restore(members)
        batches = _make_batches(members, stage)
        per_epoch = batches[0].per_epoch
        total_steps = max(math.ceil(stage.epochs * per_epoch), 1) if len(stage.graph.ordinary) else 0

        multiplications = _multiplications_a_step(stage.graph, self._schedule.recipe)
        round_steps = min(_MULTIPLICATIONS_A_ROUND // multiplications, _MOST_STEPS_A_ROUND)
        round_steps = max(min(round_steps, total_steps // _CURVE_POINTS), 1)
        # The number of threads shows in the last bits of a sum, so it must not depend on the machine's load.
        is_large = multiplications >= _LEAST_MULTIPLICATIONS_FOR_THREADS
        threads = max(CORES // self._schedule.members, 1) if is_large else 1

        def epochs_so_far() -> float:
            return state.epochs + (stage.sampled_share * state.step / per_epoch if stage.trains_model else 0)

        while state.step < total_steps:
            steps = range(state.step, min(state.step + round_steps, total_steps))
            losses = in_parallel(partial(_take_steps, steps, total_steps, threads), zip(members, batches, strict=True))
            loss = float(np.mean(losses))
            state.step = steps.stop
            state.seconds = time.monotonic() - self._started

            out_of_time = state.step < total_steps and not control.deadline.allows(TRAINING)
            if out_of_time:
                state.cut_short = True
                for member in members:
                    member.update_average(0.5)  # the last snapshot may be long past
            passed_a_point = steps.stop * _CURVE_POINTS // total_steps > steps.start * _CURVE_POINTS // total_steps
            if stage.trains_model and (passed_a_point or out_of_time):
                self._add_curve_point(members, stage, epochs_so_far(), loss)

            mrr = state.curve[-1].get("validation_mrr") if state.curve else None
            control.report(Progress(state.step / total_steps, TRAINING, math.ceil(epochs_so_far()), loss, mrr))
            if out_of_time:
                break
            control.checkpoint(partial(self._checkpoint, members))

        state.epochs = epochs_so_far()
        state.step = 0
        state.embeddings.append(join_members(members))

    def _add_curve_point(self, members: list[Member], stage: Stage, epoch: float, loss: float) -> None:
        point = {"epoch": round(epoch, 3), "seconds": round(self.state.seconds, 3), "loss": loss}
        if len(stage.validation):
            validation_ranks = ranks(join_members(members).scores, stage.validation, stage.graph.answers)
            point["validation_mrr"] = metrics(validation_ranks)["mrr"]
        self.state.curve.append(point)

    def _checkpoint(self, members: list[Member]) -> Tensors:
        weights = [tensor.cpu().numpy() for member in members for tensor in member.state]
        return add_prefix("blocks.", to_tensors(_Checkpoint(self.state, weights)))

    def _restore(self, members: list[Member]) -> None:
        """Give the checkpoint's weights to the members of the first stage that is trained."""
        if self._weights_to_restore:
            tensors = [tensor for member in members for tensor in member.state]
            for tensor, saved in zip(tensors, self._weights_to_restore, strict=True):
                tensor.copy_(torch.tensor(saved))
            self._weights_to_restore = []


def _make_batches(members: list[Member], stage: Stage) -> list[Batches]:
    """Each member's own order of the facts."""

    def make(member: Member) -> Batches:
        return Batches(stage.graph, member.recipe, member.seed + stage.seed)

    if len(stage.graph.facts) > _MANY_FACTS:
        return [make(member) for member in members]
    return in_parallel(make, members)


def _multiplications_a_step(graph: Graph, recipe: Recipe) -> int:
    """About how many there are in the product of a batch's queries and candidates."""
    candidates = 2 * recipe.batch_size + recipe.negatives if recipe.negatives else graph.entities
    return recipe.batch_size * max(candidates, 1) * recipe.width


def _take_steps(steps: range, total_steps: int, threads: int, task: tuple[Member, Batches]) -> float:
    member, batches = task
    torch.set_num_threads(threads)
    return member.train(batches, steps, total_steps)
