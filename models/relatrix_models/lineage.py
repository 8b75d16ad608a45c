"""What a model remembers of its last full training, so that an extension can say how far it has drifted."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Graph, Ids, Triples, as_questions
from relatrix_models.data.ranks import metrics
from relatrix_models.fitting.storage import Tensors
from relatrix_models.links.ranker import ValidationModel
from relatrix_models.links.standings import hide_stored, scored


@dataclass(frozen=True, eq=False)
class Lineage:
    """A *probe* is a question that the training held out, and how well its answer did against the wrong ones.

    The published matrices have since learned that answer, so asking again would flatter them. What the probe
    keeps is where an answer *not* learned would stand.
    """

    trained: Ids  # (2,): the numbers of entities and of facts at the last full training
    changed: Ids  # (1,): facts added or deleted since
    unabsorbed: Triples  # facts about old names, added or deleted, that no matrix has learned of
    probe_questions: Ids  # (probes, 2): anchor, link
    probe_ranks: Floats
    probe_margins: Floats  # the answer's score, less log Σ exp(score) over the wrong candidates

    def to_tensors(self) -> Tensors:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Lineage":
        return cls(**{field.name: tensors[field.name] for field in fields(cls)})


def probe(graph: Graph, trial: ValidationModel) -> tuple[Floats, Floats]:
    """The filtered rank and the margin of each held-out answer, in the order of ``as_questions``."""
    anchors, links, answers = as_questions(trial.held_out)
    ranks, margins = np.empty((2, len(links)), dtype=np.float32)
    for part, scores in scored(trial.ranker, anchors, links):
        own = scores[np.arange(len(part)), answers[part]][:, None]
        wrong, rivals = hide_stored(graph, anchors[part], links[part], scores)
        ranks[part] = 1 + np.count_nonzero(wrong > own, axis=1) + np.count_nonzero(wrong == own, axis=1) / 2
        margins[part] = own[:, 0] - rivals.unknown
    return ranks, margins


def summary(ranks: Floats | Doubles, ways: int = 2) -> dict[str, Any]:
    """The metrics of some facts, each asked so many ways, and how many they are. With no facts, each is None."""
    measured = metrics(ranks.astype(np.float64))
    return {name: value if len(ranks) else None for name, value in measured.items()} | {"held_out": len(ranks) // ways}
