"""The learned rules as plain data. They name links only, so they carry over unchanged to a graph that has grown."""

from dataclasses import dataclass, field, fields

import numpy as np

from relatrix_models.control import Tensors
from relatrix_models.data.graph import Floats, Ids

LONGEST_PATH = 5
NO_LINK = -1

# What a candidate's blended score is a weighted sum of. These are the columns of ``Rules.blend``.
MATRICES = 0  # the embedding's score
FAINT_PATHS = 1  # log(1 + evidence / FAINT)
STRONG_PATHS = 2  # log(1 + evidence / STRONG)
ITSELF = 3  # it is the anchor
LINKED_ALONG = 4  # how many other relations join it to the anchor in the direction asked
LINKED_AGAINST = 5  # how many do in the opposite direction
LIKE_ANSWERS = 6  # the inner product of its matrix with the mean of the stored answers; not for the distance score
TAKEN = 7  # it answers this link for some other anchor
TIMES_TAKEN = 8  # log(1 + for how many)
DEGREE = 9  # log(1 + its facts)
SIGNALS = 10

FAINT = 0.001
STRONG = 0.05
MOST_ANSWERS_AVERAGED = 32


def neutral_blend(links: int) -> Floats:
    """Weights that leave the embedding's scores as they are."""
    blend = np.zeros((links, SIGNALS), dtype=np.float32)
    blend[:, MATRICES] = 1
    return blend


@dataclass(frozen=True)
class Rule:
    """Following ``path`` from an anchor tends to reach an answer."""

    path: tuple[int, ...]  # links
    confidence: float  # the share of walks that did, from anchors that have an answer
    support: int  # the stored facts reached so; on a large graph, within a sample of anchors


@dataclass(frozen=True, eq=False)
class Rules:
    """One row a rule, sorted by the link that it answers and then best first. The default is no rules."""

    heads: Ids = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    paths: Ids = field(default_factory=lambda: np.empty((0, LONGEST_PATH), dtype=np.int64))  # padded with NO_LINK
    confidences: Floats = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    supports: Ids = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    # The evidence that one walk adds. It is zero for a rule that is kept only to explain.
    strengths: Floats = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    blend: Floats = field(default_factory=lambda: neutral_blend(0))  # (links, SIGNALS); later links are neutral

    def __len__(self) -> int:
        return len(self.heads)

    def path(self, row: int) -> tuple[int, ...]:
        return tuple(link for link in self.paths[row].tolist() if link != NO_LINK)

    def for_link(self, link: int) -> list[Rule]:
        """The rules that answer this link, best first."""
        rows = range(self.heads.searchsorted(link), self.heads.searchsorted(link + 1))
        return [Rule(self.path(row), float(self.confidences[row]), int(self.supports[row])) for row in rows]

    def to_tensors(self) -> Tensors:
        return {column.name: getattr(self, column.name) for column in fields(self)}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Rules":
        return cls(**{column.name: tensors[column.name] for column in fields(cls)})
