"""Which columns of one table say the same as which of another, judged by their values in likely pairs of rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.data.table import Column
from relatrix_models.matching.records import candidates
from relatrix_models.matching.records.comparison import Records
from relatrix_models.matching.records.fields import BLANK, Field, read_field, read_fields

_ROWS_TRIED = 500  # of the smaller table
_MOST_ROWS_SEARCHED = 50_000  # of the larger
_PAIRS_KEPT = 200
_FEW_PAIRS = 30  # too few to show that two columns of one name are unrelated
_LEAST_LIKENESS = 0.2
_SAME_HEADING = 0.3  # added to the likeness of two columns of one name
_LEAST_SHARE_OF_A_PART = 0.35  # of its further trigrams that must be in the whole, beyond chance
_FEWEST_VALUES_OF_A_MEASURE = 30
_WIDEST_GAP_OF_SHARES = 0.2
_FEWEST_NEGATED = 5  # distinct numbers; fewer may coincide

# Positions of columns that say one thing: some of the left table, and some of the right.
_Group = tuple[list[int], list[int]]
_Grams = list[set[str]]  # of a column's cell in each likely pair


def read_shared_fields(left: list[Column], right: list[Column]) -> list[Field]:
    """The fields that two tables have in common. A column is in one at most."""
    fields = []
    for left_positions, right_positions in _align_columns(left, right):
        ones = [left[position] for position in sorted(left_positions)]
        others = [right[position] for position in sorted(right_positions)]
        names = tuple(column.name for column in ones), tuple(column.name for column in others)
        columns = _with_one_sign(_join(ones), _join(others))
        fields += [replace(field, column_names=names) for field in read_fields([columns])]
    return fields


def _align_columns(left: list[Column], right: list[Column]) -> list[_Group]:
    if not left or not right:
        return []
    if len(left) == len(right) == 1:
        return [([0], [0])]
    left_fields, right_fields = _sample_fields(left, right)
    left_rows, right_rows = _likely_pairs(left_fields, right_fields)
    left_grams = [_grams_of_cells(field, left_rows) for field in left_fields]
    right_grams = [_grams_of_cells(field, right_rows) for field in right_fields]
    left_measures = [_sorted_measure(field) for field in left_fields]
    right_measures = [_sorted_measure(field) for field in right_fields]

    likeness = np.zeros((len(left), len(right)))
    for row, field in enumerate(left_fields):
        for column, other in enumerate(right_fields):
            same_heading = field.headings[0].casefold() == other.headings[0].casefold()
            likeness[row, column] = _likeness_beyond_chance(left_grams[row], right_grams[column])
            if field.numbers is not None and other.numbers is not None:
                likeness[row, column] += _correlation(field, left_rows, other, right_rows)
            # Where the tables share few rows, the pairs cannot show that two measures are one.
            if field.is_date == other.is_date and _are_spread_alike(left_measures[row], right_measures[column]):
                likeness[row, column] = max(likeness[row, column], _LEAST_LIKENESS)
            if same_heading and (likeness[row, column] >= _LEAST_LIKENESS / 2 or len(left_rows) < _FEW_PAIRS):
                likeness[row, column] += _SAME_HEADING

    groups = []
    while likeness.max() >= _LEAST_LIKENESS:
        row, column = divmod(int(likeness.argmax()), len(right))
        groups.append(([row], [column]))
        likeness[row, :] = 0
        likeness[:, column] = 0
    left_trigrams = [_trigrams_of_cells(field, left_rows) for field in left_fields]
    right_trigrams = [_trigrams_of_cells(field, right_rows) for field in right_fields]
    _add_further_parts(groups, left_trigrams, right_trigrams)
    _add_further_parts([(others, ones) for ones, others in groups], right_trigrams, left_trigrams)
    return groups


def _add_further_parts(groups: list[_Group], own_grams: list[_Grams], other_grams: list[_Grams]) -> None:
    """Add each unpaired column of the first table to any group that it completes, as a given name does a full name."""
    unpaired = set(range(len(own_grams))).difference(*(parts for parts, _ in groups))
    wholes = [(parts, other_grams[others[0]]) for parts, others in groups if len(others) == 1]
    for column in sorted(unpaired):
        shares = []
        for parts, whole in wholes:
            cells = zip(own_grams[column], *(own_grams[part] for part in parts), strict=True)
            further = [own.difference(*others) for own, *others in cells]
            shares.append(_share_within(further, whole) - _share_within(further, whole[::-1]))
        if max(shares, default=0) >= _LEAST_SHARE_OF_A_PART:
            wholes[int(np.argmax(shares))][0].append(column)


def _share_within(parts: _Grams, wholes: _Grams) -> float:
    """The mean share of a part that is in its whole. An empty part has none."""
    shares = [len(part & whole) / len(part) for part, whole in zip(parts, wholes, strict=True) if part]
    return sum(shares) / max(len(parts), 1)


def _join(columns: list[Column]) -> Column:
    """One column with the words of all."""
    if len(columns) == 1:
        return columns[0]
    texts = [column.texts.cast(pa.string()).fill_null("") for column in columns]
    return Column.from_texts(columns[0].name, pc.binary_join_element_wise(*texts, " "))


def _with_one_sign(left: Column, right: Column) -> tuple[Column, Column]:
    """The right one negated, if it then has far more of the left one's numbers, as a bank's debits may."""
    if not left.kind == right.kind == "number":
        return left, right
    as_they_are, negated = (len(np.intersect1d(sign * right.values, left.values)) for sign in (1, -1))
    if negated < 2 * as_they_are + _FEWEST_NEGATED:
        return left, right
    return left, replace(right, values=0 - right.values)  # subtracting gives no negative zero


def _sample_fields(left: list[Column], right: list[Column]) -> tuple[list[Field], list[Field]]:
    """A field for each column, over evenly spaced rows of its table."""
    counts = len(left[0].values), len(right[0].values)
    limits = (_ROWS_TRIED, _MOST_ROWS_SEARCHED) if counts[0] <= counts[1] else (_MOST_ROWS_SEARCHED, _ROWS_TRIED)
    sides = []
    for columns, count, limit in zip((left, right), counts, limits, strict=True):
        rows = np.arange(0, count, count // limit + 1)
        sides.append([read_field([column.take(rows)]) for column in columns])
    return sides[0], sides[1]


def _likely_pairs(left: list[Field], right: list[Field]) -> tuple[Ids, Ids]:
    """The left and right rows of the pairs that share the most, in whichever columns."""
    left_count = len(left[0].codes)
    right_count = len(right[0].codes)
    stacked = [
        replace(field, codes=np.append(field.codes, np.full(right_count, BLANK)), numbers=None) for field in left
    ]
    stacked += [
        replace(field, codes=np.append(np.full(left_count, BLANK), field.codes), numbers=None) for field in right
    ]
    vectors = candidates.record_vectors(Records(stacked, np.arange(left_count + right_count)), np.ones(len(stacked)))
    if left_count <= right_count:
        ones, others, overlaps = candidates.nearest(vectors[:left_count], vectors[left_count:], 1)
    else:
        others, ones, overlaps = candidates.nearest(vectors[left_count:], vectors[:left_count], 1)
    best = np.argsort(-overlaps, kind="stable")[:_PAIRS_KEPT]
    return ones[best], others[best]


def _grams_of_cells(field: Field, rows: Ids) -> _Grams:
    """As ``_trigrams_of_cells``, but a number is one piece, without its sign."""
    texts = np.append(field.texts, "")[field.codes[rows]]
    if field.numbers is not None:
        return [{text.removeprefix("-")} if text else set() for text in texts]
    return [{text} if text.isdigit() else _trigrams(text) for text in texts]


def _trigrams_of_cells(field: Field, rows: Ids) -> _Grams:
    return [_trigrams(text) for text in np.append(field.texts, "")[field.codes[rows]]]


def _trigrams(text: str) -> set[str]:
    """Its runs of three characters."""
    return {f" {text} "[at : at + 3] for at in range(len(text))}


def _likeness_beyond_chance(ones: _Grams, others: _Grams) -> float:
    by_chance = _likeness(ones, others[::-1])
    return (_likeness(ones, others) - by_chance) / (1.1 - by_chance)


def _likeness(ones: _Grams, others: _Grams) -> float:
    """The mean cosine of the cells. A column that is seldom filled must not take the partner of one that always is."""
    cosines = [
        len(one & other) / (len(one) * len(other)) ** 0.5
        for one, other in zip(ones, others, strict=True)
        if one and other
    ]
    return float(sum(cosines) / (len(cosines) * len(ones) + 1e-9) ** 0.5)


def _correlation(left: Field, left_rows: Ids, right: Field, right_rows: Ids) -> float:
    """Near 1 if the two numbers are close in most pairs, as two shops' prices are, and 0 if they are unrelated."""
    ones = _numbers_of(left, left_rows)
    others = _numbers_of(right, right_rows)
    both = ~np.isnan(ones + others)
    if not both.any():
        return 0.0
    in_pairs = np.median(abs(ones[both] - others[both]))
    by_chance = np.median(abs(ones[both] - others[both][::-1]))
    return float(max(1 - 2 * in_pairs / by_chance, 0)) if by_chance else 0.0


def _sorted_measure(field: Field) -> Doubles | None:
    """Its numbers' sizes, ascending, if it is a varied measure.

    Distinct whole numbers are none. They may be ids, which two tables give to different things.
    """
    if field.numbers is None:
        return None
    sizes = np.sort(np.abs(_numbers_of(field, np.flatnonzero(field.is_filled))))
    value_count = len(np.unique(sizes))
    may_be_ids = value_count == len(sizes) and not (sizes % 1).any()
    return sizes if value_count >= _FEWEST_VALUES_OF_A_MEASURE and not may_be_ids else None


def _are_spread_alike(ones: Doubles | None, others: Doubles | None) -> bool:
    """Whether two sorted measures could be samples of one distribution, by the Kolmogorov-Smirnov distance."""
    if ones is None or others is None:
        return False
    both = np.append(ones, others)
    left_shares, right_shares = (some.searchsorted(both, "right") / len(some) for some in (ones, others))
    return bool(np.abs(left_shares - right_shares).max() < _WIDEST_GAP_OF_SHARES)


def _numbers_of(field: Field, rows: Ids) -> Doubles:
    assert field.numbers is not None
    return np.append(field.numbers, np.nan)[field.codes[rows]]
