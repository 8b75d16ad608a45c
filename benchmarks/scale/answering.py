"""Answering from a large model: after a start, on a second replica, and by the index."""

import os
import subprocess
from statistics import mean, median

import httpx
import numpy as np

from benchmarks.harness import post_facts, run_job, service, split
from benchmarks.scale.bench import DEFAULTS, GRAPH, Bench, job, memory, questions, seconds_of, upload
from relatrix.engine.model_file import decode
from relatrix_models.model import Model
from tests.support.calls import ROOT, ask, names
from tests.support.processes import Server

RELEASE_1, STARTS, QUESTIONS, TOP = "4e9fd4d", 3, 400, 10
TIMES_SOONER, SECOND_REPLICA, TIMES_CODEX, RECALL = 10, 0.25, 5, 0.98


def start(bench: Bench) -> None:
    """Release 1 comes from this repository's history, and trains matrices as wide for one epoch."""
    source, folder, question = bench.folder / "release1", bench.folder / "release1-data", questions(bench.facts, 1)[0]
    old = {"variables": {"PYTHONPATH": os.pathsep.join(str(source / part) for part in ("app", "models", "migrations"))}}
    with bench.serving(bench.facts) as server:
        blocks = server.http.get(f"{GRAPH}/models/1").json()["chosen"]["blocks"]
    if not folder.exists():
        source.mkdir(exist_ok=True)
        archive = subprocess.run(["git", "archive", RELEASE_1], cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        with Server(folder, **old, **DEFAULTS) as server:
            upload(server.http, bench.file(bench.facts), background=False)
            job(server.http, "train", {"blocks": blocks, "epochs": 1, "max_seconds": 120})

    def first_query(*arguments: object, **named: object) -> float:
        with Server(*arguments, "--no-worker", **named) as server:
            return seconds_of(ask, server.http, "planted", **question)

    times = [(first_query(folder, **old), first_query(bench.folder / str(bench.facts))) for _ in range(STARTS)]
    theirs, ours = map(median, zip(*times, strict=True))
    line = f"the first query takes {ours:.2f} s, and release 1's {theirs:.1f} s: {theirs / ours:.0f} times sooner"
    bench.say(line, TIMES_SOONER * ours <= theirs)


def replicas(bench: Bench) -> None:
    with bench.serving(bench.facts):
        folder = bench.folder / str(bench.facts)
    with Server(folder, "--no-worker") as first, Server(folder, "--no-worker") as second:
        for question in questions(bench.facts, 1000):
            assert ask(first.http, "planted", **question) == ask(second.http, "planted", **question)
        total, own = memory(first).rss / 1e6, memory(second).uss / 1e6
    line = f"after 1,000 queries the first replica holds {total:,.0f} MB, and the second {own:,.0f} MB of its own"
    bench.say(f"{line}: {own / total:.2f}", own <= SECOND_REPLICA * total)


def index(bench: Bench) -> None:
    asked = [question | {"known": "exclude", "limit": TOP} for question in questions(bench.facts, QUESTIONS)]
    facts = split("codex-s", "test")[:QUESTIONS]
    small = [{"relation": r} | ({"object": o} if n % 2 else {"subject": s}) for n, (s, r, o) in enumerate(facts)]
    with service() as codex, bench.serving(bench.facts) as server:
        post_facts(codex, "planted", split("codex-s", "train"))
        run_job(codex, f"{GRAPH}/train")
        times = [
            (
                seconds_of(ask, codex, "planted", **one, known="exclude"),
                seconds_of(ask, server.http, "planted", **other),
            )
            for one, other in zip(small, asked, strict=True)
        ]
        recall = _recall(server.http, asked)
    theirs, ours = (1000 * mean(some[QUESTIONS // 4 :]) for some in zip(*times, strict=True))
    line = f"a query takes {ours:.1f} ms, and one on CoDEx-S {theirs:.1f} ms: {ours / theirs:.1f} times"
    bench.say(line, ours <= TIMES_CODEX * theirs)
    bench.say(f"it gives {recall:.1%} of the exact top {TOP}", recall >= RECALL)


def _recall(http: httpx.Client, asked: list[dict]) -> float:
    """Beside every entity's score, from the exported model."""
    tensors, metadata = decode(http.get(f"{GRAPH}/models/1/export").content)
    ranker, shares = Model.from_tensors(tensors).ranker, []
    entities = {name: number for number, name in enumerate(metadata["entities"])}
    for question in asked:
        if (anchor := entities.get(question.get("subject") or question["object"])) is not None:
            link = 2 * metadata["relations"].index(question["relation"]) + ("object" in question)
            scores = ranker.scores(np.array([anchor]), np.array([link]))[0]
            scores[ranker.graph.answers.to(anchor, link)] = -np.inf
            given = [entities[name] for name in names(ask(http, "planted", **question))]
            shares.append(np.isin(np.argpartition(scores, -TOP)[-TOP:], given).mean())
    return float(np.mean(shares))
