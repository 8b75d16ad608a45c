"""`relatrix fill` beside the script that a user would write instead. Both run as whole processes.

A fifth of a number and of a category is hidden in each public table, and every hidden cell is scored.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.support.calls import REFERENCE_DATA

PEER = Path(__file__).with_name("fill_peer.py")
HIDDEN_SHARE = 0.2


@dataclass(frozen=True)
class Task:
    number: str
    category: str | None
    giveaways: tuple[str, ...] = ()  # columns that repeat a hidden one, and are dropped

    @property
    def columns(self) -> list[str]:
        return [self.number, self.category] if self.category else [self.number]


TASKS = {
    "penguins": Task("body_mass_g", "sex"),
    "titanic": Task("age", "survived", ("alive", "who", "adult_male")),
    "ncbirths": Task("weight", "marital", ("lowbirthweight",)),
    "concrete": Task("compressive_strength", None),
    "wage": Task("wage", "jobclass", ("logwage",)),
    "mlc_churn": Task("total_day_minutes", "churn", ("total_day_charge",)),
    "ames": Task("Sale_Price", "Garage_Finish"),
    "txhousing": Task("median", "city"),
    "diamonds": Task("price", "cut"),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    megabytes: float  # at the peak


@dataclass(frozen=True)
class Result:
    cost: Cost
    error: float  # the number's mean absolute error
    accuracy: float | None  # the category's


def read_as_text(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def hide(truth: pd.DataFrame, task: Task, seed: int) -> pd.DataFrame:
    """A copy in which some stored cells of the task's columns are blank."""
    rng = np.random.default_rng(seed)
    table = truth.copy()
    for name in task.columns:
        stored = np.flatnonzero(truth[name] != "")
        table.loc[rng.choice(stored, round(HIDDEN_SHARE * len(stored)), replace=False), name] = ""
    return table


def run_process(*command: str | Path) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def fill(tool: str, truth: pd.DataFrame, task: Task, seed: int) -> Result:
    """Hide, fill and score. The tool is "relatrix", "catboost" or "lightgbm"."""
    table = hide(truth, task, seed)
    with TemporaryDirectory() as folder:
        source = Path(folder) / "table.csv"
        destination = Path(folder) / "filled.csv"
        table.to_csv(source, index=False)
        if tool == "relatrix":
            columns = [word for name in task.columns for word in ("--column", name)]
            options = ["--all", "--min-probability", "0", "--quiet", *columns]
            cost = run_process(Path(sys.executable).with_name("relatrix"), "fill", source, "-o", destination, *options)
        else:
            cost = run_process(sys.executable, PEER, tool, source, destination, *task.columns)
        filled = read_as_text(destination)

    is_hidden = table != truth
    numbers = [one.loc[is_hidden[task.number], task.number].astype(float) for one in (filled, truth)]
    error = float((numbers[0] - numbers[1]).abs().mean())
    if task.category is None:
        return Result(cost, error, None)
    return Result(cost, error, float((filled == truth).loc[is_hidden[task.category], task.category].mean()))


def read_table(name: str) -> pd.DataFrame:
    return read_as_text(REFERENCE_DATA / "tables" / f"{name}.csv").drop(columns=list(TASKS[name].giveaways))


def fill_with_catboost(name: str, seed: int, cache: Path | None) -> Result:
    """CatBoost takes minutes on the larger tables, so its results can be kept in a folder."""
    if cache is None:
        return fill("catboost", read_table(name), TASKS[name], seed)
    file = cache / f"{name}-{seed}.json"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(fill_with_catboost(name, seed, None))))
    fields = json.loads(file.read_text())
    return Result(**fields | {"cost": Cost(**fields["cost"])})
