"""What is learned about combining the signals: a weight for each link and signal, and perhaps a network."""

from dataclasses import dataclass, field, replace

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Mask
from relatrix_models.links.rerank_network import RerankNetwork
from relatrix_models.links.signals import CONSTANT_SIGNALS

# These speak for an answer. A negative weight makes up for a quirk of one link, which a new link need not have.
_EVIDENCE_IN_FAVOUR = ["matrices_backwards", *sorted(CONSTANT_SIGNALS)]


@dataclass(frozen=True, eq=False)
class Reranker:
    """The default has no signals, and leaves the matrices' scores as they are."""

    signals: tuple[str, ...] = ()  # their names; see ``links.signals``
    weights: Floats = field(default_factory=lambda: np.empty((0, 0), dtype=np.float32))  # (links, signals)
    network: RerankNetwork | None = None  # it corrects the scores of the weighted sum's best candidates
    shortlist_length: int = 32  # how many those are

    def with_new_links(self, has_facts: Mask) -> "Reranker":
        """For a graph that has grown. ``has_facts`` has an element for each of its links.

        A new link with facts gets the others' median weights. One known by its definition is left to its matrices.
        """
        matrices_alone = np.array(self.signals) == "matrices"
        lowest = np.where(np.isin(self.signals, _EVIDENCE_IN_FAVOUR), np.float32(0), np.float32(-np.inf))
        usual = np.maximum(np.median(self.weights, axis=0), lowest)
        new_weights = np.where(has_facts[len(self.weights) :, None], usual, matrices_alone)
        network = self.network.with_new_links(len(has_facts)) if self.network else None
        return replace(self, weights=np.vstack([self.weights, new_weights]), network=network)

    def with_weight(self, signal: str, weight: float, links: Mask) -> "Reranker":
        """With a signal's weight set for some links. A signal that it lacks comes last, and counts for no others."""
        signals = self.signals or ("matrices",)
        weights = self.weights.astype(np.float32) if self.signals else np.ones((len(links), 1), np.float32)
        if signal not in signals:
            signals = (*signals, signal)
            weights = np.pad(weights, [(0, 0), (0, 1)])
        weights[links, signals.index(signal)] = weight
        return replace(self, signals=signals, weights=weights)

    def with_false_statements(self, graph: Graph) -> "Reranker":
        """With the signal ``not_denied``, if the graph has statements stored as false.

        Held-out facts are all true, so they cannot show what a false statement is worth. It counts in full.
        """
        if not len(graph.false_facts):
            return self
        return self.with_weight("not_denied", 1, np.ones(graph.links, dtype=bool))
