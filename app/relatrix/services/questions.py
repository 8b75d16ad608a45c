"""Answering questions. Each request sees one revision of the facts, and one model unless its items pin others."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from relatrix.engine import cells, checks, compound_questions, equality, evidence, queries, similar
from relatrix.engine.ranking import Ranking
from relatrix.engine.view import View
from relatrix.schemas.cells import Constraint, ConstraintSearch, Predict
from relatrix.schemas.common import Failure, Page, Refusal
from relatrix.schemas.facts import Statement
from relatrix.schemas.questions import (
    Explanation,
    Queries,
    Query,
    Similar,
    SimilarParameters,
    Statements,
    TermPairs,
    Verdict,
)
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.services.duplicates import Sameness
from relatrix.services.replies import Results
from relatrix.store.graphs import Head

# Up to this size a question takes a millisecond or two, which is not worth handing to a thread.
_QUICK_WEIGHTS, _QUICK_FACTS = 4_000_000, 200_000
_ANSWERS_AT_ONCE = 100_000  # as objects they take several times the memory of their JSON
_CHECKS_AT_ONCE = 250


def ask(service: Service, graph: str, query: Query, at: Head | None = None) -> Ranking | Failure:
    view = loading.view(service, graph, query.model_version, at)
    view.work.check()
    return queries.answer(view, [query])[0]


def ask_at_once(service: Service, at: Head | None, query: Query) -> Ranking | Failure | None:
    """As ``ask``, or None unless the answer is quick enough to work out on the event loop."""
    if query.model_version is not None or query.where is not None or not queries.is_plain(query):
        return None
    view = at and loading.view_at_hand(service, at)
    if view is None or view.loaded is None:
        return None
    context = view.loaded.model.ranker.context
    has_quick_products = context.sign_budget or context.embedding.entities.size <= _QUICK_WEIGHTS
    if not has_quick_products or view.snapshot.size > _QUICK_FACTS:
        return None
    if query.relation not in view.snapshot.ids or (query.subject or query.object) not in view.snapshot.ids:
        return None  # near names take a search
    return queries.answer(view, [query])[0]


def ask_all(service: Service, graph: str, request: Queries) -> Results:
    loading.head(service, graph)
    results = Results()
    by_version: dict[int | None, dict[int, Query]] = defaultdict(dict)
    for place, query in results.valid(request.queries).items():
        by_version[query.model_version][place] = query
    for version, asked in by_version.items():
        try:
            view = loading.view(service, graph, version or request.model_version)
        except Refusal as refusal:
            if version is None:
                raise
            for place in asked:
                results.put(place, Failure(error=refusal.problem))
        else:
            _answer(view, asked, results)
    return results


def _answer(view: View, asked: dict[int, Query], results: Results) -> None:
    compound = {place: query for place, query in asked.items() if query.is_compound}
    compound_questions.check_steps_shown(view, list(compound.values()))
    results.each(compound, lambda query: queries.answer(view, [query])[0])
    if others := {place: query for place, query in asked.items() if place not in compound}:
        at_once = _ANSWERS_AT_ONCE // max(query.limit for query in others.values())
        results.together(others, partial(queries.answer, view), at_once)


def most_alike(service: Service, graph: str, request: SimilarParameters) -> Similar:
    view = loading.view(service, graph, request.model_version)
    view.work.check()
    return similar.similar(view, request)


def check(service: Service, graph: str, request: Statements) -> Results:
    view, results = loading.view(service, graph, request.model_version), Results()
    results.together(results.valid(request.facts), partial(checks.check, view, prior=request.prior), _CHECKS_AT_ONCE)
    return results


def explain(service: Service, graph: str, request: Statements) -> Results:
    view, results = loading.view(service, graph, request.model_version), Results()
    statements = results.valid(request.facts)
    listed: Sequence[Statement] = list(statements.values())
    verdicts: list[Verdict | Failure] = []
    for first in view.work.paced(range(0, len(listed), _CHECKS_AT_ONCE)):
        verdicts += checks.check(view, listed[first : first + _CHECKS_AT_ONCE], request.prior)

    def explained(judged: tuple[Statement, Verdict | Failure]) -> Explanation | Failure:
        statement, verdict = judged
        return verdict if isinstance(verdict, Failure) else evidence.explain(view, statement, verdict)

    results.each(dict(zip(statements, zip(listed, verdicts, strict=True), strict=True)), explained)
    return results


def predict(service: Service, graph: str, request: Predict) -> Results:
    view, results = loading.view(service, graph, request.model_version), Results()
    results.together(results.valid(request.cells), partial(cells.predict, view, request), len(request.cells) or 1)
    return results


def constraints(service: Service, graph: str, search: ConstraintSearch) -> Page[Constraint]:
    view = View(loading.snapshot(service, loading.head(service, graph)), None)
    if search.type is not None:
        view.lookup.of_type(search.type)
    view.work.check()
    numbered = list(enumerate(cells.list_constraints(view.snapshot, search.type), start=1))
    first = paging.position(search, paging.NUMBER) or 0
    return paging.page(numbered[first:], search, lambda one: one[0], lambda one: one[1])


def equal(service: Service, graph: str, request: TermPairs) -> Results:
    view, results = loading.view(service, graph, request.model_version), Results()
    results.each(results.valid(request.pairs), partial(equality.equal, view, Sameness(service, graph, view)))
    return results
