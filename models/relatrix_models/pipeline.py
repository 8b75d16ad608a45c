"""Training, top to bottom: read, hold facts out, fit matrices and rules, rerank, calibrate, measure, predict cells."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from relatrix_models import cells, report, requirements
from relatrix_models.control import Clock, Control, Progress
from relatrix_models.data.descriptors import described
from relatrix_models.data.gaps import Gap, find_gaps
from relatrix_models.data.graph import Graph
from relatrix_models.data.splits import Fold, split
from relatrix_models.embedding import definitions
from relatrix_models.embedding.blocks.fit import fit_blocks
from relatrix_models.embedding.blocks.trainer import pick_device
from relatrix_models.embedding.dense.choice import wants_dense
from relatrix_models.embedding.dense.fit import fit_dense
from relatrix_models.embedding.fitted import Fitted
from relatrix_models.embedding.mre import Embedding
from relatrix_models.matching.fit import fit_duplicates
from relatrix_models.matching.network import Duplicates
from relatrix_models.matching.terms import TermEquality, fit_term_equality
from relatrix_models.matching.traits import Traits
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.calibration.calibrated import Calibrated, Calibration, calibrate
from relatrix_models.ranking.evaluation import metrics, ranks
from relatrix_models.ranking.knowledge import Knowledge
from relatrix_models.ranking.ranker import Ranker, Reranker, Trial, question_seconds
from relatrix_models.ranking.reranking import fit_reranker
from relatrix_models.rules.learning import learn_rules
from relatrix_models.text.corpus import Corpus
from relatrix_models.text.fit import fit_towers, wanted_seconds
from relatrix_models.text.reading import Reading, read
from relatrix_models.threads import single_threaded_maths

_FACTS_A_SECOND, _SHORTEST, _LONGEST = 56, 64.0, 870.0  # the default limit, which leaves time to load and publish
# Of the time for links. Text has time of its own.
_SHARES = {"training": 0.64, "learning from text": 0, "mining rules": 0.1, "weighing signals": 0.15, "finishing": 0.11}
_LONGEST_READING, _READING_SHARE = 600.0, 0.2  # in seconds, where no limit is named; of the progress shown
_PLANNED_SHARE = 0.7  # of the time for mining, so that a slower machine still finishes
_OVERTIME = 0.33  # of the time for reranking: how much later the whole graph's rules may be ready
_HELD_OUT_SHARE, _FEWEST_FACTS, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.08, 24, 60, 12_000
_SMALL_GRAPH, _MODEST_GRAPH = 3_000, 50_000  # facts: with so few, several folds are needed, or can be afforded
_SOLVED = 0.95  # MRR
_QUESTIONS_A_FACT, _MOST_CALIBRATED = 8, 3000  # each is ranked, corrupted and checked
_FULL_EFFORT_SECONDS, _FACTS_FOR_TERMS, _DEFINITIONS_TRIED = 2.0, 150, 6


@single_threaded_maths()
def train(
    graph: Graph, options: TrainOptions, control: Control, relations: Sequence[str] = (), reading: Reading | None = None
) -> tuple[Model, dict[str, Any]]:
    """A model that has learned from every fact, and a report of JSON values. ``relations`` are their names."""
    requirements.check(graph, options)
    targets = [number for number, name in enumerate(relations) if name in options.targets]
    if not options.reads_text:
        graph, reading = replace(graph, attributes=graph.attributes.without_texts()), None
    corpus, of_text, clock, stages = _read(graph, reading or Reading(), options, control)
    matrices, *ranking, last, rest = clock.divided(stages)
    rng, (graph, bins) = np.random.default_rng(options.seed), described(graph, {})
    gaps = find_gaps(graph, targets) if options.preset == "auto" else []
    folds = _folds(graph, options, gaps, targets, corpus, ranking[-1].seconds, rng)
    fitted = _fit_matrices(graph, folds, options, matrices)
    ranker, trials = _fit_ranker(graph, folds, gaps, fitted, corpus, options, ranking)

    last.control.report(Progress(0, "calibrating"))
    most = int(np.clip(last.seconds / question_seconds(ranker) / _QUESTIONS_A_FACT, _FEWEST_HELD_OUT, _MOST_CALIBRATED))
    trials = _thinned(trials, most, rng)
    defined = _thinned(_definition_trials(ranker.known, rng), most // 4, rng)
    calibration, tables = calibrate(graph, trials + defined, (trials[0].ranker if trials else ranker), most, rng)
    figures, warnings, lineage = report.measure(graph, folds, trials, gaps, targets, relations)

    last.control.report(Progress(0.7, "learning equality"))
    terms, duplicates = _fit_equality(graph, trials, calibration, last.seconds, options.seed, rng)

    embedding = fitted.embedding if len(graph.facts) else None
    predictors, of_cells = cells.fit_cells(
        graph, embedding, options.targets, rest.seconds, options.seed, rest.control, corpus
    )
    control.report(Progress(1, "publishing"))
    cut_short = bool(fitted.chosen.get("cut_short") or clock.missed)
    chosen = fitted.chosen | report.ranking_chosen(ranker, folds) | report.measured_on(targets, gaps, relations)
    seconds = options.max_seconds or clock.seconds
    chosen |= {"max_seconds": seconds, "cut_short": cut_short, "blends": options.blends, "text": options.reads_text}
    model = Model(ranker, calibration, terms, duplicates, lineage, predictors, chosen, tables, bins)
    return model, {
        "chosen": chosen,
        "metrics": figures | ({"attributes": of_cells["attributes"]} if of_cells["attributes"] else {}),
        "warnings": report.cut_short(seconds) * cut_short + of_text + warnings + of_cells["warnings"],
        "curve": fitted.curve,
        "calibration": tables,
    }


def _read(
    graph: Graph, reading: Reading, options: TrainOptions, control: Control
) -> tuple[Corpus | None, report.Warnings, Clock, list[tuple[str, float]]]:
    """The corpus and its warnings. Then the clock for the rest of the job, and each stage's share of that."""
    allowed = options.max_seconds / 2 if options.max_seconds else _LONGEST_READING
    device, share = pick_device(options.device).type, _READING_SHARE * bool(reading.texts)
    corpus, warnings = read(reading, device, allowed, control.part(0, share))
    spent = min(reading.seconds_spent(corpus), allowed) if corpus else 0

    links = min(max(len(graph.facts) / _FACTS_A_SECOND, _SHORTEST), _LONGEST) if len(graph.facts) else 0
    for_cells = cells.default_seconds(graph)
    scale = min(_LONGEST / max(links + for_cells, 1), 1)
    needs = {name: part * links * scale for name, part in _SHARES.items()} | {
        "learning cells": for_cells * scale or 1e-9
    }
    needs["learning from text"] = wanted_seconds(graph) if corpus and options.blends else 0
    seconds = options.max_seconds - spent if options.max_seconds else max(sum(needs.values()), 1)
    # A second attempt may read otherwise than the first, and would then hold out facts that its checkpoint has learned.
    control = control.tied_to([seconds, bool(corpus)])
    return corpus, warnings, Clock.start(seconds, control.part(share, 1)), list(needs.items())


def _folds(
    graph: Graph,
    options: TrainOptions,
    gaps: list[Gap],
    targets: list[int],
    corpus: Corpus | None,
    seconds: float,
    rng: np.random.Generator,
) -> list[Fold]:
    """``seconds`` are those for reranking."""
    facts, has_text = len(graph.ordinary), corpus.has_text if corpus else None
    if facts < _FEWEST_FACTS:
        return []
    if wants_dense(graph, options):
        return split(graph, gaps, targets, 8, facts / 8, rng, has_text)
    # Gaps that come in groups give few independent examples a fold.
    several = facts < _SMALL_GRAPH or (facts < _MODEST_GRAPH and (targets or any(gap.path for gap in gaps)))
    affordable = seconds / 4 / question_seconds(graph)
    each = min(_HELD_OUT_SHARE * facts, max(affordable, _FEWEST_HELD_OUT), _MOST_HELD_OUT)
    return split(graph, gaps, targets, 3 if several else 1, each, rng, has_text)


def _fit_matrices(graph: Graph, folds: list[Fold], options: TrainOptions, clock: Clock) -> Fitted:
    if not len(graph.facts):
        entities, relations = (np.zeros((count, 1, 1, 1), np.float32) for count in (graph.entities, graph.relations))
        return Fitted(Embedding(entities, relations, None, False, entities.ravel()), (), {"model": None, "form": None})
    fit = fit_dense if wants_dense(graph, options) else fit_blocks
    return fit(graph, folds, options, clock.seconds, clock.control)


def _fit_ranker(
    graph: Graph,
    folds: list[Fold],
    gaps: list[Gap],
    fitted: Fitted,
    corpus: Corpus | None,
    options: TrainOptions,
    clocks: Sequence[Clock],
) -> tuple[Ranker, list[Trial]]:
    """The ranker for every fact, and trials that learned nothing from their own held-out facts."""

    def knowledge(seen: Graph, embedding: Embedding) -> Knowledge:
        placed = corpus.placed(embedding, seen) if corpus else embedding
        return Knowledge(seen, placed, gaps=tuple(gap.link for gap in gaps), corpus=corpus)

    trials = [knowledge(fold.graph, one) for fold, one in zip(folds, fitted.trials, strict=False)]
    whole, (of_text, mining, weighing) = knowledge(graph, fitted.embedding), clocks
    planned = _PLANNED_SHARE * mining.seconds
    if options.blends and not _is_solved(graph, folds, trials):
        if corpus and trials:
            seen, device = [one.graph for one in trials], pick_device(options.device)
            towers = fit_towers(graph, seen, corpus.units, options.seed, device, of_text)
            *trials, whole = (replace(one, towers=own) for one, own in zip((*trials, whole), towers, strict=True))
        each = planned / max(len(trials), 1)
        trials = [replace(one, **learn_rules(one.graph, gaps, each, options.seed, mining)) for one in trials]
        reranker, judged = fit_reranker(graph, folds, trials, weighing.go_on)
    else:  # an exact solution could only be spoiled
        reranker = Reranker()
        judged = [Trial(Ranker(known), fold.held_out) for fold, known in zip(folds, trials, strict=False)]

    whole = whole if "towers" in reranker.signals else replace(whole, towers={})
    if options.rules:
        # A lone trial's paths will do. In a small graph each held-out fact may be a good part of a path's support.
        paths = trials[0].rules if len(trials) == 1 and len(trials[0].rules) else None
        overtime = replace(weighing.part(1, 1 + _OVERTIME, mining.stage), control=Control())
        learned = learn_rules(graph, gaps, planned, options.seed, overtime, paths)
        # With no signals, paths still explain, and nothing reads the rest.
        whole = replace(whole, **learned) if reranker.signals else replace(whole, rules=learned["rules"])
    return Ranker(whole, reranker.with_denials(graph) if options.blends else reranker), judged


def _fit_equality(
    graph: Graph, trials: list[Trial], calibration: Calibration, seconds: float, seed: int, rng: np.random.Generator
) -> tuple[TermEquality, Duplicates]:
    effort = float(np.clip(seconds / (_FULL_EFFORT_SECONDS + 1e-5 * len(graph.facts)), 0.04, 1))
    few = _thinned(trials, int(_FACTS_FOR_TERMS * effort), rng)
    examples = [(Calibrated(trial.ranker, calibration).chances, trial.held_out) for trial in few]
    return fit_term_equality(graph, examples, seed), fit_duplicates(Traits(graph), rng, effort)


def _is_solved(graph: Graph, folds: list[Fold], trials: list[Knowledge]) -> bool:
    if len(graph.facts) > _SMALL_GRAPH or len(graph.descriptors) or not trials:
        return False
    found = [
        ranks(known.embedding.scores, fold.held_out, graph.answers) for fold, known in zip(folds, trials, strict=False)
    ]
    return metrics(np.concatenate(found))["mrr"] >= _SOLVED


def _thinned(trials: Sequence[Trial], most: int, rng: np.random.Generator) -> list[Trial]:
    """The trials with no more than about ``most`` held-out facts between them."""
    share = most / max(sum(len(trial.held_out) for trial in trials), 1)
    thin = [Trial(one.ranker, rng.permutation(one.held_out)[: int(share * len(one.held_out) + 0.99)]) for one in trials]
    return [trial for trial in thin if len(trial.held_out)]


def _definition_trials(known: Knowledge, rng: np.random.Generator) -> list[Trial]:
    """Forget a relation, and get it back from its definition alone: its own facts show how far that can be trusted."""
    graph, trials = known.graph, []
    defined = np.intersect1d(graph.named_relations, graph.ordinary[:, 1])
    for relation in rng.permutation(defined)[: _DEFINITIONS_TRIED if len(graph.facts) < _MODEST_GRAPH else 1]:
        own = graph.facts[:, 1] == relation
        without = graph.with_facts(graph.facts[~own])
        embedding = definitions.fit_definitions(known.embedding, without, np.arange(graph.relations) == relation)
        trials.append(Trial(Ranker(Knowledge(without, embedding)), graph.facts[own]))
    return trials
