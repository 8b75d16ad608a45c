"""Trains the judge of pairs, and writes its weights into the package.

    python -m benchmarks.matching.training [--rounds N]

The signals of a later round of EM depend on what the judge said in the one before. So the search is run with the
present judge, a new one is fitted to the signals that it met, and that is repeated (DAgger; Ross et al., 2011).
Each round's fit errs on other tables, so the judge is the mean of them all.

A judge that is nearly always right would learn to trust its own last round, and on a new kind of table one mistake
would grow until everything, or nothing, is merged. So in some searches its log-odds are shifted at random, and it
learns to recover (DART; Laskey et al., 2017).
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
from relatrix_models.matching.records.alignment import read_shared_fields
from relatrix_models.matching.records.fields import (
    Field,
    compared_columns,
    group_equal_records,
    read_fields,
)
from relatrix_models.matching.records.judge import Network, Task
from relatrix_models.matching.records.redundancy import choose_fields
from relatrix_models.matching.records.signals import Signal
from relatrix_models.matching.rivals import Sources, logit, pair_probabilities

_MEMBERS = 2  # networks that each round fits apart, and then averages
_UNITS = 24  # of each
_STEPS = 10_000
_BATCH = 512
_LEARNING_RATE = 0.01
_L2_PENALTY = {"one table": 3e-5, "two tables": 2e-5}
_INPUT_NOISE = 0.1  # in standard deviations
_PAIRS_KEPT = 700  # of each round of each set, on average
_WEIGHT_OF_DISTINCT_LISTS = 2.5  # most real lists have no duplicates, and most training sets have some
_ROUNDS_DISTURBED = 2  # the first ones in one table
_SHARE_DISTURBED = 0.5  # of those
_DISTURBANCE = 2.5  # the standard deviation of the shift, in log-odds

# The log-odds may only rise with these signals, and only fall with the next. That keeps the judge sensible on tables
# unlike any that it was trained on.
_IN_FAVOUR = re.compile(
    "weight in favour|weights in favour|^match weight|against neighbours|strongest weight against|^similarity$|^cosine"
    "|that agree|best name|are equal|^shared|^same |lead in|share filled|^duplicates (with|that)"
)
_AGAINST = re.compile(
    "^weights against|surpris|that differ|unequal|^worst|er share|(replaced|added) word|^other (code|marker|size|given)"
    "|sister code|lone marker|more than typos|^replaced values"
)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    fields: list[Field]
    things: Ids
    sources: Sources | None


@dataclass(frozen=True, eq=False)
class Examples:
    """Some pairs of one round of one set."""

    task: Task
    names: list[str]
    inputs: Floats  # (pairs, signals)
    labels: Floats
    offsets: Floats  # what competition with other pairs added to the log-odds
    weights: Floats


def prepare(case: Case) -> TrainingSet | None:
    """The records that a search would be given, or None if it would have nothing to compare."""
    columns = [compared_columns(table) for table in case.read_as_tables()]
    ids: dict[object, int] = {}
    things = np.array([ids.setdefault(thing, len(ids)) for side in case.things for thing in side])
    fields = read_shared_fields(*columns) if len(columns) == 2 else read_fields([column] for column in columns[0])
    if not fields or len(fields[0].codes) != len(things):
        return None
    if len(columns) == 2:
        left, right = case.things
        is_told_many = len(left) % 5 == 0  # as a user may say of a table that has no repeats
        sources = Sources(len(left), len(right), left_repeats=is_told_many or len(set(left)) < 0.97 * len(left))
        return TrainingSet(choose_fields(fields), things, sources)
    first_rows = np.sort(np.unique(group_equal_records(fields), return_index=True)[1])
    return TrainingSet(choose_fields([field.take(first_rows) for field in fields]), things[first_rows], None)


def collect(one: TrainingSet, networks: dict[Task, Network], rng: np.random.Generator) -> list[Examples]:
    """Search the set, and keep a sample of what the judge was shown."""
    task = judge.task_of(one.sources)
    rounds = []

    def record(keys: Ids, signals: Iterable[Signal], sources: Sources | None) -> Doubles:
        named = dict(signals)
        left, right = unpack(keys)
        labels = one.things[left] == one.things[right]
        log_odds = networks[task].log_odds(named.items(), len(keys))
        probabilities = pair_probabilities(keys, log_odds, sources)
        offsets = (logit(probabilities) - log_odds).clip(-15, 0) * (sources is not None)

        # Pairs that are plain to see are sampled less, and weigh more for it.
        interest = np.sqrt(abs(labels - probabilities)) + 0.1 * named["similarity"] ** 2 + 0.01
        chances = np.minimum(interest * _PAIRS_KEPT / interest.sum(), 1)
        kept = np.flatnonzero(rng.random(len(keys)) < chances)
        inputs = np.column_stack([np.broadcast_to(values, len(keys))[kept] for values in named.values()])
        weights = 1 / chances[kept] / len(one.things) ** 0.7
        if sources is None and not labels.any():
            weights *= _WEIGHT_OF_DISTINCT_LISTS
        arrays = (array.astype(np.float32) for array in (inputs, labels[kept], offsets[kept], weights))
        rounds.append(Examples(task, list(named), *arrays))
        is_disturbed = sources is None and len(rounds) <= _ROUNDS_DISTURBED and rng.random() < _SHARE_DISTURBED
        return log_odds + is_disturbed * rng.normal(0, _DISTURBANCE)

    with mock.patch.object(search, "judge_pairs", record):
        search.search(one.fields, one.sources, Decisions.none(len(one.things)), Control())
    return rounds


def fit(examples: Sequence[Examples], seed: int) -> dict[str, Any]:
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
    batches = np.random.default_rng(seed).choice(len(draws), (_STEPS, _MEMBERS, _BATCH), p=draws / draws.sum())
    loss_weights = torch.from_numpy(draws * draws.sum() / weights.sum()).float()

    torch.manual_seed(seed)
    hidden = (0.1 * torch.randn(_MEMBERS, len(mean), _UNITS)).requires_grad_()
    hidden_bias = torch.zeros(_MEMBERS, 1, _UNITS, requires_grad=True)
    # Half of the units count for a pair, and half against.
    unit_signs = torch.tensor([1.0, -1.0]).repeat(_UNITS // 2)
    output = (0.2 * torch.rand(_MEMBERS, _UNITS, 1) * unit_signs[:, None]).requires_grad_()
    directions = [bool(_IN_FAVOUR.search(name)) - bool(_AGAINST.search(name)) for name in examples[0].names]
    weight_signs = torch.tensor(directions)[:, None] * unit_signs
    output_bias = torch.full((_MEMBERS, 1, 1), -2.0, requires_grad=True)
    optimizer = torch.optim.Adam([hidden, hidden_bias, output, output_bias], _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for batch in torch.from_numpy(batches):
        noisy = scaled[batch] + _INPUT_NOISE * torch.randn(_BATCH, len(mean))
        log_odds = ((noisy @ hidden + hidden_bias).relu() @ output + output_bias)[..., 0] + offsets[batch]
        loss = torch.nn.functional.binary_cross_entropy_with_logits(log_odds, labels[batch], loss_weights[batch])
        optimizer.zero_grad()
        (_MEMBERS * loss + _L2_PENALTY[examples[0].task] * (hidden.square().sum() + output.square().sum())).backward()
        optimizer.step()
        schedule.step()
        with torch.no_grad():
            hidden *= hidden * weight_signs >= 0
            output.copy_((output * unit_signs[:, None]).clamp(min=1e-3) * unit_signs[:, None])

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


def average(networks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """One wider network that gives the mean log-odds of these, which read the same signals."""
    signals = {}
    for name in networks[0]["signals"]:
        own = [network["signals"][name] for network in networks]
        ranges = np.array([signal["range"] for signal in own])
        weights = np.concatenate([signal["weights"] for signal in own])
        signals[name] = {"range": _rounded([ranges.min(), ranges.max()]), "weights": _rounded(weights)}
    return {
        "signals": signals,
        "hidden_bias": _rounded(np.concatenate([network["hidden_bias"] for network in networks])),
        "output": _rounded(np.concatenate([network["output"] for network in networks]) / len(networks)),
        "output_bias": round(float(np.mean([network["output_bias"] for network in networks])), 3),
    }


def to_networks(stored: dict[Task, dict[str, Any]]) -> dict[Task, Network]:
    return {task: Network.from_json(network) for task, network in stored.items()}


def train(sets: Sequence[TrainingSet], rounds: int) -> dict[Task, dict[str, Any]]:
    """The first round searches with the judge in the package. Each fit is to the examples of all rounds so far."""
    rng = np.random.default_rng(0)
    stored: dict[Task, dict[str, Any]] = json.loads(judge.WEIGHTS_FILE.read_text(encoding="utf-8"))
    fits: dict[Task, list[dict[str, Any]]] = {task: [] for task in stored}
    examples: list[Examples] = []
    for _ in range(rounds):
        networks = to_networks(stored)
        examples += [some for one in sets for some in collect(one, networks, rng)]
        for task, own_fits in fits.items():
            own_fits.append(fit([some for some in examples if some.task == task], seed=len(own_fits)))
        stored = {task: average(own_fits) for task, own_fits in fits.items()}
    return stored


def to_json(stored: dict[Task, dict[str, Any]]) -> str:
    """With each list of numbers on one line."""
    return re.sub(r"\[[^]]*]", lambda numbers: "".join(numbers[0].split()), json.dumps(stored, indent=1)) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    sets = [one for _, case in variants() if (one := prepare(case))]
    judge.WEIGHTS_FILE.write_text(to_json(train(sets, rounds)), encoding="utf-8")


if __name__ == "__main__":
    main()
