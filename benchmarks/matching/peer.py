"""Splink, with comparisons and blocking rules written for each set, as its guides advise."""

import re
from collections import Counter

import pyarrow as pa
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink import comparison_level_library as levels
from splink import comparison_library as library

from benchmarks.matching.cases import Case, Row

Scored = list[tuple[float, str, str]]

# The texts compared by their words, the values compared whole, a rule that finds about 70% of the true pairs, and the
# rules that EM is run on.
_SETUPS = {
    "dblp-acm": (["title", "authors"], ["year"], ["title", "year"], ["title", "authors"]),
    "abt-buy": (["name", "description"], ["price"], ["rarest"], ["rarest", "start"]),
    "childcare": (["site_name", "address"], ["phone", "zip"], ["phone"], ["phone", "address"]),
}


def scored_pairs(name: str, case: Case) -> Scored:
    texts, values, sure, training = _SETUPS[name]
    tables = [[_cleaned(row, texts, values) for row in table] for table in case.tables]
    counts = Counter(word for table in tables for row in table for word in row[f"{texts[0]}_words"] or [])
    for row in (row for table in tables for row in table):
        words = sorted(
            (word for word in row[f"{texts[0]}_words"] or [] if counts[word] > 1), key=lambda one: (counts[one], one)
        )
        row |= {"rare": words[:3], "rarest": next(iter(words), None), "start": " ".join(row[texts[0]].split()[:2])}
    comparisons = [_by_words(text) for text in texts]
    comparisons += [library.ExactMatch(value).configure(term_frequency_adjustments=True) for value in values]
    comparisons += [library.ArrayIntersectAtSizes("codes", [1])] * (name == "abt-buy")
    blocking = [*map(block_on, training), block_on("rare", arrays_to_explode=["rare"])]
    settings = SettingsCreator(
        "link_only" if len(tables) > 1 else "dedupe_only", comparisons, blocking, unique_id_column_name="id"
    )
    database = DuckDBAPI()
    linker = Linker([database.register(pa.Table.from_pylist(table)) for table in tables], settings, log_level="ERROR")
    linker.training.estimate_probability_two_random_records_match([block_on(*sure)], recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for column in training:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(column))
    found = linker.inference.predict(threshold_match_probability=1e-4).as_record_list()
    return sorted(((row["match_probability"], row["id_l"], row["id_r"]) for row in found), reverse=True)


def _cleaned(row: Row, texts: list[str], values: list[str]) -> dict:
    cells = {name.lower().replace(" ", "_"): cell.strip().lower() for name, cell in row.items()}
    clean: dict = {"id": row["id"]} | {name: cells[name].removesuffix(".0") or None for name in values}
    for name in texts:
        words = re.findall(r"\w+", re.sub(r"(?<=\w)[-/](?=\w)", "", cells[name]))
        clean |= {name: " ".join(words) or None, f"{name}_words": sorted(set(words)) or None}
    return clean | {
        "codes": [word for word in clean[f"{texts[0]}_words"] if re.search(r"\d", word) and len(word) > 3] or None
    }


def _by_words(name: str) -> library.CustomComparison:
    shared = f"len(list_intersect({name}_words_l, {name}_words_r)) / least(len({name}_words_l), len({name}_words_r))"
    exact = levels.ExactMatchLevel(name, term_frequency_adjustments=True)
    close = [levels.CustomLevel(f"{shared} >= {least}") for least in (0.9, 0.7, 0.5, 0.3)]
    return library.CustomComparison([levels.NullLevel(name), exact, *close, levels.ElseLevel()], name)


def clusters(pairs: Scored, least: float, one_each: bool) -> list[list[str]]:
    """Connected components, or between two sources the best pairs first."""
    groups: dict[str, list[str]] = {}
    for chance, *ends in pairs:
        one, other = (groups.setdefault(end, [end]) for end in ends)
        if chance >= least and one is not other and not (one_each and len(one) + len(other) > 2):
            one += other
            groups |= dict.fromkeys(other, one)
    return list({id(group): group for group in groups.values()}.values())
