"""One worker's share of a training: some of the ensemble's members, which are some blocks of every matrix.

Members learn apart, so nothing passes between workers but a share going out and its matrices coming back.
"""

import time
import zlib
from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Graph, Triples, no_triples
from relatrix_models.data.mapped import scratch
from relatrix_models.embedding.blocks.member import Member
from relatrix_models.embedding.blocks.run import Run, RunState, Stage
from relatrix_models.embedding.blocks.schedule import BlockSchedule
from relatrix_models.embedding.devices import pick_device
from relatrix_models.embedding.fitted import LearningCurve
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.storage import Tensors, from_tensors, to_tensors
from relatrix_models.fitting.threads import single_threaded_maths

_FOLD_SHARE = 0.75  # of the epochs, run without a fold's facts; the rest are enough for the model to learn those too
_FOLD_TIME_SHARE = 0.7  # of any time limit, which leaves the last epochs a little to spare
_SECONDS_LEFT = "seconds_left"  # the tensor that carries the deadline to another worker


@dataclass(frozen=True, eq=False)
class TrainedShare:
    embedding: Embedding  # learned from every fact
    fold_embeddings: list[Embedding]  # of the first folds
    epochs: float
    cut_short: bool
    curve: LearningCurve


@dataclass(frozen=True, eq=False)
class Share:
    graph: Graph
    fold_graphs: list[Graph]
    validation: Triples  # facts that the first fold's graph lacks, for the learning curve
    schedule: BlockSchedule
    member_seeds: list[int]
    seed: int  # the same for every share
    device: str

    def train(self, control: Control) -> TrainedShare:
        """Train on the first fold, go on from there with every fact, and then train afresh on each other fold.

        The model comes before the other folds, so that a deadline leaves out those first.
        """
        run = Run(self.schedule, control.restored)
        state = run.state
        if not self.fold_graphs:
            run.train(self._new_members(), Stage(self.graph, self.schedule.epochs), control)
            return TrainedShare(state.embeddings[0], [], state.epochs, state.cut_short, state.curve)

        stage_sizes = [_FOLD_SHARE, 1 - _FOLD_SHARE] + [_FOLD_SHARE] * (len(self.fold_graphs) - 1)
        progress = (np.cumsum([0, *stage_sizes]) / sum(stage_sizes)).tolist()
        members = self._new_members()
        fold_seconds = 0.0  # that the first fold took
        for number in range(len(state.embeddings), len(stage_sizes)):
            stage_control = control.part(progress[number], progress[number + 1])
            started = time.monotonic()
            if number == 0:
                run.train(members, self._fold_stage(0), stage_control.with_time_share(_FOLD_TIME_SHARE))
                fold_seconds = time.monotonic() - started
            elif number == 1:
                run.train(members, self._stage_with_every_fact(state), stage_control)
            elif control.deadline.seconds_left > fold_seconds and not state.cut_short:
                members.clear()  # before the next take their place in memory
                members = self._new_members()
                run.train(members, self._fold_stage(number - 1), stage_control)
            else:
                state.cut_short = True
                break

        first_fold, embedding, *other_folds = state.embeddings
        return TrainedShare(embedding, [first_fold, *other_folds], state.epochs, state.cut_short, state.curve)

    def _new_members(self) -> list[Member]:
        device = pick_device(self.device)
        return [Member.random(self.graph, self.schedule.recipe, seed, device) for seed in self.member_seeds]

    def _fold_stage(self, fold: int) -> Stage:
        epochs = _FOLD_SHARE * self.schedule.epochs
        later_folds = len(self.fold_graphs) - 1 - fold
        return Stage(self.fold_graphs[fold], epochs, later_folds, self.validation, trains_model=fold == 0)

    def _stage_with_every_fact(self, state: RunState) -> Stage:
        """If the first fold was cut short, so is this stage, in proportion.

        Under one epoch, it is one pass over all that the fold held out and a sample of the rest.
        """
        all_epochs = state.epochs / _FOLD_SHARE if state.cut_short else self.schedule.epochs
        epochs = (1 - _FOLD_SHARE) * all_epochs
        stage = Stage(self.graph, epochs, seed=len(self.fold_graphs))
        if epochs >= 1:
            return stage
        learned = self.fold_graphs[0].ordinary
        skipped = np.random.default_rng(self.seed).random(len(learned)) > epochs
        return replace(stage, graph=self.graph.without(learned[skipped]), epochs=1, sampled_share=epochs)


def pack_share(share: Share, deadline: Deadline) -> Tensors:
    """What ``learn_share`` needs on another worker. That draws no curve, and reads only the graphs' facts."""

    def facts_only(graph: Graph) -> Graph:
        return Graph(graph.entities, graph.relations, graph.facts, graph.slots, graph.false_facts)

    fold_graphs = [facts_only(graph) for graph in share.fold_graphs]
    bare = replace(share, graph=facts_only(share.graph), fold_graphs=fold_graphs, validation=no_triples())
    return to_tensors(bare) | {_SECONDS_LEFT: np.array([deadline.seconds_left])}


@single_threaded_maths()
def learn_share(packed: Tensors, control: Control) -> Tensors:
    """From ``pack_share``'s tensors to those of a ``TrainedShare``. It resumes only from its own checkpoint."""
    arrays = [packed[name] for name in sorted(packed) if name != _SECONDS_LEFT and packed[name].size]
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    control = replace(control, deadline=Deadline.after(packed[_SECONDS_LEFT].item()))
    return to_tensors(from_tensors(Share, packed).train(control.tied_to(checksums)))


def join_shares(parts: list[Embedding]) -> Embedding:
    """Shares of equally many members as one embedding, whose score is the mean of theirs. It need not fit in memory."""
    if len(parts) == 1:
        return parts[0]
    *leading_shape, blocks = parts[0].entities.shape
    entities = scratch((*leading_shape, len(parts) * blocks), np.float32)
    np.concatenate([part.entities for part in parts], axis=-1, out=entities)
    members_a_share = round(1 / parts[0].scale)
    return replace(
        parts[0],
        entities=entities,
        relations=np.concatenate([part.relations for part in parts], axis=-1),
        reverses=np.concatenate([part.reverses for part in parts if part.reverses is not None], axis=-1),
        scale=1 / (len(parts) * members_a_share),
    )
