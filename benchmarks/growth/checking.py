"""/check on the test split's true and false statements, and the calibration of ranked answers to its questions."""

import numpy as np

from benchmarks.growth.bench import Bench
from benchmarks.harness import as_facts, batch, post_facts, split
from relatrix_models.fitting.calibration import measure_reliability
from tests.support.calls import ok

GRAPH = "checked"
ACCURACY_TARGET, ECE_TARGET = 0.82, 0.05


def run(bench: Bench) -> None:
    stored_false, false = split("codex-s", "valid_negatives"), split("codex-s", "test_negatives")
    truth = np.arange(len(bench.test) + len(false)) < len(bench.test)

    def measure() -> tuple[float, float]:
        results = batch(bench.http, GRAPH, "check", "facts", as_facts(bench.test + false))
        holds, chances = (np.array([result[field] for result in results]) for field in ("holds", "probability"))
        return float(np.mean(holds == truth)), measure_reliability(chances, truth)["ece"]

    post_facts(bench.http, GRAPH, bench.train + bench.valid)
    post_facts(bench.http, GRAPH, stored_false, holds=False)
    bench.fit(GRAPH)
    accuracy, ece = measure()
    bench.say(
        f"with false statements: {accuracy:.1%} right, ECE {ece:.3f}", accuracy >= ACCURACY_TARGET and ece <= ECE_TARGET
    )
    ranked_answers(bench)

    # The matrices never learn from false statements, so an extend without them stands for a training without them.
    ok(bench.http.post(f"/v1/graphs/{GRAPH}/facts/delete", json={"facts": as_facts(stored_false)}))
    bench.job(GRAPH, "extend")
    accuracy, ece = measure()
    bench.say(f"without false statements: {accuracy:.1%} right, ECE {ece:.3f}")


def ranked_answers(bench: Bench) -> None:
    true = set(bench.test)
    questions = sorted({(s, r, "") for s, r, _ in true} | {("", r, o) for _, r, o in true})
    queries = [{"subject": s} if s else {"object": o} for s, _, o in questions]
    queries = [query | {"relation": r, "known": "exclude"} for query, (_, r, _) in zip(queries, questions, strict=True)]
    rows = [
        (answer["probability"], (s or answer["name"], r, o or answer["name"]) in true, answer["rank"])
        for (s, r, o), result in zip(questions, batch(bench.http, GRAPH, "query", "queries", queries), strict=True)
        for answer in result["answers"]
    ]
    chances, right, ranks = map(np.array, zip(*rows, strict=True))
    top_ten, first = measure_reliability(chances, right), measure_reliability(chances[ranks == 1], right[ranks == 1])
    bench.say(f"ranked answers: ECE {top_ten['ece']:.3f} over the top 10, {first['ece']:.3f} over the first")
