"""What a training of the matrices gives."""

from dataclasses import dataclass, field
from typing import Any

from relatrix_models.embedding.mre import Embedding

# The stage, as progress shows it and as a deadline records it when it is cut short.
TRAINING = "training"

# Points of ``epoch``, ``seconds``, ``loss`` and, where facts were held out, ``validation_mrr``.
LearningCurve = list[dict[str, float]]


@dataclass(frozen=True, eq=False)
class FittedEmbedding:
    embedding: Embedding  # learned from every fact
    # Each learned from one fold's graph alone, in the order of the folds. The last folds may have none.
    fold_embeddings: tuple[Embedding, ...]
    chosen: dict[str, Any] = field(default_factory=dict)  # the settings used, as JSON values
    curve: LearningCurve = field(default_factory=list)
