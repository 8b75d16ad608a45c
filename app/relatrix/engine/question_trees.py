"""From a question in names to the tree that the evaluator reads, in the store's ids."""

from collections import defaultdict

from relatrix.engine.conditions import ConditionTest
from relatrix.engine.numbering import ABSENT
from relatrix.engine.relations import RelationsBetween
from relatrix.engine.view import View
from relatrix.schemas.conditions import Condition
from relatrix.schemas.questions import Negated, Part
from relatrix_models.data import Floats, Mask, forward_link, relation_of, reverse_link
from relatrix_models.links.compound import (
    Anchor,
    Conjunction,
    Disjunction,
    FuzzySet,
    Negation,
    Node,
    Projection,
    Selection,
    walk_tree,
)


def build_tree(view: View, part: Part | Negated | Condition) -> Node:
    """Refuses a name, a relation or an attribute that the graph lacks."""
    if isinstance(part, Condition):
        return Selection(ConditionTest(view, [part]))
    if isinstance(part, Negated):
        return Negation(build_tree(view, part.part))
    if part.any_of:
        return Disjunction(tuple(build_tree(view, inner) for inner in part.any_of))
    if part.all_of:
        return _build_conjunction(view, part.all_of)
    if isinstance(part.subject, str) and isinstance(part.object, str):
        return Selection(RelationsBetween(view, part.subject, part.object))

    start, links = _read_path(view, part)
    tree = build_tree(view, start) if isinstance(start, Part) else Anchor(view.lookup.anchor(start, links[0]))
    for link in links:
        tree = Projection(tree, link, is_written_first=part.subject is None)
    return tree


def _read_path(view: View, part: Part) -> tuple[str | Part, list[int]]:
    """The end that is given, and the links that lead from it to the answers. The part lacks its subject or object."""
    links = view.lookup.path(part.path) if part.path else [forward_link(view.lookup.relation(part.relation or ""))]
    if part.subject is not None:
        return part.subject, links
    assert part.object is not None
    return part.object, [reverse_link(link) for link in reversed(links)]


def _build_conjunction(view: View, items: list[Part | Negated | Condition]) -> Conjunction:
    """Conditions go last, where few candidates are left to predict cells for. Those on one attribute become one."""
    by_attribute: dict[str, list[Condition]] = defaultdict(list)
    others = []
    for item in items:
        if isinstance(item, Condition):
            by_attribute[item.attribute].append(item)
        else:
            others.append(item)
    nodes = [build_tree(view, item) for item in others if not _is_negated_condition(item)]
    nodes += [Selection(ConditionTest(view, conditions)) for conditions in by_attribute.values()]
    nodes += [build_tree(view, item) for item in others if _is_negated_condition(item)]
    if all(isinstance(node, Negation) for node in nodes):
        kinds = view.snapshot.kinds
        everything = kinds.is_relation if _gives_relations(view, nodes[0]) else kinds.is_entity
        nodes.insert(0, Selection(_AllOfKind(everything)))
    return Conjunction(tuple(nodes))


def _is_negated_condition(item: Part | Negated) -> bool:
    return isinstance(item, Negated) and isinstance(item.part, Condition)


class _AllOfKind:
    """Every entity, or every relation: what a `not` takes its answers from where nothing else is given."""

    def __init__(self, members: Mask) -> None:
        self._members = members

    def __call__(self, relevance: Floats) -> FuzzySet:
        return FuzzySet.of_members(self._members)


def _gives_relations(view: View, tree: Node) -> bool:
    """Whether its answers are relations, and not entities."""
    match tree:
        case Projection(_, link):
            return view.ends_at_relation(link)
        case Selection(select):
            return isinstance(select, RelationsBetween)
        case Negation(inner):
            return _gives_relations(view, inner)
        case Conjunction(nodes) | Disjunction(nodes):
            return any(_gives_relations(view, node) for node in nodes)
    return False


def list_unlearned(view: View, tree: Node) -> list[int]:
    """The names in a question that the model lacks, so that it predicts nothing from them."""
    unlearned = []
    for node in walk_tree(tree):
        if isinstance(node, Projection):
            if view.model_link(node.link) == ABSENT:
                unlearned.append(relation_of(node.link))
            if isinstance(node.source, Anchor) and view.model_anchor(node.source.name, node.link) == ABSENT:
                unlearned.append(node.source.name)
        elif isinstance(node, Selection) and isinstance(node.select, RelationsBetween):
            unlearned += node.select.unlearned
    return unlearned
