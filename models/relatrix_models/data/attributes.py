"""What is known of entities besides their links: types, and attributes as sparse columns."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["number", "date", "category", "text"]
NO_TYPE = -1


@dataclass(frozen=True, eq=False)
class AttributeColumn:
    """One attribute, for the entities that have it."""

    name: str
    kind: Kind
    entities: NDArray[np.int64]  # ascending
    values: NDArray[np.float64]  # a number; a date as days since 1970; or a position in ``levels``
    levels: tuple[str, ...] = ()  # the distinct values of a category or a text, sorted


@dataclass(frozen=True, eq=False)
class Attributes:
    """The default is a graph of links alone."""

    columns: tuple[AttributeColumn, ...] = ()  # sorted by name
    type_names: tuple[str, ...] = ()  # sorted
    # Each entity's position in ``type_names``, or NO_TYPE. Empty where no entity has a type.
    types: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    def without_texts(self) -> "Attributes":
        return replace(self, columns=tuple(column for column in self.columns if column.kind != "text"))
