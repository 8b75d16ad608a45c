"""Taking deleted entities out of the JSON that jobs leave behind. Nothing here touches the database."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from relatrix.engine import claims
from relatrix.engine.aliases import cell_field
from relatrix.engine.entities import Entities
from relatrix.values import blocks

Json = dict[str, Any]

_TOKEN = re.compile(r"\w+|[^\w\s]")
_QUOTED_TOKENS = 8  # a message may cut a long value, so only its start is looked for
# A finding or a statement is *about* the names in these fields.
_NAME_FIELDS = ("subject", "object", "entity", "left", "right")
# This describes a file's columns, whose headings may happen to equal a name.
_HEADING_FIELD = "columns"
# These quote a file's rows as they were typed, in which no entity can be told.
_TYPED_FIELDS = ("samples", "strays", "bad_rows")
# Each item of this list describes a table, and stays.
_TABLES_FIELD = "tables"
_REMOVED_DETAIL = "This message named an entity that has since been deleted."


class DeletedEntities:
    """The texts by which some deleted entities can be recognised."""

    def __init__(self, names: dict[int, str], entities: Entities) -> None:
        """``names`` are by id. ``entities`` is from before the deletion, with no merges applied."""
        self.names = set(names.values())
        self._ids = np.array(list(names), dtype=np.int64)
        self._entities = entities
        self._verdicts: dict[str, bool] = {}

    def are_subject_of(self, item: Json) -> bool:
        return any(isinstance(item.get(field), str) and item[field] in self.names for field in _NAME_FIELDS)

    def are_mentioned_in(self, value: object) -> bool:
        """Whether any text in it has a name or a label as whole words, or quotes one of their values."""
        if isinstance(value, dict):
            return any(map(self.are_mentioned_in, value.values()))
        if isinstance(value, list):
            return any(map(self.are_mentioned_in, value))
        if not isinstance(value, str):
            return False
        if value not in self._verdicts:
            self._verdicts[value] = self._holds_phrase(_tokenise(value))
        return self._verdicts[value]

    def _holds_phrase(self, tokens: tuple[str, ...]) -> bool:
        return any(
            tokens[start : start + length] in phrases
            for length, phrases in self._phrases_by_length.items()
            for start in range(len(tokens) - length + 1)
        )

    @cached_property
    def _phrases_by_length(self) -> dict[int, set[tuple[str, ...]]]:
        phrases = {_tokenise(name) for name in self.names}
        phrases |= {_tokenise(repr(name)) for name in self.names}  # as messages write it, with escapes
        for key, claim in claims.from_entities(self._entities, self._ids).items():
            if cell_field(key) == blocks.LABEL:
                phrases.add(_tokenise(str(claim.value)))
            elif cell_field(key) >= blocks.FIRST_ATTRIBUTE and isinstance(claim.value, str):
                phrases.add(_tokenise(repr(claim.value))[:_QUOTED_TOKENS])
        by_length = defaultdict(set)
        for phrase in phrases - {()}:
            by_length[len(phrase)].add(phrase)
        return by_length


def _tokenise(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(text))


def redact_result(result: Json, deleted: DeletedEntities) -> Json:
    """A job's result without the findings about these entities, nor anything else that mentions them."""
    redacted = _redact_fields(result, deleted, skip=["items"])
    if "items" in result:
        redacted["items"] = redact_findings(result["items"], deleted)
    if "clusters" in result:
        redacted |= _redact_clusters(result, deleted)
    for field in result.keys() & _TYPED_FIELDS:
        redacted[field] = []
    return redacted


def redact_findings(findings: list[Json], deleted: DeletedEntities) -> list[Json]:
    """Those about other entities stay, less any evidence that mentions the deleted ones."""
    kept = [_redact_fields(finding, deleted) for finding in findings if not deleted.are_subject_of(finding)]
    for finding in kept:
        if finding.get("expected") and deleted.are_subject_of(finding["expected"]):
            finding["expected"] = None
    return kept


def _redact_fields(record: Json, deleted: DeletedEntities, skip: Iterable[str] = ()) -> Json:
    """A copy in which each list of objects, at any depth, has lost those that mention the entities."""
    redacted = dict(record)
    for field in record.keys() - {*skip, _HEADING_FIELD}:
        value = record[field]
        if isinstance(value, dict):
            redacted[field] = _redact_fields(value, deleted)
        elif field == _TABLES_FIELD:
            redacted[field] = [_redact_fields(table, deleted) for table in value]
        elif isinstance(value, list):
            redacted[field] = [one for one in value if not (isinstance(one, dict) and deleted.are_mentioned_in(one))]
    return redacted


def _redact_clusters(result: Json, deleted: DeletedEntities) -> Json:
    clusters = [[name for name in cluster if name not in deleted.names] for cluster in result["clusters"]]
    staying = [place for place, cluster in enumerate(clusters) if len(cluster) > 1]
    redacted: Json = {"clusters": [clusters[place] for place in staying]}
    if "cluster_probabilities" in result:  # release 1 had none
        redacted["cluster_probabilities"] = [result["cluster_probabilities"][place] for place in staying]
    return redacted


def redact_problem(problem: Json, deleted: DeletedEntities) -> Json:
    """A failed job's error. If it mentions the entities or shows a file's rows, only its kind is left."""
    shows_rows = any(problem.get(field) for field in _TYPED_FIELDS)
    if not shows_rows and not deleted.are_mentioned_in(problem):
        return problem
    detail = _REMOVED_DETAIL if deleted.are_mentioned_in(problem["detail"]) else problem["detail"]
    return {field: problem[field] for field in ("type", "title", "status", "code")} | {"detail": detail}


def redact_training(request: Json, deleted: DeletedEntities) -> Json:
    """The request of a training without the validation facts about these entities."""
    if "validation" not in request:
        return request
    return request | {"validation": [fact for fact in request["validation"] if not deleted.are_subject_of(fact)]}


def redact_evaluation(request: Json, deleted: DeletedEntities) -> Json | None:
    """The request of an evaluation without these entities, or None if it then has nothing to measure."""
    redacted = dict(request)
    for field in request.keys() & {"facts", "filter"}:
        redacted[field] = [fact for fact in request[field] if not deleted.are_subject_of(fact)]
    if request.get("candidates"):
        redacted["candidates"] = [name for name in request["candidates"] if name not in deleted.names]
    if not redacted["facts"] or redacted.get("candidates") == [] or deleted.are_subject_of(request.get("where") or {}):
        return None
    return redacted
