"""The Python functions, from end to end."""

import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import relatrix
from relatrix.client import RelatrixError
from tests.api.test_duplicates import SHOPS

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
NET = np.random.default_rng(0).integers(10, 500, 40).tolist()
TAX = np.random.default_rng(1).integers(1, 60, 40).tolist()
TOTALS = [net + tax for net, tax in zip(NET, TAX, strict=True)]
ORDERS = {"net": NET, "tax": TAX, "total": [*TOTALS[:5], None, *TOTALS[6:]]}
TWICE = {"name": [shop[0] for shop in (*SHOPS, SHOPS[2])], "street": [shop[1] for shop in (*SHOPS, SHOPS[2])]}


@pytest.fixture
def orders(tmp_path):
    pl.DataFrame(ORDERS).write_csv(path := tmp_path / "orders.csv")
    return path


@pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)
def test_results_are_of_the_callers_library(make):
    frame = make(ORDERS)
    filled = relatrix.fill(frame)
    assert pa.table(filled.table)["total"].to_pylist() == TOTALS
    (change,) = pa.table(filled.changes).to_pylist()
    assert (change["row"], change["column"], change["new"]) == (5, "total", str(TOTALS[5]))
    assert (change["probability"] > 0.9, "net + tax" in change["reason"], filled.report.filled) == (True, True, 1)

    found = relatrix.dedupe(make(TWICE))
    assert pa.table(found.table)["cluster"].to_pylist() == [*range(1, len(SHOPS) + 1), 3]
    assert len(found.merged) == len(SHOPS)
    assert {type(table) for table in (filled.table, filled.changes, found.table, found.merged)} == {type(frame)}


def test_a_pandas_index_names_the_changed_rows():
    frame = pd.DataFrame(ORDERS, index=range(1000, 960, -1))
    assert relatrix.fill(frame).changes.index.tolist() == [995]


def test_lists_and_bytes_are_no_blanks(tmp_path):
    table = pa.table(ORDERS | {"tags": [[1]] * 40, "picture": [b"\xff"] * 40})
    pl.from_arrow(table).write_parquet(path := tmp_path / "a.parquet")
    for source in (table, path):
        assert [column.name for column in relatrix.fill(source, all=True).report.columns] == ["total"]


def test_a_copy_that_cannot_mark_its_cells_has_its_changes_beside_it(orders, tmp_path):
    result = relatrix.fill(orders)
    assert list(result.save(tmp_path / "a.xlsx")) == ["table"]
    for _ in range(2):
        assert result.save(tmp_path / "a.parquet")["changes"] == tmp_path / "a-changes.csv"
    assert pd.read_csv(tmp_path / "a-changes.csv")[["line", "column"]].to_numpy().tolist() == [[7, "total"]]

    (tmp_path / "b-changes.csv").write_text("our own log")
    with pytest.raises(RelatrixError, match="another file"):
        result.save(tmp_path / "b.csv")
    assert ((tmp_path / "b-changes.csv").read_text(), (tmp_path / "b.csv").exists()) == ("our own log", False)


def test_mistakes_name_their_cause(orders):
    with pytest.raises(RelatrixError, match="no column 'totl'"):
        relatrix.fill(orders, only="totl")
    with pytest.raises(RelatrixError, match="min_probability"):
        relatrix.dedupe(orders, min_probability=2)
    with pytest.raises(TypeError, match="shet"):
        relatrix.fill(orders, shet="a")
    with pytest.raises(TypeError, match="got a dict"):
        relatrix.fill(ORDERS)


WATCHED = """
import json, sys

events = set()
watched = ("socket.", "sqlite3.", "subprocess.", "os.fork", "os.posix_spawn", "tempfile.mk")
sys.addaudithook(lambda event, arguments: event.startswith(watched) and events.add(event))
from relatrix.cli import build_app

for job, *files in (("fill", "a.csv"), ("dedupe", "a.csv"), ("match", "a.csv", "a.csv")):
    build_app(job)([job, *files, "-o", f"{job}.xlsx"], standalone_mode=False)
loaded = {"torch", "sqlalchemy", "fastapi", "httpx", "openpyxl"}.intersection(sys.modules)
print(json.dumps([*events, *loaded]))
"""


def test_a_command_needs_no_database_socket_process_or_torch(tmp_path):
    noisy = [None if row % 9 == 0 else 2 * net + row % 7 for row, net in enumerate(NET)]
    pl.DataFrame(ORDERS | {"weight": noisy}).write_csv(tmp_path / "a.csv")
    run = subprocess.run([sys.executable, "-c", WATCHED], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Filled 6 cells" in run.stdout
    assert json.loads(run.stdout.splitlines()[-1]) == []


ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
SIGNALLED = """
import os, resource, signal, sys
from pathlib import Path
from relatrix.file_jobs.saving import save_files

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for inherited in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):  # a background job starts with them ignored
    signal.signal(inherited, signal.SIG_DFL)
number, event, count = sys.argv[1:]
seen = []

def signal_at_event(name, arguments):
    seen.append(name)
    if name == event and seen.count(event) == int(count):
        os.kill(os.getpid(), int(number))

sys.addaudithook(signal_at_event)
save_files({Path("changes.csv"): b"new", Path("copy.csv"): b"new"})
"""


@pytest.mark.parametrize(
    ("number", "event", "count", "left"),
    [
        (signal.SIGKILL, "open", 3, {"copy.csv": "old"}),
        *((number, "os.rename", 1, {"copy.csv": "new", "changes.csv": "new"}) for number in ENDING_SIGNALS),
    ],
)
def test_no_signal_leaves_a_part_of_a_file(tmp_path, number, event, count, left):
    (tmp_path / "copy.csv").write_text("old")
    arguments = [sys.executable, "-c", SIGNALLED, str(int(number)), event, str(count)]
    assert subprocess.run(arguments, cwd=tmp_path, capture_output=True).returncode == -number
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == left
