"""Fitting one group of new entities, and the new relations, by Adam on the training's cost with a Gaussian prior.

A question *moves* if its anchor or link is new. Otherwise it is *still*: its scores for fixed entities never change,
so they are summed once, and each step scores only the new entities. That makes it cheap to let them compete, as wrong
answers, in thousands of old questions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.graph import Adjacency, Floats, Ids, Triples, as_questions
from relatrix_models.embedding.devices import pick_precision
from relatrix_models.embedding.mre import Embedding, closeness, flat, multiply, squared_norms
from relatrix_models.fitting.optimizer import Adam

RIVALS = 4096  # fixed entities in a softmax; of more, a sample stands for all
_MOST_FACTS, _OLD_QUESTIONS = 20_000, 2048
_FACTS_A_LINK, _RIVALS_OF_LINKS = 1000, 512  # where only relations are new, which have few numbers to learn
_BATCH, _EPOCHS, _FEWEST_STEPS = 256, 6, 36
_TINY_SOFTMAX, _TINY_STEPS = 1 << 16, 200  # where steps cost next to nothing, more are taken
_RATE, _ENTITY_PRIOR, _LINK_PRIOR = 0.25, 0.05, 0.1


# For each question, over some of its candidates: log Σ exp(score), and the sum of the true answers' scores.
Terms = tuple[Tensor, Tensor]


@dataclass(frozen=True, eq=False)
class Wave:
    entities: Ids  # sorted
    links: Ids  # sorted
    fixed: Ids  # the entities already in place
    facts: Triples  # among the fixed and the wave's entities
    stands_for: float = 1  # how many facts each of those about fixed entities alone stands for
    dura: float = 0  # the weight of that penalty in the model's training; see ``blocks.gradients``


class _FreeRows:
    """Some rows of a table, each its start plus unit Gaussian ``moves`` times ``spread``. The moves are fitted."""

    def __init__(self, table: Floats, ids: Ids, spread: float) -> None:
        self.table, self.ids, self._start, self._spread = table, ids, torch.tensor(table[ids]), spread
        self.moves = torch.zeros_like(self._start)

    def update(self) -> None:
        self.values = self._start + self._spread * self.moves
        self.table[self.ids] = self.values.detach().numpy()

    def __getitem__(self, ids: Ids) -> Tensor:
        rows, free = torch.from_numpy(self.table[ids]), np.flatnonzero(np.isin(ids, self.ids))
        values = self.values.index_select(0, torch.tensor(self.ids.searchsorted(ids[free])))
        return rows.index_copy_(0, torch.tensor(free), values) if len(free) else rows


def fit_wave(model: Embedding, table: Floats, wave: Wave, spread: float, rng: np.random.Generator) -> Iterator[float]:
    """Move the wave's rows of ``model.entities`` and of the links' ``table`` in place, giving the share done."""
    is_new = np.isin(wave.facts[:, ::2], wave.entities).any(axis=1) | np.isin(2 * wave.facts[:, 1], wave.links)
    if not is_new.any():
        return
    torch.set_num_threads(1)  # the trial is fitted beside the model
    new = rng.permutation(wave.facts[is_new])[: _MOST_FACTS if len(wave.entities) else _FACTS_A_LINK * len(wave.links)]
    answers = Adjacency(np.concatenate([wave.facts[~is_new], new]))
    (anchors, links), sizes = answers.questions, torch.tensor(answers.list_sizes).float()
    moving, still, weights = _questions(wave, answers, new, model.reverses is not None, rng)
    entities = _FreeRows(model.entities, wave.entities, spread)
    matrices = _FreeRows(table, wave.links, float(np.delete(table, wave.links, axis=0).std()))

    precision = pick_precision(torch.device("cpu"), "distance" if model.distance else None, model.entities[0].size)
    everyone = torch.from_numpy(model.entities[wave.fixed[:RIVALS]]).to(precision)  # of use where they are few

    def terms(fans: Ids, queries: Tensor, ids: Ids, candidates: Tensor, log_counts: Floats | float = 0) -> Terms:
        scores = closeness(queries.to(precision), flat(candidates).to(precision), model.distance).float()
        scores = scores * model.scale + torch.tensor(model.offsets[ids])
        rows, true = answers.to_each(anchors[fans], links[fans])
        rows, places = rows[here := np.isin(true, ids)], ids.searchsorted(true[here])
        right = torch.zeros(len(fans)).index_add(0, torch.tensor(rows), scores[rows, places])
        return (scores + torch.tensor(log_counts)).logsumexp(dim=1), right

    def against_fixed(fans: Ids, queries: Tensor) -> Terms:
        rivals, log_counts = _rivals(answers.to_each(anchors[fans], links[fans])[1], wave, rng)
        candidates = everyone if len(wave.fixed) == len(rivals) <= RIVALS else torch.from_numpy(model.entities[rivals])
        return terms(fans, queries, rivals, candidates, log_counts)

    def losses(fans: Ids, queries: Tensor, fixed: Terms) -> Tensor:
        log_total, right = terms(fans, queries, wave.entities, entities.values)
        return sizes[fans] * log_total.logaddexp(fixed[0]) - right - fixed[1]

    def asked(fans: Ids) -> Tensor:
        return torch.from_numpy(flat(multiply(table[links[fans]], model.entities[anchors[fans]])))

    parts = np.array_split(still, len(still) // _BATCH + 1)
    settled = torch.cat([torch.stack(against_fixed(part, asked(part))) for part in parts], dim=1)
    per_epoch = max(-(-len(moving) // _BATCH), -(-len(still) // (8 * _BATCH)), 1)
    tiny = (len(moving) + len(still)) * len(wave.fixed) < _TINY_SOFTMAX
    epochs = max(_EPOCHS, (_TINY_STEPS if tiny else _FEWEST_STEPS) // per_epoch)
    batches = [
        [batch for _ in range(epochs) for batch in np.array_split(rng.permutation(each), per_epoch)]
        for each in (moving, len(still))
    ]
    ends = new[:, ::2][np.isin(new[:, ::2], wave.entities)]
    uses = torch.tensor(np.bincount(wave.entities.searchsorted(ends), minlength=len(wave.entities))).float()
    dura = wave.dura * model.scale if len(wave.entities) else 0
    adam = Adam([entities.moves, matrices.moves])
    for step, (fans, part) in enumerate(zip(*batches, strict=True)):
        entities.update()
        matrices.update()
        queries = flat(multiply(matrices[links[fans]], entities[anchors[fans]]))
        loss = losses(fans, queries, against_fixed(fans, queries)).sum()
        loss += losses(still[part], asked(still[part]), (settled[0, part], settled[1, part])) @ weights[part]
        prior = _ENTITY_PRIOR * entities.moves.square().sum() + _LINK_PRIOR * matrices.moves.square().sum()
        if dura:
            loss += dura * (sizes[fans] @ squared_norms(queries))
            prior += 2 * dura * (uses @ squared_norms(flat(entities.values)))
        (per_epoch * loss + prior / 2).backward()  # type: ignore[no-untyped-call]
        adam.step(_RATE * (1 - step / len(batches[0])))
        yield step / len(batches[0])
    entities.update()
    matrices.update()


def _questions(
    wave: Wave, answers: Adjacency, new: Triples, both_ways: bool, rng: np.random.Generator
) -> tuple[Ids, Ids, Tensor]:
    """The fans of the moving questions and of some still ones, and how many each of the latter stands for."""
    anchors, links = answers.questions
    asked, touched = (links % 2 == 0) | both_ways, np.zeros(len(links), dtype=bool)
    touched[answers.find_lists(*as_questions(new)[:2])] = True
    moves = np.isin(anchors, wave.entities) | np.isin(links, wave.links)
    answered, others = np.flatnonzero(asked & touched & ~moves), np.flatnonzero(asked & ~touched)
    sampled = rng.permutation(others)[:_OLD_QUESTIONS]
    weights = np.repeat([1, wave.stands_for * len(others) / max(len(sampled), 1)], [len(answered), len(sampled)])
    return np.flatnonzero(asked & moves), np.concatenate([answered, sampled]), torch.tensor(weights).float()


def _rivals(true: Ids, wave: Wave, rng: np.random.Generator) -> tuple[Ids, Floats]:
    """The fixed candidates beside these true answers, sorted, and the log of how many each stands for."""
    fixed, most = wave.fixed, RIVALS if len(wave.entities) else _RIVALS_OF_LINKS
    if len(fixed) <= most:
        return fixed, np.zeros(len(fixed), dtype=np.float32)
    true = np.unique(true[fixed[fixed.searchsorted(true).clip(max=len(fixed) - 1)] == true])
    rivals = np.union1d(true, rng.choice(fixed, most // 2))
    each = (len(fixed) - len(true)) / max(len(rivals) - len(true), 1)
    return rivals, np.log(np.where(np.isin(rivals, true), 1, each), dtype=np.float32)
