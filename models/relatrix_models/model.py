"""A finished model: everything needed to answer, with probabilities. It is immutable, and needs no PyTorch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from relatrix_models.data.descriptors import Bins, described
from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.fitting.storage import Tensors, add_prefix, json_from_tensor, json_to_tensor, select_prefix
from relatrix_models.lineage import Lineage
from relatrix_models.links.calibration.calibrated import Calibrated, Calibration
from relatrix_models.links.ranker import Ranker
from relatrix_models.matching.network import Duplicates
from relatrix_models.matching.terms import TermEquality
from relatrix_models.matching.traits import Traits
from relatrix_models.tables.prediction.model import Cells

_PARTS: dict[str, Any] = {
    "ranker": Ranker,
    "calibration": Calibration,
    "terms": TermEquality,
    "duplicates": Duplicates,
    "lineage": Lineage,
    "cells": Cells,
}


@dataclass(frozen=True, eq=False)
class Model(Calibrated):
    """``graph``, ``probabilities`` and ``check`` come from ``Calibrated``."""

    terms: TermEquality
    duplicates: Duplicates
    lineage: Lineage
    cells: Cells
    chosen: dict[str, Any]  # the settings of the last full training
    reliability: dict[str, Any]  # the tables for answers and for statements
    bins: Bins

    @cached_property
    def traits(self) -> Traits:
        return Traits(self.graph)

    def same_entity(self, left: Ids, right: Ids) -> Floats:
        """The chance that each pair of entities is one thing under two names."""
        return self.duplicates.probabilities(self.traits, left, right)

    def described(self, graph: Graph) -> tuple[Graph, Bins]:
        """A later graph as this model reads it, and the bins for that."""
        attributes = graph.attributes if self.chosen.get("text", True) else graph.attributes.without_texts()
        return described(replace(graph, attributes=attributes), self.bins)

    def to_tensors(self) -> Tensors:
        tensors = {"notes": json_to_tensor({"chosen": self.chosen, "reliability": self.reliability, "bins": self.bins})}
        for part in _PARTS:
            tensors |= add_prefix(f"{part}.", getattr(self, part).to_tensors())
        return {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Model":
        parts = {name: kind.from_tensors(select_prefix(f"{name}.", tensors)) for name, kind in _PARTS.items()}
        return cls(**parts, **{"bins": {}} | json_from_tensor(tensors["notes"]))
