"""What each step of cleaning reports about a cell."""

import math
from dataclasses import dataclass
from typing import NamedTuple

# No evidence in a table rules out that the table is right, so nothing short of an example is certain.
HIGHEST_PROBABILITY = 0.99
# Below this suspicion, a cell is not worth a person's time.
LOWEST_SUSPICION = 0.2


@dataclass(frozen=True, slots=True)
class Repair:
    """A cell's right content. ``text`` is None for a blank. A computed number or date also has its ``value``."""

    text: str | None
    probability: float
    value: float = math.nan


@dataclass(frozen=True, slots=True)
class Finding:
    """``suspicion`` is the chance that the cell is wrong, which is at least the probability of its repair.

    The findings of a column that have the same ``pattern`` rest on the same assumption, such as "% is a stray
    unit". So an example that confirms or refutes one of them bears on the others. It is empty for a finding that
    was learned from the examples.
    """

    row: int
    column: str
    pattern: str
    suspicion: float
    reason: str
    repair: Repair | None = None

    @property
    def probability(self) -> float:
        return 0.0 if self.repair is None else self.repair.probability


class Respelling(NamedTuple):
    """A repair for every cell of a column that has the text with this ``code``."""

    code: int
    text: str
    pattern: str
    probability: float
    reason: str


def count_rows(count: float) -> str:
    return "1 row" if count == 1 else f"{count:,.0f} rows"


def shorten(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def quote(text: str | None) -> str:
    """A cell's text for a sentence."""
    return "a blank" if text is None else f'"{shorten(text)}"'
