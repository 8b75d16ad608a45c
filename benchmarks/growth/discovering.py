"""Planted wrong facts and planted duplicates, and how many of them discovery finds."""

import random
from collections import Counter, defaultdict

import numpy as np

from benchmarks.growth.bench import Bench, Triple, entities_of
from benchmarks.harness import post_facts
from relatrix.engine.model_file import decode

PLANTED, ON_BOTH, DUPLICATES_TARGET = 100, 0.3, 50
GRAPH = "twins"


def suspect(bench: Bench) -> None:
    """Each wrong fact is a true one with its object swapped for another object of the same relation."""
    graph, rng, true = bench.shared(), random.Random(bench.seed), {*bench.train, *bench.valid, *bench.test}
    objects = defaultdict(set)
    for _, relation, end in bench.train:
        objects[relation].add(end)
    wrong: set[Triple] = set()
    while len(wrong) < PLANTED:
        subject, relation, _ = rng.choice(bench.train)
        if (fact := (subject, relation, rng.choice(sorted(objects[relation])))) not in true:
            wrong.add(fact)
    post_facts(bench.http, graph, sorted(wrong))
    result, seconds = bench.job(graph, "discover", {"kind": "suspect", "limit": PLANTED})
    found = sum((item["subject"], item["relation"], item["object"]) in wrong for item in result["items"])

    facts = rng.sample(bench.train + sorted(wrong), len(bench.train) + PLANTED)
    uses, totals = Counter(fact[1:] for fact in facts), Counter(fact[1] for fact in facts)
    rarest = sorted(facts, key=lambda fact: uses[fact[1:]] / totals[fact[1]])[:PLANTED]
    baseline = len(wrong.intersection(rarest))
    bench.say(
        f"planted among the first {PLANTED} of {len(facts):,} facts: {found}, in {seconds:.0f} s; "
        f"by the rarest object for its relation: {baseline}",
        found > baseline,
    )


def planted(facts: list[Triple], rng: random.Random) -> tuple[list[Triple], set[frozenset[str]]]:
    twins = set()
    for name in rng.sample(entities_of(facts), PLANTED):
        alias = f"X{rng.getrandbits(48):012x}"
        twins.add(frozenset((name, alias)))
        facts = [dealt for fact in facts for dealt in deal(fact, name, alias, rng)]
    return facts, twins


def duplicates(bench: Bench) -> None:
    facts, twins = planted(bench.train, random.Random(bench.seed))
    post_facts(bench.http, GRAPH, facts)
    version = bench.fit(GRAPH)[0]["model_version"]
    result, seconds = bench.job(GRAPH, "discover", {"kind": "duplicates", "limit": PLANTED})
    found = sum(frozenset((item["left"], item["right"])) in twins for item in result["items"])

    tensors, metadata = decode(bench.http.get(f"/v1/graphs/{GRAPH}/models/{version}/export").content)
    names = metadata["entities"]
    vectors = tensors["ranker.embedding.entities"].reshape(len(names), -1)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.argsort(-np.triu(vectors @ vectors.T, 1), axis=None)[:PLANTED]
    baseline = sum(frozenset((names[pair // len(names)], names[pair % len(names)])) in twins for pair in nearest)
    bench.say(
        f"planted among the first {PLANTED} pairs: {found}, in {seconds:.0f} s; by cosine of the matrices: {baseline}",
        found >= DUPLICATES_TARGET and found > baseline,
    )


def deal(fact: Triple, name: str, alias: str, rng: random.Random) -> list[Triple]:
    """A fact about ``name`` goes to both names, or else to either one."""
    if name not in fact[::2]:
        return [fact]
    renamed = tuple(alias if part == name else part for part in fact)
    return [fact, renamed] if rng.random() < ON_BOTH else [rng.choice([fact, renamed])]
