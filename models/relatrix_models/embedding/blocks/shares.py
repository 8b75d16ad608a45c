"""One worker's share of a training: some diagonal blocks of every matrix, with their optimiser state.

Members learn apart, so nothing passes between workers but a share going out and its matrices coming back.
"""

import zlib
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from relatrix_models.data.graph import Graph, Triples, no_triples
from relatrix_models.data.mapped import scratch
from relatrix_models.embedding.blocks.run import Run
from relatrix_models.embedding.blocks.schedule import LAST_SHARE, Recipe, Schedule
from relatrix_models.embedding.blocks.trainer import Member, joined, pick_device
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.storage import Tensors, add_prefix, json_from_tensor, json_to_tensor, select_prefix
from relatrix_models.fitting.threads import single_threaded_maths


@dataclass(frozen=True, eq=False)
class Learned:
    embeddings: list[Embedding]  # one for each fold, and then the one from every fact
    epochs: float
    cut_short: bool
    curve: list[dict[str, float]]

    def to_tensors(self) -> Tensors:
        tensors: Tensors = {"notes": json_to_tensor([len(self.embeddings), self.epochs, self.cut_short, self.curve])}
        for number, embedding in enumerate(self.embeddings):
            tensors |= add_prefix(f"{number}.", embedding.to_tensors())
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Learned":
        count, *notes = json_from_tensor(tensors["notes"])
        return cls([Embedding.from_tensors(select_prefix(f"{number}.", tensors)) for number in range(count)], *notes)


@dataclass(frozen=True, eq=False)
class Share:
    graph: Graph
    folds: list[tuple[Graph, Triples]]  # in the order of training, each with the facts that its curve is measured on
    schedule: Schedule
    seeds: list[int]  # one for each of its members
    seed: int
    seconds: float
    device: str

    def learn(self, control: Control) -> Learned:
        """Once without each fold, and then on from the last of those with every fact."""
        graph, folds, schedule, device = self.graph, self.folds, self.schedule, pick_device(self.device)
        run, parts = Run(schedule, self.seconds, control), np.array([1 - LAST_SHARE] * len(folds) + [LAST_SHARE])
        parts[-1] = LAST_SHARE if folds else 1
        ends, members = np.cumsum([0, *parts]) / parts.sum(), list[Member]()
        for stage, (without, watched) in list(enumerate(folds))[run.at.stage :]:
            members.clear()  # before the next take their place in memory
            members = self._fresh(device)
            if not run.at.step:  # the curve is that of the members which become the model
                run.at.epochs, run.at.curve = 0, []
            run.learn(members, without, watched, schedule.epochs * parts[stage], ends[stage : stage + 2])
            run.trials.append(joined(members))
        members, epochs, worth = members or self._fresh(device), schedule.epochs * parts[-1], 1.0
        if folds and epochs < 1:  # no time for a whole pass, and the held-out facts must not be the ones to miss it
            learned = folds[-1][0].ordinary
            graph = graph.without(learned[np.random.default_rng(self.seed).random(len(learned)) > epochs])
            epochs, worth = 1, float(epochs)
        run.learn(members, graph, no_triples(), epochs, ends[-2:], worth)
        return Learned([*run.trials, joined(members)], run.at.epochs, run.at.cut_short, run.at.curve)

    def _fresh(self, device: torch.device) -> list[Member]:
        return [Member.fresh(self.graph, self.schedule.recipe, seed, device) for seed in self.seeds]

    def to_tensors(self) -> Tensors:
        """Without what only the curve needs."""
        graphs = [self.graph, *(without for without, _ in self.folds)]
        notes = {name: getattr(self, name) for name in ("seeds", "seed", "seconds", "device")}
        sizes = [len(graphs), self.graph.entities, self.graph.relations]
        tensors: Tensors = {"notes": json_to_tensor([sizes, asdict(self.schedule), notes]), "slots": self.graph.slots}
        for number, graph in enumerate(graphs):
            tensors |= {f"true{number}": graph.facts, f"false{number}": graph.false_facts}
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Share":
        parts: list[Any] = json_from_tensor(tensors["notes"])
        (count, entities, relations), schedule, notes = parts
        graph, *others = (
            Graph(entities, relations, tensors[f"true{number}"], tensors["slots"], tensors[f"false{number}"])
            for number in range(count)
        )
        schedule = Schedule(**schedule | {"recipe": Recipe(**schedule["recipe"])})
        return cls(graph, [(without, no_triples()) for without in others], schedule, **notes)


@single_threaded_maths()
def learn_share(share: Tensors, control: Control) -> Tensors:
    """What ``Control.delegate`` must have done. It resumes only from a checkpoint of the very same share."""
    checksums = [zlib.crc32(np.ascontiguousarray(share[name]).data) for name in sorted(share) if share[name].size]
    return Share.from_tensors(share).learn(control.tied_to(checksums)).to_tensors()


def side_by_side(parts: list[Embedding]) -> Embedding:
    """Shares of equally many members as one model, whose score is the mean of theirs. It need not fit in memory."""
    if len(parts) == 1:
        return parts[0]
    *rest, blocks = parts[0].entities.shape
    entities = np.concatenate([part.entities for part in parts], -1, scratch((*rest, len(parts) * blocks), np.float32))
    relations, reverses = (
        np.concatenate([getattr(part, name) for part in parts], -1) for name in ("relations", "reverses")
    )
    scale = 1 / (len(parts) * round(1 / parts[0].scale))
    return replace(parts[0], entities=entities, relations=relations, reverses=reverses, scale=scale)
