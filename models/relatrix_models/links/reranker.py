"""How much each signal counts."""

from dataclasses import dataclass, field, replace

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Mask
from relatrix_models.fitting.storage import Tensors, add_prefix, json_from_tensor, json_to_tensor, select_prefix
from relatrix_models.links.network import Network


@dataclass(frozen=True, eq=False)
class Reranker:
    """The default leaves the matrices' scores as they are."""

    signals: tuple[str, ...] = ()
    weights: Floats = field(default_factory=lambda: np.empty((0, 0), dtype=np.float32))  # (links, signals)
    network: Network | None = None  # it corrects the shortlist, from the columns of ``Ranker.describe``
    listed: int = 32  # the length of that list

    def grown(self, has_facts: Mask) -> "Reranker":
        """A new link with facts gets the others' usual weights. One known by its definition is left to its matrices."""
        new, alone = has_facts[len(self.weights) :, None], np.array(self.signals) == "matrices"
        weights = np.vstack([self.weights, np.where(new, np.median(self.weights, axis=0), alone)])
        return replace(self, weights=weights, network=self.network and self.network.grown(len(weights)))

    def with_weight(self, signal: str, weight: float, links: Mask) -> "Reranker":
        """A signal that it lacks comes last, and counts for no other link."""
        signals: tuple[str, ...] = self.signals or ("matrices",)
        weights = self.weights if self.signals else np.ones((len(links), 1), np.float32)
        if signal not in signals:
            signals, weights = (*signals, signal), np.pad(weights, [(0, 0), (0, 1)])
        weights = weights.astype(np.float32)
        weights[links, signals.index(signal)] = weight
        return replace(self, signals=signals, weights=weights)

    def with_denials(self, graph: Graph) -> "Reranker":
        """Held-out facts are all true, so they cannot show what a false statement is worth. It counts in full."""
        return self.with_weight("not_denied", 1, np.ones(graph.links, dtype=bool)) if len(graph.false_facts) else self

    def to_tensors(self) -> Tensors:
        notes = json_to_tensor({"signals": self.signals, "listed": self.listed})
        network = add_prefix("network.", vars(self.network)) if self.network else {}
        return {"weights": self.weights, "notes": notes, **network}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Reranker":
        notes, stored = json_from_tensor(tensors["notes"]), select_prefix("network.", tensors)
        return cls(tuple(notes["signals"]), tensors["weights"], Network(**stored) if stored else None, notes["listed"])
