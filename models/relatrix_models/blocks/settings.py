"""Everything that decides one run of the block-diagonal trainer."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Settings:
    matrix_size: int = 2
    blocks: int = 64
    score: str = "inner_product"
    epochs: float = 30
    batch_size: int = 512
    negatives: int = 0
    learning_rate: float = 0.3
    regularization: float = 0.0
    n3: float = 0.0
    query: float = 1.0
    dropout: float = 0.0
    relation_prediction: float = 0.0
    row: int = 16
    optimizer: str = "row"
    start: float = 0.01
    identity: float = 0.5
    link_start: float = 0.1
    link_rate: float = 1.0
    floor: float = 0.0
    power: float = 1.0
    filtered: bool = False
    own: bool = False
    anchor_dropout: float = 0.0
    accumulator: float = 1e-12

    @property
    def width(self) -> int:
        return self.matrix_size**2 * self.blocks

    @classmethod
    def from_chosen(cls, chosen: dict[str, Any]) -> "Settings":
        return cls(**{field.name: chosen[field.name] for field in fields(cls) if field.name in chosen})
