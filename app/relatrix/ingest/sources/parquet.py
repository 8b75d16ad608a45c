"""Parquet files."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relatrix.ingest.problems import damage_refused, too_large
from relatrix.ingest.sources.batches import UNUSABLE, Batch, Table, Texts
from relatrix.ingest.sources.upload import Upload


def parquet_table(upload: Upload) -> Table:
    with damage_refused("Parquet file"):
        file = pq.ParquetFile(upload.file, pre_buffer=False)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size + group.num_rows * group.num_columns for group in groups) > upload.max_bytes:
            raise too_large(upload.max_bytes)

    def read() -> Iterator[Batch]:
        rows = size = 0
        with damage_refused("Parquet file"):
            for batch in file.iter_batches(10_000, use_threads=False):
                if (size := size + batch.nbytes) > upload.max_bytes:
                    raise too_large(upload.max_bytes)
                cells, values = map(list, zip(*map(_column, batch.columns), strict=True))
                yield Batch(np.arange(rows + 1, (rows := rows + len(batch)) + 1), cells, values)

    return Table(read, keys=file.schema_arrow.names)


def _column(column: pa.Array) -> tuple[Texts, Texts]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    try:
        texts = column.cast(pa.string())
    except pa.ArrowException:
        texts = pc.if_else(column.is_valid(), f"{UNUSABLE}is of type {column.type}, not text or a number", None)
    if pa.types.is_floating(column.type):  # pandas turns a column of ids with a gap into floats
        column = column.cast(pa.float64())
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**53))
        texts = pc.if_else(whole, column.cast(pa.int64(), safe=False).cast(pa.string()), texts)
        texts = pc.if_else(pc.is_nan(column), None, texts)
    elif pa.types.is_temporal(column.type):
        texts = pc.replace_substring(pc.replace_substring_regex(texts, r" 00:00:00(\.0+)?$|\.0+$", ""), " ", "T")
    is_typed = pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)
    return texts.fill_null(""), texts if is_typed else pa.nulls(len(texts), pa.string())
