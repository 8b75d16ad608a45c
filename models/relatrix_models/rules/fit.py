"""Giving a fitted embedding its rules."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Answers, Floats, Triples
from relatrix_models.ranking.evaluation import Ranks, clearly_better, metrics, ranks
from relatrix_models.ranking.ranker import Fit, Ranker, Trial
from relatrix_models.rules.mining import mine
from relatrix_models.rules.neighbours import Neighbours
from relatrix_models.rules.table import Rules, neutral_blend
from relatrix_models.rules.weighting import Shortlister, Shortlists, fit_blend

_SMALL_GRAPH = 2000  # facts
_STEPS_A_FACT, _MOST_STEPS = 2000, 1_000_000
_FEWEST_QUESTIONS, _MANY_QUESTIONS = 40, 300
_NEARLY_SOLVED, _SOLVED = 0.8, 0.95  # held-out MRR
_FACTS_AT_ONCE = 128
_LISTING_SHARE = 0.5  # of the time for weighing


@dataclass
class Deadline:
    """Reports progress, and says whether there is time to go on. ``moment`` is on the clock of ``time.monotonic``."""

    moment: float
    control: Control
    stage: str = "mining rules"
    passed: bool = False

    def go_on(self, done: float) -> bool:
        self.control.report(Progress(done, self.stage))
        self.passed |= time.monotonic() > self.moment
        return not self.passed


def with_rules(
    fit: Fit, control: Control | None = None, *, seed: int = 0, deadline: float = math.inf, mined: Rules | None = None
) -> Fit:
    """Mine rules, and weigh them on the trials' held-out facts. ``mined`` are rules that the trials already have.

    Unless they clearly help there, they are kept only to explain, and no score changes. Past ``deadline``, on the
    clock of ``time.monotonic``, it makes do with the facts that it has looked at.
    """
    control, graph = control or Control(), fit.ranker.graph
    steps = min(_STEPS_A_FACT * len(graph.ordinary), _MOST_STEPS)
    mining = Deadline(deadline, Control())
    known, trials = Answers(graph.ordinary), list(fit.trials)
    if mined is None and (mrr := _plain_mrr(trials, known)) >= _SOLVED:
        blend, verdict = neutral_blend(0), _verdict(mrr, mrr)  # not worth mining every trial for
    else:
        for number, trial in enumerate(trials):
            own = mined
            if own is None:
                own = mine(Neighbours(trial.ranker.graph), steps // len(trials), seed, mining.go_on)
            trials[number] = Trial(replace(trial.ranker, rules=own), trial.held_out)
        blend, verdict = _weigh(trials, known, control, deadline)
    # In a small graph each held-out fact may be a good part of a rule's support.
    if mined is None or (len(mined) and trials and len(graph.ordinary) <= _SMALL_GRAPH and time.monotonic() < deadline):
        mined = mine(Neighbours(graph), steps, seed, mining.go_on)

    chosen = fit.chosen | {"rules": len(mined), "rules_blended": bool(len(blend))} | verdict
    return Fit(
        _blended(replace(fit.ranker, rules=mined), blend),
        tuple(Trial(_blended(trial.ranker, blend), trial.held_out) for trial in trials),
        chosen | ({"cut_short": True} if mining.passed else {}),
        fit.curve,
    )


def blended_ranks(ranker: Ranker, held_out: Triples, known: Answers) -> Ranks:
    """With the blend that suits these very facts: a little flattering, but equally so to every embedding."""
    blend = fit_blend(Shortlister(ranker, known)(held_out), 2 * ranker.graph.relations)
    return ranks(_blended(ranker, blend).scores, held_out, known)


def _blended(ranker: Ranker, blend: Floats) -> Ranker:
    """A relation with no facts, known only by its definition, is left to its matrices."""
    facts = np.bincount(ranker.graph.ordinary[:, 1], minlength=ranker.graph.relations)
    blend = np.where(facts.repeat(2)[: len(blend), None] > 0, blend, neutral_blend(len(blend)))
    return replace(ranker, rules=replace(ranker.rules, blend=blend))


def _weigh(trials: list[Trial], known: Answers, control: Control, deadline: float) -> tuple[Floats, dict[str, Any]]:
    """The blend, and its worth: each half of the held-out facts is ranked with weights from the other half."""
    batches = _batches(trials)
    if not batches:
        return neutral_blend(0), {}
    now = time.monotonic()
    listing = Deadline(now + (deadline - now) * _LISTING_SHARE, control.part(0, _LISTING_SHARE), "weighing rules")
    listers = [Shortlister(trial.ranker, known) for trial in trials]
    parts = []
    for number, facts in batches:
        parts.append(listers[number](facts))
        if len(parts) < len(batches) and not listing.go_on(len(parts) / len(batches)):
            break
    del listers
    lists, links = Shortlists.join(parts), 2 * trials[0].ranker.graph.relations
    halves = [fit_blend(lists[lists.facts % 2 != half], links) for half in (0, 1)]
    whole = fit_blend(lists, links)

    judging = Deadline(deadline, control.part(_LISTING_SHARE, 1), listing.stage)
    rankers = [[_blended(trial.ranker, blend) for blend in halves] for trial in trials]
    plain: list[Ranks] = []
    blended: list[Ranks] = []
    for done, (number, facts) in enumerate(batches, start=1):
        for half, ranker in enumerate(rankers[number]):
            plain.append(ranks(ranker.embedding.scores, facts[half::2], known))
            blended.append(ranks(ranker.scores, facts[half::2], known))
        if done < len(batches) and not judging.go_on(done / len(batches)):
            break
    before, after = np.concatenate(plain), np.concatenate(blended)
    helps = _helps(before, after)
    verdict = _verdict(metrics(before)["mrr"], metrics(after if helps else before)["mrr"])
    if listing.passed or judging.passed:
        verdict["cut_short"] = True
    return whole if helps else neutral_blend(0), verdict


def _plain_mrr(trials: list[Trial], known: Answers) -> float:
    found = [ranks(trials[number].ranker.embedding.scores, facts, known) for number, facts in _batches(trials)]
    return metrics(np.concatenate([np.empty(0), *found]))["mrr"]


def _verdict(without_rules: float, with_rules: float) -> dict[str, Any]:
    return {"validation_mrr_without_rules": without_rules, "validation_mrr_with_rules": with_rules}


def _helps(before: Ranks, after: Ranks) -> bool:
    """The blend nearly always helps, so with many questions the doubt goes its way, if there is room to gain."""
    if len(before) < _FEWEST_QUESTIONS:
        return False
    if metrics(before)["mrr"] >= _NEARLY_SOLVED:
        return clearly_better(after, before)
    return clearly_better(after, before, errors=-1 if len(before) >= _MANY_QUESTIONS else 0)


def _batches(trials: list[Trial]) -> list[tuple[int, Triples]]:
    """The ordinary held-out facts, some at a time, with the number of their trial."""
    batches = []
    for number, trial in enumerate(trials):
        facts = trial.held_out[~trial.ranker.graph.is_higher_order(trial.held_out)]
        batches += [(number, facts[first : first + _FACTS_AT_ONCE]) for first in range(0, len(facts), _FACTS_AT_ONCE)]
    return batches
