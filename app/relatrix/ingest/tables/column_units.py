"""Choosing the one unit that a column's numbers are stored in."""

import math
import re
from collections import Counter
from typing import NamedTuple

from relatrix.ingest.tables import headings
from relatrix.ingest.tables.number_format import NumberFormat
from relatrix.ingest.tables.survey import Survey, UnitUse
from relatrix.values import compounds, units

_SHARES = (units.PERCENT, units.FRACTION)
# Eurostat's flags after a figure: provisional, estimated, unreliable, defined otherwise, or a break in the series.
_STATUS_FLAGS = re.compile("b?d?e?p?u?")
_SECONDS_A_DAY = 86_400
# Times of day average about noon. Of those that average under six in the morning, nearly all are durations.
_LONGEST_MEAN_DURATION = 6 * 3_600


class ColumnUnit(NamedTuple):
    """The unit of a column's stored values."""

    name: str
    factors: dict[str, float]  # from each written unit that converts to this one

    def count_converted(self, survey: Survey) -> int:
        """How many of the column's numbers can be given in this unit. A bare 0 is the same in any."""
        converted = sum(use.count for written, use in survey.units.items() if written in self.factors)
        if "" in survey.units and "" not in self.factors:
            converted += survey.units[""].zeros
        return converted

    def mean_magnitude(self, survey: Survey) -> float:
        """The mean absolute value of the column's numbers, in this unit."""
        uses = {written: use for written, use in survey.units.items() if written in self.factors}
        total = sum(use.total_magnitude * self.factors[written] for written, use in uses.items())
        return total / max(1, sum(use.count for use in uses.values()))


def choose_unit(heading: str, survey: Survey, known_to_be_numbers: bool = False) -> ColumnUnit:
    """The smallest written unit of the quantity that most cells measure.

    Unless the column is known to hold numbers, cells that may be something else, as `4K` and `09:15:00` may, count
    only where the heading or the other cells show that they are quantities.
    """
    uses = {
        written: use
        for written, use in survey.units.items()
        if known_to_be_numbers or _is_quantity(written, heading, survey)
    }
    if units.PERCENT in uses and survey.typed >= survey.numbers.readable:  # a workbook holds 12% as 0.12
        return _with_factors(units.FRACTION, uses, takes_bare=True)
    if "" in uses and all(map(_STATUS_FLAGS.fullmatch, uses)):
        return ColumnUnit("", dict.fromkeys(uses, 1.0))
    if compounds.DURATION in uses:
        return _with_factors("seconds", uses, takes_bare=False)
    counts = Counter[str]()
    for written, use in uses.items():
        counts[units.parse(written).quantity] += use.count
    currencies = [units.parse(written) for written in uses if units.is_currency(units.parse(written).name)]
    if currencies:  # a currency's sign is often left off
        bare_count = counts.pop(units.Unit("").quantity, 0)
        counts[max((unit.quantity for unit in currencies), key=counts.__getitem__)] += bare_count
    if not counts:
        return ColumnUnit("", {"": 1.0})
    quantity = counts.most_common(1)[0][0]
    names = {units.parse(written).name for written in uses if units.parse(written).quantity == quantity}
    smallest = min(sorted(names), key=lambda name: units.Unit(name).size)
    # Beside both g and kg a bare number could be in either, and beside 12% it could be 0.12.
    has_one_size = len({units.Unit(name).size for name in names}) == 1
    is_duration = not uses.keys().isdisjoint(units.DURATIONS)
    return _with_factors(smallest, uses, takes_bare=has_one_size and smallest != units.PERCENT and not is_duration)


def keep_unit(survey: Survey, found: ColumnUnit, remembered: NumberFormat) -> ColumnUnit:
    """The unit of an earlier import, with the factors for this file's cells. `found` is what they alone suggest."""
    name = remembered.unit
    is_share = found.name in _SHARES
    if not name and is_share:  # the earlier file had bare numbers, which were either 12 or 0.12
        scales = [_with_factors(unit, survey.units, takes_bare=False) for unit in (found.name, *_SHARES)]
        name = _nearest(scales, survey, remembered).name
    elif not name:
        return found
    kept = _with_factors(name, survey.units, takes_bare="" in found.factors)
    if name in _SHARES and not found.name:  # and here this file has them
        factors = [1.0, 100.0 if name == units.PERCENT else 0.01]
        return _nearest([ColumnUnit(name, kept.factors | {"": factor}) for factor in factors], survey, remembered)
    return kept


def _nearest(choices: list[ColumnUnit], survey: Survey, remembered: NumberFormat) -> ColumnUnit:
    """The choice that gives values of the size that the column had. The first, where sizes tell nothing."""
    if not remembered.mean_magnitude or not choices[0].mean_magnitude(survey):
        return choices[0]
    return min(choices, key=lambda unit: abs(math.log(unit.mean_magnitude(survey) / remembered.mean_magnitude)))


def _with_factors(name: str, uses: dict[str, UnitUse], takes_bare: bool) -> ColumnUnit:
    """With `takes_bare`, numbers that have no unit, or just a multiplier, are taken to be in this one."""
    factors = {"": 1.0} if takes_bare else {}
    for written in uses:
        is_minutes = written == "m" and units.Unit(name).quantity == "time"  # as beside `2h 15m`
        factor = units.factor("min" if is_minutes else written, name)
        if factor is None and takes_bare:
            factor = units.factor(written, "")
        if factor is not None:
            factors[written] = factor
    return ColumnUnit(name, factors)


def _is_quantity(written: str, heading: str, survey: Survey) -> bool:
    """Whether the cells with this written unit are quantities. `4K` may be a screen, and `9:15` a time of day."""
    if written in units.DOUBTFUL_MULTIPLIERS:
        has_decimals = not all(survey.whole)
        is_kelvin = written == "K" and survey.units.keys() == {"K"} and " " in survey.units["K"].first.text
        multipliers = {units.parse(other).multiplier for other in survey.units} - {1}
        return not is_kelvin and (has_decimals or len(multipliers) > 1 or headings.names_an_amount(heading))
    if written not in units.DURATIONS:
        return True
    if headings.names_a_duration(heading):
        return True
    with_hours = survey.units.get(units.HOURS_MINUTES_SECONDS)
    if with_hours is None:  # `9:15` may be a time of day, a score or a verse
        return False
    is_short = with_hours.total_magnitude / with_hours.count < _LONGEST_MEAN_DURATION
    return with_hours.largest > _SECONDS_A_DAY or (is_short and not headings.names_a_time_of_day(heading))
