"""Which of a graph's names, labels and attributes are natural language, and the text that they give each entity.

A *source* is ``names``, ``labels``, or ``attribute`` and an attribute's name. Each is judged as a whole column, so
that one of codes such as ``Q42`` or ``person_12`` is not read.
"""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from relatrix_models.data.attributes import Attributes
from relatrix_models.data.graph import Ids
from relatrix_models.text.corpus import Corpus
from relatrix_models.text.terms import MOST_CHARACTERS
from relatrix_models.text.tokens import split_words

_NAMES = "names"
_LABELS = "labels"
_ATTRIBUTE = "attribute "

# Fewer entities than these teach too little to fetch an encoder for. A bare name says less than a description.
_FEWEST_DESCRIBED = 8
_FEWEST_NAMED = 100

_SAMPLE_SIZE = 500  # values that a column is judged on, which gives a share to within a few points
_LEAST_DISTINCT_SHARE = 0.2  # of those, that differ in their words; with fewer, the column is a category
_LEAST_MINORITY_SHARE = 0.05  # of names that are words, where the rest are codes; less is noise in the sample
_SERIES_SIZE = 100  # so many names that differ only by a number are codes; fewer may be a film's sequels

_NAMESPACE = re.compile(
    r"""^(?:[a-z][\w+.-]*://|/)\S*[/\#](?=[^/\#])  # a URL or a path, up to its last part
      | ^[\w.-]+[:/](?=[^\s_]\S*$)                 # a prefix, as in dbr:Paris, but not in Star_Wars:_Episode_IV""",
    re.IGNORECASE | re.VERBOSE,
)
_WORD_BOUNDARY = re.compile(r"_+|(?<=[a-z])(?=[A-Z][a-z])")  # in snake case and in camel case


class EntityText(NamedTuple):
    title: str  # the label, or else the name's words
    body: str  # the text attributes

    def __str__(self) -> str:
        """What an encoder reads."""
        return ": ".join(part for part in self if part)


@dataclass(frozen=True)
class TextInput:
    """What a job is given to read. The default is nothing."""

    texts: Sequence[EntityText] = ()  # one for each entity
    encoder: str = ""  # a hub name or a folder; empty for none
    earlier: Corpus | None = None  # of any model, whose vectors may be used again
    sources: Sequence[str] = ()  # of the texts
    spare_bytes: float = math.inf  # the memory that the rest of a training leaves

    @cached_property
    def digests(self) -> Ids:
        """A hash of each text, by which an unchanged one is known. It is 0 for an empty one."""
        return np.array([_digest(text) for text in self.texts], dtype=np.int64)


def _digest(text: EntityText) -> int:
    if not (text.title or text.body):
        return 0
    return int.from_bytes(hashlib.blake2b("\0".join(text).encode(), digest_size=7).digest())  # within an int64


def sources_of(
    names: Sequence[str], labels: Sequence[str | None], attributes: Attributes, kept: Collection[str] = ()
) -> tuple[str, ...]:
    """The sources that are read, given each entity's name and label. None, where the graph has too little text.

    Those ``kept`` are what a model has read so far. They stay, however few or dull their values have become.
    """
    sources = set(kept)
    is_described = np.zeros(len(names), dtype=bool)

    labelled = {entity: label for entity, label in enumerate(labels) if label}
    if _LABELS in kept or _is_natural_language(list(labelled.values()), holders=len(labelled)):
        sources.add(_LABELS)
        is_described[list(labelled)] = True
    bare_names = [names[entity] for entity in np.flatnonzero(~is_described).tolist()]

    for column in attributes.columns:
        if column.kind == "text" and _is_natural_language(column.levels, holders=len(column.entities)):
            sources.add(_ATTRIBUTE + column.name)
            is_described[column.entities] = True

    has_enough = bool(kept) or is_described.sum() >= _FEWEST_DESCRIBED
    if (has_enough or len(bare_names) >= _FEWEST_NAMED) and _names_are_words(bare_names):
        sources.add(_NAMES)
    return tuple(sorted(sources)) if has_enough or _NAMES in sources else ()


def texts_of(
    names: Sequence[str], labels: Sequence[str | None], attributes: Attributes, sources: Collection[str]
) -> list[EntityText]:
    """One text for each entity, made from these ``sources``. With no sources, the list is empty."""
    if not sources:
        return []
    titles: dict[int, str] = {}
    if _LABELS in sources:
        titles = {entity: label for entity, label in enumerate(labels) if label}
    if _NAMES in sources:
        from_names = {entity: name_as_words(name) for entity, name in enumerate(names) if entity not in titles}
        titles |= _without_codes(from_names)

    bodies: dict[int, list[str]] = {}
    for column in attributes.columns:
        if column.levels and _ATTRIBUTE + column.name in sources:
            for entity, level in zip(column.entities.tolist(), column.values.astype(int).tolist(), strict=True):
                bodies.setdefault(entity, []).append(column.levels[level])

    return [
        EntityText(titles.get(entity, "")[:MOST_CHARACTERS], ". ".join(bodies.get(entity, ()))[:MOST_CHARACTERS])
        for entity in range(len(names))
    ]


def name_as_words(name: str) -> str:
    """``http://example.org/NewYork``, ``dbr:New_York`` and ``City/New%20York`` are all ``New York``."""
    local_name = _NAMESPACE.sub("", name.strip("<>"))
    return _WORD_BOUNDARY.sub(" ", unquote(local_name)).strip(" /")


def _without_codes(titles: dict[int, str]) -> dict[int, str]:
    """``Li Na`` and ``Apollo 11`` stay. ``Q42`` goes, and so does ``user 12`` where a great many are like it."""
    words_of_numbered = {entity: _real_words(title) for entity, title in titles.items() if _has_digit(title)}
    series_sizes = Counter(words_of_numbered.values())
    codes = {
        entity
        for entity, words in words_of_numbered.items()
        if series_sizes[words] >= _SERIES_SIZE or not _is_mostly_words(titles[entity])
    }
    return {entity: title for entity, title in titles.items() if entity not in codes}


def _is_natural_language(values: Sequence[str], holders: int) -> bool:
    """Whether enough of a column's values differ in their words. Where several entities hold one, two must."""
    sample = _sample(values)
    fewest = max(_LEAST_DISTINCT_SHARE * len(sample), 2 if holders > 1 else 1)
    return len(_count_wordings(sample)) >= fewest


def _names_are_words(names: Sequence[str]) -> bool:
    """A minority will do if it is numerous, as films are among the numbered users who rate them."""
    sample = [name_as_words(name) for name in _sample(names)]
    if _is_natural_language(sample, holders=2):
        return True
    unique_wordings = sum(count == 1 for count in _count_wordings(sample).values())
    share = unique_wordings / max(len(sample), 1)
    return share >= _LEAST_MINORITY_SHARE and share * len(names) >= _FEWEST_NAMED


def _sample(values: Sequence[str]) -> Sequence[str]:
    return values[:: len(values) // _SAMPLE_SIZE + 1]


def _count_wordings(values: Iterable[str]) -> Counter[tuple[str, ...]]:
    """How many values have each sequence of real words. ``person 1`` and ``person 2`` have the same."""
    return Counter(_real_words(value) for value in values if _is_mostly_words(value))


def _real_words(value: str) -> tuple[str, ...]:
    """The words that hold no digit. A lone Latin letter or two is a part of a code more often than a word."""
    words = split_words(value[:MOST_CHARACTERS])
    return tuple(word for word in words if not _has_digit(word) and (len(word) > 2 or not word.isascii()))


def _is_mostly_words(value: str) -> bool:
    """Whether real words make up at least half of its letters and digits."""
    in_words = sum(len(word) for word in _real_words(value))
    in_all = sum(map(str.isalnum, value[:MOST_CHARACTERS]))
    return in_words > 0 and 2 * in_words >= in_all


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
