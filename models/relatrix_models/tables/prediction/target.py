"""The attribute that is predicted, as numbers to learn, and the parts into which its rows are dealt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.attributes import Kind
from relatrix_models.data.graph import Ids
from relatrix_models.tables.prediction.scale import Scale
from relatrix_models.tables.prediction.sheet import Sheet, Values

PARTS = 12  # a fold is some of these, so there can be 2, 4 or 6 folds
_MOST_CLASSES = 1000
_FEWEST_FOR_TREES = 5  # rows of a class


@dataclass(frozen=True, eq=False)
class Target:
    """A number is learned on ``scale``. A category is a position in ``classes``; all rarer values share the next."""

    name: str
    kind: Kind
    scale: Scale | None
    classes: tuple[str, ...]  # commonest first
    prior: Values  # each class's share, or the mean of a number
    outputs: int  # the trees tell this many classes apart, the last standing for the rest; 1 for a number
    first: int  # the entity with which ``dealt`` starts
    dealt: NDArray[np.int8]

    @classmethod
    def of(cls, sheet: Sheet, name: str, most_outputs: int, rng: np.random.Generator) -> "Target":
        column = sheet.columns[name]
        first = int(column.entities[0])
        dealt = rng.integers(PARTS, size=column.entities[-1] + 1 - first, dtype=np.int8)
        # Dealt in order of value, so that every fold gets its share of each class and of each size.
        order = np.lexsort([rng.random(len(column.values)), column.values])
        rounds = rng.permuted(np.tile(np.arange(0, PARTS, 2), (len(order) // 6 + 1, 1)) // 2, axis=1)
        dealt[column.entities[order] - first] = (rounds + 6 * (np.arange(len(rounds))[:, None] % 2)).flat[: len(order)]
        if column.kind != "category":
            scale = Scale.fit(column.values[:, None])
            mean = scale.apply(column.values).clip(scale.low, scale.high).mean(keepdims=True)
            return cls(name, column.kind, scale, (), mean, 1, first, dealt)
        levels, counts = sheet.commonest(name)
        counts = np.bincount(np.arange(len(counts)).clip(max=_MOST_CLASSES), counts).astype(np.int64)
        outputs = min(max(int((counts >= _FEWEST_FOR_TREES).sum()) + 1, 2), len(counts), most_outputs)
        classes = tuple(column.levels[level] for level in levels[:_MOST_CLASSES])
        return cls(name, column.kind, None, classes, counts / counts.sum(), outputs, first, dealt)

    def read(self, sheet: Sheet, rows: Ids) -> Values:
        """A value that training never saw gets the code ``len(classes)``, which may have no prior."""
        if self.scale is None:
            return sheet.codes(self.name, rows, self.classes)
        return self.scale.apply(sheet.read(self.name, rows))

    def tamed(self, values: Values) -> Values:
        """What is safe to average."""
        return values if self.scale is None else values.clip(self.scale.low, self.scale.high)

    def parts(self, sheet: Sheet, rows: Ids) -> Ids:
        """No model has seen a newer row, so any part will do for it."""
        places = sheet.positions[rows] - self.first
        inside = (places >= 0) & (places < len(self.dealt))
        return np.where(inside, self.dealt.take(places, mode="clip"), rows % PARTS)

    @cached_property
    def output_prior(self) -> Values:
        return np.bincount(np.arange(len(self.prior)).clip(max=self.outputs - 1), self.prior).astype(np.float64)


def fold_bits(folds: int) -> Ids:
    """For each fold, a bit for each of its parts."""
    parts = np.arange(PARTS)
    return np.bincount(parts % folds, 1 << parts).astype(np.int64)
