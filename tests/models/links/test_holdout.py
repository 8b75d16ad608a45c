import numpy as np
import pytest

from relatrix_models.data.graph import Graph, among
from relatrix_models.links.gaps import find_gaps
from relatrix_models.links.holdout import FoldPlan, make_folds

SHELF, ROOM, COLOUR, TAG = range(4)
BOOKS, SHELVES, ROOMS = np.arange(1200), 1200 + np.arange(1200) // 6, 1400 + np.arange(1200) // 24
RNG = np.random.default_rng(0)


def library(lacking, relation=COLOUR):
    """Books on shelves in rooms, each with a colour and three tags, but for those that lack one of the two."""
    facts = [np.column_stack([BOOKS, 0 * BOOKS + SHELF, SHELVES]), np.column_stack([SHELVES, 0 * BOOKS + ROOM, ROOMS])]
    facts += [np.column_stack([BOOKS, 0 * BOOKS + COLOUR, 1450 + BOOKS % 5])]
    facts += [np.column_stack([BOOKS, 0 * BOOKS + TAG, 1460 + (BOOKS + turn) % 11]) for turn in range(3)]
    facts = np.unique(np.concatenate(facts), axis=0)
    return Graph.plain(facts[~(np.isin(facts[:, 0], BOOKS[lacking]) & (facts[:, 1] == relation))])


def a_fifth_of(groups):
    return np.isin(groups, RNG.permutation(np.unique(groups))[: len(np.unique(groups)) // 5])


@pytest.mark.parametrize("relation", [COLOUR, TAG])
@pytest.mark.parametrize(("groups", "path"), [(BOOKS, ()), (SHELVES, (2 * SHELF,)), (ROOMS, (2 * SHELF, 2 * ROOM))])
def test_what_is_held_out_has_the_shape_of_what_is_missing(groups, path, relation):
    graph = library(a_fifth_of(groups), relation)
    (gap,) = find_gaps(graph, [TAG])
    assert (gap.link, gap.missing, gap.path) == (2 * relation, 240, path)
    folds = make_folds(graph, FoldPlan(3, 400), [gap], [], RNG)
    for fold in folds:
        out, kept = (facts[facts[:, 1] == relation, 0] for facts in (fold.held_out, fold.graph.facts))
        assert len(out) > 40
        # Only a book that would have no fact left keeps its own.
        assert np.isin(groups[kept], groups[out]).sum() < 0.05 * len(out)
        assert len(fold.graph.facts) + len(fold.validation) + len(fold.held_out) == len(graph.facts)
    assert not among(folds[0].held_out, folds[1].held_out).any()


def test_a_link_with_many_answers_loses_single_ones_too_unless_it_is_a_target():
    graph = library(a_fifth_of(BOOKS), TAG)
    (fold,) = make_folds(graph, FoldPlan(1, 800), find_gaps(graph, []), [], RNG)
    out, kept = (facts[facts[:, 1] == TAG, 0] for facts in (fold.held_out, fold.graph.facts))
    assert 0.5 < np.isin(out, kept).mean() < 0.9


def test_a_complete_graph_has_no_gaps_and_a_mostly_absent_link_has_them_only_as_a_target():
    assert find_gaps(library(BOOKS < 0), []) == []
    sparse = library(~a_fifth_of(BOOKS))
    assert find_gaps(sparse, []) == []
    assert [(gap.link, gap.missing) for gap in find_gaps(sparse, [COLOUR])] == [(2 * COLOUR, 960)]


def test_no_name_loses_its_last_fact():
    graph = Graph.plain(np.array([[0, 0, 1], [1, 0, 0], [0, 0, 2], [1, 1, 0]]))
    for seed in range(20):
        kept = make_folds(graph, FoldPlan(1, 2), [], [], np.random.default_rng(seed))[0].graph.facts
        assert (set(kept[:, ::2].ravel()), set(kept[:, 1])) == ({0, 1, 2}, {0, 1})


def test_an_entity_that_another_fold_leaves_with_only_its_text_does_not_give_its_group_away():
    graph = library(a_fifth_of(SHELVES))
    has_text = np.arange(graph.entities) < len(BOOKS)
    for fold in make_folds(graph, FoldPlan(3, 1200), find_gaps(graph, []), [], np.random.default_rng(0), has_text):
        grouped = fold.held_out[~among(fold.held_out, fold.cold)]
        out, kept = (facts[facts[:, 1] == COLOUR, 0] for facts in (grouped, fold.graph.facts))
        assert len(out) > 40
        assert not np.isin(SHELVES[kept], SHELVES[out]).any()
