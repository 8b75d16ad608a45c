"""Learning from held-out facts how much each signal counts: weights for each link and, given enough facts, trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax, softmax

from relatrix_models.data.graph import Doubles, Floats, Graph, Ids, as_questions
from relatrix_models.data.rows import Rows
from relatrix_models.data.splits import Fold
from relatrix_models.ranking.evaluation import Ranks, clearly_better
from relatrix_models.ranking.knowledge import Knowledge
from relatrix_models.ranking.ranker import SHORTLIST, Ranker, Reranker, Trial
from relatrix_models.ranking.signals import OF_CANDIDATES, OF_PAIRS, Questions
from relatrix_models.threads import in_parallel

PRIOR = {"matrices": 1.0, "faint_paths": 0.5, "classifier": 0.5, "openness": 0.3, "right_type": 1.0}
# A stored answer is part of the mean in like_answers, so a negative weight would sink it.
_LEAST = {"matrices": 0.05, "like_answers": 0.0, "right_type": 0.5}

_PARTS = 4  # each part of the held-out facts is judged by weights from the others
_LISTED, _SAMPLED = 56, 16  # leaders, and others drawn to stand for all the rest
_HOPELESS = 0.2  # the weight of a question whose answer is far down, since it can hardly move the MRR
_NEWTON_STEPS, _SETTLED = 8, 0.05
_SHARED_PULL, _LINK_PULL = 2.0, 15.0  # towards the prior for all links together, and each link's towards those
_FEWEST_QUESTIONS, _MANY_QUESTIONS, _FEWEST_FOR_TREES = 40, 300, 6000
_NEARLY_SOLVED = 0.8  # MRR
_TREES = {"num_leaves": 15, "learning_rate": 0.1, "min_sum_hessian_in_leaf": 5, "lambda_l2": 20, "max_bin": 63}
_MOST_TREES, _PATIENCE = 300, 25


@dataclass(frozen=True, eq=False)
class Shortlists(Rows):
    """Candidates for held-out questions. The question's other true answers have an offset of −∞."""

    links: Ids
    parts: Ids
    weights: Floats
    answers: Ids  # the answer's place on the list, or -1
    offsets: Floats  # (questions, places), added to the score
    columns: Floats  # (questions, places, columns)

    def ranks(self, scores: Floats) -> Ranks:
        """One for each question. A sampled rival counts for all those that it stands for."""
        ahead = scores > scores[np.arange(len(scores)), self.answers, None]
        return np.asarray(1 + (ahead * np.exp(self.offsets)).sum(axis=1), dtype=np.float64)


def fit_reranker(
    graph: Graph, folds: Sequence[Fold], trials: Sequence[Knowledge], go_on: Callable[[float], bool]
) -> tuple[Reranker, list[Trial]]:
    """The reranker, and trials whose own rerankers never saw their facts. Past ``go_on``'s no, it makes do."""
    unused = {"not_denied"}  # see ``Reranker.with_denials``
    unused |= {"shared_values", "right_type"} if not len(graph.descriptors) else set()
    unused |= {"classifier"} if not any(known.classifiers for known in trials) else set()
    names = tuple(name for name in (*OF_PAIRS, *OF_CANDIDATES) if name not in unused)

    def judged(rerankers: Sequence[Reranker]) -> list[Trial]:
        each = [
            (fold, known, part) for fold, known in zip(folds, trials, strict=False) for part in range(len(rerankers))
        ]
        return [
            Trial(Ranker(known, rerankers[part]), fold.held_out[fold.groups % _PARTS == part])
            for fold, known, part in each
        ]

    start = _linear(names, graph, np.array([PRIOR.get(name, 0) for name in names]))
    lists = _shortlists(graph, folds, trials, [start], lambda done: go_on(0.4 * done))
    if lists is None or len(lists.links) < _FEWEST_QUESTIONS:
        return Reranker(), judged([Reranker()] * _PARTS)
    first = lists
    *rerankers, whole = in_parallel(
        lambda part: _fit_linear(first[first.parts != part], start, graph), range(_PARTS + 1)
    )
    weights = np.stack([one.weights for one in rerankers])[lists.parts, lists.links]
    if not _helps(lists.ranks(lists.columns[..., 0]), lists.ranks(np.matvec(lists.columns, weights))):
        return Reranker(), judged([Reranker()] * _PARTS)
    if len(lists.links) >= _FEWEST_FOR_TREES and go_on(0.5):
        lists = _shortlists(graph, folds, trials, rerankers, lambda done: go_on(0.5 + 0.3 * done))
        if lists is not None and (trees := _fit_trees(lists[(lists.answers >= 0) & (lists.parts > 0)], go_on)):
            return replace(whole, trees=trees), judged([replace(rerankers[0], trees=trees)])
    return whole, judged(rerankers)


def _linear(names: tuple[str, ...], graph: Graph, weights: Doubles) -> Reranker:
    """A relation with no facts, known only by its definition, is left to its matrices."""
    has_facts = np.bincount(graph.ordinary[:, 1], minlength=graph.relations).repeat(2) > 0
    weights = np.maximum(weights, [_LEAST.get(name, -np.inf) for name in names])
    return Reranker(names, np.where(has_facts[:, None], weights, np.array(names) == "matrices").astype(np.float32))


def _helps(before: Ranks, after: Ranks) -> bool:
    """The signals nearly always help, so with many questions the doubt goes their way, if there is room to gain."""
    solved = np.mean(1 / before) >= _NEARLY_SOLVED
    return clearly_better(after, before, errors=2 if solved else -1 if len(before) >= _MANY_QUESTIONS else 1)


def _shortlists(
    graph: Graph,
    folds: Sequence[Fold],
    trials: Sequence[Knowledge],
    by: Sequence[Reranker],
    go_on: Callable[[float], bool],
) -> Shortlists | None:
    """With one reranker, lists of signals for the weights. With one for each part, lists for the trees."""
    tasks = []
    for fold, known in zip(folds, trials, strict=False):
        questions, groups = as_questions(fold.held_out), np.tile(fold.groups, 2)
        weights = (np.bincount(fold.groups)[groups] ** -0.5).astype(np.float32)  # a group's facts say much the same
        for number, reranker in enumerate(by):
            ranker, own = Ranker(known, reranker), np.flatnonzero(groups % len(by) == number)
            for part in ranker.parts(questions[1][own]):
                tasks.append((ranker, *(column[own[part]] for column in (*questions, groups % _PARTS, weights))))

    def listed(turn: int) -> Shortlists | None:
        ranker, anchors, links, answers, parts, weights = tasks[order[turn]]
        if turn and not go_on(turn / len(tasks)):
            return None
        asked, rows = Questions(ranker.known, anchors, links), np.arange(len(links))
        scores, values = ranker.retrieve(asked)
        if len(by) > 1:
            columns, offsets = ranker.shortlist(scores, ranker.graph.neighbours.to_each(anchors, links), SHORTLIST)
            described = ranker.describe(asked, values, columns, offsets)
            scores[:] = 0
            scores[graph.neighbours.to_each(anchors, links)], right = -np.inf, columns == answers[:, None]
            offsets += np.where(right, 0, scores[rows[:, None], columns])
            return Shortlists(
                links, parts, weights, np.where(right.any(axis=1), right.argmax(axis=1), -1), offsets, described
            )
        own = scores[rows, answers]
        leaders, leading = ranker.shortlist(scores, graph.neighbours.to_each(anchors, links), _LISTED)
        drawn = np.random.default_rng(turn).integers(graph.entities, size=(len(links), _SAMPLED))
        rest = scores[rows[:, None], drawn]
        sampled = np.where((-np.inf < rest) & (rest < leading[:, -1:]), np.log(graph.entities / _SAMPLED), -np.inf)
        offsets = np.column_stack([0 * own, np.where(leading > -np.inf, 0, -np.inf), sampled]).astype(np.float32)
        signals = ranker.signals_at(asked, values, np.column_stack([answers, leaders, drawn]))
        weights = weights * np.where(own < leading[:, -1], np.float32(_HOPELESS), np.float32(1))
        # Only differences within a list matter, and small numbers keep float32 accurate.
        return Shortlists(links, parts, weights, 0 * answers, offsets, signals - signals[:, :1])

    order = np.random.default_rng(0).permutation(len(tasks))  # so that a run that is cut short has some of each link
    found = [one for one in in_parallel(listed, range(len(tasks))) if one is not None]
    return Shortlists.join(found) if found else None


def _fit_linear(lists: Shortlists, start: Reranker, graph: Graph) -> Reranker:
    """A link with few held-out questions stays near the weights that suit all links together."""
    shared = _likeliest(lists, np.array([PRIOR.get(name, 0) for name in start.signals]), _SHARED_PULL)
    weights = np.tile(shared, (graph.links, 1))
    for link in np.flatnonzero(np.bincount(lists.links) >= _FEWEST_QUESTIONS // 8):
        weights[link] = _likeliest(lists[lists.links == link], shared, _LINK_PULL)
    return _linear(start.signals, graph, weights)


def _likeliest(lists: Shortlists, centre: Doubles, pull: float) -> Doubles:
    """Softmax regression with a ridge towards ``centre``, by Newton's method. The answer is first on each list."""
    signals, counts = lists.columns, lists.weights[:, None]
    flat = signals.reshape(-1, len(centre))

    def cost(weights: Doubles) -> tuple[float, Floats]:
        logs = log_softmax((flat @ weights.astype(np.float32)).reshape(lists.offsets.shape) + lists.offsets, axis=1)
        return float(pull / 2 * np.square(weights - centre).sum() - logs[:, 0] @ lists.weights), np.exp(logs)

    weights, (best, chances) = centre, cost(centre)
    for _ in range(_NEWTON_STEPS):
        means = np.vecmat(chances, signals)
        slope = (counts * means).sum(axis=0) + pull * (weights - centre)
        curvature = (flat * (counts * chances).reshape(-1, 1)).T @ flat - (counts * means).T @ means
        step = np.linalg.lstsq(curvature + pull * np.eye(len(centre)), slope)[0]
        while step @ slope >= _SETTLED and (tried := cost(weights - step))[0] >= best:
            step /= 2
        if step @ slope < _SETTLED:
            break
        weights, (best, chances) = weights - step, tried
    return weights


def _fit_trees(lists: Shortlists, go_on: Callable[[float], bool]) -> str:
    """Boost a softmax over each list, from the linear scores. Empty unless that clearly helps on unseen lists."""
    import lightgbm

    unseen = np.arange(len(lists.links)) % 6 == 0
    learning, checking = lists[~unseen], lists[unseen]
    right = np.arange(lists.offsets.shape[1]) == learning.answers[:, None]

    def slopes(corrections: Doubles, _: object) -> tuple[Doubles, Doubles]:
        chances, counts = (
            softmax(learning.offsets + corrections.reshape(right.shape), axis=1),
            learning.weights[:, None],
        )
        return (counts * (chances - right)).ravel(), (counts * chances * (1 - chances)).ravel()

    def losses(corrections: Doubles) -> Doubles:
        logs = log_softmax(checking.offsets + corrections.reshape(checking.offsets.shape), axis=1)
        return np.asarray(-logs[np.arange(len(logs)), checking.answers] * checking.weights)

    settings = _TREES | {
        "objective": "none",
        "num_threads": 1,
        "verbosity": -1,
        "feature_fraction": 0.5,
        "force_col_wise": True,
    }
    rows, checked = (some.columns.reshape(-1, lists.columns.shape[2]) for some in (learning, checking))
    booster = lightgbm.Booster(settings, lightgbm.Dataset(rows, params=settings))
    corrections = np.zeros(len(checked))
    before = least = losses(corrections)
    best = 0
    for tree in range(_MOST_TREES):
        if tree > best + _PATIENCE or not go_on(0.8 + 0.2 * tree / _MOST_TREES) or booster.update(fobj=slopes):
            break
        corrections += booster.predict(checked, start_iteration=tree, num_iteration=1, num_threads=1)
        if (now := losses(corrections)).mean() < least.mean():
            best, least = tree + 1, now
    return booster.model_to_string(best) if best and clearly_better(np.exp(least), np.exp(before), errors=3) else ""
