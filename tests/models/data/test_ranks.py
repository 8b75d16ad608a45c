import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relatrix_models.data.graph import Adjacency, Graph, as_questions, no_triples
from relatrix_models.data.ranks import clearly_better, frequency_baseline, metrics, ranks

FACT = np.array([[0, 0, 1]])


def always(*scores):
    return lambda anchors, links: np.tile(np.array(scores, dtype=np.float32), (len(anchors), 1))


def test_a_constant_scorer_over_100_candidates_has_mean_rank_50_5():
    found = ranks(always(*[7] * 100), FACT, Adjacency(FACT))
    assert metrics(found) == {"mrr": 1 / 50.5, "hits_at_1": 0, "hits_at_3": 0, "hits_at_10": 0, "mean_rank": 50.5}


def test_other_true_answers_do_not_compete():
    known = Adjacency(np.array([[0, 0, 1], [0, 0, 2]]))
    assert ranks(always(0, 1, 2, 3), FACT, known).tolist() == [2, 4]


def test_a_fact_that_is_not_among_the_known_does_not_tie_with_itself():
    assert ranks(always(0, 1), FACT, Adjacency(no_triples())).tolist() == [1, 2]


def test_nan_never_flatters():
    assert ranks(always(np.nan, 5, 0), FACT, Adjacency(FACT)).tolist() == [2, np.inf]


def test_a_hidden_rival_is_ignored_and_a_hidden_answer_is_a_miss():
    hidden = np.array([True, False, False])
    assert ranks(always(9, 5, 0), FACT, Adjacency(FACT), hidden_entities=hidden).tolist() == [1, np.inf]


def test_misses_count_as_zero_and_every_figure_is_finite():
    assert metrics(np.array([1, 4, np.inf, 2.5])) == pytest.approx(
        {"mrr": 1.65 / 4, "hits_at_1": 0.25, "hits_at_3": 0.5, "hits_at_10": 0.75, "mean_rank": 2.5}
    )
    assert set(metrics(ranks(always(1), no_triples(), Adjacency(FACT))).values()) == {0}


def test_questions_answered_by_relations_are_asked_apart():
    facts = np.array([[4, 0, 3], [4, 1, 0]])
    graph = Graph(5, 2, facts, np.array([[False, False], [False, True]]))
    assert ranks(frequency_baseline(graph), facts, graph.answers, graph=graph).tolist() == [1, 1, 1, 1]


def test_the_baseline_counts_answers_for_each_direction():
    graph = Graph.plain(np.array([[0, 0, 2], [1, 0, 2], [1, 0, 3]]))
    assert frequency_baseline(graph)(np.array([3, 3]), np.array([0, 1])).tolist() == [[0, 0, 2, 1], [1, 2, 0, 0]]


def test_memory_stays_bounded_with_many_candidates():
    asked = []

    def score(anchors, links):
        asked.append(len(anchors))
        return np.broadcast_to(np.float32(0), (len(anchors), 1 << 20))

    ranks(score, FACT.repeat(20, axis=0), Adjacency(FACT))
    assert (sum(asked), max(asked)) == (40, 16)


def test_one_lucky_question_is_not_clearly_better():
    others = np.array([4.0, 4, 4, 4])
    assert clearly_better(np.array([2.0, 2, 3, 4]), others)
    assert not clearly_better(np.array([1.0, 5, 5, 4]), others)
    assert not clearly_better(others, others)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_ranks_agree_with_counting_one_by_one(seed):
    rng = np.random.default_rng(seed)
    facts, table = np.unique(rng.integers(6, size=(30, 3)), axis=0), rng.integers(3, size=(6, 12, 6)).astype(np.float32)
    known, expected = Adjacency(facts), []
    for anchor, link, answer in zip(*as_questions(facts), strict=True):
        own, rivals = table[anchor, link, answer], np.delete(table[anchor, link], known.to(anchor, link))
        expected.append(1 + (rivals > own).sum() + (rivals == own).sum() / 2)
    assert ranks(lambda anchors, links: table[anchors, links], facts, known).tolist() == expected
