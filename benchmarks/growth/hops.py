"""Two-hop questions whose answer cannot be reached by stored facts alone."""

import random
from collections import Counter, defaultdict

import numpy as np

from benchmarks.growth.bench import Bench
from benchmarks.harness import batch

QUESTIONS, LIMIT = 500, 1000
AT_ONCE = 100  # so that a reply stays under the service's limit
Steps = dict[str, dict[str, set[str]]]


def steps_of(triples: list[tuple[str, ...]]) -> Steps:
    steps: Steps = defaultdict(lambda: defaultdict(set))
    for subject, relation, end in triples:
        steps[subject][relation].add(end)
    return steps


def reached(steps: Steps, start: str, first: str, second: str) -> set[str]:
    return {end for middle in steps[start].get(first, ()) for end in steps[middle].get(second, ())}


def run(bench: Bench) -> None:
    graph, stored = bench.shared(), steps_of(bench.train)
    everything = steps_of(bench.train + bench.valid + bench.test)
    # Each withheld test fact is the first or the second step of some path. One such path is drawn for each.
    into = defaultdict(list)
    for subject, relation, end in bench.train:
        into[end].append((subject, relation))
    rng, cases = random.Random(bench.seed), []
    for subject, relation, end in bench.test:
        paths = [(subject, relation, second, last) for second, ends in stored[end].items() for last in ends]
        paths += [(start, first, relation, end) for start, first in into[subject]]
        if paths and (path := rng.choice(sorted(paths)))[3] not in reached(stored, *path[:3]):
            cases.append(path)
    cases = rng.sample(cases, min(QUESTIONS, len(cases)))

    popular = defaultdict(Counter)
    for _, relation, end in bench.train:
        popular[relation][end] += 1
    queries = [{"subject": start, "path": [first, second], "limit": LIMIT} for start, first, second, _ in cases]
    results = batch(bench.http, graph, "query", "queries", queries, AT_ONCE)
    ours, baseline = [], []
    for (*question, answer), result in zip(cases, results, strict=True):
        others = reached(everything, *question) - {answer}
        ours.append(reciprocal_rank({one["name"]: one["score"] for one in result["answers"]}, answer, others))
        baseline.append(reciprocal_rank(popular[question[2]], answer, others))
    bench.say(
        f"{len(cases)} questions: MRR {np.mean(ours):.3f}; "
        f"the last relation's most frequent answers {np.mean(baseline):.3f}; stored facts alone 0",
        np.mean(ours) > np.mean(baseline),
    )


def reciprocal_rank(scores: dict[str, float], answer: str, other_answers: set[str]) -> float:
    if answer not in scores:
        return 0.0
    rivals = np.array([score for name, score in scores.items() if name != answer and name not in other_answers])
    return 1 / (1 + np.count_nonzero(rivals > scores[answer]) + np.count_nonzero(rivals == scores[answer]) / 2)
