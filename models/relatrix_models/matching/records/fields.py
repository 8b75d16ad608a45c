"""Columns as they are compared. The rows of one table, or of two in turn, are *records*, numbered from 0."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.data.table import Column, Table
from relatrix_models.matching.normalising import normalise
from relatrix_models.matching.records import lexicon

BLANK = -1
Texts = NDArray[np.object_]

_SAMPLED_VALUES = 1000  # enough to tell what kind of text a column holds
_MOST_WORDS_IN_A_NAME = 9  # on average
_MOST_WORDS_IN_A_TITLE = 14  # on average; titles of papers have about 8, and descriptions 30 or more
_LEAST_VARIETY_OF_NAMES = 0.05  # distinct values for each distinct record; a category has fewer
_FEWEST_NAMES = 16  # in a short table, the weekdays and the months must not pass for names
_FEWEST_LONG_NAMES = 5
_WORDS_IN_A_LONG_NAME = 1.5  # on average
_MOST_VALUES_OF_A_CATEGORY = 200
_LEAST_SHARE_OF_GIVEN_NAMES = 0.2  # the lexicon knows a third or more of given names, and a tenth of surnames
_FEWEST_IN_A_SERIES = 4
_WORD_WITH_DIGIT = r"\S*\d\S*"
_LIST = re.compile(r"[;|*]|,.*,")


@dataclass(frozen=True, eq=False)
class Field:
    """One column of one table, or what two tables have in common. One of them may spread it over several columns."""

    column_names: tuple[tuple[str, ...], tuple[str, ...]]  # in the left table and in the right one
    codes: Ids  # for each record, the position of its value in ``texts``, or BLANK
    texts: Texts  # the distinct values, normalised
    numbers: Doubles | None = None  # for numbers and dates, each value's size; NaN for an odd cell such as `2x`
    is_link: bool = False  # whether the texts are the names of other things
    is_list: bool = False  # whether most cells hold several items, such as authors
    is_date: bool = False

    @property
    def headings(self) -> tuple[str, str]:
        """What each table calls it, such as `first + last` and `name`."""
        left, right = map(" + ".join, self.column_names)
        return left, right

    @cached_property
    def is_filled(self) -> Mask:
        return np.asarray(self.codes != BLANK)

    @cached_property
    def chance_of_agreeing(self) -> float:
        """The probability that two filled cells, drawn with replacement, are equal."""
        counts = np.bincount(self.codes[self.is_filled]).astype(np.float64)
        return float(counts @ counts / counts.sum() ** 2) if len(counts) else 1.0

    @cached_property
    def sampled_words(self) -> list[list[str]]:
        """The words of cells from all over the column."""
        codes = self.codes[self.is_filled]
        return [text.split() for text in self.texts[codes[:: len(codes) // _SAMPLED_VALUES + 1]]]

    @cached_property
    def mean_words(self) -> float:
        return sum(map(len, self.sampled_words)) / max(len(self.sampled_words), 1)

    @property
    def is_prose(self) -> bool:
        """Whether it holds descriptions or long lists, which two entries for one thing seldom have alike."""
        return self.mean_words > _MOST_WORDS_IN_A_TITLE

    @cached_property
    def is_name(self) -> bool:
        """Whether it holds a few words, and not codes, lists or sentences."""
        words = [word for words in self.sampled_words for word in words]
        is_wordy = 2 * sum(map(str.isalpha, words)) > len(words)
        return is_wordy and self.mean_words <= _MOST_WORDS_IN_A_NAME and not self.is_list

    @cached_property
    def digit_code_length(self) -> int:
        """The usual length of its values, if most are one word of mainly digits, as `85123A` is. Otherwise 0."""
        single = [words[0] for words in self.sampled_words if len(words) == 1]
        lengths = [len(word) for word in single if word.isalnum() and 2 * sum(map(str.isdigit, word)) > len(word)]
        return int(np.median(lengths)) if 2 * len(lengths) > len(self.sampled_words) and not self.is_date else 0

    @cached_property
    def series(self) -> Ids:
        """For each record, its value's series, or BLANK if it is in none.

        A value is in one if several others equal it but for their digits, as `web01`, `web02` and so on do. All such
        values that differ only in their codes are of one series.
        """
        stems = group_without(self.texts, r"\d")
        is_numbered = np.bincount(stems)[stems] >= _FEWEST_IN_A_SERIES
        series = np.full(len(self.texts) + 1, BLANK)
        series[:-1][is_numbered] = group_without(self.texts[is_numbered], _WORD_WITH_DIGIT)
        return series[self.codes]

    @cached_property
    def has_given_names(self) -> bool:
        """Whether each value is one person's given name, or starts with it."""
        if self.numbers is not None or self.is_link:
            return False
        if any(lexicon.GIVEN_NAME_HEADING.search(heading) for heading in self.headings):
            return True
        given = sum(words[0] in lexicon.GIVEN_NAMES and len(words) <= 3 for words in self.sampled_words)
        return given > _LEAST_SHARE_OF_GIVEN_NAMES * len(self.sampled_words)

    @cached_property
    def has_sizes_or_colours(self) -> bool:
        """Whether most cells are nothing but a size or a colour."""
        kinds = (lexicon.Marker.SIZE, lexicon.Marker.COLOUR)
        marked = sum(all(lexicon.marker_of(word) in kinds for word in words) for words in self.sampled_words)
        return 2 * marked > len(self.sampled_words)

    def take(self, records: Ids) -> "Field":
        return replace(self, codes=self.codes[records])

    def is_varied_text(self, record_count: int) -> bool:
        """Whether it is a text with enough values to help name so many distinct records, unlike a category."""
        if self.numbers is not None:
            return False
        fewest = _FEWEST_LONG_NAMES if self.mean_words >= _WORDS_IN_A_LONG_NAME else _FEWEST_NAMES
        enough = np.clip(_LEAST_VARIETY_OF_NAMES * record_count, fewest, _MOST_VALUES_OF_A_CATEGORY)
        return bool(len(self.texts) >= min(enough, record_count / 3))


def group_equal_texts(texts: pa.Array) -> Ids:
    """Each text's group, numbered from 0."""
    return np.asarray(texts.dictionary_encode().indices, dtype=np.int64)


def group_without(texts: Texts, pattern: str) -> Ids:
    """Each text's group, numbered from 0. Those that are equal without the matches of a pattern share one."""
    return group_equal_texts(pc.replace_substring_regex(pa.array(texts, pa.large_string()), pattern, ""))


def compared_columns(table: Table) -> list[Column]:
    """Those that have a value. The key is among them only if it reads as words, unlike `Q42` or `ALFKI`."""
    filled = [column for column in table.columns if not column.is_blank.all()]
    return [column for column in filled if column.name != table.key or _reads_as_words(column)]


def _reads_as_words(column: Column) -> bool:
    sample = column.levels[:: len(column.levels) // _SAMPLED_VALUES + 1]
    words = [level for level in sample if " " in level or (level.isalpha() and level.istitle())]
    return 2 * len(words) > len(sample)


def read_fields(column_groups: Iterable[Sequence[Column]]) -> list[Field]:
    """The field of each column, or pair of columns, but for those with no letter or digit in them."""
    return [field for field in map(read_field, column_groups) if field.is_filled.any()]


def read_field(columns: Sequence[Column]) -> Field:
    """The field of one column, or of a left and a right column. It is of numbers only if all of them are."""
    ids: dict[str, int] = {}
    numbers: dict[int, float] = {}
    codes = []
    for column in columns:
        cells, texts, sizes = _distinct_cells(column)
        text_ids = [ids.setdefault(text, len(ids)) if text else BLANK for text in texts]
        numbers.update(zip(text_ids, sizes, strict=False))
        codes.append(np.array([*text_ids, BLANK])[cells])
    names = (columns[0].name,), (columns[-1].name,)
    field = Field(names, np.concatenate(codes), np.array(list(ids), dtype=object))
    if any(column.levels for column in columns):
        return replace(field, is_list=_holds_lists(columns[0]))
    sizes_of_values = np.array([numbers.get(value, np.nan) for value in range(len(ids))])
    return replace(field, numbers=sizes_of_values, is_date=columns[0].kind == "date")


def _holds_lists(column: Column) -> bool:
    sample = column.levels[:: len(column.levels) // _SAMPLED_VALUES + 1]
    return 2 * sum(_LIST.search(level) is not None for level in sample) > len(sample)


def _distinct_cells(column: Column) -> tuple[Ids, list[str], list[float]]:
    """Each row's position among the distinct cells or BLANK, their normalised texts, and the sizes of the numbers.

    An odd cell among numbers is a text after them, if it has a digit. With none it is a blank, such as `n/a`.
    """
    rows = np.flatnonzero(~column.is_blank)
    cells = np.full(len(column.values), BLANK)
    values, cells[rows] = np.unique(column.values[rows], return_inverse=True)
    if column.levels:
        return cells, [normalise(column.levels[level]) for level in values.astype(np.int64).tolist()], []

    plain = Column(column.name, column.kind, values).texts.to_pylist()
    texts = [normalise(text) for text in plain] if column.kind == "date" else plain
    if column.written is not None:
        blank_rows = np.flatnonzero(column.is_blank)
        for row, typed in zip(blank_rows.tolist(), column.written.take(blank_rows).to_pylist(), strict=True):
            if typed and any(map(str.isdigit, typed)):
                cells[row] = len(texts)
                texts.append(normalise(typed))
    return cells, texts, values.tolist()


def group_equal_records(fields: Sequence[Field]) -> Ids:
    """Each record's group, numbered from 0. Those that are equal in every field, blanks included, share one."""
    groups = np.zeros(len(fields[0].codes), dtype=np.int64)
    for field in fields:
        groups = np.unique(groups * (len(field.texts) + 1) + field.codes, return_inverse=True)[1]
    return groups
