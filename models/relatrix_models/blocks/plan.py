"""What a run will cost."""

from relatrix_models.options import TrainOptions


def estimate_bytes(entities: int, relations: int, facts: int, options: TrainOptions) -> int:
    width = (options.matrix_size or 2) ** 2 * (options.blocks or 32)
    return 400_000_000 + 6 * 4 * width * (entities + 2 * relations) + 300 * facts


def default_seconds(entities: int, relations: int, facts: int) -> float:
    return min(60 + facts / 100, 900)
