"""A model's column predictors, and today's cells and links for them to read."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np
from rapidfuzz import process, utils

from relatrix.engine.loaded import Loaded
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.common import Refusal
from relatrix_models.tables.constraints import drop_placeholders
from relatrix_models.tables.prediction import ColumnPredictor, FeatureStore

_MIN_SIMILARITY = 55  # of a suggested name, out of 100
_stores: WeakKeyDictionary[Snapshot, WeakKeyDictionary[Loaded, FeatureStore]] = WeakKeyDictionary()


def feature_store(view: View) -> FeatureStore:
    """For a view that has a model. Its entities have the graph's ids, so it has those newer than the model too."""
    snapshot = view.snapshot
    loaded = view.loaded
    assert loaded is not None
    stores = _stores.setdefault(snapshot, WeakKeyDictionary())
    if loaded not in stores:
        ids = np.arange(len(snapshot.names))
        cells = loaded.model.cells
        attributes = snapshot.entities.dataset(ids)
        stores[loaded] = FeatureStore(
            facts=snapshot.facts,
            attributes=drop_placeholders(attributes)[0] if cells.obeys_constraints else attributes,
            model_ids=loaded.numbering.entities.positions(ids),
            relation_ids=loaded.numbering.relations.ids,
            embeddings=cells.embeddings,
            corpus=loaded.model.corpus,
            labels=list(map(snapshot.entities.label, ids.tolist())) if cells.reads_labels else (),
        )
    return stores[loaded]


def predictor_for(view: View, attribute: str) -> ColumnPredictor | None:
    """None unless the model learned the attribute as the kind that it is now, and some entity still has it."""
    column = view.snapshot.entities.columns.get(attribute)
    if view.loaded is None or column is None or not len(column.ids):
        return None
    predictor = view.loaded.model.cells.predictors.get(attribute)
    return predictor if predictor is not None and predictor.target.kind == column.kind else None


def why_not_learned(view: View, attribute: str) -> str:
    """For the user, when ``predictor_for`` gives None."""
    column = view.snapshot.entities.columns.get(attribute)
    if column is None or not len(column.ids):
        return f"No entity has a value of {attribute!r}. Store some, and train again."
    if column.kind == "text":
        return f"{attribute!r} is a text, and texts are not predicted. Declare it a category if it is one, and train."
    if view.loaded is None:
        return "This graph has no active model, so only stored values were used. Train it."
    return f"Model version {view.loaded.version} has not learned {attribute!r} as a {column.kind}. Train again."


def require_attribute(snapshot: Snapshot, name: str) -> None:
    """Refuse an attribute that the graph lacks, with near names."""
    if name in snapshot.entities.defined:
        return
    near = suggest(name, snapshot.entities.columns)
    if is_relation(snapshot, name):
        advice = "That is a relation, so ask for it with a query."
    elif near:
        advice = f"Did you mean {near[0]!r}?"
    else:
        advice = "Check its spelling, or give an entity that attribute."
    raise Refusal(404, "unknown_name", f"The graph has no attribute {name!r}. {advice}", suggestions=near)


def suggest(text: str, choices: Iterable[str]) -> list[str]:
    """A few of the choices that are spelled like the text, the nearest first."""
    found = process.extract(text, list(choices), processor=utils.default_process, score_cutoff=_MIN_SIMILARITY)
    return [choice for choice, _, _ in found]


def is_relation(snapshot: Snapshot, name: str) -> bool:
    return name in snapshot.ids and bool(snapshot.kinds.is_relation[snapshot.ids[name]])
