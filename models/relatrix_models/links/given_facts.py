"""Learning from the *given facts*: true ones that are not stored, which the user sends as a training's ``validation``.

They show what will be asked better than any fact that is held out at random. They make the first fold, whose graph
lacks nothing. The model never learns that they are true.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph, Triples, among, no_triples
from relatrix_models.data.splits import shuffle_groups
from relatrix_models.links.gaps import Gap
from relatrix_models.links.holdout import MOST_VALIDATION_FACTS, FoldPlan, group_facts, most_held_out
from relatrix_models.links.ranker import ValidationModel

_ENOUGH_TO_MEASURE = 100  # facts; with fewer, the standard error of an MRR is over 0.04
_MOST_SHORTFALL = 0.2  # of a fold that given facts replace; the weights suffer from fewer examples


def select_usable(graph: Graph, facts: Triples) -> Triples:
    """The distinct facts that are not stored, as true or as false, and whose relation has ordinary facts."""
    facts = np.unique(facts, axis=0)
    is_stored = among(facts, np.concatenate([graph.facts, graph.false_facts]))
    return facts[~is_stored & (graph.relation_sizes[facts[:, 1]] > 0)]


def make_given_fold(graph: Graph, facts: Triples, gaps: Sequence[Gap], rng: np.random.Generator) -> GraphFold:
    """The fold of some usable facts, or of a sample if they are too many to rank."""
    facts = rng.permutation(facts)[: most_held_out(graph)]
    return GraphFold(
        graph=replace(graph, false_facts=no_triples()),
        validation=facts[:MOST_VALIDATION_FACTS],
        held_out=facts,
        groups=shuffle_groups(group_facts(graph, facts, gaps, rng), rng),
        is_given=True,
    )


def reduce_plan(plan: FoldPlan, facts: Triples, targets: Collection[int], has_text: bool) -> FoldPlan:
    """The plan without the random folds that these given facts can replace.

    With text one stays, since only it has entities that are left without facts.
    """
    if not plan.fold_count:
        return plan
    replaced = int(_count_wanted(facts, targets) / plan.size + _MOST_SHORTFALL)
    return FoldPlan(max(plan.fold_count - replaced, 1 if has_text else 0), plan.size)


def with_given_facts(graph: Graph, folds: Sequence[GraphFold]) -> Graph:
    """The graph of every fact that is known to be true, so that none is taken for a wrong answer."""
    if not folds or not folds[0].is_given:
        return graph
    return graph.with_facts(np.concatenate([graph.facts, folds[0].held_out]))


def prefer_given(
    models: Sequence[ValidationModel], folds: Sequence[GraphFold], targets: Collection[int]
) -> list[ValidationModel]:
    """The models to calibrate and measure. If the given facts are enough, they keep only those and the cold ones."""
    if not folds or not folds[0].is_given or _count_wanted(folds[0].held_out, targets) < _ENOUGH_TO_MEASURE:
        return list(models)
    kept = np.concatenate([folds[0].held_out, *(fold.cold for fold in folds)])
    return [replace(model, held_out=model.held_out[among(model.held_out, kept)]) for model in models]


def _count_wanted(facts: Triples, targets: Collection[int]) -> int:
    return int(np.isin(facts[:, 1], list(targets)).sum()) if targets else len(facts)
