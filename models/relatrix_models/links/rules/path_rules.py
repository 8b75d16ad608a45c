"""Path rules as plain data. They name links only, so they carry over unchanged to a graph that has grown."""

from dataclasses import dataclass, field

import numpy as np

from relatrix_models.data.direction import NO_LINK
from relatrix_models.data.graph import Floats, Ids, no_ids
from relatrix_models.data.rows import Rows

LONGEST_PATH = 5


@dataclass(frozen=True)
class PathRule:
    """Following ``path`` from an anchor tends to reach an answer: born in, then part of, gives citizen of."""

    path: tuple[int, ...]  # links
    confidence: float  # the share of walks that did, from anchors that have an answer
    support: int  # the stored facts reached so; on a large graph, within a sample of anchors


@dataclass(frozen=True, eq=False)
class PathRules(Rows):
    """One row for each rule, sorted by its head and then best first. The default is no rules."""

    heads: Ids = field(default_factory=no_ids)  # the link that the rule answers
    paths: Ids = field(default_factory=lambda: np.empty((0, LONGEST_PATH), dtype=np.int64))  # padded with NO_LINK
    confidences: Floats = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    supports: Ids = field(default_factory=no_ids)
    # The evidence that one walk adds. It is zero for a rule that is kept only to explain answers.
    strengths: Floats = field(default_factory=lambda: np.empty(0, dtype=np.float32))

    def __len__(self) -> int:
        return len(self.heads)

    def path(self, row: int) -> tuple[int, ...]:
        """One rule's links, without the padding."""
        return tuple(link for link in self.paths[row].tolist() if link != NO_LINK)

    def for_link(self, link: int) -> list[PathRule]:
        """The rules that answer this link, best first."""
        rows = range(self.heads.searchsorted(link), self.heads.searchsorted(link + 1))
        return [PathRule(self.path(row), float(self.confidences[row]), int(self.supports[row])) for row in rows]
