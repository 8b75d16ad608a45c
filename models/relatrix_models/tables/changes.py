"""What filling and cleaning propose: changes to single cells, each with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Change:
    """A new value for one cell.

    ``value`` is a number, a date as days since 1970, or the text of a category or a text. None clears the cell.
    A predicted number or date has an 80% ``interval`` and no ``probability``. Every other change has a probability.
    """

    row: int
    column: str
    value: float | str | None
    reason: str
    probability: float | None = None
    interval: tuple[float, float] | None = None
    text: str | None = None  # how a number or date is to be typed, where the repair is a matter of spelling


@dataclass(frozen=True, slots=True)
class Suspect:
    """A cell that may be wrong. ``suspicion`` is the chance that it is, and ``repair`` the likeliest mend, if any."""

    row: int
    column: str
    suspicion: float
    reason: str
    repair: Change | None = None


@dataclass(frozen=True)
class TableWarning:
    """Something about a column that its user should know, such as a placeholder among its numbers."""

    code: str
    column: str
    detail: str
