"""One column as it is written: its distinct texts, and how it spells numbers and dates."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix_models.data.table import Column
from relatrix_models.tables.cleaning.date_style import DateStyle
from relatrix_models.tables.cleaning.findings import Finding, Repair, Respelling
from relatrix_models.tables.cleaning.number_style import NumberStyle
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask
from relatrix_models.tables.constraints.grouping import BLANK, sample_rows
from relatrix_models.tables.constraints.placeholders import NO_VALUE_SIGNS, NO_VALUE_WORDS

STRAY_IS_WRONG = 0.7  # that a text among numbers is an error, and not a remark
_SAMPLED_CELLS = 500  # a style that fewer than one of these has is not the column's
_ONE_STYLE = 0.95
_NO_VALUE = f"^(?:{NO_VALUE_SIGNS.pattern}|{NO_VALUE_WORDS.pattern})$"


@dataclass(frozen=True, eq=False)
class Cells:
    """Row r has the text ``texts[codes[r]]``, or is empty if its code is BLANK."""

    column: Column
    distinct: pa.Array
    codes: Ints

    @classmethod
    def from_column(cls, column: Column) -> "Cells":
        encoded = pc.dictionary_encode(column.texts)
        return cls(column, encoded.dictionary, encoded.indices.fill_null(BLANK).to_numpy().astype(np.int64))

    @classmethod
    def from_texts(cls, name: str, texts: pa.Array) -> "Cells":
        return cls.from_column(Column.from_texts(name, texts))

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_measure(self) -> bool:
        return self.column.kind in ("number", "date")

    @cached_property
    def texts(self) -> list[str]:
        return list(self.distinct.to_pylist())

    @cached_property
    def counts(self) -> Ints:
        """The number of rows with each text."""
        return np.bincount(self.codes[self.codes != BLANK], minlength=len(self.distinct))

    @cached_property
    def values(self) -> Floats:
        """What each text stands for, as in ``Column.values``."""
        values = np.full(len(self.distinct), np.nan)
        filled = self.codes != BLANK
        values[self.codes[filled]] = self.column.values[filled]
        return values

    @cached_property
    def means_no_value(self) -> Mask:
        """For each text: whether it is a mark such as `n/a`. In a category, such a word may also be an answer."""
        return self.matches(f"(?i){_NO_VALUE}")

    @cached_property
    def is_stray(self) -> Mask:
        """For each text: whether it stands among numbers or dates, and is neither one of those nor a blank."""
        return np.asarray(np.isnan(self.values) & ~self.means_no_value & self.is_measure)

    @cached_property
    def sample(self) -> list[str]:
        """The texts of some random rows that have a value."""
        codes = self.codes[self.in_rows(~self.means_no_value)]
        return list(self.distinct.take(codes[sample_rows(len(codes), _SAMPLED_CELLS)]).to_pylist())

    @cached_property
    def date_style(self) -> DateStyle | None:
        return None if self.column.kind == "number" else DateStyle.infer(self.sample)

    @cached_property
    def number_style(self) -> NumberStyle | None:
        """None also for codes such as `E0048`."""
        style = None if self.column.kind == "date" else NumberStyle.infer(self.sample)
        is_code = style is not None and not self.is_measure and style.prefix[-1:].isalpha()
        return None if is_code else style

    @cached_property
    def has_stray_styles(self) -> bool:
        """Whether some of its numbers are not written as the rest are."""
        style = self.number_style
        return style is not None and not np.all(self.matches(style.pattern) | np.isnan(self.values))

    def matches(self, pattern: str) -> Mask:
        """For each text: whether the RE2 pattern is found in it."""
        return np.asarray(pc.match_substring_regex(self.distinct, pattern).to_numpy(zero_copy_only=False))

    def in_rows(self, by_text: Mask) -> Mask:
        """For each row, what is given for its text. An empty cell gets False."""
        return np.asarray(np.append(by_text, False)[self.codes])

    def rows_with(self, code: int) -> list[int]:
        rows, starts = self._rows_by_code
        return list(rows[starts[code] : starts[code + 1]].tolist())

    def text_at(self, row: int) -> str | None:
        code = self.codes[row]
        return None if code == BLANK else self.texts[code]

    def has(self, text: str) -> bool:
        return text in self._codes_by_text

    def code_of(self, text: str | None) -> int:
        """BLANK if no row has the text."""
        return BLANK if text is None else self._codes_by_text.get(text, BLANK)

    def apply(self, respellings: Iterable[Respelling]) -> Iterator[Finding]:
        """The likeliest respelling of each text, in each row that has the text."""
        best = {one.code: one for one in sorted(respellings, key=lambda one: one.probability)}
        for code, text, pattern, probability, reason in best.values():
            suspicion = max(probability, STRAY_IS_WRONG * self.is_stray[code])
            for row in self.rows_with(code):
                yield Finding(row, self.name, pattern, suspicion, reason, Repair(text, probability))

    def read(self, text: str | None) -> float:
        """The number or date that a text would stand for in this column, or NaN."""
        if text is None or not self.is_measure:
            return math.nan
        if (code := self.code_of(text)) != BLANK:
            return float(self.values[code])
        if self.date_style is not None:
            return self.date_style.read(text)
        if self.number_style is not None:
            return float(f"{self.number_style.read(text) * self._scale:.15g}")
        return math.nan

    def write(self, value: float) -> str | None:
        """A number in the style that nearly all of the column has. None if there is no such style."""
        style = self.number_style
        if style is None or style.share < _ONE_STYLE:
            return None
        return style.write(float(f"{value / self._scale:.12g}"))

    @cached_property
    def _scale(self) -> float:
        """The value of the number 1 in the column's style, which is not 1 if that has `%` or `k`."""
        style = self.number_style
        for text in self.sample:
            if style and (number := style.read(text)) and not math.isnan(number):
                return self.read(text) / number
        return 1.0

    @cached_property
    def _codes_by_text(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(self.texts)}

    @cached_property
    def _rows_by_code(self) -> tuple[Ints, Ints]:
        rows = np.argsort(self.codes, kind="stable")
        return rows, np.searchsorted(self.codes[rows], np.arange(len(self.distinct) + 1))


def to_shapes(texts: pa.Array) -> pa.Array:
    """Such as `9 a` for `12.5 fl oz`: any number is one `9`, and any run of words is one `a`."""
    shapes = pc.replace_substring_regex(texts, r"\pL[\pL\s.,'&_-]*", "a")
    return pc.replace_substring_regex(shapes, r"(^-)?\d[\d.,]*", "9")
