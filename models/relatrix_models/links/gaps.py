"""Finding what a graph is missing: links that most entities of a kind have, and some lack altogether."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.direction import relation_of, reverse_link
from relatrix_models.data.graph import Graph, Ids, Mask
from relatrix_models.links.statistics import GraphStatistics

_FEWEST_QUESTIONS = 20
_LEAST_COVERAGE = 0.45  # a link that fewer entities of a kind have is an exception
_COMPLETE_COVERAGE = 0.99
_TO_ONE_SHARE = 0.9  # of a link's questions: if so many have a single answer, the link is to-one
_FAR_TOO_MANY = 3  # entities with no answer, for each that has one answer

_FEWEST_GROUPS = 8
_LEAST_TOGETHERNESS = 0.7  # on a scale from 0, for blanks scattered at random, to 1, for whole groups
_LINKS_TRIED = 12  # at each step of a path to a group
_LONGEST_PATH = 2
_NOBODY = -1


@dataclass(frozen=True, eq=False)
class Gap:
    """A link that some entities lack, though they seem to need it."""

    link: int
    missing: int  # how many entities lack it
    path: tuple[int, ...]  # the links to the neighbour whose whole group lacks it together; empty if each does alone
    # Whether these blanks are taken for all that the link is missing. Of a link with many answers, single ones may be
    # missing as well, and the entities that have none may need none.
    is_exhaustive: bool = True


def find_gaps(graph: Graph, targets: Collection[int]) -> list[Gap]:
    """At most one gap for each relation, the largest first. A relation in ``targets`` needs no least coverage."""
    statistics = GraphStatistics.of(graph)
    question_counts = statistics.answer_counts.questions
    gaps = []
    for link in np.flatnonzero(~graph.link_is_higher_order & (question_counts >= _FEWEST_QUESTIONS)).tolist():
        gap = _find_gap(graph, statistics, link, is_target=relation_of(link) in targets)
        if gap is not None:
            gaps.append(gap)
    # Where subjects lack their answers, a rare answer may lose all its subjects. That is no second gap.
    largest_by_relation = {relation_of(gap.link): gap for gap in sorted(gaps, key=lambda gap: gap.missing)}
    return sorted(largest_by_relation.values(), key=lambda gap: -gap.missing)


def group_entities(graph: Graph, path: Iterable[int]) -> Ids:
    """A group for each entity. Those that a path of to-one links leads to the same entity share it.

    A group's number is less than twice the number of entities.
    """
    entities = np.arange(graph.entities)
    ends = entities
    for link in path:
        ends = _follow_to_one(graph, ends, link)
    return np.where(ends == _NOBODY, graph.entities + entities, ends)


def _find_gap(graph: Graph, statistics: GraphStatistics, link: int, is_target: bool) -> Gap | None:
    coverage = statistics.propensity.coverage[link]
    typical_sizes = statistics.answer_counts.typical
    if is_target and typical_sizes[link] <= typical_sizes[reverse_link(link)]:
        is_partly_covered = coverage > 0
    else:
        is_partly_covered = _LEAST_COVERAGE < coverage < _COMPLETE_COVERAGE
    if not is_partly_covered:
        return None

    anchors, answer_counts = graph.neighbours.anchors_of(link)
    has_link = np.zeros(graph.entities, dtype=bool)
    has_link[anchors] = True
    lacks_link = statistics.propensity.population(link) & ~has_link
    missing = int(lacks_link.sum())
    single_answers = int(np.count_nonzero(answer_counts == 1))
    is_to_one = single_answers >= _TO_ONE_SHARE * len(anchors)
    # Where a link has many answers, some entities have none by chance. They are a gap only if far too many do.
    if not missing or (not is_to_one and missing <= _FAR_TOO_MANY * single_answers):
        return None
    return Gap(link, missing, _find_grouping_path(graph, link, has_link, lacks_link), is_to_one or is_target)


def _find_grouping_path(graph: Graph, link: int, has_link: Mask, lacks_link: Mask) -> tuple[int, ...]:
    """The path to the coarsest groups whose members lack the link together. It is empty if there are none."""
    population = np.flatnonzero(has_link | lacks_link)
    is_blank = lacks_link[population]
    best_path: tuple[int, ...] = ()
    fewest_groups = len(population)
    for path, ends in _explore_to_one_paths(graph, population, link, _LONGEST_PATH):
        groups = np.where(ends == _NOBODY, graph.entities + population, ends)
        group_count = len(np.unique(groups[~is_blank]))
        if _FEWEST_GROUPS <= group_count < fewest_groups and _are_blank_together(groups, is_blank):
            best_path = path
            fewest_groups = group_count
    return best_path


def _are_blank_together(groups: Ids, is_blank: Mask) -> bool:
    """Whether most blank entities have fellows in their group, and far more of those are blank than by chance."""
    fellows = np.bincount(groups)[groups[is_blank]] - 1
    blank_fellows = np.bincount(groups, is_blank)[groups[is_blank]] - 1
    has_fellows = fellows > 0
    if has_fellows.mean() <= 0.5:
        return False
    blank_share = np.mean(blank_fellows[has_fellows] / fellows[has_fellows])
    by_chance = is_blank.mean()
    return bool(blank_share >= by_chance + _LEAST_TOGETHERNESS * (1 - by_chance))


def _follow_to_one(graph: Graph, starts: Ids, link: int) -> Ids:
    """For each start, its only neighbour by the link. ``_NOBODY`` if it has none or several, or is ``_NOBODY``."""
    adjacency = graph.neighbours
    lists = adjacency.find_lists(starts.clip(0), np.full(len(starts), link))
    has_one = (adjacency.list_sizes[lists] == 1) & (starts != _NOBODY)
    ends = np.full(len(starts), _NOBODY)
    ends[has_one] = adjacency.ends_in(lists[has_one])[1]
    return ends


def _explore_to_one_paths(
    graph: Graph, starts: Ids, barred_link: int, longest: int
) -> Iterator[tuple[tuple[int, ...], Ids]]:
    """Each short path that leads most of ``starts`` to exactly one entity, with that entity for each start."""
    adjacency = graph.neighbours
    _, lists = adjacency.lists_of(np.unique(starts[starts != _NOBODY]))
    links = adjacency.links_of(lists)
    counts = np.bincount(links[(adjacency.list_sizes[lists] == 1) & (links != barred_link)])
    commonest_links = np.argsort(-counts, kind="stable")[: min(_LINKS_TRIED, np.count_nonzero(counts))]
    for link in commonest_links.tolist():
        ends = _follow_to_one(graph, starts, link)
        if np.mean(ends != _NOBODY) <= 0.5:
            continue
        yield (link,), ends
        if longest > 1:
            for onward_path, far_ends in _explore_to_one_paths(graph, ends, reverse_link(link), longest - 1):
                yield (link, *onward_path), far_ends
