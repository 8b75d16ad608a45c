"""Path rules as plain data. They name links only, so they carry over unchanged to a graph that has grown."""

from dataclasses import dataclass, field, fields

import numpy as np

from relatrix_models.data.features import NO_LINK
from relatrix_models.data.graph import Floats, Ids
from relatrix_models.data.rows import Rows
from relatrix_models.fitting.storage import Tensors

LONGEST_PATH = 5


@dataclass(frozen=True)
class Rule:
    """Following ``path`` from an anchor tends to reach an answer."""

    path: tuple[int, ...]  # links
    confidence: float  # the share of walks that did, from anchors that have an answer
    support: int  # the stored facts reached so; on a large graph, within a sample of anchors


@dataclass(frozen=True, eq=False)
class Rules(Rows):
    """One row a rule, sorted by the link that it answers and then best first. The default is no rules."""

    heads: Ids = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    paths: Ids = field(default_factory=lambda: np.empty((0, LONGEST_PATH), dtype=np.int64))  # padded with NO_LINK
    confidences: Floats = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    supports: Ids = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    # The evidence that one walk adds. It is zero for a rule that is kept only to explain.
    strengths: Floats = field(default_factory=lambda: np.empty(0, dtype=np.float32))

    def __len__(self) -> int:
        return len(self.heads)

    def path(self, row: int) -> tuple[int, ...]:
        return tuple(link for link in self.paths[row].tolist() if link != NO_LINK)

    def for_link(self, link: int) -> list[Rule]:
        """The rules that answer this link, best first."""
        rows = range(self.heads.searchsorted(link), self.heads.searchsorted(link + 1))
        return [Rule(self.path(row), float(self.confidences[row]), int(self.supports[row])) for row in rows]

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Rules":
        return cls(**{column.name: tensors[column.name] for column in fields(cls)})
