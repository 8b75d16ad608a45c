"""A finished model: everything needed to answer, with probabilities. It is immutable, and needs no PyTorch."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from relatrix_models.control import Tensors
from relatrix_models.data.graph import Floats, Ids
from relatrix_models.lineage import Lineage
from relatrix_models.matching.network import Duplicates
from relatrix_models.matching.terms import TermEquality
from relatrix_models.matching.traits import Traits
from relatrix_models.ranking.calibration.calibrated import Calibrated, Calibration, as_chances, under
from relatrix_models.ranking.ranker import Ranker


@dataclass(frozen=True, eq=False)
class Model(Calibrated):
    """``graph``, ``probabilities`` and ``check`` come from ``Calibrated``."""

    terms: TermEquality
    duplicates: Duplicates
    lineage: Lineage
    chosen: dict[str, Any]  # the settings of the last full training
    reliability: dict[str, Any]  # the tables for answers and for statements

    @cached_property
    def traits(self) -> Traits:
        return Traits(self.graph)

    def same_entity(self, left: Ids, right: Ids) -> Floats:
        """The chance that each pair of entities is one thing under two names."""
        return self.duplicates.probabilities(self.traits, left, right)

    def relation_answers(
        self, subject: int, object_: int, subject_is_relation: bool, object_is_relation: bool
    ) -> tuple[Ids, Floats, Floats]:
        """For ``(subject, ?, object)``: the relations that can join the two, their scores and their probabilities.

        Scores from different relations are not comparable, so each statement is checked, and its score is the log
        odds of that.
        """
        relations = np.flatnonzero((self.graph.slots == (subject_is_relation, object_is_relation)).all(axis=1))
        facts = np.column_stack([np.full_like(relations, subject), relations, np.full_like(relations, object_)])
        scores = self.statement_log_odds(facts)
        return relations, scores, as_chances(scores)

    def to_tensors(self) -> Tensors:
        parts = {
            "ranker": self.ranker.to_tensors(),
            "calibration": self.calibration.to_tensors(),
            "terms": self.terms.to_tensors(),
            "duplicates": self.duplicates.to_tensors(),
            "lineage": self.lineage.to_tensors(),
        }
        tensors = {f"{part}.{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
        notes = json.dumps({"chosen": self.chosen, "reliability": self.reliability})
        return tensors | {"notes": np.frombuffer(notes.encode(), dtype=np.uint8)}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Model":
        notes = json.loads(tensors["notes"].tobytes())
        return cls(
            ranker=Ranker.from_tensors(under("ranker.", tensors)),
            calibration=Calibration.from_tensors(under("calibration.", tensors)),
            terms=TermEquality.from_tensors(under("terms.", tensors)),
            duplicates=Duplicates.from_tensors(under("duplicates.", tensors)),
            lineage=Lineage.from_tensors(under("lineage.", tensors)),
            chosen=notes["chosen"],
            reliability=notes["reliability"],
        )
