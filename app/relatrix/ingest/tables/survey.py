"""What a column's cells look like, gathered a batch at a time, so that its kind is decided on all of them."""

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
MOST_LEVELS = 5_000
_TEXTS_THAT_SETTLE = 1_000


class Cell(NamedTuple):
    line: int
    text: str


class Cells(NamedTuple):
    """Part of a column. `texts` are trimmed, and null where empty."""

    lines: NDArray[np.int64]
    texts: pa.Array
    typed: pa.Array | None = None  # true where the file itself gave a number or a date, whose spelling is then plain

    def where(self, wanted: pa.Array) -> "Cells":
        mask = pc.fill_null(wanted, False)
        if mask.true_count == len(mask):
            return self
        typed = None if self.typed is None else self.typed.filter(mask)
        return Cells(self.lines[mask.to_numpy(zero_copy_only=False)], self.texts.filter(mask), typed)

    def part(self, rows: slice) -> "Cells":
        return Cells(self.lines[rows], self.texts[rows], None if self.typed is None else self.typed[rows])

    def followed_by(self, more: "Cells") -> "Cells":
        typed = [pa.repeat(False, len(one.lines)) if one.typed is None else one.typed for one in (self, more)]
        texts = pa.concat_arrays([self.texts, more.texts])
        return Cells(np.concatenate([self.lines, more.lines]), texts, pa.concat_arrays(typed))

    def first(self, wanted: pa.Array) -> Cell | None:
        place = pc.index(wanted, True).as_py()
        return None if place < 0 else Cell(int(self.lines[place]), self.texts[place].as_py())

    def written(self, wanted: pa.Array) -> pa.Array:
        """Those of the wanted cells whose spelling is a person's."""
        return wanted if self.typed is None else pc.and_not(wanted, self.typed)


@dataclass
class Tally:
    """How cells fared when read in two ways: with a decimal point or comma, or with the day or the month first."""

    readable: int = 0
    unreadable: int = 0
    first: Cell | None = None  # that reads at all
    only: list[Cell | None] = field(default_factory=lambda: [None, None])  # the first that reads in just that way
    ambiguous: Cell | None = None  # the first that reads in both, differently
    stray: Cell | None = None  # the first that reads in neither

    @property
    def hopeless(self) -> bool:
        return self.unreadable > max(self.readable, _TEXTS_THAT_SETTLE)

    @property
    def proven(self) -> set[int]:
        return {way for way, cell in enumerate(self.only) if cell}

    def add(self, cells: Cells, one: pa.Array, other: pa.Array) -> None:
        valid = one.is_valid(), other.is_valid()
        either = pc.or_(*valid)
        self.readable += either.true_count
        self.unreadable += either.false_count
        self.first = self.first or cells.first(either)
        self.stray = self.stray or cells.first(pc.invert(either))
        self.ambiguous = self.ambiguous or cells.first(cells.written(pc.not_equal(one, other)))
        for way in (0, 1):
            self.only[way] = self.only[way] or cells.first(cells.written(pc.and_not(valid[way], valid[1 - way])))


def _are_integers(texts: pa.Array) -> bool:
    with suppress(pa.ArrowInvalid):
        return bool(pc.cast(pc.cast(texts, pa.int64()), pa.string()).equals(texts))
    return False


class Survey:
    def __init__(self) -> None:
        self.filled = 0  # not counting NO_NUMBER
        self.levels: set[str] | None = set()  # the distinct texts, while they are few
        self.marker: Cell | None = None  # the first of NO_TEXT
        self.numbers, self.dates = Tally(), Tally()
        self.code: Cell | None = None
        self.units: dict[str, Cell] = {}  # the first number with each, and under "" the first with none
        self.plain = True  # every cell is a number as programs write it
        self.integers = True  # every cell is a whole number as programs write it, and fits in 64 bits
        self.whole = [True, True]  # these two are by decimal mark
        self.totals = [0.0, 0.0]
        self.typed = 0
        self.widths: set[int] = set()  # of the shortest and longest plain numbers, until they differ

    def add(self, cells: Cells) -> None:
        cells = cells.where(cells.texts.is_valid())
        if self.levels is not None:
            self._add_levels(cells.texts)
        markers = pc.is_in(cells.texts, pa.array(NO_NUMBER))
        if markers.true_count:
            self.marker = self.marker or cells.first(pc.is_in(cells.texts, pa.array(NO_TEXT)))
            cells = cells.where(pc.invert(markers))
        if not len(cells.texts):
            return
        self.filled += len(cells.texts)
        self.typed += 0 if cells.typed is None else cells.typed.true_count
        if not self.numbers.hopeless:
            self._add_numbers(cells)
        if self.plain and not self.numbers.hopeless:
            self.dates.unreadable += len(cells.texts)
        elif not self.dates.hopeless:
            self.dates.add(cells, *dates.read(cells.texts))

    def _add_levels(self, texts: pa.Array) -> None:
        assert self.levels is not None
        for part in (texts[: 2 * MOST_LEVELS], texts[2 * MOST_LEVELS :]):  # the first part often settles it
            distinct = pc.unique(part)
            self.levels.update(distinct[: MOST_LEVELS + 1].to_pylist())
            if len(self.levels) > MOST_LEVELS:
                self.levels = None
                return

    def _add_numbers(self, cells: Cells) -> None:
        texts = cells.texts
        if pc.all(pc.match_substring_regex(texts, numbers.PLAIN)).as_py():  # the usual case, at a tenth of the cost
            point = comma = pc.cast(texts, pa.float64())
            self.integers = self.integers and not pc.any(pc.match_substring_regex(texts, "[.eE]")).as_py()
            if not self.numbers.only[0] and (dotted := cells.written(pc.match_substring(texts, "."))).true_count:
                comma = pc.if_else(dotted, numbers.read(numbers.parts(texts), ","), point)
            if len(self.widths) < 2:
                self.widths.update(pc.min_max(pc.binary_length(texts)).as_py().values())
            self.units.setdefault("", Cell(int(cells.lines[0]), texts[0].as_py()))
        else:
            self.plain = False
            self.integers = self.integers and _are_integers(texts)
            found = numbers.parts(texts)
            point, comma = numbers.read(found, "."), numbers.read(found, ",")
            if cells.typed is not None:
                comma = pc.if_else(cells.typed, point, comma)
            self.code = self.code or cells.first(pc.match_substring_regex(texts, numbers.CODE))
            units = pc.if_else(pc.or_(point.is_valid(), comma.is_valid()), numbers.units(found), None)
            for unit in pc.unique(units).drop_null()[:3].to_pylist():  # two are enough to show that they differ
                if unit not in self.units and (cell := cells.first(pc.equal(units, unit))):
                    self.units[unit] = cell
        self.numbers.add(cells, point, comma)
        for way, values in enumerate((point, comma)):
            self.totals[way] += pc.sum(values).as_py() or 0
            if self.whole[way]:
                exact = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
                self.whole[way] = not exact.false_count
