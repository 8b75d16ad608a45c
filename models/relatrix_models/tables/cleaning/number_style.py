"""How a column writes its numbers: the text around them, the decimal mark, thousands and decimals."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from relatrix_models.tables.constraints.constraint import show_number

_ONE_NUMBER = re.compile(r"(-?)(\D*?)(-?)(\d+(?:[.,]\d+|[' \u00a0]\d{3}(?!\d))*|(?<![a-zA-Z])\.\d+)(\D*)")
_MIN_SHARE = 0.7  # of cells that must hold one number, for a column to be one of numbers
_MIN_AFFIX_SHARE = 0.2  # of cells that must have the same text around it


class Parts(NamedTuple):
    """Of `-$1,200.50 net`: `-`, `$`, `1,200.50` and ` net`."""

    sign: str
    prefix: str
    digits: str
    suffix: str


def split_number(text: str) -> Parts | None:
    """None unless the text holds exactly one number."""
    match = _ONE_NUMBER.fullmatch(text)
    if match is None:
        return None
    first_sign, prefix, second_sign, digits, suffix = match.groups()
    if second_sign and prefix[-1:].isalpha():  # a hyphen, as in `A-12`
        return Parts(first_sign, prefix + second_sign, digits, suffix)
    return Parts(first_sign or second_sign, prefix, digits, suffix)


def read_digits(digits: str, decimal_mark: str) -> float:
    """NaN if a mark can be neither for decimals nor for thousands."""
    whole, _, fraction = digits.partition(decimal_mark)
    if not re.fullmatch(r"\d*|[1-9]\d{0,2}(\D)\d{3}(?:\1\d{3})*", whole) or not re.fullmatch(r"\d*", fraction):
        return math.nan
    return float(re.sub(r"\D", "", whole) + "." + fraction)


@dataclass(frozen=True)
class NumberStyle:
    prefix: str
    suffix: str
    decimal_mark: str
    thousands_mark: str  # empty if there is none
    min_decimals: int
    max_decimals: int
    share: float  # of the cells, those that have this prefix and suffix

    @classmethod
    def infer(cls, texts: Sequence[str]) -> "NumberStyle | None":
        """The commonest style, or None if these are not numbers."""
        numbers = [parts for text in texts if (parts := split_number(text))]
        if not numbers or len(numbers) < _MIN_SHARE * len(texts):
            return None
        (prefix, suffix), count = Counter((parts.prefix, parts.suffix) for parts in numbers).most_common(1)[0]
        if count < _MIN_AFFIX_SHARE * len(texts) or re.search(r"[^\W\d][-_]", prefix):  # a code, such as A-12
            return None
        usual = [parts.digits for parts in numbers if (parts.prefix, parts.suffix) == (prefix, suffix)]
        if sum(bool(re.match(r"0\d", digits)) for digits in usual) > len(usual) / 20:  # codes with leading zeros
            return None
        readable = {mark: [one for one in usual if not math.isnan(read_digits(one, mark))] for mark in ".,"}
        mark = max(".,", key=lambda mark: len(readable[mark]))
        if len(readable[mark]) < _MIN_SHARE * len(usual):
            return None
        wholes, _, fractions = zip(*(digits.partition(mark) for digits in readable[mark]), strict=True)
        marks = Counter(whole[-4].strip("0123456789") for whole in wholes if len(whole) > 3)
        thousands_mark = marks.most_common(1)[0][0] if marks else ""
        decimals = sorted(map(len, fractions))
        fewest = decimals[len(decimals) // 50]
        return cls(prefix, suffix, mark, thousands_mark, fewest, decimals[-1], count / len(texts))

    @property
    def pattern(self) -> str:
        """For RE2: the texts that are written in this style."""
        marked = rf"\d{{1,3}}(?:[{self.thousands_mark}]\d{{3}})*"
        number = rf"(?:{marked if self.thousands_mark else '[0-9]*'})(?:[{self.decimal_mark}]\d+)?(?:[eE][-+]?\d+)?"
        return rf"^-?\Q{self.prefix}\E[-+]?{number}\Q{self.suffix}\E$"

    def read(self, text: str) -> float:
        """NaN if the text has another prefix or suffix."""
        parts = split_number(text)
        if parts is None or (parts.prefix, parts.suffix) != (self.prefix, self.suffix):
            return math.nan
        return read_digits(parts.digits, self.decimal_mark) * (-1 if parts.sign else 1)

    def write(self, number: float) -> str:
        whole, _, fraction = show_number(abs(number)).partition(".")
        whole = f"{int(whole):,}".replace(",", self.thousands_mark)
        fraction = fraction.ljust(self.min_decimals, "0")
        digits = whole + self.decimal_mark + fraction if fraction else whole
        return f"{'-' if number < 0 else ''}{self.prefix}{digits}{self.suffix}"
