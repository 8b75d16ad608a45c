"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from relatrix.ingest.problems import damage_refused, shown, too_large, unreadable
from relatrix.ingest.sources.arrow_cells import BATCH_ROWS, simplify, to_batch
from relatrix.ingest.sources.batches import Batch, Table
from relatrix.ingest.sources.upload import Upload


def parquet_table(upload: Upload) -> Table:
    """The file's one table. Its rows are numbered from 1."""
    with damage_refused("Parquet file"):
        try:
            file = pq.ParquetFile(upload.file, pre_buffer=False, arrow_extensions_enabled=True)
        except pa.ArrowNotImplementedError as error:  # as for Polars' Int128
            cause = f"the Parquet file has a type of column that cannot be read ({shown(str(error))})"
            raise unreadable(f"{cause}. Save that column as text.", code="unsupported_format") from None
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size + group.num_rows * group.num_columns for group in groups) > upload.max_bytes:
            raise too_large(upload.max_bytes)

    def read() -> Iterator[Batch]:
        next_line = 1
        unpacked_bytes = 0
        with damage_refused("Parquet file"):
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                unpacked_bytes += batch.nbytes
                if unpacked_bytes > upload.max_bytes:
                    raise too_large(upload.max_bytes)
                fields = zip(batch.columns, file.schema_arrow, strict=True)
                yield to_batch([simplify(column, field.metadata) for column, field in fields], next_line)
                next_line += len(batch)

    return Table(read, keys=file.schema_arrow.names)
