"""Extending, top to bottom: from a model and a graph that has since changed, to a model of that graph."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from relatrix_models.data.amendments import facts_after
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples, among, no_triples
from relatrix_models.data.indexed import IndexedGraph
from relatrix_models.errors import Unsupported
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.threads import single_threaded_maths
from relatrix_models.links.calibration.calibrated_ranker import Calibration
from relatrix_models.links.calibration.training import refit_statements
from relatrix_models.links.candidate_scores import questions_within
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.extension.drift import estimate_old_questions, reason_to_retrain
from relatrix_models.links.extension.finetuning import finetune_ranker
from relatrix_models.links.extension.growth import RankerGrower, find_newly_known
from relatrix_models.links.indexing import add_indexes
from relatrix_models.links.lineage import rank_held_out, summarise_ranks
from relatrix_models.links.ranker import Ranker, ValidationModel
from relatrix_models.model import Model
from relatrix_models.text import TextInput
from relatrix_models.text.building import extend_corpus

Mode = Literal["frozen", "finetune"]

_HELD_OUT_SHARE = 0.1  # of the facts about new names
_FEWEST_HELD_OUT = 2
_MOST_HELD_OUT = 250
_MOST_FALSE_STATEMENTS = 6000  # to fit checking on
_SCORES_FOR_FALSE_STATEMENTS = 1.5e8
# Since a graph was indexed. Each question scores every entity that is newer, and each load amends the indexes.
_MOST_UNINDEXED_ENTITIES = 2048
_MOST_UNINDEXED_FACTS = 50_000
_MOST_UNINDEXED_SHARE = 0.02


@single_threaded_maths()
def extend(
    parent: Model, graph: Graph, mode: Mode, seed: int, control: Control, texts: TextInput | None = None
) -> tuple[Model, dict[str, Any]]:
    """A model of ``graph``, in which the parent's ids keep their meaning and new ones follow, and its report.

    Both modes first fit the new names among the old. ``finetune`` then trains every matrix a little further.
    """
    _check_can_extend(parent, graph)
    rng = np.random.default_rng(seed)
    graph, descriptor_scheme = parent.describe_graph(graph)
    corpus = parent.corpus
    has_new_text = np.zeros(graph.entities, dtype=bool)
    warnings: list[dict[str, str]] = []
    if corpus:
        corpus, has_new_text, warnings = extend_corpus(
            corpus, texts or TextInput(), graph.entities, control.part(0, 0.1)
        )

    added, removed = graph.changes_from(parent.graph)
    newly_known = find_newly_known(parent.ranker.context, graph, corpus)
    if mode == "finetune" or not _can_amend_indexes(graph, parent.ranker.context, has_new_text, newly_known):
        graph = graph.with_facts(facts_after(parent.graph.facts, added, removed))
    changes = np.concatenate([added, removed])
    is_about_new = _names_something_new(changes, graph, parent.ranker.context)
    held_out = _hold_out(added[is_about_new[: len(added)]], graph, rng)

    grower = RankerGrower(parent.ranker, parent.chosen, corpus, has_new_text, seed)
    with ThreadPoolExecutor(1) as pool:
        validation = pool.submit(_rank_new_questions, grower, graph, held_out)
        ranker = grower.grow(graph, control.part(0.1, 0.9 if mode == "frozen" else 0.2))
        new_questions = summarise_ranks(validation.result())

    unabsorbed = _net_changes(np.concatenate([parent.lineage.unabsorbed, changes[~is_about_new]]))
    if mode == "finetune" and (len(changes) or len(unabsorbed)):
        ranker = finetune_ranker(ranker, unabsorbed, parent.chosen, seed, control.part(0.2, 0.9))
        unabsorbed = no_triples()

    control.report(Progress(0.9, "measuring"))
    if not isinstance(graph, IndexedGraph):
        ranker = add_indexes(ranker, rng, Deadline())
    calibration, reliability = _update_calibration(parent, ranker, rng)
    lineage = replace(parent.lineage, changed_facts=parent.lineage.changed_facts + len(changes), unabsorbed=unabsorbed)
    old_questions = estimate_old_questions(ranker, lineage)
    retrain_reason = reason_to_retrain(graph, lineage, old_questions)
    if retrain_reason:
        warnings.append({"code": "retrain_due", "detail": f"A full retrain is due: {retrain_reason}"})

    # No fact that it has not seen is left to measure it on, so these are its parent's figures, adjusted.
    metrics = {name: old_questions[name] for name in new_questions} | {"estimated": True}
    if parent.cells.predictors:
        metrics["attributes"] = parent.cells.report["attributes"]
    model = replace(
        parent,
        ranker=ranker,
        calibration=calibration,
        lineage=lineage,
        descriptor_scheme=descriptor_scheme,
        reliability=reliability,
    )
    return model, {
        "chosen": parent.chosen | {"mode": mode},
        "metrics": metrics,
        "warnings": warnings,
        "curve": [],
        "calibration": reliability,
        "new_entities": graph.entities - parent.graph.entities,
        "new_relations": graph.relations - parent.graph.relations,
        "new_texts": int((has_new_text & corpus.has_text).sum()) if corpus else 0,
        "added_facts": len(added),
        "deleted_facts": len(removed),
        "unabsorbed_facts": len(unabsorbed),
        "old_questions": old_questions,
        "new_questions": new_questions,
        "retrain_due": retrain_reason is not None,
        "retrain_reason": retrain_reason,
    }


def _check_can_extend(parent: Model, graph: Graph) -> None:
    old = parent.graph
    if graph.entities < old.entities or not np.array_equal(graph.slots[: old.relations], old.slots):
        raise Unsupported("A name has changed between entity and relation since the model was trained. Train afresh.")
    if len(graph.facts) and not len(old.facts):
        raise Unsupported("The model was trained before the graph had any facts. Train afresh to learn them.")
    if len(old.facts) and not len(graph.facts):
        raise Unsupported("The graph has no true facts left to learn from. Add some, then train.")
    if parent.chosen["model"] == "lre" and len(graph.higher_order):
        raise Unsupported('The model is LRE, which cannot learn higher-order facts. Train afresh with model "mre".')


def _can_amend_indexes(graph: Graph, parent: ScoringContext, has_new_text: Mask, newly_known: Ids) -> bool:
    """Whether the parent's indexes can be amended, and are still worth it. Otherwise they are built afresh."""
    if not isinstance(graph, IndexedGraph) or graph.relations > parent.graph.relations:
        return False
    changes = np.concatenate([graph.added, graph.removed])
    restated = np.append(graph.stale_entities, np.flatnonzero(has_new_text))
    moves_indexed_entity = parent.is_cold(restated[restated < graph.indexed_entities]).any()
    moves_indexed_entity |= (newly_known < graph.indexed_entities).any()
    types = parent.statistics.types
    keeps_types = np.array_equal(types.after(graph).of_entity[: parent.graph.entities], types.of_entity)
    return (
        graph.entities - graph.indexed_entities <= _MOST_UNINDEXED_ENTITIES
        and len(changes) <= min(_MOST_UNINDEXED_SHARE * len(graph.facts), _MOST_UNINDEXED_FACTS)
        and not moves_indexed_entity
        and not graph.is_higher_order(changes).any()
        and _has_same_false_statements(graph, parent.graph)
        and keeps_types
    )


def _has_same_false_statements(graph: Graph, old: Graph) -> bool:
    if len(graph.false_facts) != len(old.false_facts):
        return False
    return graph.false_facts is old.false_facts or bool(among(graph.false_facts, old.false_facts).all())


def _names_something_new(facts: Triples, graph: Graph, parent: ScoringContext) -> Mask:
    """For each fact. An entity that had only a text, or nothing, counts as new."""
    old = parent.graph
    ends = facts[:, ::2]
    is_unknown = np.append(parent.is_unknown, True)  # the last stands for every entity that the parent lacks
    is_new_entity = is_unknown.take(ends, mode="clip") | parent.is_cold(ends)
    is_new_end = np.where(graph.slots[facts[:, 1]], ends >= old.relations, is_new_entity)
    return np.asarray(is_new_end.any(axis=1) | (facts[:, 1] >= old.relations))


def _hold_out(new_facts: Triples, graph: Graph, rng: np.random.Generator) -> Triples:
    ordinary = new_facts[~graph.is_higher_order(new_facts)]
    count = min(int(_HELD_OUT_SHARE * len(ordinary)), _MOST_HELD_OUT)
    return rng.permutation(ordinary)[: count if count >= _FEWEST_HELD_OUT else 0]


def _rank_new_questions(grower: RankerGrower, graph: Graph, held_out: Triples) -> Floats:
    """The ranks of the held-out facts, by a ranker that was grown without them."""
    if not len(held_out):
        return np.empty(0, dtype=np.float32)
    ranker = grower.grow(graph.without(held_out), Control())
    return rank_held_out(graph, ValidationModel(ranker, held_out)).ranks


def _net_changes(changes: Triples) -> Triples:
    """A fact that was added and then deleted again, or the other way round, leaves nothing to absorb."""
    facts, counts = np.unique(changes, axis=0, return_counts=True)
    return np.asarray(facts[counts == 1])


def _update_calibration(parent: Model, ranker: Ranker, rng: np.random.Generator) -> tuple[Calibration, dict[str, Any]]:
    """The parent's calibration and reliability tables, with checking fitted again if the false statements differ."""
    graph = ranker.graph
    calibration = parent.calibration.with_new_relations(graph)
    if _has_same_false_statements(graph, parent.graph):
        return calibration, parent.reliability
    count = min(_MOST_FALSE_STATEMENTS, questions_within(ranker, _SCORES_FOR_FALSE_STATEMENTS) // 2)
    calibration, table = refit_statements(calibration, ranker, rng.permutation(graph.false_facts)[:count])
    return calibration, parent.reliability | {"statements": table}
