"""`relatrix.clean` with its defaults, from file to changes: on dirty tables, on sound ones, and on planted errors.

    python -m benchmarks.clean [dirty] [sound] [planted] [speed] [--tables FOLDER]

It fails if a figure misses its bound.
"""

import argparse
import random
import re
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import pandas as pd

import relatrix
from benchmarks.planted_errors import KINDS, PLACEHOLDER, make_orders, plant
from tests.support.calls import REFERENCE_DATA

LOWEST_F1 = {"hospital": (0.94, 0.97), "flights": (0.66, 0.85), "beers": (0.85, 0.95)}  # with no labels, and with
CORRECTED_ROWS = 20
SEEDS = range(5)
CELLS_FOR_A_CHANGE = 5000
PLANTED_RATE = 0.02
PLANTED_ROWS = 3000
BANDS = (0.5, 0.8, 0.9, 0.97)


@dataclass(frozen=True)
class Change:
    row: int
    column: str
    text: str
    probability: float = 1.0


def read_texts(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def as_read(text: str) -> str | float:
    """A cell as a reader takes it: `12.0 oz.` is 12, and `N/A` and `empty` are blank."""
    text = text.strip()
    if number := re.fullmatch(r"(-?\d*\.?\d+(?:e-?\d+)?)(?: ?(?:oz\.?|ounce))?", text, re.IGNORECASE):
        return float(f"{float(number[1]):.10g}")
    return "" if text.lower() in ("n/a", "empty") else text


def clean(
    table: pd.DataFrame, examples: pd.DataFrame | None = None, **options: float
) -> tuple[list[Change], list[int]]:
    """The changes that a reader would notice, and the rows that it asks to have corrected."""
    with TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder) / "table.csv", index=False)
        corrected = None
        if examples is not None:
            examples.assign(line=examples.index + 2).to_csv(corrected := Path(folder) / "examples.csv", index=False)
        result = relatrix.clean(file, examples=corrected, **options)
        changes = [
            Change(one["row"], one["column"], one["new"] or "", one["probability"])
            for one in result.changes.to_pylist()
            if as_read(one["new"] or "") != as_read(one["old"] or "")
        ]
        return changes, [name.row for name in result.report.rows_to_check]


def follow_majority(table: pd.DataFrame) -> list[Change]:
    """What a user would do with `groupby`: each column takes the commonest value in its best determinant's groups."""
    filled = table.replace("", None)
    determinants = [name for name in table if table[name].nunique() <= len(table) / 2]
    changes = []
    for name in table:
        chance = (filled[name].value_counts(normalize=True) ** 2).sum()
        counts = {other: filled.groupby([other, name]).size() for other in determinants if other != name}
        strengths = {}
        for other, pairs in counts.items():
            sizes = pairs.groupby(level=0).sum()
            strengths[other] = (pairs * (pairs - 1)).sum() / max((sizes * (sizes - 1)).sum(), 1) - chance
        best = max(strengths, key=strengths.__getitem__, default=None)
        if best is not None and strengths[best] > 0.8 * (1 - chance):
            commonest = counts[best].sort_values().reset_index().drop_duplicates(best, keep="last")
            texts = table[best].map(commonest.set_index(best)[name]).dropna()
            changes += [
                Change(row, name, text) for row, text in texts.items() if as_read(text) != as_read(table.at[row, name])
            ]
    return changes


def count_errors(dirty: pd.DataFrame, sound: pd.DataFrame) -> int:
    differs = (dirty != sound).to_numpy()
    pairs = zip(dirty.to_numpy()[differs], sound.to_numpy()[differs], strict=True)
    return sum(as_read(typed) != as_read(right) for typed, right in pairs)


def is_right(change: Change, dirty: pd.DataFrame, sound: pd.DataFrame) -> bool:
    """A placeholder hides its value, so clearing it is right too."""
    is_cleared = dirty.at[change.row, change.column] == PLACEHOLDER and not change.text
    return is_cleared or as_read(change.text) == as_read(sound.at[change.row, change.column])


def score(changes: list[Change], dirty: pd.DataFrame, sound: pd.DataFrame) -> tuple[float, float, float]:
    """The precision, recall and F1 of the repairs."""
    right = sum(is_right(change, dirty, sound) for change in changes)
    errors = count_errors(dirty, sound)
    return right / max(len(changes), 1), right / errors, 2 * right / (len(changes) + errors)


def measure_dirty(tables: Path) -> Iterator[bool]:
    for name, (lowest, lowest_with_labels) in LOWEST_F1.items():
        dirty, sound = (read_texts(REFERENCE_DATA / "dirty" / name / file) for file in ("dirty.csv", "clean.csv"))
        changes, asked = clean(dirty)
        drawn = [random.Random(seed).sample(range(len(dirty)), CORRECTED_ROWS) for seed in SEEDS]
        at_random = [score(clean(dirty, sound.iloc[rows])[0], dirty, sound) for rows in drawn]
        scores = {
            "majority rule": score(follow_majority(dirty), dirty, sound),
            "no labels": score(changes, dirty, sound),
            "rows it asks for": score(clean(dirty, sound.iloc[asked])[0], dirty, sound),
            "random rows": tuple(map(mean, zip(*at_random, strict=True))),
        }
        for how, (precision, recall, f1) in scores.items():
            print(f"{name:9} {how:17} precision {precision:.3f}  recall {recall:.3f}  F1 {f1:.3f}")
        print(f"{name:9} lowest F1 of the random draws {min(f1 for _, _, f1 in at_random):.3f}", flush=True)
        yield scores["no labels"][2] >= lowest
        yield min(scores["rows it asks for"][2], scores["random rows"][2]) >= lowest_with_labels


def measure_sound(tables: Path) -> Iterator[bool]:
    for file in sorted(tables.glob("*.csv")):
        table = read_texts(file)
        changed = relatrix.clean(file).report.changed
        print(f"{file.stem:12} {table.size:8,} cells, {changed} changed; by majority {len(follow_majority(table)):,}")
        yield changed <= table.size / CELLS_FOR_A_CHANGE


def measure_planted(tables: Path) -> Iterator[bool]:
    """Each kind of error alone in each table, and then all kinds together."""
    sound_tables = [read_texts(file).head(PLANTED_ROWS) for file in sorted(tables.glob("*.csv"))]
    sound_tables.append(make_orders(PLANTED_ROWS))
    outcomes: dict[float, list[tuple[float, bool]]] = defaultdict(list)
    for kinds in (*((kind,) for kind in KINDS), KINDS):
        errors = 0
        judged = []
        for seed, sound in enumerate(sound_tables):
            dirty = plant(sound, kinds, PLANTED_RATE, seed)
            errors += count_errors(dirty, sound)
            changes, _ = clean(dirty, min_probability=BANDS[0])
            judged += [(change.probability, is_right(change, dirty, sound)) for change in changes]
        for probability, right in judged:
            outcomes[max(band for band in BANDS if band <= probability)].append((probability, right))
        made = [right for probability, right in judged if probability >= 0.8]
        sure = [right for probability, right in judged if probability >= 0.9]
        print(
            f"{kinds[0] if len(kinds) == 1 else 'all kinds':13} {errors:6,} errors, {sum(made) / errors:.0%} mended, "
            f"precision {mean(made or [1]):.3f}; at 0.9, {len(sure):,} changes with precision {mean(sure or [1]):.3f}",
            flush=True,
        )
        yield mean(sure or [1]) >= 0.9
    for band, judged in sorted(outcomes.items()):
        stated, right = map(mean, zip(*judged, strict=True))
        print(f"from {band}: {len(judged):6,} repairs, mean probability {stated:.3f}, right {right:.3f}")


def _time_cleaning(file: Path) -> tuple[float, float]:
    """Seconds and gigabytes, in a process that does nothing else."""
    started = time.perf_counter()
    relatrix.clean(file).save(file.with_name("cleaned.csv"))
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_speed(tables: Path) -> Iterator[bool]:
    wide = pd.concat([make_orders(5000, seed).add_suffix(f"_{seed}") for seed in range(10)], axis=1)
    cases = {
        "hospital": (read_texts(REFERENCE_DATA / "dirty" / "hospital" / "dirty.csv"), 5),
        "100,000 rows of 20 columns": (plant(make_orders(100_000), KINDS, PLANTED_RATE, 0), 60),
        "5,000 rows of 200 columns": (plant(wide, KINDS, PLANTED_RATE, 0), 60),
    }
    for name, (table, most_seconds) in cases.items():
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
            table.to_csv(file := Path(folder) / "table.csv", index=False)
            seconds, gigabytes = pool.submit(_time_cleaning, file).result()
        print(f"{name}: {seconds:.1f} s and {gigabytes:.2f} GB", flush=True)
        yield seconds < most_seconds and gigabytes < 2


SECTIONS = {"dirty": measure_dirty, "sound": measure_sound, "planted": measure_planted, "speed": measure_speed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--tables", type=Path, default=REFERENCE_DATA / "tables", help="a folder of sound CSV files")
    arguments = parser.parse_args()
    missed = [name for name in arguments.sections or SECTIONS if not all(list(SECTIONS[name](arguments.tables)))]
    sys.exit(f"Missed a bound in: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
