"""Which features a predictor gets: the row's own cells, those one and two links away, and target encodings.

All are chosen without a look at the predicted values, so that held-out rows stay unseen.
"""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.attributes import AttributeColumn
from relatrix_models.data.direction import direction_of, reverse_link
from relatrix_models.data.graph import Mask
from relatrix_models.tables.prediction.clock import as_time_column
from relatrix_models.tables.prediction.feature_store import LABEL, TYPE, FeatureStore
from relatrix_models.tables.prediction.features import Feature, LinkPath

_MAX_LEVELS = 48  # of a category; rarer values are left to its target encoding
_MAX_LEVELS_WITHOUT_ENCODING = 12  # trees learn so many by themselves
# These bound the time and memory that a predictor takes, however rich the graph is.
_MAX_TEXTS = 300_000  # distinct, in a column whose words are read
_MAX_FIRST_LINKS = 16
_MAX_SECOND_LINKS = 4
_MAX_LINKED_FEATURES = 200
_MAX_ENCODINGS = 12
_MAX_FAN_OUT = 10  # entities at the end of two links, for a row on average, if they are to be keys


@dataclass(frozen=True, eq=False)
class _PathReach:
    path: LinkPath
    is_end: Mask  # for each entity, whether the path reaches it from some row
    fan_out: float  # how many entities it reaches from a row that has it


@dataclass(frozen=True, eq=False)
class _Neighbourhood:
    """What is known of the entities of some types, whichever of their attributes is predicted."""

    own_features: list[Feature]
    linked_features: list[Feature]
    reaches: list[_PathReach]


def propose_features(store: FeatureStore, name: str) -> tuple[Feature, ...]:
    """The features from which to predict an attribute."""
    holders = store.columns[name].entities
    types = store.types_with(name)
    around = store.cached(("neighbourhood", *types.tolist()), lambda: _explore(store, np.isin(store.types, types)))
    own_features = [feature for feature in around.own_features if feature.attribute != name]
    linked_features = [feature for feature in around.linked_features if feature.attribute != name]

    encodings = []
    for reach in around.reaches:
        if len(reach.path) > 1 and reach.fan_out > _MAX_FAN_OUT:
            continue
        if reach.is_end[holders].any():
            encodings.append(Feature("linked", reach.path))
        if not _leads_to_own_children(store, reach):
            encodings.append(Feature("same_link", reach.path))
    for feature in own_features:
        if feature.is_target_encoding:
            encodings.append(feature)
        elif len(feature.levels) > _MAX_LEVELS_WITHOUT_ENCODING:
            encodings.append(Feature("same_value", attribute=feature.attribute))
    if store.has_text_vector[holders].mean() >= 0.5:
        own_features.append(Feature("meaning"))
        encodings.append(Feature("same_meaning"))
    # Those over one link come first, then the row's own, and last those over two links.
    encodings.sort(key=lambda encoding: (len(encoding.path) > 1, not encoding.path))

    plain = [feature for feature in own_features + linked_features if not feature.is_target_encoding]
    return (*plain, *encodings[:_MAX_ENCODINGS])


def _leads_to_own_children(store: FeatureStore, reach: _PathReach) -> bool:
    """Whether the path starts along a one-to-many link, as from an invoice to its lines, which no other row shares."""
    if not direction_of(reach.path[0]) or reach.fan_out <= 1:
        return False
    children = store.neighbours(reverse_link(reach.path[0])).keys
    return bool((np.diff(children) > 0).all())


def _explore(store: FeatureStore, is_row: Mask) -> _Neighbourhood:
    start = _PathReach((), is_row, 1)
    first_steps = _extend(store, start, _MAX_FIRST_LINKS)
    second_steps = [further for reach in first_steps for further in _extend(store, reach, _MAX_SECOND_LINKS)]
    reaches = first_steps + second_steps

    linked_features = []
    if first_steps and store.embeddings is not None:
        linked_features.append(Feature("matrix"))
    for reach in reaches:
        if len(linked_features) < _MAX_LINKED_FEATURES:
            linked_features += [Feature("count", reach.path), *_cell_features(store, reach)]
    return _Neighbourhood(_cell_features(store, start), linked_features[:_MAX_LINKED_FEATURES], reaches)


def _extend(store: FeatureStore, reach: _PathReach, limit: int) -> list[_PathReach]:
    """The path with one more link: each of those that most of its ends have, but for the way back."""
    uses = {link: int(reach.is_end[starts].sum()) for link, starts in store.link_starts.items()}
    links = [link for link in uses if uses[link] and reach.path != (reverse_link(link),)]
    extended = []
    for link in sorted(links, key=lambda link: -uses[link])[:limit]:
        neighbours = store.neighbours(link)
        reached = neighbours.items[reach.is_end[neighbours.keys]]
        is_end = np.bincount(reached, minlength=store.size) > 0
        extended.append(_PathReach((*reach.path, link), is_end, reach.fan_out * len(reached) / uses[link]))
    return extended


def _cell_features(store: FeatureStore, reach: _PathReach) -> list[Feature]:
    """The features that the columns of a path's ends give."""
    features = []
    for column in store.columns.values():
        values = column.values[reach.is_end[column.entities]]
        if len(values) < 2:
            continue
        # A single value still tells the rows that have it from those that do not.
        is_constant = np.ptp(values) == 0 and (column.name == TYPE or len(values) == reach.is_end.sum())
        if column.levels and not is_constant:
            features += _level_features(store, column, reach.path)
        if not column.levels and not is_constant:
            features.append(Feature("number", reach.path, column.name))
        if column.kind == "date" and not is_constant and not reach.path:
            features.append(Feature("calendar", attribute=column.name))
        if column.kind == "number" and reach.fan_out > 1:
            features.append(Feature("sum", reach.path, column.name))
    return features


def _level_features(store: FeatureStore, column: AttributeColumn, path: LinkPath) -> list[Feature]:
    """Of a category or a text: its commonest values, and the words of the row's own text."""
    features = []
    levels, counts = store.levels_by_frequency(column.name)
    repeated = levels[counts > 1][:_MAX_LEVELS]
    values_repeat = column.kind == "category" or counts.mean() >= 2
    if len(repeated) and values_repeat and column.name != LABEL:
        features.append(Feature("category", path, column.name, tuple(column.levels[level] for level in repeated)))
    if not path and as_time_column(column):
        features.append(Feature("period", attribute=column.name))
    elif column.kind == "text" and not path and len(levels) <= _MAX_TEXTS:
        features.append(Feature("same_words", attribute=column.name))
    return features
