"""About how long each kind of work takes on two cores of an ordinary server.

Plans are made from these figures and never from the clock, so the same facts and options always give the same model.
"""

from dataclasses import dataclass

from relatrix_models.embedding.blocks.settings import Settings

_FLOPS = 115e9  # in a large float32 matrix product
_STEP = 0.7e-3  # calls into PyTorch, whatever the batch
_LOGIT = 1.3e-9
_UPDATED_WEIGHT = 3e-9
_ROW_PRODUCT = 1.5e-9  # per multiplication in R·A, with all that follows from it
_RANKED_CANDIDATE = 2e-9
_RANKED_QUESTION = 5e-6
_SORTED_FACT = 2e-6  # all the indexes that training builds over it
_NEW_WEIGHT = 20e-9

INDEXED_FACT = 1e-6
MINING_STEP = 0.15e-6
MINING_A_LINK = 2e-3
_FITTED_LINK, _HELD_OUT_A_FITTED_LINK = 1.5e-3, 8
_WEIGHED_CANDIDATE = 12e-9
_WEIGHED_QUESTION = 250e-6
_SCORINGS_TO_WEIGH, _INDEXES_TO_WEIGH = 3, 4


@dataclass(frozen=True)
class Shape:
    entities: int
    relations: int
    facts: int
    rows: int  # see ``batches``

    @property
    def links(self) -> int:
        return 2 * self.relations


def candidates(shape: Shape, settings: Settings) -> float:
    """How many entities compete in a batch, at most."""
    if not settings.negatives:
        return shape.entities
    drawn = settings.batch_size * (1 + 2 * shape.facts / shape.rows) + settings.negatives
    return drawn / (1 + drawn / shape.entities)


def epoch(shape: Shape, settings: Settings) -> float:
    rivals, width = candidates(shape, settings), settings.width
    scored = rivals + (shape.links if settings.relation_prediction else 0)
    row = scored * (6 * width / _FLOPS + _LOGIT) + width * settings.matrix_size * _ROW_PRODUCT
    step = _STEP + (rivals + shape.links) * width * _UPDATED_WEIGHT
    return shape.rows * row + -(-shape.rows // settings.batch_size) * step


def preparation(shape: Shape, width: int) -> float:
    return shape.facts * _SORTED_FACT + shape.entities * width * _NEW_WEIGHT


def ranking_a_fact(shape: Shape, width: int) -> float:
    return 2 * (shape.entities * (2 * width / _FLOPS + _RANKED_CANDIDATE) + _RANKED_QUESTION)


def fitting_blends(shape: Shape, held_out: int) -> float:
    links = min(shape.links, held_out / _HELD_OUT_A_FITTED_LINK)
    return links * _FITTED_LINK + shape.facts * _INDEXES_TO_WEIGH * INDEXED_FACT


def weighing_a_fact(shape: Shape, width: int) -> float:
    scoring = _SCORINGS_TO_WEIGH * 2 * width / _FLOPS
    return 2 * (shape.entities * (scoring + _WEIGHED_CANDIDATE) + _WEIGHED_QUESTION)
