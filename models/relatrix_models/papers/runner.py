"""Running the experiments side by side, one core each."""

from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from typing import get_args

from threadpoolctl import threadpool_limits

from relatrix_models.papers import matrices, rectifiers
from relatrix_models.papers.experiment import Experiment, Preset, Result, Table

PRESETS: tuple[Preset, ...] = get_args(Preset)


def tables() -> dict[str, Table]:
    return matrices.tables() | rectifiers.tables()


def _use_one_core() -> None:
    threadpool_limits(1)  # here, once this module has loaded the libraries that it limits


def run(
    chosen: Mapping[str, Table], seeds: range, workers: int | None, report: Callable[[int, int], None]
) -> dict[str, list[Result]]:
    """Each experiment with both presets and every seed. ``report`` gets the runs done and the runs in all."""
    experiments = [experiment for table in chosen.values() for experiment in table.experiments]
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _use_one_core)
    try:
        # Seeds go outermost, which mixes slow runs with quick ones and so makes progress even.
        runs = {
            (experiment, preset, seed): pool.submit(experiment.run, preset, seed)
            for seed in seeds
            for experiment in experiments
            for preset in PRESETS
        }
        report(0, len(runs))
        for done, finished in enumerate(as_completed(runs.values()), start=1):
            finished.result()  # a failure is raised now, not after every other run
            report(done, len(runs))
    finally:
        pool.shutdown(cancel_futures=True)

    def result(experiment: Experiment) -> Result:
        return Result(experiment, {each: [runs[experiment, each, seed].result() for seed in seeds] for each in PRESETS})

    return {name: [result(experiment) for experiment in table.experiments] for name, table in chosen.items()}
