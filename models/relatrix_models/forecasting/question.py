"""What a forecast is asked, and why it may be refused."""

from dataclasses import dataclass
from typing import Literal

from relatrix_models.errors import LearningError

Measure = Literal["any", "count", "sum", "mean", "min", "max", "next"]
Operator = Literal["eq", "ne", "lt", "le", "gt", "ge", "in"]

STATISTICS = ("mean", "min", "max")  # these have no value in a window with no event


@dataclass(frozen=True)
class Condition:
    """A test of an event's column. ``values`` has one item unless ``op`` is ``in``. A date is an ISO text."""

    attribute: str
    op: Operator
    values: tuple[str | float | bool, ...]


@dataclass(frozen=True)
class Question:
    """For each row of ``entities``: a measure of its ``events`` after a moment, up to and including ``days`` later."""

    entities: str  # a table, or a column of the events whose values name the entities
    events: str
    days: float
    measure: Measure = "any"
    of: str | None = None  # the column that is measured or, for `next`, the link that is followed
    where: tuple[Condition, ...] = ()
    among_active: bool = False
    until: float | None = None  # in days since 1970
    path: tuple[str, ...] = ()  # the links between the events and the entities, if not the shortest way

    @property
    def is_among_active(self) -> bool:
        """Whether only entities with some event in the window are learned from."""
        return self.among_active or self.measure in (*STATISTICS, "next")


class BadQuestion(LearningError):
    """The question names something that the data lacks, or that cannot serve as it is asked to."""

    code = "invalid_forecast"


class TooLittleHistory(LearningError):
    """There are too few past windows, or too few examples in them, to learn from and to test on."""

    code = "too_little_history"
