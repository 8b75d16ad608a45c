"""The cells and links that predictions read. Indexes are built when first needed."""

import re
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from relatrix_models.data.attributes import NO_TYPE, AttributeColumn, Attributes
from relatrix_models.data.graph import Graph, Ids, Mask, Triples
from relatrix_models.text.corpus import Corpus

T = TypeVar("T")
Values = NDArray[np.floating[Any]]  # NaN is a blank
Path = tuple[int, ...]  # links, in the model's numbering

TYPE = ""  # an entity's type is read as one more category, under a name that no attribute can have
_WORD = re.compile(r"\w{2,}")
_WORDS_A_TEXT = 48
_USUAL_SHARE = 0.2
_ALIKE = 12


class Sheet:
    """Entities may be numbered in any way, so a model can read rows that are newer than it.

    ``positions`` gives the model's number for each entity, or -1, and ``relations`` the number that ``facts`` uses for
    each of the model's relations. ``matrices`` has a row for each of the model's entities, or none.
    """

    def __init__(
        self,
        facts: Triples,
        attributes: Attributes,
        positions: Ids,
        relations: Ids,
        matrices: Values,
        corpus: Corpus | None,
    ) -> None:
        self.corpus = corpus
        self.facts, self.positions, self.relations, self.matrices = facts, positions, relations, matrices
        self.size = len(positions)
        self.types = np.full(self.size, NO_TYPE)
        self.types[: len(attributes.types)] = attributes.types
        typed = np.flatnonzero(self.types != NO_TYPE)
        self.columns = {column.name: column for column in attributes.columns if len(column.entities)}
        if len(typed):
            self.columns[TYPE] = AttributeColumn(
                TYPE, "category", typed, self.types[typed] * 1.0, attributes.type_names
            )
        self._indexes: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, graph: Graph, matrices: Values, corpus: Corpus | None) -> "Sheet":
        entities, relations = np.arange(graph.entities), np.arange(graph.relations)
        return cls(graph.ordinary, graph.attributes, entities, relations, matrices, corpus)

    def kept(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._indexes:
            self._indexes[key] = build()
        return cast(T, self._indexes[key])

    def read(self, name: str, rows: Ids) -> Values:
        """A column's raw values."""
        if (column := self.columns.get(name)) is None:
            return np.full(len(rows), np.nan)
        places = column.entities.searchsorted(rows).clip(max=len(column.entities) - 1)
        return np.where(column.entities[places] == rows, column.values[places], np.nan)

    def codes(self, name: str, rows: Ids, levels: tuple[str, ...]) -> Values:
        """Each value's position in ``levels``, or their count for any other value."""

        def build() -> Values:
            codes = {level: code for code, level in enumerate(levels)}
            return np.array([codes.get(level, len(levels)) for level in self.columns[name].levels] + [np.nan])

        if name not in self.columns or not self.columns[name].levels:
            return np.full(len(rows), np.nan)
        places: Ids = np.nan_to_num(self.read(name, rows), nan=-1).astype(np.int64)
        return self.kept(("codes", name, levels), build)[places]

    def commonest(self, name: str) -> tuple[Ids, Ids]:
        """The levels that are in use, commonest first, and their counts."""

        def build() -> tuple[Ids, Ids]:
            counts = np.bincount(self.columns[name].values.astype(int))
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            return order, counts[order]

        return self.kept(("commonest", name), build)

    def step(self, link: int) -> csr_array:
        """(entities, entities): where a link leads."""

        def build() -> csr_array:
            ends = self.facts[self.facts[:, 1] == self.relations[link >> 1]][:, ::2].T
            return ones(ends[link & 1], ends[1 - (link & 1)], (self.size, self.size))

        return self.kept(("step", link), build)

    def walk(self, path: Path, rows: Ids) -> tuple[list[csr_array], Ids]:
        """One matrix for each step, between the entities that it passes, and the entities at the path's end."""
        steps = []
        for link in path:
            step, rows = narrowed(self.step(link)[rows])
            steps.append(step)
        return steps, rows

    def has_meaning(self) -> Mask:
        """Whose text the model has read."""
        read: Mask = np.append(self.corpus.has_text, False) if self.corpus else np.zeros(1, dtype=bool)
        return self.kept("has meaning", lambda: np.asarray(read[self.positions.clip(max=len(read) - 1)]))

    def alike(self) -> csr_array:
        """(entities, entities): who reads most like each."""
        assert self.corpus
        read = np.flatnonzero(self.has_meaning())
        numbers = ones(read, self.positions[read], (self.size, len(self.corpus.digests)))
        return (numbers @ self.corpus.closest(_ALIKE) @ numbers.T).tocsr()

    def levels(self, name: str) -> csr_array:
        """(entities, levels): who has which value."""
        if (column := self.columns.get(name)) is None or not column.levels:
            return csr_array((self.size, 1), dtype=np.float32)
        return ones(column.entities, column.values.astype(int), (self.size, len(column.levels)))

    def vocabulary(self, name: str) -> dict[str, int]:
        """The number of each word, once ``words`` has read the column."""
        return self.kept(("vocabulary", name), dict)

    def words(self, name: str) -> csr_array:
        """(entities, words): whose text has which word."""
        numbers: dict[str, int] = {}
        texts = self.columns[name].levels if name in self.columns else ()
        found = [[numbers.setdefault(word, len(numbers)) for word in words_of(text)] for text in texts] or [[]]
        self._indexes["vocabulary", name] = numbers
        levels = np.repeat(np.arange(len(found)), [len(words) for words in found])
        words = np.fromiter((word for words in found for word in words), dtype=np.int64)
        return self.levels(name) @ ones(levels, words, (len(found), len(numbers) + 1))

    def types_with(self, name: str) -> Ids:
        return self.kept(("types", name), lambda: np.unique(self.types[self.columns[name].entities]))

    def is_blank(self, name: str) -> Mask:
        """Who lacks an attribute, though others of their sort have it."""

        def build() -> Mask:
            lacking = np.isin(self.types, self.types_with(name))
            lacking[self.columns[name].entities] = False
            if (untyped := lacking & (self.types == NO_TYPE)).any():
                lacking[untyped] = self._resembling(name)[untyped]
            return lacking

        return self.kept(("blank", name), build)

    def _resembling(self, name: str) -> Mask:
        """With no type to go by: who has an attribute or a link that is usual among the holders of this one."""
        holds, alike = np.zeros((2, self.size), dtype=bool)
        holds[self.columns[name].entities] = True
        others = [column.entities for column in self.columns.values() if column.name not in (name, TYPE)]
        for entities in others + list(self.starts().values()):
            if holds[entities].sum() >= _USUAL_SHARE * len(self.columns[name].entities):
                alike[entities] = True
        return alike if alike.any() else self.positions >= 0

    def starts(self) -> dict[int, Ids]:
        """The entities that each link leads from."""

        def build() -> dict[int, Ids]:
            facts = self.facts[np.argsort(self.facts[:, 1], kind="stable")]
            spans = facts[:, 1].searchsorted([self.relations, self.relations + 1]).T
            return {
                2 * relation + backwards: np.unique(facts[first:last, 2 * backwards])
                for relation, (first, last) in enumerate(spans.tolist())
                for backwards in (0, 1)
                if last > first
            }

        return self.kept("starts", build)


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text[: 20 * _WORDS_A_TEXT].casefold())))[:_WORDS_A_TEXT]


def ones(rows: Ids, columns: Ids, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape=shape)


def narrowed(matrix: csr_array) -> tuple[csr_array, Ids]:
    """The matrix without its empty columns, and the numbers of those that are left."""
    used, columns = np.unique(matrix.indices, return_inverse=True)
    return csr_array((matrix.data, columns, matrix.indptr), shape=(matrix.shape[0], len(used))), used.astype(np.int64)
