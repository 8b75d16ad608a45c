"""What a user may choose about training. ``None`` leaves the choice to the preset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TrainOptions:
    preset: Literal["auto", "paper"] = "auto"
    seed: int = 0
    max_seconds: float | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    model: Literal["mre", "lre"] = "mre"
    form: Literal["dense", "block_diagonal"] | None = None
    score: Literal["distance", "inner_product"] | None = None
    matrix_size: int | None = None  # the side of a dense matrix, or of one diagonal block
    blocks: int | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    regularization: float | None = None
    restarts: int | None = None
    rules: bool = True
    text: bool = True
    workers: int = 1
    targets: Sequence[str] = ()  # the relations and attributes that matter most

    @property
    def blends(self) -> bool:
        """Whether other signals may join the matrices'. The paper ranks by its matrices alone."""
        return self.rules and self.preset == "auto"

    @property
    def reads_text(self) -> bool:
        return self.text and self.preset == "auto"
