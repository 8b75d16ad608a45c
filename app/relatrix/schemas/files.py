"""Importing and exporting files."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Notice, Parameters, Problem, Reply, Sample
from relatrix.schemas.entities import AttributeKind, Value
from relatrix.schemas.facts import Fact, Stored
from relatrix.schemas.names import Name
from relatrix.schemas.rows import HasRows, Table

ExportFormat = Literal["csv", "tsv", "jsonl", "nt", "xlsx", "parquet"]
Layout = Literal["edges", "table"]
Mode = Literal["update", "replace", "append"]
ChangeKind = Literal["added", "changed", "removed", "absent", "cleared"]
ColumnRole = Literal["key", "label", "type", "link", "attribute", "ignored"]
# The options that only a table has, so that giving one says the layout.
TABLE_OPTIONS = ("key", "label", "type", "links", "kinds", "ignore", "prefix", "decimal", "dates")


class ExportOptions(Parameters):
    format: ExportFormat = "csv"
    layout: Layout = Field(default="edges", description="Whether a row is a fact or an entity.")
    entities: bool = Field(default=False, description="In jsonl, put entities and declared kinds before the facts.")
    type: Name | None = Field(default=None, description="In a table, only the entities of this type.")
    fill: bool = Field(default=False, description="In a table, predict the blank cells.")
    confidence: bool = Field(default=False, description="With `fill`, add columns of probabilities and intervals.")
    as_imported: bool = Field(default=False, description="With `type`, the table's own headings, order and spellings.")

    @model_validator(mode="after")
    def _fits_layout(self) -> Self:
        if self.layout == "table" and self.format == "nt":
            raise ValueError("a table cannot be written as nt; choose csv, tsv, jsonl, xlsx or parquet")
        if self.layout == "edges" and (self.type or self.fill or self.format in ("xlsx", "parquet")):
            raise ValueError("type, fill, xlsx and parquet are for one row an entity; pass layout=table")
        if self.entities and (self.format, self.layout) != ("jsonl", "edges"):
            raise ValueError("only JSON Lines holds both entities and facts; pass format=jsonl, and no layout")
        if self.as_imported and not self.type:
            raise ValueError("as_imported is for one table; pass layout=table and its type")
        if self.confidence and not self.fill:
            raise ValueError("only filled cells have a confidence; pass fill=true")
        return self


class ImportOptions(Parameters):
    filename: str | None = Field(default=None, description="Its ending says the format, unless `format` does.")
    format: str | None = Field(
        default=None,
        description="csv, tsv, sif, json, jsonl, xlsx, xls, ods, parquet, graphml, gml, obo, nt, ttl, rdfxml, jsonld.",
    )
    columns: str | None = Field(
        default=None,
        description="S,R,O: the subject, relation and object columns, by name or by number from 1. Or S,O.",
    )
    relation: Name | None = Field(default=None, description="The relation, for a file with none.")
    holds: str | None = Field(default=None, description="The column that marks rows true or false, or `none`.")
    header: bool | None = Field(default=None, description="Whether the table has a header row.")
    skip_lines: int = Field(default=0, ge=0, le=limits.LARGEST_INTEGER, description="Lines to leave out above a table.")
    delimiter: str | None = Field(default=None, description="One character, or comma, semicolon, tab, pipe or space.")
    quotes: Literal["strip", "keep"] | None = Field(
        default=None, description='Whether " wraps a cell or belongs to a name.'
    )
    comments: bool | None = Field(
        default=None, description="Whether every row that starts with # is a comment, or none is."
    )
    comment: str | None = Field(default=None, max_length=3, description="What starts a comment line, such as !.")
    prefixes: str | None = Field(default=None, description="A,B: text to go before each subject and each object.")
    missing: str | None = Field(default=None, description="A,B: cell texts that mean no value, such as NULL.")
    split: str | None = Field(default=None, max_length=3, description="What separates the items of a list in a cell.")
    unwrap: bool = Field(default=False, description="Take 'apostrophes', <brackets> and RDF's quotes off names.")
    both_ways: bool = Field(default=False, description="Also store each fact reversed.")
    sheet: str | None = Field(
        default=None, description="A workbook's sheet, by name or by number from 1; or a list in JSON."
    )
    encoding: str | None = Field(default=None, description="Such as utf-8, windows-1250 or shift_jis.")
    base: str | None = Field(default=None, description="The IRI that an RDF file's relative IRIs start from.")
    literals: Literal["skip", "keep"] = Field(default="skip", description="Whether an RDF literal becomes a name.")
    attributes: bool = Field(default=True, description="Store the labels and attributes of a graph file's nodes.")
    restrictions: Literal["keep", "flatten"] = Field(
        default="keep", description="Whether 'a subclass of: partOf some Wheel' in OWL becomes one fact about partOf."
    )
    layout: Layout | None = Field(default=None, description="Whether a row is a fact or an entity.")
    key: str | None = Field(default=None, description="The column that names each entity, or `none` to number them.")
    label: str | None = Field(default=None, description="The column to show each entity by, or `none`.")
    type: Name | None = Field(default=None, description="The entities' type. By default, the file's or sheet's name.")
    links: str | None = Field(
        default=None, description="A,B: columns whose cells name other entities. A:TEXT puts TEXT before each."
    )
    kinds: str | None = Field(default=None, description="A:category,B:text. The other kinds are number and date.")
    ignore: str | None = Field(default=None, description="A,B: columns of a table to leave out.")
    prefix: str | None = Field(default=None, max_length=200, description="Text to go before each key.")
    decimal: Literal["point", "comma"] | None = Field(default=None, description="The decimal mark, as in 1.234.")
    dates: Literal["day_first", "month_first"] | None = Field(default=None, description="How to read 01/02/2024.")
    mode: Mode | None = Field(
        default=None,
        description="What becomes of a stored table's rows. By default `update`, or for a database `replace`.",
    )
    on_error: Literal["fail", "skip", "keep"] | None = Field(
        default=None,
        description="What a bad row does to the import. By default it fails, but a table keeps a stray text as typed.",
    )
    dry_run: bool = Field(default=False, description="Read the file and count, but store nothing.")
    background: bool = Field(default=False, description="Answer 202 with a job, whose result is the usual reply.")


class BadRow(Reply):
    line: int
    detail: str


class BadRows(Problem):
    bad_rows: list[BadRow] = Field(description="The first 100.")


class Stray(Reply):
    """A text among numbers or dates, which was stored as typed."""

    line: int
    column: str
    text: str


class Change(Reply):
    change: ChangeKind
    type: str
    name: str
    column: str | None = Field(default=None, description="Of a cell that was changed or cleared.")
    before: Value | None = None
    after: Value | None = None


class Changes(Reply):
    """What an import did to stored tables, or in a dry run would do."""

    added: int = Field(default=0, description="Rows.")
    changed: int = Field(default=0, description="Rows.")
    removed: int = Field(default=0, description="Rows.")
    absent: int = Field(default=0, description="Rows that stay stored, though the file lacks them.")
    cleared: int = Field(default=0, description="Cells.")
    examples: list[Change] = Field(default=[], description="Up to five of each kind, for each table.")

    def __add__(self, other: "Changes") -> "Changes":
        return Changes(**{name: value + getattr(other, name) for name, value in self})


class TableColumn(Reply):
    name: str
    role: ColumnRole
    kind: AttributeKind | None = Field(default=None, description="Of an attribute that has a value.")


class TableReading(Reply):
    """How a table's rows became entities."""

    key: str | None = Field(description="Null where the rows were numbered.")
    label: str | None
    type: str | None = Field(description="Null where a column gives each row's.")
    columns: list[TableColumn]
    prefix: str | None = None
    sheet: str | None = None
    entities: int
    remembered: bool = Field(default=False, description="Whether it was taken for a table that the graph has.")
    changes: Changes | None = None


class Reading(Reply):
    """How a file was read."""

    format: str
    gzip: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    sheet: str | None = None
    columns: dict[str, str] | None = Field(
        default=None, description="Which column gave the subject, relation, object, holds."
    )
    available_columns: list[str] | None = Field(default=None, description="Every column, as `columns` would name it.")
    ignored_columns: list[str] = Field(default=[], description="The columns that nothing was read from.")
    layout: Layout = "edges"
    entities: int = Field(default=0, description="How many the file describes.")
    table: TableReading | None = Field(default=None, description="The first of `tables`.")
    tables: list[TableReading] = Field(default=[], description="One for each sheet, or each table of a database.")
    skipped: int = Field(default=0, description="Rows and triples that gave no fact. The warnings say why.")
    bad_rows: list[BadRow] = Field(default=[], description="With on_error=skip, the first 100 rows that were bad.")
    strays: list[Stray] = Field(default=[], description="With on_error=keep, the first 100.")
    changes: Changes | None = Field(default=None, description="Of all the tables together. Null for a file of facts.")
    warnings: list[Notice] = Field(default=[])
    preview: list[Fact] = Field(default=[], description="The first facts in the file.")
    samples: list[Sample] = Field(default=[], description="In a dry run: the first rows of each table in the file.")


class Imported(Reading, Stored, HasRows):
    dry_run: bool

    def _table(self, most: int | None = None) -> Table:
        """How each column of a table was read, or the first facts."""
        counts = f"Entities: {self.entities:,}. New facts: {self.added:,}."
        read = Table.of(self, "preview", counts + " Nothing was stored." * self.dry_run)
        rows = [{"type": table.type, **dict(column)} for table in self.tables for column in table.columns]
        return Table(rows, notes=read.notes) if rows else read


def is_url(source: object) -> bool:
    """Whether this names a database by a URL, and not a file. One letter before the colon is a Windows drive."""
    return isinstance(source, str) and re.match(r"[\w+]{2,}://", source) is not None
