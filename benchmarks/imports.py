"""A large CSV import beside the database driver's own bulk insert, and the server's memory as the file grows.

    python -m benchmarks.imports [--rows 1000000] [--memory-rows 300000] [--database sqlite]

The driver gets the same triples already numbered and in memory, and a table with the same primary key. The import is
timed from the first byte of the upload to the reply. Exits with 1 if a ratio is over its limit.
"""

import argparse
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psycopg

from benchmarks.harness import server
from tests.support.calls import ok
from tests.support.processes import Server, postgresql_database

Check = Callable[[list[str], int, Path], bool]

TIME_LIMIT = 3.0
MEMORY_LIMIT = 2.0
GROWTH = 10
ENTITIES = 100_000
RELATIONS = 50
DATABASES = ["sqlite", "postgresql"]
TABLE = "CREATE TABLE facts (s integer, r integer, o integer, PRIMARY KEY (s, r, o))"


def triples(rows: int, entities: int) -> np.ndarray:
    """(rows, 3) distinct triples in random order."""
    shape = (entities, RELATIONS, entities)
    codes = np.random.default_rng(0).choice(np.prod(shape), rows, replace=False)
    return np.column_stack(np.unravel_index(codes, shape))


def write_csv(path: Path, rows: np.ndarray) -> Path:
    with path.open("w") as file:
        file.write("subject,relation,object\n")
        for part in np.array_split(rows, 100):
            file.writelines(f"entity{s},relation{r},entity{o}\n" for s, r, o in part.tolist())
    return path


def sqlite_seconds(rows: list[tuple[int, ...]], path: Path) -> float:
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA journal_mode=WAL; PRAGMA cache_size=-131072; {TABLE} WITHOUT ROWID")
        start = time.perf_counter()
        connection.executemany("INSERT OR IGNORE INTO facts VALUES (?, ?, ?)", rows)
        connection.commit()
        return time.perf_counter() - start


def postgresql_seconds(rows: list[tuple[int, ...]]) -> float:
    with postgresql_database() as url, psycopg.connect(url) as connection:
        connection.execute(TABLE)
        start = time.perf_counter()
        connection.execute("CREATE TEMPORARY TABLE incoming (LIKE facts)")
        with connection.cursor().copy("COPY incoming FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        connection.execute("INSERT INTO facts SELECT * FROM incoming ORDER BY s, r, o ON CONFLICT DO NOTHING")
        connection.commit()
        return time.perf_counter() - start


@contextmanager
def fresh_server(database: str) -> Iterator[Server]:
    own_database = postgresql_database() if database == "postgresql" else nullcontext()
    with own_database as url, server("--no-worker", database_url=url) as started:
        yield started


def upload(started: Server, path: Path, rows: int) -> float:
    with path.open("rb") as file:
        start = time.perf_counter()
        reply = ok(started.http.post("/v1/graphs/large/imports", params={"filename": path.name}, content=file))
    assert rows in (reply["added"], reply["entities"]), reply
    return time.perf_counter() - start


def peak_megabytes(database: str, path: Path, rows: int) -> float:
    """Of a fresh server's processes, sampled while it imports."""
    with fresh_server(database) as started, ThreadPoolExecutor(1) as pool:
        processes, peak = started.family(), 0
        uploading = pool.submit(upload, started, path, rows)
        while not uploading.done():
            peak = max(peak, sum(process.memory_info().rss for process in processes))
            wait([uploading], timeout=0.01)
        uploading.result()
    return peak / 1e6


def within_time(databases: list[str], count: int, folder: Path) -> bool:
    rows = triples(count, ENTITIES)
    path = write_csv(folder / "timed.csv", rows)
    numbered = list(zip(*rows.T.tolist(), strict=True))
    drivers = {
        "sqlite": lambda: sqlite_seconds(numbered, folder / "raw.db"),
        "postgresql": lambda: postgresql_seconds(numbered),
    }
    return beside_drivers(databases, drivers, path, count)


def beside_drivers(databases: list[str], drivers: dict[str, Callable[[], float]], path: Path, count: int) -> bool:
    ratios = []
    for database in databases:
        raw = drivers[database]()
        with fresh_server(database) as started:
            ours = upload(started, path, count)
        ratios.append(ours / raw)
        print(f"{database}: {count:,} rows in {ours:.1f} s, the driver {raw:.1f} s: {ours / raw:.2f} times", flush=True)
    return max(ratios) <= TIME_LIMIT


def within_memory(databases: list[str], count: int, folder: Path) -> bool:
    # So few entities that the smaller file already names them all.
    files = {
        rows: write_csv(folder / f"{rows}.csv", triples(rows, max(count // 10, 100)))
        for rows in (count, GROWTH * count)
    }
    return as_files_grow(databases, files)


def as_files_grow(databases: list[str], files: dict[int, Path]) -> bool:
    ratios, count = [], min(files)
    for database in databases:
        small, large = (peak_megabytes(database, path, rows) for rows, path in files.items())
        ratios.append(large / small)
        print(
            f"{database}: peak {small:.0f} MB at {count:,} rows, {large:.0f} MB at {GROWTH * count:,}: "
            f"{large / small:.2f} times",
            flush=True,
        )
    return max(ratios) <= MEMORY_LIMIT


def main(description: str | None, within_time: Check, within_memory: Check) -> int:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows of the timed import")
    parser.add_argument("--memory-rows", type=int, default=300_000, help="rows of the smaller file for memory")
    parser.add_argument("--database", choices=DATABASES, help="default: both")
    arguments = parser.parse_args()
    databases = [arguments.database] if arguments.database else DATABASES
    with TemporaryDirectory() as folder:
        fast = within_time(databases, arguments.rows, Path(folder))
        small = within_memory(databases, arguments.memory_rows, Path(folder))
    print(f"Time: {'within' if fast else 'OVER'} {TIME_LIMIT:g} times the driver's.")
    print(f"Memory: {'within' if small else 'OVER'} {MEMORY_LIMIT:g} times for {GROWTH} times the rows.")
    return 0 if fast and small else 1


if __name__ == "__main__":
    sys.exit(main(__doc__, within_time, within_memory))
