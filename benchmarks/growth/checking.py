"""The calibration of /check, of ranked answers and of missing facts, against the test split."""

import random

import numpy as np

from benchmarks.growth.bench import Bench, Triple
from benchmarks.harness import as_facts, batch, post_facts, split
from relatrix_models.fitting.calibration import measure_reliability

GRAPH = "checked"
# The least accuracy and the largest expected calibration error.
TARGETS = {"with no false statement stored": (0.8, 0.06), "with false statements stored": (0.82, 0.05)}
RANDOM_QUESTIONS = 3000
FOUND_FACTS = 1500


def run(bench: Bench) -> None:
    false = split("codex-s", "test_negatives")
    truth = np.arange(len(bench.test) + len(false)) < len(bench.test)

    def measure(case: str) -> None:
        results = batch(bench.http, GRAPH, "check", "facts", as_facts(bench.test + false))
        holds, chances = (np.array([result[field] for result in results]) for field in ("holds", "probability"))
        accuracy = np.mean(holds == truth)
        ece = measure_reliability(chances, truth)["ece"]
        least_accuracy, most_ece = TARGETS[case]
        bench.say(f"/check {case}: {accuracy:.1%} right, ECE {ece:.3f}", accuracy >= least_accuracy and ece <= most_ece)

    post_facts(bench.http, GRAPH, bench.train + bench.valid)
    bench.fit(GRAPH)
    measure("with no false statement stored")
    post_facts(bench.http, GRAPH, split("codex-s", "valid_negatives"), holds=False)
    bench.fit(GRAPH)
    measure("with false statements stored")


def answers(bench: Bench) -> None:
    """The model has the train split, and the other two splits are the facts that it lacks."""
    graph = bench.shared()
    lacking = {*bench.valid, *bench.test}
    _measure_answers(bench, "the test split's questions", _questions_of(bench.test), lacking)
    at_random = random.Random(bench.seed).sample(_questions_of([*bench.train, *lacking]), RANDOM_QUESTIONS)
    _measure_answers(bench, "questions drawn from all splits", at_random, lacking)

    items = bench.job(graph, "discover", {"kind": "missing", "limit": FOUND_FACTS})[0]["items"]
    chances = np.array([item["probability"] for item in items])
    right = np.array([(item["subject"], item["relation"], item["object"]) in lacking for item in items])
    ece = measure_reliability(chances, right)["ece"]
    bench.say(f"missing, the first 100: {right[:100].mean():.0%} right, at {chances[:100].mean():.2f}")
    bench.say(f"missing, the first {FOUND_FACTS}: {right.mean():.0%} right, at {chances.mean():.2f}; ECE {ece:.3f}")


def _questions_of(facts: list[Triple]) -> list[Triple]:
    """Each with an empty text for the end that is asked for."""
    return sorted({(s, r, "") for s, r, _ in facts} | {("", r, o) for _, r, o in facts})


def _measure_answers(bench: Bench, name: str, questions: list[Triple], true: set[Triple]) -> None:
    queries = [({"subject": s} if s else {"object": o}) | {"relation": r, "known": "exclude"} for s, r, o in questions]
    results = batch(bench.http, bench.shared(), "query", "queries", queries)
    rows = [
        (answer["probability"], (s or answer["name"], r, o or answer["name"]) in true, answer["rank"])
        for (s, r, o), result in zip(questions, results, strict=True)
        for answer in result["answers"]
    ]
    chances, right, ranks = map(np.array, zip(*rows, strict=True))
    top_ten = measure_reliability(chances, right)["ece"]
    first = measure_reliability(chances[ranks == 1], right[ranks == 1])["ece"]
    bench.say(
        f"{name}: ECE {top_ten:.3f} over the top 10, {first:.3f} over the first, "
        f"which is {right[ranks == 1].mean():.0%} right at {chances[ranks == 1].mean():.2f}"
    )
