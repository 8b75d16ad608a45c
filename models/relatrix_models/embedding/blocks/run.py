"""Taking some members through their steps: the clock, the learning curve and checkpoints."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial

import numpy as np
import torch

from relatrix_models.data.graph import Graph, Triples
from relatrix_models.embedding.blocks.batches import Batches
from relatrix_models.embedding.blocks.schedule import Schedule
from relatrix_models.embedding.blocks.trainer import Member, joined
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.storage import Tensors, add_prefix, json_from_tensor, json_to_tensor, select_prefix
from relatrix_models.fitting.threads import IdleCores, in_parallel
from relatrix_models.links.evaluation import metrics, ranks

_CHECKS = 12  # points on the learning curve
ROUND_SECONDS = 0.3  # between looks at the clock, reports and checkpoints
_MANY_FACTS = 2_000_000  # from which sorting them for all members at once would set the peak of memory
_SMALL_STEP_SECONDS = 0.005  # for which a second thread would mostly wait


@dataclass
class _Position:
    """With the members and the trials, all that a checkpoint needs for a run to end as it would have."""

    stage: int = 0
    step: int = 0
    epochs: float = 0.0  # of the members that become the model
    seconds: float = 0.0
    cut_short: bool = False
    curve: list[dict[str, float]] = field(default_factory=list)


class Run:
    def __init__(self, schedule: Schedule, seconds: float, control: Control) -> None:
        self._schedule, self._seconds, self._control = schedule, seconds, control
        self._saved = saved = select_prefix("blocks.", control.restored or {})
        self.at = _Position(**json_from_tensor(saved["position"])) if saved else _Position()
        self.trials = [
            Embedding.from_tensors(select_prefix(f"trial{number}.", saved)) for number in range(self.at.stage)
        ]
        self._began, self._idle = time.monotonic() - self.at.seconds, IdleCores()

    def learn(
        self,
        members: list[Member],
        graph: Graph,
        watched: Triples,
        epochs: float,
        span: Sequence[float],
        worth: float = 1,
    ) -> None:
        """One stage, which ends by its ``span`` of the whole time at the latest. A pass is ``worth`` so many epochs."""
        at, before = self.at, self.at.epochs
        for name, tensor in _tensors(members).items() if self._saved else ():
            tensor.copy_(torch.tensor(self._saved[name]))
        self._saved = {}
        each = map if len(graph.facts) > _MANY_FACTS else in_parallel
        batches = list(each(lambda member: Batches(graph, member.recipe, member.seed + at.stage), members))
        total = max(math.ceil(epochs * batches[0].per_epoch), 1) if len(graph.ordinary) else 0
        at_once = max(min(int(ROUND_SECONDS / self._schedule.step_seconds), total // _CHECKS), 1)
        while at.step < total:
            steps = range(at.step, min(at.step + at_once, total))
            threads = max(self._idle() // len(members), 1) if self._schedule.step_seconds > _SMALL_STEP_SECONDS else 1
            losses = in_parallel(partial(_steps, steps, total, threads), zip(members, batches, strict=True))
            loss, epoch = float(np.mean(losses)), before + worth * steps.stop / batches[0].per_epoch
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
        at.stage, at.step, at.epochs = at.stage + 1, 0, before + worth * at.step / batches[0].per_epoch

    def _state(self, members: list[Member]) -> Tensors:
        state = {name: tensor.cpu().numpy() for name, tensor in _tensors(members).items()}
        for number, trial in enumerate(self.trials):
            state |= add_prefix(f"trial{number}.", trial.to_tensors())
        return add_prefix("blocks.", state | {"position": json_to_tensor(asdict(self.at))})


def _steps(steps: range, total: int, threads: int, task: tuple[Member, Batches]) -> float:
    torch.set_num_threads(threads)
    return task[0].run(task[1], steps, total)


def _tensors(members: list[Member]) -> dict[str, torch.Tensor]:
    each = (tensor for one in members for tensor in (*one.values, *one.squares, *one.averages))
    return {f"weights{number}": tensor for number, tensor in enumerate(each)}
