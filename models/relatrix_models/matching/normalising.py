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

# Its dots count, or 10.0.1.11 would be 10.0.11.1. Those that mark thousands do not.
_ADDRESS_OR_VERSION = re.compile(r"(?!\d+(\.\d{3})+$)\d{1,3}(\.(0|[1-9]\d{0,2})){2,3}")
_TELEPHONE = re.compile(r"(?!\d+\.\d+$)[+(\d][+\d\s()./-]+")  # and not a decimal number
_TELEPHONE_DIGITS = range(9, 16)
_NON_DIGIT = re.compile(r"\D")
# No country code of ITU-T E.164 starts another. These have one or two digits, and the rest have three.
_COUNTRY_CODE = re.compile(r"^([17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3})")


def normalise(text: str) -> str:
    """A text's words, or nothing if it has no letter or digit.

    A code or an email address is one word, however it is punctuated: `VGN-Z550/B` is `vgnz550b`. A number and its
    unit are two, so `250ml` equals `250 ml`. A telephone number is its national digits.
    """
    if _ADDRESS_OR_VERSION.fullmatch(text):
        return text.replace(".", _DECIMAL_POINT)
    if national := _national_number(text):
        return national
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


def _national_number(text: str) -> str | None:
    """Without a country code or a trunk zero, so `+44 20 7946 0958` equals `020 7946 0958`. None of another text."""
    if not _TELEPHONE.fullmatch(text):
        return None
    digits = _NON_DIGIT.sub("", text)
    if len(digits) not in _TELEPHONE_DIGITS:
        return None
    if text.startswith(("+", "(+")):
        digits = _COUNTRY_CODE.sub("", digits)
    return digits.lstrip("0")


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
