"""Filling a Parquet file, whose columns keep their types."""

import datetime
import decimal
from collections import defaultdict
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relatrix.ingest.tables.filling.blanks import Filling


def fill_parquet(source: BinaryIO, fillings: Iterable[Filling], target: BinaryIO) -> None:
    table = pq.read_table(source)
    by_column: dict[int, list[Filling]] = defaultdict(list)
    for filling in fillings:
        by_column[filling.place].append(filling)
    for place, some in by_column.items():
        field = table.field(place)
        plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        # Rows past the column's end are taken from the new values.
        places = np.arange(len(table))
        places[[one.line - 1 for one in some]] = len(table) + np.arange(len(some))
        new = pa.array([_value(one, plain) for one in some], plain)
        column = pa.concat_arrays([*table[place].cast(plain).chunks, new]).take(places)
        column = pc.dictionary_encode(column).cast(field.type) if plain != field.type else column
        table = table.set_column(place, field, column)
    pq.write_table(table, target)


def _value(filling: Filling, kind: pa.DataType) -> object:
    value = filling.value
    if pa.types.is_boolean(kind):
        return value in (True, "true")
    if pa.types.is_integer(kind):
        bits = np.iinfo(str(kind))
        return min(max(round(float(value)) if isinstance(value, float) else int(value), bits.min), bits.max)
    if pa.types.is_floating(kind):
        return float(value)
    if pa.types.is_decimal(kind):
        return round(decimal.Decimal(str(value)), kind.scale)
    if pa.types.is_time(kind):
        return datetime.time.fromisoformat(str(value))
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        moment = datetime.datetime.fromisoformat(str(value))
        return moment.date() if pa.types.is_date(kind) else moment.replace(microsecond=0)
    return filling.text
