"""How much each signal should count for each link, learned from held-out facts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from relatrix_models.data.graph import Answers, Floats, Ids, Mask, Triples, as_questions
from relatrix_models.ranking.evaluation import scored_in_parts
from relatrix_models.ranking.ranker import Ranker
from relatrix_models.rules import table
from relatrix_models.rules.blend import count_signals, mean_answers, path_signals
from relatrix_models.rules.evidence import Evidence
from relatrix_models.rules.neighbours import Neighbours

Doubles = NDArray[np.float64]

_SHORTLIST = 64
_SHORTLIST_PATH_WEIGHT = 0.7
_NEWTON_STEPS = 8
_HALVINGS = 6
_SETTLED = 0.01  # a gain in the log-likelihood
# The weights for all links are drawn gently towards neutral, and each link's own more firmly towards those.
_SHARED_PULL = 2.0
_LINK_PULL = 15.0
_FEWEST_QUESTIONS_A_LINK = 5
_LEAST_MATRICES_WEIGHT = 0.05


@dataclass(frozen=True, eq=False)
class Shortlists:
    """The leading candidates for the held-out questions whose answer is among them: only those can move the MRR."""

    facts: Ids  # the position of the held-out fact
    links: Ids
    answers: Ids  # the answer's place on the list
    signals: Floats  # (questions, places, SIGNALS)
    offered: Mask  # (questions, places); false for the question's other true answers

    def __getitem__(self, rows: Ids | Mask) -> "Shortlists":
        return Shortlists(*(column[rows] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: list["Shortlists"]) -> "Shortlists":
        return cls(*(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))


class Shortlister:
    def __init__(self, ranker: Ranker, known: Answers) -> None:
        self._embedding, self._known = ranker.embedding, known
        self._matrices = ranker.embedding.entities.reshape(ranker.graph.entities, -1)
        self._neighbours = Neighbours(ranker.graph)
        self._evidence = Evidence(self._neighbours, ranker.rules, np.ones(self._neighbours.links, dtype=bool))

    def __call__(self, held_out: Triples) -> Shortlists:
        anchors, links, answers = as_questions(held_out)
        parts = []
        for part, scores in scored_in_parts(self._embedding.scores, anchors, links, np.arange(len(links))):
            listed, offered, signals = self._leaders(scores, anchors[part], links[part], answers[part])
            right = listed == answers[part, None]
            lists = Shortlists(part % len(held_out), links[part], right.argmax(axis=1), signals, offered)
            parts.append(lists[right.any(axis=1)])
        return Shortlists.join(parts)

    def _leaders(self, scores: Floats, anchors: Ids, links: Ids, answers: Ids) -> tuple[Ids, Mask, Floats]:
        """The best candidates by a rough blend, whether each competes, and its signals. It overwrites ``scores``."""
        rows = np.arange(len(links))
        places, totals = self._evidence(anchors, links)
        evidence = np.zeros(scores.shape, dtype=np.float32)
        evidence.put(places, totals)
        scores.put(places, scores.take(places) + _SHORTLIST_PATH_WEIGHT * path_signals(totals)[0])
        own = scores[rows, answers]
        scores[self._known.to_each(anchors, links)] = -np.inf
        scores[rows, answers] = own
        length = min(_SHORTLIST, scores.shape[1])
        listed = np.stack([np.argpartition(row, -length)[-length:] for row in scores])
        rough = scores[rows[:, None], listed]
        offered = rough > -np.inf

        signals = self._counts(anchors, links, listed)
        faint, strong = path_signals(evidence[rows[:, None], listed])
        signals[..., table.FAINT_PATHS], signals[..., table.STRONG_PATHS] = faint, strong
        # Only differences within a list matter, and small numbers keep float32 accurate.
        plain = rough - rough.max(axis=1, keepdims=True) - _SHORTLIST_PATH_WEIGHT * faint
        signals[..., table.MATRICES] = np.where(offered, plain, 0)
        if self._embedding.reverses is not None and not self._embedding.distance:
            means = mean_answers(self._matrices, self._neighbours, anchors, links) * self._embedding.scale
            signals[..., table.LIKE_ANSWERS] = (self._matrices[listed] @ means[:, :, None])[..., 0]
        return listed, offered, signals

    def _counts(self, anchors: Ids, links: Ids, listed: Ids) -> Floats:
        """(questions, places, SIGNALS), with those filled in that only count stored facts."""
        neighbours, entities = self._neighbours, len(self._matrices)
        signals = np.zeros((*listed.shape, table.SIGNALS), dtype=np.float32)
        signals[..., table.ITSELF] = listed == anchors[:, None]
        rows, edges = neighbours.edges(anchors)
        against = (neighbours.edge_links[edges] ^ links[rows]) & 1
        joins = np.sort((rows * entities + neighbours.edge_ends[edges]) * 2 + against)
        pairs = (np.arange(len(anchors))[:, None] * entities + listed) * 2
        bounds = joins.searchsorted(pairs[..., None] + np.arange(3))
        signals[..., [table.LINKED_ALONG, table.LINKED_AGAINST]] = np.diff(bounds)
        taken = neighbours.fan_sizes[neighbours.fan(listed, links[:, None] ^ 1)]
        signals[..., table.TAKEN :] = count_signals(taken, neighbours.degrees[listed])
        return signals


def fit_blend(lists: Shortlists, links: int) -> Floats:
    """(links, SIGNALS). A link with few held-out questions stays near the weights that suit all links together."""
    blend = table.neutral_blend(links)
    blend[:] = shared = _likeliest(lists, blend[0].astype(np.float64), _SHARED_PULL)
    for link in np.flatnonzero(np.bincount(lists.links) >= _FEWEST_QUESTIONS_A_LINK):
        blend[link] = _likeliest(lists[lists.links == link], shared, _LINK_PULL)
    blend[:, table.MATRICES] = blend[:, table.MATRICES].clip(_LEAST_MATRICES_WEIGHT)
    # A stored answer is part of the mean that it is compared with, so a negative weight would sink it.
    blend[:, table.LIKE_ANSWERS] = blend[:, table.LIKE_ANSWERS].clip(0)
    return blend


def _likeliest(lists: Shortlists, centre: Doubles, pull: float) -> Doubles:
    """Softmax regression with a ridge towards ``centre``, by Newton's method."""
    signals, rows = lists.signals, np.arange(len(lists.links))
    flat = signals.reshape(-1, table.SIGNALS)

    def cost(weights: Doubles) -> tuple[float, Floats]:
        logits = (flat @ weights.astype(np.float32)).reshape(lists.offered.shape)
        logs = log_softmax(np.where(lists.offered, logits, -np.inf), axis=1)
        return float(pull / 2 * np.square(weights - centre).sum() - logs[rows, lists.answers].sum()), np.exp(logs)

    weights = centre
    best, chances = cost(weights)
    for _ in range(_NEWTON_STEPS):
        means = (chances[:, None] @ signals)[:, 0]
        slope = (means - signals[rows, lists.answers]).sum(axis=0) + pull * (weights - centre)
        curvature = (flat * chances.reshape(-1, 1)).T @ flat - means.T @ means + pull * np.eye(table.SIGNALS)
        step = np.linalg.lstsq(curvature, slope)[0]
        if step @ slope < _SETTLED:
            break
        for _ in range(_HALVINGS):
            value, tried = cost(weights - step)
            if value < best:
                weights, best, chances = weights - step, value, tried
                break
            step = step / 2
        else:
            break
    return weights
