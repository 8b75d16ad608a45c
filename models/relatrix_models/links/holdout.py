"""Holding out facts that look like those that are missing: single ones at random, and each gap in its own shape."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from relatrix_models.data.folds import MODEST_GRAPH as MODEST_GRAPH
from relatrix_models.data.folds import GraphFold
from relatrix_models.data.gaps import Gap, groups_by
from relatrix_models.data.graph import Graph, Mask, Triples, no_triples

_GAP_SHARE = 0.2  # of the facts of a relation with gaps, or of a target, in each fold
_WHOLE_SHARE = 0.3  # of the groups of a gap that is not the sole one; the others lose single facts
_COLD_SHARE, _NO_HUB = 0.15, 0.9  # of the facts held out at random; a quantile of the degrees
_WATCHED_SHARE, _MOST_WATCHED = 0.2, 600


class Fold(GraphFold):
    @property
    def watched(self) -> Triples:
        return self.validation


def split(
    graph: Graph,
    gaps: Sequence[Gap],
    targets: Collection[int],
    folds: int,
    each: float,
    rng: np.random.Generator,
    has_text: Mask | None = None,
) -> list[Fold]:
    """Each fold holds out about ``each`` facts at random, and up to as many again of the gaps and targets.

    Some entities with text lose all their facts as well, to stand for those that arrive with none.
    """
    facts = graph.ordinary
    owners = 2 * graph.entities * graph.links + np.arange(len(facts))
    for gap in gaps[::-1]:
        own = np.flatnonzero(facts[:, 1] == gap.link >> 1)
        groups = groups_by(graph, gap.path)[facts[own, 2 * (gap.link & 1)]]
        whole = gap.sole | (rng.random(2 * graph.entities) < _WHOLE_SHARE)[groups]
        owners[own[whole]] = groups[whole] * graph.links + gap.link
    _, groups = np.unique(owners, return_inverse=True)
    groups = rng.permutation(groups.max(initial=0) + 1)[groups]

    wanted = np.isin(facts[:, 1], [*(gap.link >> 1 for gap in gaps if gap.sole), *targets])
    shares = np.full(len(facts), each / max(len(facts), 1))
    shares[wanted] = np.minimum(shares[wanted] + each / max(wanted.sum(), 1), min(_GAP_SHARE, 1 / max(folds, 1)))
    turns = groups / (groups.max(initial=0) + 1) / np.maximum(shares, 1e-12)  # a group's fold, and its place there
    made, described = [], np.isin(np.arange(graph.entities), graph.descriptors[:, 0])
    cold = np.zeros(len(facts), dtype=bool)
    if has_text is not None:
        described |= has_text
        for number, entity in _cold_entities(graph, has_text, folds, _COLD_SHARE * each, rng):
            own = (facts[:, 0] == entity) | (facts[:, 2] == entity)
            turns[own], groups[own], cold[own] = number + 0.999, groups[own.argmax()], True
    for number in range(folds):
        out = _sparing(graph, (number <= turns) & (turns < number + 1), described)
        order = np.flatnonzero(out)[np.argsort(turns[out], kind="stable")]
        last = turns[order[min(int(_WATCHED_SHARE * len(order) + 0.5), _MOST_WATCHED)]] if len(order) else 0
        watched, held_out = order[turns[order] < last], order[turns[order] >= last]
        seen = replace(graph, facts=np.concatenate([facts[~out], graph.higher_order]), false_facts=no_triples())
        made.append(Fold(seen, facts[watched], facts[held_out], groups[held_out], facts[out & cold]))
    return made


def one_trial_suffices(graph: Graph, trials: int) -> bool:
    """Not so where a graph has several because it is small."""
    return trials == 1 or len(graph.facts) >= MODEST_GRAPH


def _cold_entities(
    graph: Graph, has_text: Mask, folds: int, each: float, rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """A fold's number and an entity, until each fold has about ``each`` facts. No hub arrives with only a text."""
    usual = has_text & (graph.degrees > 0)
    chosen = rng.permutation(
        np.flatnonzero(usual & (graph.degrees <= np.quantile(graph.degrees[graph.degrees > 0], _NO_HUB)))
    )
    numbers = (graph.degrees[chosen].cumsum() - graph.degrees[chosen] / 2) // max(each, 1)
    return zip(numbers[numbers < folds].astype(int).tolist(), chosen.tolist(), strict=False)


def _sparing(graph: Graph, out: Mask, described: Mask) -> Mask:
    """Facts stay that would leave a relation with none, or an entity with nothing to go by."""
    facts = graph.ordinary
    entities = described | (np.bincount(facts[~out, ::2].ravel(), minlength=graph.entities) > 0)
    relations = np.bincount(facts[~out, 1], minlength=graph.relations) > 0
    return np.asarray(out & entities[facts[:, ::2]].all(axis=1) & relations[facts[:, 1]])
