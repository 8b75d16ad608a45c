"""Numbers as people write them. Each cell is read both ways, with a decimal point and with a decimal comma."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.values import compounds, units

# A double holds 15 digits, so a longer whole number is a code, as is one with a leading zero or a dialling prefix.
PLAIN = r"^-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?$"
CODE = r"^(?:0\d+|\+\d{8,}|\+\d{1,3}(?: \d{3}){3,}|\d{16,}|0\d[.,](?:19|20)\d\d)$"  # the last is a month
# A measurement that is known only to be beyond what an instrument detects, or a survey publishes.
LIMIT = r"^(?:[<>≤≥]=? ?\p{Sc}?-?[\d.,]*\d ?%?|(?i:[<>] ?(?:lod|loq|dl|mdl|rl)|n\.?d\.?|bdl|bql|trace))$"

_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{units.CURRENCY_NAMES}"
# Not any letter, since 12b is a house.
_JOINED_UNITS = "%|°[CF]?|[kmc]m|[kmμ]?g|[mcd]?[lL]|lbs?|oz|ft|[kKMGT]i?B|ms|min|hrs?|[msh]|[kM]?Wh?|[kMG]?Hz"
_JOINED_MULTIPLIERS = "[kKMB]|MM|[mbt]n|[BM]n"
# Alphabets, kana and ideographs. Arrow compiles a pattern at each call, and \pL would take it milliseconds.
_LETTERS = r"A-Za-z\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1FFF}\x{3041}-\x{D7A3}"
_WORD = rf"[{_LETTERS}][{_LETTERS}\d/]{{0,9}}\.?"
_FOOTNOTE_MARK = r" ?(?:\*{1,3}|[†‡]|\[[a-z]\]|\([a-z]\))"
_NUMBER = (
    rf"^(?P<open>[-+(]?) ?(?P<before>{_CURRENCY})? *(?P<sign>[-(]?)(?P<digits>[\d.,' ]*\d)"
    r"(?:[.,]--?)?(?P<power>[eE][-+]?\d{1,3})?(?P<shut>\)?)"
    rf"(?P<after>{_JOINED_UNITS}|{_JOINED_MULTIPLIERS}| %| °[CF]?| {_WORD})?"
    rf" ?(?P<currency>{_CURRENCY})?(?P<close>[-)]?)(?:{_FOOTNOTE_MARK})?$"
)
_ACCOUNTING_ZERO = rf"^(?:({_CURRENCY}) *-|- +({_CURRENCY}))$"
_DURATION = r"^(?P<sign>-?)(?:(?P<hours>\d{1,6}):)?(?P<minutes>\d{1,4}):(?P<seconds>[0-5]\d(?:\.\d+)?)$"
_NEGATIVE_SIGNS = ("-", "()")
_SIGNS = ("", "+", *_NEGATIVE_SIGNS)


class ParsedNumbers(NamedTuple):
    """Each array is null where a cell cannot be read in that way."""

    with_point: pa.Array
    with_comma: pa.Array
    units: pa.Array  # as `units.parse` takes them; empty for a bare number

    @property
    def is_number(self) -> pa.Array:
        """Which cells can be read with either decimal mark."""
        return pc.or_(self.with_point.is_valid(), self.with_comma.is_valid())


def parse(texts: pa.Array, typed: pa.Array | None = None) -> ParsedNumbers:
    """Reads texts as numbers in the units that they are written in. `typed` marks those known to have a point."""
    encoded = pc.dictionary_encode(texts)
    with_point, with_comma, written_units = (part.take(encoded.indices) for part in _parse_each(encoded.dictionary))
    if typed is not None:
        with_comma = pc.if_else(typed, with_point, with_comma)
    return ParsedNumbers(with_point, with_comma, written_units)


def _parse_each(texts: pa.Array) -> ParsedNumbers:
    parts = _split(texts)
    with_point = _values(parts, ".")
    with_comma = _values(parts, ",")
    written_units = _units(parts)
    is_unread = pc.and_not(texts.is_valid(), pc.or_(with_point.is_valid(), with_comma.is_valid()))
    if is_unread.true_count:
        unread = pc.if_else(is_unread, texts, None)
        readings = [compounds.read(unread)]
        if pc.any(pc.match_substring(unread, ":")).as_py():
            readings.append(_durations(unread))
        for values, value_units in readings:
            with_point = pc.coalesce(with_point, values)
            with_comma = pc.coalesce(with_comma, values)
            written_units = pc.coalesce(value_units, written_units)
    return ParsedNumbers(with_point, with_comma, written_units)


def _split(texts: pa.Array) -> pa.StructArray:
    """Each text's signs, digits and unit. Null where it has none of a number's shapes."""
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.utf8_normalize(texts, "NFKC")  # full-width digits, and every kind of space
        texts = pc.replace_substring_regex(texts, "[−–]", "-")
        texts = pc.replace_substring(texts, "’", "'")
    parts = pc.extract_regex(texts, _NUMBER)
    if parts.null_count > texts.null_count and pc.any(pc.match_substring_regex(texts, _ACCOUNTING_ZERO)).as_py():
        return pc.extract_regex(pc.replace_substring_regex(texts, _ACCOUNTING_ZERO, r"\1\2 0"), _NUMBER)
    return parts


def _units(parts: pa.StructArray) -> pa.Array:
    pieces = [pc.ascii_trim_whitespace(pc.struct_field(parts, name)) for name in ("before", "after", "currency")]
    return pc.ascii_trim_whitespace(pc.binary_join_element_wise(*pieces, " "))


def _values(parts: pa.StructArray, decimal_mark: str) -> pa.Array:
    """The numbers that the parts give with this decimal mark. Null where their signs or groups of digits are wrong."""
    digits = pc.struct_field(parts, "digits")
    signs = pc.binary_join_element_wise(
        *(pc.struct_field(parts, name) for name in ("open", "sign", "shut", "close")), ""
    )
    well_formed = pc.and_(pc.match_substring_regex(digits, _grammar(decimal_mark)), pc.is_in(signs, pa.array(_SIGNS)))
    digits = pc.if_else(well_formed, digits, None)
    for group_mark in ".,' ".replace(decimal_mark, ""):
        digits = pc.replace_substring(digits, group_mark, "")
    digits = pc.replace_substring(digits, decimal_mark, ".")
    values = pc.cast(pc.binary_join_element_wise(digits, pc.struct_field(parts, "power"), ""), pa.float64())
    values = pc.if_else(pc.is_in(signs, pa.array(_NEGATIVE_SIGNS)), pc.negate(values), values)
    return pc.if_else(pc.is_finite(values), values, None)


def _grammar(decimal_mark: str) -> str:
    """A pattern for digits that are in groups of three, in India's groups of two, or in none."""
    group_mark = "," if decimal_mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}(?:[{group_mark}]\d{{3}})+|[1-9]\d{{0,2}}(?:[ ']\d{{3}})+"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group_mark == "," else ""
    return rf"^(?:\d+|{grouped}{indian})?(?:[{decimal_mark}]\d+)?$"


def _durations(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The seconds and the unit of each text such as `1:02:03` or `2:03`."""
    parts = pc.extract_regex(texts, _DURATION)
    total = pa.scalar(0.0)
    for name in ("hours", "minutes", "seconds"):
        count = pc.cast(pc.ascii_lpad(pc.struct_field(parts, name), 1, "0"), pa.float64())
        total = pc.add(pc.multiply(total, 60), count)
    total = pc.round(total, 6)
    seconds = pc.if_else(pc.equal(pc.struct_field(parts, "sign"), "-"), pc.negate(total), total)
    has_hours = pc.not_equal(pc.struct_field(parts, "hours"), "")
    return seconds, pc.if_else(has_hours, units.HOURS_MINUTES_SECONDS, units.MINUTES_SECONDS)
