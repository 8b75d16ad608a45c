"""Answering look-ups in names, with their evidence."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from relatrix.engine.lookups.entity_list import KEY, EntityList, to_cells
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Notice
from relatrix.schemas.entities import Value
from relatrix.values import arrays
from relatrix_models.matching import agreement_of
from relatrix_models.matching.lookup import LABEL, Answers

Json = dict[str, Any]

_MOST_CHARACTERS = 200  # of a value that is shown
_EVEN = 0.5


class Question(NamedTuple):
    cells: list[tuple[int, Value]]  # fields and values; a field may have several
    limit: int
    warnings: list[Notice]  # from reading it


class Finder:
    """One request's. Its results are ``LookedUp`` as plain JSON, since making models would take longer than finding."""

    def __init__(self, snapshot: Snapshot, listed: EntityList, min_probability: float, with_evidence: bool) -> None:
        self._snapshot = snapshot
        self._listed = listed
        self._min_probability = min_probability
        self._with_evidence = with_evidence
        attribute_names = {field: name for name, (field, _) in snapshot.entities.defined.items()}
        self._titles = {LABEL: "label", KEY: "key"} | attribute_names

    def find(self, questions: Sequence[Question]) -> list[Json]:
        results: list[Json] = [{"answers": [], "none_probability": 1.0, "warnings": one.warnings} for one in questions]
        asked = [question.cells for question in questions]
        found = self._look_up(asked)
        if found is None:
            return results

        totals = np.bincount(found.asked_rows, found.probabilities, minlength=len(questions))
        best = np.zeros(len(questions))
        np.maximum.at(best, found.asked_rows, found.probabilities)
        for result, total, highest in zip(results, totals.tolist(), best.tolist(), strict=True):
            result["none_probability"] = max(1 - total, 0)
            if highest < _EVEN < total and total - highest > highest / 2:
                detail = "Several entities fit this row about as well. Give more of its attributes, or merge them."
                result["warnings"].append(Notice(code="ambiguous_row", detail=detail))

        likely = np.flatnonzero(found.probabilities >= self._min_probability)
        likely = likely[np.argsort(-found.probabilities[likely], kind="stable")]
        evidence = self._describe_evidence(found, likely, asked) if self._with_evidence else {}
        for candidate in likely.tolist():
            row = found.asked_rows.item(candidate)
            if len(results[row]["answers"]) < questions[row].limit:
                entity = found.stored_rows.item(candidate)
                answer = {
                    "name": self._snapshot.names[entity],
                    "label": self._snapshot.entities.label(entity),
                    "type": self._snapshot.entities.type(entity),
                    "probability": found.probabilities.item(candidate),
                    "evidence": evidence.get(candidate, []),
                }
                results[row]["answers"].append(answer)
        return results

    def _look_up(self, asked: list[list[tuple[int, Value]]]) -> Answers | None:
        rows = np.arange(len(asked)).repeat([len(cells) for cells in asked])
        fields = np.array([field for cells in asked for field, _ in cells], dtype=np.int64)
        values = arrays.encode([value for cells in asked for _, value in cells])
        return self._listed.stored.look_up(to_cells(rows, fields, values))

    def _describe_evidence(
        self, found: Answers, candidates: np.typing.NDArray[np.int64], asked: list[list[tuple[int, Value]]]
    ) -> dict[int, list[Json]]:
        """By candidate, the weightiest first. What the entity has no value for comes last."""
        evidence = found.evidence
        entries = np.flatnonzero(np.isin(evidence.candidates, candidates))
        entries = entries[np.argsort(-abs(evidence.weights[entries]), kind="stable")]
        lefts = arrays.decode(pa.RecordBatch.from_struct_array(evidence.asked_values.take(entries)))
        rights = arrays.decode(pa.RecordBatch.from_struct_array(evidence.stored_values.take(entries)))
        by_field: dict[int, dict[int, Json]] = defaultdict(dict)
        for entry, left, right in zip(entries.tolist(), lefts, rights, strict=True):
            field = evidence.fields.item(entry)
            agreement = agreement_of(evidence.similarities.item(entry))
            reason = self._reason(field, left, right, agreement, evidence.weights.item(entry))
            by_field[evidence.candidates.item(entry)][field] = reason
        for candidate, reasons in by_field.items():
            for field, value in asked[found.asked_rows.item(candidate)]:
                if field not in reasons:
                    reasons[field] = self._reason(field, value, None, "missing", 0.0)
        return {candidate: list(reasons.values()) for candidate, reasons in by_field.items()}

    def _reason(self, field: int, left: Value, right: Value | None, agreement: str, weight: float) -> Json:
        shown = [value[:_MOST_CHARACTERS] if isinstance(value, str) else value for value in (left, right)]
        title = self._titles[field]
        return {"field": title, "left": shown[0], "right": shown[1], "agreement": agreement, "weight": round(weight, 2)}
