"""A value that has slipped into its neighbour's cell, as the state in a city `Dallas TX` beside an empty state."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress, permutations

import numpy as np
import pyarrow as pa

from relatrix_models.tables.cleaning.cells import Cells, to_shapes
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, quote
from relatrix_models.tables.constraints.grouping import BLANK, sample_rows

_REACH = 2  # columns to either side
_SEPARATOR = re.compile(r"(?<=\S)(?:\s*[,;/|]\s*|\s+-\s+|\s+)(?=\S)")
_LONGEST_TEXT = 200
_SAMPLED_ROWS = 300
_USUAL_SHAPE = 0.05  # of the host's cells must have the shape of what is left in it
_BORNE_OUT = 0.97
_ALONE = 0.6  # where nothing but one cell speaks for it


def find_joined_values(draft: Draft) -> Iterator[Finding]:
    for (place, host), (other, guest) in permutations(enumerate(draft.columns), 2):
        if abs(place - other) <= _REACH and np.any(guest.codes == BLANK) and host.matches(r"[\s,;/|]").any():
            yield from _find_guests(host, guest, follows=other > place)


def _find_guests(host: Cells, guest: Cells, *, follows: bool) -> Iterator[Finding]:
    """The rows in which the guest is empty, and the host ends or begins with one of its values."""
    is_empty = guest.codes == BLANK
    codes, counts = np.unique(host.codes[is_empty & (host.codes != BLANK)], return_counts=True)
    splits = {code: parts for code in codes.tolist() if (parts := _split(host.texts[code], guest, follows))}
    usual_shapes = Counter(to_shapes(pa.array(host.sample, pa.string())).to_pylist())
    own_shapes = to_shapes(pa.array([own for own, _ in splits.values()], pa.string())).to_pylist()
    is_usual = [usual_shapes[shape] >= _USUAL_SHAPE * len(host.sample) for shape in own_shapes]
    splits = dict(compress(splits.items(), is_usual))
    if not splits:
        return

    # As many of the rows with an empty guest would split by chance as of the other rows.
    others = np.flatnonzero(~is_empty & (host.codes != BLANK))
    others = others[sample_rows(len(others), _SAMPLED_ROWS)]
    by_chance = sum(_split(host.texts[code], guest, follows) is not None for code in host.codes[others].tolist())
    split_count = counts[np.isin(codes, list(splits))].sum()
    beyond_chance = max(1 - (by_chance + 0.2) / (len(others) + 1) * counts.sum() / split_count, 0)
    for code, (own, moved) in splits.items():
        is_borne_out = split_count > 2 or host.has(own) or guest.counts[guest.code_of(moved)] > 3
        probability = beyond_chance * (_BORNE_OUT if is_borne_out else _ALONE)
        reason = f"{quote(moved)} slipped from {guest.name} into {host.name}"
        for row in host.rows_with(code):
            if is_empty[row] and probability >= LOWEST_SUSPICION:
                yield Finding(row, host.name, f"holds {guest.name}", probability, reason, Repair(own, probability))
                yield Finding(row, guest.name, f"is in {host.name}", probability, reason, Repair(moved, probability))


def _split(text: str, guest: Cells, follows: bool) -> tuple[str, str] | None:
    """The host's own text, and the longest value of the guest that ends it, or else that begins it."""
    if len(text) > _LONGEST_TEXT:
        return None
    cuts = [(text[: match.start()], text[match.end() :]) for match in _SEPARATOR.finditer(text)]
    for own, moved in cuts if follows else [(tail, head) for head, tail in reversed(cuts)]:
        if guest.has(moved):
            return own, moved
    return None
