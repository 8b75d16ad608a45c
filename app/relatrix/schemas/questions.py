"""Questions to a graph, and their answers."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Items, Notice, Parameters, Reply, Request, Version
from relatrix.schemas.facts import Cited, Kind, NewFact
from relatrix.schemas.names import Name
from relatrix.schemas.rows import HasRows, IsRow, Table

Known = Literal["first", "exclude", "ranked"]
Limit = Annotated[int, Field(ge=1, le=limits.ANSWERS)]
Path = Annotated[list[Name], Field(min_length=1, max_length=limits.PATH_STEPS)]


class Pattern(Request):
    """A fact with one slot left out. `path` may replace `relation`; `^r` follows r backwards."""

    subject: Name | None = None
    relation: Name | None = None
    object: Name | None = None
    path: Path | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_slots()
        return self

    def _check_slots(self) -> None:
        if self.path is None:
            if (self.subject, self.relation, self.object).count(None) != 1:
                raise ValueError("leave out exactly one of subject, relation and object")
        elif self.relation is not None:
            raise ValueError("path replaces relation, so give only one of them")
        elif (self.subject is None) == (self.object is None):
            raise ValueError("with a path, give either subject or object")


class Where(Request):
    relation: Name
    object: Name


class Query(Pattern):
    all_of: list[Pattern] | None = Field(default=None, min_length=1, max_length=limits.ALL_OF_PARTS)
    limit: Limit = 10
    known: Known = "first"
    candidates: list[Name] | None = Field(default=None, max_length=limits.CANDIDATES)
    where: Where | None = Field(default=None, description="Only answers that are the subject of this stored fact.")
    type: Name | None = Field(default=None, description="Only answers that are entities of this type.")
    model_version: Version | None = None

    def _check_slots(self) -> None:
        if self.all_of is None:
            super()._check_slots()
        elif (self.subject, self.relation, self.object, self.path).count(None) != 4:
            raise ValueError("all_of holds whole queries, so leave out subject, relation, object and path beside it")


class QueryParameters(Parameters):
    """A query in a URL. Repeat `path` or `candidates` for each name; `where` and `all_of` are JSON text."""

    subject: str | None = None
    relation: str | None = None
    object: str | None = None
    path: list[str] | None = None
    all_of: str | None = None
    limit: Limit = 10
    known: Known = "first"
    candidates: list[str] | None = None
    where: str | None = None
    type: str | None = None
    model_version: Version | None = None


class Pinned(Request):
    model_version: Version | None = Field(default=None, description="Default: the active version.")


class Queries(Pinned):
    queries: Items[Query]


class Hop(Cited, IsRow):
    """One step of a multi-hop answer."""

    status: Literal["stored", "predicted"]
    known: bool
    probability: float

    def __len__(self) -> int:
        """Polars takes what lies within a row only if it is a mapping with a length."""
        return len(vars(self))


class Answer(Reply, IsRow):
    name: str
    label: str | None = None
    rank: int
    score: float | None = Field(description="Higher is better. Null where no model has scored a stored answer.")
    probability: float
    known: bool
    via: list[Hop] | None = Field(default=None, exclude_if=lambda via: via is None)


class FromModel(Reply):
    model_version: int | None
    stale: bool
    warnings: list[Notice]


class Answers(FromModel, HasRows):
    answers: list[Answer]

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "answers")


class SimilarParameters(Parameters):
    name: Name
    limit: Limit = 10
    type: Name | None = Field(default=None, description="Only entities of this type.")
    model_version: Version | None = None


class SimilarEntity(Reply, IsRow):
    name: str
    label: str | None
    rank: int
    score: float = Field(description="From -1 to 1. Higher is more alike.")


class Similar(FromModel, HasRows):
    answers: list[SimilarEntity]

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "answers")


class EmbeddingParameters(Parameters):
    kind: Kind = "entity"
    type: Name | None = Field(default=None, description="Only entities of this type.")
    model_version: Version | None = None


class Statements(Pinned):
    facts: Items[NewFact] = Field(description="A `holds` is allowed, so listed facts can be sent back. It is not read.")
    prior: float = Field(
        default=0.5, gt=0, lt=1, description="The share of true statements among those that you submit."
    )


class Verdict(FromModel):
    holds: bool | None = Field(description="Null where neither the stored facts nor a model can say.")
    probability: float | None
    known: bool


class Evidence(Reply):
    kind: Literal["rule", "path", "higher_order", "text"]
    rule: str
    confidence: float = Field(
        description="The share of the rule's conclusions that are stored as true. "
        "For a higher-order fact, or pairs that only read alike, the statement's probability."
    )
    support: int = Field(description="How many they are; on a large graph, within a sample.")
    facts: list[Cited]


class Explanation(Verdict, HasRows):
    evidence: list[Evidence]

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "evidence", f"Probability: {self.probability}")


class Term(Request):
    subject: Name
    path: list[Name] | None = Field(default=None, max_length=limits.PATH_STEPS)


class TermPair(Request):
    left: Term
    right: Term


class TermPairs(Pinned):
    pairs: Items[TermPair]


class Equality(FromModel):
    equal: bool | None = Field(description="Null where neither the stored facts nor a model can say.")
    probability: float | None
