"""200 entities arrive: in ten frozen extends, in one, by fine-tuning, and by training afresh."""

import random
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from benchmarks.growth.bench import SHARED, Bench, entities_of
from benchmarks.harness import as_facts, post_facts
from tests.support.calls import ok

NEW_ENTITIES, ARRIVALS = 200, 10
TARGETS, FLOORS, SPEED_TARGET = (0.98, 0.98), (0.95, 0.90), 30  # on old questions and on new
QUERY_PAUSE = 0.02


def run(bench: Bench) -> None:
    new = random.Random(bench.seed).sample(entities_of(bench.train), NEW_ENTITIES)
    arrival = {name: 1 + place % ARRIVALS for place, name in enumerate(new)}

    def arrives(fact: tuple[str, ...]) -> int:
        return max(arrival.get(fact[0], 0), arrival.get(fact[2], 0))

    def mrr(about_new: bool) -> float:
        facts = [fact for fact in bench.test if bool(arrives(fact)) == about_new]
        body = {"facts": as_facts(facts), "filter": as_facts(bench.valid + bench.test)}
        return bench.job(SHARED, "evaluate", body)[0]["mrr"]

    old_facts = [fact for fact in bench.train if not arrives(fact)]
    post_facts(bench.http, SHARED, old_facts)
    parent = bench.fit(SHARED)[0]["model_version"]
    before = mrr(about_new=False)

    seconds = []
    with querying(bench, old_facts) as statuses:
        for number in range(1, ARRIVALS + 1):
            post_facts(bench.http, SHARED, [fact for fact in bench.train if arrives(fact) == number])
            seconds.append(bench.job(SHARED, "extend")[1])
    runs = {f"{ARRIVALS} frozen extends": (mrr(False), mrr(True), sum(seconds))}
    for name, mode in (("one frozen extend", "frozen"), ("one finetune", "finetune")):
        ok(bench.http.post(f"/v1/graphs/{SHARED}/models/{parent}/activate"))
        taken = bench.job(SHARED, "extend", {"mode": mode})[1]
        runs[name] = mrr(False), mrr(True), taken
    retrain_seconds = bench.fit(SHARED)[1]
    retrained = mrr(about_new=True)

    bench.say(f"before: old questions {before:.3f}")
    bench.say(f"retrain: old questions {mrr(False):.3f}, new {retrained:.3f}, {retrain_seconds:.1f} s")
    for name, (old, fresh, taken) in runs.items():
        of_old, of_new = TARGETS if name == "one frozen extend" else FLOORS
        bench.say(
            f"{name}: old questions {old:.3f} ({old / before:.1%} of before), "
            f"new {fresh:.3f} ({fresh / retrained:.1%} of the retrain's), {taken:.1f} s",
            old >= of_old * before and fresh >= of_new * retrained,
        )
    speed = retrain_seconds / runs["one frozen extend"][2]
    bench.say(f"one frozen extend is {speed:.1f} times as fast as the retrain", speed >= SPEED_TARGET)
    failed = statuses.total() - statuses[httpx.codes.OK]
    bench.say(
        f"{failed} of {statuses.total():,} queries failed during the {ARRIVALS} extends", statuses.total() > 0 == failed
    )


@contextmanager
def querying(bench: Bench, facts: list[tuple[str, ...]]) -> Iterator[Counter[int | None]]:
    """Another client keeps asking. Gives how often it saw each status, with None for no reply."""
    statuses: Counter[int | None] = Counter()
    done, rng = threading.Event(), random.Random(bench.seed)

    def ask() -> None:
        with httpx.Client(base_url=bench.http.base_url, timeout=30, trust_env=False) as http:
            while not done.wait(QUERY_PAUSE):
                subject, relation, _ = rng.choice(facts)
                try:
                    reply = http.get(f"/v1/graphs/{SHARED}/query", params={"subject": subject, "relation": relation})
                    statuses[reply.status_code] += 1
                except httpx.TransportError:
                    statuses[None] += 1

    client = threading.Thread(target=ask)
    client.start()
    try:
        yield statuses
    finally:
        done.set()
        client.join()
