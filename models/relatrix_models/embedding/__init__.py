"""Matrix Relational Embedding (MRE): the score, its trainers, and relations that higher-order facts define.

The names here load no PyTorch, so answering may import them. Training is in ``relatrix_models.embedding.fit``.
"""

from relatrix_models.embedding.definitions import fit_definitions
from relatrix_models.embedding.dense.hyperparameters import is_small
from relatrix_models.embedding.equations import higher_order_scores
from relatrix_models.embedding.fitted import FittedEmbedding
from relatrix_models.embedding.form import estimate_training_bytes, wants_dense
from relatrix_models.embedding.mre import Embedding, closeness, flat, multiply, paired_closeness, squared_norms

__all__ = [
    "Embedding",
    "FittedEmbedding",
    "closeness",
    "estimate_training_bytes",
    "fit_definitions",
    "flat",
    "higher_order_scores",
    "is_small",
    "multiply",
    "paired_closeness",
    "squared_norms",
    "wants_dense",
]
