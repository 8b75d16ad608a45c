"""The stored cells and links that features are read from. Its indexes are built when first needed."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.attributes import NO_TYPE, AttributeColumn, Attributes
from relatrix_models.data.direction import backward_link, direction_of, forward_link, relation_of
from relatrix_models.data.graph import Doubles, Ids, Mask, Triples
from relatrix_models.data.table import Column
from relatrix_models.tables.prediction.multimap import Multimap
from relatrix_models.text.tokens import distinct_words

if TYPE_CHECKING:
    from relatrix_models.text.corpus import Corpus

Index = TypeVar("Index")

# An entity's type and its label are read as two more columns, under names that no attribute can have.
TYPE = ""
LABEL = " label"
NOT_IN_MODEL = -1

_MAX_WORDS = 48  # of a text: its opening says what it is about, and the cost grows with each word
_MAX_CHARACTERS = 20 * _MAX_WORDS
_SIMILAR_TEXTS = 12  # stored predictors were trained with this many, so it cannot change
_DENSE_SHARE = 0.03  # of all entities; to read more, laying out the whole column is quicker than a search for each
_USUAL_SHARE = 0.2  # of the entities with an attribute must have another one, or a link, for that to be usual


class WordIndex(NamedTuple):
    words: list[str]
    vocabulary: dict[str, int]  # each word's position in ``words``
    words_of_level: Multimap  # from each distinct text of the column to its words' numbers


@dataclass(frozen=True, eq=False)
class FeatureStore:
    """Entities may be numbered in any way, so a model can read entities that are newer than it.

    A *link* is a relation with a direction (see ``data.direction``), and always in the model's numbering.
    """

    facts: Triples
    attributes: Attributes
    model_ids: Ids  # for each entity, the model's number for it, or NOT_IN_MODEL
    relation_ids: Ids  # for each of the model's relations, the number that ``facts`` uses
    embeddings: NDArray[np.float32] | None = None  # (the model's entities, components)
    corpus: "Corpus | None" = None
    labels: Sequence[str | None] = ()  # one for each entity, or none
    _indexes: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def size(self) -> int:
        return len(self.model_ids)

    @cached_property
    def types(self) -> Ids:
        """Each entity's type, or NO_TYPE."""
        types = np.full(self.size, NO_TYPE)
        types[: len(self.attributes.types)] = self.attributes.types
        return types

    @cached_property
    def columns(self) -> dict[str, AttributeColumn]:
        """By name, those that have a value, with TYPE and LABEL."""
        columns = list(self.attributes.columns)
        typed = np.flatnonzero(self.types != NO_TYPE)
        type_codes = self.types[typed].astype(np.float64)
        columns.append(AttributeColumn(TYPE, "category", typed, type_codes, self.attributes.type_names))
        if any(self.labels):
            labels = Column.from_texts(LABEL, self.labels)
            labelled = np.flatnonzero(~labels.is_blank)
            columns.append(AttributeColumn(LABEL, "text", labelled, labels.values[labelled], labels.levels))
        return {column.name: column for column in columns if len(column.entities)}

    def cached(self, key: Hashable, build: Callable[[], Index]) -> Index:
        """The result of ``build``, which runs only the first time that the key is asked for."""
        if key not in self._indexes:
            self._indexes[key] = build()
        return cast(Index, self._indexes[key])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_indexes": {}}

    def values(self, name: str, entities: Ids) -> Doubles:
        """Each entity's number, date or position in the column's levels. NaN is a blank."""
        column = self.columns.get(name)
        if column is None:
            return np.full(len(entities), np.nan)
        if len(entities) > _DENSE_SHARE * self.size:
            dense = np.full(self.size, np.nan)
            dense[column.entities] = column.values
            return dense[entities]
        positions = np.minimum(column.entities.searchsorted(entities), len(column.entities) - 1)
        return np.where(column.entities[positions] == entities, column.values[positions], np.nan)

    def quantiles(self, name: str, shares: tuple[float, ...]) -> list[float]:
        """Of the stored values of a number or a date."""

        def compute() -> list[float]:
            return list(map(float, np.quantile(self.columns[name].values, shares, method="nearest")))

        return self.cached(("quantiles", name, shares), compute)

    def levels(self, name: str) -> tuple[str, ...]:
        """The distinct values of a category or a text, and none for any other column."""
        return self.columns[name].levels if name in self.columns else ()

    def level_numbers(self, name: str) -> dict[str, int]:
        """Each level's position in ``levels``."""
        return self.cached(("levels", name), lambda: {level: code for code, level in enumerate(self.levels(name))})

    def levels_by_frequency(self, name: str) -> tuple[Ids, Ids]:
        """The positions of the levels that are in use, commonest first, and their counts."""

        def count() -> tuple[Ids, Ids]:
            counts = np.bincount(self.columns[name].values.astype(np.int64))
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            return order, counts[order]

        return self.cached(("frequencies", name), count)

    def word_index(self, name: str, token_pattern: str | None) -> WordIndex:
        """The words of a text column. See ``split_text`` for the pattern."""

        def build() -> WordIndex:
            vocabulary: dict[str, int] = {}
            levels = []
            words = []
            for level, text in enumerate(self.levels(name)):
                for word in split_text(text, token_pattern):
                    levels.append(level)
                    words.append(vocabulary.setdefault(word, len(vocabulary)))
            words_of_level = Multimap(np.array(levels, dtype=np.int64), np.array(words, dtype=np.int64))
            return WordIndex(list(vocabulary), vocabulary, words_of_level)

        return self.cached(("words", name, token_pattern), build)

    def neighbours(self, link: int) -> Multimap:
        """From each entity to those that the link leads to."""

        def build() -> Multimap:
            subjects, _, objects = self.facts[self.facts[:, 1] == self.relation_ids[relation_of(link)]].T
            starts, ends = (objects, subjects) if direction_of(link) else (subjects, objects)
            return Multimap.from_unsorted(starts.astype(np.int64), ends.astype(np.int64))

        return self.cached(("neighbours", link), build)

    @cached_property
    def link_starts(self) -> dict[int, Ids]:
        """For each link that is in use, the entities that it leads from."""
        facts_of_relation = Multimap.from_unsorted(self.facts[:, 1], np.arange(len(self.facts)))
        starts = {}
        for relation, stored_id in enumerate(self.relation_ids):
            facts = self.facts[facts_of_relation.lookup(np.array([stored_id])).items]
            if len(facts):
                starts[forward_link(relation)] = np.unique(facts[:, 0])
                starts[backward_link(relation)] = np.unique(facts[:, 2])
        return starts

    @cached_property
    def has_text_vector(self) -> Mask:
        """For each entity, whether the model has encoded its text."""
        if self.corpus is None:
            return np.zeros(self.size, dtype=bool)
        return np.isin(self.model_ids, np.flatnonzero(self.corpus.has_text))

    @cached_property
    def similar_texts(self) -> Multimap:
        """From each entity to those whose text vectors are nearest to its own."""
        assert self.corpus is not None
        encoded = np.flatnonzero(self.has_text_vector)
        entities_of_model_id = Multimap.from_unsorted(self.model_ids[encoded], encoded)
        nearest = Multimap.from_unsorted(*self.corpus.closest(_SIMILAR_TEXTS).nonzero())
        similar = entities_of_model_id.follow(nearest.lookup(self.model_ids[encoded]))
        return Multimap(encoded[similar.rows], similar.items)

    def types_with(self, name: str) -> Ids:
        """The types of the entities that have an attribute."""
        return self.cached(("types", name), lambda: np.unique(self.types[self.columns[name].entities]))

    def is_blank(self, name: str) -> Mask:
        """For each entity, whether it lacks an attribute that others of its type have."""

        def build() -> Mask:
            is_blank = np.isin(self.types, self.types_with(name))
            is_blank[self.columns[name].entities] = False
            untyped = is_blank & (self.types == NO_TYPE)
            if untyped.any():
                is_blank[untyped] = self._resembles_holders(name)[untyped]
            return is_blank

        return self.cached(("blank", name), build)

    def _resembles_holders(self, name: str) -> Mask:
        """For entities with no type: who has an attribute or a link that is usual among those with this attribute."""
        holders = self.columns[name].entities
        is_holder = np.zeros(self.size, dtype=bool)
        is_holder[holders] = True
        groups = [column.entities for column in self.columns.values() if column.name not in (name, TYPE, LABEL)]
        resembles = np.zeros(self.size, dtype=bool)
        for entities in [*groups, *self.link_starts.values()]:
            if is_holder[entities].sum() >= _USUAL_SHARE * len(holders):
                resembles[entities] = True
        return resembles if resembles.any() else self.model_ids != NOT_IN_MODEL


def split_text(text: str, token_pattern: str | None) -> list[str]:
    """A text's first distinct words. A predictor from an older model file brings its own regular expression."""
    opening = text[:_MAX_CHARACTERS]
    if token_pattern is None:
        return distinct_words(opening, _MAX_WORDS)
    return list(dict.fromkeys(re.findall(token_pattern, opening.casefold())))[:_MAX_WORDS]
