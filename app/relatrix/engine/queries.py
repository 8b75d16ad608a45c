"""Ranked answers to a batch of queries.

Every query becomes a tree. Most are one step from a name. Their answers are the model's own ranking, with nothing to
combine, so they are scored together, and share their matrix products. The evaluator combines the steps of the others.
"""

from collections.abc import Iterator, Sequence

from relatrix.engine import compound_questions, single_steps
from relatrix.engine.question_trees import build_tree
from relatrix.engine.ranking import Ranking, Wanted, add_labels, choose, find_allowed, write_ranking
from relatrix.engine.relations import RelationsBetween
from relatrix.engine.reliability import warn_of_prediction
from relatrix.engine.view import View
from relatrix.schemas.common import Failure, Refusal
from relatrix.schemas.questions import Query
from relatrix_models.links.compound import Anchor, Node, Projection, Selection, walk_tree


def is_plain(query: Query) -> bool:
    """Whether it costs one row of scores and no more."""
    return query.relation is not None and query.candidates is None and not query.is_compound


def answer(view: View, queries: Sequence[Query]) -> list[Ranking | Failure]:
    """A result for each query, in order. One that names something unknown fails alone."""
    results: dict[int, Ranking | Failure] = {}
    steps: dict[int, single_steps.Question] = {}
    trees: dict[int, Node] = {}
    for place, query in enumerate(queries):
        view.work.check()
        try:
            tree = build_tree(view, query)
            allowed = find_allowed(view, query)
        except Refusal as refusal:
            results[place] = Failure(error=refusal.problem)
            continue
        trees[place] = tree
        match tree:
            case Projection(Anchor(anchor), link) if not query.is_compound:
                stored = view.snapshot.stored.to(anchor, link)
                denied = view.snapshot.denied.to(anchor, link)
                steps[place] = single_steps.Question(anchor, link, Wanted(query, allowed, stored, denied))
            case Selection(RelationsBetween() as between):
                results[place] = _rank_relations(view, between, Wanted(query, allowed, between.stored, between.denied))
            case _:
                results[place] = compound_questions.answer(view, query, tree, allowed)
    results.update(zip(steps, single_steps.answer(view, list(steps.values())), strict=True))
    add_labels(view, results.values())
    for place, result in results.items():
        if not isinstance(result, Failure):
            result["warnings"] += warn_of_prediction(view, _names_asked(trees[place]))
    return [results[place] for place in range(len(queries))]


def _names_asked(tree: Node) -> Iterator[int]:
    for node in walk_tree(tree):
        match node:
            case Anchor(name):
                yield name
            case Selection(RelationsBetween() as between):
                yield from (between.subject, between.target)


def _rank_relations(view: View, between: RelationsBetween, wanted: Wanted) -> Ranking:
    picks = choose(view.snapshot.names, wanted, between.scored)
    probabilities = between.probabilities[[pick.id for pick in picks]]
    return write_ranking(view, picks, probabilities.tolist(), between.unlearned)
