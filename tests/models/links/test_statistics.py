import numpy as np
import pytest

from relatrix_models.data.graph import Graph
from relatrix_models.links.statistics import GraphStatistics
from relatrix_models.papers.tasks import Numbering, family_facts


def test_the_chance_of_another_answer_is_counted_from_the_links_other_questions():
    # Four subjects with 1, 1, 2 and 3 answers: 3 of the 7 facts follow another, so the prior is (3 + 0.1) / (7 + 1).
    facts = np.array(
        [[subject, 0, 4 + answer] for subject, count in enumerate([1, 1, 2, 3]) for answer in range(count)]
    )
    statistics, prior = GraphStatistics.of(Graph.plain(facts)), 3.1 / 8
    assert statistics.answer_counts.probability_of_more(np.zeros(3, dtype=int), np.array([1, 2, 3])) == pytest.approx(
        [(2 + prior) / 4, (1 + prior) / 2, prior]
    )
    assert statistics.answer_counts.typical[0] == pytest.approx((1 + 1 + 4 + 9) / 7)


def test_an_anchors_kind_is_read_from_its_other_links():
    facts = [fact for fact in family_facts() if fact != ("James", "has_wife", "Victoria")]
    names = Numbering.of(facts)
    statistics, wife = GraphStatistics.of(names.graph(facts)), 2 * names.relations.index("has_wife")
    anchors = np.array([names.entities.index(name) for name in ("James", "Colin", "Victoria")])
    james, colin, victoria = statistics.propensity.probability(anchors, np.full(3, wife))
    assert james > 0.5 > 0.2 > max(colin, victoria)


def test_a_self_loop_is_doubted_only_in_a_relation_that_has_none():
    statistics = GraphStatistics.of(Graph.plain(np.array([[0, 0, 1], [1, 0, 2], [0, 1, 1], [2, 1, 2]])))
    assert statistics.self_loop_penalty(np.array([[0, 0, 0], [0, 0, 2], [0, 1, 0]])) == pytest.approx([np.log(3), 0, 0])
