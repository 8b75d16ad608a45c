"""What a cell is predicted from. A feature goes by names and links, so it can be read from any later data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from relatrix_models.data.graph import Doubles
from relatrix_models.tables.prediction.clock import MONTH, parse_period
from relatrix_models.tables.prediction.feature_store import NOT_IN_MODEL
from relatrix_models.tables.prediction.multimap import Pairs
from relatrix_models.tables.prediction.query_rows import QueryRows, StoredRows
from relatrix_models.tables.prediction.scaling import clip_to_finite
from relatrix_models.tables.prediction.series_features import SERIES_WIDTH
from relatrix_models.tables.prediction.timeline import Timeline

LinkPath = tuple[int, ...]
FeatureKind = Literal[
    # An attribute of the row itself, or of the entities at the end of the path:
    "number",  # the mean
    "sum",
    "calendar",  # a date's month, weekday and hour
    "period",  # the time of a text such as `2024-03` or `March`, and its month
    "category",  # the commonest value
    # The graph:
    "count",  # how many entities the path reaches
    "matrix",  # the first principal components of the row's embedding
    "meaning",  # the first components of the vector of the row's text
    # The predicted number in the rows before and after the row:
    "series",
    # Target encodings, which average the predicted attribute over other rows:
    "same_value",  # those with the same value of the attribute
    "same_words",  # those that share a word of that text
    "same_meaning",  # those with the nearest text vectors
    "same_link",  # those whose path ends at the same entity
    "linked",  # those at the end of the path
]

# Stored predictors were trained with these numbers of components, so they cannot change.
EMBEDDING_WIDTH = 8
_TEXT_VECTOR_WIDTH = 24
_WIDTHS = {"calendar": 3, "period": 2, "matrix": EMBEDDING_WIDTH, "meaning": _TEXT_VECTOR_WIDTH, "series": SERIES_WIDTH}
# No link has these numbers.
_TEXT_VECTOR_SOURCE = -1
SERIES_SOURCE = -2

_DAYS_A_YEAR = 365.2425
_DAYS_A_MONTH = 30.44
_WEEKDAY_OF_DAY_ZERO = 3  # 1 January 1970 was a Thursday


@dataclass(frozen=True)
class Feature:
    kind: FeatureKind
    path: LinkPath = ()
    attribute: str | None = None
    levels: tuple[str, ...] = ()  # of a category; any other value is one more level
    timeline: Timeline | None = None  # of "series"
    token_pattern: str | None = None  # of "same_words" in an older model, which had another tokeniser
    has_raw_count: bool = False  # of a target encoding in an older model: its count shrinks as parts are hidden

    @property
    def is_target_encoding(self) -> bool:
        return self.kind in ("same_value", "same_words", "same_meaning", "same_link", "linked")

    @property
    def source(self) -> int | str | None:
        """The row's own link or cell that this is derived from. Features with one source are blank together."""
        if self.kind in ("meaning", "same_meaning"):
            return _TEXT_VECTOR_SOURCE
        if self.kind == "series":
            return SERIES_SOURCE
        return self.path[0] if self.path else self.attribute

    def width(self, output_count: int) -> int:
        """How many columns it takes. A target encoding has a count, and a mean for each output that the trees have."""
        if self.is_target_encoding:
            return 1 + (output_count if output_count > 2 else 1)
        return _WIDTHS.get(self.kind, 1)


class FeatureReader:
    """Reads the features that do not rest on the predicted attribute, for some rows. It walks each path once."""

    def __init__(self, rows: QueryRows) -> None:
        self._rows = rows
        self._walks: dict[LinkPath, _Walk] = {}

    def read(self, feature: Feature) -> Doubles:
        """(rows, the feature's width), with NaN for a blank."""
        if feature.kind == "matrix":
            return self._read_embeddings()
        if feature.kind == "meaning":
            return self._read_text_vectors()
        if feature.path:
            if feature.path not in self._walks:
                self._walks[feature.path] = _Walk(self._rows, feature.path)
            return self._walks[feature.path].aggregate(feature)[:, None]
        assert feature.attribute is not None
        if feature.kind == "category":
            return self._rows.codes(feature.attribute, feature.levels)[:, None]
        if feature.kind == "period":
            days = self._rows.parse_texts(feature.attribute, parse_period)
            return np.column_stack([days, np.rint(days / MONTH) % 12])
        numbers = self._rows.numbers(feature.attribute)
        return _split_dates(numbers) if feature.kind == "calendar" else numbers[:, None]

    def _read_embeddings(self) -> Doubles:
        embeddings = self._rows.store.embeddings
        assert embeddings is not None
        model_ids = self._rows.model_ids
        is_known = (model_ids != NOT_IN_MODEL) & (model_ids < len(embeddings))
        found = np.full((len(model_ids), EMBEDDING_WIDTH), np.nan)
        found[is_known] = embeddings[model_ids[is_known]]
        return found

    def _read_text_vectors(self) -> Doubles:
        store = self._rows.store
        found = np.full((len(self._rows), _TEXT_VECTOR_WIDTH), np.nan)
        if isinstance(self._rows, StoredRows) and store.corpus is not None:
            has_vector = store.has_text_vector[self._rows.entities]
            found[has_vector] = store.corpus.units[self._rows.model_ids[has_vector], :_TEXT_VECTOR_WIDTH]
        return found


class _Walk:
    """A path, followed from some rows. Each step visits an entity once, however many rows lead to it."""

    def __init__(self, rows: QueryRows, path: LinkPath) -> None:
        self._steps: list[tuple[Pairs, int]] = []  # each with the number of rows that it starts from
        for link in path:
            neighbours = rows.neighbours(link)
            reached, positions = np.unique(neighbours.items, return_inverse=True)
            self._steps.append((Pairs(neighbours.rows, positions), len(rows)))
            rows = StoredRows(rows.store, reached)
        self._ends = rows

    def aggregate(self, feature: Feature) -> Doubles:
        """For each row, the feature's count, commonest value, sum or mean over the path's ends. NaN if it has none."""
        if feature.attribute is None:
            counts = self._sum(np.ones((len(self._ends), 1)))[:, 0]
            return np.where(counts > 0, counts, np.nan)
        if feature.kind == "category":
            codes = self._ends.codes(feature.attribute, feature.levels)
            one_hot = codes[:, None] == np.arange(len(feature.levels) + 1)
            counts = self._sum(one_hot.astype(np.float64))
            return np.where(counts.any(axis=1), counts.argmax(axis=1), np.nan)
        numbers = clip_to_finite(self._ends.numbers(feature.attribute))
        is_stored = ~np.isnan(numbers)
        sums, counts = self._sum(np.column_stack([np.where(is_stored, numbers, 0), is_stored])).T
        return np.where(counts > 0, sums if feature.kind == "sum" else sums / np.maximum(counts, 1), np.nan)

    def _sum(self, values: Doubles) -> Doubles:
        """(rows, columns) from (ends, columns). An end counts once for each way that leads to it."""
        for step, row_count in reversed(self._steps):
            values = step.sum_by_row(values[step.items], row_count)
        return values


def _split_dates(dates: Doubles) -> Doubles:
    """(rows, 3): the month, the weekday and the hour."""
    days = np.floor(dates)
    months = (days % _DAYS_A_YEAR) // _DAYS_A_MONTH
    weekdays = (days + _WEEKDAY_OF_DAY_ZERO) % 7
    return np.column_stack([months, weekdays, 24 * (dates - days)])
