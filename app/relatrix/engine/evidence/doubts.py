"""What speaks against a stored fact: the answer that was expected instead, and ends of the wrong kind."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from relatrix.engine import routes
from relatrix.engine.evidence import wording
from relatrix.engine.evidence.explaining import shown
from relatrix.engine.evidence.reasons import Reason, Search, Step
from relatrix.engine.evidence.records import Record, counts_of
from relatrix.engine.view import View
from relatrix_models.data import Ids

_RIVALS, _MOST_EVIDENCE = 3, 3
_LEAST_EXCLUSION = 0.95


def doubt(view: View, fact: tuple[int, int, int], *, explained: bool) -> dict[str, Any]:
    """The fields ``expected`` and ``evidence`` of a suspect fact, all of whose names the model has."""
    subject, relation, target = fact
    counts, stored = counts_of(view.snapshot), view.snapshot.stored
    steps = [(subject, 2 * relation, target), (target, 2 * relation + 1, subject)]
    steps.sort(key=lambda step: step[1] != counts.narrower(2 * relation))
    is_single = counts.usage(steps[0][1]).is_single
    tried: list[Step] = []
    best: list[Step] = []
    for anchor, link, answer in steps[: 1 if is_single else 2]:
        rivals = _rivals(view, anchor, link, answer)
        best += [(anchor, link, rival) for rival in rivals[:1].tolist()]
        # Where a question has many answers, another stored one is no reason to doubt this one.
        rivals = rivals if is_single else rivals[~np.isin(rivals, stored.to(anchor, link))]
        tried += [(anchor, link, rival) for rival in rivals[: _RIVALS * explained].tolist()]
    if not best:
        return {"expected": None, "evidence": []}

    def reasons(step: Step) -> list[Reason]:
        return [one for one in Search(view, _as_fact(step), steps[0]).reasons() if not one.is_tied]

    found = {step: some for step in tried if (some := reasons(step))}
    unproved = max(best, key=lambda step: view.snapshot.truth(*_as_fact(step)) is True)
    instead = max(found, key=lambda step: found[step][0].merit, default=unproved)
    evidence = shown(view, found.get(instead, []), _MOST_EVIDENCE)
    for step in steps * explained:
        evidence += shown(view, sorted(_wrong_kind(view, step), key=lambda reason: -reason.merit), 1)
    expected = view.triple(*instead).model_dump() | {"known": view.snapshot.truth(*_as_fact(instead)) is True}
    return {"expected": expected, "evidence": [one.model_dump() for one in evidence]}


def _as_fact(step: Step) -> tuple[int, int, int]:
    start, link, end = step
    return (end, link >> 1, start) if link & 1 else (start, link >> 1, end)


def _rivals(view: View, anchor: int, link: int, answer: int) -> Ids:
    """The other answers, in the model's order."""
    assert view.loaded
    snapshot, ids = view.snapshot, view.loaded.numbering.entities.ids
    question = np.array([view.model_anchor(anchor, link)]), np.array([view.model_link(link)])
    scores = view.loaded.model.ranker.scores(*question)[0]
    barred = view.loaded.emptied(snapshot)[False] | np.isin(ids, [anchor, answer, *snapshot.denied.to(anchor, link)])
    return ids[~barred][np.argsort(-scores[~barred], kind="stable")]


def _wrong_kind(view: View, step: Step) -> Iterator[Reason]:
    """Rules such as "who has a husband is nobody's uncle", where this fact is the start's only one of its link."""
    start, link, end = step
    snapshot, counts = view.snapshot, counts_of(view.snapshot)
    links = routes.links_from(snapshot.stored, start)
    base_rate = 1 - counts.usage(link).questions / snapshot.kinds.is_entity.sum()
    for other in links if links[link] == 1 else ():
        alike = counts.usage(other).anchors
        without = int((snapshot.stored.count(alike, np.full_like(alike, link)) == 0).sum())
        neighbours = np.setdiff1d(snapshot.stored.to(start, other), [start, end])
        record, others = Record(without, len(alike), without, base_rate), len(alike) - (start in alike)
        merit = record._replace(conclusions=others).merit(0)  # the fact in doubt is no counterexample
        if (
            merit
            and without >= _LEAST_EXCLUSION * others
            and len(neighbours)
            and not snapshot.kinds.slots[other >> 1].any()
        ):
            head = wording.chain(snapshot.names, [link & ~1], "X", "Y")
            rule = f"¬{head} ⇐ {wording.chain(snapshot.names, [other], wording.variable(link), 'A')}"
            yield Reason("path", rule, record, [(start, other, int(neighbours[0]))], merit, False)
