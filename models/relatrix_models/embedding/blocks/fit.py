"""Training the block-diagonal form: once without each fold, and then on from the last of those with every fact."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from relatrix_models.control import Control, Progress, Tensors, as_tensor, from_tensor, prefixed, under
from relatrix_models.data.graph import Graph, Triples, no_triples
from relatrix_models.data.splits import Fold
from relatrix_models.embedding.blocks.batches import Batches
from relatrix_models.embedding.blocks.schedule import LAST_SHARE, Recipe, Schedule, schedule_for
from relatrix_models.embedding.blocks.trainer import Member, joined, pick_device, pick_precision
from relatrix_models.embedding.definitions import fit_definitions
from relatrix_models.embedding.fitted import Fitted
from relatrix_models.embedding.mre import Embedding
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.evaluation import metrics, ranks
from relatrix_models.threads import IdleCores, in_parallel

_CHECKS = 12  # points on the learning curve
_ROUND_SECONDS = 0.3  # between looks at the clock, reports and checkpoints
_SMALL_STEP_SECONDS = 0.005  # for which a second thread would mostly wait
_FURTHER_SHARE = 0.2  # of a model's epochs, when it is trained further


@dataclass
class _Position:
    """With the members and the trials, all that a checkpoint needs for a run to end as it would have."""

    stage: int = 0
    step: int = 0
    epochs: float = 0.0  # of the members that become the model
    seconds: float = 0.0
    cut_short: bool = False
    curve: list[dict[str, float]] = field(default_factory=list)


class _Run:
    def __init__(self, schedule: Schedule, seconds: float, control: Control) -> None:
        self._schedule, self._seconds, self._control = schedule, seconds, control
        self._saved = saved = under("blocks.", control.restored or {})
        self.at = _Position(**from_tensor(saved["position"])) if saved else _Position()
        self.trials = [Embedding.from_tensors(under(f"trial{number}.", saved)) for number in range(self.at.stage)]
        self._began, self._idle = time.monotonic() - self.at.seconds, IdleCores()

    def learn(
        self, members: list[Member], graph: Graph, watched: Triples, epochs: float, span: Sequence[float]
    ) -> None:
        """One stage, which ends by its ``span`` of the whole time at the latest."""
        at, before = self.at, self.at.epochs
        for name, tensor in _tensors(members).items() if self._saved else ():
            tensor.copy_(torch.tensor(self._saved[name]))
        self._saved = {}
        batches = in_parallel(lambda member: Batches(graph, member.recipe, member.seed + at.stage), members)
        total = max(math.ceil(epochs * batches[0].per_epoch), 1) if len(graph.ordinary) else 0
        at_once = max(min(int(_ROUND_SECONDS / self._schedule.step_seconds), total // _CHECKS), 1)
        while at.step < total:
            steps = range(at.step, min(at.step + at_once, total))
            threads = max(self._idle() // len(members), 1) if self._schedule.step_seconds > _SMALL_STEP_SECONDS else 1
            losses = in_parallel(partial(_steps, steps, total, threads), zip(members, batches, strict=True))
            loss, epoch = float(np.mean(losses)), before + steps.stop / batches[0].per_epoch
            at.step, at.seconds = steps.stop, time.monotonic() - self._began
            if late := at.seconds > span[1] * self._seconds and at.step < total:
                at.cut_short = True
                for member in members:
                    member.average(0.5)
            if late or at.step * _CHECKS // total > steps.start * _CHECKS // total:
                at.curve.append({"epoch": round(epoch, 3), "seconds": round(at.seconds, 3), "loss": loss})
                if len(watched):
                    at.curve[-1]["validation_mrr"] = metrics(ranks(joined(members).scores, watched, graph.answers))[
                        "mrr"
                    ]
            done = max(float(np.interp(at.step, [0, total], span)), min(at.seconds / self._seconds, span[1]))
            mrr = at.curve[-1].get("validation_mrr") if at.curve else None
            self._control.report(Progress(done, "training", math.ceil(epoch), loss, mrr))
            self._control.checkpoint(partial(self._state, members))
            if late:
                break
        at.stage, at.step, at.epochs = at.stage + 1, 0, before + at.step / batches[0].per_epoch

    def _state(self, members: list[Member]) -> Tensors:
        state = {name: tensor.cpu().numpy().copy() for name, tensor in _tensors(members).items()}
        for number, trial in enumerate(self.trials):
            state |= prefixed(f"trial{number}.", trial.to_tensors())
        return prefixed("blocks.", state | {"position": as_tensor(asdict(self.at))})


def _steps(steps: range, total: int, threads: int, task: tuple[Member, Batches]) -> float:
    torch.set_num_threads(threads)
    return task[0].run(task[1], steps, total)


def _tensors(members: list[Member]) -> dict[str, torch.Tensor]:
    each = (tensor for one in members for tensor in (*one.values, *one.squares, *one.averages))
    return {f"weights{number}": tensor for number, tensor in enumerate(each)}


def fit_blocks(graph: Graph, folds: Sequence[Fold], options: TrainOptions, seconds: float, control: Control) -> Fitted:
    """It is cut short at ``seconds``, which the schedule is meant to stay well within."""
    device = pick_device(options.device)
    bfloat16 = pick_precision(device, options.score) == torch.bfloat16
    schedule = schedule_for(graph, options, max(len(folds), 1), seconds, bfloat16)
    run, folds = _Run(schedule, seconds, control), folds[: schedule.folds][::-1]
    shares = np.array([1 - LAST_SHARE] * len(folds) + [LAST_SHARE if folds else 1])
    ends = np.cumsum([0, *shares]) / shares.sum()
    seeds = np.random.SeedSequence(options.seed).generate_state(schedule.members).tolist()

    def fresh() -> list[Member]:
        return [Member.fresh(graph, schedule.recipe, seed, device) for seed in seeds]

    members: list[Member] = []
    for stage, fold in list(enumerate(folds))[run.at.stage :]:
        members = fresh()
        if not run.at.step:  # the curve is that of the members which become the model
            run.at.epochs, run.at.curve = 0, []
        run.learn(members, fold.graph, fold.watched, schedule.epochs * shares[stage], ends[stage : stage + 2])
        run.trials.append(_completed(joined(members), fold.graph))
    members, last, epochs = members or fresh(), graph, schedule.epochs * shares[-1]
    if (
        folds and epochs < 1
    ):  # there is no time for a whole pass, and the held-out facts must not be the ones to miss it
        skipped = np.random.default_rng(options.seed).random(len(folds[-1].graph.ordinary)) > epochs
        last, epochs = graph.without(folds[-1].graph.ordinary[skipped]), 1
    run.learn(members, last, no_triples(), epochs, ends[-2:])
    chosen = {
        **{"preset": "auto", "model": "mre", "form": "block_diagonal", "device": device.type},
        **asdict(schedule.recipe),
        **{"blocks": schedule.members * schedule.recipe.blocks, "members": schedule.members},
        **{"epochs": round(run.at.epochs, 3), "cut_short": run.at.cut_short or schedule.hurried},
    }
    return Fitted(_completed(joined(members), graph), tuple(run.trials[::-1]), chosen, run.at.curve)


def continue_blocks(
    embedding: Embedding, graph: Graph, chosen: dict[str, Any], seed: int, control: Control
) -> Embedding:
    """Train every matrix further, on the CPU. ``chosen`` is that of the fit that made the embedding."""
    recipe, epochs = Recipe.from_chosen(chosen), max(round(_FURTHER_SHARE * chosen["epochs"]), 1)
    members = [Member.trained(graph, recipe, seed + n, embedding, n) for n in range(chosen.get("members", 1))]
    schedule = Schedule(recipe, len(members), epochs, 0, _ROUND_SECONDS / 20, hurried=False)
    _Run(schedule, math.inf, Control(control.report)).learn(members, graph, no_triples(), epochs, (0, 1))
    return _completed(replace(joined(members), readings=embedding.readings), graph)


def _completed(embedding: Embedding, graph: Graph) -> Embedding:
    """Relations that no ordinary fact has trained get their matrices from the higher-order facts."""
    if not len(graph.higher_order):
        return embedding
    return fit_definitions(embedding, graph, np.bincount(graph.ordinary[:, 1], minlength=graph.relations) == 0)
