"""Forecasts: what one is asked, how it did in its backtest, and its answers."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from relatrix.schemas import limits
from relatrix.schemas.common import Items, Notice, Parameters, Reply, Request, Version
from relatrix.schemas.conditions import Condition
from relatrix.schemas.names import Identifier, Name
from relatrix.schemas.rows import HasRows, Table

Measure = Literal["any", "count", "sum", "mean", "min", "max", "next"]

MOST_CONDITIONS = 100
_LONGEST_WINDOW_DAYS = 36_600
_YEARS = range(1000, 9000)  # so that a window before or after a moment still has dates


def _as_iso(given: object) -> str:
    text = given.isoformat() if isinstance(given, date) else given
    try:
        if isinstance(text, str) and datetime.fromisoformat(text).year in _YEARS:
            return text
    except ValueError:
        pass
    raise ValueError("a moment is an ISO date or time, such as 2024-05-31 or 2024-05-31T18:00:00")


Moment = Annotated[str, BeforeValidator(_as_iso)]
AnswerLimit = Annotated[int, Field(ge=1, le=limits.ANSWERS, description="For `next`: the answers for each entity.")]


class ForecastQuestion(BaseModel):
    """What a stored forecast and one on a file are both asked."""

    model_config = ConfigDict(serialize_by_alias=True)

    entities: Name = Field(alias="for", description="The type to forecast for, or a column or link of the events.")
    events: Name | None = Field(default=None, description="The type of the events. A lone table needs no name.")
    measure: Measure = Field(default="any", description="`next` is where the link `of` will lead.")
    of: Name | None = Field(default=None, description="The attribute to measure, or for `next` the link to follow.")
    days: float = Field(gt=0, le=_LONGEST_WINDOW_DAYS, description="The window: up to so many days after a moment.")
    where: list[Condition] = Field(default=[], max_length=MOST_CONDITIONS, description="What an event must meet.")
    among_active: bool = Field(default=False, description="As if each entity had some event in the window.")
    until: Moment | None = Field(default=None, description="Learn from nothing later. Default: the latest event.")
    path: list[Name] = Field(
        default=[], max_length=limits.PATH_STEPS + 1, description="The links to the events, if not the shortest way."
    )
    seed: int = Field(default=0, ge=0, le=limits.LARGEST_INTEGER, description="The same seed gives the same result.")


class FitForecast(ForecastQuestion, Request):
    name: Identifier = Field(description="Under a name that exists, the forecast gets a new version.")


class BacktestWindow(Reply):
    """Means over the window's cases. For `next` they are of the average precision, and nothing is `actual`."""

    after: str
    up_to: str
    cases: int
    model: float
    baseline: float
    actual: float | None = None


class Backtest(Reply):
    """What a forecast learned from, and how it did on the latest windows."""

    until: str
    time: str = Field(description="The attribute that dates the events.")
    path: list[str] = Field(description="The links from an entity to its events. `^r` is r backwards.")
    metrics: dict[str, Any] = Field(description="With the `baseline`'s, which repeats the last window.")
    windows: list[BacktestWindow]
    summary: list[str] = Field(default=[], description="The report in sentences.")
    warnings: list[Notice] = Field(default=[])


class ForecastSummary(Backtest):
    model_config = ConfigDict(serialize_by_alias=True)

    name: str
    model_version: int
    versions: list[int] = Field(description="All that are kept. The last one answers, unless another is asked for.")
    entities: str = Field(alias="for")
    events: str
    measure: Measure
    of: str | None
    days: float
    where: list[Condition]
    among_active: bool
    revision: int = Field(description="The graph's revision that it learned from.")
    created_at: datetime


class ForecastVersion(Parameters):
    model_version: Version | None = Field(default=None, description="Default: the latest.")


class ExportForecast(ForecastVersion):
    format: Literal["csv", "tsv", "jsonl", "xlsx", "parquet"] = "csv"
    at: Moment | None = Field(default=None, description="The window starts after it. Default: the latest event.")
    limit: AnswerLimit = 10
    evidence: bool = True


class PredictForecast(Request):
    entities: Items[Name]
    at: Moment | None = Field(default=None, description="The window starts after it. Default: the latest event.")
    limit: AnswerLimit = 10
    evidence: bool = Field(default=True, description="False leaves it out, which is faster.")
    model_version: Version | None = Field(default=None, description="Default: the latest.")


class ForecastAnswer(Reply):
    name: str
    label: str | None
    rank: int
    probability: float


class ForecastEvidence(Reply):
    kind: str = Field(description="Such as `recency`, `last_windows`, `feature` or `own_item`.")
    text: str


class EntityForecast(Reply, HasRows):
    entity: str
    entity_label: str | None
    at: str = Field(description="The window starts after this moment.")
    up_to: str
    probability: float | None = Field(default=None, description="For `any`.")
    value: float | None = Field(default=None, description="Expected of `count` and `sum`; otherwise the median.")
    interval: list[float] | None = Field(default=None, description="The ends of the value's 80% interval.")
    answers: list[ForecastAnswer] = Field(default=[], description="For `next`: the likeliest first.")
    evidence: list[ForecastEvidence]
    model_version: int
    warnings: list[Notice]

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "answers" if self.answers else "evidence", f"{self.entity}, up to {self.up_to}")
