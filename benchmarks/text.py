"""What text adds to the ranking, over HTTP and with no options. It fails where a target is missed."""

import argparse
import random
import statistics
import time

import httpx

from benchmarks.graphs import evaluate, seconds_between
from benchmarks.harness import as_facts, batch, post_facts, run_job, service, split
from benchmarks.serving import exchange, question_paths
from tests.support.calls import REFERENCE_DATA, ok

COLD, SEEDS, SINGLES = 1000, 3, 300
missed = []


def check(what: str, figure: float, least: float = 0, most: float = float("inf")) -> None:
    print(f"{what}: {figure:.4f}", flush=True)
    if not least <= figure <= most:
        missed.append(what)


def described(graph: str) -> list[dict]:
    lines = (REFERENCE_DATA / "graphs" / graph / "entities.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines[1:])
    return [
        {"name": name, "label": label, "attributes": {"description": rest[0]} if rest else {}}
        for name, label, *rest in rows
    ]


def train(http: httpx.Client, graph: str, **options: object) -> dict:
    job = run_job(http, f"/v1/graphs/{graph}/train", options)
    result = job["result"] | {"seconds": seconds_between(job, "created_at", "finished_at")}
    chosen = {key: result["chosen"][key] for key in ("text_model", "text_ranks", "reranked", "epochs")}
    print(
        f"{graph} {options}: {result['seconds']:.0f} s", chosen, [one["code"] for one in result["warnings"]], flush=True
    )
    return result


def with_text(http: httpx.Client, graph: str) -> tuple[dict, dict]:
    post_facts(http, graph, split(graph, "train"))
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": described(graph)}))
    result, report = train(http, graph), evaluate(http, graph)
    print(
        {key: round(report[key], 3) for key in ("mrr", "hits_at_1", "hits_at_10")}, result["metrics"].get("cold_start")
    )
    return result, report


def wn18rr(http: httpx.Client) -> None:
    result, report = with_text(http, "wn18rr")
    check("WN18RR with text, MRR", report["mrr"], least=0.71)
    check("Its job, seconds", result["seconds"], most=1200)


def speed(http: httpx.Client) -> None:
    """After ``wn18rr``. One epoch gives a model of links alone that is as dear to ask as any."""
    versions = [ok(http.get("/v1/graphs/wn18rr"))["model_version"]]
    versions.append(train(http, "wn18rr", text=False, epochs=1)["model_version"])
    paths = question_paths("wn18rr", 4 * SINGLES)
    queries = [{"subject": subject, "relation": relation} for subject, relation, _ in split("wn18rr", "test")]

    def seconds(version: int, turn: int) -> tuple[float, float]:
        pinned = [f"{path}&model_version={version}" for path in paths[turn * SINGLES :][:SINGLES]]
        singly, start = sum(exchange(http.base_url.port, pinned, 1)), time.perf_counter()
        batch(http, "wn18rr", "query", "queries", queries[turn * 500 :][:1000], model_version=version)
        return singly / SINGLES, time.perf_counter() - start

    turns = [[seconds(version, turn) for version in versions] for turn in range(4)][1:]  # the first loads them
    text, links = ([statistics.median(turn[one][way] for turn in turns) for way in (0, 1)] for one in (0, 1))
    print(
        f"One query: {1000 * text[0]:.1f} and {1000 * links[0]:.1f} ms. A thousand: {text[1]:.1f} and {links[1]:.1f} s."
    )
    livez = sum(exchange(http.base_url.port, ["/livez"] * SINGLES, 1)) / SINGLES
    print(f"Links alone, one query at a time, have {livez / links[0]:.3f} of the rate of /livez.")
    check("Rate of single queries, with text against without", links[0] / text[0], least=0.5)
    check("Time of a batch, with text against without", text[1] / links[1], most=3)


def fb15k_237(http: httpx.Client) -> None:
    with_labels = with_text(http, "fb15k-237")[1]["mrr"]
    train(http, "fb15k-237", text=False)
    check("FB15k-237, links alone", alone := evaluate(http, "fb15k-237")["mrr"])
    check("FB15k-237 with labels", with_labels, least=alone)


def cold(http: httpx.Client) -> None:
    """Some of WN18RR's entities are kept back with all their facts, and arrive after the training with only a text."""
    entities, parts = described("wn18rr"), [split("wn18rr", part) for part in ("train", "valid", "test")]
    late = {entity["name"] for entity in random.Random(0).sample(entities, COLD)}
    stored, valid, test = ([fact for fact in part if late.isdisjoint(fact[::2])] for part in parts)
    theirs = [fact for part in parts for fact in part if not late.isdisjoint(fact[::2])]

    def post(wanted: bool) -> None:
        some = [entity for entity in entities if (entity["name"] in late) == wanted]
        ok(http.post("/v1/graphs/cold/entities", json={"entities": some}))

    def measured(facts: list) -> dict:
        body = {"facts": as_facts(facts), "filter": as_facts(valid + test + theirs)}
        return run_job(http, "/v1/graphs/cold/evaluate", body)["result"]

    post_facts(http, "cold", stored)
    post(False)
    train(http, "cold")
    before = measured(test)["mrr"]
    post(True)
    check("Extending, seconds", seconds_between(run_job(http, "/v1/graphs/cold/extend"), "created_at", "finished_at"))
    check(f"MRR on the {len(theirs):,} facts of the new entities", measured(theirs)["mrr"], least=0.4)
    check(f"Share kept of the MRR of {before:.3f} on old questions", measured(test)["mrr"] / before, least=0.98)
    true, questions = set(theirs), sorted({fact[:2] for fact in theirs if fact[0] in late})
    asked = [{"subject": subject, "relation": relation, "limit": 1} for subject, relation in questions]
    firsts = [result["answers"][0] for result in batch(http, "cold", "query", "queries", asked)]
    right = statistics.mean((*question, one["name"]) in true for question, one in zip(questions, firsts, strict=True))
    chance = statistics.mean(first["probability"] for first in firsts)
    check(f"First answers about them are {right:.3f} right, at a probability of", chance, right - 0.1, right + 0.1)


def noise(http: httpx.Client) -> None:
    """CoDEx-S, with three of WordNet's words drawn at random as each entity's label."""
    post_facts(http, "codex-s", facts := split("codex-s", "train"))
    rng, words = random.Random(0), [entity["label"] for entity in described("wn18rr")]
    names = sorted({name for fact in facts for name in fact[::2]})
    labelled = [{"name": name, "label": " ".join(rng.sample(words, 3))} for name in names]
    ok(http.post("/v1/graphs/codex-s/entities", json={"entities": labelled}))
    alone, read = (
        statistics.mean(
            train(http, "codex-s", text=text, seed=seed) and evaluate(http, "codex-s")["mrr"] for seed in range(SEEDS)
        )
        for text in (False, True)
    )
    check(f"Random words, beside {alone:.4f} for links alone", read, least=alone - 0.005)


def main() -> None:
    tasks = {task.__name__: task for task in (wn18rr, speed, fb15k_237, cold, noise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(tasks), help=", ".join(tasks))
    with service() as http:
        for name in parser.parse_args().tasks:
            tasks[name](http)
    if missed:
        raise SystemExit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
