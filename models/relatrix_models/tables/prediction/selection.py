"""Which features a row has: its own cells, and those one and two links away."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.sheet import TYPE, Path, Sheet

_MOST_LEVELS = 48
_FEW_LEVELS = 12  # trees learn so many by themselves; more also get a vote
_MOST_TEXTS = 300_000  # distinct, in a column whose words are read
_MOST_FIRST_LINKS, _MOST_SECOND_LINKS = 16, 4
_MOST_FROM_NEIGHBOURS, _MOST_VOTES = 200, 12
_MOST_KEYS = 10  # a row, on average, at the end of two links


@dataclass(frozen=True, eq=False)
class _Reach:
    path: Path
    ends: Mask
    fan: float  # how many entities the path reaches from a row that has it


def features_for(sheet: Sheet, name: str) -> tuple[Feature, ...]:
    """All is chosen without a look at the attribute's values, so that held-out rows stay unseen."""
    column, types = sheet.columns[name], sheet.types_with(name)
    own, far, reaches = sheet.kept(("features", *types.tolist()), lambda: _around(sheet, np.isin(sheet.types, types)))
    votes = []
    for reach in reaches:
        if reach.ends[column.entities].any() and (len(reach.path) == 1 or reach.fan <= _MOST_KEYS):
            votes.append(Feature("linked", reach.path))
        if reach.path[0] & 1 and reach.fan > 1 and not _is_shared(sheet, reach.path[0]):
            continue  # a row's children are its own
        if len(reach.path) == 1 or reach.fan <= _MOST_KEYS:
            votes.append(Feature("same_link", reach.path))
    for feature in own:
        if feature.attribute == name or feature.attribute is None:
            continue
        if feature.is_vote:
            votes.append(feature)
        elif feature.kind == "category" and len(feature.levels) > _FEW_LEVELS:
            votes.append(Feature("same_value", attribute=feature.attribute))
    if sheet.has_meaning()[column.entities].mean() >= 0.5:
        own, votes = [*own, Feature("meaning")], [*votes, Feature("same_meaning")]
    votes.sort(key=lambda vote: (len(vote.path) > 1, not vote.path))
    rest = [feature for feature in own + far if feature.attribute != name and not feature.is_vote]
    return (*rest, *votes[:_MOST_VOTES])


def _is_shared(sheet: Sheet, link: int) -> bool:
    return bool(np.diff(sheet.step(link ^ 1).indptr).max() > 1)


def _around(sheet: Sheet, rows: Mask) -> tuple[list[Feature], list[Feature], list[_Reach]]:
    start = _Reach((), rows, 1)
    near = _onwards(sheet, start, _MOST_FIRST_LINKS)
    reaches = near + [further for reach in near for further in _onwards(sheet, reach, _MOST_SECOND_LINKS)]
    far = [Feature("matrix")] if near and len(sheet.matrices) else []
    for reach in reaches:
        if len(far) < _MOST_FROM_NEIGHBOURS:
            far += [Feature("count", reach.path), *_cells(sheet, reach)]
    return list(_cells(sheet, start)), far[:_MOST_FROM_NEIGHBOURS], reaches


def _onwards(sheet: Sheet, reach: _Reach, most: int) -> list[_Reach]:
    """The links that most of these entities have, but for the way back."""
    uses = {link: int(reach.ends[starts].sum()) for link, starts in sheet.starts().items()}
    links = [link for link in sorted(uses, key=lambda link: -uses[link]) if uses[link] and (link ^ 1,) != reach.path]
    found = []
    for link in links[:most]:
        reached: Ids = sheet.step(link)[np.flatnonzero(reach.ends)].indices
        ends = np.bincount(reached, minlength=sheet.size) > 0
        found.append(_Reach((*reach.path, link), ends, reach.fan * len(reached) / uses[link]))
    return found


def _cells(sheet: Sheet, reach: _Reach) -> Iterator[Feature]:
    for name, column in sheet.columns.items():
        there = reach.ends[column.entities]
        if there.sum() < 2:
            continue
        if np.ptp(column.values[there]) == 0 and (name == TYPE or there.sum() == reach.ends.sum()):
            if not column.levels and reach.fan > 1:
                yield Feature("sum", reach.path, name)
            continue
        if not column.levels:
            yield Feature("number", reach.path, name)
            if column.kind == "date" and not reach.path:
                yield Feature("calendar", attribute=name)
            elif column.kind == "number" and reach.fan > 1:
                yield Feature("sum", reach.path, name)
            continue
        levels, counts = sheet.commonest(name)
        if len(repeated := levels[counts > 1][:_MOST_LEVELS]) and (column.kind == "category" or counts.mean() >= 2):
            yield Feature("category", reach.path, name, tuple(column.levels[level] for level in repeated))
        if column.kind == "text" and not reach.path and len(levels) <= _MOST_TEXTS:
            yield Feature("same_words", attribute=name)
