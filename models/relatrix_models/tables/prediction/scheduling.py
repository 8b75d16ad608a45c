"""Learning several columns in turn, with their progress and their shares of a deadline."""

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from relatrix_models.fitting.control import Control
from relatrix_models.fitting.threads import CORES, single_threaded_maths
from relatrix_models.tables.prediction.column_predictor import ColumnPredictor
from relatrix_models.tables.prediction.column_training import ColumnTask, train_column

# Each column's cost grows with the number of columns, so without this limit the total would grow with its square.
_MAX_THOROUGH_COLUMNS = 12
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
                    # Up to twice its even share of the time: a few good models beat many that barely began.
                    time_share = 2 / (task_count - done + 1)
                    own_control = control.part(done / task_count, (done + 1) / task_count).with_time_share(time_share)
                    # A column's random numbers do not depend on which other columns are learned.
                    rng = np.random.default_rng([seed, zlib.crc32(task.name.encode())])
                    predictors[task.name] = train_column(task, is_thorough, rng, pool, own_control)
    finally:
        pool.shutdown(cancel_futures=True)
    return predictors
