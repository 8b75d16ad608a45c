"""Everything that was learned of one attribute."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.categories import CategoryHead, Classes
from relatrix_models.tables.prediction.folds import Fold
from relatrix_models.tables.prediction.inputs import Layout
from relatrix_models.tables.prediction.numbers import NumberHead, Numbers
from relatrix_models.tables.prediction.sheet import Sheet, Values
from relatrix_models.tables.prediction.target import Target, fold_bits

UNSEEN = -1  # in place of the part of a row whose cell is blank
_CONTEXT = 6  # columns that an interval's width may depend on
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows' features."""

    matrix: Values
    lifts: Values  # see ``Layout.lifts``
    parts: Ids


@dataclass(frozen=True, eq=False)
class Ensemble:
    """With no folds it has no opinion, which leaves the commonest value or the median."""

    layout: Layout
    folds: tuple[Fold, ...]
    importance: Values  # each column's share

    def read(self, sheet: Sheet, rows: Ids) -> Rows:
        """A stored cell is hidden with its whole fold, exactly as when that fold was held out."""
        layout, stored = self.layout, np.isfinite(sheet.read(self.layout.target.name, rows))
        parts, folds = layout.target.parts(sheet, rows), max(len(self.folds), 1)
        hidden = np.where(stored, fold_bits(folds)[parts % folds], 0)
        matrix = layout.voted(sheet, rows, hidden, layout.fixed(sheet, rows))
        return Rows(matrix, layout.lifts(sheet, rows, hidden), np.where(stored, parts, UNSEEN))

    def without(self, rows: Rows, dropped: Mask) -> Rows:
        """``dropped`` is (features,) or (rows, features)."""
        kept = ~np.atleast_2d(dropped)[:, self.layout.direct].T[:, :, None]
        return Rows(self.layout.without(rows.matrix, dropped), rows.lifts * kept, rows.parts)

    def opinions(self, rows: Rows) -> Values:
        """(models and votes, rows, outputs). A stored cell gets the fold that never saw it, and a blank the mean."""
        target = self.layout.target
        found = np.zeros((self.models, len(rows.parts), len(target.prior)), dtype=np.float32)
        for number, fold in enumerate(self.folds):
            shares = np.where(rows.parts == UNSEEN, 1 / len(self.folds), rows.parts % len(self.folds) == number)
            if len(some := np.flatnonzero(shares)):
                found[:, some] += fold.opinions(target, rows.matrix[some]) * shares[some, None]
        return np.concatenate([found, rows.lifts])

    @property
    def models(self) -> int:
        return sum(len(fold.trees) + bool(fold.forest) + bool(fold.kernel) for fold in self.folds[:1])

    def lost(self, rows: Rows) -> Values:
        """The share of the features' importance that each row lacks."""
        return np.isnan(rows.matrix) @ self.importance

    def context(self, rows: Rows) -> Values:
        return rows.matrix[:, np.argsort(-self.importance, kind="stable")[:_CONTEXT]]

    @cached_property
    def feature_importance(self) -> Values:
        return np.bincount(self.layout.owners, self.importance, len(self.layout.features)).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Predictor:
    ensemble: Ensemble
    head: CategoryHead | NumberHead

    @property
    def target(self) -> Target:
        return self.ensemble.layout.target

    def predict(self, rows: Rows, opinions: Values | None = None) -> Classes | Numbers:
        ensemble = self.ensemble
        opinions = ensemble.opinions(rows) if opinions is None else opinions
        if isinstance(self.head, CategoryHead):
            return self.head.predict(self.target, opinions, ensemble.lost(rows))
        return self.head.predict(opinions, ensemble.lost(rows), ensemble.context(rows), halves_of(rows.parts))

    def chunks(self, rows: Ids) -> list[Ids]:
        """As many rows at a time as keep the arrays small."""
        layout = self.ensemble.layout
        each = len(layout.owners) + len(self.target.prior) * (len(layout.direct) + 4) + 100
        size = _VALUES_AT_ONCE // each
        return [rows[first : first + size] for first in range(0, len(rows), size)]


def halves_of(parts: Ids) -> Ids:
    return np.where(parts == UNSEEN, UNSEEN, parts % 2)
