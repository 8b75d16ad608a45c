"""Rows as a list of their filled cells, so that a row may lack a field or have several values in one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix_models.data.graph import Ids, pack
from relatrix_models.matching.normalising import normalise

LABEL = 0  # the field that holds what a row is called; any higher number is an attribute


@dataclass(frozen=True, eq=False)
class Cells:
    """Sorted by row, and then by field."""

    rows: Ids
    fields: Ids
    texts: pa.Array  # normalised, and never empty
    values: pa.Array  # whatever the caller wants to have back, such as the values as they were given

    @classmethod
    def read(cls, rows: Ids, fields: Ids, texts: pa.Array, values: pa.Array) -> "Cells":
        """Cells in any order. Those with no letter or digit are dropped, and so are repeats within a row's field."""
        distinct = texts.dictionary_encode()
        signed = pc.replace_substring_regex(distinct.dictionary, r"^-(\d)", r"minus \1")
        normalised = pa.array(map(normalise, signed.to_pylist()), pa.large_string()).dictionary_encode()
        codes = normalised.indices.to_numpy()[distinct.indices.to_numpy()]

        places = pack(rows, fields)
        order = np.lexsort((codes, places))
        is_wanted = pc.binary_length(normalised.dictionary).to_numpy()[codes[order]] > 0
        is_wanted[1:] &= (np.diff(places[order]) != 0) | (np.diff(codes[order]) != 0)
        order = order[is_wanted]
        return cls(rows[order], fields[order], normalised.dictionary.take(codes[order]), values.take(order))

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        """Of one or more parts, no two of which share a row."""
        joined = cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.fields for part in parts]),
            pa.concat_arrays([part.texts for part in parts]),
            pa.concat_arrays([part.values for part in parts]),
        )
        return joined.take(np.argsort(joined.rows, kind="stable"))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return int(self.rows.nbytes + self.fields.nbytes + self.texts.nbytes + self.values.nbytes)

    def take(self, positions: Ids) -> "Cells":
        return Cells(
            self.rows[positions], self.fields[positions], self.texts.take(positions), self.values.take(positions)
        )
