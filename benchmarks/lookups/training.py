"""Trains the network that weighs look-ups, and writes its weights: `python -m benchmarks.lookups.training`.

It learns from half of AutoFJ's sets and from the variants on which matching is trained, less the held-out records.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch

from benchmarks.lookups import variants
from benchmarks.lookups.cases import HELD_OUT_MASTERS, TRAINED_MASTERS, LookUps
from benchmarks.matching.training import to_json
from relatrix_models.data.graph import spans
from relatrix_models.matching.lookup.index import MOST_CANDIDATES
from relatrix_models.matching.lookup.signals import read_signals
from relatrix_models.matching.lookup.stored_list import PRIOR_LOG_ODDS, WEIGHTS_FILE

# Of the examples that are drawn. Each other family has 1.
_SHARES_OF_FAMILIES = {"masters": 6, "made up": 4, "sisters": 1.5, "short names": 1.5, "tables": 0.5}
_UNITS = 32
_STEPS = 2500
_BATCH = 128
_LEARNING_RATE = 0.01
_L2_PENALTY = 1e-4
_INPUT_NOISE = 0.1


@dataclass(frozen=True)
class Examples:
    """The cell pairs of some asked rows, in their order."""

    family: str
    names: list[str]  # of the signals
    inputs: np.ndarray  # (cell pairs, signals)
    signs: np.ndarray  # that the cell pairs' weights must have
    ranks: np.ndarray  # of each cell pair's candidate
    sizes: np.ndarray  # how many cell pairs each asked row has
    right_ranks: np.ndarray  # for each asked row; MOST_CANDIDATES stands for none


def collect(family: str, one: LookUps) -> Examples | None:
    stored, asked = one.prepare()
    compared = stored.compare(asked)
    if compared is None or stored.profile is None:
        return None
    signals = dict(read_signals(compared, stored.profile))
    inputs = np.column_stack(np.broadcast_arrays(*signals.values())).astype(np.float32)
    ranks = np.arange(len(compared.asked_rows)) - compared.asked_rows.searchsorted(compared.asked_rows)
    is_right = compared.stored_rows == np.array(one.answers)[compared.asked_rows]
    right_ranks = np.full(len(one.asked), MOST_CANDIDATES)
    right_ranks[compared.asked_rows[is_right]] = ranks[is_right]
    rows, sizes = np.unique(compared.asked_rows[compared.pairs], return_counts=True)
    return Examples(family, list(signals), inputs, compared.signs, ranks[compared.pairs], sizes, right_ranks[rows])


def fit(examples: list[Examples]) -> dict[str, Any]:
    """The network as it is stored. The loss is the cross-entropy of the softmax over the candidates and none."""
    inputs, signs, ranks, sizes, right_ranks = (
        np.concatenate([getattr(some, part) for some in examples])
        for part in ("inputs", "signs", "ranks", "sizes", "right_ranks")
    )
    families = [some.family for some in examples for _ in some.sizes]
    counts = Counter(families)
    draws = np.array([_SHARES_OF_FAMILIES.get(family, 1) / counts[family] for family in families])
    low, high = np.quantile(inputs[::3], [0.0002, 0.9998], axis=0).astype(np.float32)
    mean = inputs.mean(axis=0)
    spread = inputs.std(axis=0) + 0.1
    scaled = torch.from_numpy((inputs.clip(low, high) - mean) / spread)
    starts = sizes.cumsum() - sizes

    torch.manual_seed(0)
    hidden, output = torch.nn.Linear(len(mean), _UNITS), torch.nn.Linear(_UNITS, 1)
    optimizer = torch.optim.Adam([*hidden.parameters(), *output.parameters()], _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for batch in np.random.default_rng(0).choice(len(draws), (_STEPS, _BATCH), p=draws / draws.sum()):
        rows, cell_pairs = spans(starts[batch], sizes[batch])
        noisy = scaled[cell_pairs] + _INPUT_NOISE * torch.randn(len(rows), len(mean))
        outputs = output(hidden(noisy).relu())[:, 0]
        sign = torch.from_numpy(signs[cell_pairs])
        weights = torch.where(sign == 0, outputs, sign * torch.nn.functional.softplus(sign * outputs))
        places = torch.from_numpy(rows * MOST_CANDIDATES + ranks[cell_pairs])
        log_odds = torch.full((_BATCH * MOST_CANDIDATES,), -30.0).index_fill(0, places, PRIOR_LOG_ODDS)
        log_odds = log_odds.index_add(0, places, weights).view(_BATCH, -1)
        with_none = torch.nn.functional.pad(log_odds, (0, 1))
        loss = torch.nn.functional.cross_entropy(with_none, torch.from_numpy(right_ranks[batch]))
        optimizer.zero_grad()
        (loss + _L2_PENALTY * (hidden.weight.square().sum() + output.weight.square().sum())).backward()
        optimizer.step()
        schedule.step()

    unscaled = hidden.weight.detach().numpy().T / spread[:, None]
    return {
        "signals": {
            name: {"range": _rounded([low[position], high[position]]), "weights": _rounded(unscaled[position])}
            for position, name in enumerate(examples[0].names)
        },
        "hidden_bias": _rounded(hidden.bias.detach().numpy() - mean @ unscaled),
        "output": _rounded(output.weight.detach().numpy()[0]),
        "output_bias": round(output.bias.item(), 3),
    }


def _rounded(numbers: Any) -> list[float]:
    return (np.round(np.array(numbers, dtype=np.float64), 3) + 0.0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swap", action="store_true", help="learn from the other half, to measure on the usual one")
    masters = HELD_OUT_MASTERS if parser.parse_args().swap else TRAINED_MASTERS
    sets = chain(
        *map(variants.of_master, masters), variants.of_short_names(), variants.of_products(), variants.of_records()
    )
    examples = [found for family, one in sets if (found := collect(family, one))]
    WEIGHTS_FILE.write_text(to_json(fit(examples)), encoding="utf-8")


if __name__ == "__main__":
    main()
