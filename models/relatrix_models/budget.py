"""How much work fits in a given time. It is worked out from sizes, never from the clock, so results repeat."""

from relatrix_models.ranking.ranker import Ranker

# Measured on two cores, and rounded up.
_SECONDS_PER_QUESTION = 6e-5
_SECONDS_PER_CANDIDATE = 1e-8
_SECONDS_PER_PRODUCT = 2e-11


def questions_within(ranker: Ranker, seconds: float) -> int:
    """How many questions can be scored against every entity, and their scores read through."""
    matrices = ranker.embedding.entities
    each = _SECONDS_PER_QUESTION + len(matrices) * _SECONDS_PER_CANDIDATE + matrices.size * _SECONDS_PER_PRODUCT
    return int(seconds / each)
