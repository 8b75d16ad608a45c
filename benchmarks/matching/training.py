"""Trains the judge of pairs, and writes its weights into the package.

    python -m benchmarks.matching.training [--rounds N] [--from-labels]

The signals of a later round of EM depend on what the judge said in the one before. So the search is run with the
present judge, a new one is fitted to the signals that it met, and that is repeated (DAgger; Ross et al., 2011).
"""

import argparse
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks.matching.cases import Case
from benchmarks.matching.variants import variants
from relatrix_models.data.graph import Doubles, Floats, Ids, unpack
from relatrix_models.fitting.control import Control
from relatrix_models.matching.decisions import Decisions
from relatrix_models.matching.records import judge, search
from relatrix_models.matching.records.alignment import align_columns
from relatrix_models.matching.records.fields import (
    Field,
    compared_columns,
    group_equal_records,
    most_telling,
    read_fields,
)
from relatrix_models.matching.records.judge import Network, Task
from relatrix_models.matching.records.signals import Signal
from relatrix_models.matching.rivals import Sources, logit, pair_probabilities

_MEMBERS = 4  # networks that are fitted apart and then averaged
_UNITS = 16  # of each
_STEPS = 4000
_BATCH = 512
_LEARNING_RATE = 0.01
_L2_PENALTY = 3e-5
_INPUT_NOISE = 0.1  # in standard deviations
_PAIRS_KEPT = 700  # of each round of each set, on average
_LABEL_LOG_ODDS = 3.0  # what stands in for a judge at the very start


@dataclass(frozen=True, eq=False)
class TrainingSet:
    family: str
    fields: list[Field]
    things: Ids
    sources: Sources | None


@dataclass(frozen=True, eq=False)
class Examples:
    """Some pairs of one round of one set."""

    family: str
    task: Task
    names: list[str]
    inputs: Floats  # (pairs, signals)
    labels: Floats
    offsets: Floats  # what competition with other pairs added to the log-odds
    weights: Floats


def prepare(family: str, case: Case) -> TrainingSet | None:
    """The records that a search would be given, or None if it would have nothing to compare."""
    columns = [compared_columns(table) for table in case.read_as_tables()]
    ids: dict[object, int] = {}
    things = np.array([ids.setdefault(thing, len(ids)) for side in case.things for thing in side])
    fields = read_fields(align_columns(*columns) if len(columns) == 2 else [[column] for column in columns[0]])
    if not fields or len(fields[0].codes) != len(things):
        return None
    if len(columns) == 2:
        left, right = case.things
        is_told_many = len(left) % 5 == 0  # as a user may say of a table that has no repeats
        sources = Sources(len(left), len(right), left_repeats=is_told_many or len(set(left)) < 0.97 * len(left))
        return TrainingSet(family, most_telling(fields), things, sources)
    first_rows = np.sort(np.unique(group_equal_records(fields), return_index=True)[1])
    return TrainingSet(family, most_telling([field.take(first_rows) for field in fields]), things[first_rows], None)


def collect(one: TrainingSet, networks: dict[Task, Network] | None, rng: np.random.Generator) -> list[Examples]:
    """Search the set, and keep a sample of what the judge was shown. With no networks, the labels judge."""
    task = judge.task_of(one.sources)
    rounds = []

    def record(keys: Ids, signals: Iterable[Signal], sources: Sources | None) -> Doubles:
        named = dict(signals)
        left, right = unpack(keys)
        labels = one.things[left] == one.things[right]
        log_odds = networks[task].log_odds(named.items(), len(keys)) if networks else _LABEL_LOG_ODDS * (2 * labels - 1)
        probabilities = pair_probabilities(keys, log_odds, sources)
        offsets = (logit(probabilities) - log_odds).clip(-15, 0) * (sources is not None)

        # Pairs that are plain to see are sampled less, and weigh more for it.
        interest = np.sqrt(abs(labels - probabilities)) + 0.1 * named["similarity"] ** 2 + 0.01
        chances = np.minimum(interest * _PAIRS_KEPT / interest.sum(), 1)
        kept = np.flatnonzero(rng.random(len(keys)) < chances)
        inputs = np.column_stack([np.broadcast_to(values, len(keys))[kept] for values in named.values()])
        weights = 1 / chances[kept] / len(one.things) ** 0.7
        arrays = (array.astype(np.float32) for array in (inputs, labels[kept], offsets[kept], weights))
        rounds.append(Examples(one.family, task, list(named), *arrays))
        return log_odds

    with mock.patch.object(search, "judge_pairs", record):
        search.search(one.fields, one.sources, Decisions.none(len(one.things)), Control())
    return rounds


def fit(examples: Sequence[Examples]) -> dict[str, Any]:
    """A network for these examples of one task, as it is stored."""
    inputs, labels, offsets, weights = (
        np.concatenate([getattr(some, part) for some in examples])
        for part in ("inputs", "labels", "offsets", "weights")
    )
    low, high = np.quantile(inputs[::5], [0.0005, 0.9995], axis=0).astype(np.float32)
    mean = inputs.mean(axis=0)
    spread = inputs.std(axis=0) + 0.1
    scaled = torch.from_numpy((inputs.clip(low, high) - mean) / spread)
    labels, offsets = torch.from_numpy(labels), torch.from_numpy(offsets)
    # A heavy example is drawn more often, and the rest of its weight is in the loss.
    draws = np.sqrt(weights.astype(np.float64))
    batches = np.random.default_rng(0).choice(len(draws), (_STEPS, _MEMBERS, _BATCH), p=draws / draws.sum())
    loss_weights = torch.from_numpy(draws * draws.sum() / weights.sum()).float()

    torch.manual_seed(0)
    hidden = (0.1 * torch.randn(_MEMBERS, len(mean), _UNITS)).requires_grad_()
    hidden_bias = torch.zeros(_MEMBERS, 1, _UNITS, requires_grad=True)
    output = (0.2 * torch.randn(_MEMBERS, _UNITS, 1)).requires_grad_()
    output_bias = torch.full((_MEMBERS, 1, 1), -2.0, requires_grad=True)
    optimizer = torch.optim.Adam([hidden, hidden_bias, output, output_bias], _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for batch in torch.from_numpy(batches):
        noisy = scaled[batch] + _INPUT_NOISE * torch.randn(_BATCH, len(mean))
        log_odds = ((noisy @ hidden + hidden_bias).relu() @ output + output_bias)[..., 0] + offsets[batch]
        loss = torch.nn.functional.binary_cross_entropy_with_logits(log_odds, labels[batch], loss_weights[batch])
        optimizer.zero_grad()
        (_MEMBERS * loss + _L2_PENALTY * (hidden.square().sum() + output.square().sum())).backward()
        optimizer.step()
        schedule.step()

    unscaled = np.hstack(list(hidden.detach().numpy())) / spread[:, None]
    return {
        "signals": {
            name: {"range": _rounded([low[position], high[position]]), "weights": _rounded(unscaled[position])}
            for position, name in enumerate(examples[0].names)
        },
        "hidden_bias": _rounded(hidden_bias.detach().numpy().ravel() - mean @ unscaled),
        "output": _rounded(output.detach().numpy().ravel() / _MEMBERS),
        "output_bias": round(float(output_bias.detach().mean()), 3),
    }


def _rounded(numbers: Iterable[float]) -> list[float]:
    return [round(float(number), 3) + 0.0 for number in numbers]


def fit_tasks(examples: Sequence[Examples]) -> dict[Task, dict[str, Any]]:
    tasks: list[Task] = ["one table", "two tables"]
    return {task: fit([some for some in examples if some.task == task]) for task in tasks}


def to_networks(stored: dict[Task, dict[str, Any]]) -> dict[Task, Network]:
    return {task: Network.from_json(network) for task, network in stored.items()}


def train(sets: Sequence[TrainingSet], rounds: int) -> dict[Task, dict[str, Any]]:
    """From the labels alone at first, so that nothing is inherited from the judge in the package."""
    rng = np.random.default_rng(0)
    stored = fit_tasks([some for one in sets for some in collect(one, None, rng)])
    examples: list[Examples] = []
    for _ in range(rounds):
        networks = to_networks(stored)
        newest = [some for one in sets for some in collect(one, networks, rng)]
        stored = fit_tasks(examples + newest)
        examples = newest
    return stored


def to_json(stored: dict[Task, dict[str, Any]]) -> str:
    """With each list of numbers on one line."""
    return re.sub(r"\[[^]]*]", lambda numbers: "".join(numbers[0].split()), json.dumps(stored, indent=1)) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    sets = [one for family, case in variants() if (one := prepare(family, case))]
    judge.WEIGHTS_FILE.write_text(to_json(train(sets, arguments.rounds)), encoding="utf-8")


if __name__ == "__main__":
    main()
