"""The CoDEx-S training step's arithmetic rate, as a share of this machine's float32 matrix-product rate."""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.graphs import Numbered
from relatrix_models.embedding.blocks.batches import Batches, count_rows
from relatrix_models.embedding.blocks.costs import Shape
from relatrix_models.embedding.blocks.plan import plan_for
from relatrix_models.embedding.blocks.trainer import Trainer
from relatrix_models.options import TrainOptions

SIDE = 2048  # of the square matrices whose product sets the machine's rate


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="each is one epoch and one large product")
    rounds = parser.parse_args().rounds

    graph = Numbered.load("codex-s").graph
    shape = Shape(graph.entities, graph.relations, len(graph.facts), count_rows(graph.facts))
    settings = plan_for(shape, TrainOptions()).settings
    assert not settings.negatives, "the count of operations below is for a full softmax"
    trainer = Trainer.fresh(graph.entities, graph.relations, settings, 0, torch.device("cpu"))
    batches = Batches(graph.facts, graph.entities, settings, 0)
    # Only the three large products count as work. The time is that of everything: batching, softmax and updates.
    operations = 3 * 2 * shape.rows * graph.entities * settings.width
    left, right, product = torch.randn(3, SIDE, SIDE)

    def epoch() -> None:
        for _ in trainer.run(batches, trainer.steps + batches.per_epoch, 50 * batches.per_epoch, np.inf):
            pass

    epoch()
    pairs = [(timed(epoch), timed(lambda: torch.mm(left, right, out=product))) for _ in range(rounds)]
    step_seconds, product_seconds = map(statistics.median, zip(*pairs, strict=True))
    step, peak = operations / step_seconds / 1e9, 2 * SIDE**3 / product_seconds / 1e9
    print(f"{torch.get_num_threads()} threads, width {settings.width}, {step_seconds:.2f} s an epoch")
    print(f"step {step:.0f} GFLOP/s, matrix product {peak:.0f} GFLOP/s: {step / peak:.2f} (at least 0.60)")


if __name__ == "__main__":
    main()
