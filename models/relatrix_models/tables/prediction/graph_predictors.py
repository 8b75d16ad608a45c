"""Predicting every number, date and category of a graph."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Graph
from relatrix_models.fitting.control import Control
from relatrix_models.tables.constraints.placeholders import drop_placeholders
from relatrix_models.tables.prediction.column_predictor import ColumnPredictor
from relatrix_models.tables.prediction.column_training import ColumnTask, describe_cut
from relatrix_models.tables.prediction.feature_proposal import propose_features
from relatrix_models.tables.prediction.feature_store import LABEL, FeatureStore
from relatrix_models.tables.prediction.features import EMBEDDING_WIDTH
from relatrix_models.tables.prediction.query_rows import StoredRows
from relatrix_models.tables.prediction.scheduling import train_columns

if TYPE_CHECKING:
    from relatrix_models.embedding.mre import Embedding
    from relatrix_models.text.corpus import Corpus

_PARSED_BYTES_PER_BYTE = 5  # a leaf is about 20 bytes deflated, and 100 in LightGBM's arrays
_PCA_SAMPLE = 2000  # entities; plenty for a few components
_NAMES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Cells:
    """The predictors of a graph's cells, by attribute. The default predicts nothing."""

    predictors: dict[str, ColumnPredictor] = field(default_factory=dict)
    # Each entity's matrix by its first principal components. A copy, so that extending the model cannot move it.
    embeddings: NDArray[np.float32] | None = None
    # JSON values: "attributes" has each one's quality, and "warnings" is a list.
    report: dict[str, Any] = field(default_factory=lambda: {"attributes": {}, "warnings": []})
    # False for those of an older model file. They read placeholders as numbers, and no constraint overrules them.
    obeys_constraints: bool = False

    @property
    def reads_labels(self) -> bool:
        """Whether some predictor needs the entities' labels in its feature store."""
        feature_sets = [predictor.ensemble.feature_set for predictor in self.predictors.values()]
        return any(feature.attribute == LABEL for feature_set in feature_sets for feature in feature_set.features)

    @property
    def parsed_bytes(self) -> int:
        """About what the trees take, beside their text, once they have all been used."""
        folds = [fold for predictor in self.predictors.values() for fold in predictor.ensemble.folds]
        boosted = [trees for fold in folds for trees in fold.boosted]
        forests = [fold.forest.trees for fold in folds if fold.forest]
        return _PARSED_BYTES_PER_BYTE * sum(len(trees.text) for trees in boosted + forests)


def fit_graph_predictors(
    graph: Graph,
    embedding: "Embedding | None",
    targets: Collection[str],
    seed: int,
    control: Control,
    corpus: "Corpus | None" = None,
    labels: Sequence[str | None] = (),
) -> Cells:
    """A predictor for each attribute that is not a text. ``labels`` has one for each entity, or none.

    ``targets`` are learned first, then the attributes with blanks, and then the rest.
    """
    names = [column.name for column in graph.attributes.columns if column.kind != "text" and len(column.entities)]
    if not names:
        return Cells()
    embeddings = None if embedding is None else _reduce_embedding(graph, embedding)
    numbering = (np.arange(graph.entities), np.arange(graph.relations))
    attributes, placeholders = drop_placeholders(graph.attributes)
    store = FeatureStore(graph.ordinary, attributes, *numbering, embeddings, corpus, labels)
    tasks = []
    for name in names:
        stored = StoredRows(store, store.columns[name].entities)
        blank = StoredRows(store, np.flatnonzero(store.is_blank(name)))
        tasks.append(ColumnTask(name, name, propose_features(store, name), stored, blank))

    wanted = [task for task in tasks if task.name in targets]
    with_blanks = [task for task in tasks if task.name not in targets and len(task.blank)]
    complete = [task for task in tasks if task.name not in targets and not len(task.blank)]
    predictors = train_columns([wanted, with_blanks, complete], seed, control)

    figures = {task.name: _report_quality(task, predictors[task.name]) for task in tasks}
    warnings = _warn(predictors, control) + [{"code": "placeholder", "detail": one.warning} for one in placeholders]
    return Cells(predictors, embeddings, {"attributes": figures, "warnings": warnings}, obeys_constraints=True)


def _reduce_embedding(graph: Graph, embedding: "Embedding") -> NDArray[np.float32] | None:
    """(entities, components), with NaN for an entity that has no link. None if none has."""
    linked = np.unique(graph.ordinary[:, [0, 2]])
    if not len(linked):
        return None
    vectors = embedding.entities.reshape(len(embedding.entities), -1)
    sample = vectors[linked[:: len(linked) // _PCA_SAMPLE + 1]]
    mean = sample.mean(axis=0)
    axes = np.linalg.svd(sample - mean, full_matrices=False).Vh[:EMBEDDING_WIDTH].T
    reduced = np.full((graph.entities, EMBEDDING_WIDTH), np.nan, dtype=np.float32)
    reduced[linked, : axes.shape[1]] = (vectors @ axes)[linked] - mean @ axes
    return reduced


def _report_quality(task: ColumnTask, predictor: ColumnPredictor) -> dict[str, Any]:
    quality = predictor.quality
    counts = {"kind": predictor.target.kind, "stored": len(task.stored), "blank": len(task.blank)}
    if predictor.target.scale is None:
        figures = {"accuracy": quality.score, "baseline": quality.baseline}
    else:
        figures = {"mean_absolute_error": quality.score, "baseline": quality.baseline, "coverage": quality.coverage}
    return {**counts, **figures, "beats_baseline": quality.beats_baseline}


def _warn(predictors: dict[str, ColumnPredictor], control: Control) -> list[dict[str, str]]:
    cut_short = [name for name in predictors if describe_cut(name) in control.deadline.left_out]
    weak = [name for name in predictors if not predictors[name].quality.beats_baseline and name not in cut_short]
    warnings = []
    if weak:
        detail = (
            f"Nothing predicts {_list_names(weak)} better than the commonest value or the median, so expect no more "
            "than that there. More rows, or columns and links that bear on it, would help."
        )
        warnings.append({"code": "no_better_than_baseline", "detail": detail})
    if cut_short:
        detail = (
            f"Time ran out while learning {_list_names(cut_short)}. Raise max_seconds, or name what matters in targets."
        )
        warnings.append({"code": "cells_cut_short", "detail": detail})
    return warnings


def _list_names(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, sorted(names)[:_NAMES_SHOWN])) + more
