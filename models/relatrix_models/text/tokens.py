"""Splitting a text into words, in any script."""

import re
import unicodedata

import regex  # unlike ``re``, it knows scripts, and that vowel signs belong to their word

# Chinese and Japanese put no spaces between words. As in Unicode's rules for word boundaries (UAX #29), each
# ideograph or hiragana is a token, and a run of katakana is one.
_IDEOGRAPH = r"[\p{Han}\p{Hiragana}]"
_KATAKANA = r"[\p{Katakana}\u30fc]"  # with the mark of a long vowel
# These alphabets have no spaces either, but one letter says too little, so they are read in overlapping pairs.
_UNSPACED_LETTER = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]"
_OTHER_LETTER = rf"[[\p{{L}}\p{{N}}]--{_IDEOGRAPH}--{_KATAKANA}--{_UNSPACED_LETTER}]"

_TOKEN = regex.compile(
    rf"{_OTHER_LETTER}[{_OTHER_LETTER}\p{{M}}]*|{_IDEOGRAPH}|{_KATAKANA}+|(?:{_UNSPACED_LETTER}\p{{M}}*)+", regex.V1
)
_UNSPACED_CLUSTER = regex.compile(rf"{_UNSPACED_LETTER}\p{{M}}*", regex.V1)
_ASCII_TOKEN = re.compile(r"[A-Za-z0-9]+")  # gives the same as ``_TOKEN``, several times as fast


def tokenize(text: str) -> list[str]:
    """The words and numbers of a text, in order, in NFKC form and without letter case."""
    return split_words(unicodedata.normalize("NFKC", text).casefold())


def split_words(text: str) -> list[str]:
    """The words and numbers of a text as they are written. Punctuation and underscores part them, and are dropped."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    tokens: list[str] = _TOKEN.findall(text)
    if not _UNSPACED_CLUSTER.search(text):
        return tokens
    return [piece for token in tokens for piece in _split_unspaced(token)]


def distinct_words(text: str, limit: int) -> list[str]:
    """The first ``limit`` different tokens, for a bag of words. Lone ASCII letters and digits are left out."""
    words = (token for token in tokenize(text) if len(token) > 1 or not token.isascii())
    return list(dict.fromkeys(words))[:limit]


def _split_unspaced(token: str) -> list[str]:
    """Overlapping pairs of letters if the token is in an alphabet without spaces, and otherwise the token."""
    letters = _UNSPACED_CLUSTER.findall(token)
    if len(letters) < 2:
        return [token]
    return [letters[position] + letters[position + 1] for position in range(len(letters) - 1)]
