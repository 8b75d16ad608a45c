"""A finished model: everything needed to answer, with probabilities. It is immutable, and needs no PyTorch."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.fitting import storage
from relatrix_models.links.calibration.calibrated_ranker import CalibratedRanker
from relatrix_models.links.compound import CompoundCalibration
from relatrix_models.links.descriptors import DescriptorScheme, add_descriptors
from relatrix_models.links.lineage import Lineage
from relatrix_models.matching.network import Duplicates
from relatrix_models.matching.terms import TermEquality
from relatrix_models.matching.traits import Traits
from relatrix_models.tables.prediction import Cells
from relatrix_models.text import Corpus
from relatrix_models.upgrade.model import read_model_fields


@dataclass(frozen=True, eq=False)
class Model(CalibratedRanker):
    """Answers about links come from its base class, and so do the fields ``ranker`` and ``calibration``."""

    terms: TermEquality  # whether two sets of answers are the same
    duplicates: Duplicates  # whether two entities are the same
    cells: Cells  # the predictors of attributes
    lineage: Lineage
    descriptor_scheme: DescriptorScheme
    chosen: dict[str, Any]  # the settings of the last full training, as JSON values
    reliability: dict[str, Any]  # the tables for answers and for statements, as JSON values
    compound_calibration: CompoundCalibration = field(default_factory=CompoundCalibration)

    @property
    def corpus(self) -> Corpus | None:
        """The entities' texts, if it read any."""
        return self.ranker.context.corpus

    @cached_property
    def traits(self) -> Traits:
        """What ``duplicates`` reads of each entity."""
        return Traits(self.graph)

    def same_entity(self, left: Ids, right: Ids) -> Floats:
        """The probability that each pair of entities is one thing under two names."""
        return self.duplicates.probabilities(self.traits, left, right)

    def describe_graph(self, graph: Graph) -> tuple[Graph, DescriptorScheme]:
        """A later graph with the descriptors that this model would give it, and the scheme with any new attributes."""
        if not self.chosen["text"]:
            graph = replace(graph, attributes=graph.attributes.without_texts())
        return add_descriptors(graph, self.descriptor_scheme)

    def to_tensors(self) -> storage.Tensors:
        """Its arrays by name, for a file of today's format."""
        return storage.to_tensors(self)

    @classmethod
    def from_tensors(cls, tensors: storage.Tensors) -> "Model":
        """From the arrays of a file of any format."""
        if storage.OUTLINE in tensors:
            return storage.from_tensors(cls, tensors)
        return cls(**read_model_fields(tensors))
