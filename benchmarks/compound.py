"""Compound questions in BetaE's fourteen shapes: how well the answers that need a held-out fact are ranked, and how
far their probabilities can be trusted. Then the time of a question of three steps, beside that of a single one."""

import argparse
import json
import statistics
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

import httpx
import numpy as np

from benchmarks.graphs import Numbered
from benchmarks.harness import batch, post_facts, run_job, service, split
from benchmarks.serving import WARM_UP_SECONDS, exchange
from relatrix_models.data.direction import direction_of, relation_of
from relatrix_models.data.graph import Adjacency, Mask, Triples
from relatrix_models.links.compound import Anchor, Conjunction, Disjunction, Evaluator, Negation, Node, Projection
from relatrix_models.links.compound.sampling import SHAPES, draw_question

MOST_TRUE_ANSWERS = 100
LIMIT = 300  # an answer that is not among so many counts as a miss
AT_ONCE = 20
TOP = 10  # of each question's predicted answers, for the calibration
BINS = 10
THREE_STEPS = ("3p", "3i", "pi", "ip", "up", "3in", "inp", "pin", "pni")
# The least MRR without `not` and with it.
TARGETS = {"codex-s": (0.37, 0.305), "fb15k-237": (0.345, 0.255)}


class Case(NamedTuple):
    tree: Node
    is_hard: Mask  # by entity: a true answer that the stored facts do not give


def draw_cases(numbered: Numbered, held_out: Triples, shape: str, rng: np.random.Generator) -> Iterator[Case]:
    """Without end. Each has at most ``MOST_TRUE_ANSWERS`` true answers, and one at least needs a held-out fact."""
    graph = numbered.graph
    facts = Adjacency(np.concatenate([graph.facts, held_out]))
    truth = Evaluator(facts, graph.entities)
    stored = Evaluator(graph.neighbours, graph.entities)
    while True:
        tree = draw_question(SHAPES[shape], int(rng.integers(graph.entities)), facts, rng)
        if tree is None:
            continue
        is_true = truth.evaluate(tree).known
        if is_true.sum() <= MOST_TRUE_ANSWERS and (is_hard := is_true & ~stored.evaluate(tree).known).any():
            yield Case(tree, is_hard)


def as_part(tree: Node, entities: Sequence[str], relations: Sequence[str]) -> Any:
    """As the service takes it."""
    match tree:
        case Anchor(name):
            return entities[name]
        case Projection(source, link):
            given = "object" if direction_of(link) else "subject"
            return {given: as_part(source, entities, relations), "relation": relations[relation_of(link)]}
        case Negation(inner):
            return {"not": as_part(inner, entities, relations)}
        case Conjunction(nodes):
            return {"all_of": [as_part(node, entities, relations) for node in nodes]}
        case Disjunction(nodes):
            return {"any_of": [as_part(node, entities, relations) for node in nodes]}


def filtered_mrr(is_right: Mask, hard_count: int) -> float:
    """Of one question, from whether each predicted answer is right, in order. Right ones do not count as rivals."""
    ranks = 1 + np.cumsum(~is_right)[is_right]
    return float((1 / ranks).sum() / hard_count)


def calibration_error(probabilities: Sequence[float], is_right: Sequence[bool]) -> float:
    """The expected calibration error, over bins of equal width."""
    bins = (np.array(probabilities) * BINS).astype(int)
    return float(np.abs(np.bincount(bins, np.subtract(probabilities, is_right))).sum() / len(bins))


def measure_quality(http: httpx.Client, graph: str, asked: dict[str, list[tuple[Any, set[str]]]]) -> list[float]:
    """The MRR without `not`, and with it. ``asked`` has each shape's questions, each with its hard answers."""
    by_shape = {}
    probabilities = []
    outcomes = []
    for shape, cases in asked.items():
        queries = [part | {"limit": LIMIT, "known": "exclude"} for part, _ in cases]
        scores = []
        for (_, hard), result in zip(cases, batch(http, graph, "query", "queries", queries, AT_ONCE), strict=True):
            is_right = np.array([answer["name"] in hard for answer in result["answers"]], dtype=bool)
            scores.append(filtered_mrr(is_right, len(hard)))
            if shape != "1p":
                probabilities += [answer["probability"] for answer in result["answers"][:TOP]]
                outcomes += is_right[:TOP].tolist()
        by_shape[shape] = statistics.mean(scores)

    print(", ".join(f"{shape} {mrr:.3f}" for shape, mrr in by_shape.items()))
    means = [statistics.mean(mrr for shape, mrr in by_shape.items() if ("n" in shape) == has) for has in (False, True)]
    print(f"MRR without `not` {means[0]:.3f}, with it {means[1]:.3f}")
    print(
        f"The first {TOP} predicted answers: a mean probability of {np.mean(probabilities):.3f}, "
        f"{np.mean(outcomes):.3f} right, calibration error {calibration_error(probabilities, outcomes):.3f}"
    )
    return means


def measure_time(http: httpx.Client, graph: str, asked: dict[str, list[tuple[Any, set[str]]]]) -> None:
    """One at a time, with the default limit. A URL holds no nested subject, so each part goes inside an all_of."""

    def median_ms(parameters: list[dict[str, str]]) -> float:
        paths = [f"/v1/graphs/{graph}/query?{urlencode(one)}" for one in parameters]
        return 1000 * statistics.median(exchange(http.base_url.port, paths, connections=1))

    time.sleep(WARM_UP_SECONDS)
    singles = [part for part, _ in asked["1p"]]
    three_steps = [part for shape in THREE_STEPS for part, _ in asked[shape]]
    single = median_ms(singles)
    compound = median_ms([{"all_of": json.dumps([part])} for part in three_steps])
    print(f"GET: one step {single:.2f} ms, three steps {compound:.2f} ms: {compound / single:.1f} times")

    def median_posted_ms(parts: list[Any]) -> float:
        seconds = []
        for part in parts:
            start = time.perf_counter()
            batch(http, graph, "query", "queries", [part])
            seconds.append(time.perf_counter() - start)
        return 1000 * statistics.median(seconds)

    single = median_posted_ms(singles)
    compound = median_posted_ms(three_steps)
    print(f"POST: one step {single:.2f} ms, three steps {compound:.2f} ms: {compound / single:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", default="codex-s")
    parser.add_argument("--questions", type=int, default=100, help="of each shape")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    graph = arguments.graph

    numbered = Numbered.load(graph)
    facts = split(graph, "train")
    entities = sorted({end for fact in facts for end in fact[::2]})
    relations = sorted({relation for _, relation, _ in facts})
    held_out = np.concatenate([numbered.valid, numbered.test])
    rng = np.random.default_rng(arguments.seed)
    asked = {}
    for shape in SHAPES:
        cases = zip(range(arguments.questions), draw_cases(numbered, held_out, shape, rng), strict=False)
        asked[shape] = [
            (as_part(tree, entities, relations), {entities[one] for one in np.flatnonzero(is_hard)})
            for _, (tree, is_hard) in cases
        ]

    with service() as http:
        post_facts(http, graph, facts)
        run_job(http, f"/v1/graphs/{graph}/train", {"seed": arguments.seed})
        means = measure_quality(http, graph, asked)
        measure_time(http, graph, asked)
    if any(mrr < least for mrr, least in zip(means, TARGETS.get(graph, (0, 0)), strict=True)):
        raise SystemExit(f"Under the targets of {TARGETS[graph]}.")


if __name__ == "__main__":
    main()
