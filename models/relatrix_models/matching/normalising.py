"""The form in which texts are compared: words with no capitals, accents or punctuation, parted by single spaces."""

import re
import unicodedata

from relatrix_models.text.tokens import split_words

# Enough to recognise a thing by, and a bound on the cost of comparing descriptions.
_MOST_CHARACTERS = 300
# Stands for the point in 1.5, which is neither 15 nor 1 and 5. No text has it, since capitals are gone.
_DECIMAL_POINT = "P"

_ACCENT_OR_APOSTROPHE = re.compile("[\u0300-\u036f'’]")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_DECIMAL = re.compile(r"(?<![\d.,])(\d+)[.,](\d*?)0*(?![.,]?\d)")
_CHUNK_WITH_DIGIT_OR_AT = re.compile(r"(?<![^\s,;:|*()])[^\s,;:|*()\d@]*[\d@][^\s,;:|*()]*")
_NUMBER_WITH_UNIT = re.compile(rf"([\dx{_DECIMAL_POINT}]*\d)([a-z]{{1,3}})")
_DIGIT_OR_AT = re.compile(r"[\d@]")
_SIGN_AFTER_WORD = re.compile(r"(?<=[a-z])[+#]+(?!\w)")


def normalise(text: str) -> str:
    """A text's words, or nothing if it has no letter or digit.

    A code or an email address is one word, however it is punctuated: `VGN-Z550/B` is `vgnz550b`. A number and its
    unit are two, so `250ml` equals `250 ml`.
    """
    text = text[:_MOST_CHARACTERS]
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text)
    text = _ACCENT_OR_APOSTROPHE.sub("", text.casefold())
    if "+" in text or "#" in text:
        text = _SIGN_AFTER_WORD.sub(_spell_sign, text)
    if _DIGIT_OR_AT.search(text):
        text = _THOUSANDS_COMMA.sub("", text)
        text = _DECIMAL.sub(_spell_decimal, text)
        text = _CHUNK_WITH_DIGIT_OR_AT.sub(_spell_code, text)
    return " ".join(split_words(text))


def _spell_sign(sign: re.Match[str]) -> str:
    """C, C++ and C# are three things."""
    return sign[0].replace("+", " plus").replace("#", " sharp")


def _spell_decimal(number: re.Match[str]) -> str:
    whole, fraction = number.groups()
    return f"{whole}{_DECIMAL_POINT}{fraction}" if fraction else whole


def _spell_code(chunk: re.Match[str]) -> str:
    code = "".join(split_words(chunk[0]))
    measure = _NUMBER_WITH_UNIT.fullmatch(code)
    return " ".join(measure.groups()) if measure else code
