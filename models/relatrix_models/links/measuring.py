"""How good a ranker is on facts that it never saw: the ``metrics`` of a training's report, and warnings about them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from relatrix_models.data.direction import direction_of, relation_of
from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples, among, as_questions, no_triples
from relatrix_models.data.ranks import Ranks, frequency_baseline, ranks
from relatrix_models.data.rows import Rows
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.gaps import Gap
from relatrix_models.links.lineage import Lineage, rank_held_out, summarise_ranks
from relatrix_models.links.ranker import Ranker, ValidationModel

NO_BETTER_OPENING = "On held-out facts its MRR is"  # stored reports are searched for it, so it must stay

_FEWEST_MEASURED = 10  # facts


class Measurement(NamedTuple):
    metrics: dict[str, Any]  # JSON values; docs/training.md lists them
    warnings: list[dict[str, str]]
    lineage: Lineage  # remembers the same questions, for later extensions


@dataclass(frozen=True, eq=False)
class _Outcomes(Rows):
    """One row for each held-out question."""

    anchors: Ids
    links: Ids
    is_blank: Mask  # its validation model had no stored answer to it
    is_cold: Mask  # one end of its fact had only a text
    was_made_cold: Mask  # its fact was held out only to bring that about
    ranks: Floats
    margins: Floats
    matrix_ranks: Ranks  # by the matrices alone
    baseline_ranks: Ranks  # by the link's commonest answers


def measure_ranker(
    graph: Graph,
    folds: Sequence[GraphFold],
    models: Sequence[ValidationModel],
    gaps: Sequence[Gap],
    targets: Collection[int],
    relation_names: Sequence[str],
) -> Measurement:
    """Measure the ``models`` on their held-out facts: on those of the ``targets``, if there are any such relations.

    ``graph`` has every true fact, the given ones too.
    """
    made_cold = np.concatenate([no_triples(), *(fold.cold for fold in folds)])
    parts = in_parallel(lambda model: _rank_questions(graph, model, made_cold), models)
    outcomes = _Outcomes.join(parts) if parts else _no_outcomes()
    wanted = outcomes[np.isin(relation_of(outcomes.links), list(targets))] if targets else outcomes
    counted = wanted[~wanted.was_made_cold]

    metrics = _summarise(counted)
    metrics["mrr_without_rules"] = summarise_ranks(counted.matrix_ranks)["mrr"]
    metrics["estimated"] = False
    if wanted.is_cold.any():
        metrics["cold_start"] = _summarise(wanted[wanted.is_cold])
    metrics["gaps"] = [_describe_gap(gap, outcomes, relation_names) for gap in gaps]
    lineage = Lineage(
        trained_entities=graph.entities,
        trained_facts=len(graph.facts) - sum(len(fold.held_out) for fold in folds if fold.is_given),
        changed_facts=0,
        unabsorbed=no_triples(),
        probe_questions=np.column_stack([counted.anchors, counted.links]),
        probe_ranks=counted.ranks,
        probe_margins=counted.margins,
    )
    return Measurement(metrics, _warn_if_unreliable(metrics, counted) if len(graph.facts) else [], lineage)


def _rank_questions(graph: Graph, model: ValidationModel, made_cold: Triples) -> _Outcomes:
    context = model.ranker.context
    facts = model.held_out
    anchors, links, _ = as_questions(facts)
    found = rank_held_out(graph, model)
    return _Outcomes(
        anchors=anchors,
        links=links,
        is_blank=context.graph.answers.count(anchors, links) == 0,
        is_cold=np.tile(context.is_cold(facts[:, ::2]).any(axis=1), 2),
        was_made_cold=np.tile(among(facts, made_cold), 2),
        ranks=found.ranks,
        margins=found.margins,
        matrix_ranks=ranks(Ranker(context).scores, facts, graph.answers, graph=graph),
        baseline_ranks=ranks(frequency_baseline(context.graph), facts, graph.answers, graph=graph),
    )


def _no_outcomes() -> _Outcomes:
    ids = np.empty(0, dtype=np.int64)
    mask = np.empty(0, dtype=bool)
    floats = np.empty(0, dtype=np.float32)
    return _Outcomes(ids, ids, mask, mask, mask, floats, floats, np.empty(0), np.empty(0))


def _summarise(outcomes: _Outcomes, questions_per_fact: int = 2) -> dict[str, Any]:
    baseline = summarise_ranks(outcomes.baseline_ranks, questions_per_fact)
    return summarise_ranks(outcomes.ranks, questions_per_fact) | {"baseline": baseline}


def _describe_gap(gap: Gap, outcomes: _Outcomes, relation_names: Sequence[str]) -> dict[str, Any]:
    """What the gap is, and how well blanks like its own are filled."""
    steps = [("^" if direction_of(link) else "") + relation_names[relation_of(link)] for link in gap.path]
    description = {
        "relation": relation_names[relation_of(gap.link)],
        "side": "subject" if direction_of(gap.link) else "object",
        "missing": gap.missing,
        "grouped_by": steps,
    }
    return description | _summarise(outcomes[(outcomes.links == gap.link) & outcomes.is_blank], questions_per_fact=1)


def _warn_if_unreliable(metrics: dict[str, Any], outcomes: _Outcomes) -> list[dict[str, str]]:
    fact_count = metrics["held_out"]
    if fact_count < _FEWEST_MEASURED:
        detail = (
            f"Only {fact_count} facts were held out, too few to measure the model, so do not rely on it. "
            f"That takes {_FEWEST_MEASURED}: store about 100 facts or more, or send some as validation."
        )
        return [{"code": "too_few_facts", "detail": detail}]
    gains = 1 / outcomes.ranks - 1 / outcomes.baseline_ranks
    standard_error = gains.std() / np.sqrt(fact_count)
    if gains.mean() > 2 * standard_error:
        return []
    detail = (
        f"{NO_BETTER_OPENING} {metrics['mrr']:.3f}, which is not clearly better than the "
        f"{metrics['baseline']['mrr']:.3f} of giving each relation's commonest answers. Do not rely on it."
    )
    return [{"code": "no_better_than_baseline", "detail": detail}]
