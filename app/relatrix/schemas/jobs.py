"""Background jobs, the requests that start them, and the model versions that they make."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Notice, Paging, Parameters, Problem, Reply, Request, Version
from relatrix.schemas.duplicates import types_of
from relatrix.schemas.facts import NewFact
from relatrix.schemas.names import Identifier, Name
from relatrix.schemas.questions import Where
from relatrix.schemas.rows import HasRows, Table, figures, flat, remarks

JobKind = Literal[
    "train",
    "extend",
    "evaluate",
    "discover",
    "train_comparator",
    "import",
    "fill",
    "clean",
    "dedupe",
    "match",
    "forecast",
    "apply",
]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Discovery = Literal["duplicates", "missing", "suspect", "blank_cells", "suspect_cells"]
CELL_DISCOVERIES: tuple[Discovery, ...] = ("blank_cells", "suspect_cells")
Side = Literal["subject", "object", "both"]
Preset = Literal["auto", "paper"]
Seed = Annotated[int, Field(ge=0, le=2**32 - 1)]
# The columns that a search's table has even when it found nothing.
_FOUND: dict[str, tuple[str, ...]] = {
    "duplicates": ("left", "right", "probability"),
    "missing": ("subject", "relation", "object", "probability"),
    "suspect": ("subject", "relation", "object", "probability"),
    "blank_cells": ("entity", "attribute", "value"),
    "suspect_cells": ("entity", "attribute", "value", "stored"),
}
UNFINISHED: tuple[JobStatus, ...] = ("queued", "running")


class Train(Request):
    """Every field is optional. A model option that is left out is chosen by the preset."""

    preset: Preset = "auto"
    seed: Seed = 0
    max_seconds: float | None = Field(default=None, gt=0, le=limits.TRAINING_SECONDS)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    activate: bool | Literal["if_better"] | None = Field(
        default=None,
        description="Left out: unless it is much worse than the active model, or no better than guessing while that "
        "one is. `if_better`: only if its held-out figure beats the active model's.",
    )
    validation: list[NewFact] = Field(
        default=[],
        max_length=limits.WRITE_FACTS,
        description="True facts that are not stored, and are like those to be predicted. They steer the choices and "
        "the weighing in place of facts held out at random.",
    )
    targets: list[Name] = Field(
        default=[], max_length=limits.BATCH_ITEMS, description="The relations and attributes that matter most."
    )
    model: Literal["mre", "lre"] = Field(default="mre", description="In `lre` entities are vectors.")
    form: Literal["dense", "block_diagonal"] | None = None
    score: Literal["distance", "inner_product"] | None = None
    matrix_size: int | None = Field(
        default=None, ge=1, le=32, description="The side of a dense matrix or of one block."
    )
    blocks: int | None = Field(default=None, ge=1, le=2_048)
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    learning_rate: float | None = Field(default=None, gt=0)
    regularization: float | None = Field(default=None, ge=0)
    restarts: int | None = Field(default=None, ge=1, le=256)
    rules: bool = Field(
        default=True, description="Rank by rules and the other signals too, and not by the matrices alone."
    )
    text: bool = Field(default=True, description="Read labels, text attributes, and names that are made of words.")
    workers: int = Field(
        default=1, ge=1, le=limits.TRAINING_WORKERS, description="The job waits for so many free workers, who share it."
    )

    @model_validator(mode="after")
    def _all_true(self) -> Self:
        if any(fact.holds is False for fact in self.validation):
            raise ValueError("validation takes only true facts; store those with holds: false in the graph instead")
        return self


class Extend(Request):
    mode: Literal["frozen", "finetune"] = "frozen"
    seed: Seed = 0
    activate: bool = True


class Evaluate(Request):
    facts: list[NewFact] = Field(min_length=1, max_length=limits.WRITE_FACTS)
    filter: list[NewFact] = Field(
        default=[], max_length=limits.WRITE_FACTS, description="More true facts, to rank past."
    )
    side: Side = Field(default="both", description="The part of each fact that is left out and ranked.")
    candidates: list[Name] | None = Field(
        default=None,
        min_length=1,
        max_length=limits.CANDIDATES,
        description="Only these names compete. A test answer that this, `where` or `type` rules out is a miss.",
    )
    where: Where | None = Field(default=None, description="Only the subjects of this stored fact compete.")
    type: Name | None = Field(default=None, description="Only entities of this type compete.")
    model_version: Version | None = None

    @model_validator(mode="after")
    def _all_true(self) -> Self:
        if any(fact.holds is False for fact in self.facts + self.filter):
            raise ValueError("only true facts can be ranked; leave out those with holds: false, or send them to /check")
        return self


class Discover(Request):
    kind: Discovery
    relation: Name | None = None
    attribute: Name | None = Field(default=None, description="For cells: only this attribute.")
    type: Name | None = Field(default=None, description="For cells and duplicates: only entities of this type.")
    between: list[Name] | None = Field(
        default=None, description="For duplicates: the types of two sources that each list a thing once."
    )
    many: bool = Field(default=False, description="With `between`: the first source may list a thing many times.")
    limit: int = Field(default=100, ge=1, le=limits.DISCOVERIES)
    min_probability: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Only findings that are at least this likely to be right: for a suspect, that it is wrong. "
        "Clusters of duplicates go by 0.5 without it.",
    )
    model_version: Version | None = None

    @model_validator(mode="after")
    def _fits_kind(self) -> Self:
        if self.kind in CELL_DISCOVERIES and self.relation is not None:
            raise ValueError(f"{self.kind} looks at attributes, so give attribute in place of relation")
        if self.kind not in CELL_DISCOVERIES and self.attribute is not None:
            raise ValueError("attribute goes with the kinds blank_cells and suspect_cells")
        if self.kind != "duplicates" and self.between is not None:
            raise ValueError("between goes with the kind duplicates")
        if self.many and self.between is None:
            raise ValueError("many goes with between, whose first type it lets list a thing many times")
        if self.types and self.kind in ("missing", "suspect"):
            raise ValueError("type goes with the kinds duplicates, blank_cells and suspect_cells")
        return self

    @property
    def types(self) -> list[str]:
        return types_of(self.type, self.between)


class CurvePoint(Reply):
    epoch: int
    loss: float | None = None
    validation_mrr: float | None = None


class JobProgress(Reply):
    fraction: float = 0
    stage: str = "queued"
    epoch: int | None = None
    loss: float | None = None
    validation_mrr: float | None = None
    curve: list[CurvePoint] = Field(default=[], description="The learning curve so far.")


class Job(Reply, HasRows):
    id: str
    kind: JobKind
    graph: str | None
    comparator: str | None
    status: JobStatus
    progress: JobProgress
    result: dict[str, Any] | None
    error: Problem | None
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    def _table(self, most: int | None = None) -> Table:
        """A search's findings, an evaluation's relations, or else the result's figures."""
        result = self.result or {}
        notes = [f"This {self.kind} job is {self.status}."] * (self.status != "succeeded") + remarks(result)
        if "items" in result:
            return Table(list(map(flat, result["items"])), _FOUND.get(result["kind"], ()), notes)
        if "per_relation" in result:
            named = (({"relation": name}, figures(some)) for name, some in result["per_relation"].items())
            return Table([row | {one["name"]: one["value"] for one in some} for row, some in named], notes=notes)
        shown = {name: one for name, one in result.items() if name in ("model_version", "metrics")} or result
        return Table(list(figures(shown)), ["name", "value"], notes + ([self.error.detail] if self.error else []))


class JobWait(Parameters):
    wait: float = Field(default=0, ge=0, le=limits.WAIT_SECONDS, description="Seconds to wait for the job's end.")


class JobFilter(Paging):
    graph: Identifier | None = None
    status: JobStatus | None = None
    kind: JobKind | None = None
    results: bool = Field(default=True, description="False leaves out each `result`, which can be large.")


class ModelVersion(Reply):
    version: int
    active: bool
    kind: Literal["train", "extend"]
    parent: int | None
    revision: int = Field(description="The graph's revision that this model read.")
    stale: bool
    seed: int
    options: dict[str, Any] = Field(description="What was asked for.")
    chosen: dict[str, Any] = Field(description="What was used.")
    metrics: dict[str, Any] = Field(description="Measured on held-out facts.")
    warnings: list[Notice] = Field(default=[], description="What its job warned of.")
    unabsorbed_facts: int = Field(default=0, description="Changes among old names that only `finetune` would learn.")
    learning_curve: list[dict[str, Any]]
    calibration: dict[str, Any] = Field(description="Reliability tables for ranked answers and for statements.")
    bytes: int
    created_at: datetime
