"""Numbers as people write them. Each cell is read both ways, with a decimal point and with a decimal comma."""

import pyarrow as pa
import pyarrow.compute as pc

# A double holds 15 digits, so a longer whole number is a code, as is one with a leading zero or a dialling prefix.
PLAIN = r"^-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?$"
CODE = r"^(?:0\d+|\+\d{8,}|\+\d{1,3}(?: \d{3}){3,}|\d{16,}|0\d[.,](?:19|20)\d\d)$"  # the last is a month

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|[Kk]r\.?|Rs\.?|Fr\.|Rp|RM"
_JOINED_UNITS = "%|°[CF]?|[kmc]m|[km]g|ml|lbs?|oz|ft|[kKMGT]B"  # not any letter, since 12b is a house and 3M a firm
_PARTS = (
    rf"^(?P<open>[-+(]?) ?(?P<before>{_CURRENCY})? *(?P<sign>[-(]?)(?P<digits>[\d.,' ]*\d)"
    r"(?:[.,]--?)?(?P<power>[eE][-+]?\d{1,3})?(?P<shut>\)?)"
    rf"(?P<after> ?(?:{_CURRENCY}|{_JOINED_UNITS})| \pL[\pL\d/]{{0,9}}\.?)?(?P<close>[-)]?)$"
)
_NOUGHT = rf"^(?:({_CURRENCY}) *-|- +({_CURRENCY}))$"  # as a spreadsheet's accounting format shows 0
_NEGATIVE = pa.array(["-", "()"])
_SIGNS = pa.array(["", "+", "-", "()"])


def _grammar(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|[1-9]\d{{0,2}}(?:[ ']\d{{3}})+"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if thousands == "," else ""
    return rf"^(?:\d+|{grouped}{indian})?(?:[{decimal}]\d+)?$"


def parts(cells: pa.Array) -> pa.StructArray:
    """Each cell's signs, digits and unit. Null where it has none of a number's shapes."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")  # full-width digits, and every kind of space
        cells = pc.replace_substring(pc.replace_substring_regex(cells, "[−–]", "-"), "’", "'")
    found = pc.extract_regex(cells, _PARTS)
    if found.null_count > cells.null_count and pc.any(pc.match_substring_regex(cells, _NOUGHT)).as_py():
        return pc.extract_regex(pc.replace_substring_regex(cells, _NOUGHT, r"\1\2 0"), _PARTS)
    return found


def units(found: pa.StructArray) -> pa.Array:
    """The currency, percent sign or word beside each number; empty where there is none."""
    return pc.utf8_trim_whitespace(_joined(found, "before", "after"))


def is_currency(unit: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(unit), f"^(?:{_CURRENCY})$").as_py())


def read(found: pa.StructArray, decimal: str) -> pa.Array:
    """The values, given that `decimal` is the decimal mark. Null where that gives no number."""
    digits, signs = pc.struct_field(found, "digits"), _joined(found, "open", "sign", "shut", "close")
    fits = pc.match_substring_regex(digits, _grammar(decimal, "," if decimal == "." else "."))
    digits = pc.if_else(pc.and_(fits, pc.is_in(signs, _SIGNS)), digits, None)
    digits = pc.replace_substring(pc.replace_substring_regex(digits, rf"[^\d{decimal}]", ""), decimal, ".")
    values = pc.cast(pc.binary_join_element_wise(digits, pc.struct_field(found, "power"), ""), pa.float64())
    values = pc.if_else(pc.is_in(signs, _NEGATIVE), pc.negate(values), values)
    return pc.if_else(pc.is_finite(values), values, None)


def _joined(found: pa.StructArray, *fields: str) -> pa.Array:
    return pc.binary_join_element_wise(*(pc.struct_field(found, field) for field in fields), "")
