"""Importing and exporting files."""

from typing import Literal

from pydantic import Field

from relatrix.schemas.common import Notice, Parameters, Reply
from relatrix.schemas.facts import Fact, Written
from relatrix.schemas.names import Name

ExportFormat = Literal["csv", "tsv", "jsonl", "nt"]


class ExportOptions(Parameters):
    format: ExportFormat = "csv"


class ImportOptions(Parameters):
    filename: str | None = Field(None, description="Its ending says the format, unless `format` does.")
    format: str | None = Field(None, description="csv, tsv, sif, json, jsonl, xlsx, nt, ttl, rdfxml or jsonld.")
    columns: str | None = Field(None, description="S,R,O: the subject, relation and object columns.")
    relation: Name | None = Field(None, description="The relation, for a file with none.")
    header: bool | None = Field(None, description="Whether the table has a header row.")
    sheet: str | None = None
    encoding: str | None = None
    literals: Literal["skip", "keep"] = "skip"
    on_error: Literal["fail", "skip"] = "fail"
    dry_run: bool = Field(False, description="Read the file and count, but store nothing.")


class Reading(Reply):
    """How a file was read."""

    format: str
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    sheet: str | None = None
    columns: dict[str, str] | None = Field(None, description="Which column gave the subject, relation, object, holds.")
    skipped: int = 0
    warnings: list[Notice] = []
    preview: list[Fact] = Field([], description="The first facts in the file.")


class Imported(Reading, Written):
    dry_run: bool
