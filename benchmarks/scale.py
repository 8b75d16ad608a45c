"""Time per epoch and peak memory on two generated graphs, one ten times the other, with the same matrices."""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Graph
from relatrix_models.embedding.blocks.schedule import estimate_bytes
from relatrix_models.options import TrainOptions
from relatrix_models.pipeline import train

RELATIONS, FACTS_AN_ENTITY, GROUP = 50, 10, 100
SECONDS_A_FACT = 900 / 5_000_000
# The width that `auto` chooses for the larger graph. It would give the smaller one wider matrices.
OPTIONS = TrainOptions(blocks=8, epochs=1, device="cpu")


def generate(facts: int) -> Graph:
    """Each relation maps groups of entities to other groups, in which a few members are popular."""
    rng, entities = np.random.default_rng(0), facts // FACTS_AN_ENTITY
    subjects, relations = rng.integers(entities, size=facts), rng.integers(RELATIONS, size=facts)
    groups = (subjects // GROUP + 7 * relations + 1) % (entities // GROUP)
    objects = groups * GROUP + (GROUP * rng.random(facts) ** 3).astype(np.int64)
    keys = np.unique((subjects * RELATIONS + relations) * entities + objects)
    return Graph.plain(np.column_stack(np.unravel_index(keys, (entities, RELATIONS, entities))))


def measure(facts: int) -> tuple[float, float]:
    """Seconds an epoch, and peak bytes, of the whole of training: rules and calibration too."""
    graph, moments = generate(facts), []

    def report(progress: Progress) -> None:
        if progress.stage.startswith("training"):
            moments.append(time.perf_counter())

    began = time.perf_counter()
    _, result = train(graph, replace(OPTIONS, max_seconds=facts * SECONDS_A_FACT), Control(report))
    epoch = (moments[-1] - moments[0]) / result["chosen"]["epochs"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    estimate = estimate_bytes(graph, OPTIONS)
    print(
        f"{len(graph.facts):,} facts, {graph.entities:,} entities, {result['chosen']['negatives']} negatives: "
        f"{epoch:.1f} s an epoch, "
        f"{time.perf_counter() - began:.0f} s in all, {peak / 1e9:.2f} GB (estimated {estimate / 1e9:.2f})",
        flush=True,
    )
    return epoch, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=5_000_000, help="in the larger graph")
    facts = parser.parse_args().facts
    # A process for each, so that each has its own peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        small, large = pool.map(measure, (facts // 10, facts))
    print(f"time per epoch grew {large[0] / small[0]:.1f} times and memory {large[1] / small[1]:.1f} (at most 12)")
    print(f"the larger peaked at {large[1] / 1e9:.2f} GB (at most 6)")


if __name__ == "__main__":
    main()
