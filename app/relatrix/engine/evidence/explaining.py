"""The evidence to show for a statement. Every fact cited is one that is stored now."""

from collections import Counter
from collections.abc import Iterable, Iterator

from relatrix.engine.evidence.reasons import Reason, Search
from relatrix.engine.evidence.texts import TextSearch
from relatrix.engine.numbering import ABSENT
from relatrix.engine.relations import joining
from relatrix.engine.view import View
from relatrix.schemas.common import Notice
from relatrix.schemas.facts import Statement
from relatrix.schemas.questions import Evidence, Explanation, Verdict

_MOST_EVIDENCE = 10
_MOST_ALIKE = 3


def explain(view: View, statement: Statement, verdict: Verdict) -> Explanation:
    fact = view.lookup.statement(statement)
    reasons, by_text = Search(view, fact).reasons(), TextSearch.of(view, fact)
    evidence = shown(view, sorted(reasons + by_text.reasons(), key=lambda one: -one.merit) if by_text else reasons)
    if verdict.holds and not verdict.known and verdict.probability is not None:
        evidence[:0] = _by_definition(view, fact, verdict.probability)
        if not evidence and by_text and (found := by_text.analogies())[1]:
            support, facts = int(view.snapshot.kinds.uses[fact[1]]), [view.triple(*step) for step in found[1]]
            evidence = [
                Evidence(kind="text", rule=found[0], confidence=verdict.probability, support=support, facts=facts)
            ]
    explanation = Explanation(evidence=evidence[:_MOST_EVIDENCE], **dict(verdict))
    if not evidence:
        detail = "No other stored fact, path, rule or text supports this statement."
        explanation.warnings.append(Notice(code="no_evidence", detail=detail))
    return explanation


def shown(view: View, reasons: Iterable[Reason], most: int = _MOST_EVIDENCE) -> list[Evidence]:
    """Inverse relations give one reason in many forms, and long chains are many. Neither may crowd out the rest."""
    kept: list[Evidence] = []
    seen: Counter[object] = Counter()
    for kind, rule, record, steps, _, _ in reasons:
        undirected = frozenset((link >> 1, frozenset((start, end))) for start, link, end in steps)
        likeness = frozenset(ends for _, ends in undirected) if len(steps) <= 2 else len(steps)
        if undirected in seen and len(steps) > 1:  # the same chain again, or a symmetric relation read the other way
            continue
        seen.update([undirected, likeness])
        if seen[likeness] <= _MOST_ALIKE and len(kept) < most:
            facts = [view.triple(*step) for step in steps]
            kept.append(
                Evidence(kind=kind, rule=rule, confidence=record.confidence, support=record.support, facts=facts)
            )
    return kept


def _by_definition(view: View, fact: tuple[int, int, int], probability: float) -> Iterator[Evidence]:
    """The facts about a relation that the model knows by nothing else, each with a fact of the one that it names."""
    subject, relation, target = fact
    snapshot, model_link = view.snapshot, view.model_link(2 * relation)
    if (
        view.loaded is None
        or model_link == ABSENT
        or not view.loaded.model.ranker.context.statistics.is_defined[model_link]
    ):
        return
    links, others = snapshot.stored.around(relation)
    about = snapshot.kinds.slots.reshape(-1)[links] & ((others != relation) | (links & 1 == 0))
    for link, other in sorted(zip(links[about].tolist(), others[about].tolist(), strict=True))[:_MOST_EVIDENCE]:
        definition = view.triple(relation, link, other)
        joined = [
            view.triple(start, 2 * other, end)
            for start, end in ((subject, target), (target, subject))
            if start != end and view.ends_at_relation(link) and other in joining(snapshot.stored, start, end)
        ]
        rule = f"{definition.relation}({definition.subject}, {definition.object})"
        support, facts = int(snapshot.kinds.uses[link >> 1]), [definition, *joined[:1]]
        yield Evidence(kind="higher_order", rule=rule, confidence=probability, support=support, facts=facts)
