"""Learning several columns in turn, with their progress and their shares of a deadline."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.threads import CORES, single_threaded_maths
from relatrix_models.tables.prediction.column_predictor import ColumnPredictor
from relatrix_models.tables.prediction.column_training import ColumnTask, train_column

# Each column's cost grows with the number of columns, so without this limit the total would grow with its square.
_MAX_THOROUGH_COLUMNS = 12
_BOOSTING_SHARE = 0.6  # of a column's time, so that some is left for the kernel and for stacking
_MAX_THREADS = 4  # one for each fold


def train_columns(groups: Sequence[Sequence[ColumnTask]], seed: int, control: Control) -> dict[str, ColumnPredictor]:
    """A predictor for each task, by its name. The result does not depend on the number of cores.

    The groups come in order of importance. As many whole groups as are few enough are learned thoroughly.
    """
    task_count = sum(map(len, groups))
    predictors: dict[str, ColumnPredictor] = {}
    pool = ThreadPoolExecutor(min(CORES, _MAX_THREADS))
    try:
        with single_threaded_maths():
            for group in groups:
                is_thorough = len(predictors) + len(group) <= _MAX_THOROUGH_COLUMNS
                for task in group:
                    done = len(predictors)
                    own_control = control.part(done / task_count, (done + 1) / task_count)
                    within_deadline = _watch_deadline(task.title, own_control, task_count - done)
                    # A column's random numbers do not depend on which other columns are learned.
                    rng = np.random.default_rng([seed, zlib.crc32(task.name.encode())])
                    predictors[task.name] = train_column(task, is_thorough, rng, pool, within_deadline)
    finally:
        pool.shutdown(cancel_futures=True)
    return predictors


def describe_cut(name: str) -> str:
    """What ``Deadline.left_out`` lists if time ran out while this column was learned."""
    return f"some of the learning of {name!r}"


def _watch_deadline(name: str, control: Control, columns_left: int) -> Callable[[float], bool]:
    """A function that reports the share of a column that is done, and says whether there is time for more.

    A column may take twice its even share of the time that is left: a few good models beat many that barely began.
    """
    share = min(2 / (columns_left + 1), 1)
    column_deadline = control.deadline.part(share)
    boosting_deadline = control.deadline.part(share * _BOOSTING_SHARE)

    def within_deadline(done: float) -> bool:
        control.report(Progress(done, f"learning {name}"))
        return (boosting_deadline if done < 1 else column_deadline).allows(describe_cut(name))

    return within_deadline
