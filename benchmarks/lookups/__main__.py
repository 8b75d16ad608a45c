"""Look-ups through the service: their quality beside TF-IDF, and their speed.

python -m benchmarks.lookups [SECTION ...] [--rows N]
"""

import argparse
import random
import sys
import time
from collections.abc import Sequence
from functools import partial
from statistics import mean, median
from typing import NamedTuple

import httpx
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import harness, sections
from benchmarks.lookups import cases
from benchmarks.lookups.cases import NONE, LookUps
from benchmarks.matching import cases as matching_cases
from benchmarks.matching import generated
from benchmarks.matching.reference import Row
from benchmarks.sections import Report
from relatrix.schemas import limits

LEAST_MEAN_F1 = 0.74
MOST_SLOWDOWN = 3
LEAST_ROWS_A_SECOND = 1000
SMALL_LIST = 10_000
_THRESHOLDS = np.linspace(0.2, 0.95, 31)
_WRITTEN_AT_ONCE = 20_000
_SINGLE_LOOK_UPS = 200
_BATCHES = 5


class Guesses(NamedTuple):
    """For each asked row, the best stored row, or NONE, and its score."""

    rows: np.ndarray
    scores: np.ndarray

    def f1(self, answers: Sequence[int], threshold: float) -> float:
        is_given = self.scores >= threshold
        hits = np.sum(is_given & (self.rows == answers))
        return float(2 * hits / (is_given.sum() + np.sum(np.array(answers) != NONE)))


def _to_request(row: Row) -> dict[str, object]:
    return {"label": row.get("label"), "attributes": {name: text for name, text in row.items() if name != "label"}}


def _store(http: httpx.Client, graph: str, rows: Sequence[Row], first_number: int = 0) -> None:
    for first in range(0, len(rows), _WRITTEN_AT_ONCE):
        numbered = enumerate(rows[first : first + _WRITTEN_AT_ONCE], first_number + first)
        entities = [{"name": f"r{number}", **_to_request(row)} for number, row in numbered]
        http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}, timeout=600).raise_for_status()


def _look_up(http: httpx.Client, graph: str, rows: Sequence[Row]) -> Guesses:
    best = []
    for first in range(0, len(rows), limits.BATCH_ITEMS):
        asked = [_to_request(row) for row in rows[first : first + limits.BATCH_ITEMS]]
        reply = http.post(f"/v1/graphs/{graph}/lookup", json={"rows": asked}, timeout=600).raise_for_status()
        best += [result["answers"][:1] for result in reply.json()["results"]]
    found = [int(answers[0]["name"][1:]) if answers else NONE for answers in best]
    return Guesses(np.array(found), np.array([answers[0]["probability"] if answers else 0 for answers in best]))


def _look_up_by_tf_idf(one: LookUps) -> Guesses:
    """The nearest row by the cosine of character 3- and 4-grams, with all cells as one text."""
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), strip_accents="unicode")
    stored = vectorizer.fit_transform(" ".join(row.values()) for row in one.stored)
    cosines = (vectorizer.transform(" ".join(row.values()) for row in one.asked) @ stored.T).toarray()
    return Guesses(cosines.argmax(axis=1), cosines.max(axis=1))


def _compare(report: Report, sets: dict[str, LookUps], least_mean: float | None = None) -> None:
    """Relatrix answers at probability 0.5. TF-IDF has the one threshold that is best for these sets' answers."""
    ours = {}
    with harness.server("--no-worker") as service:
        for name, one in sets.items():
            _store(service.http, name.lower(), one.stored)
            ours[name] = _look_up(service.http, name.lower(), one.asked)
    theirs = {name: _look_up_by_tf_idf(one) for name, one in sets.items()}
    best = max(_THRESHOLDS, key=lambda at: mean(theirs[name].f1(one.answers, at) for name, one in sets.items()))

    f1s = {name: (ours[name].f1(one.answers, 0.5), theirs[name].f1(one.answers, best)) for name, one in sets.items()}
    for name, (our_f1, their_f1) in f1s.items():
        report.say(f"{name}: F1 {our_f1:.3f}; TF-IDF {their_f1:.3f}")
    our_mean, their_mean = np.mean(list(f1s.values()), axis=0)
    is_met = our_mean >= (least_mean or their_mean)
    report.say(f"mean: F1 {our_mean:.3f}; TF-IDF {their_mean:.3f}, at the threshold {best:.2f}", is_met)

    probabilities = np.concatenate([ours[name].scores for name in sets])
    is_right = np.concatenate([ours[name].rows == one.answers for name, one in sets.items()])
    for low, high in [(0.1, 0.5), (0.5, 0.9), (0.9, 1)]:
        among = (low < probabilities) & (probabilities <= high)
        said, right = probabilities[among].mean(), is_right[among].mean()
        report.say(f"{among.sum():,} best answers from {low} to {high}: {said:.2f} on average, and {right:.2f} right")


def names(report: Report) -> None:
    """AutoFJ's sets on which the weights were not trained."""
    _compare(report, {name: cases.of_master(name) for name in cases.HELD_OUT_MASTERS}, LEAST_MEAN_F1)


def all_names(report: Report) -> None:
    """With those on which they were."""
    _compare(report, {name: cases.of_master(name) for name in matching_cases.MASTERS}, LEAST_MEAN_F1)


def records(report: Report) -> None:
    """Sets with several columns, on which the weights were not trained."""
    labelled = matching_cases.LABELLED
    _compare(report, {name: cases.of_case(labelled[name](), random.Random(0)) for name in cases.HELD_OUT_RECORDS})


def _time(http: httpx.Client, graph: str, rows: Sequence[Row]) -> float:
    began = time.perf_counter()
    _look_up(http, graph, rows)
    return time.perf_counter() - began


def speed(report: Report, large_list: int) -> None:
    """Made-up customers, asked for as somebody else might enter them, with evidence."""
    rng = random.Random(0)
    seconds_for_one = []
    for size in (SMALL_LIST, large_list):
        rows, people = generated.customers(round(1.2 * size))
        stored = [cases.labelled(row) for row in list(dict(zip(people, rows, strict=True)).values())[:size]]
        answers = rng.choices(range(size), k=_BATCHES * limits.BATCH_ITEMS)
        asked = [cases.unlabelled(generated.enter_again(stored[row], rng)) for row in answers]
        with harness.server("--no-worker") as service:
            http = service.http
            _store(http, "people", stored)
            first = _time(http, "people", asked[:1])
            seconds_for_one.append(median(_time(http, "people", [row]) for row in asked[:_SINGLE_LOOK_UPS]))
            after_writes = []
            began = time.perf_counter()
            f1 = _look_up(http, "people", asked).f1(answers, 0.5)
            rate = len(asked) / (time.perf_counter() - began)
            for number, row in enumerate(asked[:10], size):
                _store(http, "people", [row], number)
                after_writes.append(_time(http, "people", [row]))
        report.say(f"among {size:,}: the first look-up {first:.1f} s, then {1000 * seconds_for_one[-1]:.1f} ms each")
        report.say(f"among {size:,}: the first after a write {1000 * median(after_writes):.0f} ms")
        report.say(f"among {size:,}: {rate:,.0f} rows a second in batches; F1 {f1:.3f}", rate >= LEAST_ROWS_A_SECOND)
    slowdown = seconds_for_one[1] / seconds_for_one[0]
    report.say(f"one look-up takes {slowdown:.2f} times as long in the large list", slowdown <= MOST_SLOWDOWN)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the large list of the section `speed`")
    arguments = sections.parse(parser, ["names", "all-names", "records", "speed"])
    timed = partial(speed, large_list=arguments.rows)
    return Report().run(
        {"names": names, "all-names": all_names, "records": records, "speed": timed}, arguments.sections
    )


if __name__ == "__main__":
    sys.exit(main())
