"""The column that is predicted: its values as labels to learn, and the split of its rows for cross-validation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.attributes import Kind
from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.tables.prediction.feature_store import FeatureStore
from relatrix_models.tables.prediction.query_rows import QueryRows, StoredRows
from relatrix_models.tables.prediction.scaling import RobustScale

# Rows are split into *parts*, and part p is in fold ``p % fold_count``. So there can be 2, 3, 4 or 6 folds.
PART_COUNT = 12
NO_PART = -1  # of a row that nothing was learned from: its cell is blank, or it was excluded

_MAX_CLASSES = 1000  # a prediction has a probability for each
_MIN_ROWS_TO_BOOST = 5  # a class with fewer gets no boosted trees of its own


@dataclass(frozen=True, eq=False)
class Target:
    """A number's label is its value on ``scale``. A category's is its position in ``classes``, or their count."""

    name: str
    kind: Kind
    scale: RobustScale | None  # None for a category
    classes: tuple[str, ...]  # commonest first
    prior: Doubles  # each class's share, and that of all rarer values if there are any; or a number's mean label
    output_count: int  # boosted trees tell this many classes apart, the last standing for the rest; 1 for a number
    first_model_id: int  # the entity with which ``parts`` starts
    parts: NDArray[np.int8]

    @classmethod
    def fit(cls, store: FeatureStore, name: str, rows: Ids, max_outputs: int, rng: np.random.Generator) -> "Target":
        """From these entities, which have a value. Any other entity with a value gets NO_PART."""
        column = store.columns[name]
        values = store.values(name, rows)
        first = int(column.entities[0])
        # A cell that is filled in later needs a part too.
        parts = rng.integers(PART_COUNT, size=column.entities[-1] + 1 - first, dtype=np.int8)
        parts[column.entities - first] = NO_PART
        parts[rows - first] = _stratify(values, rng)

        if not column.levels:
            scale = RobustScale.fit(values[:, None])
            mean = scale.winsorize(scale.transform(values)).mean(keepdims=True)
            return cls(name, column.kind, scale, (), mean, 1, first, parts)

        levels, counts = np.unique(values.astype(np.int64), return_counts=True)
        order = np.argsort(-counts, kind="stable")
        classes = tuple(column.levels[level] for level in levels[order[:_MAX_CLASSES]])
        counts = np.bincount(np.minimum(np.arange(len(order)), _MAX_CLASSES), counts[order])
        boosted_count = max(int(np.count_nonzero(counts >= _MIN_ROWS_TO_BOOST)), 1)
        output_count = min(boosted_count + 1, len(counts), max_outputs)
        return cls(name, "category", None, classes, counts / counts.sum(), output_count, first, parts)

    @cached_property
    def output_of_class(self) -> Ids:
        """For each entry of ``prior``, the output of the boosted trees that stands for it."""
        return np.minimum(np.arange(len(self.prior)), self.output_count - 1)

    @cached_property
    def output_prior(self) -> Doubles:
        """``prior``, with the classes that the boosted trees take as one added up."""
        return np.bincount(self.output_of_class, self.prior).astype(np.float64)

    def read_labels(self, rows: StoredRows) -> Doubles:
        """NaN for a blank. A value that training never saw gets ``len(classes)``, for which there may be no prior."""
        if self.scale is None:
            return rows.codes(self.name, self.classes)
        return self.scale.transform(rows.numbers(self.name))

    def read_parts(self, rows: QueryRows) -> Ids:
        """Each row's part, or NO_PART. No model has seen a row that is newer than it, so any part will do for that."""
        if not isinstance(rows, StoredRows):
            return np.full(len(rows), NO_PART)
        positions = rows.model_ids - self.first_model_id
        was_split = (positions >= 0) & (positions < len(self.parts))
        parts = np.where(was_split, self.parts.take(positions, mode="clip"), rows.entities % PART_COUNT)
        return np.where(np.isnan(rows.store.values(self.name, rows.entities)), NO_PART, parts)

    def winsorize(self, labels: Doubles) -> Doubles:
        """Labels that are safe to average."""
        return labels if self.scale is None else self.scale.winsorize(labels)


def _stratify(values: Doubles, rng: np.random.Generator) -> Ids:
    """Each row's part. Rows take turns in order of value, so every fold gets its share of each class and each size."""
    order = np.lexsort([rng.random(len(values)), values])
    parts = np.empty(len(values), dtype=np.int64)
    parts[order] = np.arange(len(values)) % PART_COUNT
    return parts
