"""Filling and checking cells over HTTP with no options, beside default LightGBM. It fails under any target."""

import argparse
import csv
import io
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import lightgbm
import numpy as np

from benchmarks.harness import batch, run_job, service
from tests.support.calls import REFERENCE_DATA, ok

Table = dict[str, np.ndarray]  # of strings, with "" for a blank

TABLES = REFERENCE_DATA / "tables"
# The category, the number, the columns that give them away, and the most seconds from upload to filled sheet.
TASKS = {
    "penguins": ("species", "body_mass_g", (), 20),
    "titanic": ("survived", "age", ("alive", "who", "adult_male"), None),
    "diamonds": ("cut", "price", (), 180),
}
PARTS = (*TASKS, "linked", "swapped", "multiplied")
misses: list[str] = []


def require(met: bool, what: str) -> None:
    print(f"{'Met' if met else 'MISSED'}: {what}", flush=True)
    if not met:
        misses.append(what)


def read(name: str) -> Table:
    with (TABLES / f"{name}.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array(rows, dtype=object).T, strict=True))


def some(column: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    stored = np.flatnonzero(column != "")
    return rng.choice(stored, round(share * len(stored)), replace=False)


def upload_and_train(http: httpx.Client, graph: str, table: Table) -> None:
    text = io.StringIO()
    rows = ((f"r{number}", *row) for number, row in enumerate(zip(*table.values(), strict=True)))
    csv.writer(text).writerows([("id", *table), *rows])
    ok(http.post(f"/v1/graphs/{graph}/imports", params={"filename": "table.csv"}, content=text.getvalue().encode()))
    run_job(http, f"/v1/graphs/{graph}/train")


def predicted(http: httpx.Client, graph: str, entities: list[str], attribute: str) -> list[dict]:
    cells = [{"entity": entity, "attribute": attribute} for entity in entities]
    return batch(http, graph, "predict", "cells", cells, evidence=False)


def peer(table: Table, name: str, rows: np.ndarray, is_category: bool) -> np.ndarray:
    """LightGBM as it comes, on the other columns."""
    columns, categorical = [], []
    for column in (values for other, values in table.items() if other != name):
        try:
            columns.append(np.where(column == "", "nan", column).astype(float))
        except ValueError:
            categorical.append(len(columns))
            columns.append(np.where(column == "", np.nan, np.unique(column, return_inverse=True)[1]))
    matrix, stored, parameters = np.column_stack(columns), table[name] != "", {"verbosity": -1, "num_threads": 1}
    classes, labels = np.unique(table[name][stored], return_inverse=True)
    if not is_category:
        labels = table[name][stored].astype(float)
    elif len(classes) == 2:
        parameters |= {"objective": "binary"}
    else:
        parameters |= {"objective": "multiclass", "num_class": len(classes)}
    data = lightgbm.Dataset(matrix[stored], labels, categorical_feature=categorical)
    found = lightgbm.train(parameters, data).predict(matrix[rows])
    return classes[found.argmax(axis=1) if found.ndim > 1 else (found > 0.5) * 1] if is_category else found


def errors(answers: list[dict], truth: np.ndarray) -> tuple[float, float]:
    """The mean absolute error, and the share that the intervals cover."""
    values, low, high = np.array([(answer["value"], *answer["interval"]) for answer in answers]).T
    return np.abs(values - truth).mean(), np.mean((low <= truth) & (truth <= high))


def fill(http: httpx.Client, name: str, seed: int) -> tuple[float, ...]:
    category, number, giveaways, _ = TASKS[name]
    graph, rng = f"{name}-{seed}", np.random.default_rng(seed)
    table = {column: values for column, values in read(name).items() if column not in giveaways}
    hidden = {column: some(table[column], 0.2, rng) for column in (category, number)}
    truth = {column: table[column][rows] for column, rows in hidden.items()}
    for column, rows in hidden.items():
        table[column][rows] = ""
    start = time.perf_counter()
    upload_and_train(http, graph, table)
    http.get(f"/v1/graphs/{graph}/export", params={"layout": "table", "fill": True}).raise_for_status()
    seconds = time.perf_counter() - start
    classes, numbers = (predicted(http, graph, [f"r{row}" for row in hidden[one]], one) for one in (category, number))
    accuracy = np.mean([str(answer["value"]) for answer in classes] == truth[category])
    peer_accuracy = np.mean(peer(table, category, hidden[category], True) == truth[category])
    error, coverage = errors(numbers, truth[number].astype(float))
    peer_error = np.abs(peer(table, number, hidden[number], False) - truth[number].astype(float)).mean()
    return accuracy, peer_accuracy, error, peer_error, coverage, seconds


def compare(http: httpx.Client, names: list[str], seeds: int) -> None:
    print("| Table | Seeds | Accuracy | LightGBM's | Absolute error | LightGBM's | Coverage | Seconds |")
    print("|---" * 8 + "|")
    means = {}
    for name in names:
        runs = [fill(http, name, seed) for seed in range(1 if name == "diamonds" else seeds)]
        means[name] = np.mean(runs, axis=0)
        figures = "{:.3f} | {:.3f} | {:.4g} | {:.4g} | {:.0%} | {:.0f}".format(*means[name])
        print(f"| {name} | {len(runs)} | {figures} |", flush=True)
    accuracy, peer_accuracy, error, peer_error, coverage, _ = np.array(list(means.values())).T
    gain, saving = np.mean(accuracy - peer_accuracy), 1 - np.mean(error / peer_error)
    require(gain >= 0.01, f"{100 * gain:.1f} points more accurate than LightGBM, for a target of 1")
    require(saving >= 0.03, f"{saving:.1%} less absolute error, for a target of 3%")
    require(((coverage >= 0.74) & (coverage <= 0.88)).all(), "each table's intervals cover 74 to 88%")
    for name in names:
        if limit := TASKS[name][3]:
            require(means[name][-1] <= limit, f"{name} filled in {means[name][-1]:.0f} s, for a limit of {limit}")


def linked(http: httpx.Client) -> None:
    """An invoice's total is in its lines, which are another table."""
    with TemporaryDirectory() as folder:
        file = Path(shutil.copyfile(TABLES / "chinook.sqlite", Path(folder) / "chinook.sqlite"))
        with closing(sqlite3.connect(file)) as database, database:
            cursor = database.execute("SELECT *, julianday(InvoiceDate) AS Day FROM Invoice")
            cells = np.array([["" if cell is None else str(cell) for cell in row] for row in cursor], dtype=object)
            table = dict(zip((column[0] for column in cursor.description), cells.T, strict=True))
            rows = some(table["Total"], 0.2, np.random.default_rng(0))
            # The column is NOT NULL, and an empty text is a blank too.
            database.executemany("UPDATE Invoice SET Total = '' WHERE InvoiceId = ?", zip(table["InvoiceId"][rows]))
        ok(http.post("/v1/graphs/chinook/imports", params={"filename": file.name}, content=file.read_bytes()))
    run_job(http, "/v1/graphs/chinook/train")
    truth, keys = table["Total"][rows].astype(float), table.pop("InvoiceId")[rows]
    table["Total"][rows] = ""
    error, _ = errors(predicted(http, "chinook", [f"Invoice/{key}" for key in keys], "Invoice.Total"), truth)
    own = np.abs(peer(table, "Total", rows, False) - truth).mean()
    require(error < own / 3, f"an invoice's total is off by {error:.2f}, and by {own:.2f} from its own table")


def found_share(http: httpx.Client, graph: str, table: Table, planted: set[tuple[str, str]]) -> float:
    upload_and_train(http, graph, table)
    job = run_job(http, f"/v1/graphs/{graph}/discover", {"kind": "suspect_cells", "limit": len(planted)})
    return len(planted & {(item["entity"], item["attribute"]) for item in job["result"]["items"]}) / len(planted)


def swapped(http: httpx.Client, seeds: int) -> None:
    shares = []
    for seed in range(seeds):
        table, rng = read("penguins"), np.random.default_rng(seed)
        species, rows = np.unique(table["species"]), some(table["species"], 0.01, rng)
        table["species"][rows] = [rng.choice(species[species != one]) for one in table["species"][rows]]
        shares.append(found_share(http, f"swapped-{seed}", table, {(f"r{row}", "species") for row in rows}))
    require(np.mean(shares) >= 0.8, f"{np.mean(shares):.0%} of the swapped species come first, for a target of 80%")


def multiplied(http: httpx.Client) -> None:
    table, rng, planted = read("diamonds"), np.random.default_rng(0), set()
    for name in ("carat", "depth", "table", "price", "x", "y", "z"):
        rows = some(table[name], 0.01, rng)
        table[name][rows] = [f"{10 * float(value):g}" for value in table[name][rows]]
        planted |= {(f"r{row}", name) for row in rows}
    share = found_share(http, "multiplied", table, planted)
    require(share >= 0.8, f"{share:.1%} of the multiplied numbers come first, for a target of 80%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seeds", type=int, default=10, help="for the small tables, where one seed is mostly luck")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with service() as http:
        if names := [name for name in TASKS if name in arguments.parts]:
            compare(http, names, arguments.seeds)
        if "linked" in arguments.parts:
            linked(http)
        if "swapped" in arguments.parts:
            swapped(http, arguments.seeds)
        if "multiplied" in arguments.parts:
            multiplied(http)
    sys.exit(f"Targets missed: {len(misses)}" if misses else 0)


if __name__ == "__main__":
    main()
