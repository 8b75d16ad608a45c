"""Answering questions. Each request sees one revision of the facts, and one model unless its items pin others."""

from collections import defaultdict
from collections.abc import Sequence

from relatrix.engine import checks, equality, queries
from relatrix.engine.evidence import Explainer
from relatrix.engine.ranking import Ranking
from relatrix.schemas.common import Batch, Failure, Refusal
from relatrix.schemas.facts import Statement
from relatrix.schemas.questions import Equality, Explanation, Queries, Query, Statements, TermPairs, Verdict
from relatrix.services import loading
from relatrix.services.batches import each, valid_items
from relatrix.services.context import Service

# Up to this size a question takes about a millisecond, which is not worth handing to a thread.
_QUICK_WEIGHTS, _QUICK_FACTS = 4_000_000, 200_000


def ask(service: Service, graph: str, query: Query) -> Ranking | Failure:
    return queries.answer(loading.view(service, graph, query.model_version), [query])[0]


def ask_at_once(service: Service, graph: str, query: Query) -> Ranking | Failure | None:
    """As ``ask``, or None unless the answer is quick enough to work out on the event loop."""
    if query.model_version is not None or not queries.is_plain(query):
        return None
    view = loading.view_at_hand(service, graph)
    if view is None or view.loaded is None:
        return None
    if view.loaded.model.ranker.embedding.entities.size > _QUICK_WEIGHTS or len(view.snapshot.rows) > _QUICK_FACTS:
        return None
    return queries.answer(view, [query])[0]


def ask_all(service: Service, graph: str, request: Queries) -> Batch[Ranking]:
    def answer(valid: Sequence[Query]) -> list[Ranking | Failure]:
        by_version: dict[int | None, list[int]] = defaultdict(list)
        for place, query in enumerate(valid):
            by_version[query.model_version].append(place)
        results: dict[int, Ranking | Failure] = {}
        for version, places in by_version.items():
            try:
                view = loading.view(service, graph, version or request.model_version)
            except Refusal as refusal:
                if version is None:
                    raise
                results.update(dict.fromkeys(places, Failure(error=refusal.problem)))
            else:
                results.update(zip(places, queries.answer(view, [valid[place] for place in places]), strict=True))
        return [results[place] for place in range(len(valid))]

    loading.head(service, graph)
    return valid_items(request.queries, answer)


def check(service: Service, graph: str, request: Statements) -> Batch[Verdict]:
    view = loading.view(service, graph, request.model_version)
    return valid_items(request.facts, lambda valid: checks.check(view, valid, request.prior))


def explain(service: Service, graph: str, request: Statements) -> Batch[Explanation]:
    view = loading.view(service, graph, request.model_version)
    explainer = Explainer(view)

    def explain_all(valid: Sequence[Statement]) -> list[Explanation | Failure]:
        judged = zip(valid, checks.check(view, valid, request.prior), strict=True)
        return [verdict if isinstance(verdict, Failure) else explainer.explain(one, verdict) for one, verdict in judged]

    return valid_items(request.facts, explain_all)


def equal(service: Service, graph: str, request: TermPairs) -> Batch[Equality]:
    view = loading.view(service, graph, request.model_version)
    return each(request.pairs, lambda pair: equality.equal(view, pair))
