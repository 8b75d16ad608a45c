"""Several arrays that have one row for each item."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from relatrix_models.data.graph import Ids, Mask


class Rows:
    """For a dataclass whose every field is such an array."""

    def __getitem__(self, chosen: Ids | Mask) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))
