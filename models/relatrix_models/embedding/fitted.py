"""What every trainer gives."""

from dataclasses import dataclass, field
from typing import Any

from relatrix_models.embedding.mre import Embedding


@dataclass(frozen=True, eq=False)
class Fitted:
    embedding: Embedding  # learned from every fact
    trials: tuple[Embedding, ...]  # one for each of the first so many folds, learned from that fold's graph
    chosen: dict[str, Any] = field(default_factory=dict)  # the settings used, as JSON values
    curve: list[dict[str, float]] = field(default_factory=list)  # epoch, seconds, loss, validation_mrr
