"""Training the towers: a softmax over a batch's own answers and some entities drawn at random."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from relatrix_models.data.graph import Floats, Graph, Ids, as_questions
from relatrix_models.fitting.control import Clock
from relatrix_models.fitting.optimizer import Adam, small_steps
from relatrix_models.fitting.threads import IdleCores
from relatrix_models.text import towers

Weights = dict[str, Floats]

_HIDDEN, _DROPOUT = 512, 0.1
_RATE, _LINK_RATE, _WARMING = 5e-3, 1.5e-2, 0.03  # the last is a share of the steps
_BATCH, _FEWEST_STEPS, _EPOCHS = (32, 1024), 160, 8
_SECONDS = (8, 200)
_SECONDS_AN_EXAMPLE = 1.3e-4  # on two cores
_FURTHER = 0.2  # of the examples, and of the rates, once the held-out facts are put back


def wanted_seconds(graph: Graph) -> float:
    needed = _EPOCHS * 2 * len(graph.ordinary) * _SECONDS_AN_EXAMPLE * (1 + _FURTHER)
    return float(np.clip(needed, *_SECONDS)) if len(graph.ordinary) else 0


def fit_towers(
    graph: Graph, trials: Sequence[Graph], units: Floats, seed: int, device: torch.device, clock: Clock
) -> list[Weights]:
    """For each trial, and last for the whole graph, which goes on from the first trial's."""
    *each, last = clock.divided([(clock.stage, 1)] * len(trials) + [(clock.stage, _FURTHER)])
    examples = min(each[0].seconds / _SECONDS_AN_EXAMPLE, _EPOCHS * 2 * len(graph.ordinary))
    rng = np.random.default_rng(seed)
    fitted = [
        _fit(one, units, _fresh(one, units, rng), examples, 1, rng, device, part)
        for one, part in zip(trials, each, strict=True)
    ]
    return [*fitted, _fit(graph, units, fitted[0], _FURTHER * examples, _FURTHER, rng, device, last)]


def _fit(
    graph: Graph,
    units: Floats,
    start: Weights,
    examples: float,
    share: float,
    rng: np.random.Generator,
    device: torch.device,
    clock: Clock,
) -> Weights:
    anchors, links, answers = as_questions(graph.ordinary)
    size, idle = int(np.clip(examples / share / _FEWEST_STEPS, *_BATCH)), IdleCores()
    steps = int(examples / size) + 1
    weights = {name: torch.tensor(one, device=device) for name, one in start.items()}
    of_links = Adam([weights[name] for name in towers.OF_LINKS])
    shared = Adam([one for name, one in weights.items() if name not in towers.OF_LINKS])

    neighbours = towers.adjacency(graph)
    sums, counts = neighbours @ units, np.diff(neighbours.indptr)
    # Added to a candidate's score, the log of how seldom it is in a batch makes it stand for those left out.
    rarities = -np.log(np.bincount(answers, minlength=graph.entities) / len(links) + 0.5 / graph.entities)
    draws = rng.random(max(1 << 22, 4 * size * units.shape[1]), dtype=np.float32)  # more than a batch's inputs
    noise = torch.tensor(draws >= _DROPOUT, device=device) / (1 - _DROPOUT)

    def thin(values: Tensor) -> Tensor:  # a window of one mask, since drawing each afresh would cost a fifth of a step
        first = rng.integers(len(noise) - values.numel())
        return values * noise[first : first + values.numel()].view_as(values)

    def inputs(entities: Ids, partners: Ids) -> Tensor:
        """The first so many must not see their ``partners``, whom they are to find."""
        around, many = sums[entities], counts[entities]
        around[: len(partners)] -= units[partners]
        many[: len(partners)] -= 1
        return torch.from_numpy(towers.tower_inputs(units[entities], around, many)).to(device)

    with small_steps():
        for step in range(steps):
            if not step % 8:
                if not clock.go_on(step / steps):
                    break
                torch.set_num_threads(idle() if size == _BATCH[1] else 1)
            batch = rng.integers(len(links), size=size)
            rivals = np.concatenate([answers[batch], rng.integers(graph.entities, size=size // 2)])
            questions = towers.ask(weights, inputs(anchors[batch], answers[batch]), links[batch], thin)
            logits = (towers.SCALE * questions) @ towers.answer(weights, inputs(rivals, anchors[batch]), thin).T
            offsets = np.tile(rarities[rivals].astype(np.float32), (size, 1))
            offsets[(rivals == answers[batch, None]) | (rivals == anchors[batch, None])] = -1e4
            np.fill_diagonal(offsets, rarities[answers[batch]])
            loss = cross_entropy(logits + torch.from_numpy(offsets).to(device), torch.arange(size, device=device))
            loss.backward()  # type: ignore[no-untyped-call]
            pace = share * min((step + 1) / (_WARMING * steps + 1), 1 - step / steps)
            of_links.step(pace * _LINK_RATE)
            shared.step(pace * _RATE)
    return {name: one.detach().cpu().numpy() for name, one in weights.items()}


def _fresh(graph: Graph, units: Floats, rng: np.random.Generator) -> Weights:
    """At first a score is the two texts' cosine."""
    width = units.shape[1]
    shapes = {
        **dict.fromkeys(("gate", "shift"), (graph.links, width)),
        **dict.fromkeys(("hidden_gate", "hidden_shift"), (graph.links, _HIDDEN)),
        **dict.fromkeys(("question_out", "answer_out"), (_HIDDEN, width)),
        "answer_shift": (_HIDDEN,),
    }
    drawn = rng.standard_normal((2, 2 * width, _HIDDEN), dtype=np.float32) * np.float32((6 * width) ** -0.5)
    zeros = {name: np.zeros(shape, dtype=np.float32) for name, shape in shapes.items()}
    return zeros | {"question_in": drawn[0], "answer_in": drawn[1]}
