"""What the predicted attribute is in the rows that share a key with a row: a neighbour, a value or a word.

A row must not vote for itself, and a model must not learn from the rows that it is tested on. So each row comes with
the parts whose votes are hidden from it, as bits. Leaving out just the row itself would not do: within a group, that
mean falls as the row's own value rises, and trees find it.
"""

import numpy as np
from scipy.sparse import csr_array

from relatrix_models.data.graph import Ids
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.sheet import Sheet, Values, narrowed, ones
from relatrix_models.tables.prediction.target import PARTS, Target


def keys_of(sheet: Sheet, feature: Feature) -> tuple[csr_array, csr_array]:
    """(entities, keys) for who asks, and (keys, entities) for who votes."""

    def build() -> tuple[csr_array, csr_array]:
        if feature.attribute is not None:
            keys = (sheet.words if feature.kind == "same_words" else sheet.levels)(feature.attribute)
        elif feature.kind == "same_meaning":
            keys = sheet.alike()
        else:
            keys = sheet.step(feature.path[0])
            for link in feature.path[1:]:
                keys = keys @ sheet.step(link)
        everyone = np.arange(sheet.size)
        return keys, ones(everyone, everyone, keys.shape) if feature.keys_are_voters else keys.T.tocsr()

    return sheet.kept(feature, build)


def poll(
    sheet: Sheet, target: Target, feature: Feature, rows: Ids, hidden: Ids, prior: Values
) -> tuple[Values, Values]:
    """For each row, the voters' mean or each class's share, drawn towards ``prior``; and how many voted.

    Classes beyond the length of ``prior`` count as its last.
    """
    asks, votes = keys_of(sheet, feature)
    asked, keys = narrowed(asks[rows])
    tally = _tally(sheet, target, votes[keys], len(prior))
    # Each pair of a key and a set of hidden parts is worked out once.
    pairs = asked.indices.astype(np.int64) << PARTS | np.repeat(hidden, np.diff(asked.indptr))
    pairs, places = np.unique(pairs, return_inverse=True)
    pair, part = np.nonzero(~pairs[:, None] >> np.arange(PARTS) & 1)
    totals = (ones(pair, (pairs[pair] >> PARTS) * PARTS + part, (len(pairs), tally.shape[0])) @ tally).toarray()
    sums, counts, squares = totals[:, :-2], totals[:, -2], totals[:, -1]
    # A key whose rows agree counts for more than one whose rows differ as much as any do.
    overall = 1.0 if target.scale else max(1 - float(prior @ prior), 1e-6)
    scatter = (squares - np.square(sums).sum(axis=1) / counts.clip(min=1)).clip(min=0)
    weights = (counts > 0) / np.square(0.05 + (scatter / overall + 2) / (counts + 1))
    each = csr_array((np.ones(len(places), dtype=np.float32), places, asked.indptr), shape=(len(rows), len(pairs)))
    shifts = (sums - counts[:, None] * prior.astype(np.float32)) * (weights / (counts + 1))[:, None]
    return prior + each @ shifts / (each @ weights).clip(min=1e-9)[:, None], each @ counts


def _tally(sheet: Sheet, target: Target, voters: csr_array, width: int) -> csr_array:
    """(keys × parts, width + 2): the sums of the votes, their count, and the sum of their squares."""
    entities = voters.indices.astype(np.int64)
    slots = np.repeat(np.arange(voters.shape[0]), np.diff(voters.indptr)) * PARTS + target.parts(sheet, entities)
    values = target.tamed(target.read(sheet, entities))
    known = np.isfinite(values)
    slots, values = slots[known], values[known]
    unit = np.ones(len(values))
    amounts, columns = (values, 0 * unit) if target.scale else (unit, values.clip(max=width - 1))
    columns = np.concatenate([columns, width * unit, (width + 1) * unit]).astype(np.int64)
    entries = np.concatenate([amounts, unit, amounts**2]).astype(np.float32)
    return csr_array((entries, (np.tile(slots, 3), columns)), shape=(voters.shape[0] * PARTS, width + 2))
