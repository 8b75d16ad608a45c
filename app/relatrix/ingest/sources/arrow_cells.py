"""Arrow columns as cells. Parquet files and data frames both come through here, so that they read alike."""

import json
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.sources.batches import UNUSABLE, Batch, Texts

BATCH_ROWS = 10_000
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_EXACT_INTEGERS = 2.0**53
# pandas stores a period as the number of such periods since 1970. These are numpy's names for its frequencies.
_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


def to_batch(columns: list[pa.Array], first_line: int) -> Batch:
    """`columns` have come through `simplify`. Their rows are numbered from `first_line`."""
    texts = [to_texts(column) for column in columns]
    values = [
        cells if _is_typed(column.type) else pa.nulls(len(cells), pa.string())
        for column, cells in zip(columns, texts, strict=True)
    ]
    lines = np.arange(first_line, first_line + len(columns[0]))
    return Batch(lines, [cells.fill_null("") for cells in texts], values)


def simplify(column: pa.Array, metadata: dict[bytes, bytes] | None = None) -> pa.Array:
    """The column in a basic type: NaN is null, a duration is its seconds, and a UUID or a period is its text.

    `metadata` is that of the column's field, which names an extension type that this process has not registered.
    """
    extension = (metadata or {}).get(b"ARROW:extension:name", b"").decode()
    parameters = (metadata or {}).get(b"ARROW:extension:metadata", b"")
    if isinstance(column.type, pa.BaseExtensionType):
        extension = column.type.extension_name
        parameters = column.type.__arrow_ext_serialize__() if extension == "pandas.period" else b""
        column = column.storage
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if extension == "arrow.uuid":
        return pa.array([raw and str(uuid.UUID(bytes=raw)) for raw in column.to_pylist()], pa.string())
    if extension == "pandas.period":
        return _periods(column, json.loads(parameters)["freq"])
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_duration(column.type):
        ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, _TICKS_A_SECOND[column.type.unit])
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return column


def to_texts(column: pa.Array) -> Texts:
    """Each value in plain form. One that has none, such as a picture, becomes a cell that says why it is unusable."""
    try:
        texts = column.cast(pa.string())
    except pa.ArrowException:
        return pc.if_else(column.is_valid(), f"{UNUSABLE}is of type {column.type}, not text or a number", None)
    if pa.types.is_floating(column.type):  # pandas turns a column of ids with a gap into floats
        doubles = column.cast(pa.float64())
        is_whole = pc.and_(pc.equal(doubles, pc.floor(doubles)), pc.less(pc.abs(doubles), _EXACT_INTEGERS))
        return pc.if_else(is_whole, doubles.cast(pa.int64(), safe=False).cast(pa.string()), texts)
    if pa.types.is_temporal(column.type):
        texts = pc.replace_substring_regex(texts, r"\.0+(Z|[-+]\d{4})?$", r"\1")  # a whole second
        texts = pc.replace_substring_regex(texts, " 00:00:00$", "")
        return pc.replace_substring(texts, " ", "T")
    return texts


def _is_typed(column_type: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(column_type) or pa.types.is_decimal(column_type))


def _periods(ordinals: pa.Array, frequency: str) -> Texts:
    """As pandas prints them: `2024`, `2024Q1`, `2024-01`, `2024-01-01/2024-01-07` or `2024-01-31`."""
    name, _, anchor = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if name == "Q":
        texts = np.array([f"{1970 + count // 4}Q{count % 4 + 1}" for count in counts.tolist()], str)
    elif name == "W":  # week 1 of those that end on a Sunday ends on 4 January 1970
        ends = (7 * counts - 4 + (_WEEKDAYS.index(anchor or "SUN") + 1) % 7).astype("datetime64[D]")
        texts = np.char.add(np.char.add((ends - 6).astype(str), "/"), ends.astype(str))
    elif name in _PERIOD_UNITS:
        texts = counts.astype(f"datetime64[{_PERIOD_UNITS[name]}]").astype(str)
        texts = np.char.add(texts, ":00") if _PERIOD_UNITS[name] == "h" else texts
    else:
        texts = np.full(len(counts), f"{UNUSABLE}is a period of the frequency {frequency}, not text or a date", object)
    return pc.if_else(ordinals.is_valid(), pa.array(texts, pa.string()), None)
