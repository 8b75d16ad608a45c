"""What every learner shares: regression, calibration, saving arrays, progress and the deadline."""

from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.regression import sigmoid
from relatrix_models.fitting.storage import (
    OUTLINE,
    Tensors,
    add_prefix,
    from_tensors,
    json_from_tensor,
    json_to_tensor,
    select_prefix,
    to_tensors,
)
from relatrix_models.fitting.threads import in_parallel

__all__ = [
    "OUTLINE",
    "Control",
    "Deadline",
    "Progress",
    "Tensors",
    "add_prefix",
    "from_tensors",
    "in_parallel",
    "json_from_tensor",
    "json_to_tensor",
    "select_prefix",
    "sigmoid",
    "to_tensors",
]
