"""One reason to believe a statement, and the forms in which a search holds facts. All numbers are the store's."""

from typing import Literal, NamedTuple

from relatrix.engine.evidence.rule_counts import RuleCounts
from relatrix_models.data import backward_link, direction_of, forward_link, relation_of, reverse_link

Fact = tuple[int, int, int]  # subject, relation, object


class Step(NamedTuple):
    """A fact read from one of its ends: ``anchor`` and ``link`` are a question, and ``answer`` answers it."""

    anchor: int
    link: int
    answer: int

    def reversed(self) -> "Step":
        """The same fact, read from its other end."""
        return Step(self.answer, reverse_link(self.link), self.anchor)

    def as_fact(self) -> Fact:
        forwards = self.reversed() if direction_of(self.link) else self
        return forwards.anchor, relation_of(self.link), forwards.answer


def read_both_ways(fact: Fact) -> tuple[Step, Step]:
    """A fact read from its subject, and from its object."""
    subject, relation, target = fact
    return Step(subject, forward_link(relation), target), Step(target, backward_link(relation), subject)


class Reason(NamedTuple):
    kind: Literal["rule", "path", "text"]  # a rule of the model's, one found for this statement, or one about texts
    rule: str  # as it is shown
    counts: RuleCounts
    steps: list[Step]  # the stored facts to cite
    strength: float  # from 0 to 1; reasons are shown in this order
    is_tied: bool = False  # the rule speaks just as much for a rival answer
