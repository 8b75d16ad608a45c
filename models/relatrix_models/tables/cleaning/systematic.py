"""Telling errors from a rule that we do not know: errors strike at random, and a rule picks its rows."""

from collections.abc import Collection

import numpy as np
from scipy.special import bdtrc

from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.constraints.constraint import Floats, Ints
from relatrix_models.tables.constraints.grouping import BLANK

_SIGNIFICANCE = 1e-3  # over all the values of all the columns that are tried
_FEWEST_ROWS = 3
_MIN_SHARE = 0.3  # of the rows with a value; fewer may be a clerk who makes more errors than the others
_STILL_ERRORS = 0.3  # that rows which a value picks out are wrong all the same


def discount_systematic(rows: Ints, probabilities: Floats, own_columns: Collection[str], draft: Draft) -> Floats:
    """Lower probabilities for the suspects that another column picks out, as `trade` picks those with a discount."""
    suspects = np.unique(rows[probabilities > 0.5])
    if len(suspects) < _FEWEST_ROWS:
        return probabilities
    is_picked = np.zeros(len(rows), dtype=bool)
    columns = {name: codes for name, codes in draft.constraints.codes.items() if name not in own_columns}
    for codes in columns.values():
        all_hits = np.bincount(codes[suspects] - BLANK)
        if all_hits.max() < _FEWEST_ROWS:
            continue
        all_sizes = np.bincount(codes - BLANK)
        values = np.flatnonzero((all_hits >= _FEWEST_ROWS) & (all_hits >= _MIN_SHARE * all_sizes[: len(all_hits)]))
        if not len(values):
            continue
        hits, sizes = all_hits[values], all_sizes[values]
        other_rate = (len(suspects) - hits + 1) / (len(codes) - sizes + 1)
        by_chance = bdtrc(hits - 1, sizes, other_rate) * len(all_sizes) * len(columns)
        is_picked |= np.isin(codes[rows] - BLANK, values[by_chance < _SIGNIFICANCE])
    return np.where(is_picked, probabilities * _STILL_ERRORS, probabilities)
