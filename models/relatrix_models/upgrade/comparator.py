"""Reading a comparator from a file of any format."""

from dataclasses import fields

from relatrix_models.comparators import Comparator, Fusion, Network
from relatrix_models.comparators.comparator import PairEncoding
from relatrix_models.fitting.storage import OUTLINE, Tensors, from_tensors

_FUSION_CODES: tuple[Fusion, ...] = ("none", "early", "mid")


def read_comparator(tensors: Tensors) -> Comparator:
    """Formats 1 and 2 have no outline. They hold each array under its field's name, and the fusion as a number."""
    if OUTLINE in tensors:
        return from_tensors(Comparator, tensors)
    fusion = _FUSION_CODES[tensors["fusion"].item()]
    encoding = PairEncoding(fusion, tensors["centre"], tensors["spread"], tensors["gap"])
    return Comparator(encoding, Network(*(tensors[part.name] for part in fields(Network))))
