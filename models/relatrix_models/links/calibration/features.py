"""The numbers that a probability is made from. Their order is part of the stored format."""

import math

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Triples, as_questions, pack, unpack
from relatrix_models.data.profile import Profile
from relatrix_models.embedding.mre import flat, multiply, paired_closeness
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.standings import Rivals, standings

CANDIDATE_FEATURES = ("share", "share_of_expected", "share_beside_stored", "dominance", "score")
QUESTION_FEATURES = ("constant", "unanswered", "kind_if_unanswered", "kind_if_answered", "more", "closed", "stored")

# Scores come about differently in each group of questions, so each group has its own weights.
LEARNED, DEFINED, HIGHER_ORDER, COLD = GROUPS = range(4)

_VALUES_AT_ONCE = 1 << 22
_WIDEST_GAP = 30.0  # in nats; beyond it nothing changes, and exp stays finite
_LARGEST_SHARE = 0.99
_CLOSED_BELOW = 0.1  # a question with less chance than this of another answer counts as closed


def groups(known: ScoringContext, anchors: Ids, links: Ids) -> Ids:
    ordinary = np.where(known.profile.is_defined[links], DEFINED, np.where(known.is_cold(anchors), COLD, LEARNED))
    return np.where(known.graph.slots[links >> 1].any(axis=-1), HIGHER_ORDER, ordinary)


def statement_groups(known: ScoringContext, facts: Triples) -> Ids:
    """A statement is cold if either of its ends is."""
    return np.asarray(groups(known, facts[:, ::2], 2 * facts[:, 1:2]).max(axis=1))


def candidate_features(profile: Profile, links: Ids, rivals: Rivals, scores: Floats) -> list[Floats]:
    """Each has the shape of ``scores``, and never falls as the score rises.

    Five missing children split the softmax five ways, so a fifth of it counts as a whole where five are expected.
    """
    expected = np.log(np.maximum(profile.typical[links] - rivals.stored, 1), dtype=np.float32)
    level = rivals.everyone - np.log1p(rivals.stored, dtype=np.float32)  # the score of a typical stored answer
    share, beside = (np.minimum(np.maximum(scores - other, -_WIDEST_GAP), 0) for other in (rivals.unknown, level))
    return [share, np.minimum(share + expected, 0), beside, -np.log1p(-_LARGEST_SHARE * np.exp(share)), scores]


def question_features(profile: Profile, anchors: Ids, links: Ids, stored: Ids) -> Floats:
    """(questions, features): whether the question is likely to have an answer that is not stored."""
    unanswered, kind = stored == 0, np.log(profile.kind(anchors, links))
    more = np.log(profile.more(links, stored)) * ~unanswered
    closed = np.minimum(more - math.log(_CLOSED_BELOW), 0)
    columns = np.ones(len(links)), unanswered, kind * unanswered, kind * ~unanswered, more, closed, np.log1p(stored)
    return np.array(columns, dtype=np.float32).T


def statement_features(ranker: Ranker, facts: Triples) -> Floats:
    """(facts, 2, features): each fact as a ranked answer, forwards and backwards, judged as if it were not stored."""
    anchors, links, answers = as_questions(facts)
    keys, question_of = np.unique(pack(anchors, links), return_inverse=True)
    score, unknown, everyone = np.empty((3, len(links)), dtype=np.float32)
    stored, row_of = np.empty(len(links), dtype=np.int64), np.empty(len(keys), dtype=np.int64)
    for part, ids, scores, hidden, rivals, _ in standings(ranker, *unpack(keys), (question_of, answers)):
        asked, row_of[part] = np.flatnonzero(np.isin(question_of, part)), np.arange(len(part))
        rows, columns = row_of[question_of[asked]], ids.searchsorted(answers[asked])
        own = scores[rows, columns]
        is_stored = hidden[rows, columns] != own
        score[asked], everyone[asked], stored[asked] = own, rivals.everyone[rows], rivals.stored[rows] - is_stored
        unknown[asked] = np.where(is_stored, np.logaddexp(rivals.unknown[rows], own), rivals.unknown[rows])
    profile = ranker.known.profile
    standing = candidate_features(profile, links, Rivals(stored, score, unknown, everyone), score)
    return np.stack(np.split(np.column_stack([*standing, question_features(profile, anchors, links, stored)]), 2), 1)


def matrix_scores(known: ScoringContext, facts: Triples) -> Floats:
    """(facts, 2): what the matrices alone make of each fact, forwards and backwards. Zero for a higher-order fact."""
    embedding, scores = known.embedding, np.zeros((len(facts), 2), dtype=np.float32)
    ordinary = np.flatnonzero(~known.graph.is_higher_order(facts))
    for part in np.array_split(ordinary, len(ordinary) * embedding.relations[:1].size // _VALUES_AT_ONCE + 1):
        subjects, objects = embedding.entities[facts[part, 0]], embedding.entities[facts[part, 2]]
        sides = [(multiply(embedding.relations[facts[part, 1]], subjects), objects)]
        if embedding.reverses is not None:
            sides.append((multiply(embedding.reverses[facts[part, 1]], objects), subjects))
        each = [paired_closeness(flat(product), flat(target), embedding.distance) for product, target in sides]
        scores[part] = embedding.scale * np.column_stack(each)
    return scores
