"""Splink, with comparisons and blocking rules written for each set, as its guides advise.

    python -m benchmarks.matching.peer NAME OUTPUT FILE [FILE]

It is a whole job, as a user would script it. OUTPUT gets the probability and the row numbers of each likely pair.
"""

import csv
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink import comparison_level_library as levels
from splink import comparison_library as library


@dataclass(frozen=True)
class Setup:
    sure: list[str]  # columns whose agreement finds about 70% of the true pairs
    training: list[str]  # columns that block a round of EM each, and the prediction
    texts: list[str] = field(default_factory=list)  # compared by their words; rare words of the first one block too
    names: list[str] = field(default_factory=list)  # compared by Jaro-Winkler, with term frequencies
    codes: list[str] = field(default_factory=list)  # compared by edit distance
    values: list[str] = field(default_factory=list)  # compared whole, with term frequencies
    blocking: list[str] = field(default_factory=list)


_SETUPS = {
    "dblp-acm": Setup(["title", "year"], ["title", "authors"], texts=["title", "authors"], values=["year"]),
    "abt-buy": Setup(["rarest"], ["rarest", "start"], texts=["name", "description"], values=["price"]),
    "childcare": Setup(["phone"], ["phone", "address"], texts=["site_name", "address"], values=["phone", "zip"]),
    "patents": Setup(["start"], ["start", "class"], texts=["name", "coauthor", "class"], values=["lat"]),
    "febrl": Setup(
        ["soc_sec_id"],
        ["date_of_birth", "postcode"],
        names=["given_name", "surname"],
        codes=["date_of_birth", "soc_sec_id", "address_1"],
        values=["street_number", "postcode", "suburb"],
        blocking=["soc_sec_id", "given_name", "surname"],
    ),
    "people": Setup(
        ["email"],
        ["first_name", "dob"],
        names=["first_name", "surname"],
        codes=["dob", "email"],
        values=["city"],
        blocking=["surname", "email"],
    ),
}


def score_pairs(name: str, paths: list[Path]) -> list[tuple[float, int, int]]:
    """The probability and the two row numbers of each pair that is at all likely, the likeliest first."""
    setup = _SETUPS[name]
    tables = [_read(path, setup, side) for side, path in enumerate(paths)]
    blocking = [block_on(column) for column in setup.training + setup.blocking]
    if setup.texts:
        _add_blocking_keys([row for table in tables for row in table], setup.texts[0])
        blocking.append(block_on("rare", arrays_to_explode=["rare"]))
    comparisons = [
        *map(_by_words, setup.texts),
        *map(library.NameComparison, setup.names),
        *map(library.DamerauLevenshteinAtThresholds, setup.codes),
        *(library.ExactMatch(column).configure(term_frequency_adjustments=True) for column in setup.values),
    ]
    if name == "abt-buy":
        comparisons.append(library.ArrayIntersectAtSizes("model_numbers", [1]))

    link_type = "link_only" if len(tables) > 1 else "dedupe_only"
    settings = SettingsCreator(link_type, comparisons, blocking, unique_id_column_name="id")
    database = DuckDBAPI()
    linker = Linker([database.register(pa.Table.from_pylist(table)) for table in tables], settings, log_level="ERROR")
    linker.training.estimate_probability_two_random_records_match([block_on(*setup.sure)], recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for column in setup.training:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(column))
    scored = []
    for pair in linker.inference.predict(threshold_match_probability=1e-4).as_record_list():
        (_, left), (_, right) = sorted(tuple(map(int, pair[end].split(":"))) for end in ("id_l", "id_r"))
        scored.append((pair["match_probability"], left, right))
    return sorted(scored, reverse=True)


def _read(path: Path, setup: Setup, side: int) -> list[dict[str, Any]]:
    """Each row's `id` is its table's number and its own."""
    with path.open(encoding="utf-8", newline="") as file:
        return [_clean(row, setup) | {"id": f"{side}:{number}"} for number, row in enumerate(csv.DictReader(file))]


def _clean(row: dict[str, str], setup: Setup) -> dict[str, Any]:
    cells = {name.lower().replace(" ", "_"): cell.strip().lower() for name, cell in row.items()}
    clean: dict[str, Any] = {
        name: cells[name].removesuffix(".0") or None for name in setup.names + setup.codes + setup.values
    }
    for name in setup.texts:
        words = re.findall(r"\w+", re.sub(r"(?<=\w)[-/](?=\w)", "", cells[name]))
        clean[name] = " ".join(words) or None
        clean[f"{name}_words"] = sorted(set(words)) or None
    return clean


def _add_blocking_keys(rows: list[dict[str, Any]], text: str) -> None:
    counts = Counter(word for row in rows for word in row[f"{text}_words"] or [])
    for row in rows:
        words = row[f"{text}_words"] or []
        shared = sorted((word for word in words if counts[word] > 1), key=counts.__getitem__)
        row["rare"] = shared[:3]
        row["rarest"] = next(iter(shared), None)
        row["start"] = " ".join((row[text] or "").split()[:2]) or None
        row["model_numbers"] = [word for word in words if re.search(r"\d", word) and len(word) > 3] or None


def _by_words(name: str) -> library.CustomComparison:
    shared = f"len(list_intersect({name}_words_l, {name}_words_r)) / least(len({name}_words_l), len({name}_words_r))"
    exact = levels.ExactMatchLevel(name, term_frequency_adjustments=True)
    close = [levels.CustomLevel(f"{shared} >= {least}") for least in (0.9, 0.7, 0.5, 0.3)]
    return library.CustomComparison([levels.NullLevel(name), exact, *close, levels.ElseLevel()], name)


if __name__ == "__main__":
    set_name, output, *files = sys.argv[1:]
    with Path(output).open("w", newline="") as output_file:
        csv.writer(output_file).writerows(score_pairs(set_name, [Path(file) for file in files]))
