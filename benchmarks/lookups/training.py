"""Trains the network that weighs look-ups, and writes its weights: `python -m benchmarks.lookups.training`.

It learns from half of AutoFJ's sets and from the variants on which matching is trained, less the held-out records.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Any

import numpy as np
import torch

from benchmarks.lookups import cases as lookup_cases
from benchmarks.lookups.cases import NONE, LookUps
from benchmarks.matching import cases, generated
from benchmarks.matching.reference import Row, read
from benchmarks.matching.training import to_json
from benchmarks.matching.variants import variants
from relatrix_models.data.graph import spans
from relatrix_models.matching.lookup.index import MOST_CANDIDATES
from relatrix_models.matching.lookup.signals import read_signals
from relatrix_models.matching.lookup.stored_list import PRIOR_LOG_ODDS, WEIGHTS_FILE
from relatrix_models.matching.records.lexicon import GIVEN_NAMES

_ASKED_A_SET = 100
_SHARE_OF_COPIES = 0.25  # of the asked rows that are stored: those that are asked letter for letter
_SHARES_OF_FAMILIES = {
    "masters": 4,
    "made up": 4,
    "sisters": 1.5,
    "neighbours": 1.5,
    "tables": 0.5,
}  # in the examples that are drawn; others have 1
_PERSONAL_COLUMNS = ("email", "soc_sec_id")  # which not even twins share
_TELLING_COLUMNS = ["label", "size", "colour", "first_name", "given_name"]
_KINDS_OF_WORD = [["s", "m", "l", "xl"], ["black", "white", "red", "navy", "silver"], ["ii", "iii", "iv"]]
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
    ranks: np.ndarray  # of each cell pair's candidate
    sizes: np.ndarray  # how many cell pairs each asked row has
    right_ranks: np.ndarray  # for each asked row; MOST_CANDIDATES stands for none


def training_sets() -> Iterator[tuple[str, LookUps]]:
    rng = random.Random(0)
    for name in lookup_cases.TRAINED_MASTERS:
        for seed, share in enumerate([1, 1, 1, 0.3, 0.1, 0.02, 0.004]):
            yield "masters", _sample(_shrink(lookup_cases.of_master(name, seed + 1), share, rng), 300, rng, 0.1)
        for count in [10, 10, 20, 20, 40, 40, 80, 200] * 2:
            yield "neighbours", _among_neighbours(name, count, rng)
    for seed in range(1, 41):
        case = cases.one_table(generated.range_of_products(seed)).sample(rng.choice([0.03, 0.1, 0.3]))
        if seed % 2:
            rows, things = zip(*generated.sister_products(seed), strict=True)
            case = cases.Case(list(rows), list(things))
        whole = lookup_cases.of_case(case.only("name"), rng)
        if whole.stored and whole.asked:
            yield (
                "sisters",
                _add_sisters(_sample(_shrink(whole, rng.choice([0.2, 1]), rng), _ASKED_A_SET, rng, 1), 0.25, rng),
            )
    large = [generated.customers(30_000, 1, 300), generated.namesakes(60_000, 1, 300)]
    for family, case in [*variants(), *(("made up", cases.one_table(made)) for made in large * 2)]:
        if family in lookup_cases.HELD_OUT_RECORDS:
            continue
        has_no_label = len(case.tables[0][0]) > 3 and rng.random() < 0.3
        whole = lookup_cases.of_case(case, rng, lookup_cases.unlabelled if has_no_label else None)
        if whole.stored and whole.asked:
            yield (
                family,
                _vary_columns(_add_sisters(_sample(whole, _ASKED_A_SET, rng, _SHARE_OF_COPIES), 0.1, rng), rng),
            )


def _among_neighbours(name: str, count: int, rng: random.Random) -> LookUps:
    """Some of a master's rows. They are asked for with slips, and so are the rows next to them in the alphabet."""
    titles = sorted(row["title"] for row in read(f"lookups/{name}/master.csv"))
    places = rng.sample(range(0, len(titles) - 1, 2), min(count, len(titles) // 2))
    stored = [{"label": titles[place]} for place in places]
    asked = [generated.enter_again(row, rng, 0.3) for row in stored] + [
        {"label": titles[place + 1]} for place in places
    ]
    return LookUps(stored, asked, [*range(len(places)), *[NONE] * len(places)])


def _shrink(whole: LookUps, share: float, rng: random.Random) -> LookUps:
    """A shorter list, with the rows that it answers and a quarter as many others."""
    kept = [row for row in range(len(whole.stored)) if rng.random() < share or row == max(0, *whole.answers)]
    positions = {row: position for position, row in enumerate(kept)}
    asked = [
        row
        for row, answer in enumerate(whole.answers)
        if answer in positions or (answer == NONE and rng.random() < share)
    ]
    answers = [positions.get(whole.answers[row], NONE) for row in asked]
    return LookUps([whole.stored[row] for row in kept], [whole.asked[row] for row in asked], answers)


def _sample(whole: LookUps, count: int, rng: random.Random, share_of_copies: float) -> LookUps:
    """At most so many asked rows, of which up to a quarter have no answer, and some copies of stored rows."""
    examples = list(zip(whole.asked, whole.answers, strict=True))
    rng.shuffle(examples)
    absent = [example for example in examples if example[1] == NONE][: count // 4]
    present = [example for example in examples if example[1] != NONE][: count - len(absent)]
    if present:
        absent = absent[: len(present) // 2 + 3]
    copies = rng.choices(
        range(len(whole.stored)), k=round(share_of_copies * len(present)) or len(absent) // (1 + 4 * bool(present))
    )
    copies = copies or [0]
    asked, answers = zip(*absent, *present, *((whole.stored[row], row) for row in copies), strict=True)
    return LookUps(whole.stored, list(asked), list(answers))


def _add_sisters(whole: LookUps, share: float, rng: random.Random) -> LookUps:
    """With rows that are stored ones but for a size, a number or a given name, and so have no answer."""
    rows = rng.choices(whole.stored, k=round(share * len(whole.asked)))
    known = {tuple(row.items()) for row in whole.stored}
    sisters = [one for row in rows if (one := _make_sister(row, rng)) and tuple(one.items()) not in known]
    return LookUps(whole.stored, whole.asked + sisters, whole.answers + [NONE] * len(sisters))


def _make_sister(row: Row, rng: random.Random) -> Row | None:
    row = {name: text for name, text in row.items() if name not in _PERSONAL_COLUMNS}
    for column in rng.sample(_TELLING_COLUMNS, len(_TELLING_COLUMNS)):
        words = row.get(column, "").split()
        for place in rng.sample(range(len(words)), len(words)):
            word = words[place].lower()
            others = next((kind for kind in _KINDS_OF_WORD if word in kind), [])
            if re.fullmatch(r"[\d.]+[a-z]{0,2}", word) and column == "label":
                others = [re.sub(r"[\d.]+", str(rng.randrange(1, 10 ** len(word.rstrip(ascii_lowercase)))), word)]
            elif place == 0 and len(words) < 4 and (word in GIVEN_NAMES or column.endswith("_name")):
                others = [name for name in sorted(GIVEN_NAMES) if name[0] != word[0]]
            if others := [other for other in others if other != word]:
                return row | {column: " ".join([*words[:place], rng.choice(others), *words[place + 1 :]])}
    return None


def _vary_columns(whole: LookUps, rng: random.Random) -> LookUps:
    """Some rows are asked for by their label and few other cells. Some lists have their labels in an attribute."""
    asked = []
    for row in whole.asked:
        share = rng.choice([0, 0.4, 1, 1] if "label" in row else [0.6, 1, 1])
        asked.append({name: text for name, text in row.items() if name == "label" or rng.random() < share} or row)
    if rng.random() >= 0.08:
        return replace(whole, asked=asked)
    stored = [row | {"called": row.get("label", ""), "label": f"r{number}"} for number, row in enumerate(whole.stored)]
    return LookUps(stored, asked, whole.answers)


def collect(family: str, one: LookUps) -> Examples | None:
    stored, asked = one.prepare()
    compared = stored.compare(asked)
    if compared is None:
        return None
    signals = dict(read_signals(compared, stored.profile))
    inputs = np.column_stack(np.broadcast_arrays(*signals.values())).astype(np.float32)
    ranks = np.arange(len(compared.asked_rows)) - compared.asked_rows.searchsorted(compared.asked_rows)
    is_right = compared.stored_rows == np.array(one.answers)[compared.asked_rows]
    right_ranks = np.full(len(one.asked), MOST_CANDIDATES)
    right_ranks[compared.asked_rows[is_right]] = ranks[is_right]
    rows, sizes = np.unique(compared.asked_rows[compared.pairs], return_counts=True)
    return Examples(family, list(signals), inputs, ranks[compared.pairs], sizes, right_ranks[rows])


def fit(examples: list[Examples]) -> dict[str, Any]:
    """The network as it is stored. The loss is the cross-entropy of the softmax over the candidates and none."""
    inputs, ranks, sizes, right_ranks = (
        np.concatenate([getattr(some, part) for some in examples])
        for part in ("inputs", "ranks", "sizes", "right_ranks")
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
        places = torch.from_numpy(rows * MOST_CANDIDATES + ranks[cell_pairs])
        log_odds = torch.full((_BATCH * MOST_CANDIDATES,), -30.0).index_fill(0, places, PRIOR_LOG_ODDS)
        log_odds = log_odds.index_add(0, places, output(hidden(noisy).relu())[:, 0]).view(_BATCH, -1)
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
    examples = [found for family, one in training_sets() if (found := collect(family, one))]
    WEIGHTS_FILE.write_text(to_json(fit(examples)), encoding="utf-8")


if __name__ == "__main__":
    main()
