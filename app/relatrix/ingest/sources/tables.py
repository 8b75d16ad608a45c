"""The tables in an upload of any tabular format."""

from relatrix.ingest.collector import Collector
from relatrix.ingest.sources.batches import Table
from relatrix.ingest.sources.delimited import delimited_table
from relatrix.ingest.sources.documents import Document
from relatrix.ingest.sources.parquet import parquet_table
from relatrix.ingest.sources.upload import WORKBOOKS, Upload
from relatrix.ingest.sources.workbooks import sheets


def tables(upload: Upload, collector: Collector) -> list[Table]:
    """Every sheet or JSON list, unless `sheet` names one."""
    if upload.format in WORKBOOKS:
        return sheets(upload, collector.options)
    if upload.format in ("json", "jsonl"):
        document = Document(upload)
        return list(map(document.table, document.lists_of_rows(collector.options.sheet))) or [document.table(None)]
    return [parquet_table(upload) if upload.format == "parquet" else delimited_table(upload, collector)]
