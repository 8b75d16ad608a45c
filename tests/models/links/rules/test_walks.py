import numpy as np
import pytest

from relatrix_models.data import graph as graphs
from relatrix_models.data.direction import NO_LINK
from relatrix_models.data.graph import Graph, as_questions
from relatrix_models.fitting import Control
from relatrix_models.links.rules.path_mining import mine_path_rules
from relatrix_models.links.rules.path_rules import LONGEST_PATH, PathRules
from relatrix_models.links.rules.walks import MOST_FAN_OUT, RuleTrie

RNG = np.random.default_rng(0)
FACTS = RNG.permutation(np.unique(RNG.integers([25, 3, 25], size=(130, 3)), axis=0))
GRAPH, HELD_OUT = Graph.plain(FACTS[20:]), FACTS[:20]
RULES = mine_path_rules(GRAPH, 100_000, 0, Control())


def one_rule(head, *path):
    padded = np.array([[*path] + [NO_LINK] * (LONGEST_PATH - len(path))])
    return PathRules(np.array([head]), padded, np.ones(1, np.float32), np.array([2]), np.array([0.5], np.float32))


def evidence(graph, rules, anchors, links):
    totals = np.zeros((len(anchors), graph.entities), dtype=np.float32)
    np.add.at(totals.reshape(-1), *RuleTrie(graph, rules).walk(np.array(anchors), np.array(links)))
    return totals


def test_evidence_worked_out_on_paper():
    # 0 has two children, 1 and 2. Both know 3, and 2 also knows 4 and 0, which is where the walk began.
    graph = Graph.plain(np.array([[0, 0, 1], [0, 0, 2], [1, 1, 3], [2, 1, 3], [2, 1, 4], [2, 1, 0]]))
    by_1, by_2 = 0.5 * 2**-0.75, 0.5 * 6**-0.75
    assert evidence(graph, one_rule(1, 0, 2), [0], [1])[0] == pytest.approx([0, 0, 0, by_1 + by_2, by_2])


def test_evidence_agrees_with_walking_one_step_at_a_time():
    def ends(stops, path, spread):
        if not path:
            return [(stops[-1], spread)]
        fan = GRAPH.answers.to(stops[-1], path[0])
        onward = [end for end in fan if end not in stops and spread * len(fan) <= MOST_FAN_OUT]
        return [found for end in onward for found in ends([*stops, end], path[1:], spread * len(fan))]

    anchors, links, _ = as_questions(HELD_OUT)
    expected = np.zeros((len(links), GRAPH.entities))
    for row, (anchor, link) in enumerate(zip(anchors, links, strict=True)):
        for rule in np.flatnonzero(RULES.heads == link):
            for end, spread in ends([anchor], RULES.path(rule), 1):
                expected[row, end] += RULES.strengths[rule] * spread**-0.75
    assert np.count_nonzero(expected) > 50
    np.testing.assert_allclose(evidence(GRAPH, RULES, anchors, links), expected, rtol=1e-4)


def test_evidence_is_identical_alone_in_a_batch_and_without_the_lookup_table(monkeypatch):
    anchors, links, _ = as_questions(FACTS)
    together = evidence(GRAPH, RULES, anchors, links)
    monkeypatch.setattr(graphs, "_LARGEST_LOOKUP_TABLE", 0)
    searched = Graph.plain(GRAPH.facts)
    for row in range(0, len(links), 9):
        np.testing.assert_array_equal(evidence(searched, RULES, [anchors[row]], [links[row]])[0], together[row])


@pytest.mark.parametrize(("leaves", "reached"), [(MOST_FAN_OUT, MOST_FAN_OUT - 1), (MOST_FAN_OUT + 1, 0)])
def test_a_walk_never_crosses_a_hub(leaves, reached):
    graph = Graph.plain(np.array([[leaf, 0, leaves] for leaf in range(leaves)]))
    assert np.count_nonzero(evidence(graph, one_rule(0, 0, 1), [0], [0])) == reached
