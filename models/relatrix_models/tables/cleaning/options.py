"""What a caller asks of cleaning, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Protocol

from relatrix_models.tables.changes import Change, Suspect

# Spoiling a right cell is worse than leaving a wrong one, so a repair must be four times as likely right as not.
DEFAULT_MIN_PROBABILITY = 0.8


class Unit(Protocol):
    """What the text beside a number means. Units of the same ``quantity`` convert by their ``size``."""

    @property
    def quantity(self) -> str: ...

    @property
    def size(self) -> Fraction: ...

    @property
    def is_known(self) -> bool: ...


@dataclass(frozen=True)
class CleanOptions:
    """``examples`` maps a row and a column to that cell's right text, or to None if it is rightly blank.

    A corrected row gives all of its cells, also those that were right already.
    ``computed`` maps each column of spreadsheet formulas to the columns that they read. It is never changed.
    ``read_unit`` takes the text around a number, such as `$ M` or `kg`. Without it, no unit is converted or dropped.
    """

    columns: tuple[str, ...] | None = None  # None is every column
    min_probability: float = DEFAULT_MIN_PROBABILITY
    examples: Mapping[tuple[int, str], str | None] = field(default_factory=dict)
    computed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    read_unit: Callable[[str], Unit] | None = None


@dataclass(frozen=True)
class Cleaning:
    """The repairs by row and column, and the odd cells that were left as they are, the most suspect first."""

    changes: tuple[Change, ...]
    odd: tuple[Suspect, ...]
    rows_to_check: tuple[int, ...]  # those whose correction would teach the most, the best first
