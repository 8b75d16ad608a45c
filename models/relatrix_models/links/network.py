"""A small network that corrects the weighted sum's shortlist."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Mask

_FARTHEST = 8.0  # spreads from the centre, so that a value unlike any in training cannot run away with a score
_BY_LINK = ("direct", "shifts", "outer")


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer, which each link shifts and reads in its own way. The fields' names are part of the format."""

    centres: Floats  # (columns,)
    spreads: Floats
    direct: Floats  # (links, columns): past the hidden layer
    inner: Floats  # (columns, units)
    shifts: Floats  # (links, units)
    outer: Floats  # (links, units)

    def corrections(self, columns: Floats, links: Ids) -> Floats:
        """(questions, places), from (questions, places, columns). Each question is multiplied alone."""
        inputs = standardised(columns, self.centres, self.spreads)
        found: Floats = forward(inputs, self.direct[links], self.inner, self.shifts[links], self.outer[links])
        return found

    def grown(self, links: int) -> "Network":
        """A new link gets no correction: its weights are a guess, and the network has learned the others' errors."""
        new = [(0, links - len(self.shifts)), (0, 0)]
        return replace(self, **{name: np.pad(vars(self)[name], new) for name in _BY_LINK})

    def only_for(self, links: Mask) -> "Network":
        return replace(self, **{name: vars(self)[name] * links[:, None] for name in _BY_LINK})


def standardised(columns: Floats, centres: Floats, spreads: Floats) -> Floats:
    return ((columns - centres) / spreads).clip(-_FARTHEST, _FARTHEST)


def forward(inputs: Any, direct: Any, inner: Any, shifts: Any, outer: Any) -> Any:
    """For arrays and tensors alike. All the weights but ``inner`` have a row for each question."""
    hidden = (inputs @ inner + shifts[:, None]).clip(0)
    return (hidden @ outer[..., None] + inputs @ direct[..., None])[..., 0]


def mean_of(networks: Sequence[Network]) -> Network:
    """One that gives their mean correction. They have the same centres and spreads."""
    inner, shifts, outer = (np.hstack([vars(one)[name] for one in networks]) for name in ("inner", "shifts", "outer"))
    direct = np.mean([one.direct for one in networks], axis=0)
    return replace(networks[0], direct=direct, inner=inner, shifts=shifts, outer=outer / len(networks))
