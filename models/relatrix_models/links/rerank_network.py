"""A small network that corrects the scores on a shortlist of candidates. Using it needs only NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Mask

_LARGEST_Z_SCORE = 8.0  # so that a value unlike any in training cannot run away with a score


@dataclass(frozen=True, eq=False)
class RerankNetwork:
    """One hidden layer of ReLUs, for which each link has its own biases and output weights, and a skip connection."""

    means: Floats  # (features,)
    deviations: Floats  # (features,)
    skip_weights: Floats  # (links, features)
    hidden_weights: Floats  # (features, units)
    hidden_biases: Floats  # (links, units)
    output_weights: Floats  # (links, units)

    def corrections(self, features: Floats, links: Ids) -> Floats:
        """(questions, candidates), to add to the scores, from (questions, candidates, features)."""
        corrections: Floats = forward(
            standardise(features, self.means, self.deviations),
            self.skip_weights[links],
            self.hidden_weights,
            self.hidden_biases[links],
            self.output_weights[links],
        )
        return corrections

    def with_new_links(self, link_count: int) -> "RerankNetwork":
        """A new link gets no correction: its weights are a guess, and the network has learned the others' errors."""
        padding = [(0, link_count - len(self.hidden_biases)), (0, 0)]
        return replace(
            self,
            skip_weights=np.pad(self.skip_weights, padding),
            hidden_biases=np.pad(self.hidden_biases, padding),
            output_weights=np.pad(self.output_weights, padding),
        )

    def only_for(self, links: Mask) -> "RerankNetwork":
        """One that gives the other links no correction."""
        kept = links[:, None]
        return replace(self, skip_weights=self.skip_weights * kept, output_weights=self.output_weights * kept)


def standardise(features: Floats, means: Floats, deviations: Floats) -> Floats:
    """Clipped z-scores."""
    return ((features - means) / deviations).clip(-_LARGEST_Z_SCORE, _LARGEST_Z_SCORE)


def forward(inputs: Any, skip_weights: Any, hidden_weights: Any, hidden_biases: Any, output_weights: Any) -> Any:
    """The corrections, for arrays and tensors alike. All but ``hidden_weights`` have a row for each question.

    Each question is multiplied alone, so the size of a batch cannot show in the result.
    """
    hidden = (inputs @ hidden_weights + hidden_biases[:, None]).clip(0)
    return (hidden @ output_weights[..., None] + inputs @ skip_weights[..., None])[..., 0]


def average_networks(networks: Sequence[RerankNetwork]) -> RerankNetwork:
    """One wider network that gives their mean correction. They must have the same means and deviations."""
    return replace(
        networks[0],
        skip_weights=np.mean([network.skip_weights for network in networks], axis=0),
        hidden_weights=np.hstack([network.hidden_weights for network in networks]),
        hidden_biases=np.hstack([network.hidden_biases for network in networks]),
        output_weights=np.hstack([network.output_weights for network in networks]) / np.float32(len(networks)),
    )
