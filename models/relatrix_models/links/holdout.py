"""Holding out facts that look like those that are missing: single ones at random, and each gap in its own shape.

A model that learns to restore single facts learns to copy them from their neighbours. That is of no use where a whole
album lacks its genre, so there whole albums are held out.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relatrix_models.data.direction import direction_of, relation_of
from relatrix_models.data.folds import MODEST_GRAPH, GraphFold
from relatrix_models.data.graph import Doubles, Graph, Ids, Mask, Triples, no_triples
from relatrix_models.data.splits import NO_GROUP, shuffle_groups
from relatrix_models.embedding import wants_dense
from relatrix_models.links.gaps import Gap, group_entities
from relatrix_models.options import TrainOptions

_FEWEST_FACTS = 24  # a smaller graph cannot spare any
_DENSE_FOLDS = 8
_SMALL_GRAPH = 3_000  # facts; with so few, one fold would hold out too little to learn from
_SMALL_GRAPH_FOLDS = 3
_HELD_OUT_SHARE = 0.08
_FEWEST_HELD_OUT = 60
_MOST_HELD_OUT = 12_000
_MOST_IN_ALL_FOLDS = 20_000
_MOST_FACTS_TIMES_ENTITIES = 1_200_000_000  # each held-out fact is ranked against every entity

_MOST_GAP_SHARE = 0.2  # of the facts of a relation with gaps, or of a target, in each fold
_WHOLE_GROUP_SHARE = 0.3  # of the groups of a gap that is not exhaustive; the others lose single facts
_COLD_SHARE = 0.15  # of the facts held out at random
_HUB_QUANTILE = 0.9  # of the degrees
_END_OF_FOLD = 0.999  # a position that is never among the validation facts, which come first
_VALIDATION_SHARE = 0.2
MOST_VALIDATION_FACTS = 600


class FoldPlan(NamedTuple):
    fold_count: int
    size: float  # how many facts each fold holds out at random


def plan_folds(
    graph: Graph, options: TrainOptions, gaps: Sequence[Gap], targets: Collection[int], has_text: bool
) -> FoldPlan:
    """How many folds to make, and how large, from the graph's size and shape. ``targets`` are relations."""
    fact_count = len(graph.ordinary)
    if fact_count < _FEWEST_FACTS:
        return FoldPlan(0, 0)
    if wants_dense(graph, options):
        return FoldPlan(_DENSE_FOLDS, fact_count / _DENSE_FOLDS)

    size = min(_HELD_OUT_SHARE * fact_count, most_held_out(graph), _MOST_HELD_OUT)
    if len(graph.facts) < MODEST_GRAPH:
        # Gaps in groups give few independent examples a fold, and a crowded graph gives few errors to learn from.
        has_few_examples = targets or any(gap.path for gap in gaps) or graph.is_crowded
        return FoldPlan(_SMALL_GRAPH_FOLDS if fact_count < _SMALL_GRAPH or has_few_examples else 1, size)
    # The reranking network gains from a second fold, where one larger fold would leave too few facts to learn from.
    wants_second_fold = options.blends and not has_text and not options.epochs
    second_fold_fits = 2 * size <= most_held_out(graph)
    return FoldPlan(2 if wants_second_fold and second_fold_fits else 1, size)


def most_held_out(graph: Graph) -> int:
    """How many facts a large graph can afford to rank, in all of its folds."""
    return int(np.clip(_MOST_FACTS_TIMES_ENTITIES / graph.entities, _FEWEST_HELD_OUT, _MOST_IN_ALL_FOLDS))


def make_folds(
    graph: Graph,
    plan: FoldPlan,
    gaps: Sequence[Gap],
    targets: Collection[int],
    rng: np.random.Generator,
    has_text: Mask | None = None,
) -> list[GraphFold]:
    """Folds that each hold out about ``plan.size`` facts at random, and up to as many again of the gaps and targets.

    Given which entities have text, some of those lose all their facts as well, to stand for those that arrive with
    none. Apart from those, no two folds hold out the same fact.
    """
    if not plan.fold_count:
        return []
    facts = graph.ordinary
    groups = shuffle_groups(group_facts(graph, facts, gaps, rng), rng)
    # A fact's position has its fold as the whole part, and its order within that fold as the fraction.
    quantiles = groups / (groups.max(initial=0) + 1)
    positions = quantiles / np.maximum(_held_out_shares(graph, plan, gaps, targets), 1e-12)

    has_description = np.isin(np.arange(graph.entities), graph.descriptors[:, 0])
    cold_entities = []
    if has_text is not None:
        has_description |= has_text
        cold_entities = _choose_cold_entities(graph, has_text, plan, rng)

    folds = []
    for fold_id in range(plan.fold_count):
        # A cold entity's facts stay in their groups for the other folds. Left in, one would give its group away.
        own_positions = positions.copy()
        own_groups = groups.copy()
        is_cold = np.zeros(len(facts), dtype=bool)
        for entity in (entity for its_fold, entity in cold_entities if its_fold == fold_id):
            its_facts = (facts[:, 0] == entity) | (facts[:, 2] == entity)
            own_positions[its_facts] = fold_id + _END_OF_FOLD
            own_groups[its_facts] = groups[its_facts.argmax()]
            is_cold[its_facts] = True

        is_out = _spare_last_facts(graph, np.floor(own_positions) == fold_id, has_description)
        validation, held_out = _split_validation(np.flatnonzero(is_out), own_positions)
        remaining = np.concatenate([facts[~is_out], graph.higher_order])
        fold_graph = replace(graph, facts=remaining, false_facts=no_triples())
        cold = facts[is_out & is_cold]
        folds.append(GraphFold(fold_graph, facts[validation], facts[held_out], own_groups[held_out], cold))
    return folds


def has_ample_folds(graph: Graph, fold_count: int) -> bool:
    """Whether one fold alone has enough facts to stand for the graph. Not so where it has several for being small."""
    return fold_count == 1 or len(graph.facts) >= MODEST_GRAPH


def group_facts(graph: Graph, facts: Triples, gaps: Sequence[Gap], rng: np.random.Generator) -> Ids:
    """For each of some ordinary facts, the group that it must be held out with, or ``NO_GROUP``."""
    groups = np.full(len(facts), NO_GROUP)
    for gap in reversed(gaps):
        rows = np.flatnonzero(facts[:, 1] == relation_of(gap.link))
        anchors = facts[rows, 2 if direction_of(gap.link) else 0]
        anchor_groups = group_entities(graph, gap.path)[anchors]
        is_drawn = rng.random(2 * graph.entities) < _WHOLE_GROUP_SHARE
        goes_whole = gap.is_exhaustive | is_drawn[anchor_groups]
        groups[rows[goes_whole]] = anchor_groups[goes_whole] * graph.links + gap.link
    return groups


def _held_out_shares(graph: Graph, plan: FoldPlan, gaps: Sequence[Gap], targets: Collection[int]) -> Doubles:
    """For each ordinary fact, the share of those like it that one fold holds out."""
    relations = graph.ordinary[:, 1]
    wanted_relations = [relation_of(gap.link) for gap in gaps if gap.is_exhaustive] + list(targets)
    is_wanted = np.isin(relations, wanted_relations)
    usual_share = plan.size / max(len(relations), 1)
    wanted_share = min(usual_share + plan.size / max(is_wanted.sum(), 1), _MOST_GAP_SHARE, 1 / plan.fold_count)
    return np.where(is_wanted, wanted_share, usual_share)


def _choose_cold_entities(
    graph: Graph, has_text: Mask, plan: FoldPlan, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """Pairs of a fold and an entity that loses all its facts there. No hub arrives with only a text, so none is one."""
    degrees = graph.degrees
    hub_degree = np.quantile(degrees[degrees > 0], _HUB_QUANTILE)
    entities = rng.permutation(np.flatnonzero(has_text & (degrees > 0) & (degrees <= hub_degree)))
    facts_so_far = degrees[entities].cumsum() - degrees[entities] / 2
    fold_ids = (facts_so_far // max(_COLD_SHARE * plan.size, 1)).astype(int)
    is_chosen = fold_ids < plan.fold_count
    return list(zip(fold_ids[is_chosen].tolist(), entities[is_chosen].tolist(), strict=True))


def _spare_last_facts(graph: Graph, is_out: Mask, has_description: Mask) -> Mask:
    """``is_out`` without the facts whose loss would leave a relation with none, or an entity with nothing to go by."""
    facts = graph.ordinary
    remaining = facts[~is_out]
    entity_is_known = has_description | (np.bincount(remaining[:, ::2].ravel(), minlength=graph.entities) > 0)
    relation_is_known = np.bincount(remaining[:, 1], minlength=graph.relations) > 0
    return np.asarray(is_out & entity_is_known[facts[:, ::2]].all(axis=1) & relation_is_known[facts[:, 1]])


def _split_validation(rows: Ids, positions: Doubles) -> tuple[Ids, Ids]:
    """The first of a fold's facts, for validation, and the rest. Facts of equal position, a group, stay together."""
    if not len(rows):
        return rows, rows
    rows = rows[np.argsort(positions[rows], kind="stable")]
    count = min(int(_VALIDATION_SHARE * len(rows) + 0.5), MOST_VALIDATION_FACTS)
    is_validation = positions[rows] < positions[rows[count]]
    return rows[is_validation], rows[~is_validation]
