"""Why a cell was predicted as it was: blank each thing that it rests on in turn, and see how far the answer moves."""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Ids
from relatrix_models.tables.prediction.categories import Classes
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.numbers import Numbers
from relatrix_models.tables.prediction.predictor import UNSEEN, Predictor, Rows
from relatrix_models.tables.prediction.sheet import Sheet, Values, words_of
from relatrix_models.tables.prediction.votes import keys_of

_TRIED, _SHOWN = 8, 5
_LEAST_SHARE = 0.03  # of the strongest clue's effect
_MOST_READ = 5000  # entities behind one clue


@dataclass(frozen=True)
class Clue:
    feature: Feature
    effect: float  # how much lower the number, or the chosen class's probability, would be without it
    weight: float  # its share of all the clues' effects


def clues(predictor: Predictor, rows: Rows, predicted: Classes | Numbers) -> list[list[Clue]]:
    """For each row, the strongest first."""
    ensemble = predictor.ensemble
    groups: dict[object, list[int]] = {}
    for place in np.argsort(-ensemble.feature_importance, kind="stable").tolist():
        feature = ensemble.layout.features[place]
        groups.setdefault(
            (feature.source, feature.path, feature.attribute, bool(feature.path) and feature.is_vote), []
        ).append(place)
    tried = list(groups.values())[:_TRIED]
    # One fold's models show the same causes as all of them would, for a fraction of the work.
    rows = replace(rows, parts=np.where(rows.parts == UNSEEN, 0, rows.parts))
    shown, strength = _measures(predictor, rows, predicted)
    effects, sizes = np.zeros((2, len(rows.parts), len(tried)))
    for column, places in enumerate(tried):
        dropped = np.isin(np.arange(len(ensemble.layout.features)), places)
        shown_without, strength_without = _measures(predictor, ensemble.without(rows, dropped), predicted)
        effects[:, column], sizes[:, column] = shown - shown_without, np.abs(strength - strength_without)
    blank, found = ensemble.layout.blank(rows.matrix), []
    for row, size in enumerate(sizes):
        strongest = [one for one in np.argsort(-size)[:_SHOWN] if size[one] > max(_LEAST_SHARE * size.max(), 1e-6)]
        leading = [min(tried[one], key=lambda place: bool(blank[row, place])) for one in strongest]
        found.append(
            [
                Clue(ensemble.layout.features[place], float(effects[row, one]), float(size[one] / size.sum()))
                for one, place in zip(strongest, leading, strict=True)
            ]
        )
    return found


def _measures(predictor: Predictor, rows: Rows, chosen: Classes | Numbers) -> tuple[Values, Values]:
    """What a person is shown, and what clues are compared by: near certainty, only the log odds still move."""
    predicted = predictor.predict(rows)
    if isinstance(predicted, Numbers):
        assert predictor.target.scale
        return predictor.target.scale.undo(predicted.centre), predicted.centre
    assert isinstance(chosen, Classes)
    chances = predicted.probabilities[np.arange(len(chosen.best)), chosen.best]
    return chances, np.log(chances / (1 - chances).clip(min=1e-9))


@dataclass(frozen=True, eq=False)
class Voters:
    entities: Ids  # the other rows with a stored value; at most some thousands
    keys: Ids  # for a link, the entities that they share with the row
    words: list[str]  # for a text, the words that they share


def voters(sheet: Sheet, name: str, feature: Feature, row: int) -> Voters:
    """The rows behind a vote. Of a row's many words or neighbours, the few rarest that others share are taken."""
    asks, votes = keys_of(sheet, feature)
    keys = asks.indices[asks.indptr[row] : asks.indptr[row + 1]].astype(np.int64)
    if feature.keys_are_voters:
        members = keys[:_MOST_READ]
    else:
        sizes = votes.indptr[keys + 1] - votes.indptr[keys]
        keys = keys[np.argsort(sizes, kind="stable")[np.count_nonzero(sizes < 2) :][:3]]
        spans = [votes.indices[votes.indptr[key] : votes.indptr[key + 1]][:_MOST_READ] for key in keys]
        members = np.unique(np.concatenate([keys[:0], *spans]))
    members = members[(members != row) & np.isfinite(sheet.read(name, members))]
    words = []
    if feature.kind == "same_words" and feature.attribute is not None:
        vocabulary = sheet.vocabulary(feature.attribute)
        text = sheet.columns[feature.attribute].levels[int(sheet.read(feature.attribute, np.array([row]))[0])]
        words = [word for word in words_of(text) if vocabulary[word] in keys]
    return Voters(members, keys if feature.kind == "same_link" else keys[:0], words)
