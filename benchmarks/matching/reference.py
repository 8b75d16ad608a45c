"""Reading the public data."""

import csv
import sqlite3
from contextlib import closing

from tests.support.calls import REFERENCE_DATA

Row = dict[str, str]


def read(path: str) -> list[Row]:
    """The rows of a CSV or TSV file under the folder of reference data."""
    with (REFERENCE_DATA / path).open(encoding="utf-8", newline="") as file:
        if path.endswith(".tsv"):
            return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        return list(csv.DictReader(file))


def read_sqlite(path: str, table: str, limit: int = 6000) -> list[Row]:
    """The first rows of a table in a database under that folder, as text. Its first column is called `id`."""
    with closing(sqlite3.connect(f"file:{REFERENCE_DATA / path}?mode=ro", uri=True)) as connection:
        cursor = connection.execute(f'SELECT * FROM "{table}" LIMIT {limit}')
        names = ["id", *(column[0] for column in cursor.description[1:])]
        return [
            {name: "" if cell is None else str(cell) for name, cell in zip(names, row, strict=True)} for row in cursor
        ]
