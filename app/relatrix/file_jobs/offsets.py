"""The UTC offset in which to write a new time, in a column whose times have several. Any gives the same moment."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.file_jobs.sheets import Sheet, SheetColumn

_OFFSET = r":\d\d(?:\.\d+)?(?P<offset>Z|[-+]\d\d:?\d\d)$"  # at the end of an ISO time
_SAME_ZONE_SHARE = 0.9  # two times of one place differ only where the clocks changed between them


def choose_offsets(
    sheet: Sheet, column: SheetColumn, rows: Sequence[int], days: Sequence[float | None]
) -> list[str | None]:
    """For new values, in days since 1970, at these rows. None where the column's own spelling says it all.

    Rows may be of different places, so another time of the row decides, if its column goes with this one.
    Otherwise the stored time that is nearest does, which follows summer time.
    """
    stored = _read_offsets(column)
    if pc.count_distinct(stored).as_py() < 2:
        return [None] * len(rows)
    candidates = []
    for other in sheet.columns.values():
        offsets = _read_offsets(other)
        if other is not column and (pc.mean(pc.equal(offsets, stored)).as_py() or 0) >= _SAME_ZONE_SHARE:
            candidates.append(offsets.take(list(rows)))
    return list(pc.coalesce(*candidates, _of_nearest(column, stored, days)).to_pylist())


def _read_offsets(column: SheetColumn) -> pa.Array:
    if column.spelling.kind != "date" or "{zone" not in column.spelling.date.pattern:
        return pa.nulls(len(column.cells.lines), pa.string())
    return pc.struct_field(pc.extract_regex(column.spelling.read(column.cells), _OFFSET), "offset")


def _of_nearest(column: SheetColumn, offsets: pa.Array, days: Sequence[float | None]) -> pa.Array:
    stored_days = column.to_column().values
    rows = np.flatnonzero(offsets.is_valid().to_numpy(zero_copy_only=False))
    rows = rows[np.argsort(stored_days[rows])]
    midpoints = (stored_days[rows[:-1]] + stored_days[rows[1:]]) / 2
    return offsets.take(rows[np.searchsorted(midpoints, np.array(days, float))])
