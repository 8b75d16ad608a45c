"""Statistics of a master list: the kind of each field, and how similar its rows are to their nearest neighbours.

A master list has each thing once. If its different rows are often as similar as an asked row is to a candidate, that
similarity is weak evidence. This is how AutoFJ estimates its precision with no labels (Li et al., 2021).
"""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Ids
from relatrix_models.matching.lookup.cells import Cells
from relatrix_models.matching.lookup.comparison import DIFFERENCE_KINDS, Comparison, compare
from relatrix_models.matching.lookup.index import ListIndex
from relatrix_models.matching.records.fields import Field
from relatrix_models.matching.records.lexicon import GIVEN_NAMES

_SAMPLED_ROWS = 2000  # enough to tell what kind of values a field has
_SEARCHED_ROWS = 500  # of those, the ones whose nearest neighbour is sought


@dataclass(frozen=True, eq=False)
class FieldProfile:
    distinctness: float  # 0 if all rows have one value, and 1 if each has its own
    is_prose: bool
    has_sizes_or_colours: bool
    share_of_given_names: float  # among the first words of its values
    neighbour_similarities: Floats  # for each searched row; NaN where it has no neighbour with this field
    shares_of_differences: Doubles  # of the searched rows, by the kind of their difference from their neighbour


@dataclass(frozen=True, eq=False)
class ListProfile:
    fields: dict[int, FieldProfile]
    has_neighbour: np.typing.NDArray[np.bool_]  # for each searched row

    @classmethod
    def estimate(cls, index: ListIndex) -> "ListProfile":
        """The list must not be empty."""
        rows = index.rows()
        sampled = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLED_ROWS), replace=False)
        searched = np.sort(sampled[:_SEARCHED_ROWS])
        compared = _compare_with_neighbours(index, searched)
        has_neighbour = np.zeros(len(searched), dtype=bool)
        if compared is not None:
            has_neighbour[compared.asked_rows[compared.pairs]] = True
        cells = index.cells_of(sampled)
        fields = {field: _describe(cells, field, compared, len(searched)) for field in np.unique(cells.fields).tolist()}
        return cls(fields, has_neighbour)

    def of_field(self, field: int) -> FieldProfile:
        """A field that no sampled row has is taken for an identifier."""
        unknown = np.full(len(self.has_neighbour), np.nan, dtype=np.float32)
        return self.fields.get(field) or FieldProfile(1, False, False, 0, unknown, np.zeros(DIFFERENCE_KINDS))


def _compare_with_neighbours(index: ListIndex, rows: Ids) -> Comparison | None:
    """Each of these rows, as if it were asked for, with the best candidate that is not itself."""
    cells = index.cells_of(rows)
    asked = replace(cells, rows=rows.searchsorted(cells.rows))  # asked rows are numbered from 0
    asked_rows, stored_rows = index.candidates(asked, own_rows=rows)
    _, best = np.unique(asked_rows, return_index=True)  # each row's candidates come best first
    return compare(index, asked, asked_rows[best], stored_rows[best])


def _describe(cells: Cells, field: int, compared: Comparison | None, searched_count: int) -> FieldProfile:
    """One field, from the sampled ``cells`` and from the searched rows' comparisons with their neighbours."""
    encoded = cells.texts.filter(cells.fields == field).dictionary_encode()
    texts = encoded.dictionary.to_numpy(zero_copy_only=False)
    values = Field(column_names=((), ()), codes=encoded.indices.to_numpy(), texts=texts)
    count = len(values.codes)
    similarities = np.full(searched_count, np.nan, dtype=np.float32)
    differences = np.zeros(DIFFERENCE_KINDS)
    if compared is not None:
        # These two have an element for each pair of cells that was compared.
        in_field = compared.fields[compared.left] == field
        searched_rows = compared.asked_rows[compared.pairs]
        similarities[searched_rows[in_field]] = compared.similarities[in_field]
        differences += np.bincount(compared.difference_kinds[in_field], minlength=DIFFERENCE_KINDS)
    return FieldProfile(
        distinctness=float(-np.log(values.chance_of_agreeing) / np.log(count)) if count > 1 else 1,
        is_prose=values.is_prose,
        has_sizes_or_colours=values.has_sizes_or_colours,
        share_of_given_names=float(np.mean([words[0] in GIVEN_NAMES for words in values.sampled_words])),
        neighbour_similarities=similarities,
        shares_of_differences=differences / searched_count,
    )
