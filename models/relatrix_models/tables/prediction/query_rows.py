"""The rows whose features are read: entities of a feature store, or new rows that only refer to its entities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from relatrix_models.data.attributes import NO_TYPE
from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.tables.prediction.feature_store import NOT_IN_MODEL, TYPE, FeatureStore, split_text
from relatrix_models.tables.prediction.multimap import NO_PAIRS, Multimap, Pairs


@dataclass(frozen=True, eq=False)
class StoredRows:
    """Rows that the feature store already has."""

    store: FeatureStore
    entities: Ids

    def __len__(self) -> int:
        return len(self.entities)

    def take(self, rows: Ids) -> "StoredRows":
        return StoredRows(self.store, self.entities[rows])

    @property
    def model_ids(self) -> Ids:
        """The model's number for each row, or NOT_IN_MODEL."""
        return self.store.model_ids[self.entities]

    @property
    def types(self) -> Ids:
        """Each row's position in the store's type names, or NO_TYPE."""
        return self.store.types[self.entities]

    def numbers(self, name: str) -> Doubles:
        """Each row's number or date. NaN is a blank, as is every value of a column that has become a category."""
        if self.store.levels(name):
            return np.full(len(self), np.nan)
        return self.store.values(name, self.entities)

    def codes(self, name: str, levels: tuple[str, ...]) -> Doubles:
        """Each row's position in ``levels``, their count for any other value, and NaN for a blank."""
        stored_levels = self.store.levels(name)
        if not stored_levels:
            return np.full(len(self), np.nan)
        code_of_level = self.store.cached(("codes", name, levels), lambda: _encode([*stored_levels, None], levels))
        values = self.store.values(name, self.entities)
        return code_of_level[np.where(np.isnan(values), len(stored_levels), values).astype(np.int64)]

    def parse_texts(self, name: str, parse: Callable[[str], float]) -> Doubles:
        """The number that ``parse`` gives for each row's category or text. NaN is a blank."""
        parsed_levels = self.store.cached((parse, name), lambda: np.array([*map(parse, self.store.levels(name))]))
        stored = self.stored_levels(name)
        numbers = np.full(len(self), np.nan)
        numbers[stored.rows] = parsed_levels[stored.items]
        return numbers

    def stored_levels(self, name: str) -> Pairs:
        """For each row with a value, its position in the store's levels of that column."""
        if not self.store.levels(name):
            return NO_PAIRS
        values = self.store.values(name, self.entities)
        rows = np.flatnonzero(~np.isnan(values))
        return Pairs(rows, values[rows].astype(np.int64))

    def words(self, name: str, token_pattern: str | None) -> Pairs:
        """Each row's words, by their numbers in the store's vocabulary of that column."""
        return self.store.word_index(name, token_pattern).words_of_level.follow(self.stored_levels(name))

    def neighbours(self, link: int) -> Pairs:
        """The entities that a link leads to from each row."""
        return self.store.neighbours(link).lookup(self.entities)

    def similar_texts(self) -> Pairs:
        """The entities whose text vectors are nearest to each row's."""
        return self.store.similar_texts.lookup(self.entities)


@dataclass(frozen=True, eq=False)
class NewRows:
    """It has the methods of ``StoredRows``. A column or a link that is not given is blank."""

    store: FeatureStore
    row_count: int
    number_cells: Mapping[str, Doubles]  # dates too, as days since 1970
    text_cells: Mapping[str, Sequence[str | None]]  # categories too
    links: Mapping[int, Multimap]  # for each link, from a row to the store's entities

    def __len__(self) -> int:
        return self.row_count

    def take(self, rows: Ids) -> "NewRows":
        numbers = {name: values[rows] for name, values in self.number_cells.items()}
        texts = {name: [values[row] for row in rows.tolist()] for name, values in self.text_cells.items()}
        links = {link: Multimap(*neighbours.lookup(rows)) for link, neighbours in self.links.items()}
        return NewRows(self.store, len(rows), numbers, texts, links)

    @property
    def model_ids(self) -> Ids:
        return np.full(len(self), NOT_IN_MODEL)

    @property
    def types(self) -> Ids:
        codes = self.store.level_numbers(TYPE)
        return np.array([codes.get(name or "", NO_TYPE) for name in self.text_cells.get(TYPE, [None] * len(self))])

    def numbers(self, name: str) -> Doubles:
        return self.number_cells[name] if name in self.number_cells else np.full(len(self), np.nan)

    def codes(self, name: str, levels: tuple[str, ...]) -> Doubles:
        return _encode(self.text_cells.get(name, [None] * len(self)), levels)

    def parse_texts(self, name: str, parse: Callable[[str], float]) -> Doubles:
        texts = self.text_cells.get(name, [None] * len(self))
        return np.array([np.nan if text is None else parse(text) for text in texts])

    def stored_levels(self, name: str) -> Pairs:
        values = [[] if text is None else [text] for text in self.text_cells.get(name, ())]
        return _number_known(values, self.store.level_numbers(name))

    def words(self, name: str, token_pattern: str | None) -> Pairs:
        words = [split_text(text or "", token_pattern) for text in self.text_cells.get(name, ())]
        return _number_known(words, self.store.word_index(name, token_pattern).vocabulary)

    def neighbours(self, link: int) -> Pairs:
        return Pairs(self.links[link].keys, self.links[link].items) if link in self.links else NO_PAIRS

    def similar_texts(self) -> Pairs:
        """None: a new text has no vector, since answering loads no encoder."""
        return NO_PAIRS


QueryRows = StoredRows | NewRows


def _encode(texts: Sequence[str | None], levels: tuple[str, ...]) -> Doubles:
    """Each text's position in ``levels``, their count for any other text, and NaN for None."""
    codes = _codes_of(levels)
    return np.array([codes.get(text, len(levels)) for text in texts], dtype=np.float64)


@lru_cache(maxsize=1024)
def _codes_of(levels: tuple[str, ...]) -> dict[str | None, float]:
    return {None: np.nan, **{level: code for code, level in enumerate(levels)}}


def _number_known(texts_of_rows: list[list[str]], numbers: Mapping[str, int]) -> Pairs:
    """Each row's texts as their numbers. Those that have none are left out."""
    found = [(row, numbers[text]) for row, texts in enumerate(texts_of_rows) for text in texts if text in numbers]
    rows, items = np.array(found, dtype=np.int64).reshape(-1, 2).T
    return Pairs(rows, items)
