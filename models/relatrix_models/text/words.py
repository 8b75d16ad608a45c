"""What counts as an entity's text, and its words."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from relatrix_models.data.attributes import Attributes

LONGEST = 1000  # characters of a title, and of a body
_FEWEST_DESCRIBED, _FEWEST_NAMED = 8, 100  # entities: so few bare names teach too little to fetch an encoder for
_SAMPLED, _LEAST_VARIETY = 500, 0.2
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each counts as a word
_MARKS = "\u0900-\u0dff\u0e31-\u0e4e"  # South and South-East Asian vowel signs, which are no letters to ``re``
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]|[{_MARKS}])+")
_NAMESPACE = re.compile(r"^(?:[a-z][\w+.-]*://|/)\S*[/#](?=[^/#])|^[\w.-]+[:/](?=\S+$)", re.IGNORECASE)
_JOINT = re.compile(r"_+|(?<=[a-z])(?=[A-Z][a-z])")
_STEM, _PIECE = 6, 4  # letters


class Text(NamedTuple):
    title: str  # the label, or else the name's words
    body: str  # the text attributes

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


def texts_of(names: Sequence[str], labels: Sequence[str | None], attributes: Attributes) -> list[Text]:
    """One for each entity, or none at all where the graph has too little text."""
    bodies: dict[int, list[str]] = {}
    for column in attributes.columns:
        if column.kind == "text" and _are_words(column.levels):
            for entity, level in zip(column.entities.tolist(), column.values.astype(int).tolist(), strict=True):
                bodies.setdefault(entity, []).append(column.levels[level])
    titles = {entity: label for entity, label in enumerate(labels) if label}
    titles = titles if _are_words(list(titles.values())) else {}
    described = len(bodies.keys() | titles.keys()) >= _FEWEST_DESCRIBED
    bare = [entity for entity in range(len(names)) if entity not in titles]
    if (described or len(bare) >= _FEWEST_NAMED) and _are_words([spelled(names[one]) for one in _sample(bare)]):
        titles |= {entity: title for entity in bare if _is_words(title := spelled(names[entity]))}
    elif not described:
        return []
    return [Text(titles.get(one, "")[:LONGEST], ". ".join(bodies.get(one, ()))[:LONGEST]) for one in range(len(names))]


def spelled(name: str) -> str:
    """``http://example.org/NewYork``, ``dbr:New_York`` and ``City/New%20York`` are all ``New York``."""
    return _JOINT.sub(" ", unquote(_NAMESPACE.sub("", name))).strip(" /")


def _sample(entities: Sequence[int]) -> Sequence[int]:
    return entities[:: len(entities) // _SAMPLED + 1]


def _are_words(values: Sequence[str]) -> bool:
    """``person 1`` and ``person 2`` are made of a word, but not told apart by it."""
    some = [values[place] for place in _sample(range(len(values)))]
    return len({tuple(_letters(value)) for value in some if _is_words(value)}) >= max(_LEAST_VARIETY * len(some), 2)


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
