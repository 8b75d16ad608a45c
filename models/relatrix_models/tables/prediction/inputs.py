"""Features as one matrix, for training and answering alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.features import Feature, Reader
from relatrix_models.tables.prediction.sheet import Sheet, Values
from relatrix_models.tables.prediction.target import Target
from relatrix_models.tables.prediction.votes import poll


@dataclass(frozen=True, eq=False)
class Layout:
    target: Target
    features: tuple[Feature, ...]

    @cached_property
    def owners(self) -> Ids:
        """The feature of each column."""
        widths = [feature.width(self.target.outputs) for feature in self.features]
        return np.repeat(np.arange(len(self.features)), widths).astype(np.int64)

    @cached_property
    def starts(self) -> Ids:
        return self.owners.searchsorted(np.arange(len(self.features) + 1))

    @cached_property
    def categorical(self) -> Mask:
        return np.array([feature.kind == "category" for feature in self.features], dtype=bool)[self.owners]

    @cached_property
    def direct(self) -> list[int]:
        """The votes that also enter the blend by themselves, since the trees cannot tell all the classes apart."""
        if len(self.target.prior) <= self.target.outputs:
            return []
        return [place for place, feature in enumerate(self.features) if feature.is_vote]

    def fixed(self, sheet: Sheet, rows: Ids) -> Values:
        """(rows, columns), with the votes left blank."""
        matrix, reader = np.full((len(rows), len(self.owners)), np.nan), Reader(sheet, rows)
        for place, feature in enumerate(self.features):
            if not feature.is_vote:
                matrix[:, self.starts[place] : self.starts[place + 1]] = reader.read(feature)
        return matrix

    def voted(self, sheet: Sheet, rows: Ids, hidden: Ids, fixed: Values) -> Values:
        """The whole matrix. ``hidden`` has each row's parts that may not vote."""
        matrix = fixed.copy()
        for place, feature in enumerate(self.features):
            if feature.is_vote:
                means, counts = poll(sheet, self.target, feature, rows, hidden, self.target.output_prior)
                block = np.column_stack([counts, means[:, : feature.width(self.target.outputs) - 1]])
                matrix[counts > 0, self.starts[place] : self.starts[place + 1]] = block[counts > 0]
        return matrix

    def lifts(self, sheet: Sheet, rows: Ids, hidden: Ids) -> Values:
        """(direct votes, rows, classes): the log of how much likelier each vote makes each class."""
        prior = self.target.prior
        lifts = np.empty((len(self.direct), len(rows), len(prior)), dtype=np.float32)
        for lift, place in zip(lifts, self.direct, strict=True):
            lift[:] = np.log(
                (poll(sheet, self.target, self.features[place], rows, hidden, prior)[0] / prior).clip(1e-3)
            )
        return lifts

    def blank(self, matrix: Values) -> Mask:
        """(rows, features)"""
        return np.isnan(matrix[:, self.starts[:-1]])

    def without(self, matrix: Values, dropped: Mask) -> Values:
        """The matrix with some features made blank: the same in every row, or each row's own."""
        return np.where(dropped[..., self.owners], np.nan, matrix)

    def resting_on(self, source: int | str | None) -> Mask:
        return np.array([feature.source == source for feature in self.features], dtype=bool)
