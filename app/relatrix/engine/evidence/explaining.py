"""The evidence to show for a statement. Every fact cited is one that is stored now."""

from collections import Counter
from collections.abc import Iterable, Iterator

from relatrix.engine.evidence.reason import Fact, Reason
from relatrix.engine.evidence.rule_search import RuleSearch
from relatrix.engine.evidence.texts import TextSearch
from relatrix.engine.numbering import ABSENT
from relatrix.engine.view import View
from relatrix.schemas.common import Notice
from relatrix.schemas.facts import Statement
from relatrix.schemas.questions import Evidence, Explanation, Verdict
from relatrix_models.data import direction_of, forward_link, relation_of

_MOST_EVIDENCE = 10
_MOST_OF_ONE_SHAPE = 3


def explain(view: View, statement: Statement, verdict: Verdict) -> Explanation:
    """The verdict on a statement with its evidence, the strongest first, or with a warning that there is none."""
    fact = view.lookup.statement(statement)
    reasons = RuleSearch(view, fact).find_reasons()
    text_search = TextSearch.of(view, fact)
    if text_search:
        reasons = sorted(reasons + text_search.find_reasons(), key=lambda reason: -reason.strength)
    evidence = select_evidence(view, reasons)

    is_predicted_true = verdict.holds and not verdict.known
    if is_predicted_true and verdict.probability is not None:
        evidence = [*_cite_definitions(view, fact, verdict.probability), *evidence]
        if text_search and not evidence:
            evidence = _cite_similar_pairs(view, text_search, fact, verdict.probability)

    explanation = Explanation(evidence=evidence[:_MOST_EVIDENCE], **dict(verdict))
    if not evidence:
        detail = "No other stored fact, path, rule or text supports this statement."
        explanation.warnings.append(Notice(code="no_evidence", detail=detail))
    return explanation


def select_evidence(view: View, reasons: Iterable[Reason], most: int = _MOST_EVIDENCE) -> list[Evidence]:
    """The first reasons, in names, without too many of one shape.

    Inverse relations give one reason in many forms, and long chains are many. Neither may crowd out the rest. So short
    chains through the same names have one shape, and so have all long chains of one length.
    """
    selected: list[Evidence] = []
    seen_chains = set()
    shape_counts: Counter[object] = Counter()
    for reason in reasons:
        steps = reason.steps
        chain = frozenset((relation_of(link), frozenset((start, end))) for start, link, end in steps)
        if len(steps) > 1 and chain in seen_chains:  # again, or with a symmetric relation read the other way
            continue
        seen_chains.add(chain)
        shape = frozenset(ends for _, ends in chain) if len(steps) <= 2 else len(steps)
        shape_counts[shape] += 1
        if shape_counts[shape] <= _MOST_OF_ONE_SHAPE and len(selected) < most:
            selected.append(
                Evidence(
                    kind=reason.kind,
                    rule=reason.rule,
                    confidence=reason.counts.confidence,
                    support=reason.counts.support,
                    facts=[view.triple(*step) for step in steps],
                )
            )
    return selected


def _cite_definitions(view: View, fact: Fact, probability: float) -> Iterator[Evidence]:
    """Where the model knows the statement's relation only by facts about it, such as its inverse: those facts.

    Each comes with a fact of the relation that it names, if one joins the statement's two ends.
    """
    subject, relation, target = fact
    snapshot = view.snapshot
    model_link = view.model_link(forward_link(relation))
    if view.loaded is None or model_link == ABSENT:
        return
    if not view.loaded.model.ranker.context.statistics.is_defined[model_link]:
        return

    links, others = snapshot.stored.around(relation)
    starts_at_relation = snapshot.kinds.slots.reshape(-1)[links]
    is_loop_again = (others == relation) & (direction_of(links) == 1)
    is_definition = starts_at_relation & ~is_loop_again
    definitions = sorted(zip(links[is_definition].tolist(), others[is_definition].tolist(), strict=True))
    for link, other in definitions[:_MOST_EVIDENCE]:
        definition = view.triple(relation, link, other)
        facts = [definition]
        if subject != target and view.ends_at_relation(link):
            for start, end in ((subject, target), (target, subject)):
                if snapshot.truth(start, other, end):
                    facts.append(view.triple(start, forward_link(other), end))
                    break
        rule = f"{definition.relation}({definition.subject}, {definition.object})"
        support = int(snapshot.kinds.uses[relation_of(link)])
        yield Evidence(kind="higher_order", rule=rule, confidence=probability, support=support, facts=facts)


def _cite_similar_pairs(view: View, text_search: TextSearch, fact: Fact, probability: float) -> list[Evidence]:
    """The last resort where text ranks: stored facts whose two ends read like the statement's. One item, or none."""
    rule, steps = text_search.find_similar_pairs()
    if not steps:
        return []
    support = int(view.snapshot.kinds.uses[fact[1]])
    facts = [view.triple(*step) for step in steps]
    return [Evidence(kind="text", rule=rule, confidence=probability, support=support, facts=facts)]
