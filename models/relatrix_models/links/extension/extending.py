"""From a model and a graph that has since changed, to a model of that graph."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from relatrix_models.data.amendments import facts_after
from relatrix_models.data.features import Features
from relatrix_models.data.graph import Floats, Graph, Mask, Triples, among, no_triples
from relatrix_models.data.indexed import Indexed
from relatrix_models.data.mapped import amended
from relatrix_models.embedding.definitions import fit_definitions
from relatrix_models.embedding.fit import finetune_embedding
from relatrix_models.embedding.mre import Embedding
from relatrix_models.errors import Diverged, Unsupported
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.threads import single_threaded_maths
from relatrix_models.lineage import probe, summary
from relatrix_models.links.calibration.calibrated import with_false_statements
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.extension import quality
from relatrix_models.links.extension.crowding import without_crowding
from relatrix_models.links.extension.newcomers import bearing_on, fit_newcomers
from relatrix_models.links.indexing import indexed
from relatrix_models.links.ranker import Ranker, ValidationModel, question_seconds
from relatrix_models.links.rules.constants import mine_constants, with_newcomers
from relatrix_models.links.rules.learning import mining_steps
from relatrix_models.links.rules.mining import mine
from relatrix_models.links.rules.table import Rules
from relatrix_models.model import Model
from relatrix_models.text import TextInput
from relatrix_models.text.building import extend_corpus
from relatrix_models.text.corpus import Corpus
from relatrix_models.text.towers import with_links

Mode = Literal["frozen", "finetune"]

_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.1, 2, 250
_SECONDS_FOR_FALSE_STATEMENTS, _SECONDS_FOR_RULES = 5.0, 0.5
_NEW_RULES = {"faint_paths": 0.5, "strong_paths": 1.0}
_FACTS_WORTH = 4  # a new relation's anchors have other facts too, which its walks must pass
# Since a graph was indexed. Each question scores every entity that is newer, and each load amends the indexes.
_MOST_UNINDEXED_ENTITIES, _MOST_UNINDEXED_SHARE, _MOST_UNINDEXED_FACTS = 2048, 0.02, 50_000
_WORTH_MINING = 0.001  # the new entities' share of the facts, since mining reads them all
_FOR_MEAN = 4096  # rows
_LARGE_CHANGE = 0.25  # of an entity's facts


@single_threaded_maths()
def extend(
    parent: Model, graph: Graph, mode: Mode, seed: int, control: Control, reading: TextInput | None = None
) -> tuple[Model, dict[str, Any]]:
    """A model of ``graph``, in which the parent's ids keep their meaning and new ones follow, and its report.

    Both modes first fit the new names among the old. ``finetune`` then trains every matrix a little further.
    """
    old, rng = parent.graph, np.random.default_rng(seed)
    _check(parent, graph)
    graph, bins = parent.described(graph)
    corpus, rewritten = parent.ranker.known.corpus, np.zeros(graph.entities, dtype=bool)
    warnings: list[dict[str, str]] = []
    if corpus:
        corpus, rewritten, warnings = extend_corpus(
            corpus, reading or TextInput(), graph.entities, control.part(0, 0.1)
        )
    grow = partial(_grow, parent, corpus, rewritten, seed)
    added, removed = graph.changes_from(old)
    changes = np.concatenate([added, removed])
    if mode == "finetune" or not _keeps_indexes(graph, parent.ranker.known, rewritten):
        graph = graph.with_facts(facts_after(old.facts, added, removed))
    about_new = _names_something_new(changes, graph, parent.ranker.known)

    held_out = _hold_out(changes[about_new], graph, rng)

    def tried() -> Floats:
        if not len(held_out):
            return np.empty(0, dtype=np.float32)
        return probe(graph, ValidationModel(grow(graph.without(held_out), Control()), held_out))[0]

    with ThreadPoolExecutor(1) as beside:
        trial = beside.submit(tried)
        ranker = grow(graph, control.part(0.1, 0.9 if mode == "frozen" else 0.2))
        new_ranks = trial.result()

    # A fact that was added and then deleted again, or the other way round, leaves nothing to absorb.
    unabsorbed, counts = np.unique(
        np.concatenate([parent.lineage.unabsorbed, changes[~about_new]]), axis=0, return_counts=True
    )
    unabsorbed = unabsorbed[counts == 1]
    if mode == "finetune" and (len(changes) or len(unabsorbed)):
        ranker, unabsorbed = _finetune(ranker, unabsorbed, parent.chosen, seed, control.part(0.2, 0.9)), no_triples()

    control.report(Progress(0.9, "measuring"))
    ranker = ranker if isinstance(graph, Indexed) else indexed(ranker, rng)
    calibration, tables = parent.calibration.grown(graph.relations), parent.reliability
    if not _same_denials(graph, old):
        false = rng.permutation(graph.false_facts)[: int(_SECONDS_FOR_FALSE_STATEMENTS / question_seconds(ranker)) // 2]
        calibration, table = with_false_statements(calibration, ranker, false)
        tables = tables | {"statements": table}
    lineage = replace(parent.lineage, changed=parent.lineage.changed + len(changes), unabsorbed=unabsorbed)
    old_questions, new_questions = quality.old_questions(ranker, lineage), summary(new_ranks)
    if reason := quality.retrain_reason(graph, lineage, old_questions):
        warnings.append({"code": "retrain_due", "detail": f"A full retrain is due: {reason}"})
    of_cells = {"attributes": parent.cells.report["attributes"]} if parent.cells.predictors else {}
    report = {
        "chosen": parent.chosen | {"mode": mode},
        # No fact that it has not seen is left to measure it on, so these are its parent's, adjusted.
        "metrics": {name: old_questions[name] for name in new_questions} | {"estimated": True} | of_cells,
        "warnings": warnings,
        "curve": [],
        "calibration": tables,
        "new_entities": graph.entities - old.entities,
        "new_relations": graph.relations - old.relations,
        "new_texts": int((rewritten & corpus.has_text).sum()) if corpus else 0,
        "added_facts": len(added),
        "deleted_facts": len(changes) - len(added),
        "unabsorbed_facts": len(unabsorbed),
        "old_questions": old_questions,
        "new_questions": new_questions,
        "retrain_due": reason is not None,
        "retrain_reason": reason,
    }
    return replace(
        parent, ranker=ranker, calibration=calibration, lineage=lineage, reliability=tables, bins=bins
    ), report


def _check(parent: Model, graph: Graph) -> None:
    old = parent.graph
    if graph.entities < old.entities or not np.array_equal(graph.slots[: old.relations], old.slots):
        raise Unsupported("A name has changed between entity and relation since the model was trained. Train afresh.")
    if len(graph.facts) and not len(old.facts):
        raise Unsupported("The model was trained before the graph had any facts. Train afresh to learn them.")
    if len(old.facts) and not len(graph.facts):
        raise Unsupported("The graph has no true facts left to learn from. Add some, then train.")
    if parent.chosen["model"] == "lre" and len(graph.higher_order):
        raise Unsupported('The model is LRE, which cannot learn higher-order facts. Train afresh with model "mre".')


def _same_denials(graph: Graph, old: Graph) -> bool:
    ours, theirs = graph.false_facts, old.false_facts
    return ours is theirs or (len(ours) == len(theirs) and bool(among(ours, theirs).all()))


def _keeps_indexes(graph: Graph, known: ScoringContext, rewritten: Mask) -> bool:
    """Whether the parent's indexes can be amended, and are still worth it. Otherwise they are built afresh."""
    if not isinstance(graph, Indexed) or graph.relations > known.graph.relations:
        return False
    changed, profile = np.concatenate([graph.added, graph.removed]), known.profile
    restated = np.append(graph.touched, np.flatnonzero(rewritten))
    return (
        graph.entities - graph.indexed_entities <= _MOST_UNINDEXED_ENTITIES
        and len(changed) <= min(_MOST_UNINDEXED_SHARE * len(graph.facts), _MOST_UNINDEXED_FACTS)
        and not known.is_cold(restated[restated < graph.indexed_entities]).any()  # they would move out of their cells
        and not graph.is_higher_order(changed).any()
        and _same_denials(graph, known.graph)
        and np.array_equal(profile.types_in(graph)[: known.graph.entities], profile.types)
    )


def _names_something_new(facts: Triples, graph: Graph, known: ScoringContext) -> Mask:
    """An entity that had only a text counts as new."""
    old, ends = known.graph, facts[:, ::2]
    new = np.where(graph.slots[facts[:, 1]], ends >= old.relations, (ends >= old.entities) | known.is_cold(ends))
    return np.asarray(new.any(axis=1) | (facts[:, 1] >= old.relations))


def _hold_out(facts: Triples, graph: Graph, rng: np.random.Generator) -> Triples:
    facts = facts[~graph.is_higher_order(facts)]
    count = min(int(_HELD_OUT_SHARE * len(facts)), _MOST_HELD_OUT)
    return rng.permutation(facts)[: count if count >= _FEWEST_HELD_OUT else 0]


def _grow(model: Model, corpus: Corpus | None, rewritten: Mask, seed: int, graph: Graph, control: Control) -> Ranker:
    """Fit the new names. Every matrix that was learned from facts stays bit for bit as it is."""
    parent, old, rng = model.ranker, model.graph, np.random.default_rng(seed)
    blends = model.chosen.get("blends", bool(parent.reranker.signals))  # format 1 does not say
    embedding = _padded(parent.embedding, graph)
    relations, free = np.arange(graph.relations), np.ones(graph.entities, dtype=bool)
    free[: old.entities] = parent.known.is_cold(np.arange(old.entities)) & (graph.degrees[: old.entities] > 0)
    new = relations >= old.relations
    has_facts = graph.relation_sizes > 0 if new.any() else ~new  # read only of the new ones

    # A relation with both facts and a definition starts from its definition, if that is in old names alone.
    if (both := new & has_facts & np.isin(relations, graph.named_relations)).any():
        higher = graph.higher_order
        grounded = (higher[:, ::2] >= np.where(graph.slots[higher[:, 1]], old.relations, old.entities)).sum(axis=1) < 2
        embedding = fit_definitions(embedding, graph.with_facts(higher[grounded]), new & (both | ~has_facts))
    if len(graph.facts) and (free.any() or (new & has_facts).any()):
        facts, stands_for = (graph.ordinary, 1.0) if new.any() else bearing_on(graph, free, rng)
        embedding = fit_newcomers(
            embedding,
            facts,
            free,
            relations[new & has_facts],
            rng,
            lambda done: control.report(Progress(done, "fitting new names")),
            graph.attributes,
            stands_for,
            _dura(model.chosen),
        )
    if (new & ~has_facts).any():
        embedding = fit_definitions(embedding, graph, new & ~has_facts)
    if corpus:
        embedding = corpus.placed(embedding, graph, free | rewritten)
    if not (np.isfinite(embedding.entities[free]).all() and np.isfinite(embedding.relations).all()):
        raise Diverged("A new matrix is no longer made of finite numbers. Train afresh instead of extending.")
    towers, reranker = with_links(parent.known.towers, graph.links), parent.reranker
    known = replace(parent.known, graph=graph, embedding=embedding, corpus=corpus, towers=towers)
    if reranker.signals:
        reranker = reranker.grown(has_facts.repeat(2))
    if blends and (new & has_facts).any():
        known = _with_new_paths(known, old.links, seed)
        # A new relation's matrix is fitted among entities that cannot move, so its rules count for more than usual.
        ruled = np.isin(np.arange(graph.links), known.rules.heads[known.rules.heads >= old.links])
        for signal, weight in _NEW_RULES.items() if ruled.any() else ():
            reranker = reranker.with_weight(signal, weight, ruled)
    if "best_constant" in reranker.signals:
        known = _with_new_constants(known, free, old)
    if blends:
        reranker = reranker.with_denials(graph)
    return without_crowding(Ranker(known, reranker), free, rng)


def _dura(chosen: dict[str, Any]) -> float:
    return float(chosen["regularization"]) if chosen.get("regularizer") == "dura" else 0


def _with_new_paths(known: ScoringContext, first_link: int, seed: int) -> ScoringContext:
    graph = known.graph
    steps = mining_steps(_FACTS_WORTH * int((2 * graph.ordinary[:, 1] >= first_link).sum()), _SECONDS_FOR_RULES)
    return replace(known, rules=Rules.join([known.rules, mine(graph, steps, seed, first=first_link)]))


def _with_new_constants(known: ScoringContext, free: Mask, old: Graph) -> ScoringContext:
    graph = known.graph
    for_entities = not isinstance(old, Indexed) and graph.degrees[free].sum() > _WORTH_MINING * len(graph.facts)
    if not for_entities and graph.links == old.links:
        return known
    mined = mine_constants(
        graph, Features.of(graph), _SECONDS_FOR_RULES, lambda: True, 0 if for_entities else old.links
    )
    return replace(known, constants=with_newcomers(known.constants, mined, free, old.links))


def _padded(embedding: Embedding, graph: Graph) -> Embedding:
    """With a row for each new name, which starts as the mean of its kind."""

    def pad(matrices: Floats, count: int) -> Floats:
        sample, longer = matrices[:: len(matrices) // _FOR_MEAN + 1], amended(matrices, count)
        longer[len(matrices) :] = sample.sum(axis=0) / np.float32(max(len(sample), 1))
        return longer

    return replace(
        embedding,
        entities=pad(embedding.entities, graph.entities),
        relations=pad(embedding.relations, graph.relations),
        reverses=None if embedding.reverses is None else pad(embedding.reverses, graph.relations),
        offsets=np.pad(embedding.offsets, (0, graph.entities - len(embedding.offsets))),
    )


def _finetune(ranker: Ranker, unabsorbed: Triples, chosen: dict[str, Any], seed: int, control: Control) -> Ranker:
    graph, corpus = ranker.graph, ranker.known.corpus
    if chosen["form"] == "dense":
        embedding = finetune_embedding(ranker.embedding, graph, chosen, seed, control)
    else:
        refitted = _refitted(ranker.embedding, graph, unabsorbed, _dura(chosen), seed)
        embedding = finetune_embedding(refitted, graph, chosen, seed, control)
    embedding = corpus.placed(embedding, graph) if corpus else embedding
    return replace(ranker, known=replace(ranker.known, embedding=embedding))


def _refitted(embedding: Embedding, graph: Graph, unabsorbed: Triples, dura: float, seed: int) -> Embedding:
    """A short run cannot carry an entity far, so one whose facts have largely changed is first fitted afresh."""
    changes, degrees = (
        np.bincount(facts[:, ::2].ravel(), minlength=graph.entities)
        for facts in (unabsorbed[~graph.is_higher_order(unabsorbed)], graph.ordinary)
    )
    moved, no_relations = (changes > _LARGE_CHANGE * degrees) & (degrees > 0), np.empty(0, dtype=np.int64)
    if not 0 < moved.sum() < graph.entities / 2:
        return embedding
    rng = np.random.default_rng(seed)
    return fit_newcomers(embedding, graph.ordinary, moved, no_relations, rng, lambda done: None, dura=dura)
