"""The three-way merge of one block: what the file has now, what its table supplied before, and what is stored."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.store.sources import Links
from relatrix.values import arrays, blocks
from relatrix.values.comparison import are_same


@dataclass(frozen=True)
class Rules:
    textual_fields: Collection[int]  # in which 3 and "3" are one value
    clears_unknown: bool  # whether a blank also clears what is of unknown origin
    overwrites_edits: bool  # whether a value counts even where the table has supplied it before


class MergedCells(NamedTuple):
    supplied: pa.RecordBatch  # these two are the blocks as they are afterwards
    unknown: pa.RecordBatch
    writes: pa.RecordBatch  # the cells to store, where a blank clears
    replaced: pa.RecordBatch  # what was stored in the place of each


class MergedLinks(NamedTuple):
    supplied: Links  # these two are the block's links as they are afterwards
    unknown: Links
    added: Links
    removed: Links


def merge_cells(
    arriving: pa.RecordBatch, supplied: pa.RecordBatch, unknown: pa.RecordBatch, stored: pa.RecordBatch, rules: Rules
) -> MergedCells:
    """``arriving`` has blanks too. ``unknown`` is what no known table supplied, but some earlier import may have."""
    filled = arrays.are_filled(arriving)
    slots = arriving["slot"].to_numpy()
    if not (len(supplied) or len(unknown) or len(stored)):
        writes = arriving if filled.all() else arriving.filter(filled)
        return MergedCells(writes, unknown, writes, blocks.values_at(stored, slots[filled]))

    claimed = np.isin(unknown["slot"].to_numpy(), slots[filled | rules.clears_unknown])
    if claimed.any():
        supplied, _ = blocks.merged(supplied, unknown.filter(claimed))
        unknown = unknown.filter(~claimed)

    textual = np.isin(blocks.fields(arriving), list(rules.textual_fields))
    before = blocks.values_at(supplied, slots)
    now = blocks.values_at(stored, slots)
    source_changed = ~are_same(arriving, before, textual)
    unedited = are_same(now, before, textual)
    wanted = np.where(filled, source_changed | rules.overwrites_edits, source_changed & unedited)
    wanted &= ~are_same(arriving, now, textual)
    if source_changed.any():
        supplied, _ = blocks.merged(supplied, arriving.filter(source_changed))
    return MergedCells(supplied, unknown, arriving.filter(wanted), now.filter(wanted))


def merge_links(
    arriving: Links, rows: NDArray[np.int64], links: Collection[int], supplied: Links, unknown: Links, rules: Rules
) -> MergedLinks:
    """``arriving`` is all that the file has for these ``rows`` in the columns ``links``."""

    def in_file_columns(some: Links) -> NDArray[np.bool_]:
        return np.isin(some[:, 0], rows) & np.isin(some[:, 1], list(links))

    claimed = in_file_columns(unknown) if rules.clears_unknown else are_among(unknown[:, :2], arriving[:, :2])
    replaced = in_file_columns(supplied)
    before = np.concatenate([supplied[replaced], unknown[claimed]])
    return MergedLinks(
        supplied=np.concatenate([supplied[~replaced], arriving]),
        unknown=unknown[~claimed],
        added=arriving[~are_among(arriving, before)],
        removed=before[~are_among(before, arriving)],
    )


def are_among(rows: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Which rows of one matrix are also rows of the other."""
    if not len(rows) or not len(others):
        return np.zeros(len(rows), dtype=bool)
    as_one_value = f"S{rows.itemsize * rows.shape[1]}"
    wanted, present = (np.ascontiguousarray(some).view(as_one_value).ravel() for some in (rows, others))
    return np.isin(wanted, present)


def group_by_block(links: Links) -> dict[int, Links]:
    """By the block of their rows."""
    ordered = links[np.argsort(links[:, 0], kind="stable")]
    numbers, starts = np.unique(blocks.block_of(ordered[:, 0]), return_index=True)
    return dict(zip(numbers.tolist(), np.split(ordered, starts[1:]), strict=False))
