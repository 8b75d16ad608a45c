"""Reading the cells' predictors of a format 2 model file. Format 1 had none.

Format 2 has one JSON outline, in which an object is ``{kind: {field: value}}`` and an array is ``{"tensor": name}``.
"""

from typing import Any

from relatrix_models.fitting.storage import Tensors, json_from_tensor
from relatrix_models.tables.prediction import Cells, ColumnPredictor, Feature, Quality
from relatrix_models.tables.prediction.category_head import CategoryHead
from relatrix_models.tables.prediction.dense_encoding import DenseEncoding
from relatrix_models.tables.prediction.ensemble import Ensemble, FoldModels
from relatrix_models.tables.prediction.feature_set import FeatureSet
from relatrix_models.tables.prediction.forest import RandomForest
from relatrix_models.tables.prediction.kernel_ridge import KernelRidge
from relatrix_models.tables.prediction.number_head import NumberHead
from relatrix_models.tables.prediction.scaling import RobustScale
from relatrix_models.tables.prediction.student_t import StudentT
from relatrix_models.tables.prediction.target import Target
from relatrix_models.tables.prediction.trees import Trees
from relatrix_models.tables.prediction.value_grid import ValueGrid

_TOKEN_PATTERN = r"\w{2,}"  # format 2's tokeniser, which its predictors go on using

# For each kind: today's class, and the fields that have another name now.
_CLASSES: dict[str, tuple[type, dict[str, str]]] = {
    "predictor": (dict, {}),  # its quality is in the report
    "ensemble": (Ensemble, {"layout": "feature_set"}),
    "layout": (FeatureSet, {}),
    "target": (Target, {"outputs": "output_count", "first": "first_model_id", "dealt": "parts"}),
    "feature": (Feature, {}),
    "scale": (RobustScale, {}),
    "fold": (FoldModels, {"trees": "boosted"}),
    "trees": (Trees, {}),
    "forest": (RandomForest, {"leaves": "max_leaves"}),
    "kernel": (KernelRidge, {"weights": "input_weights"}),
    "encoding": (DenseEncoding, {}),
    "category_head": (CategoryHead, {"doubt": "label_noise"}),
    "number_head": (NumberHead, {"widths": "width_trees", "tail": "errors"}),
    "grid": (ValueGrid, {}),
}


def cells_from_format_2(tensors: Tensors) -> Cells:
    """From the file's tensors under ``cells.``, without that prefix. They predict as they did."""
    if not tensors:
        return Cells()
    outline = json_from_tensor(tensors["outline"])
    predictors = {}
    for parts in _convert(outline["predictors"], tensors):
        name = parts["ensemble"].feature_set.target.name
        figures = outline["report"]["attributes"][name]
        score = figures.get("accuracy", figures.get("mean_absolute_error"))
        quality = Quality(score, figures["baseline"], figures.get("coverage"), figures["beats_baseline"])
        predictors[name] = ColumnPredictor(parts["ensemble"], parts["head"], quality)
    embeddings = tensors["matrices"] if len(tensors["matrices"]) else None
    return Cells(predictors, embeddings, outline["report"])


def _convert(outline: Any, tensors: Tensors) -> Any:
    if isinstance(outline, list):
        return tuple(_convert(item, tensors) for item in outline)
    if not isinstance(outline, dict):
        return outline
    [(kind, content)] = outline.items()
    if kind == "tensor":
        return tensors[content]
    todays_class, renamed = _CLASSES[kind]
    fields = {renamed.get(name, name): _convert(value, tensors) for name, value in content.items()}
    if kind == "number_head":
        fields["errors"] = StudentT(*fields["errors"])
    if kind == "feature":
        fields["has_raw_count"] = True
    if kind == "feature" and fields["kind"] == "same_words":
        fields["token_pattern"] = _TOKEN_PATTERN
    return todays_class(**fields)
