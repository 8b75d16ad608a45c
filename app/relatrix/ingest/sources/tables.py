"""The tables in an upload of any tabular format."""

from relatrix.ingest.collector import Collector
from relatrix.ingest.sources.batches import Table
from relatrix.ingest.sources.delimited import delimited_table
from relatrix.ingest.sources.upload import WORKBOOKS, Upload


def tables(upload: Upload, collector: Collector) -> list[Table]:
    """Every sheet or JSON list, unless `sheet` names one. Each format's library is loaded only when it is needed."""
    if upload.format in WORKBOOKS:
        from relatrix.ingest.sources.workbooks import sheets

        return sheets(upload, collector.options)
    if upload.format in ("json", "jsonl"):
        from relatrix.ingest.sources.documents import Document

        document = Document(upload)
        paths = document.lists_of_rows(collector.options.sheet)
        return [document.table(path) for path in paths] or [document.table(None)]
    if upload.format == "parquet":
        from relatrix.ingest.sources.parquet import parquet_table

        return [parquet_table(upload)]
    return [delimited_table(upload, collector)]
