"""Test MRR against seconds of training, and the rate of queries: Relatrix over HTTP beside PyKEEN's ComplEx.

Both get the same splits, every core, and the same scorer. It needs the `benchmarks` extra.
"""

import argparse
import gc
import statistics
import time
from itertools import cycle, islice
from pathlib import Path

import httpx
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.graphs import Numbered, evaluate, seconds_between
from benchmarks.harness import batch, post_facts, run_job, service, split
from benchmarks.peer import Peer, Tuned

Curve = list[tuple[float, float]]

# Chosen on the validation splits, from six settings for UMLS and ten for CoDEx-S.
# They had learning rates of 0.1 to 0.6, penalties of 0.001 to 0.15, and 128 or 256 dimensions.
TUNED = {"umls": Tuned(0.3, 0.01, epochs=60, dimensions=256), "codex-s": Tuned(0.3, 0.01, epochs=30)}
DEFAULT_EPOCHS = {"umls": 40, "codex-s": 10}
SPEED_UPS = (32, 16, 8, 4, 2)  # Relatrix's max_seconds is PyKEEN's time divided by each
WARM_UP_SECONDS = 5  # for the service to load the model and prepare its answers
ROUNDS, QUESTIONS, PEER_QUESTIONS = 9, 1_000, 70  # the two take turns, since a machine's speed drifts


def job_seconds(http: httpx.Client, name: str, max_seconds: float) -> float:
    job = run_job(http, f"/v1/graphs/{name}/train", {"max_seconds": max_seconds, "text": False})
    return seconds_between(job, "created_at", "finished_at")  # with the queue, its start-up and publishing


def compare_training(http: httpx.Client, name: str, tuned: Curve) -> Curve:
    seconds, best = max(tuned, key=lambda point: point[1])
    print(f"{name}: tuned PyKEEN's best MRR is {best:.3f}, after {seconds:.1f} s")
    curve = []
    for speed_up in SPEED_UPS:
        curve.append((job_seconds(http, name, seconds / speed_up), evaluate(http, name)["mrr"]))
        print(f"  max_seconds {seconds / speed_up:.2f}: MRR {curve[-1][1]:.3f}, and the job took {curve[-1][0]:.2f} s")
    matched = [taken for taken, mrr in curve if mrr >= best]
    print(f"  {seconds / min(matched):.1f} times sooner" if matched else "  not reached")
    return curve


def compare_queries(http: httpx.Client, name: str, peer: Peer, data: Numbered) -> None:
    run_job(http, f"/v1/graphs/{name}/train", {"text": False})  # with no limit it is the slowest to ask
    pairs = dict.fromkeys(fact[:2] for fact in split(name, "train"))
    queries = cycle({"subject": subject, "relation": relation} for subject, relation in pairs)

    def our_rate() -> float:
        asked, start = list(islice(queries, QUESTIONS)), time.perf_counter()
        results = batch(http, name, "query", "queries", asked)
        seconds = time.perf_counter() - start
        assert all("answers" in result for result in results)
        return QUESTIONS / seconds

    our_rate()
    time.sleep(WARM_UP_SECONDS)
    gc.freeze()  # or either side's time could include this process's collector walking all of PyKEEN
    parts = (data.test[turn * PEER_QUESTIONS :][:PEER_QUESTIONS] for turn in range(ROUNDS))
    rates = [(our_rate(), peer.questions_a_second(part)) for part in parts]
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    print(f"  batches {ours:,.0f} questions/s, predict_target {theirs:,.0f}/s: {ours / theirs:.1f} times")


def plot(curves: dict[str, dict[str, Curve]], path: Path) -> None:
    figure = Figure(figsize=(5 * len(curves), 3.6), layout="constrained")
    for axes, (name, lines) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        for label, curve in lines.items():
            axes.plot(*zip(*curve, strict=True), marker="o", markersize=3, label=label)
        axes.set(title=name, xscale="log", xlabel="seconds", ylabel="filtered test MRR")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter=NullFormatter())
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", action="append", choices=TUNED, help="the default is both")
    parser.add_argument("--plot", type=Path, default=Path("versus-pykeen.png"))
    arguments = parser.parse_args()
    curves = {}
    with service() as http:
        for name in arguments.graph or TUNED:
            data = Numbered.load(name)
            default = Peer(data, None).train(DEFAULT_EPOCHS[name]).curve
            print(f"{name}: PyKEEN's defaults reach MRR {default[-1][1]:.3f} after {default[-1][0]:.1f} s")
            tuned = Peer(data, TUNED[name]).train(TUNED[name].epochs)
            post_facts(http, name, split(name, "train"))
            ours = compare_training(http, name, tuned.curve)
            curves[name] = {"Relatrix": ours, "PyKEEN, tuned": tuned.curve, "PyKEEN, defaults": default}
            compare_queries(http, name, tuned, data)
    plot(curves, arguments.plot)


if __name__ == "__main__":
    main()
