"""Running the experiments side by side, one core each."""

from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from typing import get_args

from threadpoolctl import threadpool_limits

from relatrix_models.papers import matrices, rectifiers
from relatrix_models.papers.experiment import Experiment, PaperTable, Preset, Result

PRESETS: tuple[Preset, ...] = get_args(Preset)


def tables() -> dict[str, PaperTable]:
    """Every table of both papers, by the name that ``relatrix reproduce --table`` takes."""
    return matrices.tables() | rectifiers.tables()


def _use_one_core() -> None:
    threadpool_limits(1)  # here, once this module has loaded the libraries that it limits


def run(
    chosen: Mapping[str, PaperTable], seeds: range, workers: int | None, report: Callable[[int, int], None]
) -> dict[str, list[Result]]:
    """The results of each chosen table, with both presets and every seed.

    ``workers`` is the number of processes, or None for one a core. ``report`` gets the runs done and the runs in all.
    """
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
        by_preset = {preset: [runs[experiment, preset, seed].result() for seed in seeds] for preset in PRESETS}
        return Result(experiment, by_preset)

    return {name: [result(experiment) for experiment in table.experiments] for name, table in chosen.items()}
