"""What counts as an entity's text, and its words."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from relatrix_models.data.attributes import Attributes

LONGEST = 1000  # characters of a title, and of a body
_FEWEST_DESCRIBED, _FEWEST_NAMED = 8, 100  # entities: so few bare names teach too little to fetch an encoder for
_SAMPLED, _LEAST_VARIETY, _LEAST_MINORITY = 500, 0.2, 0.05
_SERIES = 100  # names that differ only by a number
_NAMES, _LABELS, _ATTRIBUTE = "names", "labels", "attribute "  # sources; the last is followed by its name
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each counts as a word
_MARKS = "\u0900-\u0dff\u0e31-\u0e4e"  # South and South-East Asian vowel signs, which are no letters to ``re``
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]|[{_MARKS}])+")
_NAMESPACE = re.compile(r"^(?:[a-z][\w+.-]*://|/)\S*[/#](?=[^/#])|^[\w.-]+[:/](?=[^\s_]\S*$)", re.IGNORECASE)
_JOINT = re.compile(r"_+|(?<=[a-z])(?=[A-Z][a-z])")
_STEM, _PIECE = 6, 4  # letters


class Text(NamedTuple):
    title: str  # the label, or else the name's words
    body: str  # the text attributes

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


def sources_of(
    names: Sequence[str], labels: Sequence[str | None], attributes: Attributes, kept: Collection[str] = ()
) -> tuple[str, ...]:
    """Which of the names, the labels and the attributes are read: none, where the graph has too little text.

    Those ``kept`` are what a model has read so far. They stay, however few or dull their values have become.
    """
    columns = [
        column
        for column in attributes.columns
        if column.kind == "text" and _are_words(column.levels, min(len(column.entities), 2))
    ]
    found, described = {_ATTRIBUTE + column.name for column in columns}, np.zeros(len(names), dtype=bool)
    labelled = [entity for entity, label in enumerate(labels) if label]
    if _LABELS in kept or _are_words([label for label in labels if label], min(len(labelled), 2)):
        found.add(_LABELS)
        described[labelled] = True
    bare = np.flatnonzero(~described).tolist()
    for column in columns:
        described[column.entities] = True
    enough = bool(kept) or described.sum() >= _FEWEST_DESCRIBED
    if (enough or len(bare) >= _FEWEST_NAMED) and _are_named([names[entity] for entity in bare]):
        found.add(_NAMES)
    return tuple(sorted(found.union(kept))) if enough or _NAMES in found else ()


def texts_of(
    names: Sequence[str], labels: Sequence[str | None], attributes: Attributes, sources: Collection[str]
) -> list[Text]:
    """One for each entity, or none at all where there are no ``sources``."""
    if not sources:
        return []
    bodies: dict[int, list[str]] = {}
    for column in attributes.columns:
        if column.levels and _ATTRIBUTE + column.name in sources:
            for entity, level in zip(column.entities.tolist(), column.values.astype(int).tolist(), strict=True):
                bodies.setdefault(entity, []).append(column.levels[level])
    titles = {entity: label for entity, label in enumerate(labels) if label and _LABELS in sources}
    if _NAMES in sources:
        titles |= _without_codes({one: spelled(name) for one, name in enumerate(names) if one not in titles})
    return [Text(titles.get(one, "")[:LONGEST], ". ".join(bodies.get(one, ()))[:LONGEST]) for one in range(len(names))]


def _without_codes(titles: dict[int, str]) -> dict[int, str]:
    """``Li Na`` and ``Apollo 11`` stay. ``Q42`` goes, and so does ``user 12`` where a great many are like it."""
    numbered = {entity: tuple(_letters(title)) for entity, title in titles.items() if any(map(str.isdigit, title))}
    alike = Counter(numbered.values())
    return {
        entity: title
        for entity, title in titles.items()
        if entity not in numbered or (alike[numbered[entity]] < _SERIES and _is_words(title))
    }


def spelled(name: str) -> str:
    """``http://example.org/NewYork``, ``dbr:New_York`` and ``City/New%20York`` are all ``New York``."""
    return _JOINT.sub(" ", unquote(_NAMESPACE.sub("", name.strip("<>")))).strip(" /")


def _sample(values: Sequence[str]) -> Sequence[str]:
    return values[:: len(values) // _SAMPLED + 1]


def _wordings(values: Iterable[str]) -> Counter[tuple[str, ...]]:
    """``person 1`` and ``person 2`` are made of a word, but not told apart by it."""
    return Counter(tuple(_letters(value)) for value in values if _is_words(value))


def _are_words(values: Sequence[str], fewest: int = 2) -> bool:
    some = _sample(values)
    return len(_wordings(some)) >= max(_LEAST_VARIETY * len(some), fewest, 1)


def _are_named(names: Sequence[str]) -> bool:
    """A minority will do if it is numerous, as films are among the numbered users who rate them."""
    some = [spelled(name) for name in _sample(names)]
    share = list(_wordings(some).values()).count(1) / max(len(some), 1)
    return _are_words(some) or (share >= _LEAST_MINORITY and share * len(names) >= _FEWEST_NAMED)


def _letters(value: str) -> list[str]:
    """The words that hold no digit. A lone Latin letter or two is a part of a code more often than a word."""
    found = _WORD.findall(value[:LONGEST])
    return [word for word in found if not any(map(str.isdigit, word)) and (len(word) > 2 or not word.isascii())]


def _is_words(value: str) -> bool:
    return 2 * sum(map(len, _letters(value))) >= max(sum(map(str.isalnum, value[:LONGEST])), 1)


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def stem(word: str) -> str:
    """Rough, but the same for every language: ``bakeries`` and ``bakerie`` share their first letters."""
    return word.removesuffix("s")[:_STEM] if len(word) > 3 and word.isalpha() else word


def pieces(text: str) -> Iterator[str]:
    """The runs of a few letters in each word, with its ends marked."""
    for word in (f"<{word}>" for word in words(text)):
        yield from (word[first : first + _PIECE] for first in range(max(len(word) - _PIECE, 0) + 1))


def key(term: str) -> int:
    """The same in every process, and within an int32."""
    return zlib.crc32(term.encode()) >> 1
