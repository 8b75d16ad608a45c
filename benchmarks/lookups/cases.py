"""Lists with rows to look up in them. A row is a dict of texts, whose `label` is what it is called."""

import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from benchmarks.matching import cases
from benchmarks.matching.reference import Row, read
from relatrix_models.matching.lookup import LABEL, Cells, StoredList

TRAINED_MASTERS = cases.MASTERS[::2]
HELD_OUT_MASTERS = cases.MASTERS[1::2]
HELD_OUT_RECORDS = ("dblp-acm", "childcare", "people")
TAKEN_OUT = 0.2
NONE = -1

_NAME_COLUMNS = ("name", "title", "Name", "Site name", "beer_name")
_GIVEN_NAME_COLUMNS = ("first_name", "given_name")


@dataclass(frozen=True)
class LookUps:
    stored: list[Row]
    asked: list[Row]
    answers: list[int]  # for each asked row, the position of its stored one, or NONE

    def prepare(self) -> tuple[StoredList, Cells]:
        """The stored rows as a list, and the cells of the asked ones."""
        fields = {"label": LABEL}
        both = []
        for rows in (self.stored, self.asked):
            cells = [
                (number, fields.setdefault(name, len(fields)), text)
                for number, row in enumerate(rows)
                for name, text in row.items()
            ]
            numbers, field_numbers, texts = zip(*cells, strict=True)
            both.append(Cells.read(np.array(numbers), np.array(field_numbers), pa.array(texts), pa.array(texts)))
        return StoredList().updated(np.arange(len(self.stored)), both[0]), both[1]


def of_master(name: str, seed: int = 0) -> LookUps:
    """One of AutoFJ's sets, with a fifth of its master's rows taken out at random."""
    master = read(f"lookups/{name}/master.csv")
    asked = read(f"lookups/{name}/asked.csv")
    kept = random.Random(seed).sample(master, round((1 - TAKEN_OUT) * len(master)))
    positions = {row["id"]: position for position, row in enumerate(kept)}
    answers = [positions.get(row["answer"], NONE) for row in asked]
    return LookUps([{"label": row["title"]} for row in kept], [{"label": row["title"]} for row in asked], answers)


def of_case(case: cases.Case, rng: random.Random, as_row: Callable[[Row], Row] | None = None) -> LookUps:
    """The list has the first row of four things in five, from the last table. The other rows are asked for."""
    rows = [(as_row or labelled)(row) for table in case.tables[::-1] for row in table]
    things: Sequence[Hashable] = [thing for of_table in case.things[::-1] for thing in of_table]
    first_rows = {thing: row for row, thing in reversed(list(enumerate(case.things[-1])))}
    listed = [row for row in first_rows.values() if rng.random() >= TAKEN_OUT]
    positions = {things[row]: position for position, row in enumerate(listed)}
    asked = sorted(set(range(len(rows))) - set(listed if len(case.tables) == 1 else range(len(case.tables[-1]))))
    answers = [positions.get(things[row], NONE) for row in asked]
    return LookUps([rows[row] for row in listed], [rows[row] for row in asked], answers)


def labelled(row: Row) -> Row:
    """With its name, or its given name and surname, as its label, and with no id and no blank."""
    columns = [name for name in _NAME_COLUMNS if name in row][:1]
    if not columns and "surname" in row:
        columns = [name for name in (*_GIVEN_NAME_COLUMNS, "surname") if name in row]
    others = unlabelled({name: text for name, text in row.items() if name not in columns})
    return unlabelled({"label": " ".join(row[name] for name in columns)}) | others


def unlabelled(row: Row) -> Row:
    cells = {name: text.strip().removesuffix(".0") for name, text in row.items() if name not in ("id", "rownames")}
    return {name: text for name, text in cells.items() if text}
