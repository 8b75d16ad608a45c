"""Making the rows that are held out look like the rows that are blank."""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.inputs import Layout
from relatrix_models.tables.prediction.sheet import Sheet, Values
from relatrix_models.tables.prediction.target import PARTS
from relatrix_models.tables.prediction.votes import keys_of

_SURE = 3  # standard errors by which blank rows must differ from stored ones
_ENOUGH_TO_CALIBRATE = 3000  # examples
_DROPOUT_SHARE = 0.3  # of the rows get a copy that lacks some cells and links


def by_groups(sheet: Sheet, layout: Layout, blanks: Ids, rng: np.random.Generator) -> Layout:
    """Where a value is blank for whole groups, such as all the tracks of an album, hold out whole groups as often."""
    target, found = layout.target, []
    stored = sheet.columns[target.name].entities
    for feature in layout.features:
        if feature.kind in ("same_link", "same_value") and len(blanks):
            keys = keys_of(sheet, feature)[0]
            groups, wanting = (_first_keys(keys.indptr, keys.indices, rows) for rows in (stored, blanks))
            sizes = np.bincount(groups[groups >= 0], minlength=keys.shape[1])
            if np.count_nonzero(sizes) >= PARTS and (wanting >= 0).any():
                alone = sizes[wanting[wanting >= 0]] == 0, sizes[groups[groups >= 0]] == 1
                found.append((float(_excess(*alone)), np.count_nonzero(sizes), groups))
    if not (most := max((excess for excess, _, _ in found), default=0)):
        return layout
    # When whole artists are blank so are whole albums, so of two that fit the coarser is the cause.
    excess, _, groups = min((one for one in found if one[0] >= 0.9 * most), key=lambda one: one[1])
    whole = (groups >= 0) & (rng.random(groups.max() + 1) < excess)[groups]
    dealt, numbers = target.dealt.copy(), np.unique(groups[whole], return_inverse=True)[1]
    dealt[stored[whole] - target.first] = rng.permutation(numbers.max(initial=0) + 1)[numbers] % PARTS
    return replace(layout, target=replace(target, dealt=dealt))


def _first_keys(starts: Ids, keys: Ids, rows: Ids) -> Ids:
    return np.where(starts[rows + 1] > starts[rows], np.append(keys, -1)[starts[rows]], -1)


def _excess(among_blank: Mask, among_stored: Mask) -> Values:
    """For each column, the share of the stored rows without a trait that must get it to match the blank rows."""
    blank, stored = among_blank.mean(axis=0), among_stored.mean(axis=0)
    both = np.concatenate([among_blank, among_stored]).mean(axis=0)
    error = np.sqrt(both * (1 - both) * (1 / len(among_blank) + 1 / len(among_stored)))
    return np.where(blank - stored > _SURE * error, (blank - stored) / np.maximum(1 - stored, 1e-9), 0)


@dataclass(frozen=True, eq=False)
class Examples:
    """Every sampled row as it is stored, and then copies that lack more."""

    rows: Ids  # positions in the sample
    dropped: Mask  # (examples, features)
    judged: Mask  # one example of each row: the one that looks like a blank row


def examples(layout: Layout, stored: Mask, blank: Mask, rng: np.random.Generator) -> Examples:
    """``stored`` and ``blank`` say which features are lacking in the sampled rows, and in some blank rows."""
    count = len(stored)
    alike = np.zeros_like(stored)
    if len(blank):
        chances = _excess(blank, stored) / blank.mean(axis=0).clip(min=1e-9)
        alike = blank[rng.integers(len(blank), size=count)] & (rng.random((count, 1)) < chances) & ~stored
    changed = alike.any(axis=1)
    copied, dropped = dropout(layout, stored, np.flatnonzero(rng.random(count) < _DROPOUT_SHARE), rng)
    return Examples(
        np.concatenate([np.arange(count), np.flatnonzero(changed), copied]),
        np.concatenate([np.zeros_like(stored), alike[changed], dropped]),
        np.concatenate([~changed, np.ones(changed.sum(), dtype=bool), np.zeros(len(copied), dtype=bool)]),
    )


def padded(layout: Layout, stored: Mask, some: Examples, rng: np.random.Generator) -> Examples:
    """With more copies, where there are too few to show how the error grows with what a row lacks."""
    more = int(np.clip(_ENOUGH_TO_CALIBRATE - len(some.rows), 0, 3 * len(stored)))
    copied, dropped = dropout(layout, stored, np.arange(more) % len(stored), rng)
    judged = np.concatenate([some.judged, np.zeros(len(copied), dtype=bool)])
    return Examples(np.concatenate([some.rows, copied]), np.concatenate([some.dropped, dropped]), judged)


def dropout(layout: Layout, stored: Mask, rows: Ids, rng: np.random.Generator) -> tuple[Ids, Mask]:
    """Copies that lack cells and links at random, since a row that is posted later may lack anything."""
    sources = {source: place for place, source in enumerate(dict.fromkeys(one.source for one in layout.features))}
    lost = rng.random((len(rows), len(sources))) < rng.uniform(0.1, 0.8, (len(rows), 1))
    dropped = lost[:, [sources[feature.source] for feature in layout.features]]
    lacking = (dropped & ~stored[rows]).any(axis=1)
    return rows[lacking], dropped[lacking]
