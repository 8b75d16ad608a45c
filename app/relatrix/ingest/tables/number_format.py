"""How one column writes its numbers: reading its cells into one unit, and writing values back as it does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.tables import numbers
from relatrix.values import compounds, units

# A product of two doubles is exact to this many digits, so 1.91 kg becomes 1910 g and not 1909.9999999999998.
_SIGNIFICANT_DIGITS = 14
_WRITTEN_NUMBER = re.compile(
    r"(?P<prefix>(?:[^\d.,]|(?<=[a-z])\.)*)(?P<digits>[\d.,'’\s]*\d)(?:[.,]--?)?(?P<suffix>.*)", re.DOTALL
)
_SIGNS_AND_MARKS = re.compile(r"\s?(?:[*†‡]+|\[[a-z]\]|\([a-z]\))$|[-+−–()]")
_EXPONENT = re.compile(r"\d[eE][-+]?\d")


class Example(NamedTuple):
    """One cell of a column, from which its style is inferred."""

    text: str
    written_unit: str
    value: float  # in the stored unit


@dataclass(frozen=True)
class Notation:
    """One way in which a column writes a number, such as `$5.1M`. It may have others, such as `$275K`."""

    prefix: str = ""
    suffix: str = ""
    factor: float = 1.0  # the value is the written number times this
    used_from: float = 0.0  # the least magnitude that is written in this way
    min_decimals: int = 0
    max_decimals: int | None = None  # to which a prediction is rounded
    duration: str | None = None  # `h:mm:ss`, `hh:mm:ss`, `m:ss` or `mm:ss`
    compound: str | None = None  # a template such as `{hours}h {minutes}m`


@dataclass(frozen=True)
class NumberFormat:
    """How a column writes its numbers. It is stored with its table."""

    decimal_mark: str | None = None  # None while no cell has shown it
    unit: str = ""  # of the stored values, such as `g`, `$`, `%`, `fraction` or `seconds`
    factors: dict[str, float] = field(default_factory=lambda: {"": 1.0})  # from each written unit to the stored one
    mean_magnitude: float = 0.0  # of the stored values; it tells a later file's 0.12 from its 12
    group_mark: str = ""
    indian_groups: bool = False  # as in 12,34,567
    negative_in_brackets: bool = False
    notations: tuple[Notation, ...] = (Notation(),)  # by rising `used_from`

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "NumberFormat":
        """From what `dataclasses.asdict` gave."""
        notations = tuple(Notation(**notation) for notation in stored["notations"])
        return cls(**{**stored, "notations": notations})

    def read(self, texts: pa.Array, typed: pa.Array | None) -> pa.Array:
        """The values in the stored unit. Null where a text is no number, or is in a unit that does not convert."""
        parsed = numbers.parse(texts, typed)
        values = parsed.with_comma if self.decimal_mark == "," else parsed.with_point
        unit_places = pc.index_in(parsed.units, pa.array(list(self.factors), pa.string()))
        factors = pa.array(list(self.factors.values()), pa.float64()).take(unit_places)
        is_bare_zero = pc.and_(pc.equal(values, 0), pc.equal(parsed.units, ""))
        return scale(values, pc.if_else(is_bare_zero, 1.0, factors))

    def round(self, value: float) -> float:
        """The nearest value that the column writes with no more decimals than it has."""
        notation = self._notation(value)
        if notation.compound:
            step = compounds.smallest_size(notation.compound) * notation.factor
            return float(round(value / step, notation.max_decimals) * step)
        if notation.max_decimals is None:
            return value
        written = round(value / notation.factor, notation.max_decimals)
        return written if notation.factor == 1 else float(f"{written * notation.factor:.{_SIGNIFICANT_DIGITS}g}")

    def write(self, value: float) -> str:
        """The value as the column writes it, with more decimals if it has more."""
        notation = self._notation(value)
        if notation.compound:
            return ("-" if value < 0 else "") + compounds.write(abs(value) / notation.factor, notation.compound)
        magnitude = repr(abs(value))
        if notation.factor != 1:
            magnitude = f"{abs(value) / notation.factor:.{_SIGNIFICANT_DIGITS}g}"
        whole, _, decimals = f"{Decimal(magnitude):f}".partition(".")
        decimals = decimals.rstrip("0").ljust(notation.min_decimals, "0")
        if notation.duration:
            text = _write_duration(int(whole), notation.duration) + (f".{decimals}" if decimals else "")
        else:
            digits = self._group(whole) + (f"{self.decimal_mark or '.'}{decimals}" if decimals else "")
            text = f"{notation.prefix}{digits}{notation.suffix}"
        if value >= 0:
            return text
        return f"({text})" if self.negative_in_brackets else f"-{text}"

    def _notation(self, value: float) -> Notation:
        reached = [notation for notation in self.notations if notation.used_from <= abs(value)]
        return reached[-1] if reached else self.notations[0]

    def _group(self, digits: str) -> str:
        if not self.group_mark:
            return digits
        following = r"(?:\d\d)*\d{3}" if self.indian_groups else r"(?:\d{3})+"
        return self.group_mark.join(re.split(rf"(?<=\d)(?={following}$)", digits))


def scale(values: pa.Array, factors: pa.Array) -> pa.Array:
    """The products, without the rounding error that multiplying leaves in their last digits."""
    products = pc.multiply(values, factors)
    is_scaled = pc.and_(pc.not_equal(factors, 1), pc.not_equal(values, 0))
    if not is_scaled.true_count:
        return products
    decimals = pc.subtract(_SIGNIFICANT_DIGITS - 1, pc.floor(pc.log10(pc.abs(products))))
    shift = pc.power(10.0, pc.max_element_wise(pc.min_element_wise(decimals, 22), 0))  # 1e22 is the last exact one
    tidied = pc.if_else(is_scaled, pc.divide(pc.round(pc.multiply(products, shift)), shift), products)
    return pc.if_else(pc.is_finite(tidied), tidied, None)


def infer_style(examples: Sequence[Example], decimal_mark: str, factors: dict[str, float]) -> dict[str, Any]:
    """The fields of a NumberFormat that say how values are written, from some of a column's cells."""
    for name in compounds.COMPOUNDS:
        if texts := [example.text for example in examples if example.written_unit == name]:
            decimals = max(map(len, re.findall(r"(?<=\d\.)\d+", " ".join(texts))), default=0)
            compound = compounds.infer_template(name, texts)
            return {"notations": (Notation(factor=factors[name], max_decimals=decimals, compound=compound),)}
    by_factor: dict[tuple[float, bool], list[Example]] = {}
    for example in examples:
        has_hours = example.written_unit == units.HOURS_MINUTES_SECONDS
        by_factor.setdefault((factors[example.written_unit], has_hours), []).append(example)
    notations = [_infer_notation(alike, factor, decimal_mark) for (factor, _), alike in sorted(by_factor.items())]
    largest_digits = max((_split(example.text, decimal_mark).whole for example in examples), key=len, default="")
    return {
        "notations": tuple(sorted(notations, key=lambda notation: notation.used_from)) or (Notation(),),
        "group_mark": re.sub(r"\d", "", largest_digits)[:1],
        "indian_groups": bool(re.search(r",\d\d,", largest_digits)),
        "negative_in_brackets": any(example.value < 0 and "(" in example.text for example in examples),
    }


class _Pieces(NamedTuple):
    prefix: str
    whole: str
    decimals: str
    suffix: str


def _split(text: str, decimal_mark: str) -> _Pieces:
    """`($1,200.50)` gives `$`, `1,200`, `50` and no suffix."""
    if ":" in text:
        return _Pieces("", "", text.partition(".")[2], "")
    found = _WRITTEN_NUMBER.fullmatch(text)
    if found is None:  # accounting's `$ -`
        return _Pieces("", "", "", "")
    whole, _, decimals = found["digits"].partition(decimal_mark)
    return _Pieces(
        _SIGNS_AND_MARKS.sub("", found["prefix"]), whole, decimals, _SIGNS_AND_MARKS.sub("", found["suffix"])
    )


def _infer_notation(examples: list[Example], factor: float, decimal_mark: str) -> Notation:
    """The examples have one factor, though they may spell their unit in several ways. The commonest is taken."""
    written = [example for example in examples if not _EXPONENT.search(example.text)]
    if not written:
        return Notation(factor=factor)
    pieces = [_split(example.text, decimal_mark) for example in written]
    affixes = [(piece.prefix, piece.suffix) for piece in pieces]
    prefix, suffix = max(dict.fromkeys(affixes), key=affixes.count)
    decimals = [len(piece.decimals) for piece in pieces]
    smallest = min(written, key=lambda example: abs(example.value))
    used_from = min(factor, abs(smallest.value) or factor)
    duration = None
    if smallest.written_unit in units.DURATIONS:
        duration = smallest.written_unit
        if re.match(r"-?0\d", smallest.text):
            duration = duration[0] + duration
        if smallest.written_unit == units.HOURS_MINUTES_SECONDS:
            used_from = min(3600, abs(smallest.value))
    max_decimals = max(decimals) if len(written) == len(examples) else None
    return Notation(prefix, suffix, factor, used_from, min(decimals), max_decimals, duration)


def _write_duration(seconds: int, pattern: str) -> str:
    minutes, seconds = divmod(seconds, 60)
    width = pattern.index(":")
    if not pattern.startswith("h"):
        return f"{minutes:0{width}}:{seconds:02}"
    hours, minutes = divmod(minutes, 60)
    return f"{hours:0{width}}:{minutes:02}:{seconds:02}"
