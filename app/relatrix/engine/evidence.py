"""Why a statement may hold. The rules come from the model, but every fact cited is one that is stored now."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

import numpy as np

from relatrix.engine import routes
from relatrix.engine.numbering import ABSENT
from relatrix.engine.relations import joining
from relatrix.engine.view import View
from relatrix.schemas.common import Notice
from relatrix.schemas.facts import Statement
from relatrix.schemas.questions import Evidence, Explanation, Verdict
from relatrix_models.data.graph import Ids

_MOST_EVIDENCE = 10
_MOST_ALIKE = 3
_MOST_RULES_TRIED = 200
_MOST_PATHS_TRIED = 20
_LEAST_SUPPORT = 2
_LEAST_CONFIDENCE = 0.05

_Fact = tuple[int, int, int]


def _varied(found: Iterable[Evidence]) -> list[Evidence]:
    """Inverse relations give one reason in many forms, and long chains are many. Neither may crowd out the rest."""
    kept: list[Evidence] = []
    seen: Counter[object] = Counter()
    for evidence in found:
        undirected = tuple((fact.relation, frozenset((fact.subject, fact.object))) for fact in evidence.facts)
        seen[undirected] += 1
        if seen[undirected] > 1:  # the same chain, with a symmetric relation read the other way
            continue
        likeness = tuple(ends for _, ends in undirected) if len(undirected) <= 2 else len(undirected)
        seen[likeness] += 1
        if seen[likeness] <= _MOST_ALIKE:
            kept.append(evidence)
        if len(kept) == _MOST_EVIDENCE:
            break
    return kept


class Explainer:
    """One request's."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._subjects: dict[int, Ids] = {}

    def explain(self, statement: Statement, verdict: Verdict) -> Explanation:
        fact = self._view.lookup.statement(statement)
        evidence = _varied(self._by_rule(fact)) or _varied(self._by_path(fact))
        if verdict.holds and verdict.probability is not None:
            evidence += islice(self._by_definition(fact, verdict.probability), _MOST_EVIDENCE)
        evidence.sort(key=lambda found: (-found.confidence, len(found.facts), -found.support, found.rule))
        explanation = Explanation(evidence=evidence[:_MOST_EVIDENCE], **dict(verdict))
        if not evidence:
            detail = "No other stored fact, path or rule supports this statement."
            explanation.warnings.append(Notice(code="no_evidence", detail=detail))
        return explanation

    def _by_rule(self, fact: _Fact) -> Iterator[Evidence]:
        """The model's rules that fire here, best first, whichever way round they were mined."""
        view = self._view
        if view.loaded is None or (link := view.model_link(2 * fact[1])) == ABSENT:
            return
        rules, relations = view.loaded.model.ranker.known.rules, view.loaded.numbering.relations.ids
        by_path = {tuple(step ^ 1 for step in reversed(rule.path)): rule for rule in rules.for_link(link + 1)}
        by_path |= {rule.path: rule for rule in rules.for_link(link)}
        for steps, rule in sorted(by_path.items(), key=lambda item: (-item[1].confidence, len(item[0])))[
            :_MOST_RULES_TRIED
        ]:
            path = [2 * int(relations[step >> 1]) + (step & 1) for step in steps]
            yield from self._grounded("rule", fact, path, rule.confidence, rule.support)

    def _by_path(self, fact: _Fact) -> Iterator[Evidence]:
        """Short paths between the two names, counted on the spot: for when there is no model, or no rule fires."""
        subject, relation, target = fact
        snapshot = self._view.snapshot
        if relation not in self._subjects:
            self._subjects[relation] = np.unique(snapshot.facts[snapshot.facts[:, 1] == relation, 0])
        for path in routes.short_paths(snapshot.stored, subject, target)[:_MOST_PATHS_TRIED]:
            if path != (2 * relation,):
                joined, support = routes.track_record(snapshot.stored, self._subjects[relation], path, 2 * relation)
                if support >= max(_LEAST_SUPPORT, _LEAST_CONFIDENCE * joined):
                    yield from self._grounded("path", fact, path, support / joined, support)

    def _grounded(
        self, kind: Literal["rule", "path"], fact: _Fact, path: Sequence[int], confidence: float, support: int
    ) -> Iterator[Evidence]:
        """One chain of stored facts along the path, if there is one that does not lean on the statement itself."""
        subject, relation, target = fact
        itself = {(subject, 2 * relation, target), (target, 2 * relation + 1, subject)}
        for route in routes.along(self._view.snapshot.stored, subject, path, target):
            if itself.isdisjoint(route):
                facts = [self._view.triple(*step) for step in route]
                rule = self._in_words(relation, path)
                yield Evidence(kind=kind, rule=rule, confidence=confidence, support=support, facts=facts)
                return

    def _by_definition(self, fact: _Fact, probability: float) -> Iterator[Evidence]:
        """Higher-order facts about the relation, with the facts that join the two names by the relation they name."""
        subject, relation, target = fact
        view, snapshot = self._view, self._view.snapshot
        links, others = snapshot.stored.around(relation)
        about = snapshot.kinds.slots.reshape(-1)[links]
        for link, other in sorted(zip(links[about].tolist(), others[about].tolist(), strict=True)):
            definition = view.triple(relation, link, other)
            facts = [definition]
            for start, end in ((subject, target), (target, subject)):
                if other in joining(snapshot.stored, start, end) and (start, other, end) != fact:
                    facts.append(view.triple(start, 2 * other, end))
            rule = f"{definition.relation}({definition.subject}, {definition.object})"
            support = int(snapshot.kinds.uses[link >> 1])
            yield Evidence(kind="higher_order", rule=rule, confidence=probability, support=support, facts=facts)

    def _in_words(self, relation: int, path: Sequence[int]) -> str:
        """Such as ``has_father(X, Y) ⇐ has_mother(X, A) ∧ has_husband(A, Y)``."""
        names = self._view.snapshot.names
        stops = ["X", *"ABCDEFG"[: len(path) - 1], "Y"]
        atoms = [
            f"{names[link >> 1]}({there}, {here})" if link & 1 else f"{names[link >> 1]}({here}, {there})"
            for here, link, there in zip(stops, path, stops[1:], strict=False)
        ]
        return f"{names[relation]}(X, Y) ⇐ {' ∧ '.join(atoms)}"
