"""Values of mixed types in one Arrow batch, from which each comes back as it was given."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.schemas.entities import Value

Given: TypeAlias = pa.Array | pa.ChunkedArray | Sequence[Value | None]

# A value's form. These numbers are stored.
NOTHING, TEXT, INTEGER, REAL, BOOLEAN = range(5)
# What a form does not use is 0 or "". An integer that a double would round has its digits in ``text`` too.
SCHEMA = pa.schema([("form", pa.int8()), ("number", pa.float64()), ("text", pa.string())])
_EXACT = 2**53
_FORMS = {type(None): NOTHING, str: TEXT, int: INTEGER, float: REAL, bool: BOOLEAN}


def encode(given: Given) -> pa.RecordBatch:
    """Dates and times become ISO text. A null or a NaN is NOTHING."""
    if not isinstance(given, pa.Array | pa.ChunkedArray):
        return _from_python(given)
    array = given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    present = ~array.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if pa.types.is_boolean(array.type):
        form = BOOLEAN
    elif pa.types.is_integer(array.type):
        form = INTEGER
    elif pa.types.is_floating(array.type) or pa.types.is_decimal(array.type):
        form = REAL
    else:
        text = array.cast(pa.string())
        if pa.types.is_timestamp(array.type):
            text = pc.replace_substring_regex(pc.replace_substring(text, " ", "T"), r"\.0+($|[Z+-])", r"\1")
        return _batch(present * TEXT, np.zeros(len(array)), text.fill_null(""))
    if form == REAL and array.type != pa.float64():
        array = array.cast(pa.string())  # by its digits, so that 0.1 stays 0.1
    numbers = np.where(present, array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), 0)
    if form == INTEGER and (np.abs(numbers) >= _EXACT).any():
        return _from_python(array.to_pylist())
    return _batch(present * form, numbers, pa.repeat("", len(array)))


def blanks(count: int) -> pa.RecordBatch:
    return _batch(np.full(count, NOTHING), np.zeros(count), pa.repeat("", count))


def are_filled(values: pa.RecordBatch) -> NDArray[np.bool_]:
    return np.asarray(values["form"].to_numpy() != NOTHING)


def with_texts(values: pa.RecordBatch, texts: pa.Array) -> pa.RecordBatch:
    """The values, with a text in the place of each for which one is given."""
    given = texts.is_valid().to_numpy(zero_copy_only=False)
    forms = np.where(given, TEXT, values["form"].to_numpy())
    return _batch(forms, np.where(given, 0, values["number"].to_numpy()), pc.coalesce(texts, values["text"]))


def _from_python(values: Sequence[Value | None]) -> pa.RecordBatch:
    forms = np.array([_FORMS[type(value)] for value in values], dtype=np.int8)
    numbers = np.array([0 if value is None or isinstance(value, str) else value for value in values], dtype=np.float64)
    spelled = (forms == TEXT) | ((forms == INTEGER) & (np.abs(numbers) >= _EXACT))
    texts = [str(value) if spell else "" for value, spell in zip(values, spelled.tolist(), strict=True)]
    missing = np.isnan(numbers)
    return _batch(np.where(missing, NOTHING, forms), np.where(missing, 0, numbers), pa.array(texts, pa.string()))


def _batch(forms: NDArray[Any], numbers: NDArray[np.float64], texts: pa.Array) -> pa.RecordBatch:
    return pa.record_batch([pa.array(forms.astype(np.int8)), pa.array(numbers), texts], schema=SCHEMA)


def decode(values: pa.RecordBatch | pa.Table) -> list[Value]:
    forms, numbers, texts = (values[name].to_pylist() for name in SCHEMA.names)
    return [
        text if form == TEXT else number if form == REAL else int(text or number) if form == INTEGER else bool(number)
        for form, number, text in zip(forms, numbers, texts, strict=True)
    ]


def decode_or_none(values: pa.RecordBatch) -> list[Value | None]:
    return [value if filled else None for value, filled in zip(decode(values), are_filled(values), strict=True)]


def as_text(values: pa.RecordBatch | pa.Table) -> pa.ChunkedArray:
    """Each value as a category names it: 31 and 31.0 are "31", and a boolean is "true" or "false"."""
    table = pa.table(values)
    forms, text = table["form"].to_numpy(), table["text"].cast(pa.large_string())
    if (forms == TEXT).all():
        return text
    numbers = table["number"].to_numpy()
    whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < _EXACT)
    spelled = pa.array(numbers).cast(text.type)
    spelled = pc.if_else(whole, pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(text.type), spelled)
    spelled = pc.if_else(forms == BOOLEAN, pa.array(numbers != 0).cast(text.type), spelled)
    return pc.if_else((forms == TEXT) | (pc.binary_length(text).to_numpy() > 0), text, spelled)
