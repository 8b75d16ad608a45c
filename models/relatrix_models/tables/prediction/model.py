"""A graph's predictors, and how they are stored: their arrays as tensors, and all else as one JSON text."""

import json
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from relatrix_models.fitting.storage import Tensors
from relatrix_models.tables.prediction.categories import CategoryHead
from relatrix_models.tables.prediction.features import MATRIX_WIDTH, Feature
from relatrix_models.tables.prediction.folds import Fold
from relatrix_models.tables.prediction.forest import Forest
from relatrix_models.tables.prediction.inputs import Layout
from relatrix_models.tables.prediction.kernel import Encoding, Kernel
from relatrix_models.tables.prediction.numbers import Grid, NumberHead
from relatrix_models.tables.prediction.predictor import Ensemble, Predictor
from relatrix_models.tables.prediction.scale import Scale
from relatrix_models.tables.prediction.sheet import Values
from relatrix_models.tables.prediction.target import Target
from relatrix_models.tables.prediction.trees import Trees

# These names and their classes' fields are the file's format. A file can make nothing else.
_STORED: dict[str, type] = {
    "predictor": Predictor,
    "ensemble": Ensemble,
    "layout": Layout,
    "target": Target,
    "feature": Feature,
    "scale": Scale,
    "fold": Fold,
    "trees": Trees,
    "forest": Forest,
    "kernel": Kernel,
    "encoding": Encoding,
    "category_head": CategoryHead,
    "number_head": NumberHead,
    "grid": Grid,
}
_PARSED_PER_BYTE = 5  # a leaf is about 20 bytes deflated, and 100 in LightGBM's arrays
_NAMES = {kind: name for name, kind in _STORED.items()}


@dataclass(frozen=True, eq=False)
class Cells:
    """The default predicts nothing."""

    predictors: dict[str, Predictor] = field(default_factory=dict)
    matrices: Values = field(default_factory=lambda: np.empty((0, MATRIX_WIDTH), dtype=np.float32))
    report: dict[str, Any] = field(default_factory=lambda: {"attributes": {}, "warnings": []})

    @property
    def parsed_bytes(self) -> int:
        """About what the trees take, beside their text, once they have all been used."""
        folds = [fold for predictor in self.predictors.values() for fold in predictor.ensemble.folds]
        every = [trees for fold in folds for trees in fold.trees] + [fold.forest.trees for fold in folds if fold.forest]
        return _PARSED_PER_BYTE * sum(len(trees.text) for trees in every)

    def to_tensors(self) -> Tensors:
        if not self.predictors:
            return {}
        tensors: Tensors = {"matrices": self.matrices}
        outline = json.dumps({"predictors": _packed(tuple(self.predictors.values()), tensors), "report": self.report})
        return tensors | {"outline": np.frombuffer(outline.encode(), dtype=np.uint8)}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Cells":
        if not tensors:
            return cls()
        outline = json.loads(tensors["outline"].tobytes())
        predictors = {predictor.target.name: predictor for predictor in _unpacked(outline["predictors"], tensors)}
        return cls(predictors, tensors["matrices"], outline["report"])


def _packed(value: Any, tensors: Tensors) -> Any:
    if isinstance(value, np.ndarray):
        tensors[name := str(len(tensors))] = np.ascontiguousarray(value)
        return {"tensor": name}
    if is_dataclass(value):
        return {_NAMES[type(value)]: {one.name: _packed(getattr(value, one.name), tensors) for one in fields(value)}}
    return [_packed(item, tensors) for item in value] if isinstance(value, tuple) else value


def _unpacked(value: Any, tensors: Tensors) -> Any:
    if isinstance(value, dict):
        [(name, content)] = value.items()
        if name == "tensor":
            return tensors[content]
        return _STORED[name](**{key: _unpacked(item, tensors) for key, item in content.items()})
    return tuple(_unpacked(item, tensors) for item in value) if isinstance(value, list) else value
