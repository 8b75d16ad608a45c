"""The papers' results through HTTP: a row of each table, /equal, and a relation given only by an inverse fact."""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import httpx
import numpy as np

from benchmarks.harness import as_facts, batch, post_facts, run_job, service, split
from relatrix_models.papers import rectifiers, tasks
from relatrix_models.papers.tasks import MODULUS, Fact
from tests.support.calls import ok

WITHHELD, EXPRESSIONS = 30, 500
INVERTED = 4  # the commonest relations; each in turn is the one given only by its definition


def train(http: httpx.Client, graph: str, facts: Sequence[Fact], seed: int) -> None:
    post_facts(http, graph, facts)
    run_job(http, f"/v1/graphs/{graph}/train", {"seed": seed})


def extend(http: httpx.Client, graph: str, facts: Sequence[Fact]) -> None:
    post_facts(http, graph, facts)
    run_job(http, f"/v1/graphs/{graph}/extend")


def errors(http: httpx.Client, graph: str, world: Sequence[Fact], tested: Sequence[Fact]) -> int:
    """The paper's count: an answer must be among the k best, where its question has k true answers."""
    sizes = Counter(fact[:2] for fact in world)
    queries = [{"subject": s, "relation": r, "known": "ranked", "limit": sizes[s, r]} for s, r, _ in tested]
    results = batch(http, graph, "query", "queries", queries)
    found = ([answer["name"] for answer in result["answers"]] for result in results)
    return sum(fact[2] not in names for fact, names in zip(tested, found, strict=True))


def tables(http: httpx.Client, seed: int) -> None:
    for number, facts, count in ((1, tasks.arithmetic_facts(), 90), (2, tasks.family_facts(), 30)):
        shuffled = random.Random(seed).sample(facts, len(facts))
        train(http, f"table-{number}", shuffled[count:], seed)
        print(f"Table {number}, {count} held out: {errors(http, f'table-{number}', facts, shuffled[:count])} errors")
    addition = tasks.addition_facts() + tasks.addition_definitions()
    family = tasks.family_facts() + tasks.family_definitions()
    for number, facts, relation in ((3, addition, "+6"), (4, family, "has_aunt"), (5, family, "has_father")):
        graph, given = f"table-{number}", [fact for fact in facts if fact[1] != relation]
        if number == 5:
            train(http, graph, [fact for fact in given if relation not in fact], seed)
            extend(http, graph, given)
        else:
            train(http, graph, given, seed)
        tested = [fact for fact in facts if fact[1] == relation]
        print(f"Table {number}, {relation}: {errors(http, graph, facts, tested)} errors in {len(tested)}")


def comparators(http: httpx.Client, seed: int) -> None:
    trials = {"equality": rectifiers.equality, "one-bit-apart": rectifiers.near_misses, "reversal": rectifiers.reversal}
    for name, task in trials.items():
        taught, tested = task(10, np.random.default_rng(seed))
        rows = zip(taught.left.tolist(), taught.right.tolist(), taught.labels.tolist(), strict=True)
        pairs = [{"left": left, "right": right, "label": label} for left, right, label in rows]
        run_job(http, f"/v1/comparators/{name}/train", {"pairs": pairs, "seed": seed})
        asked = [
            {"left": left.tolist(), "right": right.tolist()}
            for left, right in zip(tested.left, tested.right, strict=True)
        ]
        results = ok(http.post(f"/v1/comparators/{name}/compare", json={"pairs": asked}))["results"]
        print(f"Comparator, {name}, n = 10: {np.mean([result['holds'] for result in results] == tested.labels):.1%}")


def equal(http: httpx.Client, seed: int) -> None:
    """Half the pairs are equal. The right side is a bare number in half, and another two-step term in the rest."""
    chance, facts = random.Random(seed), tasks.arithmetic_facts()
    chance.shuffle(facts)
    train(http, "equal", facts[WITHHELD:], seed)
    value = {(subject, relation): end for subject, relation, end in facts}
    withheld = {fact[:2] for fact in facts[:WITHHELD]}
    terms: dict[str, list[tuple[dict[str, object], bool]]] = {str(number): [] for number in range(MODULUS)}
    for (start, first), middle in value.items():
        for second in sorted({relation for _, relation in value}):
            predicted = bool({(start, first), (middle, second)} & withheld)
            terms[value[middle, second]].append(({"subject": start, "path": [first, second]}, predicted))
    pairs, truths, predictions = [], [], []
    for number in range(2 * EXPRESSIONS):
        one, other = chance.sample(sorted(terms), 2)
        other = one if number % 2 else other
        left = chance.choice(terms[one])
        right = chance.choice(terms[other]) if number < EXPRESSIONS else ({"subject": other}, False)
        pairs.append({"left": left[0], "right": right[0]})
        truths.append(one == other)
        predictions.append(left[1] or right[1])
    right = np.array([result["equal"] for result in batch(http, "equal", "equal", "pairs", pairs)]) == truths
    print(f"/equal: {right.mean():.1%} of {len(right)} pairs, and {right[predictions].mean():.1%}", end=" ")
    print(f"of the {sum(predictions)} that need a withheld fact")


def inverses(http: httpx.Client, seed: int) -> None:
    """UMLS with some inverses as new relations. Each is judged on its own relation's test facts, turned round."""
    facts, tests = split("umls", "train"), split("umls", "test")
    inverted = [relation for relation, _ in Counter(relation for _, relation, _ in facts).most_common(INVERTED)]

    def turned(triples: Sequence[Fact], relations: Sequence[str]) -> list[Fact]:
        return [(end, f"inverse of {relation}", start) for start, relation, end in triples if relation in relations]

    def mrr(graph: str, relation: str) -> float:
        true = turned(facts + split("umls", "valid"), [relation])
        body = {"facts": as_facts(turned(tests, [relation])), "filter": as_facts(true)}
        return run_job(http, f"/v1/graphs/{graph}/evaluate", body)["result"]["mrr"]

    definitions = [(relation, "inverse", f"inverse of {relation}") for relation in inverted]
    train(http, "own", facts + turned(facts, inverted) + definitions, seed)
    print("Inverse of, test facts, MRR from its own facts, from the inverse fact in training, and by extension")
    rows = []
    for number, relation in enumerate(inverted):
        others = facts + turned(facts, [other for other in inverted if other != relation])
        train(http, f"trained-{number}", others + definitions, seed)
        train(http, f"extended-{number}", others + [fact for fact in definitions if fact[0] != relation], seed)
        extend(http, f"extended-{number}", definitions)
        rows.append([mrr(graph, relation) for graph in ("own", f"trained-{number}", f"extended-{number}")])
        print(relation, len(turned(tests, [relation])), *(f"{figure:.3f}" for figure in rows[-1]), sep=", ")
    print("mean", *(f"{fmean(column):.3f}" for column in zip(*rows, strict=True)), sep=", ")


PARTS = {"tables": tables, "comparators": comparators, "equal": equal, "inverses": inverses}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="run only this; may be repeated")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with service(job_nice=0) as http:
        for name in arguments.part or PARTS:
            PARTS[name](http, arguments.seed)


if __name__ == "__main__":
    main()
