"""Whole jobs on a file or a frame: what each can be asked, and what it reports."""

import csv
import io
from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, WithJsonSchema

from relatrix.schemas import limits
from relatrix.schemas.common import Notice, Parameters, Reply
from relatrix.schemas.conditions import Condition, parse_conditions
from relatrix.schemas.entities import AttributeKind
from relatrix.schemas.files import TABLE_OPTIONS
from relatrix.schemas.forecasts import MOST_CONDITIONS, AnswerLimit, Backtest, ForecastQuestion
from relatrix.schemas.rows import IsRow

# The options of an import that say how these jobs read a file.
SHEET_OPTIONS = (
    *("header", "skip_lines", "delimiter", "quotes", "comments", "comment", "missing", "sheet", "encoding"),
    *("on_error", "split", *TABLE_OPTIONS),
)
LISTED_ITEMS = 100  # of a list in a report, which is for reading; the result's tables have them all
CHART, REVIEW = "chart", "review"  # the parts of a result that are no tables
_PART_ENDINGS = {CHART: "svg", REVIEW: "json"}
SURE = 0.9  # below this probability, a match is counted as one to check
_NEAREST_ENDINGS = {".xls": ".xlsx", ".ods": ".xlsx", ".json": ".jsonl"}
_TEXTS = {"type": "array", "items": {"type": "string"}}

Probability = Annotated[float, Field(ge=0, le=1)]
TableFormat = Literal["csv", "tsv", "jsonl", "xlsx", "parquet"]


def spell_option(value: Any) -> Any:
    """A list of columns, or a dictionary of their kinds, as an import's options spell it. Any other value stays."""
    if isinstance(value, Mapping):
        value = [f"{name}:{kind}" for name, kind in value.items()]
    if not isinstance(value, list | tuple):
        return value
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(value)
    return text.getvalue()


class FileOptions(Parameters):
    """What `POST /v1/files/{job}` takes in place of a command's paths."""

    filename: str | None = Field(default=None, max_length=255, description="Of a file that is sent as the raw body.")
    format: TableFormat | None = Field(default=None, description="Of the result. By default a copy's own, or csv.")
    review: bool = Field(default=False, description="Also give the part `review`: the result as JSON, for a screen.")


class FilePart(Parameters):
    part: str = Field(default="table", description="Such as `changes` or `merged`.")


class ResultFile(Reply):
    name: str
    bytes: int


class _ChangingParameters(Parameters):
    only: list[str] | None = Field(default=None, description="Change just these columns.")
    max_seconds: float | None = Field(default=None, gt=0, description="A limit for the learning.")


class FillParameters(_ChangingParameters):
    min_probability: Probability = Field(default=0.5, description="How likely a category must be, to be filled in.")
    all: bool = Field(default=False, description="Also fill what would be left alone.")
    seed: int = Field(default=0, ge=0, le=limits.LARGEST_INTEGER, description="The same seed gives the same result.")


class CleanParameters(_ChangingParameters):
    min_probability: Probability | None = Field(default=None, description="How likely a repair must be, to be made.")


class DedupeParameters(Parameters):
    min_probability: Probability = Field(default=0.5, description="How likely two rows must be one thing.")


class MatchParameters(DedupeParameters):
    many: bool = Field(default=False, description="The first table may list a thing many times.")


class ForecastParameters(ForecastQuestion, Parameters):
    where: Annotated[list[Condition], BeforeValidator(parse_conditions), WithJsonSchema(_TEXTS)] = Field(
        default=[], max_length=MOST_CONDITIONS, description="What an event must meet, as JSON or like `Total>=10`."
    )
    time: list[str] = Field(default=[], description="The COLUMN or TABLE.COLUMN that dates rows, if not the inferred.")
    limit: AnswerLimit = 10


class FileJob(NamedTuple):
    parameters: type[Parameters]
    inputs: tuple[str, ...]  # the names of the tables that it needs
    parts: tuple[str, ...]  # and of those that it gives
    result_word: str  # as in `customers-filled.csv`
    gives_copy: bool = False  # whether its result is its first input, with some cells changed
    optional_inputs: tuple[str, ...] = ()
    reads_databases: bool = False  # whether its input may be several tables that refer to each other

    def result_name(self, input_name: str) -> str:
        """A copy has its input's format, or the nearest that can be written. Any other result is CSV."""
        path = PurePath(input_name.removesuffix(".gz"))
        ending = _NEAREST_ENDINGS.get(path.suffix.lower(), path.suffix) if self.gives_copy else ".csv"
        packed = ".gz" if self.gives_copy and input_name.endswith(".gz") else ""
        return f"{path.stem}-{self.result_word}{ending}{packed}"


def part_name(table_name: str, part: str) -> str:
    """The default name of a further table, as `filled-changes.csv` is beside `filled.xlsx`."""
    return f"{PurePath(table_name.removesuffix('.gz')).stem}-{part}.{_PART_ENDINGS.get(part, 'csv')}"


FILE_JOBS = {
    "fill": FileJob(FillParameters, ("file",), ("table", "changes"), "filled", gives_copy=True),
    "clean": FileJob(
        CleanParameters,
        ("file",),
        ("table", "changes", "odd", "rows_to_check"),
        "cleaned",
        gives_copy=True,
        optional_inputs=("examples",),
    ),
    "dedupe": FileJob(DedupeParameters, ("file",), ("table", "changes", "merged"), "clusters"),
    "match": FileJob(MatchParameters, ("left", "right"), ("table", "changes"), "matches"),
    "forecast": FileJob(ForecastParameters, ("file",), ("table", CHART), "forecast", reads_databases=True),
    "apply": FileJob(Parameters, ("file", REVIEW), ("table", "changes"), "changed", gives_copy=True),
}


class FileReport(Reply, IsRow):
    summary: list[str] = Field(default=[], description="The report in sentences.")
    warnings: list[Notice] = Field(default=[])

    def __str__(self) -> str:
        return "\n".join([*self.summary, *(f"Warning: {warning.detail}" for warning in self.warnings)])


class RowName(Reply):
    sheet: str | None = None
    row: int = Field(description="Its position in the table, from 0.")
    line: int | None = Field(description="Its line in the file, or its row in the workbook. Null for a frame.")
    key: str | None

    def __str__(self) -> str:
        place = f"row {self.row}" if self.line is None else f"line {self.line}"
        return f"{place} of {self.sheet}" if self.sheet else place


class BlanksLeft(Reply):
    code: str
    reason: str
    count: int


class FilledColumn(Reply):
    sheet: str | None = Field(description="Null unless the file has several tables.")
    name: str
    kind: AttributeKind
    blank: int
    filled: int
    exact: int = Field(description="How many of the filled cells a constraint gave.")
    left: list[BlanksLeft]
    quality: dict[str, Any] | None = Field(description="On held-out cells, if the column was predicted.")


class FillReport(FileReport):
    filled: int
    columns: list[FilledColumn] = Field(description="Those that had blanks.")


class CleanedColumn(Reply):
    sheet: str | None
    name: str
    changed: int
    odd: int


class OddCell(RowName):
    column: str
    value: str | None
    suspicion: float
    reason: str
    suggestion: str | None


class CleanReport(FileReport):
    changed: int
    odd: int = Field(description="How many cells look wrong, but have no repair that is likely enough.")
    examples: int = Field(description="How many corrected rows it learned from.")
    columns: list[CleanedColumn] = Field(description="Those with a changed or an odd cell.")
    odd_cells: list[OddCell] = Field(description="The most suspect.")
    rows_to_check: list[RowName] = Field(description="Those whose correction would teach the most.")


class ApplyReport(FileReport):
    changed: int


class PairToCheck(Reply):
    left: RowName
    right: RowName
    probability: float


class DedupeReport(FileReport):
    rows: int
    things: int
    clusters: int = Field(description="Those of several rows.")
    unsure: int = Field(description="Of those, how many are under 0.9.")
    to_check: list[PairToCheck] = Field(description="Rows that were left apart, but may be one thing.")


class MatchReport(FileReport):
    rows: list[int] = Field(description="Of the two tables.")
    matches: int
    unsure: int = Field(description="How many are under 0.9.")
    to_check: list[PairToCheck] = Field(description="Rows with no match, each with a candidate that fell short.")


class ForecastReport(FileReport, Backtest):
    entities: int = Field(description="How many were forecast, for the window after `until`.")
    up_to: str = Field(description="The end of that window.")
