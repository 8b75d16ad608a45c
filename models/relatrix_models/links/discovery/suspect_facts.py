"""Stored facts that the rest of the graph speaks against.

A model believes what it was trained on, so each fact is judged by a quick model that was trained without it.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from relatrix_models.data.features import Features
from relatrix_models.data.graph import Floats, Graph, Triples, no_triples
from relatrix_models.embedding.fit import fit_fold_embeddings
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.links.calibration.calibrated import as_chances
from relatrix_models.links.calibration.features import matrix_scores
from relatrix_models.links.calibration.observations import HELD_OUT, SAMPLED, Observations, corrupt, observe
from relatrix_models.links.calibration.statements import fit_checker
from relatrix_models.links.holdout import Fold
from relatrix_models.links.ranker import Ranker, question_seconds
from relatrix_models.links.rules.constants import mine_constants
from relatrix_models.model import Model

_FOLDS, _DENSE_FOLDS = 5, 8
_SECONDS_FOR_JUDGING = 60.0
_CORRUPTED_A_FOLD = 1000
_TRUE_SHARE = 0.95  # of stored facts, before any is looked at


def suspect(model: Model, graph: Graph, limit: int, relation: int | None, control: Control) -> tuple[Triples, Floats]:
    """Ordinary facts and the chance that each is true, the least likely first."""
    rng = np.random.default_rng(0)
    facts = _examined(model, graph, relation)
    if not len(facts) or len(graph.ordinary) < 2:
        return no_triples(), np.empty(0, dtype=np.float32)
    graph, dense = model.described(graph)[0], model.chosen["form"] == "dense"
    parts = np.array_split(rng.permutation(facts), min(_DENSE_FOLDS if dense else _FOLDS, len(facts)))
    folds = [Fold(graph.without(part), no_triples(), part, np.arange(len(part))) for part in parts]
    quiet = Control(control.part(0, 0.9).report)
    trials = fit_fold_embeddings(graph, folds, model.chosen, quiet)
    observed = []
    for fold, embedding in zip(folds, trials, strict=True):
        corpus = model.ranker.known.corpus
        placed = corpus.placed(embedding, fold.graph) if corpus else embedding
        # Rules that name an answer would remember the fact being judged.
        known = replace(model.ranker.known, graph=fold.graph, embedding=placed, classifiers={})
        if len(known.constants.links):
            known = replace(known, constants=mine_constants(fold.graph, Features.of(fold.graph), 5, lambda: True))
        ranker, sampled = (
            Ranker(known, replace(model.ranker.reranker, network=None)),
            rng.choice(fold.held_out, _CORRUPTED_A_FOLD),
        )
        observed.append(observe(ranker, {HELD_OUT: fold.held_out, SAMPLED: corrupt(graph, sampled, rng)}))
    control.report(Progress(0.95, "judging facts"))
    seen = Observations.join(observed)
    stored = seen[seen.sources == HELD_OUT]
    log_odds = fit_checker(seen, graph.relations).log_odds(stored.features, stored.relations, stored.groups)
    worst = np.argsort(log_odds, kind="stable")[:limit]
    return np.concatenate(parts)[worst], as_chances(log_odds[worst] + np.float32(logit(_TRUE_SHARE)))


def _examined(model: Model, graph: Graph, relation: int | None) -> Triples:
    """Every fact if time allows. Otherwise, those that the model fits worst, compared with others of their relation."""
    facts = graph.ordinary if relation is None else graph.ordinary[graph.ordinary[:, 1] == relation]
    most = int(_SECONDS_FOR_JUDGING / question_seconds(model.ranker)) // 2
    if len(facts) <= most:
        return facts
    fit = matrix_scores(model.ranker.known, facts).sum(axis=1)
    fit -= (np.bincount(facts[:, 1], fit) / np.maximum(np.bincount(facts[:, 1]), 1))[facts[:, 1]]
    return facts[np.sort(np.argsort(fit, kind="stable")[:most])]
