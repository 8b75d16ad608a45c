"""Questions to a graph, and their answers."""

from typing import Annotated, Any, Literal, Self, Union

from pydantic import ConfigDict, Field, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Items, Notice, Parameters, Reply, Request, Version
from relatrix.schemas.conditions import Condition
from relatrix.schemas.entities import Value
from relatrix.schemas.facts import Cited, Kind, NewFact
from relatrix.schemas.names import Name
from relatrix.schemas.rows import HasRows, IsRow, Table

Known = Literal["first", "exclude", "ranked"]
Limit = Annotated[int, Field(ge=1, le=limits.ANSWERS)]
Path = Annotated[list[Name], Field(min_length=1, max_length=limits.PATH_STEPS)]

_NAME: TypeAdapter[str] = TypeAdapter(Name)


def _read_end(given: Any, _: ValidatorFunctionWrapHandler) -> Any:
    """A name or a part. Choosing by its form gives one error, where trying both would give two."""
    return Part.model_validate(given) if isinstance(given, dict | Part) else _NAME.validate_python(given)


def _read_conjunct(given: Any, _: ValidatorFunctionWrapHandler) -> Any:
    """An item of `all_of`, or what a `not` holds, told by its fields."""
    if isinstance(given, Negated | Condition):
        return given
    fields = given.keys() if isinstance(given, dict) else set()
    if "not" in fields:
        return Negated.model_validate(given)
    return (Condition if fields & Condition.model_fields.keys() else Part).model_validate(given)


End = Annotated[Union[Name, "Part"], WrapValidator(_read_end)]
Conjunct = Annotated[Union["Part", "Negated", Condition], WrapValidator(_read_conjunct)]


class Part(Request):
    """A fact with one slot left out, or `all_of` or `any_of` some parts. A fact's other end may itself be a part.

    `path` may replace `relation`; `^r` follows r backwards.
    """

    subject: End | None = None
    relation: Name | None = None
    object: End | None = None
    path: Path | None = None
    all_of: list[Conjunct] | None = Field(
        default=None,
        min_length=1,
        max_length=limits.LISTED_PARTS,
        description="What answers every item. An item may also be a `not`, or a condition on an attribute.",
    )
    any_of: list["Part"] | None = Field(
        default=None, min_length=1, max_length=limits.LISTED_PARTS, description="What answers any of the parts."
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_lone_filters(cls, given: Any) -> Any:
        if isinstance(given, dict) and ("not" in given or "attribute" in given):
            raise ValueError("a `not` or a condition belongs in an all_of, beside the parts that it narrows")
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.all_of is None and self.any_of is None:
            self._check_fact()
        elif (self.subject, self.relation, self.object, self.path, self.all_of, self.any_of).count(None) != 5:
            raise ValueError(
                "all_of and any_of hold whole queries, so give one of them, "
                "and leave out subject, relation, object and path beside it"
            )
        if self.inner_parts:
            self._check_size()
        return self

    def _check_fact(self) -> None:
        if self.path is None:
            if (self.subject, self.relation, self.object).count(None) != 1:
                raise ValueError("leave out exactly one of subject, relation and object")
            if self.relation is None and self.inner_parts:
                raise ValueError("to ask for the relation, give names as the subject and the object")
        elif self.relation is not None:
            raise ValueError("path replaces relation, so give only one of them")
        elif (self.subject is None) == (self.object is None):
            raise ValueError("with a path, give either subject or object")

    def _check_size(self) -> None:
        if self.depth > limits.QUESTION_DEPTH:
            raise ValueError(f"parts are nested at most {limits.QUESTION_DEPTH} deep, and these are deeper")
        if self.step_count > limits.QUESTION_STEPS:
            raise ValueError(
                f"a question holds at most {limits.QUESTION_STEPS} relations and conditions, "
                f"and this has {self.step_count}"
            )

    @property
    def inner_parts(self) -> list["Part | Condition"]:
        """Those directly within it. A negated one stands for its `not`."""
        inner = self.all_of or self.any_of or (self.subject, self.object)
        return [one.part if isinstance(one, Negated) else one for one in inner if isinstance(one, Request)]

    @property
    def depth(self) -> int:
        """1, if it has no part within it."""
        return 1 + max((one.depth if isinstance(one, Part) else 1 for one in self.inner_parts), default=0)

    @property
    def step_count(self) -> int:
        """How many relations and conditions it has in all."""
        own = 0 if self.all_of or self.any_of else len(self.path or [self.relation])
        return own + sum(one.step_count if isinstance(one, Part) else 1 for one in self.inner_parts)

    @property
    def is_compound(self) -> bool:
        """Whether it is more than one fact with a slot left out. Its answers then have a `via`."""
        return bool(self.path or self.inner_parts)


class Negated(Request):
    """All but the answers of a part, or all but the entities that meet a condition."""

    model_config = ConfigDict(serialize_by_alias=True)

    part: Annotated[Part | Condition, WrapValidator(_read_conjunct)] = Field(alias="not")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not isinstance(self.part, Part | Condition):
            raise ValueError("two `not` in a row undo each other, so leave out both")
        return self


class Where(Request):
    relation: Name
    object: Name


class Query(Part):
    limit: Limit = 10
    known: Known = "first"
    candidates: list[Name] | None = Field(default=None, max_length=limits.CANDIDATES)
    where: Where | None = Field(default=None, description="Only answers that are the subject of this stored fact.")
    type: Name | None = Field(default=None, description="Only answers that are entities of this type.")
    model_version: Version | None = None


class QueryParameters(Parameters):
    """A query in a URL. Repeat `path` or `candidates` for each name; `where`, `all_of` and `any_of` are JSON."""

    subject: str | None = None
    relation: str | None = None
    object: str | None = None
    path: list[str] | None = None
    all_of: str | None = None
    any_of: str | None = None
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
    """A fact that an answer to a compound question rests on."""

    status: Literal["stored", "predicted"]
    known: bool
    probability: float

    def __len__(self) -> int:
        """Polars takes what lies within a row only if it is a mapping with a length."""
        return len(vars(self))


class MetCondition(Reply):
    """A cell that an answer to a compound question rests on."""

    entity: str
    attribute: str
    value: Value | None = Field(description="The stored value, or else the predicted one, if there is any.")
    known: bool = Field(description="Whether the value is stored.")
    probability: float = Field(description="That the cell meets its condition, or under a `not` that it does not.")


class Answer(Reply, IsRow):
    name: str
    label: str | None = None
    rank: int
    score: float | None = Field(description="Higher is better. Null where no model has scored a stored answer.")
    probability: float
    known: bool
    via: list[Hop] | None = Field(default=None, exclude_if=lambda via: via is None)
    conditions: list[MetCondition] | None = Field(default=None, exclude_if=lambda met: met is None)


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
