"""Why a cell was predicted as it was, by occlusion: blank each feature in turn, and see how far the answer moves."""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.tables.prediction.category_head import CategoryHead
from relatrix_models.tables.prediction.column_predictor import ColumnPredictor
from relatrix_models.tables.prediction.ensemble import Ensemble, RowFeatures
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.multimap import Multimap
from relatrix_models.tables.prediction.predictions import CategoryPrediction, NumberPrediction
from relatrix_models.tables.prediction.query_rows import QueryRows, StoredRows
from relatrix_models.tables.prediction.target import NO_PART
from relatrix_models.tables.prediction.target_encoding import read_keys, read_member_keys

_GROUPS_TRIED = 8  # each costs a prediction
_MAX_CLUES = 5
_MIN_RELATIVE_STRENGTH = 0.03  # beside the strongest clue's
_MAX_KEYS_CITED = 3
_MAX_ROWS_CITED = 5000  # for each key


@dataclass(frozen=True)
class Clue:
    feature: Feature
    effect: float  # how much lower the number, or the chosen class's probability, would be without it
    weight: float  # its share of all the clues' strengths


@dataclass(frozen=True, eq=False)
class SimilarRows:
    """What a target encoding rests on, for one row."""

    entities: Ids  # the other rows with a stored value
    keys: Ids  # the values, words or entities that they share with the row


def find_clues(
    predictor: ColumnPredictor, features: RowFeatures, predicted: CategoryPrediction | NumberPrediction
) -> list[list[Clue]]:
    """For each row, the features that move its prediction most, the strongest first."""
    ensemble = predictor.ensemble
    feature_set = ensemble.feature_set
    groups = _group_features(ensemble)[:_GROUPS_TRIED]
    # One fold's models show the same causes as all of them would, for a fraction of the work.
    features = replace(features, parts=np.where(features.parts == NO_PART, 0, features.parts))

    shown, compared = _measure(predictor, features, predicted)
    effects = np.zeros((len(shown), len(groups)))
    strengths = np.zeros_like(effects)
    for number, group in enumerate(groups):
        masked = np.isin(np.arange(len(feature_set.features)), group)[None, :]
        shown_without, compared_without = _measure(predictor, ensemble.mask(features, masked), predicted)
        effects[:, number] = shown - shown_without
        strengths[:, number] = np.abs(compared - compared_without)

    clues_of_rows = []
    for effect, strength, is_blank in zip(effects, strengths, feature_set.find_blanks(features.matrix), strict=True):
        clues = []
        for number in np.argsort(-strength)[:_MAX_CLUES]:
            if strength[number] > max(_MIN_RELATIVE_STRENGTH * strength.max(), 1e-6):
                present = [position for position in groups[number] if not is_blank[position]]
                feature = feature_set.features[(present or groups[number])[0]]
                clues.append(Clue(feature, float(effect[number]), float(strength[number] / strength.sum())))
        clues_of_rows.append(clues)
    return clues_of_rows


def find_similar_rows(row: QueryRows, attribute: str, feature: Feature) -> SimilarRows:
    """The rows behind a target encoding of one row. Of its many words or neighbours, the few rarest are taken."""
    store = row.store

    def index_members() -> Multimap:
        members = StoredRows(store, store.columns[attribute].entities)
        keys = read_member_keys(members, feature)
        return Multimap.from_unsorted(keys.items, members.entities[keys.rows])

    members_of_key = store.cached(("members", attribute, feature), index_members)
    keys = read_keys(row, feature).items
    own_entity = row.entities if isinstance(row, StoredRows) else keys[:0]
    if feature.kind in ("linked", "same_meaning"):
        return SimilarRows(np.setdiff1d(members_of_key.lookup(keys[:_MAX_ROWS_CITED]).items, own_entity), keys[:0])

    is_member = np.isin(own_entity, store.columns[attribute].entities).any()
    other_counts = members_of_key.count(keys) - int(is_member)
    rarest = np.argsort(other_counts, kind="stable")
    keys = keys[rarest[other_counts[rarest] > 0][:_MAX_KEYS_CITED]]
    members = [members_of_key.lookup(key[None]).items[:_MAX_ROWS_CITED] for key in keys]
    return SimilarRows(np.setdiff1d(np.concatenate([keys[:0], *members]), own_entity), keys)


def _group_features(ensemble: Ensemble) -> list[list[int]]:
    """The features' positions, by importance. Those that read one thing, such as a date and its month, are a group."""
    feature_set = ensemble.feature_set
    importance = np.bincount(feature_set.feature_of_column, ensemble.importance, len(feature_set.features))
    groups: dict[object, list[int]] = {}
    for position in np.argsort(-importance, kind="stable").tolist():
        feature = feature_set.features[position]
        reads_other_rows = bool(feature.path) and feature.is_target_encoding
        groups.setdefault((feature.source, feature.path, feature.attribute, reads_other_rows), []).append(position)
    return list(groups.values())


def _measure(
    predictor: ColumnPredictor, features: RowFeatures, original: CategoryPrediction | NumberPrediction
) -> tuple[Doubles, Doubles]:
    """What a person is shown, and what clues are compared by: near certainty, only the log odds still move."""
    head = predictor.head
    base = predictor.ensemble.predict(features)
    if isinstance(head, CategoryHead):
        assert isinstance(original, CategoryPrediction)
        probabilities = head.predict(predictor.target, base).probabilities[np.arange(len(base.parts)), original.best]
        return probabilities, np.log(probabilities / np.maximum(1 - probabilities, 1e-9))
    centres = head.predict_centres(base)
    return head.scale.inverse_transform(centres), centres
