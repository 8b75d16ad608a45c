"""The numbers that a probability is made from. Their order is part of the stored format."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids, Triples, as_questions
from relatrix_models.embedding.mre import multiply
from relatrix_models.ranking.calibration.profile import Profile
from relatrix_models.ranking.ranker import Ranker

CANDIDATE_FEATURES = ("share", "share_of_expected", "share_beside_stored", "dominance", "score")
QUESTION_FEATURES = ("constant", "unanswered", "kind_if_unanswered", "kind_if_answered", "more", "closed", "stored")

# Scores come about differently in each group of links, so each group has its own weights.
LEARNED, DEFINED, HIGHER_ORDER = GROUPS = range(3)

_CELLS_AT_ONCE = 1 << 22
_MASKED = -1e30
_WIDEST_GAP = 30.0  # in nats; beyond it nothing changes, and exp stays finite
_LARGEST_SHARE = 0.99
_CLOSED_BELOW = 0.1  # a question with less chance than this of another answer counts as closed


@dataclass(frozen=True, eq=False)
class Field:
    """For each question, the competition that a candidate faces."""

    stored: Ids  # how many answers are stored
    best: Floats  # the best score that is not stored
    unknown: Floats  # log Σ exp(score) over the candidates that are not stored
    everyone: Floats  # the same over all candidates


def hide_stored(graph: Graph, anchors: Ids, links: Ids, scores: Floats) -> tuple[Floats, Field]:
    """A copy of (questions, candidates) with the stored answers sunk to the bottom, and the field."""
    rows, columns = graph.answers.to_each(anchors, links)
    hidden = scores.copy()
    hidden[rows, columns] = _MASKED
    best = hidden.max(axis=1, initial=_MASKED)
    top = scores.max(axis=1, initial=_MASKED)
    work = np.subtract(hidden, best[:, None])
    unknown = best + np.log(np.maximum(np.exp(work, out=work).sum(axis=1), 1))
    stored_mass = np.bincount(rows, np.exp(scores[rows, columns] - top[rows]), len(anchors))
    everyone = top + np.log(stored_mass + np.exp(unknown - top))
    return hidden, Field(np.bincount(rows, minlength=len(anchors)), best, unknown, everyone.astype(np.float32))


def field_of_one(stored: Ids, scores: Floats) -> tuple[float, float, float]:
    """``best``, ``unknown`` and ``everyone`` for one question's scores, in a quarter of the time of ``hide_stored``."""
    hidden = scores.copy()
    hidden[stored] = _MASKED
    best = hidden.item(hidden.argmax())
    hidden -= best
    unknown = best + math.log(np.add.reduce(np.exp(hidden, out=hidden)))
    return best, unknown, float(np.logaddexp.reduce(scores[stored], initial=unknown))


def relations_named(graph: Graph) -> Ids:
    """The relations that some higher-order fact has as its subject or object."""
    facts = graph.higher_order
    return np.unique(facts[:, ::2][graph.slots[facts[:, 1]]])


def groups(graph: Graph, profile: Profile) -> Ids:
    """Each link's group."""
    defined = np.isin(np.arange(graph.relations), relations_named(graph)).repeat(2) & (profile.questions == 0)
    ordinary = np.where(defined, DEFINED, LEARNED)
    return np.where(graph.slots.any(axis=1).repeat(2), HIGHER_ORDER, ordinary)


def candidate_features(profile: Profile, links: Ids, field: Field, scores: Floats) -> list[Floats]:
    """Each is (questions, candidates) and never falls as the score rises."""
    expected = np.log(np.maximum(profile.typical[links] - field.stored, 1), dtype=np.float32)
    level = field.everyone - np.log1p(field.stored, dtype=np.float32)
    return standing(scores, field.unknown[:, None], expected[:, None], level[:, None])


def standing(scores: Floats, unknown: Floats | float, expected: Floats | float, level: Floats | float) -> list[Floats]:
    """The candidate features. ``level`` is the score of a typical stored answer, and ``expected`` is a log count.

    Five missing children split the softmax five ways, so a fifth of it counts as a whole where five are expected.
    """
    share = np.minimum(np.maximum(scores - unknown, -_WIDEST_GAP), 0)
    return [
        share,
        np.minimum(share + expected, 0),
        np.minimum(np.maximum(scores - level, -_WIDEST_GAP), 0),
        -np.log1p(-_LARGEST_SHARE * np.exp(share)),
        scores,
    ]


def question_features(profile: Profile, links: Ids, stored: Ids, kinds: Floats) -> Floats:
    """(questions, features): whether the question is likely to have an answer that is not stored."""
    features = np.empty((len(QUESTION_FEATURES), len(links)), dtype=np.float32)
    unanswered = stored == 0
    kind = np.log(kinds)
    features[0] = 1
    features[1] = unanswered
    features[2] = kind * unanswered
    features[3] = kind - features[2]
    features[4] = np.log(profile.more(links, stored)) * ~unanswered
    features[5] = np.minimum(features[4] - math.log(_CLOSED_BELOW), 0)
    features[6] = np.log1p(stored)
    return features.T


def scored(ranker: Ranker, anchors: Ids, links: Ids) -> Iterator[tuple[Ids, Floats]]:
    """The positions of some questions and their scores, a few megabytes at a time."""
    graph = ranker.graph
    wants_relation = graph.answer_is_relation(links)
    for positions, candidates in (
        (np.flatnonzero(~wants_relation), graph.entities),
        (np.flatnonzero(wants_relation), graph.relations),
    ):
        step = max(_CELLS_AT_ONCE // max(candidates, 1), 32)
        for first in range(0, len(positions), step):
            part = positions[first : first + step]
            yield part, ranker.scores(anchors[part], links[part])


def statement_features(ranker: Ranker, profile: Profile, facts: Triples) -> Floats:
    """(facts, 2, features): each fact as a ranked answer, forwards and backwards, judged as if it were not stored."""
    anchors, links, answers = as_questions(facts)
    keys, question_of = np.unique(anchors << 32 | links, return_inverse=True)
    score, unknown, everyone = np.empty((3, len(links)), dtype=np.float32)
    stored = np.empty(len(links), dtype=np.int64)
    for part, scores in scored(ranker, keys >> 32, keys & 0xFFFFFFFF):
        hidden, field = hide_stored(ranker.graph, keys[part] >> 32, keys[part] & 0xFFFFFFFF, scores)
        asked = np.flatnonzero(np.isin(question_of, part))
        rows = part.searchsorted(question_of[asked])
        own = scores[rows, answers[asked]]
        is_stored = hidden[rows, answers[asked]] != own
        score[asked], everyone[asked], stored[asked] = own, field.everyone[rows], field.stored[rows] - is_stored
        unknown[asked] = np.where(is_stored, np.logaddexp(field.unknown[rows], own), field.unknown[rows])
    field = Field(stored, score, unknown, everyone)
    about = question_features(profile, links, stored, profile.kind(anchors, links))
    features = np.hstack([*candidate_features(profile, links, field, score[:, None]), about])
    return np.stack(np.split(features, 2), axis=1)


def matrix_scores(ranker: Ranker, facts: Triples) -> Floats:
    """(facts, 2): what the matrices alone make of each fact, forwards and backwards. Zero for a higher-order fact."""
    embedding, scores = ranker.embedding, np.zeros((len(facts), 2), dtype=np.float32)
    ordinary = np.flatnonzero(~ranker.graph.is_higher_order(facts))
    for part in np.array_split(ordinary, len(ordinary) * embedding.relations[0].size // _CELLS_AT_ONCE + 1):
        subjects, objects = embedding.entities[facts[part, 0]], embedding.entities[facts[part, 2]]
        sides = [(multiply(embedding.relations[facts[part, 1]], subjects), objects)]
        if embedding.reverses is not None:
            sides.append((multiply(embedding.reverses[facts[part, 1]], objects), subjects))
        terms = (-np.square(product - target) if embedding.distance else product * target for product, target in sides)
        scores[part] = embedding.scale * np.column_stack([each.sum(axis=(1, 2, 3)) for each in terms])
    return scores
