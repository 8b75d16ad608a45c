"""Everything that decides how one batch is learned from."""

from dataclasses import dataclass, fields
from typing import Any, Literal


@dataclass(frozen=True)
class Settings:
    """A model's ``chosen`` records these under the same names, so that its training can be continued."""

    matrix_size: int
    blocks: int
    score: Literal["distance", "inner_product"]
    batch_size: int  # in rows; see ``batches``
    negatives: int  # entities drawn at random to join a batch's own as candidates; 0 means that all entities compete
    learning_rate: float
    regularizer: Literal["n3", "dura"]
    regularization: float
    dropout: float  # the share of R·A that is zeroed
    relation_prediction: float  # the weight of also asking (A, ?, B)

    @property
    def width(self) -> int:
        return self.matrix_size**2 * self.blocks

    @classmethod
    def from_chosen(cls, chosen: dict[str, Any]) -> "Settings":
        return cls(**{field.name: chosen[field.name] for field in fields(cls)})
