"""The units written beside numbers: currencies, multipliers such as the M of `$5.1M`, and measures that convert."""

import re
import unicodedata
from fractions import Fraction
from typing import NamedTuple

from relatrix.values.compounds import COMPOUNDS

PERCENT = "%"
FRACTION = "fraction"  # the unit of a column that stores 12% as 0.12
# Stand for the unit of a duration that is written with colons. Its value is in seconds.
HOURS_MINUTES_SECONDS = "h:mm:ss"
MINUTES_SECONDS = "m:ss"
DURATIONS = (HOURS_MINUTES_SECONDS, MINUTES_SECONDS)

# A pattern for both RE2 and Python's `re`, without the currency signs, which each spells in its own way.
CURRENCY_NAMES = r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|[Kk]r\.?|Rs\.?|Fr\.|Rp|RM"
_CURRENCY_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹"}

_MULTIPLIER_NAMES = {
    10**3: "k thousand tsd",
    10**5: "lakh lakhs",
    10**6: "m mm mn mio mil million millions",
    10**7: "crore crores",
    10**9: "b bn mrd billion billions",
    10**12: "t tn trillion",
}
_MULTIPLIERS = {name: size for size, names in _MULTIPLIER_NAMES.items() for name in names.split()}
# With no currency beside them, these may as well be a seat, a firm or a screen, as in 12B, 3M and 4K.
DOUBTFUL_MULTIPLIERS = ("K", "M", "B")

# For each quantity, the spellings of each unit with its size. A spelling in lower case matches any letter case.
# Months and years have no fixed number of days, so they are a quantity of their own.
_MEASURES = {
    "mass": {
        "μg ug mcg": "1e-6",
        "mg": "1e-3",
        "g gram grams": "1",
        "kg kgs kilo kilos": "1e3",
        "t tonne tonnes": "1e6",
        "oz ounce ounces": "28.349523125",
        "lb lbs": "453.59237",
    },
    "length": {
        "mm": "1e-3",
        "cm": "1e-2",
        "m metre metres meter meters": "1",
        "km": "1e3",
        "in inch inches": "0.0254",
        "ft foot feet": "0.3048",
        "mi mile miles": "1609.344",
    },
    "volume": {"ml": "1e-3", "cl": "1e-2", "dl": "1e-1", "l litre litres liter liters": "1"},
    "time": {
        "ms": "1e-3",
        "s sec secs second seconds": "1",
        "min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "day days": "86400",
        "week weeks": "604800",
    },
    "months": {"month months": "1", "yr yrs year years": "12"},
    "bytes": {"byte bytes": "1", "kb": "1e3", "mb": "1e6", "gb": "1e9", "tb": "1e12"},
    "binary bytes": {"kib": "1", "mib": "1024", "gib": "1048576", "tib": "1073741824"},
    "power": {"w": "1", "kw": "1e3", "MW": "1e6", "GW": "1e9"},
    "energy": {"wh": "1", "kwh": "1e3", "MWh": "1e6", "GWh": "1e9"},
    "frequency": {"hz": "1", "khz": "1e3", "MHz": "1e6", "ghz": "1e9"},
    "share": {PERCENT: "1e-2", FRACTION: "1"},
}
_SIZES = {
    spelling: (quantity, Fraction(size))
    for quantity, sizes in _MEASURES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}


class Unit(NamedTuple):
    """A unit as a cell writes it, such as kilograms or millions of dollars."""

    name: str  # without its multiplier: `$` for `$M`, and empty for a bare number
    multiplier: int = 1

    @property
    def quantity(self) -> str:
        """What it measures, such as `mass`. Units convert into each other if they have the same."""
        return _measure(self.name)[0]

    @property
    def size(self) -> Fraction:
        """How many of its quantity's base unit it is."""
        return _measure(self.name)[1] * self.multiplier

    @property
    def is_known(self) -> bool:
        """Whether it is a known measure, a currency, or no unit at all."""
        return not self.name or self.quantity in _MEASURES or is_currency(self.name) or self.name.startswith("°")


def parse(written: str) -> Unit:
    """The unit that a cell writes. `written` is the text before and after its number, as in `$ M` or `Mio. €`."""
    if written in DURATIONS:
        return Unit("seconds")
    if written in COMPOUNDS:
        return Unit(COMPOUNDS[written].unit)
    words = written.split()
    currencies = [word for word in words if is_currency(word)]
    others = [word for word in words if word not in currencies]
    currency = _CURRENCY_SIGNS.get(currencies[0], currencies[0]) if currencies else ""
    if not others:
        return Unit(currency)
    word = others[0].rstrip(".")
    is_measure = not currency and word != "M" and word.lower() in _SIZES  # 5 m is a length, and $5m is not
    if len(others) == 1 and word.lower() in _MULTIPLIERS and not is_measure:
        return Unit(currency, _MULTIPLIERS[word.lower()])
    return Unit(written.rstrip("."))


def factor(written: str, stored_unit: str) -> float | None:
    """What a number in the written unit is multiplied by to be in the stored one. None if they do not convert."""
    source = parse(written)
    target = Unit(stored_unit)
    return float(source.size / target.size) if source.quantity == target.quantity else None


def is_currency(word: str) -> bool:
    """Whether the word is a currency's sign or code, such as `$`, `R$` or `EUR`."""
    has_sign = bool(re.fullmatch("[A-Z]{0,2}.", word)) and unicodedata.category(word[-1]) == "Sc"
    return has_sign or bool(re.fullmatch(CURRENCY_NAMES, word))


def _measure(name: str) -> tuple[str, Fraction]:
    """An unknown unit is a quantity of its own."""
    return _SIZES.get(name) or _SIZES.get(name.lower()) or (f"in {name.casefold()}", Fraction(1))
