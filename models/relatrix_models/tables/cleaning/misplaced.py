"""Values in the wrong column: swapped, shifted or moved cells, and a value that slipped into its neighbour's cell."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import linear_sum_assignment

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.density import Density, measure_remoteness
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, quote
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats, Mask
from relatrix_models.tables.constraints.domains import find_step
from relatrix_models.tables.constraints.grouping import BLANK, sample_rows

_REACH = 8  # columns to either side, within which a value may have strayed
_FOREIGN = 20  # a text is foreign to its column if it is this many times likelier in another
_MOST_FOREIGN = 0.15  # of a column's cells; if more are likelier elsewhere, the two columns are simply alike
_OUTLIER_ODDS = 300  # at most, that a number which lies far out belongs elsewhere; it may be a true extreme
_PRIOR_RATE = 1e-4  # of rows in which a given set of cells has changed places
_JOINED = re.compile(r"(.*?\S)(?:\s*[,;/|]\s*|\s+-\s+|\s+)(?=\S)")


def find_misplaced_values(draft: Draft) -> Iterator[Finding]:
    columns = [cells for cells in draft.columns if cells.counts.sum() >= 2 * MIN_SUPPORT]
    yield from _find_moved_cells([_Profile(cells) for cells in columns])
    for (place, host), (other, guest) in permutations(enumerate(columns), 2):
        if abs(place - other) <= 2:
            yield from _find_joined_cells(host, guest, follows=other > place)


def _shapes(texts: pa.Array) -> pa.Array:
    """Such as `9 a` for `12 oz`. Any run of words is one `a`."""
    shapes = pc.replace_substring_regex(texts, r"\pL[\pL\s.,'&_-]*", "a")
    return pc.replace_substring_regex(shapes, r"-?\d[\d.,]*", "9")


@dataclass(frozen=True, eq=False)
class _Profile:
    """What a column's cells look like."""

    cells: Cells

    def chances(self, other: "_Profile", *, own: bool = False) -> Floats:
        """That a cell of this column has each text of the other. With ``own``, the cell itself is left out."""
        cells = self.cells
        total = cells.counts.sum()
        seen = _look_up(other.cells.distinct, cells.distinct, cells.counts) - own
        shape_names, shape_counts = self._shape_counts
        like = (_look_up(other.shapes, shape_names, shape_counts) - own + 0.01) / total
        if self._density is not None:
            step = find_step(cells.column) or 1e-6
            unseen = np.fmin(self._density.per_unit(other.numbers) * step, 1)
            unseen = np.where(np.isnan(other.numbers), other.spelling_chances, unseen)
            unseen *= np.where(np.abs(other.numbers / step - np.round(other.numbers / step)) > 1e-3, 1e-3, 1)
        else:
            unseen = other.spelling_chances
        novelty = np.sum(cells.counts == 1) + 0.5
        return np.asarray((seen + novelty * like * unseen) / (total + novelty))

    def knows(self, other: "_Profile") -> Mask:
        """For each text of the other column: whether its chance here rests on more than its shape."""
        is_number = ~np.isnan(other.numbers) & (self._density is not None)
        return np.asarray(
            is_number | pc.is_in(other.cells.distinct, self.cells.distinct).to_numpy(zero_copy_only=False)
        )

    @cached_property
    def shapes(self) -> pa.Array:
        return _shapes(self.cells.distinct)

    @cached_property
    def numbers(self) -> Floats:
        return self.cells.values if self.cells.column.kind == "number" else _read_plain(self.cells.distinct)

    @cached_property
    def spelling_chances(self) -> Floats:
        """Of a text among those of its shape. It cancels out between two columns that have not seen the text."""
        return np.asarray(0.2 ** pc.utf8_length(self.cells.distinct).to_numpy().clip(max=8))

    @cached_property
    def blank_share(self) -> float:
        return float(np.mean(self.cells.codes == BLANK))

    @cached_property
    def _shape_counts(self) -> tuple[pa.Array, np.ndarray]:
        encoded = pc.dictionary_encode(self.shapes)
        return encoded.dictionary, np.bincount(encoded.indices.to_numpy(), self.cells.counts)

    @cached_property
    def _density(self) -> Density | None:
        column = self.cells.column
        return Density.fit(column.values) if column.kind == "number" and not column.is_blank.all() else None


def _look_up(wanted: pa.Array, names: pa.Array, counts: np.ndarray) -> Floats:
    places = pc.index_in(wanted, names).fill_null(BLANK).to_numpy()
    return np.asarray(np.append(counts, 0.0)[places])


def _read_plain(texts: pa.Array) -> Floats:
    plain = pc.if_else(pc.match_substring_regex(texts, r"^-?\d{1,15}(\.\d+)?$"), texts, None)
    return np.asarray(plain.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _find_moved_cells(profiles: list[_Profile]) -> Iterator[Finding]:
    """In each row, the foreign and the empty cells are dealt out again so that they fit their columns best."""
    gains = {}  # by two places: for each text of the first column, its log-odds of belonging in the second
    is_foreign = []
    for place, profile in enumerate(profiles):
        cells = profile.cells
        at_home = profile.chances(profile, own=True)
        is_readable = cells.is_measure & ~np.isnan(cells.values)
        may_be_foreign = ~cells.means_no_value & ~is_readable
        if cells.is_measure:
            may_be_foreign[cells.codes[measure_remoteness(cells.column) > 1]] = True
        foreign = np.zeros(len(cells.distinct), dtype=bool)
        for other in range(max(place - _REACH, 0), min(place + _REACH + 1, len(profiles))):
            if other != place and may_be_foreign.any():
                gain = np.log(profiles[other].chances(profile) / at_home)
                fits = (gain > np.log(_FOREIGN)) & may_be_foreign
                is_shared = (gain > -np.log(_FOREIGN)) & profiles[other].knows(profile) & ~cells.means_no_value
                if fits.any() and cells.counts[fits | is_shared].sum() <= _MOST_FOREIGN * cells.counts.sum():
                    gain = np.where(is_readable, gain.clip(max=np.log(_OUTLIER_ODDS)), gain)
                    gains[place, other] = np.where(fits, gain, -np.inf).astype(np.float32)
                    foreign |= fits
        is_foreign.append(cells.in_rows(foreign))
    if not gains:
        return
    is_loose = np.array(is_foreign) | np.array([profile.cells.codes == BLANK for profile in profiles])
    rows = np.flatnonzero(np.any(is_foreign, axis=0) & (is_loose.sum(axis=0) > 1))
    moves = [
        (row, *_rearrange(row, np.flatnonzero(is_loose[:, row]).tolist(), profiles, gains)) for row in rows.tolist()
    ]
    moves = [move for move in moves if move[1]]
    # The same move in other rows makes it likelier in this one.
    repeats = Counter(move for _, move, gain in moves if gain > -np.log(_PRIOR_RATE))
    for row, move, log_odds in moves:
        others = repeats[move] - (log_odds > -np.log(_PRIOR_RATE))
        rate = _PRIOR_RATE + others / len(is_foreign[0])
        probability = float(0.98 / (1 + np.exp(-log_odds) / rate))
        if probability >= LOWEST_SUSPICION:
            yield from _report_move(row, move, probability, profiles)


_Move = tuple[tuple[int, int], ...]  # from one place to another, for each cell that moves


def _rearrange(
    row: int, places: list[int], profiles: list[_Profile], gains: dict[tuple[int, int], np.ndarray]
) -> tuple[_Move, float]:
    """The best new order of these cells of a row, and its log-odds against the present one."""
    scores = np.full((len(places), len(places)), -1e6)
    for first, place in enumerate(places):
        code = profiles[place].cells.codes[row]
        for second, other in enumerate(places):
            if code == BLANK:
                # A column that is seldom empty may have lost its value, so a blank loses little by moving.
                scores[first, second] = (
                    np.log((profiles[other].blank_share + 0.01) / (profiles[place].blank_share + 0.01)) - 2
                )
            elif (place, other) in gains:
                scores[first, second] = max(gains[place, other][code], -1e6)
    np.fill_diagonal(scores, 0)
    firsts, seconds = linear_sum_assignment(scores, maximize=True)
    move = tuple(
        (places[first], places[second]) for first, second in zip(firsts, seconds, strict=True) if first != second
    )
    return move, float(scores[firsts, seconds].sum())


def _report_move(row: int, move: _Move, probability: float, profiles: list[_Profile]) -> Iterator[Finding]:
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


def _find_joined_cells(host: Cells, guest: Cells, *, follows: bool) -> Iterator[Finding]:
    """Where the guest is empty and the host ends or begins with one of its values, as `Dallas TX` has a state."""
    is_empty: Mask = guest.codes == BLANK
    if not is_empty.any() or not host.matches(r"[\s,;/|]").any():
        return
    filled = np.flatnonzero(~is_empty & (host.codes != BLANK))
    filled = filled[sample_rows(len(filled), 300)]
    by_chance = sum(_split(host.texts[code], guest, follows) is not None for code in host.codes[filled].tolist())
    chance = (by_chance + 0.2) / (len(filled) + 1)
    codes, counts = np.unique(host.codes[is_empty & (host.codes != BLANK)], return_counts=True)
    splits = {code: parts for code in codes.tolist() if (parts := _split(host.texts[code], guest, follows))}
    usual_shapes = Counter(_shapes(pa.array(host.sample, pa.string())).to_pylist())
    own_shapes = _shapes(pa.array([own for own, _ in splits.values()], pa.string())).to_pylist()
    fitting = [usual_shapes[shape] >= len(host.sample) / 20 for shape in own_shapes]
    splits = dict(compress(splits.items(), fitting))
    split_count = counts[np.isin(codes, list(splits))].sum()
    if not splits:
        return
    # As many of the rows with an empty guest would split by chance as of the other rows.
    beyond_chance = max(1 - chance * counts.sum() / split_count, 0)
    for code, (own, moved) in splits.items():
        is_borne_out = split_count > 2 or host.code_of(own) != BLANK or guest.counts[guest.code_of(moved)] > 3
        probability = beyond_chance * (0.97 if is_borne_out else 0.6)
        reason = f"{quote(moved)} slipped from {guest.name} into {host.name}"
        for row in host.rows_with(code):
            if is_empty[row] and probability >= LOWEST_SUSPICION:
                yield Finding(row, host.name, f"holds {guest.name}", probability, reason, Repair(own, probability))
                yield Finding(row, guest.name, f"is in {host.name}", probability, reason, Repair(moved, probability))


def _split(text: str, guest: Cells, follows: bool) -> tuple[str, str] | None:
    """The host's own text, and the longest value of the guest that ends it, or else that begins it."""
    cuts = [(text[: match.end(1)], text[match.end() :]) for match in _JOINED.finditer(text)]
    for own, moved in cuts if follows else [(tail, head) for head, tail in reversed(cuts)]:
        if guest.code_of(moved) != BLANK:
            return own, moved
    return None
