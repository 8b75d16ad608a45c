"""Rows as a list of their filled cells, so that a row may lack a field or have several values in one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix_models.data.graph import Ids, pack
from relatrix_models.matching.normalising import normalise

LABEL = 0  # the field that holds what a row is called; any higher number is an attribute
_QUALIFIER = r"(?s)^(.+?)(?:\(|,\s).*"  # as in `Mercury (planet)` or `Paris, Texas`


@dataclass(frozen=True, eq=False)
class Cells:
    """Sorted by row, and then by field."""

    rows: Ids
    fields: Ids
    texts: pa.Array  # normalised, and never empty
    head_lengths: NDArray[np.int16]  # how much of each text comes before any qualifier in brackets or after a comma
    values: pa.Array  # whatever the caller wants to have back, such as the values as they were given

    @classmethod
    def read(cls, rows: Ids, fields: Ids, texts: pa.Array, values: pa.Array) -> "Cells":
        """Cells in any order. Those with no letter or digit are dropped, and so are repeats within a row's field."""
        distinct = texts.dictionary_encode()
        signed = pc.replace_substring_regex(distinct.dictionary, r"^-(\d)", r"minus \1")
        normalised = pa.array(map(normalise, signed.to_pylist()), pa.large_string()).dictionary_encode()
        originals = distinct.indices.to_numpy()
        codes = normalised.indices.to_numpy()[originals]
        head_lengths = _measure_heads(signed, normalised.dictionary_decode())[originals]

        places = pack(rows, fields)
        order = np.lexsort((codes, places))
        is_wanted = pc.binary_length(normalised.dictionary).to_numpy()[codes[order]] > 0
        is_wanted[1:] &= (np.diff(places[order]) != 0) | (np.diff(codes[order]) != 0)
        order = order[is_wanted]
        kept_texts = normalised.dictionary.take(codes[order])
        return cls(rows[order], fields[order], kept_texts, head_lengths[order], values.take(order))

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        """Of one or more parts, no two of which share a row."""
        joined = cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.fields for part in parts]),
            pa.concat_arrays([part.texts for part in parts]),
            np.concatenate([part.head_lengths for part in parts]),
            pa.concat_arrays([part.values for part in parts]),
        )
        return joined.take(np.argsort(joined.rows, kind="stable"))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.rows, self.fields, self.texts, self.head_lengths, self.values))

    def take(self, positions: Ids) -> "Cells":
        return Cells(
            self.rows[positions],
            self.fields[positions],
            self.texts.take(positions),
            self.head_lengths[positions],
            self.values.take(positions),
        )


def _measure_heads(texts: pa.Array, normalised: pa.Array) -> NDArray[np.int16]:
    lengths = np.array(pc.utf8_length(normalised), dtype=np.int16)
    qualified = np.flatnonzero(pc.match_substring_regex(texts, _QUALIFIER))
    heads = pc.replace_substring_regex(texts.take(qualified), _QUALIFIER, r"\1")
    lengths[qualified] = [len(normalise(head)) for head in heads.to_pylist()]
    return lengths
