"""The chance that a ranked answer is true."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from relatrix_models.data.graph import Graph, Ids, as_questions, pack, unpack
from relatrix_models.fitting.calibration import measure_reliability
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.calibration.features import (
    CANDIDATE_FEATURES,
    DEFINED,
    QUESTION_FEATURES,
    candidate_features,
    groups,
    question_features,
)
from relatrix_models.links.calibration.logistic import Examples, Linear, Prior, fit_linear
from relatrix_models.links.ranker import ValidationModel
from relatrix_models.links.standings import hide_stored, scored

FEATURES = CANDIDATE_FEATURES + QUESTION_FEATURES
SHOWN = 10

# With no trial to learn from: a clear winner of an open question is likely, and little else is.
_PRIOR_WEIGHTS = {
    "share": 0.2,
    "share_of_expected": 0.9,
    "share_beside_stored": 0.3,
    "dominance": 0.2,
    "constant": 0.3,
    "kind_if_unanswered": 1.0,
    "more": 0.8,
    "closed": 2.5,
}
PRIOR = Prior(
    weights=np.array([_PRIOR_WEIGHTS.get(name, 0) for name in FEATURES], dtype=np.float32),
    rising=np.array([name not in ("constant", "unanswered", "stored") for name in FEATURES]),
    constant=FEATURES.index("constant"),
    strength=0.5,
)

# A question with no held-out answer may still have one in the world. It counts as answerless only as far as the
# graph suggests that it is complete: by (1 − its chance of another answer) to this power.
_DOUBT = 4
_ANSWERLESS_SHARE = 0.5
_FOLDS, _NO_FOLD = 2, -1


def fit_answers(
    graph: Graph, trials: Sequence[ValidationModel], least_answerless: int, rng: np.random.Generator
) -> tuple[Linear, dict[str, Any]]:
    """The model, with a bias for each link, and its reliability on held-out questions that it was not fitted on."""
    none, links = np.empty(0, dtype=np.int64), 2 * graph.relations
    nothing = Examples(np.empty((0, len(FEATURES)), dtype=np.float32), none, none, none > 0, none.astype(np.float32))
    parts = [(nothing, none)]
    least, each = least_answerless // max(len(trials), 1), zip(trials, rng.spawn(len(trials)), strict=True)
    for found in in_parallel(lambda task: list(_top_answers(graph, task[0], least, task[1])), each):
        parts += found
    examples, folds = Examples.join([part for part, _ in parts]), np.concatenate([folds for _, folds in parts])
    chances = np.zeros(len(folds), dtype=np.float32)
    for fold in range(_FOLDS):
        linear, tried = fit_linear(examples[folds != fold], PRIOR, links), examples[folds == fold]
        chances[folds == fold] = expit(linear.log_odds(tried.features, tried.cells, tried.groups))
    counted = (folds != _NO_FOLD) & (examples.groups != DEFINED)
    return fit_linear(examples, PRIOR, links), measure_reliability(chances[counted], examples.labels[counted])


def _top_answers(
    graph: Graph, trial: ValidationModel, least: int, rng: np.random.Generator
) -> Iterator[tuple[Examples, Ids]]:
    """The best unknown answers to held-out and to answerless questions, and each one's fold in the table."""
    seen, profile = trial.ranker.graph, trial.ranker.known.profile
    anchors, links, _ = as_questions(trial.held_out)
    keys = np.unique(pack(anchors, links))
    others = _answerless(graph, seen, rng.choice(links, max(int(_ANSWERLESS_SHARE * len(keys)), least)), rng)
    held_out = np.arange(len(keys) + len(others)) < len(keys)
    keys = np.concatenate([keys, others])
    anchors, links = unpack(keys)

    stored = seen.answers.count(anchors, links)
    openness = profile.openness(anchors, links, stored)
    # Nothing is stored of a defined link, so there the graph cannot suggest anything.
    weights = np.where(held_out | (profile.questions[links] == 0), 1, (1 - openness) ** _DOUBT).astype(np.float32)
    about = question_features(profile, anchors, links, stored)

    for part, scores in scored(trial.ranker, anchors, links):
        hidden, rivals = hide_stored(seen, anchors[part], links[part], scores)
        shown = min(SHOWN, scores.shape[1])
        top = np.argpartition(hidden, -shown, axis=1)[:, -shown:]
        top_scores = np.take_along_axis(scores, top, axis=1)
        unknown = np.take_along_axis(hidden, top, axis=1) == top_scores
        true = np.zeros(scores.shape, dtype=bool)
        true[graph.answers.to_each(anchors[part], links[part])] = True
        rows = np.nonzero(unknown)[0]
        asked, standing = (
            part[rows],
            candidate_features(profile, links[part[rows]], rivals.at(rows), top_scores[unknown]),
        )
        labels = np.take_along_axis(true, top, axis=1)[unknown]
        features = np.column_stack([*standing, about[asked]])
        kinds = groups(trial.ranker.known, anchors[asked], links[asked])
        examples = Examples(features, links[asked], kinds, labels, weights[asked])
        yield examples, np.where(held_out[asked], anchors[asked] % _FOLDS, _NO_FOLD)


def _answerless(graph: Graph, seen: Graph, links: Ids, rng: np.random.Generator) -> Ids:
    """Keys of questions with no answer left to find: of any anchor, and of anchors that have the link."""
    anchors = rng.integers(np.where(graph.anchor_is_relation(links), graph.relations, graph.entities))
    order = np.argsort(graph.facts[:, 1], kind="stable")
    counts = np.bincount(graph.facts[:, 1], minlength=graph.relations)
    relations = links[::2] >> 1
    facts = graph.facts[order[counts.cumsum()[relations] - 1 - rng.integers(counts[relations])]]
    anchors[::2] = np.where(links[::2] & 1, facts[:, 2], facts[:, 0])
    complete = graph.answers.count(anchors, links) == seen.answers.count(anchors, links)
    return np.unique(pack(anchors, links)[complete])
