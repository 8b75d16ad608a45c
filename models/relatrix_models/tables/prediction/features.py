"""What a cell is predicted from. A feature goes by names and links, so it can be read from any later sheet."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from relatrix_models.data.graph import Ids
from relatrix_models.tables.prediction.scale import bounded
from relatrix_models.tables.prediction.sheet import Path, Sheet, Values

MATRIX_WIDTH, MEANING_WIDTH = 8, 24
FeatureKind = Literal[
    # Of the attribute in the row itself, or in the entities at the end of the path:
    "number",  # the mean
    "sum",
    "calendar",  # a date's month, weekday and hour
    "category",  # the commonest value
    # Of the graph:
    "count",  # how many entities the path reaches
    "matrix",  # the row's matrix, reduced to a few numbers
    "meaning",  # the vector of the row's text, reduced likewise
    # Votes, which are the predicted attribute itself in other rows:
    "same_value",  # those with the same value of the attribute
    "same_words",  # those with a word of its text
    "same_meaning",  # those whose text reads most like the row's
    "same_link",  # those whose path ends at the same entity
    "linked",  # those at the end of the path
]


@dataclass(frozen=True)
class Feature:
    kind: FeatureKind
    path: Path = ()
    attribute: str | None = None
    levels: tuple[str, ...] = ()  # of a category; any other value is one more level

    @property
    def is_vote(self) -> bool:
        return self.kind in ("same_value", "same_words", "same_meaning", "same_link", "linked")

    @property
    def keys_are_voters(self) -> bool:
        return self.kind in ("linked", "same_meaning")

    @property
    def source(self) -> int | str | None:
        """The row's own link or cell that this rests on. Features with one source are blank together."""
        if self.kind in ("meaning", "same_meaning"):
            return -1  # no link's number
        return self.path[0] if self.path else self.attribute

    def width(self, outputs: int) -> int:
        if self.is_vote:
            return 1 + (1 if outputs <= 2 else outputs)
        return {"calendar": 3, "matrix": MATRIX_WIDTH, "meaning": MEANING_WIDTH}.get(self.kind, 1)


class Reader:
    """Reads the features that are not votes for some rows, and walks each path once."""

    def __init__(self, sheet: Sheet, rows: Ids) -> None:
        self._sheet, self._rows = sheet, rows
        self._walks: dict[Path, tuple[list[csr_array], Ids]] = {}

    def read(self, feature: Feature) -> Values:
        """(rows, width)"""
        sheet = self._sheet
        if feature.kind == "matrix":
            positions = sheet.positions[self._rows]
            known = (positions >= 0) & (positions < len(sheet.matrices))
            return np.where(known[:, None], sheet.matrices.take(positions, axis=0, mode="clip"), np.nan)
        if feature.kind == "meaning":
            assert sheet.corpus
            leading = sheet.corpus.units[sheet.positions[self._rows], :MEANING_WIDTH]
            return np.where(sheet.has_meaning()[self._rows, None], leading, np.nan)
        if feature.path not in self._walks:
            self._walks[feature.path] = sheet.walk(feature.path, self._rows)
        steps, ends = self._walks[feature.path]
        if feature.attribute is None:
            counts = _summed(steps, np.ones((len(ends), 1)))
            return np.where(counts > 0, counts, np.nan)
        if feature.kind == "category":
            codes = sheet.codes(feature.attribute, ends, feature.levels)[:, None]
            if not steps:
                return codes
            counts = _summed(steps, (codes == np.arange(len(feature.levels) + 1)).astype(np.float32))
            return np.where(counts.any(axis=1), counts.argmax(axis=1), np.nan)[:, None]
        values = bounded(sheet.read(feature.attribute, ends))
        if (column := sheet.columns.get(feature.attribute)) is not None and column.levels:  # it is no longer a number
            values[:] = np.nan
        if feature.kind == "calendar":
            days = np.floor(values)
            return np.column_stack([(days % 365.2425) // 30.44, (days + 3) % 7, 24 * (values - days)])
        if steps:
            sums, counts = _summed(steps, np.column_stack([np.nan_to_num(values), np.isfinite(values)])).T
            values = np.where(counts > 0, sums if feature.kind == "sum" else sums / counts.clip(min=1), np.nan)
        return values[:, None]


def _summed(steps: list[csr_array], values: Values) -> Values:
    for step in reversed(steps):
        values = step @ values
    return values
