"""Placeholders: what people write where they have no value, such as `-999`, `1900-01-01` or `n/a`."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc

from relatrix_models.data.attributes import Attributes
from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import (
    MIN_SUPPORT,
    Constraint,
    Floats,
    Mask,
    show_choices,
    show_value,
)

_NINES = [10.0**digits - 1 for digits in range(2, 11)] + [99.9, 999.9, 9999.9, 99.99, 999.99, 9999.99]
_NUMBERS = np.array([*_NINES, *(-number for number in _NINES), -1, -9, -88, -888, -8888, 8888, -32768, 2**31 - 1])
_DATES = np.array(
    ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "2099-12-31", "9999-12-31"],
    dtype="datetime64[D]",
).astype(np.float64)
# Among numbers or dates, all of these mean that there is no value. In a category, a word may be a real answer.
NO_VALUE_SIGNS = re.compile(r"[?*._–—-]*|#?n/a|n\.a\.?|<na>|\\n|null|nan", re.IGNORECASE)
NO_VALUE_WORDS = re.compile(
    r"\(?(na|none|nil|empty|blank|missing|unknown|tb[acd]|no data|not (available|applicable|known))\)?", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Placeholder(Constraint):
    """These numbers or dates stand for no value."""

    kind: ClassVar[str] = "placeholder"
    values: tuple[float, ...]

    @property
    def warning(self) -> str:
        return f"{self.text}. Those {self.support} cells were not learned from."

    def blank_out(self, column: Column) -> Column:
        """The column with NaN in their place. What was written stays."""
        values = np.where(np.isin(column.values, self.values), np.nan, column.values)
        return replace(column, values=values, written=column.texts)


def means_no_value(text: str) -> bool:
    """Whether a text among numbers or dates stands for a blank."""
    return bool(NO_VALUE_SIGNS.fullmatch(text) or NO_VALUE_WORDS.fullmatch(text))


def find_gaps(column: Column) -> Mask:
    """The cells that are empty or say so. A stray text among numbers, such as `2x`, has no value but is no gap."""
    if column.written is None:
        return column.is_blank
    texts = pc.unique(column.written.filter(column.is_blank)).drop_null()
    strays = texts.filter(np.array([not means_no_value(text) for text in texts.to_pylist()], dtype=bool))
    return np.asarray(column.is_blank & ~pc.is_in(column.written, strays).to_numpy(zero_copy_only=False))


def mine_placeholder(column: Column) -> Placeholder | None:
    """The customary placeholders in a column of numbers or dates that lie far from all of its other values."""
    values = column.values[~column.is_blank]
    is_customary = np.isin(values, _DATES if column.kind == "date" else _NUMBERS)
    others = values[~is_customary]
    if not is_customary.any() or len(others) < MIN_SUPPORT or others.min() == others.max():
        return None
    candidates, counts = np.unique(values[is_customary], return_counts=True)
    pairs = zip(candidates.tolist(), counts.tolist(), strict=True)
    found = [value for value, count in pairs if _stands_apart(value, count, others, column.kind == "number")]
    if not found:
        return None
    text = f"In {column.name}, {show_choices([show_value(column, value) for value in found])} stands for no value"
    return Placeholder((column.name,), text, int(np.isin(values, found).sum()), 1.0, tuple(found))


def drop_placeholders(attributes: Attributes) -> tuple[Attributes, list[Placeholder]]:
    """A graph's attributes without the values that stand for none, and what those were."""
    columns = []
    found = []
    for column in attributes.columns:
        is_measure = column.kind in ("number", "date")
        placeholder = mine_placeholder(Column(column.name, column.kind, column.values)) if is_measure else None
        if placeholder is None:
            columns.append(column)
        else:
            is_kept = ~np.isin(column.values, placeholder.values)
            columns.append(replace(column, entities=column.entities[is_kept], values=column.values[is_kept]))
            found.append(placeholder)
    return replace(attributes, columns=tuple(columns)), found


def _stands_apart(value: float, count: int, others: Floats, is_number: bool) -> bool:
    """Whether a value that occurs ``count`` times cannot be one more of the ``others``."""
    low, high = np.quantile(others, [0.005, 0.995], method="nearest")
    gap = float(np.abs(others - value).min())
    if low <= value <= high:
        return False
    if is_number and value < 0 <= others.min():
        # -1 may be the low end of a scale that runs through 0, unless nothing else comes near it.
        return value < -1 or others.min() >= 2 or len(np.unique(others)) > 20
    if is_number and count == 1 and len(others) < 100:
        return bool(gap > 5 * (high - low))  # one dear item at 999 among a few cheap ones is no placeholder
    return bool(gap > max(high - low, is_number * abs(value) / 10))  # 99 may follow the years 92 and 95
