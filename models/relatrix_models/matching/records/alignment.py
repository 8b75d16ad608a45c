"""Which column of one table says the same as which of another, judged by their values in likely pairs of rows."""

from dataclasses import replace

import numpy as np

from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.data.table import Column
from relatrix_models.matching.records import candidates
from relatrix_models.matching.records.comparison import Records
from relatrix_models.matching.records.fields import BLANK, Field, read_field

_ROWS_TRIED = 500  # of the smaller table
_MOST_ROWS_SEARCHED = 50_000  # of the larger
_PAIRS_KEPT = 200
_FEW_PAIRS = 30  # too few to show that two columns of one name are unrelated
_LEAST_LIKENESS = 0.2
_SAME_HEADING = 0.3  # added to the likeness of two columns of one name


def align_columns(left: list[Column], right: list[Column]) -> list[tuple[Column, Column]]:
    """The pairs of columns to compare. A column is in one pair at most."""
    if not left or not right:
        return []
    if len(left) == len(right) == 1:
        return [(left[0], right[0])]
    left_fields, right_fields = _sample_fields(left, right)
    left_rows, right_rows = _likely_pairs(left_fields, right_fields)

    right_grams = [_grams_of_cells(field, right_rows) for field in right_fields]
    likeness = np.zeros((len(left), len(right)))
    for row, field in enumerate(left_fields):
        grams = _grams_of_cells(field, left_rows)
        for column, other in enumerate(right_fields):
            same_heading = field.headings[0].casefold() == other.headings[0].casefold()
            in_pairs = _likeness(grams, right_grams[column])
            by_chance = _likeness(grams, right_grams[column][::-1])
            likeness[row, column] = (in_pairs - by_chance) / (1.1 - by_chance)
            if field.numbers is not None and other.numbers is not None:
                likeness[row, column] += _correlation(field, left_rows, other, right_rows)
            if same_heading and (likeness[row, column] >= _LEAST_LIKENESS / 2 or len(left_rows) < _FEW_PAIRS):
                likeness[row, column] += _SAME_HEADING

    pairs = []
    while likeness.max() >= _LEAST_LIKENESS:
        row, column = divmod(int(likeness.argmax()), len(right))
        pairs.append((left[row], right[column]))
        likeness[row, :] = 0
        likeness[:, column] = 0
    return pairs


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


def _grams_of_cells(field: Field, rows: Ids) -> list[set[str]]:
    """The runs of three characters in each cell. A number is one piece."""
    texts = np.append(field.texts, "")[field.codes[rows]]
    if field.numbers is not None:
        return [{text} if text else set() for text in texts]
    return [{text} if text.isdigit() else {f" {text} "[at : at + 3] for at in range(len(text))} for text in texts]


def _likeness(ones: list[set[str]], others: list[set[str]]) -> float:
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


def _numbers_of(field: Field, rows: Ids) -> Doubles:
    assert field.numbers is not None
    return np.append(field.numbers, np.nan)[field.codes[rows]]
