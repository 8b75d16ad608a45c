"""Answering ``(A, ?) ∈ R``: rules, signals, retrieval, reranking and calibration. See docs/training.md.

To see how a question is answered, start at ``ranker``. To see how that is learned, start at ``ranker_training``.
The names here load no PyTorch, so answering may import them. Jobs also use ``discovery``, and
questions of several steps ``compound``.
"""

from relatrix_models.links.candidate_scores import score_by_index
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.retrieval import SMALL_EMBEDDING

__all__ = ["SMALL_EMBEDDING", "Ranker", "score_by_index"]
