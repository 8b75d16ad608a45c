"""What an export of a whole graph says of its merges and decisions."""

from typing import Literal, NamedTuple

from relatrix.schemas.common import Request
from relatrix.schemas.facts import Statement
from relatrix.schemas.matches import NewDecision
from relatrix.schemas.merges import NewMerge
from relatrix.schemas.names import Name


class OverridingCell(Request):
    entity: Name
    field: Literal["attribute", "label", "type"]
    attribute: Name | None = None


class Override(Request):
    """What one write put over the word of other names of the same thing."""

    facts: list[Statement]
    cells: list[OverridingCell]


class History(NamedTuple):
    merges: list[NewMerge | Override]  # in the order in which they happened
    decisions: list[NewDecision]
