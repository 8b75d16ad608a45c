"""Giving a fitted embedding its rules."""

import time
from dataclasses import replace

import numpy as np

from relatrix_models.control import Control, Progress
from relatrix_models.evaluation import Ranks, metrics, ranks
from relatrix_models.graph import Answers, Floats, Triples
from relatrix_models.ranker import Fit, Ranker, Trial
from relatrix_models.rules.mining import mine
from relatrix_models.rules.neighbours import Neighbours
from relatrix_models.rules.table import Rules, neutral_blend
from relatrix_models.rules.weighting import Shortlists, fit_blend, shortlists

DEFAULT_STEPS = 2_000_000
# A graph this small is mined again with its held-out facts, since each may be a good part of a rule's support.
_SMALL_GRAPH = 2000
_LEAST_HELD_OUT = 20


def with_rules(
    fit: Fit, control: Control | None = None, *, steps: int = DEFAULT_STEPS, seed: int = 0, deadline: float = np.inf
) -> Fit:
    """Mine rules in about ``steps`` steps of walking, and weigh them on the trials' held-out facts.

    Unless they clearly help there, they are kept only to explain, and no score changes. Walking stops early at
    ``deadline``, on the clock of ``time.monotonic``.
    """
    report = (control or Control()).report
    graph = fit.ranker.graph
    late = False

    def go_on(done: float) -> bool:
        nonlocal late
        report(Progress(0.7 * done, "mining rules"))
        late |= time.monotonic() > deadline
        return not late

    known = Answers(graph.ordinary)
    trials, lists = [], []
    for trial in fit.trials:
        neighbours = Neighbours(trial.ranker.graph)
        rules = mine(neighbours, steps // len(fit.trials), seed, go_on)
        trials.append(Trial(replace(trial.ranker, rules=rules), trial.held_out))
        if len(held_out := _ordinary(trial)):
            lists.append(shortlists(trial.ranker.embedding, neighbours, rules, held_out, known))
    if len(trials) != 1 or len(graph.ordinary) <= _SMALL_GRAPH:
        rules = mine(Neighbours(graph), steps, seed, go_on)

    report(Progress(0.8, "weighing rules"))
    blend, verdict = _weigh(trials, Shortlists.join(lists), known) if lists else (neutral_blend(0), {})
    chosen = fit.chosen | {"rules": len(rules), "rules_blended": bool(len(blend))} | verdict
    return Fit(
        _blended(fit.ranker, rules, blend),
        tuple(Trial(_blended(trial.ranker, trial.ranker.rules, blend), trial.held_out) for trial in trials),
        chosen | ({"cut_short": True} if late else {}),
        fit.curve,
    )


def _ordinary(trial: Trial) -> Triples:
    return trial.held_out[~trial.ranker.graph.is_higher_order(trial.held_out)]


def _blended(ranker: Ranker, rules: Rules, blend: Floats) -> Ranker:
    """A relation with no facts, known only by its definition, is left to its matrices."""
    has_facts = np.isin(np.arange(len(blend)) >> 1, ranker.graph.ordinary[:, 1])
    return replace(ranker, rules=replace(rules, blend=np.where(has_facts[:, None], blend, neutral_blend(len(blend)))))


def _weigh(trials: list[Trial], lists: Shortlists, known: Answers) -> tuple[Floats, dict[str, float]]:
    """The blend, and its worth: each half of the held-out facts is ranked with weights from the other half."""
    links = 2 * trials[0].ranker.graph.relations
    plain: list[Ranks] = []
    blended: list[Ranks] = []
    for half in (0, 1):
        blend = fit_blend(lists[lists.facts % 2 != half], links)
        for trial in trials:
            facts = _ordinary(trial)[half::2]
            plain.append(ranks(trial.ranker.embedding.scores, facts, known))
            blended.append(ranks(_blended(trial.ranker, trial.ranker.rules, blend).scores, facts, known))
    before, after = np.concatenate(plain), np.concatenate(blended)
    gains = 1 / after - 1 / before
    helps = len(gains) >= 2 * _LEAST_HELD_OUT and gains.mean() > gains.std() / np.sqrt(len(gains))
    verdict = {
        "validation_mrr_without_rules": metrics(before)["mrr"],
        "validation_mrr_with_rules": metrics(after if helps else before)["mrr"],
    }
    return fit_blend(lists, links) if helps else neutral_blend(0), verdict
