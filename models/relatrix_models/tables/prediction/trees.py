"""Finished decision trees, in the form in which they are stored."""

import re
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relatrix_models.tables.prediction.lightgbm_binding import Booster

_END = b"end of trees\n"  # the training's parameters follow it
# Statistics of the training, which are half of a model's text.
_UNUSED_LINES = re.compile(rb"\n(?:tree_sizes|split_gain|leaf_weight|leaf_count|internal_\w+)=.*")
_FASTEST_COMPRESSION = 1


@dataclass(frozen=True, eq=False)
class Trees:
    text: NDArray[np.uint8]  # LightGBM's model text, deflated

    @classmethod
    def from_text(cls, text: bytes, *, explains: bool = False) -> "Trees":
        """With ``explains`` the statistics of the training stay, since ``Booster.contributions`` needs them."""
        trees = text.partition(_END)[0]
        needed = (trees if explains else _UNUSED_LINES.sub(b"", trees)) + _END
        return cls(np.frombuffer(zlib.compress(needed, _FASTEST_COMPRESSION), dtype=np.uint8))

    @cached_property
    def booster(self) -> Booster:
        """The trees, ready to predict. They are parsed when first used."""
        return Booster.from_text(zlib.decompress(self.text.tobytes()))

    def __reduce__(self) -> tuple[type["Trees"], tuple[NDArray[np.uint8]]]:
        """Pickle the text alone, since the booster is a pointer."""
        return Trees, (self.text,)
