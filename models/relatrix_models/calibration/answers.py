"""The chance that a ranked answer is true."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from relatrix_models.calibration.features import (
    CANDIDATE_FEATURES,
    DEFINED,
    GROUPS,
    QUESTION_FEATURES,
    candidate_features,
    groups,
    hide_stored,
    question_features,
    scored,
)
from relatrix_models.calibration.logistic import Examples, Prior, fit_by_group
from relatrix_models.calibration.profile import Profile
from relatrix_models.calibration.reliability import reliability
from relatrix_models.graph import Floats, Graph, Ids, Mask, as_questions
from relatrix_models.ranker import Trial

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
_LEAST_ANSWERLESS = 600
_FOLDS = 2


@dataclass(frozen=True, eq=False)
class Ranked:
    """The top unknown answers to some questions."""

    examples: Examples  # the cell is the link
    groups: Ids
    anchors: Ids
    held_out: Mask  # whether the question has a held-out answer


def fit_answers(
    graph: Graph, trials: Sequence[tuple[Trial, Profile]], rng: np.random.Generator
) -> tuple[Floats, Floats, dict[str, Any]]:
    """Weights (groups, features), a bias for each link, and the reliability table on held-out questions."""
    parts = [_rank(graph, trial, profile, _LEAST_ANSWERLESS // len(trials), rng) for trial, profile in trials]
    if not parts:
        table = reliability(np.empty(0, dtype=np.float32), np.empty(0, dtype=bool))
        return np.tile(PRIOR.weights, (len(GROUPS), 1)), np.zeros(2 * graph.relations, dtype=np.float32), table
    ranked = _join(parts)
    weights, biases, chances = fit_by_group(
        ranked.examples, ranked.groups, ranked.anchors % _FOLDS, PRIOR, 2 * graph.relations
    )
    counted = ranked.held_out & (ranked.groups != DEFINED)
    return weights, biases, reliability(chances[counted], ranked.examples.labels[counted])


def _rank(graph: Graph, trial: Trial, profile: Profile, least: int, rng: np.random.Generator) -> Ranked:
    seen = trial.ranker.graph
    anchors, links, _ = as_questions(trial.held_out)
    keys = np.unique(anchors << 32 | links)
    others = _answerless(graph, seen, rng.choice(links, max(int(_ANSWERLESS_SHARE * len(keys)), least)), rng)
    held_out = np.arange(len(keys) + len(others)) < len(keys)
    keys = np.concatenate([keys, others])
    anchors, links = keys >> 32, keys & 0xFFFFFFFF

    stored = seen.answers.count(anchors, links)
    openness = np.where(stored > 0, profile.more(links, stored), profile.kind(anchors, links))
    # Nothing is stored of a defined link, so there the graph cannot suggest anything.
    weights = np.where(held_out | (profile.questions[links] == 0), 1, (1 - openness) ** _DOUBT).astype(np.float32)
    about = question_features(profile, anchors, links, stored)
    link_groups = groups(seen, profile)

    parts = []
    for part, scores in scored(trial.ranker, anchors, links):
        hidden, field = hide_stored(seen, anchors[part], links[part], scores)
        shown = min(SHOWN, scores.shape[1])
        top = np.argpartition(hidden, -shown, axis=1)[:, -shown:]
        top_scores = np.take_along_axis(scores, top, axis=1)
        unknown = np.take_along_axis(hidden, top, axis=1) == top_scores
        true = np.zeros(scores.shape, dtype=bool)
        true[graph.answers.to_each(anchors[part], links[part])] = True
        asked = part[np.nonzero(unknown)[0]]
        features = np.stack(candidate_features(profile, links[part], field, top_scores), axis=2)[unknown]
        labels = np.take_along_axis(true, top, axis=1)[unknown]
        examples = Examples(np.hstack([features, about[asked]]), links[asked], labels, weights[asked])
        parts.append(Ranked(examples, link_groups[links[asked]], anchors[asked], held_out[asked]))
    return _join(parts)


def _answerless(graph: Graph, seen: Graph, links: Ids, rng: np.random.Generator) -> Ids:
    """Keys of questions with no answer left to find: of any anchor, and of anchors that have the link."""
    anchors = rng.integers(np.where(graph.anchor_is_relation(links), graph.relations, graph.entities))
    order = np.argsort(graph.facts[:, 1], kind="stable")
    counts = np.bincount(graph.facts[:, 1], minlength=graph.relations)
    relations = links[::2] >> 1
    facts = graph.facts[order[counts.cumsum()[relations] - 1 - rng.integers(counts[relations])]]
    anchors[::2] = np.where(links[::2] & 1, facts[:, 2], facts[:, 0])
    complete = graph.answers.count(anchors, links) == seen.answers.count(anchors, links)
    return np.unique((anchors << 32 | links)[complete])


def _join(parts: Sequence[Ranked]) -> Ranked:
    return Ranked(
        Examples.join([part.examples for part in parts]),
        np.concatenate([part.groups for part in parts]),
        np.concatenate([part.anchors for part in parts]),
        np.concatenate([part.held_out for part in parts]),
    )
