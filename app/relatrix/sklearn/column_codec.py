"""Between a frame's columns and the learners'. A column is always read as it was when the estimator was fitted."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.file_jobs.reading import read_source
from relatrix.ingest.sources.arrow_cells import to_texts
from relatrix.ingest.sources.frames import FrameColumn
from relatrix.ingest.tables.spelling import Spelling
from relatrix.ingest.tables.survey import Cells
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import AttributeKind
from relatrix.values import arrays, kinds
from relatrix_models.data import Column, Table
from relatrix_models.tables.prediction import CategoryPrediction, NumberPrediction

_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True, eq=False)
class ColumnCodec:
    name: str
    kind: AttributeKind
    spelling: Spelling | None  # of a column of texts, which may stand for numbers or dates
    examples: pa.Array  # a category's distinct values. Of any other column it is empty, and tells only the type.

    def read(self, cells: pa.Array) -> Column:
        """A cell that is not of the column's kind, such as a word among numbers, is a blank."""
        if self.kind in ("category", "text"):
            return Column.from_texts(self.name, _to_trimmed_texts(cells), self.kind)
        if self.spelling is not None and _is_text(cells.type):
            cells = self.spelling.read(Cells(np.arange(len(cells)), _to_trimmed_texts(cells)))
        return Column(self.name, self.kind, kinds.measures(arrays.encode(cells), self.kind))

    def write(self, prediction: CategoryPrediction | NumberPrediction) -> pa.Array:
        """The predicted values, in the type and the spelling that the column had."""
        if isinstance(prediction, CategoryPrediction):
            return self.examples.take(pc.index_in(pa.array(prediction.values), _to_trimmed_texts(self.examples)))
        values = pa.array(prediction.values)
        if self.kind == "date":
            values = pa.array((prediction.values * _MILLISECONDS_A_DAY).round().astype("datetime64[ms]"))
        if self.spelling is not None:
            return self.spelling.write(self.spelling.rounded(values))
        return values.cast(self.examples.type, safe=False)


def fit_codecs(columns: list[FrameColumn]) -> list[ColumnCodec]:
    """A column's kind follows from its type. Texts are read as an import reads them."""
    codecs = []
    for position, column in enumerate(columns):
        cells = column.array()
        spelling = None if column.is_category else _infer_spelling(column.name, cells)
        kind = spelling.kind if spelling else "category" if column.is_category else _kind_of_type(cells.type)
        has_levels = kind in ("category", "text") and not pa.types.is_nested(cells.type)
        examples = pc.unique(cells).drop_null() if has_levels else cells[:0]
        codecs.append(ColumnCodec(str(position), kind, spelling, examples))
    return codecs


def read_table(codecs: list[ColumnCodec], columns: list[FrameColumn]) -> Table:
    """Its columns are named by their positions."""
    return Table("X", tuple(codec.read(column.array()) for codec, column in zip(codecs, columns, strict=True)))


def find_empty(cells: pa.Array) -> NDArray[np.bool_]:
    """Which cells are null, NaN or an empty text."""
    if _is_text(cells.type):
        cells = _to_trimmed_texts(cells)
    return np.asarray(cells.is_null(nan_is_null=True))


def _infer_spelling(name: str, cells: pa.Array) -> Spelling | None:
    """None unless the cells are texts that can be read in only one way, as `01/02/2024` alone cannot."""
    if not _is_text(cells.type) or find_empty(cells).all():
        return None
    try:
        [column] = read_source(pa.table({name: cells}), {}).only_sheet.columns.values()
    except Refusal:
        return None
    return column.spelling


def _kind_of_type(cell_type: pa.DataType) -> AttributeKind:
    if pa.types.is_integer(cell_type) or pa.types.is_floating(cell_type) or pa.types.is_decimal(cell_type):
        return "number"
    if pa.types.is_null(cell_type):
        return "number"
    if pa.types.is_date(cell_type) or pa.types.is_timestamp(cell_type):
        return "date"
    return "category"


def _is_text(cell_type: pa.DataType) -> bool:
    return bool(pa.types.is_string(cell_type) or pa.types.is_large_string(cell_type))


def _to_trimmed_texts(cells: pa.Array) -> pa.Array:
    """Null where nothing is left."""
    texts = pc.utf8_trim_whitespace(to_texts(cells))
    return pc.if_else(pc.equal(texts, ""), None, texts)
