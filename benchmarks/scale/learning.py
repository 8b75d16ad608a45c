"""How well a large graph is learned, and whether a very large one can be at all."""

from statistics import mean

from benchmarks.harness import as_facts
from benchmarks.scale.bench import (
    DEFAULTS,
    GRAPH,
    Bench,
    job,
    peak,
    planted,
    questions,
    seconds_of,
    upload,
    with_snapshots,
)
from tests.support.calls import ask
from tests.support.processes import Server

SHARE_OF_BEST, SHARE_OF_TRAINING, CAP = 0.8, 1 / 3, 12e9


def quality(bench: Bench) -> None:
    world = planted(bench.facts)
    with bench.serving(bench.facts) as server:
        report, best = (
            job(server.http, "evaluate", {"facts": as_facts(world.named(world.splits[1]))})[0],
            world.best_mrr(),
        )
        mrr, alone, frequent = (part["mrr"] for part in (report, report["without_rules"], report["baseline"]))
        bench.say(f"MRR {mrr:.3f}, {mrr / best:.0%} of the best possible, {best:.3f}", mrr >= SHARE_OF_BEST * best)
        bench.say(f"the matrices alone get {alone:.3f}, and the most frequent answer {frequent:.3f}")
        for kind in ("missing", "duplicates"):
            result, seconds = job(server.http, "discover", {"kind": kind})
            share = seconds / bench.training_seconds(bench.facts)
            found = f"{kind}: {len(result['items'])} items in {seconds:.0f} s"
            bench.say(f"{found}, {share:.2f} of the training's time", share <= SHARE_OF_TRAINING)


def largest(bench: Bench) -> None:
    facts = 4 * bench.facts
    file, asked = bench.file(facts), questions(facts, 200)
    planted.cache_clear()
    with Server(bench.folder / "largest", training_memory_mb=CAP / 2**20, **DEFAULTS) as server:
        if server.http.get(GRAPH).is_error:
            with peak(server.family) as importing:
                seconds = upload(server.http, file) + seconds_of(with_snapshots, server)
            line = f"{facts:,} facts imported and compacted in {seconds:.0f} s, within {importing() / 1e9:.1f} GB"
            bench.say(line, importing() < CAP)
        with peak(server.family) as training:
            result, seconds = job(server.http, "train", {"epochs": 1, "max_seconds": 3600})
            times = [seconds_of(ask, server.http, GRAPH.rpartition("/")[2], **one) for one in asked]
        epochs, mrr = result["chosen"]["epochs"], result["metrics"]["mrr"]
        bench.say(f"{epochs} epochs in {seconds:.0f} s, with a held-out MRR of {mrr:.3f}", epochs >= 1)
        bench.say(f"the first query in {times[0]:.2f} s, and the others in {1000 * mean(times[1:]):.1f} ms")
        bench.say(f"all the service's processes within {training() / 1e9:.1f} GB", training() < CAP)
