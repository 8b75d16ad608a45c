import numpy as np
import pytest

from relatrix_models.data.graph import Graph, pack
from relatrix_models.fitting import Control
from relatrix_models.links.entity_features import EntityFeatures
from relatrix_models.links.rules.constant_matching import ConstantRuleIndex, ConstantRuleMatcher
from relatrix_models.links.rules.constant_rules import mine_constant_rules
from relatrix_models.links.rules.path_mining import mine_path_rules
from relatrix_models.links.rules.path_rules import PathRule
from tests.models.worlds import BORN_IN, CITIZEN_OF, PART_OF, citizens

BY_BIRTH = (2 * BORN_IN, 2 * PART_OF)


def test_confidence_and_support_worked_out_on_paper():
    # Four people were born in town 5, of country 6. Two are its citizens, one is a citizen of 7, one is unknown.
    facts = [[person, BORN_IN, 5] for person in range(4)] + [[5, PART_OF, 6]]
    facts += [[0, CITIZEN_OF, 6], [1, CITIZEN_OF, 6], [2, CITIZEN_OF, 7]]
    rules = mine_path_rules(Graph.plain(np.array(facts)), 10_000, 0, Control())
    assert rules.for_link(2 * CITIZEN_OF)[0] == PathRule(BY_BIRTH, pytest.approx(2 / 3), 2)


def test_a_fact_is_no_evidence_for_itself():
    pairs = np.array([[2 * pair, 0, 2 * pair + 1] for pair in range(20)])
    assert len(mine_path_rules(Graph.plain(pairs), 10_000, 0, Control())) == 0
    both_ways = Graph.plain(np.concatenate([pairs, pairs[:, ::-1]]))
    assert mine_path_rules(both_ways, 10_000, 0, Control()).for_link(0) == [PathRule((1,), 1, 40)]


def test_rules_that_say_the_same_share_the_credit():
    facts = np.array([[2 * pair, relation, 2 * pair + 1] for pair in range(200) for relation in range(3)])
    rules = mine_path_rules(Graph.plain(facts), 100_000, 0, Control())
    assert rules.strengths[rules.heads == 0] == pytest.approx([0.5, 0.5], abs=0.02)


def test_mining_can_be_kept_to_the_newest_links():
    rules = mine_path_rules(Graph.plain(citizens()), 100_000, 0, Control(), first_link=2 * CITIZEN_OF)
    assert set(rules.heads) == {2 * CITIZEN_OF, 2 * CITIZEN_OF + 1}
    assert rules.for_link(2 * CITIZEN_OF)[0] == PathRule(BY_BIRTH, 1, 400)


def test_a_rule_that_ends_in_a_constant_worked_out_on_paper():
    # Of the 15 born in town 40 whose citizenship is stored, 12 have that of 41. Person 15 has none stored.
    facts = [[person, BORN_IN, 40] for person in range(16)]
    facts += [[person, CITIZEN_OF, 41 + (person >= 12)] for person in range(40) if person != 15]
    graph = Graph.plain(np.array(facts))
    rules = mine_constant_rules(graph, Control())
    own = rules[rules.links == 2 * CITIZEN_OF]
    assert (own.features.tolist(), own.answers.tolist()) == ([pack(2 * BORN_IN, 40)], [41])
    parts = rules, graph, EntityFeatures.of_descriptors(graph)
    index = ConstantRuleMatcher(*parts, ConstantRuleIndex.of(*parts))
    answers, confidences = index.forwards(np.array([15]), np.array([2 * CITIZEN_OF]))
    assert (answers.tolist(), confidences.tolist()) == ([41], [pytest.approx(12 / (15 + 5))])
    assert index.backwards(np.array([41]), np.array([2 * CITIZEN_OF + 1]))[0].tolist() == list(range(16))
