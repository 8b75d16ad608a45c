"""What callers may pass, and how it becomes JSON."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NotRequired, Protocol, TypedDict

from pydantic import BaseModel, ValidationError

from relatrix.client._errors import invalid
from relatrix.schemas.common import invalid_request
from relatrix.schemas.entities import NewEntity
from relatrix.schemas.facts import Entity, NewFact, Statement, Triple
from relatrix.schemas.jobs import Preset
from relatrix.schemas.matches import Decision, NewDecision
from relatrix.schemas.names import IDENTIFIER_PATTERN
from relatrix.schemas.questions import Known

# Well under the service's default limit of 64 MB for a JSON body.
PART_BYTES = 16_000_000
SLOTS = ("subject", "relation", "object")

Name = str | int
# (subject, relation, object), perhaps with holds as a fourth item; or the same by field name.
FactLike = Sequence[Name] | Mapping[str, Any] | Triple | Statement
# (name, label, type, attributes), of which only the name is needed; or the same by field name.
EntityLike = Sequence[Any] | Mapping[str, Any] | Entity
# (left, right, same), or the same by field name.
DecisionLike = Sequence[Any] | Mapping[str, Any] | Decision
_DESCRIPTION = ("name", "label", "type", "attributes")


class Frame(Protocol):
    """A pandas or Polars DataFrame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Where(TypedDict):
    relation: Name
    object: Name


class Query(TypedDict, total=False):
    """A mapping within it is a part, a `not` or a condition, with the fields that docs/questions.md gives."""

    subject: Name | Mapping[str, Any] | None
    relation: Name | None
    object: Name | Mapping[str, Any] | None
    path: Sequence[Name] | None
    all_of: Sequence[Mapping[str, Any]] | None
    any_of: Sequence[Mapping[str, Any]] | None
    limit: int
    known: Known
    candidates: Sequence[Name] | None
    where: Where | None
    type: Name | None
    model_version: int | None


class Term(TypedDict):
    subject: Name
    path: NotRequired[Sequence[Name]]


class TrainOptions(TypedDict, total=False):
    preset: Preset
    seed: int
    max_seconds: float | None
    device: Literal["auto", "cpu", "cuda"]
    activate: bool | Literal["if_better"] | None
    targets: Sequence[Name]
    model: Literal["mre", "lre"]
    form: Literal["dense", "block_diagonal"] | None
    score: Literal["distance", "inner_product"] | None
    matrix_size: int | None
    blocks: int | None
    epochs: int | None
    learning_rate: float | None
    regularization: float | None
    restarts: int | None
    rules: bool
    text: bool
    workers: int


class ImportOptions(TypedDict, total=False):
    filename: str | None
    format: str | None
    columns: str | None
    relation: Name | None
    holds: str | None
    header: bool | None
    skip_lines: int
    delimiter: str | None
    quotes: Literal["strip", "keep"] | None
    comments: bool | None
    comment: str | None
    prefixes: str | None
    missing: str | None
    split: str | None
    unwrap: bool
    both_ways: bool
    sheet: str | None
    encoding: str | None
    base: str | None
    literals: Literal["skip", "keep"]
    attributes: bool
    restrictions: Literal["keep", "flatten"]
    layout: Literal["edges", "table"] | None
    key: str | None
    label: str | None
    type: Name | None
    links: str | None
    kinds: str | None
    ignore: str | None
    prefix: str | None
    decimal: Literal["point", "comma"] | None
    dates: Literal["day_first", "month_first"] | None
    mode: Literal["update", "replace", "append"] | None
    on_error: Literal["fail", "skip", "keep"] | None
    dry_run: bool
    background: bool


def identifier(text: str, what: str) -> str:
    """Checked here, because a slash or `..` in a URL's path would reach another route."""
    if not re.fullmatch(IDENTIFIER_PATTERN, text):
        raise invalid(
            f"{text!r} cannot name a {what}. Use up to 64 letters, digits, '_', '.' and '-', "
            "starting with a letter or a digit."
        )
    return text


def is_frame(items: object) -> bool:
    """A pandas or Polars DataFrame, or an Arrow table."""
    return hasattr(type(items), "__arrow_c_stream__") and hasattr(type(items), "columns")


def row_labels(items: object) -> Any:
    """A pandas frame's index, by which a batch's table lines up with it."""
    return getattr(items, "index", None) if is_frame(items) else None


def each(items: Any, names: Sequence[str], *, optional: int = 0) -> Iterator[dict[str, Any]]:
    """Each item of a list, or row of a frame, as `fields`."""
    if is_frame(items):
        from relatrix.client import _frames  # Arrow is slow to load

        return _frames.records(items, names[: len(names) - optional], names[len(names) - optional :])
    return (fields(item, names, optional=optional) for item in items)


def listed_queries(queries: Any) -> list[Any]:
    if not is_frame(queries):
        return list(queries)
    from relatrix.client import _frames

    return list(_frames.queries(queries))


def listed_cells(cells: Any) -> Iterator[dict[str, Any]]:
    """The cells to predict. A new row's dates and blanks are written as an entity's are."""
    for cell in each(cells, ("entity", "attribute")):
        row = cell.get("row")
        if isinstance(row, Mapping) and isinstance(row.get("attributes"), Mapping):
            attributes = {name: _cell(value) for name, value in row["attributes"].items()}
            cell["row"] = {**row, "attributes": attributes}
        yield cell


def new_rows(rows: Any, type_name: Name | None, label: str | None, links: Collection[str]) -> Iterator[dict[str, Any]]:
    """Each flat record, or row of a frame, as a cell's `row`. `label` and `links` name columns."""
    if isinstance(links, str):
        links = [links]
    named = [*links] if label is None else [label, *links]
    if is_frame(rows):
        from relatrix.client import _frames

        rows = _frames.flat_rows(rows, named)
    for row in rows:
        if not isinstance(row, Mapping):
            raise invalid(f"Expected a frame or a list of dictionaries, but one item is {row!r:.200}.")
        cells = {name: _cell(value) for name, value in row.items()}
        yield {
            "type": type_name,
            "label": cells.get(label),
            "attributes": {name: value for name, value in cells.items() if name not in named},
            "links": {name: cells.get(name) for name in links},
        }


def asked_rows(rows: Any, label: str | None) -> Iterator[dict[str, Any]]:
    """Rows to look up, from labels, flat records, a frame, or rows as the service takes them."""
    if isinstance(rows, str | Mapping):
        raise invalid(f"Expected a list of rows, but got the one row {rows!r:.200}.")
    if is_frame(rows):
        label = label or ("label" if "label" in getattr(rows, "column_names", rows.columns) else None)
        yield from ({"label": row["label"], "attributes": row["attributes"]} for row in new_rows(rows, None, label, ()))
        return
    for row in rows:
        if not isinstance(row, Mapping):
            yield {"label": _cell(row)}
        elif isinstance(row.get("attributes"), Mapping):
            yield dict(row)
        else:
            (flat,) = new_rows([row], None, label or "label", ())
            yield {"label": flat["label"], "attributes": flat["attributes"]}


def listed_names(names: Any) -> Iterable[Name]:
    """Also from a series, or a frame's column `name`."""
    if isinstance(names, str):
        raise invalid(f"Expected a list of names, but got the one name {names!r}.")
    if hasattr(names, "to_frame"):
        names = names.to_frame(name="name")
    return [row["name"] for row in each(names, ("name",))] if is_frame(names) else names


def fields(item: object, names: Sequence[str], *, optional: int = 0) -> dict[str, Any]:
    """A tuple, mapping or schema as a dictionary. A tuple may leave out the last `optional` names."""
    if isinstance(item, BaseModel):
        return item.model_dump(include=set(names))
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, Iterable) and not isinstance(item, str | bytes | set | frozenset):
        values = list(item)
        if len(names) - optional <= len(values) <= len(names):
            return dict(zip(names, values, strict=False))
    shape = ", ".join(names[: len(names) - optional])
    raise invalid(f"Expected a list of ({shape}) items, but one item is {item!r:.200}.")


def checked_facts(facts: Iterable[FactLike] | Frame) -> Iterator[dict[str, Any]]:
    """Each fact, checked as the service checks it, so that a bad one is found before any part of a write is sent."""
    for position, fact in enumerate(each(facts, (*SLOTS, "holds"), optional=1)):
        given = {name: _plain(value) for name, value in fact.items()}
        yield _checked(NewFact, given, "facts", position)


def checked_entities(entities: Any) -> Iterator[dict[str, Any]]:
    """As `checked_facts`."""
    if is_frame(entities):
        from relatrix.client import _frames

        entities = _frames.entities(entities)
    for position, entity in enumerate(entities):
        given = {name: _cell(value) for name, value in fields(entity, _DESCRIPTION, optional=3).items()}
        if isinstance(attributes := given.get("attributes"), Mapping):
            given["attributes"] = {name: _cell(value) for name, value in attributes.items()}
        yield _checked(NewEntity, given, "entities", position)


def checked_decisions(pairs: Iterable[DecisionLike] | Frame) -> Iterator[dict[str, Any]]:
    """As `checked_facts`."""
    for position, pair in enumerate(each(pairs, ("left", "right", "same"))):
        given = {name: _plain(value) for name, value in pair.items()}
        yield _checked(NewDecision, given, "pairs", position)


def _checked(schema: type[BaseModel], given: dict[str, Any], *place: str | int) -> dict[str, Any]:
    try:
        schema.model_validate(given)
    except ValidationError as error:
        placed = [{**found, "loc": (*place, *found["loc"])} for found in error.errors()]
        raise invalid(invalid_request(placed).problem.detail) from None
    return given


def _cell(given: object) -> object:
    """Dates as ISO text, and the marks that data frames have for an empty cell as null."""
    value = _plain(given)
    if isinstance(value, float | Decimal | date) and value != value:
        return None
    return value.isoformat() if isinstance(value, date) else float(value) if isinstance(value, Decimal) else value


def encode(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


def split(items: Iterable[object], most: int) -> list[list[bytes]]:
    """The items as JSON, in parts of at most `most` items and PART_BYTES. No items make one empty part."""
    parts: list[list[bytes]] = [[]]
    size = 0
    for item in map(encode, items):
        if parts[-1] and (len(parts[-1]) == most or size + len(item) > PART_BYTES):
            parts.append([])
            size = 0
        parts[-1].append(item)
        size += len(item) + 1
    return parts


def join(field: str, part: list[bytes], others: Mapping[str, object]) -> bytes:
    """A request's body, from one of `split`'s parts and its other fields."""
    rest = b"".join(b",%b:%b" % (encode(name), encode(value)) for name, value in others.items())
    return b"{%b:[%b]%b}" % (encode(field), b",".join(part), rest)


def _plain(value: Any) -> Any:
    """NumPy's and pandas' arrays and scalars as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def _unusual(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, set | frozenset | range):
        return list(value)
    if isinstance(value, date | Decimal):  # such as a condition's value
        return _cell(value)
    if (plain := _plain(value)) is not value:
        return plain
    raise invalid(f"{value!r:.200} cannot be sent as JSON. Use strings, numbers, lists and dictionaries.")


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_unusual)
