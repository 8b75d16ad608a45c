"""Small tables as graphs, and predictions as plain values."""

from types import SimpleNamespace
from unittest import mock

import numpy as np

from relatrix_models.data.attributes import AttributeColumn, Attributes
from relatrix_models.data.graph import Graph, no_triples
from relatrix_models.fitting.control import Control
from relatrix_models.tables.prediction import Cells, fit, fit_cells
from relatrix_models.tables.prediction.categories import Classes
from relatrix_models.tables.prediction.sheet import Sheet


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

    def __init__(self, graph, targets=(), seconds=1.0, seed=0, embedding=None, clock=lambda: 0):
        # With the clock stopped only the plan decides, however busy the machine is.
        with mock.patch.object(fit, "time", SimpleNamespace(monotonic=clock)):
            cells, self.report = fit_cells(graph, embedding, targets, seconds, seed, Control())
        self.cells = Cells.from_tensors(cells.to_tensors())
        self.sheet = Sheet.of(graph, self.cells.matrices, None)
        self.quality = self.report["attributes"]

    def predict(self, name, rows, graph=None):
        predictor = self.cells.predictors[name]
        sheet = Sheet.of(graph, self.cells.matrices, None) if graph else self.sheet
        return predictor.predict(predictor.ensemble.read(sheet, np.asarray(rows)))

    def values(self, name, rows, graph=None):
        predicted = self.predict(name, rows, graph)
        if isinstance(predicted, Classes):
            return np.array(self.cells.predictors[name].target.classes)[predicted.best]
        return predicted.values
