"""A column's spelling: how its texts stand for values. It is stored with a table, so its JSON is a stored format."""

import datetime
import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.tables.date_format import DateFormat
from relatrix.ingest.tables.number_format import NumberFormat
from relatrix.ingest.tables.survey import DAY_FIRST, DECIMAL_COMMA, DECIMAL_POINT, MONTH_FIRST, Cells, Survey
from relatrix.schemas.entities import AttributeKind

ValueType = Literal["text", "integer", "real", "boolean"]

_ARROW_TYPES = {"text": pa.string(), "integer": pa.int64(), "real": pa.float64(), "boolean": pa.bool_()}
_TRUTH_VALUES = ("true", "false", "1", "0")
_ISO_DATE = r"^\d{4}-\d\d-\d\d(?:$|[T ]\d\d:\d\d[-+:.\dZ]*$)"


@dataclass(frozen=True)
class Spelling:
    """Reads a column's texts as values of its kind, and writes values as the column would."""

    kind: AttributeKind
    blanks: tuple[str, ...] = ()  # the texts that stand for no value
    value_type: ValueType = "text"  # a date is a text in ISO 8601, and a category may hold numbers
    plain: bool = False  # every value is already written as it is stored, so reading needs no parsing
    number: NumberFormat = field(default_factory=NumberFormat)
    date: DateFormat = field(default_factory=DateFormat)

    def to_json(self) -> dict[str, Any]:
        """The stored form, without the formats that this kind does not use."""
        stored: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        if not self._has_numbers:
            del stored["number"]
        if self.kind != "date":
            del stored["date"]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Spelling":
        """From what `to_json` gave."""
        number = NumberFormat.from_json(stored["number"]) if "number" in stored else NumberFormat()
        date = DateFormat(**stored.get("date", {}))
        return cls(stored["kind"], tuple(stored["blanks"]), stored["value_type"], stored["plain"], number, date)

    @property
    def type(self) -> pa.DataType:
        """The type of the arrays that `read` gives."""
        return _ARROW_TYPES[self.value_type]

    @property
    def _other_convention(self) -> int:
        """The decimal mark, or the order of day and month, that the column does not use."""
        if self.kind == "date":
            return DAY_FIRST if self.date.order == "month_first" else MONTH_FIRST
        return DECIMAL_POINT if self.number.decimal_mark == "," else DECIMAL_COMMA

    @property
    def _has_numbers(self) -> bool:
        return self.value_type in ("integer", "real")

    def filled(self, cells: Cells) -> pa.Array:
        """The cells' texts, null where they stand for no value."""
        if not self.blanks:
            return cells.texts
        blank = pc.is_in(cells.texts, pa.array(self.blanks))
        return pc.if_else(blank, None, cells.texts) if blank.true_count else cells.texts

    def read(self, cells: Cells) -> pa.Array:
        """Numbers, ISO dates, truth values or texts. Null where a cell is blank, or is not of the kind."""
        texts = self.filled(cells)
        if self.kind == "date":
            values = self.date.read(texts)
            if self.plain:
                return pc.if_else(pc.and_(values.is_valid(), pc.match_substring_regex(texts, _ISO_DATE)), texts, values)
            return values
        if self.value_type == "boolean":
            return pc.cast(pc.if_else(pc.is_in(texts, pa.array(_TRUTH_VALUES)), texts, None), pa.bool_())
        return self._read_numbers(texts, cells.typed) if self._has_numbers else texts

    def _read_numbers(self, texts: pa.Array, typed: pa.Array | None) -> pa.Array:
        if self.plain:
            with suppress(pa.ArrowInvalid):  # such as 7.0 among integers, or the cells of another file
                return pc.cast(texts, self.type)
        values = self.number.read(texts, typed)
        if self.value_type == "real":
            return values
        is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        return pc.cast(pc.if_else(is_whole, values, None), pa.int64(), safe=False)

    def strays(self, cells: Cells) -> pa.Array:
        """True for each cell that is neither blank nor of the column's kind."""
        return pc.and_(self.filled(cells).is_valid(), self.read(cells).is_null())

    def may_have_strays(self, survey: Survey) -> bool:
        """False where the column's survey already shows that `strays` would find none."""
        if self.kind not in ("number", "date"):
            return False
        tally = survey.numbers if self.kind == "number" else survey.dates
        if tally.unreadable or tally.only[self._other_convention]:
            return True
        converted = sum(use.count for written, use in survey.units.items() if written in self.number.factors)
        return self.kind == "number" and converted < tally.readable

    def rounded(self, values: pa.Array) -> pa.Array:
        """Predicted numbers, or dates as ISO texts, made no more exact than the column's own."""
        if self.kind == "date":
            return _map_distinct(values, lambda value: _apply_to_date(self.date.round, value), pa.string())
        if self.kind != "number" or pa.types.is_integer(values.type):
            return values
        rounded = _map_distinct(values, self.number.round, pa.float64())
        return pc.cast(pc.round(rounded), pa.int64(), safe=False) if self.value_type == "integer" else rounded

    def write(self, values: pa.Array) -> pa.Array:
        """The values as the column spells them, with nothing rounded away. A text that is not of the kind stays."""
        if self.kind == "date":
            return _map_distinct(values, lambda value: _apply_to_date(self.date.write, value), pa.string())
        if self._has_numbers and (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
            return _map_distinct(values, self._write_number, pa.string())
        return pc.cast(values, pa.string())

    def _write_number(self, value: float) -> str:
        return self.number.write(value) if math.isfinite(value) else str(value)


def _map_distinct(values: pa.Array, convert: Callable[[Any], Any], result_type: pa.DataType) -> pa.Array:
    """`convert` of each value, called once for each distinct one. Null stays null."""
    if values.null_count == len(values):
        return pa.nulls(len(values), result_type)
    distinct = pc.unique(values).drop_null()
    converted = pa.array([convert(value) for value in distinct.to_pylist()], result_type)
    return converted.take(pc.index_in(values, distinct))


def _apply_to_date(convert: Callable[[datetime.datetime], str], value: str | datetime.date) -> str:
    text = value if isinstance(value, str) else value.isoformat()
    try:
        return convert(datetime.datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        return text
