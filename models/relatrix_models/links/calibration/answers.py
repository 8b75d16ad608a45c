"""Fitting the probability that a ranked answer is true, on the top answers to held-out questions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from relatrix_models.data.direction import direction_of, relation_of
from relatrix_models.data.graph import Graph, Ids, Mask, as_questions, no_ids, pack, unpack
from relatrix_models.fitting.calibration import measure_reliability
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.calibration.features import (
    ANSWER_FEATURES,
    DEFINED,
    candidate_features,
    question_features,
    question_regimes,
)
from relatrix_models.links.calibration.logistic import Examples, LogisticModel, WeightPrior, fit_by_regime
from relatrix_models.links.candidate_scores import mask_stored, score_in_batches
from relatrix_models.links.ranker import ValidationModel

# With no held-out fact to learn from: a clear winner of an open question is likely, and little else is.
_PRIOR_MEANS = {
    "log_share": 0.2,
    "log_share_of_expected": 0.9,
    "gap_to_stored": 0.3,
    "dominance": 0.2,
    "constant": 0.3,
    "propensity_if_unanswered": 1.0,
    "another_answer": 0.8,
    "closed": 2.5,
}
ANSWER_PRIOR = WeightPrior(
    means=np.array([_PRIOR_MEANS.get(name, 0) for name in ANSWER_FEATURES], dtype=np.float32),
    is_monotone=np.array([name not in ("constant", "unanswered", "stored_count") for name in ANSWER_FEATURES]),
    constant=ANSWER_FEATURES.index("constant"),
    l2_penalty=0.5,
)

_TOP_ANSWERS = 10  # of each question, as a reply shows them
_ANSWERLESS_PER_HELD_OUT = 0.5  # questions
# A question with no held-out answer may still have one in the world. It counts as answerless only as far as the graph
# suggests that it is complete: by (1 − its probability of another answer) to this power.
_COMPLETENESS_POWER = 4
_FOLD_COUNT = 2
_NO_FOLD = -1


@dataclass(frozen=True, eq=False)
class _AnswerExamples(Examples):
    fold_ids: Ids  # for measuring reliability; _NO_FOLD for an answer to an answerless question


def fit_answer_model(
    graph: Graph, models: Sequence[ValidationModel], least_answerless: int, rng: np.random.Generator
) -> tuple[LogisticModel, dict[str, Any]]:
    """The model, with a bias for each link, and its reliability table on questions that it was not fitted on.

    ``graph`` has every true fact. At least about ``least_answerless`` questions with no answer join the held-out ones.
    """
    least_each = least_answerless // max(len(models), 1)
    rngs = rng.spawn(len(models))

    def examples_of(position: int) -> list[_AnswerExamples]:
        return list(_label_top_answers(graph, models[position], least_each, rngs[position]))

    parts = [part for own_parts in in_parallel(examples_of, range(len(models))) for part in own_parts]
    examples = _AnswerExamples.join(parts or [_no_examples()])

    probabilities = np.zeros(len(examples.labels), dtype=np.float32)
    for fold_id in range(_FOLD_COUNT):
        in_fold = examples.fold_ids == fold_id
        model = fit_by_regime(examples[~in_fold], ANSWER_PRIOR, graph.links)
        unseen = examples[in_fold]
        probabilities[in_fold] = expit(model.log_odds(unseen.features, unseen.bias_ids, unseen.regimes))
    is_measured = (examples.fold_ids != _NO_FOLD) & (examples.regimes != DEFINED)
    reliability = measure_reliability(probabilities[is_measured], examples.labels[is_measured])
    return fit_by_regime(examples, ANSWER_PRIOR, graph.links), reliability


def _no_examples() -> _AnswerExamples:
    features = np.empty((0, len(ANSWER_FEATURES)), dtype=np.float32)
    return _AnswerExamples(features, no_ids(), no_ids(), np.empty(0, dtype=bool), features[:, 0], no_ids())


def _label_top_answers(
    graph: Graph, model: ValidationModel, least_answerless: int, rng: np.random.Generator
) -> Iterator[_AnswerExamples]:
    """The best unknown answers to the model's held-out questions and to some answerless ones, a batch at a time."""
    context = model.ranker.context
    statistics = context.statistics
    anchors, links, is_held_out = _choose_questions(graph, model, least_answerless, rng)
    stored_count = context.graph.answers.count(anchors, links)
    completeness = (1 - statistics.openness(anchors, links, stored_count)) ** _COMPLETENESS_POWER
    # Nothing is stored of a defined link, so there the graph cannot suggest anything.
    counts_in_full = is_held_out | (statistics.answer_counts.questions[links] == 0)
    sample_weights = np.where(counts_in_full, 1, completeness).astype(np.float32)
    of_questions = question_features(statistics, anchors, links, stored_count)

    for batch, scores in score_in_batches(model.ranker, anchors, links):
        unknown_scores, competition = mask_stored(context.graph, anchors[batch], links[batch], scores)
        top_count = min(_TOP_ANSWERS, scores.shape[1])
        top = np.argpartition(unknown_scores, -top_count, axis=1)[:, -top_count:]
        rows, positions = np.nonzero(np.take_along_axis(unknown_scores == scores, top, axis=1))
        columns = top[rows, positions]
        is_true = np.zeros(scores.shape, dtype=bool)
        is_true[graph.answers.to_each(anchors[batch], links[batch])] = True

        questions = batch[rows]
        of_candidates = candidate_features(statistics, links[questions], competition.take(rows), scores[rows, columns])
        yield _AnswerExamples(
            features=np.column_stack([*of_candidates, of_questions[questions]]),
            bias_ids=links[questions],
            regimes=question_regimes(context, anchors[questions], links[questions]),
            labels=is_true[rows, columns],
            sample_weights=sample_weights[questions],
            fold_ids=np.where(is_held_out[questions], anchors[questions] % _FOLD_COUNT, _NO_FOLD),
        )


def _choose_questions(
    graph: Graph, model: ValidationModel, least_answerless: int, rng: np.random.Generator
) -> tuple[Ids, Ids, Mask]:
    """Anchors, links, and whether each question has a held-out answer. The others have no answer left to find."""
    anchors, links, _ = as_questions(model.held_out)
    held_out_keys = np.unique(pack(anchors, links))
    drawn_links = rng.choice(links, max(int(_ANSWERLESS_PER_HELD_OUT * len(held_out_keys)), least_answerless))
    drawn_anchors = _draw_anchors(graph, drawn_links, rng)
    true_counts = graph.answers.count(drawn_anchors, drawn_links)
    is_answerless = true_counts == model.ranker.graph.answers.count(drawn_anchors, drawn_links)
    keys = np.concatenate([held_out_keys, np.unique(pack(drawn_anchors, drawn_links)[is_answerless])])
    return *unpack(keys), np.arange(len(keys)) < len(held_out_keys)


def _draw_anchors(graph: Graph, links: Ids, rng: np.random.Generator) -> Ids:
    """An anchor for each link. Every other one is that of a random fact of the link, and the rest are any name."""
    anchors = rng.integers(np.where(graph.anchor_is_relation(links), graph.relations, graph.entities))
    rows_by_relation = np.argsort(graph.facts[:, 1], kind="stable")
    fact_counts = np.bincount(graph.facts[:, 1], minlength=graph.relations)
    relations = relation_of(links[::2])
    last_rows = fact_counts.cumsum()[relations] - 1
    facts = graph.facts[rows_by_relation[last_rows - rng.integers(fact_counts[relations])]]
    anchors[::2] = np.where(direction_of(links[::2]), facts[:, 2], facts[:, 0])
    return anchors
