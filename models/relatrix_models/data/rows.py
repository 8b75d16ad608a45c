"""Several arrays that have one row for each item."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from relatrix_models.data.graph import Ids, Mask


class Rows:
    """A base for a dataclass whose every field is an array with one row for each item."""

    def __getitem__(self, chosen: Ids | Mask) -> Self:
        """These items alone."""
        return type(self)(**{name: array[chosen] for name, array in vars(self).items()})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The items of one or more parts, in order."""
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})
