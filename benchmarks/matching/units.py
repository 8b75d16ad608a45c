"""What the DR units add: the same search in process, with them and with the cosine of the spellings alone."""

import numpy as np

from benchmarks.matching.cases import Case
from relatrix.values.folding import fold
from relatrix_models.data.graph import Floats
from relatrix_models.fitting.control import Control
from relatrix_models.matching.clusters import cluster
from relatrix_models.matching.decisions import Decisions
from relatrix_models.matching.records.comparison import UNITS
from relatrix_models.matching.records.fields import MISSING, Values
from relatrix_models.matching.records.search import match_records

_LABELS, _NUMBERS = ("title", "name", "Site name"), ("year", "price")


def f1_by_units(case: Case) -> tuple[float, float, float]:
    rows = case.joined().tables[0]
    second = np.arange(len(rows)) >= len(case.tables[0]) if len(case.tables) > 1 else None
    values = [_values(name, [fold(row[name].strip()) for row in rows]) for name in rows[0] if name != "id"]
    ids, undecided = np.array([row["id"] for row in rows]), Decisions.of(len(rows), np.empty((0, 3), np.int64))

    def f1(weights: Floats | None, thresholds: list[float]) -> list[float]:
        found = match_records(values, second, undecided, Control(), weights)
        return [
            case.f1(ids[labels == label] for label in np.flatnonzero(np.bincount(labels) > 1))
            for least in thresholds
            for labels in [
                cluster(
                    undecided.groups, undecided.apart, found.compared.keys, found.chances, least, second is not None
                )
            ]
        ]

    by_cosine = f1(np.eye(len(UNITS), dtype=np.float32)[0], [0.5, 0.01, 0.03, 0.1, 0.3, 0.7, 0.9])
    return f1(None, [0.5])[0], by_cosine[0], max(by_cosine)


def _values(name: str, cells: list[str]) -> Values:
    texts = sorted(set(cells) - {""})
    places = {text: place for place, text in enumerate(texts)}
    codes = np.array([places.get(cell, MISSING) for cell in cells])
    return Values(codes, texts, np.array(texts, float) if name in _NUMBERS else None, name in _LABELS)
