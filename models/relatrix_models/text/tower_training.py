"""Training the two-tower text model, by a sampled softmax over a batch's own answers and some random entities."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from relatrix_models.data.graph import Floats, Graph, Ids, as_questions
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.optimizer import Adam, small_steps
from relatrix_models.fitting.threads import CORES
from relatrix_models.text import towers

Weights = dict[str, Floats]

_STAGE = "learning from text"

# Chosen on the validation facts of the graphs with text in docs/benchmarks.md.
_HIDDEN_UNITS = 512
_DROPOUT = 0.1
_LEARNING_RATE = 5e-3
_LINK_LEARNING_RATE = 1.5e-2  # a link's weights are in only some of a batch's examples
_WARMUP_SHARE = 0.03  # of the steps
_EPOCHS = 8

# An example is a fact asked in one direction. All the fits together see as many as one fold and the finetuning would,
# within these bounds: a small graph can afford full epochs for every fold, and a large one gains little from more.
_ALL_EXAMPLES = (60_000, 1_540_000)
_FINETUNING_SHARE = 0.2  # of a fold's examples, and of its learning rates, once the held-out facts are put back

_FEWEST_STEPS = 160  # a small graph gets smaller batches, so as to take this many
_SMALLEST_BATCH = 32
_LARGEST_BATCH = 1024
_MOST_THREADS = 4  # for the largest batch; in a smaller one, a second thread would mostly wait
_MASKED_LOGIT = -1e4


def fit_towers(
    graph: Graph, fold_graphs: Sequence[Graph], units: Floats, seed: int, device: torch.device, control: Control
) -> list[Weights]:
    """Weights for each fold's graph, and last for the whole graph, which are finetuned from the first fold's.

    ``units`` are the entities' text vectors. At the deadline, each fit returns the weights that it has.
    """
    full_examples = _EPOCHS * 2 * len(graph.ordinary)
    all_examples = float(np.clip((1 + _FINETUNING_SHARE) * full_examples, *_ALL_EXAMPLES))
    all_fits = len(fold_graphs) + _FINETUNING_SHARE
    examples = min(all_examples / all_fits, full_examples)
    batch_size = int(np.clip(examples / _FEWEST_STEPS, _SMALLEST_BATCH, _LARGEST_BATCH))

    rng = np.random.default_rng(seed)
    fitted = []
    for number, fold_graph in enumerate(fold_graphs):
        fold_control = control.part(number / all_fits, (number + 1) / all_fits).with_time_share(1 / (all_fits - number))
        initial = _initial_weights(fold_graph.links, units.shape[1], rng)
        objective = _Objective(fold_graph, units, batch_size, rng, device)
        fitted.append(_train(initial, objective, examples, 1, fold_control))

    objective = _Objective(graph, units, batch_size, rng, device)
    last_control = control.part(len(fold_graphs) / all_fits, 1)
    return [*fitted, _train(fitted[0], objective, _FINETUNING_SHARE * examples, _FINETUNING_SHARE, last_control)]


class _Objective:
    """The loss of a random batch of one graph's facts."""

    def __init__(
        self, graph: Graph, units: Floats, batch_size: int, rng: np.random.Generator, device: torch.device
    ) -> None:
        self.batch_size = batch_size
        self.device = device
        self._units = units
        self._rng = rng
        self._anchors, self._links, self._answers = as_questions(graph.ordinary)
        neighbours = towers.adjacency_matrix(graph)
        self._neighbour_sums = neighbours @ units
        self._neighbour_counts = np.diff(neighbours.indptr)

        # The logQ correction. Added to a candidate's logit, it makes the candidate stand for those left out.
        as_answer = np.bincount(self._answers, minlength=graph.entities) / len(self._answers)
        self._corrections = -np.log(as_answer + 0.5 / graph.entities).astype(np.float32)

        # Drawing each dropout mask afresh would cost a fifth of a step, so each is a window of this one.
        mask_length = max(1 << 22, 4 * batch_size * units.shape[1])  # longer than a batch's inputs
        kept = rng.random(mask_length, dtype=np.float32) >= _DROPOUT
        self._long_mask = torch.tensor(kept, device=device) / (1 - _DROPOUT)

    def loss(self, weights: dict[str, Tensor]) -> Tensor:
        batch = self._rng.integers(len(self._links), size=self.batch_size)
        anchors = self._anchors[batch]
        answers = self._answers[batch]
        candidates = np.concatenate([answers, self._rng.integers(len(self._units), size=self.batch_size // 2)])

        questions = towers.question_tower(weights, self._inputs(anchors, answers), self._links[batch], self._dropout)
        candidate_vectors = towers.answer_tower(weights, self._inputs(candidates, anchors), self._dropout)
        logits = (towers.LOGIT_SCALE * questions) @ candidate_vectors.T

        # Question i's answer is candidate i. Neither another copy of it nor the anchor counts as a negative.
        offsets = np.tile(self._corrections[candidates], (self.batch_size, 1))
        offsets[(candidates == answers[:, None]) | (candidates == anchors[:, None])] = _MASKED_LOGIT
        np.fill_diagonal(offsets, self._corrections[answers])
        targets = torch.arange(self.batch_size, device=self.device)
        return cross_entropy(logits + torch.from_numpy(offsets).to(self.device), targets)

    def _inputs(self, entities: Ids, other_ends: Ids) -> Tensor:
        """The first so many entities lose the other end of their fact as a neighbour, which would give it away."""
        sums = self._neighbour_sums[entities]
        counts = self._neighbour_counts[entities]
        sums[: len(other_ends)] -= self._units[other_ends]
        counts[: len(other_ends)] -= 1
        return torch.from_numpy(towers.tower_inputs(self._units[entities], sums, counts)).to(self.device)

    def _dropout(self, values: Tensor) -> Tensor:
        first = self._rng.integers(len(self._long_mask) - values.numel())
        return values * self._long_mask[first : first + values.numel()].view_as(values)


def _train(initial: Weights, objective: _Objective, examples: float, rate_scale: float, control: Control) -> Weights:
    """Adam from a copy of ``initial``, at a learning rate that warms up and then falls linearly to zero."""
    steps = int(examples / objective.batch_size) + 1
    weights = {name: torch.tensor(weight, device=objective.device) for name, weight in initial.items()}
    link_adam = Adam([weights[name] for name in towers.LINK_WEIGHTS])
    shared_adam = Adam([weight for name, weight in weights.items() if name not in towers.LINK_WEIGHTS])
    with small_steps():
        if objective.batch_size == _LARGEST_BATCH:
            torch.set_num_threads(min(CORES, _MOST_THREADS))
        for step in range(steps):
            if not control.within_deadline(_STAGE, step / steps):
                break
            objective.loss(weights).backward()  # type: ignore[no-untyped-call]
            warmup = (step + 1) / (_WARMUP_SHARE * steps + 1)
            scale = rate_scale * min(warmup, 1 - step / steps)
            link_adam.step(scale * _LINK_LEARNING_RATE)
            shared_adam.step(scale * _LEARNING_RATE)
    return {name: weight.detach().cpu().numpy() for name, weight in weights.items()}


def _initial_weights(links: int, width: int, rng: np.random.Generator) -> Weights:
    """Only the first layers are random, so at first a score is the cosine of the two texts."""
    inputs = 2 * width
    deviation = np.float32((3 * inputs) ** -0.5)  # as in PyTorch's linear layers
    question_in, answer_in = rng.standard_normal((2, inputs, _HIDDEN_UNITS), dtype=np.float32) * deviation
    zero_shapes = {
        "gate": (links, width),
        "shift": (links, width),
        "hidden_gate": (links, _HIDDEN_UNITS),
        "hidden_shift": (links, _HIDDEN_UNITS),
        "question_out": (_HIDDEN_UNITS, width),
        "answer_out": (_HIDDEN_UNITS, width),
        "answer_shift": (_HIDDEN_UNITS,),
    }
    zeros = {name: np.zeros(shape, dtype=np.float32) for name, shape in zero_shapes.items()}
    return zeros | {"question_in": question_in, "answer_in": answer_in}
