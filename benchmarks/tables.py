"""A wide CSV import beside the database driver's own bulk insert, and the server's memory as the file grows.

    python -m benchmarks.tables [--rows 1000000] [--memory-rows 300000] [--database sqlite]

The table has 10 columns: an id, a name, four numbers, three categories and a date. The driver gets the same rows
already typed and in memory, and a table whose primary key is the id. The import is timed from the first byte of the
upload to the reply. So is a second import of the table with 100 rows changed, which must take no longer than the
first. Exits with 1 if a ratio is over its limit.
"""

import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.csv

from benchmarks import imports
from tests.support.calls import ok
from tests.support.processes import postgresql_database

CHANGED_ROWS = 100
TABLE = """CREATE TABLE wide (id text PRIMARY KEY, name text, age integer, visits integer, price double precision,
           weight double precision, city text, plan text, status text, joined text)"""


def table(rows: int) -> pa.Table:
    random = np.random.default_rng(0)

    def texts(stem: str, numbers: np.ndarray) -> list[str]:
        return [f"{stem}{number}" for number in numbers.tolist()]

    return pa.table(
        {
            "id": texts("C", random.permutation(rows)),
            "name": texts("Customer ", random.integers(rows, size=rows)),
            "age": pa.array(random.integers(18, 90, rows), mask=random.random(rows) < 0.1),
            "visits": random.poisson(7, rows),
            "price": random.lognormal(4, 1, rows).round(2),
            "weight": random.normal(70, 12, rows).round(1),
            "city": texts("City ", random.integers(500, size=rows)),
            "plan": texts("plan ", random.integers(5, size=rows)),
            "status": texts("status ", random.integers(3, size=rows)),
            "joined": (np.datetime64("2015-01-01") + random.integers(3_650, size=rows)).astype(str),
        }
    )


def write_csv(path: Path, rows: pa.Table) -> Path:
    pyarrow.csv.write_csv(rows, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def sqlite_seconds(rows: list[tuple[object, ...]], path: Path) -> float:
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA journal_mode=WAL; PRAGMA cache_size=-131072; {TABLE}")
        start = time.perf_counter()
        connection.executemany(f"INSERT INTO wide VALUES ({', '.join('?' * 10)})", rows)
        connection.commit()
        return time.perf_counter() - start


def postgresql_seconds(rows: list[tuple[object, ...]]) -> float:
    with postgresql_database() as url, psycopg.connect(url) as connection:
        connection.execute(TABLE)
        start = time.perf_counter()
        with connection.cursor().copy("COPY wide FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        connection.commit()
        return time.perf_counter() - start


def within_time(databases: list[str], count: int, folder: Path) -> bool:
    rows = table(count)
    path = write_csv(folder / "timed.csv", rows)
    typed = list(zip(*(column.to_pylist() for column in rows.columns), strict=True))
    drivers = {
        "sqlite": lambda: sqlite_seconds(typed, folder / "raw.db"),
        "postgresql": lambda: postgresql_seconds(typed),
    }
    beside_drivers = imports.beside_drivers(databases, drivers, path, count)
    later = write_csv(folder / "later.csv", with_changed_rows(rows))
    ratios = [second_import_ratio(database, path, later, count) for database in databases]
    return beside_drivers and max(ratios) <= 1


def with_changed_rows(rows: pa.Table) -> pa.Table:
    visits = rows["visits"].to_numpy().copy()
    visits[np.random.default_rng(1).choice(len(rows), CHANGED_ROWS, replace=False)] += 1
    return rows.set_column(rows.column_names.index("visits"), "visits", pa.array(visits))


def second_import_ratio(database: str, path: Path, later: Path, count: int) -> float:
    with imports.fresh_server(database) as started, later.open("rb") as file:
        first = imports.upload(started, path, count)
        start = time.perf_counter()
        reply = ok(started.http.post("/v1/graphs/large/imports", params={"filename": later.name}, content=file))
        second = time.perf_counter() - start
    assert (reply["changes"]["changed"], reply["changes"]["added"]) == (CHANGED_ROWS, 0), reply["changes"]
    print(f"{database}: again with {CHANGED_ROWS} changed in {second:.1f} s: {second / first:.2f} times the first")
    return second / first


def within_memory(databases: list[str], count: int, folder: Path) -> bool:
    files = {rows: write_csv(folder / f"{rows}.csv", table(rows)) for rows in (count, imports.GROWTH * count)}
    return imports.as_files_grow(databases, files)


if __name__ == "__main__":
    sys.exit(imports.main(__doc__, within_time, within_memory))
