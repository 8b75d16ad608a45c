"""Fitting the calibration of compound questions, on random ones to models that lack some of the graph's facts."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Mask
from relatrix_models.fitting.regression import Prior, fit_logistic
from relatrix_models.links.calibration.calibrated_ranker import CalibratedRanker, Calibration
from relatrix_models.links.candidate_scores import questions_within
from relatrix_models.links.compound.calibration import PRIOR_WEIGHTS, CompoundCalibration, answer_features
from relatrix_models.links.compound.evaluator import Evaluator
from relatrix_models.links.compound.link_predictor import LinkPredictor
from relatrix_models.links.compound.sampling import SHAPES, draw_question
from relatrix_models.links.compound.tree import Node
from relatrix_models.links.ranker import ValidationModel

_MOST_QUESTIONS = 130  # ten of each shape, which settles three weights
_HELD_OUT_PER_QUESTION = 4  # with fewer, questions would keep coming back to the same held-out facts
_SCORE_BUDGET = 2e7  # scores for one step of every question; a large graph gets fewer questions
_DRAWS_PER_QUESTION = 12
_MOST_TRUE_ANSWERS = 100  # nobody reads through more, to the predicted ones
_ANSWERLESS_EVERY = 5  # one question in so many need have nothing to find, as some that people ask have not
_TOP_ANSWERS = 10  # of each question, as a reply shows them
_PRIOR = Prior(PRIOR_WEIGHTS, l2_penalty=(8.0, 4.0, 1.0), lower_bound=(0.2, -np.inf, -np.inf))


def fit_compound_calibration(
    graph: Graph, models: Sequence[ValidationModel], calibration: Calibration, rng: np.random.Generator
) -> CompoundCalibration:
    """``graph`` has every true fact, and ``calibration`` is that of single steps. There is at least one model."""
    held_out_count = sum(len(one.held_out) for one in models)
    affordable = questions_within(models[0].ranker, _SCORE_BUDGET)
    count = min(_MOST_QUESTIONS, held_out_count // _HELD_OUT_PER_QUESTION, affordable)
    evaluators = [
        Evaluator(one.ranker.graph.neighbours, graph.entities, LinkPredictor(CalibratedRanker(one.ranker, calibration)))
        for one in models
    ]
    examples = [_label_top_answers(*drawn) for drawn in _draw_questions(graph, evaluators, count, rng)]
    if not examples:
        return CompoundCalibration()
    features, labels = (np.concatenate(column) for column in zip(*examples, strict=True))
    return CompoundCalibration(fit_logistic(features, labels, _PRIOR).astype(np.float32))


def _draw_questions(
    graph: Graph, evaluators: Sequence[Evaluator], count: int, rng: np.random.Generator
) -> Iterator[tuple[Node, Evaluator, Mask]]:
    """Questions of each shape in turn, each with an evaluator to ask, and its true answers by entity."""
    truth = Evaluator(graph.neighbours, graph.entities)
    shapes = [shape for name, shape in SHAPES.items() if name != "1p"]
    linked = np.flatnonzero(graph.degrees)
    for number, (shape, evaluator) in enumerate(islice(zip(cycle(shapes), cycle(evaluators)), count)):
        by_stored_facts = Evaluator(evaluator.stored, graph.entities)
        for answer in rng.choice(linked, _DRAWS_PER_QUESTION).tolist():
            question = draw_question(shape, answer, graph.neighbours, rng)
            if question is None:
                continue
            is_true = truth.evaluate(question).known
            if is_true.sum() > _MOST_TRUE_ANSWERS:
                continue
            if number % _ANSWERLESS_EVERY == 0 or (is_true & ~by_stored_facts.evaluate(question).known).any():
                yield question, evaluator, is_true
                break


def _label_top_answers(question: Node, evaluator: Evaluator, is_true: Mask) -> tuple[Floats, Mask]:
    """The features of the likeliest answers that are not known, and whether each is true."""
    answers = evaluator.evaluate(question)
    predicted = np.flatnonzero(~answers.known & (answers.probabilities > 0))
    probabilities = answers.probabilities[predicted]
    top = np.argsort(-probabilities, kind="stable")[:_TOP_ANSWERS]
    return answer_features(probabilities)[top], is_true[predicted[top]]
