"""`relatrix fill` beside the script that a user would write instead. Both run as whole processes.

A fifth of a number and of a category is hidden in each public table, and every hidden cell is scored.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import relatrix
from benchmarks.harness import run_job, service
from tests.support.calls import REFERENCE_DATA, ok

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


def fill(tool: str, truth: pd.DataFrame, task: Task, seed: int, *options: str) -> Result:
    """Hide, fill and score. The tool is "relatrix", which takes the options, or "catboost"."""
    table = hide(truth, task, seed)
    with TemporaryDirectory() as folder:
        source = Path(folder) / "table.csv"
        destination = Path(folder) / "filled.csv"
        table.to_csv(source, index=False)
        if tool == "relatrix":
            columns = [word for name in task.columns for word in ("--only", name)]
            options = ("--all", "--min-probability", "0", "--json", *columns, *options)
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


def require(is_met: bool, figure: str) -> bool:
    print(f"{'Met' if is_met else 'MISSED'}: {figure}", flush=True)
    return is_met


def compare_with_catboost(names: list[str], seed: int, cache: Path | None) -> bool:
    print("| Table | Seconds | CatBoost's | CPU seconds | CatBoost's | Error | CatBoost's | Accuracy | CatBoost's |")
    print("|---" * 9 + "|")
    pairs = []
    for name in names:
        pair = (fill("relatrix", read_table(name), TASKS[name], seed), fill_with_catboost(name, seed, cache))
        pairs.append(pair)
        figures = [f"{result.cost.seconds:.1f}" for result in pair]
        figures += [f"{result.cost.processor_seconds:.1f}" for result in pair]
        figures += [f"{result.error:.5g}" for result in pair]
        figures += ["" if result.accuracy is None else f"{result.accuracy:.3f}" for result in pair]
        print(f"| {name} | {' | '.join(figures)} |", flush=True)

    speedups = [peer.cost.seconds / own.cost.seconds for own, peer in pairs]
    speedup = statistics.geometric_mean(speedups)
    delay = max(own.cost.seconds - peer.cost.seconds for own, peer in pairs)
    saving = 1 - statistics.mean(own.error / peer.error for own, peer in pairs)
    gains = [own.accuracy - peer.accuracy for own, peer in pairs if own.accuracy is not None]
    gain = statistics.mean(gains or [math.nan])
    return all(
        [
            require(speedup >= 2, f"{speedup:.1f} times as fast (geometric mean), for a target of 2"),
            require(delay <= 1, f"at worst {delay:+.1f} s beside CatBoost, for a limit of +1"),
            require(saving >= 0.05, f"{saving:.1%} less absolute error, for a target of 5%"),
            require(not gains or gain >= 0.008, f"{100 * gain:.1f} points more accurate, for a target of 0.8"),
        ]
    )


def compare_latest_with_year_before() -> bool:
    """txhousing with each city's last 12 months of `sales` blank, and without the `volume` that gives them away."""
    truth = pd.read_csv(REFERENCE_DATA / "tables" / "txhousing.csv").drop(columns="volume")
    by_city = truth.groupby("city")["sales"]
    is_latest = by_city.cumcount(ascending=False) < 12
    result = relatrix.fill(truth.assign(sales=truth["sales"].mask(is_latest)), only="sales")
    error = (result.table["sales"] - truth["sales"])[is_latest].abs().mean()
    peer_error = (by_city.shift(12) - truth["sales"])[is_latest].abs().mean()
    [column] = result.report.model_dump()["columns"]
    reported = column["quality"]["mean_absolute_error"]
    return all(
        [
            require(
                error < peer_error, f"the last year is off by {error:.1f}, and the year before by {peer_error:.1f}"
            ),
            require(1 / 1.5 <= reported / error <= 1.5, f"the reported error is {reported:.1f}; limit 1.5 times off"),
        ]
    )


def make_table(row_count: int, column_count: int, seed: int) -> pd.DataFrame:
    """Numbers, and a category in every fifth column. `number` and `category` follow the first few, with noise."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, column_count))
    signal = values[:, 0] * values[:, 1] + np.sin(2 * values[:, 2]) + (values[:, 4] > 0)
    table = pd.DataFrame(values.round(3)).add_prefix("x")
    for name in table.columns[4::5]:
        table[name] = pd.cut(table[name], [-np.inf, -1, 0, 1, np.inf], labels=list("abcd"))
    table["number"] = (signal + rng.normal(0, 0.3, row_count)).round(2)
    table["category"] = np.where(signal + values[:, 3] > 0.5, "high", "low")
    return table.astype(str)


def measure_growth(seed: int) -> bool:
    """From 10,000 rows of 10 columns, to ten times the rows, and to ten times the columns."""
    task = Task("number", "category")
    base = fill("relatrix", make_table(10_000, 10, seed), task, seed).cost
    met = []
    for grown, shape in {"rows": (100_000, 10), "columns": (10_000, 100)}.items():
        cost = fill("relatrix", make_table(*shape, seed), task, seed).cost
        time_ratio = cost.processor_seconds / base.processor_seconds
        memory_ratio = cost.megabytes / base.megabytes
        figure = f"ten times the {grown} take {time_ratio:.1f} times the time and {memory_ratio:.1f} times the memory"
        met.append(require(max(time_ratio, memory_ratio) <= 12, f"{figure}; limit 12"))
    return all(met)


def measure_deadline(seed: int) -> bool:
    """100,000 rows of 10 columns, under limits that are far too short for them."""
    table = make_table(100_000, 10, seed)
    met = []
    for limit in (5, 10):
        result = fill("relatrix", table, Task("number", "category"), seed, "--max-seconds", str(limit))
        allowed = 1.2 * limit + 2
        figure = f"--max-seconds {limit} takes {result.cost.seconds:.1f} s; limit {allowed:.0f}"
        quality = f"The error is {result.error:.3f}, and the accuracy {result.accuracy:.3f}"
        met.append(require(result.cost.seconds <= allowed, f"{figure}. {quality}"))
    return all(met)


def compare_busy_with_idle(seed: int) -> bool:
    """One table alone, and then twice as many times at once as there are cores."""
    table = read_table("titanic")
    run_count = 2 * (os.cpu_count() or 1)
    results = [fill("relatrix", table, TASKS["titanic"], seed)]
    with ThreadPoolExecutor(run_count) as pool:
        results += pool.map(lambda _: fill("relatrix", table, TASKS["titanic"], seed), range(run_count))
    scores = {(result.error, result.accuracy) for result in results}
    return require(len(scores) == 1, f"1 run alone and {run_count} at once give {len(scores)} result; limit 1")


def compare_row_with_livez() -> bool:
    """The median time of one new penguin's prediction through the service, with no evidence."""
    penguin = {"species": "Adelie", "island": "Dream", "bill_length_mm": 39.1, "flipper_length_mm": 190}
    met = []
    with service() as http:
        content = (REFERENCE_DATA / "tables" / "penguins.csv").read_bytes()
        ok(http.post("/v1/graphs/zoo/imports", params={"filename": "penguins.csv"}, content=content))
        run_job(http, "/v1/graphs/zoo/train")
        for attribute in TASKS["penguins"].columns:
            body = {"cells": [{"row": {"attributes": penguin}, "attribute": attribute}], "evidence": False}
            assert ok(http.post("/v1/graphs/zoo/predict", json=body))["results"][0]["value"] is not None
            requests = (
                http.build_request("POST", "/v1/graphs/zoo/predict", json=body),
                http.build_request("GET", "/livez"),
            )
            seconds = [[http.send(request).elapsed.total_seconds() for request in requests] for _ in range(300)]
            own, livez = 1000 * np.median(seconds, axis=0)
            figure = f"a row's {attribute} takes {own:.1f} ms, {own / livez:.1f} times /livez"
            met.append(require(own <= 10 * livez, f"{figure}; limit 10"))
    return all(met)


def main() -> None:
    all_parts = [*TASKS, "latest", "growth", "deadline", "busy", "row"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=all_parts, help=f"any of {', '.join(all_parts)}")
    parser.add_argument("--seed", type=int, default=0, help="decides which cells are hidden")
    parser.add_argument("--cache", type=Path, help="a folder that keeps CatBoost's results and times between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(all_parts):
        parser.error(f"there is no part {unknown.pop()}")

    met = []
    if names := [name for name in TASKS if name in arguments.parts]:
        met.append(compare_with_catboost(names, arguments.seed, arguments.cache))
    if "latest" in arguments.parts:
        met.append(compare_latest_with_year_before())
    if "growth" in arguments.parts:
        met.append(measure_growth(arguments.seed))
    if "deadline" in arguments.parts:
        met.append(measure_deadline(arguments.seed))
    if "busy" in arguments.parts:
        met.append(compare_busy_with_idle(arguments.seed))
    if "row" in arguments.parts:
        met.append(compare_row_with_livez())
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
