"""Compound questions: trees of projections, conjunctions, disjunctions and negations. See docs/questions.md.

Start at ``evaluator``. ``training`` fits its calibration, and is not needed for answering.
"""

from relatrix_models.links.compound.calibration import CompoundCalibration
from relatrix_models.links.compound.evaluator import AnswerSet, Evaluator
from relatrix_models.links.compound.link_predictor import LinkPredictor, PredictedAnswers
from relatrix_models.links.compound.tracing import Step, trace_answer
from relatrix_models.links.compound.tree import (
    Anchor,
    Conjunction,
    Disjunction,
    FuzzySet,
    Negation,
    Node,
    Projection,
    Selection,
    walk_tree,
)

__all__ = [
    "Anchor",
    "AnswerSet",
    "CompoundCalibration",
    "Conjunction",
    "Disjunction",
    "Evaluator",
    "FuzzySet",
    "LinkPredictor",
    "Negation",
    "Node",
    "PredictedAnswers",
    "Projection",
    "Selection",
    "Step",
    "trace_answer",
    "walk_tree",
]
