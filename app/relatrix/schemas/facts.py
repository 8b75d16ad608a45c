"""Graphs, facts and names."""

from typing import Any, Literal

from pydantic import Field

from relatrix.schemas import limits
from relatrix.schemas.common import Paging, Reply, Request
from relatrix.schemas.names import Name

Kind = Literal["entity", "relation"]
State = Literal["true", "false", "absent"]
_EXPECTED: Any = Field(
    default=None, description="Refuse unless the graph exists and every one of the statements is stored so."
)
_UNREAD: Any = Field(
    default=None, exclude=True, description="Allowed, so cited facts can be sent back. It is not read."
)
_IF_ASKED: Any = Field(
    default=None, exclude_if=lambda label: label is None, description="With `labels`, if it has one."
)


class Statement(Request):
    subject: Name
    relation: Name
    object: Name


class NewFact(Statement):
    holds: bool | None = Field(
        default=None, description="False marks a statement known to be false. Default: the write's."
    )
    subject_label: str | None = _UNREAD
    object_label: str | None = _UNREAD


class WriteFacts(Request):
    facts: list[NewFact] = Field(max_length=limits.WRITE_FACTS)
    holds: bool = Field(default=True, description="For the facts that do not say.")
    expect: State | None = _EXPECTED


class DeleteFacts(Request):
    facts: list[NewFact] = Field(max_length=limits.WRITE_FACTS, description="Each goes, whether stored true or false.")
    expect: State | None = _EXPECTED


class Triple(Reply):
    subject: str
    relation: str
    object: str


class Cited(Triple):
    """A fact in an answer or its evidence."""

    subject_label: str | None = None
    object_label: str | None = None


class Fact(Triple):
    holds: bool
    subject_label: str | None = _IF_ASKED
    object_label: str | None = _IF_ASKED


class Written(Reply):
    added: int = Field(description="New statements, and stored ones whose `holds` changed.")
    existing: int = Field(description="Statements that were stored already, or repeated in the request.")
    revision: int


class Stored(Written):
    changed: int = Field(default=0, description="Those of `added` that were turned from false to true or back.")


class Deleted(Reply):
    deleted: int
    revision: int


class FactFilter(Paging):
    subject: Name | None = None
    relation: Name | None = None
    object: Name | None = None
    holds: bool | None = None
    labels: bool = Field(default=False, description="Also give the labels of subjects and objects.")
    count: bool = Field(default=False, description="Also give the `total`.")


class GraphSettings(Request):
    auto_extend: bool | None = Field(default=None, description="Extend the active model by itself once writes settle.")
    settle_seconds: float | None = Field(
        default=None, ge=0, le=86_400, description="How long writes must have stopped."
    )


class GraphSummary(Reply):
    name: str
    revision: int
    facts: int
    false_facts: int
    entities: int
    relations: int
    model_version: int | None
    stale: bool
    auto_extend: bool
    settle_seconds: float


class NameSearch(Paging):
    search: str | None = Field(default=None, description="Part of a name, whatever its case and accents.")
    order: Literal["name", "best"] = Field(
        default="name",
        description="`best`: whole matches, then starts of names and of words; in each, most facts first.",
    )


class Entity(Reply):
    name: str
    facts: int
    label: str | None = None
    type: str | None = None


class Relation(Reply):
    name: str
    facts: int
    subject_kind: Kind
    object_kind: Kind


class Declaration(Request):
    name: Name
    subject_kind: Kind | None = Field(default=None, description="Left out, it is inferred from the facts.")
    object_kind: Kind | None = None


class DeclareRelations(Request):
    relations: list[Declaration] = Field(max_length=limits.BATCH_ITEMS)


class Declared(Reply):
    declared: int
    revision: int
