"""What speaks against a stored fact: the answer that was expected instead, and ends of the wrong kind.

A fact answers two questions, one from each end. A *rival* is another answer to one of them. Numbers are the store's.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from relatrix.engine import routes
from relatrix.engine.evidence import wording
from relatrix.engine.evidence.explaining import select_evidence
from relatrix.engine.evidence.reason import Fact, Reason, Step, read_both_ways
from relatrix.engine.evidence.rule_counts import RuleCounts, counter_of
from relatrix.engine.evidence.rule_search import RuleSearch
from relatrix.engine.view import View
from relatrix_models.data import Ids, forward_link, relation_of

_RIVALS_TRIED = 3  # for each question
_MOST_EVIDENCE = 3
_LEAST_EXCLUSION = 0.95  # the share of those with one link that lack another, for the two to exclude each other


def explain_doubt(view: View, fact: Fact, *, with_evidence: bool) -> dict[str, Any]:
    """The fields ``expected`` and ``evidence`` of a suspect fact, all of whose names the model has."""
    counter = counter_of(view.snapshot)
    narrow, wide = read_both_ways(fact)
    if counter.pick_narrower(narrow.link) != narrow.link:
        narrow, wide = wide, narrow
    is_functional = counter.of_link(narrow.link).is_functional

    top_rivals: list[Step] = []  # one for each question
    to_explain: list[Step] = []
    for step in [narrow] if is_functional else [narrow, wide]:
        rivals = _rank_rivals(view, step)
        top_rivals += [step._replace(answer=rival) for rival in rivals[:1].tolist()]
        if not is_functional:  # where a question has many answers, another stored one is no reason to doubt this one
            rivals = rivals[~np.isin(rivals, view.snapshot.stored.to(step.anchor, step.link))]
        if with_evidence:
            to_explain += [step._replace(answer=rival) for rival in rivals[:_RIVALS_TRIED].tolist()]
    if not top_rivals:
        return {"expected": None, "evidence": []}

    reasons = {rival: found for rival in to_explain if (found := _find_decisive_reasons(view, rival, narrow))}
    if reasons:
        expected = max(reasons, key=lambda rival: reasons[rival][0].strength)
    else:
        expected = max(top_rivals, key=lambda rival: _is_stored(view, rival))
    evidence = select_evidence(view, reasons.get(expected, []), _MOST_EVIDENCE)
    if with_evidence:
        for step in (narrow, wide):
            exclusions = sorted(_find_exclusions(view, step), key=lambda reason: -reason.strength)
            evidence += select_evidence(view, exclusions, most=1)
    return {
        "expected": view.triple(*expected).model_dump() | {"known": _is_stored(view, expected)},
        "evidence": [one.model_dump() for one in evidence],
    }


def _is_stored(view: View, step: Step) -> bool:
    return view.snapshot.truth(*step.as_fact()) is True


def _find_decisive_reasons(view: View, rival: Step, doubted: Step) -> list[Reason]:
    """The reasons for a rival that speak for it more than for any other answer, the best first."""
    return [reason for reason in RuleSearch(view, rival.as_fact(), doubted).find_reasons() if not reason.is_tied]


def _rank_rivals(view: View, step: Step) -> Ids:
    """The other answers that the step's question could have, in the model's order."""
    assert view.loaded
    anchor, link, answer = step
    ids = view.loaded.numbering.entities.ids
    question = np.array([view.model_anchor(anchor, link)]), np.array([view.model_link(link)])
    scores = view.loaded.model.ranker.scores(*question)[0]
    is_gone, _ = view.loaded.emptied(view.snapshot)
    is_rival = ~is_gone & ~np.isin(ids, [anchor, answer, *view.snapshot.denied.to(anchor, link)])
    return ids[is_rival][np.argsort(-scores[is_rival], kind="stable")]


def _find_exclusions(view: View, step: Step) -> Iterator[Reason]:
    """Rules such as "who has a husband is nobody's uncle", where this fact is the anchor's only one of its link."""
    anchor, link, answer = step
    snapshot = view.snapshot
    counter = counter_of(snapshot)
    own_links = routes.count_answers_by_link(snapshot.stored, anchor)
    if own_links[link] > 1:
        return
    base_rate = 1 - counter.of_link(link).anchor_count / snapshot.kinds.is_entity.sum()
    head = wording.chain(snapshot.names, [forward_link(relation_of(link))], "X", "Y")

    for other_link in own_links:
        neighbours = np.setdiff1d(snapshot.stored.to(anchor, other_link), [anchor, answer])
        is_higher_order = snapshot.kinds.slots[relation_of(other_link)].any()
        if is_higher_order or not len(neighbours):
            continue
        holders = counter.of_link(other_link).sampled_anchors
        lacking = int((snapshot.stored.count(holders, np.full_like(holders, link)) == 0).sum())
        counts = RuleCounts(support=lacking, conclusions=len(holders), cases=lacking, base_rate=base_rate)
        other_holders = len(holders) - (anchor in holders)  # the fact in doubt is no counterexample
        strength = counts._replace(conclusions=other_holders).strength()
        if strength and lacking >= _LEAST_EXCLUSION * other_holders:
            body = wording.chain(snapshot.names, [other_link], wording.variable(link), "A")
            yield Reason("path", f"¬{head} ⇐ {body}", counts, [Step(anchor, other_link, int(neighbours[0]))], strength)
