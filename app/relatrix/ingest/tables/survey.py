"""A column's profile: what its cells look like. It is gathered in batches, so that all of them decide its kind."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.tables import dates, numbers

# What programs write for no value. Among numbers and dates, so is what people type; among words it may be meant.
NO_TEXT = ("NA", "N/A", "n/a", "<NA>", "#N/A", "NaN", "nan", "NULL", "null", r"\N")
NO_NUMBER = (*NO_TEXT, "na", "n.a.", "N.A.", "NAN", "NaT", "Null", "None", "none", "-", "--", "–", "—", "?", ".", "..")
# What statistical offices put in place of a figure that they withhold or lack, and spreadsheets of one that failed.
SUPPRESSION_MARKS = (
    *("*", "**", "***", "****", "...", "…", "---", ":", "/", "†", "‡", "#", "~", "x", "X", "np", "n.p.", "NP", "NR"),
    *("(C)", "(L)", "(Z)", "(c)", "(s)", "(x)", "c", "s", "n/d", "n/s", "n.s.", "k.A.", "k. A.", "*****", "******"),
    *("not available", "Not available", "Not Available", "not applicable", "Not applicable", "Not Applicable"),
    *("withheld", "Withheld", "confidential", "Confidential", "redacted", "Redacted", "REDACTED", "SUPPRESSED"),
    *("(D)", "(S)", "(X)", "(N)", "(NA)", "[c]", "[u]", "[w]", "[x]", "[z]", ": c", ": u", ": z"),
    *("suppressed", "Suppressed", "SUPP", "PrivacySuppressed", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!"),
)
# The two conventions under which a number is parsed, and the two for a date.
DECIMAL_POINT, DECIMAL_COMMA = range(2)
DAY_FIRST, MONTH_FIRST = range(2)

MOST_LEVELS = 5_000
_TEXTS_THAT_SETTLE = 1_000  # with more cells than this that are no numbers or dates, the rest are not tried
_MOST_UNITS = 20  # more are the words of addresses or the like
_EXAMPLES = 200  # enough to show how a column pads and rounds its values
_EXACT_INTEGERS = 2.0**53


class Cell(NamedTuple):
    """A cell to cite in a message."""

    line: int
    text: str


class Cells(NamedTuple):
    """Part of a column. `texts` are trimmed, and null where empty."""

    lines: NDArray[np.int64]
    texts: pa.Array
    typed: pa.Array | None = None  # true where the file itself gave a number or a date, whose spelling is then plain

    def where(self, wanted: pa.Array) -> "Cells":
        """Only the cells for which `wanted` is true."""
        mask = pc.fill_null(wanted, False)
        if mask.true_count == len(mask):
            return self
        typed = None if self.typed is None else self.typed.filter(mask)
        return Cells(self.lines[mask.to_numpy(zero_copy_only=False)], self.texts.filter(mask), typed)

    def part(self, rows: slice) -> "Cells":
        """Only these rows."""
        return Cells(self.lines[rows], self.texts[rows], None if self.typed is None else self.typed[rows])

    def followed_by(self, more: "Cells") -> "Cells":
        """These cells, and then `more`."""
        typed = [pa.repeat(False, len(one.lines)) if one.typed is None else one.typed for one in (self, more)]
        texts = pa.concat_arrays([self.texts, more.texts])
        return Cells(np.concatenate([self.lines, more.lines]), texts, pa.concat_arrays(typed))

    def first(self, wanted: pa.Array) -> Cell | None:
        """The first cell for which `wanted` is true, if any."""
        place = pc.index(wanted, True).as_py()
        return None if place < 0 else Cell(int(self.lines[place]), self.texts[place].as_py())

    def written(self, wanted: pa.Array) -> pa.Array:
        """Which of the wanted cells came as texts, so that a person chose their spelling."""
        return wanted if self.typed is None else pc.and_not(wanted, self.typed)


@dataclass
class Tally:
    """How a column's cells parse as numbers, or as dates, under each of two conventions.

    The conventions are DECIMAL_POINT and DECIMAL_COMMA, or DAY_FIRST and MONTH_FIRST. They index the lists.
    """

    readable: int = 0
    unreadable: int = 0
    first: Cell | None = None  # that reads at all
    only: list[Cell | None] = field(default_factory=lambda: [None, None])  # the first that needs each one
    only_counts: list[int] = field(default_factory=lambda: [0, 0])
    ambiguous: Cell | None = None  # the first that reads in both, differently
    ambiguous_count: int = 0
    stray: Cell | None = None  # the first that reads in neither

    @property
    def hopeless(self) -> bool:
        """Whether so many cells did not parse that the rest need not be tried."""
        return self.unreadable > max(self.readable, _TEXTS_THAT_SETTLE)

    @property
    def proven_way(self) -> int | None:
        """The convention that more cells need. None if every cell parses under both."""
        if not any(self.only_counts):
            return None
        return int(self.only_counts[1] > self.only_counts[0])

    def add(self, cells: Cells, one: pa.Array, other: pa.Array) -> None:
        """Counts some cells. `one` and `other` are their values under each convention, null where they have none."""
        valid = one.is_valid(), other.is_valid()
        either = pc.or_(*valid)
        self.readable += either.true_count
        self.unreadable += either.false_count
        self.first = self.first or cells.first(either)
        self.stray = self.stray or cells.first(pc.invert(either))
        is_ambiguous = cells.written(pc.not_equal(one, other))
        self.ambiguous = self.ambiguous or cells.first(is_ambiguous)
        self.ambiguous_count += is_ambiguous.true_count
        for way in range(2):
            needs_it = cells.written(pc.and_not(valid[way], valid[1 - way]))
            self.only[way] = self.only[way] or cells.first(needs_it)
            self.only_counts[way] += needs_it.true_count


@dataclass
class UnitUse:
    """The numbers of a column that are written with one unit."""

    first: Cell
    count: int = 0
    zeros: int = 0
    total_magnitude: float = 0.0
    largest: float = 0.0


class Survey:
    """Counts and examples of one column's cells."""

    def __init__(self) -> None:
        self.levels: set[str] | None = set()  # the distinct texts, while they are few
        self.marker: Cell | None = None  # the first of NO_TEXT
        self.suppressed = 0  # cells with one of SUPPRESSION_MARKS
        self.first_suppressed: Cell | None = None
        self.limits = 0  # cells such as `<1.00`, which count among the unreadable numbers
        self.numbers = Tally()
        self.dates = Tally()
        self.code: Cell | None = None  # the first whose digits are no quantity, such as 007
        self.units: dict[str, UnitUse] = {}  # by written unit, which is empty for bare numbers
        self.plain = True  # every value is a number as programs write it
        self.integers = True  # every value is a whole number as programs write it, and fits in 64 bits
        self.whole = [True, True]  # every number is whole, under DECIMAL_POINT and under DECIMAL_COMMA
        self.typed = 0  # cells that the file itself gave as numbers, dates or truth values
        self.widths: set[int] = set()  # of the shortest and longest plain numbers, until they differ
        self.examples: list[str] = []  # the first values, and later ones that are written in a new way
        self._values = 0

    @property
    def has_whole_numbers(self) -> bool:
        """Whether no number has a fraction, when read with a decimal point."""
        return self.whole[DECIMAL_POINT]

    @property
    def filled(self) -> int:
        """The cells that hold a value. A mark such as `x` is one, unless the others are all numbers or all dates."""
        measured = any(tally.readable and not tally.unreadable for tally in (self.numbers, self.dates))
        return self._values if measured else self._values + self.suppressed

    def add(self, cells: Cells) -> None:
        """Takes in the column's next cells."""
        cells = cells.where(cells.texts.is_valid())
        self._add_levels(cells.texts)
        cells = self._without_blanks(cells)
        if not len(cells.texts):
            return
        self._values += len(cells.texts)
        if cells.typed is not None:
            self.typed += cells.typed.true_count
        if len(self.examples) < _EXAMPLES:
            self.examples += cells.texts[: _EXAMPLES - len(self.examples)].to_pylist()
        if not self.numbers.hopeless:
            self._add_numbers(cells)
        if self.plain:
            self.dates.unreadable += len(cells.texts)
        elif not self.dates.hopeless:
            self.dates.add(cells, *dates.read(cells.texts))

    def _add_levels(self, texts: pa.Array) -> None:
        for part in (texts[: 2 * MOST_LEVELS], texts[2 * MOST_LEVELS :]):  # the first part often settles it
            if self.levels is None:
                return
            self.levels.update(pc.unique(part)[: MOST_LEVELS + 1].to_pylist())
            if len(self.levels) > MOST_LEVELS:
                self.levels = None

    def _without_blanks(self, cells: Cells) -> Cells:
        blank = pc.is_in(cells.texts, pa.array(NO_NUMBER + SUPPRESSION_MARKS))
        if not blank.true_count:
            return cells
        blanks = cells.where(blank)
        self.marker = self.marker or blanks.first(pc.is_in(blanks.texts, pa.array(NO_TEXT)))
        suppressed = pc.is_in(blanks.texts, pa.array(SUPPRESSION_MARKS))
        self.suppressed += suppressed.true_count
        self.first_suppressed = self.first_suppressed or blanks.first(suppressed)
        return cells.where(pc.invert(blank))

    def _add_numbers(self, cells: Cells) -> None:
        if pc.all(pc.match_substring_regex(cells.texts, numbers.PLAIN)).as_py():
            readings = self._add_plain_numbers(cells)
        else:
            readings = self._add_written_numbers(cells)
        self.numbers.add(cells, *readings)
        for way, values in enumerate(readings):
            if self.whole[way]:
                exact = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), _EXACT_INTEGERS))
                self.whole[way] = not exact.false_count

    def _add_plain_numbers(self, cells: Cells) -> tuple[pa.Array, pa.Array]:
        """The usual case, at a tenth of the cost. Gives the values with a decimal point and with a decimal comma."""
        texts = cells.texts
        with_point = pc.cast(texts, pa.float64())
        with_comma = with_point
        self.integers = self.integers and not pc.any(pc.match_substring_regex(texts, "[.eE]")).as_py()
        dotted = cells.written(pc.match_substring(texts, "."))
        if dotted.true_count:
            may_be_thousands = pc.match_substring_regex(texts, r"^-?[1-9]\d{0,2}\.\d{3}$")
            as_thousands = pc.if_else(may_be_thousands, pc.round(pc.multiply(with_point, 1000)), None)
            with_comma = pc.if_else(dotted, as_thousands, with_point)
        if len(self.widths) < 2:
            self.widths.update(pc.min_max(pc.binary_length(texts)).as_py().values())
        self._add_unit_use("", cells, with_point)
        return with_point, with_comma

    def _add_written_numbers(self, cells: Cells) -> tuple[pa.Array, pa.Array]:
        """Gives the values with a decimal point and with a decimal comma."""
        texts = cells.texts
        self.plain = False
        self.integers = self.integers and _are_integers(texts)
        self.code = self.code or cells.first(pc.match_substring_regex(texts, numbers.CODE))
        self.limits += pc.match_substring_regex(texts, numbers.LIMIT).true_count
        parsed = numbers.parse(texts, cells.typed)
        values = pc.coalesce(parsed.with_point, parsed.with_comma)
        written_units = pc.if_else(values.is_valid(), parsed.units, None)
        for unit in pc.unique(written_units).drop_null()[:_MOST_UNITS].to_pylist():
            if unit in self.units or len(self.units) < _MOST_UNITS:
                has_unit = pc.equal(written_units, unit)
                self._add_unit_use(unit, cells.where(has_unit), values.filter(has_unit))
        return parsed.with_point, parsed.with_comma

    def _add_unit_use(self, unit: str, cells: Cells, values: pa.Array) -> None:
        use = self.units.setdefault(unit, UnitUse(Cell(int(cells.lines[0]), cells.texts[0].as_py())))
        magnitudes = np.abs(values.to_numpy())
        use.count += len(magnitudes)
        use.zeros += len(magnitudes) - int(np.count_nonzero(magnitudes))
        use.total_magnitude += float(magnitudes.sum())
        if magnitudes.max() > use.largest:  # the largest shows how digits are grouped
            use.largest = float(magnitudes.max())
            self.examples.append(cells.texts[int(magnitudes.argmax())].as_py())


def _are_integers(texts: pa.Array) -> bool:
    with suppress(pa.ArrowInvalid):
        return bool(pc.cast(pc.cast(texts, pa.int64()), pa.string()).equals(texts))
    return False
