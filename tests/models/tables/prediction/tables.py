"""Small tables as graphs, and predictions as plain values."""

import numpy as np

from relatrix_models.data.attributes import AttributeColumn, Attributes
from relatrix_models.data.graph import Graph, no_triples
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.storage import from_tensors, to_tensors
from relatrix_models.tables.prediction import Cells, FeatureStore, StoredRows, fit_graph_predictors


def table(columns, facts=None, types=None, kinds=None):
    """A column is numbers with NaN for blanks, or strings with "" for blanks."""
    built = []
    for name, values in sorted(columns.items()):
        values = np.asarray(values)
        if values.dtype.kind == "U":
            rows = np.flatnonzero(values != "")
            levels, codes = np.unique(values[rows], return_inverse=True)
            built.append(
                AttributeColumn(name, (kinds or {}).get(name, "category"), rows, codes * 1.0, tuple(levels.tolist()))
            )
        else:
            rows = np.flatnonzero(np.isfinite(values))
            built.append(AttributeColumn(name, (kinds or {}).get(name, "number"), rows, values[rows] * 1.0))
    size = max(map(len, columns.values())) if types is None else len(types)
    facts = no_triples() if facts is None else facts
    relations = int(facts[:, 1].max(initial=-1)) + 1
    names, codes = np.unique(["row"] * size if types is None else types, return_inverse=True)
    attributes = Attributes(tuple(built), tuple(names.tolist()), codes)
    return Graph(size, relations, facts, np.zeros((relations, 2), dtype=bool), attributes=attributes)


def hidden(values, rows):
    values = np.array(values) if np.asarray(values).dtype.kind == "U" else np.array(values, dtype=float)
    values[rows] = "" if values.dtype.kind == "U" else np.nan
    return values


class Trained:
    """Read back from its tensors, as a served model is."""

    def __init__(self, graph, targets=(), seed=0, embedding=None, max_seconds=None):
        control = Control(deadline=Deadline.after(max_seconds))
        self.cells = from_tensors(Cells, to_tensors(fit_graph_predictors(graph, embedding, targets, seed, control)))
        self.store = self.store_of(graph)
        self.report = self.cells.report
        self.quality = self.report["attributes"]

    def store_of(self, graph):
        numbering = np.arange(graph.entities), np.arange(graph.relations)
        return FeatureStore(graph.ordinary, graph.attributes, *numbering, self.cells.embeddings)

    def predict(self, name, rows, graph=None):
        store = self.store_of(graph) if graph else self.store
        return self.cells.predictors[name].predict(StoredRows(store, np.asarray(rows)))

    def values(self, name, rows, graph=None):
        return np.array(self.predict(name, rows, graph).values)
