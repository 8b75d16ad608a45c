"""Values in the wrong column: the cells of a row that were swapped, shifted or moved to an empty one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy.special import expit

from relatrix_models.tables.cleaning.cells import Cells, to_shapes
from relatrix_models.tables.cleaning.density import Density, measure_remoteness
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, quote
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats, Mask
from relatrix_models.tables.constraints.domains import find_step
from relatrix_models.tables.constraints.grouping import BLANK

_REACH = 8  # columns to either side, within which a value may have strayed
_FOREIGN = np.log(8)  # a text is foreign to its column if it is this much likelier in another, in log-odds
_MOST_FOREIGN = 0.15  # of a column's cells; if more would do as well in another, the two columns are simply alike
_MOST_FOR_OUTLIER = np.log(300)  # the log-odds that a number which lies far out belongs elsewhere; it may be true
_PRIOR_RATE = 1e-4  # of rows in which a given set of cells has changed places
_SURE = 0.98
_IMPOSSIBLE = -1e6

_Move = tuple[tuple[int, int], ...]  # from one place to another, for each cell that moves
_Gains = dict[tuple[int, int], Floats]  # by two places: each text's log-odds of belonging in the second, not the first


def find_misplaced_values(draft: Draft) -> Iterator[Finding]:
    """In each row, the foreign and the empty cells are dealt out again so that they fit their columns best."""
    profiles = [_Profile(cells) for cells in draft.columns if cells.counts.sum() >= 2 * MIN_SUPPORT]
    gains: _Gains = {}
    is_foreign = np.zeros((len(profiles), len(draft)), dtype=bool)
    for place, profile in enumerate(profiles):
        for other in range(max(place - _REACH, 0), min(place + _REACH + 1, len(profiles))):
            if other != place and (found := profile.compare(profiles[other])) is not None:
                gains[place, other] = found
                is_foreign[place] |= profile.cells.in_rows(found > 0)
    if not gains:
        return
    is_loose = is_foreign | np.array([profile.cells.codes == BLANK for profile in profiles])
    moves: dict[_Move, dict[int, float]] = {}
    for row in np.flatnonzero(is_foreign.any(axis=0) & (is_loose.sum(axis=0) > 1)).tolist():
        for move, log_odds in _rearrange(row, np.flatnonzero(is_loose[:, row]).tolist(), profiles, gains):
            moves.setdefault(move, {})[row] = log_odds
    for move, by_row in moves.items():
        probabilities = _weigh_move(np.array(list(by_row.values())), len(draft))
        for row, probability in zip(by_row, probabilities.tolist(), strict=True):
            if probability >= LOWEST_SUSPICION:
                yield from _report(row, move, probability, profiles)


@dataclass(frozen=True, eq=False)
class _Profile:
    """What a column's cells look like."""

    cells: Cells

    def compare(self, other: "_Profile") -> Floats | None:
        """Each text's log-odds of belonging in the other column, where it is foreign. None if no text is."""
        cells = self.cells
        if not self._may_be_foreign.any():
            return None
        shape_gains = np.log(other._share_of_shapes(self) / self._own_shape_shares)
        gains = np.log(other._chances(self) / self._own_chances)
        # Other misplaced copies make a text look at home, but its shape still gives it away.
        gains = np.where(gains > 0, np.maximum(gains, shape_gains), gains)
        is_foreign = (gains > _FOREIGN) & self._may_be_foreign
        is_shared = (gains > -_FOREIGN) & other._knows(self) & ~cells.means_no_value
        if not is_foreign.any() or cells.counts[is_foreign | is_shared].sum() > _MOST_FOREIGN * cells.counts.sum():
            return None
        if np.sum(~is_foreign) < 2 and other._knows(self).all():  # two flags that are seldom set together
            return None
        gains = np.where(self._is_readable, gains.clip(max=_MOST_FOR_OUTLIER), gains)
        return np.where(is_foreign, gains, _IMPOSSIBLE)

    @cached_property
    def blank_share(self) -> float:
        return float(np.mean(self.cells.codes == BLANK)) + 0.01

    def _chances(self, other: "_Profile") -> Floats:
        """That a cell of this column has each text of the other. A cell is left out of its own column's counts."""
        cells = self.cells
        seen = _look_up(other.cells.distinct, cells.distinct, cells.counts) - (other is self)
        unseen = other._spelling_chances
        if self._density is not None:
            step = find_step(cells.column) or 1e-6
            steps = other._numbers / step
            as_number = np.fmin(self._density.per_unit(other._numbers) * step, 1)
            as_number *= np.where(np.abs(steps - np.round(steps)) > 1e-3, 1e-3, 1)
            unseen = np.where(np.isnan(other._numbers), unseen, as_number)
        novelty = np.sum(cells.counts == 1) + 0.5
        return np.asarray((seen + novelty * self._share_of_shapes(other) * unseen) / (cells.counts.sum() + novelty))

    def _share_of_shapes(self, other: "_Profile") -> Floats:
        """For each text of the other column, the share of this one's cells that have its shape."""
        counts = np.bincount(self._shapes.indices.to_numpy(), self.cells.counts)
        by_shape = _look_up(other._shapes.dictionary, self._shapes.dictionary, counts) - (other is self)
        return np.asarray((by_shape[other._shapes.indices.to_numpy()] + 0.01) / counts.sum())

    def _knows(self, other: "_Profile") -> Mask:
        """For each text of the other column: whether its chance here rests on more than its shape."""
        is_number = ~np.isnan(other._numbers) & (self._density is not None)
        is_seen = pc.is_in(other.cells.distinct, self.cells.distinct).to_numpy(zero_copy_only=False)
        return np.asarray(is_number | is_seen)

    @cached_property
    def _own_chances(self) -> Floats:
        return self._chances(self)

    @cached_property
    def _own_shape_shares(self) -> Floats:
        return self._share_of_shapes(self)

    @cached_property
    def _is_readable(self) -> Mask:
        return np.asarray(self.cells.is_measure & ~np.isnan(self.cells.values))

    @cached_property
    def _may_be_foreign(self) -> Mask:
        """A number or a date that the column can read is foreign only if it lies far out."""
        may_be_foreign = ~self.cells.means_no_value & ~self._is_readable
        if self.cells.is_measure:
            may_be_foreign[self.cells.codes[measure_remoteness(self.cells.column) > 1]] = True
        return may_be_foreign

    @cached_property
    def _shapes(self) -> pa.DictionaryArray:
        return pc.dictionary_encode(to_shapes(self.cells.distinct))

    @cached_property
    def _numbers(self) -> Floats:
        """Each text as a number, or NaN."""
        if self.cells.column.kind == "number":
            return self.cells.values
        plain = pc.if_else(self.cells.matches(r"^-?\d{1,15}(\.\d+)?$"), self.cells.distinct, None)
        return np.asarray(plain.cast(pa.float64()).to_numpy(zero_copy_only=False))

    @cached_property
    def _spelling_chances(self) -> Floats:
        """Of a text among those of its shape. It cancels out between two columns that have not seen the text."""
        return np.asarray(0.2 ** pc.utf8_length(self.cells.distinct).to_numpy().clip(max=8))

    @cached_property
    def _density(self) -> Density | None:
        column = self.cells.column
        return Density.fit(column.values) if column.kind == "number" and not column.is_blank.all() else None


def _look_up(wanted: pa.Array, names: pa.Array, counts: ArrayLike) -> Floats:
    places = pc.index_in(wanted, names).fill_null(BLANK).to_numpy()
    return np.asarray(np.append(counts, 0.0)[places])


def _rearrange(row: int, places: list[int], profiles: list[_Profile], gains: _Gains) -> Iterator[tuple[_Move, float]]:
    """Each cycle in the best new order of these cells of a row, with its log-odds against the present order."""
    scores = np.full((len(places), len(places)), _IMPOSSIBLE)
    for first, place in enumerate(places):
        code = profiles[place].cells.codes[row]
        for second, other in enumerate(places):
            if code == BLANK:
                scores[first, second] = np.log(profiles[other].blank_share / profiles[place].blank_share) - 2
            elif (place, other) in gains:
                scores[first, second] = gains[place, other][code]
    scores -= np.log(np.maximum(np.abs(np.subtract.outer(places, places)), 1))  # most values stray next door
    np.fill_diagonal(scores, 0)
    from scipy.optimize import linear_sum_assignment  # slow to load, and most tables have no row that needs it

    following = dict(enumerate(linear_sum_assignment(scores, maximize=True)[1].tolist()))
    while following:
        first = min(following)
        cycle = []
        while first in following:
            cycle.append((first, following.pop(first)))
            first = cycle[-1][1]
        if len(cycle) > 1:
            move = tuple((places[first], places[second]) for first, second in cycle)
            yield move, float(sum(scores[step] for step in cycle))


def _weigh_move(log_odds: Floats, row_count: int) -> Floats:
    """The chance of one move in each row that suggests it. Its rate is fitted on the other rows."""
    posteriors = np.ones(len(log_odds))
    for _ in range(20):
        rates = _PRIOR_RATE + (posteriors.sum() - posteriors) / row_count
        posteriors = expit(log_odds + np.log(rates))
    return _SURE * posteriors


def _report(row: int, move: _Move, probability: float, profiles: list[_Profile]) -> Iterator[Finding]:
    homes = {place: profiles[other].cells.name for place, other in move}
    for place, other in move:
        origin, target = profiles[place].cells, profiles[other].cells
        text = origin.text_at(row)
        if text is None:
            reason = f"{quote(target.text_at(row))} belongs in {homes[other]}"
        else:
            reason = f"{quote(text)} stood in {origin.name}, and is like the values of {target.name}"
        if text != target.text_at(row):
            yield Finding(row, target.name, f"moved from {origin.name}", probability, reason, Repair(text, probability))
