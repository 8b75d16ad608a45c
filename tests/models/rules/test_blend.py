import math
from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data.graph import Graph, as_questions
from relatrix_models.embedding.mre import Embedding
from relatrix_models.ranking.ranker import Ranker
from relatrix_models.rules import neighbours, table
from relatrix_models.rules.evidence import Evidence
from relatrix_models.rules.mining import mine
from relatrix_models.rules.neighbours import MOST_SPREAD, Neighbours
from relatrix_models.rules.table import Rules
from relatrix_models.rules.weighting import Shortlister

RNG = np.random.default_rng(0)
FACTS = RNG.permutation(np.unique(RNG.integers([25, 3, 25], size=(130, 3)), axis=0))
GRAPH, HELD_OUT = Graph.plain(FACTS[20:]), FACTS[:20]
RULES = replace(mine(Neighbours(GRAPH), 100_000, 0), blend=RNG.normal(size=(6, table.SIGNALS)).astype(np.float32))


def random_embedding(graph, distance=False):
    rng = np.random.default_rng(1)
    sizes = (graph.entities, graph.relations, graph.relations)
    matrices = [rng.normal(size=(size, 2, 2, 3)).astype(np.float32) for size in sizes]
    return Embedding(*matrices, distance, rng.normal(size=graph.entities).astype(np.float32), scale=0.5)


def one_rule(head, *path):
    padded = np.array([[*path] + [table.NO_LINK] * (table.LONGEST_PATH - len(path))])
    return Rules(np.array([head]), padded, np.ones(1, np.float32), np.array([2]), np.array([0.5], np.float32))


def evidence(graph, rules, anchors, links):
    walker = Evidence(Neighbours(graph), rules, np.ones(2 * graph.relations, dtype=bool))
    totals = np.zeros((len(anchors), graph.entities), dtype=np.float32)
    totals.put(*walker(np.array(anchors), np.array(links)))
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
        onward = [end for end in fan if end not in stops and spread * len(fan) <= MOST_SPREAD]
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
    monkeypatch.setattr(neighbours, "_LARGEST_FAN_TABLE", 0)
    for row in range(0, len(links), 9):
        np.testing.assert_array_equal(evidence(GRAPH, RULES, [anchors[row]], [links[row]])[0], together[row])


@pytest.mark.parametrize(("leaves", "reached"), [(MOST_SPREAD, MOST_SPREAD - 1), (MOST_SPREAD + 1, 0)])
def test_a_walk_never_crosses_a_hub(leaves, reached):
    graph = Graph.plain(np.array([[leaf, 0, leaves] for leaf in range(leaves)]))
    assert np.count_nonzero(evidence(graph, one_rule(0, 0, 1), [0], [0])) == reached


@pytest.mark.parametrize("distance", [False, True])
def test_served_scores_are_the_weighted_signals_that_the_blend_is_fitted_on(distance):
    ranker = Ranker(GRAPH, random_embedding(GRAPH, distance), RULES)
    lists = Shortlister(ranker, GRAPH.answers)(HELD_OUT)
    anchors, links, _ = as_questions(HELD_OUT)
    for row, served in enumerate(ranker.scores(anchors, links)):
        served = np.sort(np.delete(served, GRAPH.answers.to(anchors[row], links[row])))
        fitted = np.sort(lists.signals[row, lists.offered[row]] @ RULES.blend[links[row]])
        np.testing.assert_allclose(served - served[0], fitted - fitted[0], atol=1e-3)


def test_scores_agree_alone_and_in_a_batch_and_can_be_had_without_rules():
    ranker = Ranker(GRAPH, random_embedding(GRAPH), RULES)
    anchors, links, _ = as_questions(FACTS)
    alone = [ranker.scores(anchors[[row]], links[[row]])[0] for row in range(len(links))]
    np.testing.assert_allclose(alone, ranker.scores(anchors, links), atol=1e-4)
    np.testing.assert_array_equal(ranker.scores(anchors, links, rules=False), ranker.embedding.scores(anchors, links))
    assert ranker.scores(anchors[:0], links[:0]).shape == (0, GRAPH.entities)


def test_preparing_changes_no_score_and_leaves_nothing_to_walk(monkeypatch):
    ranker = Ranker(GRAPH, random_embedding(GRAPH), RULES)
    anchors, links = np.divmod(np.arange(GRAPH.entities * 6), 6)
    before = ranker.scores(anchors, links)
    ranker.prepare()
    monkeypatch.delattr(Evidence, "__call__")
    np.testing.assert_array_equal(ranker.scores(anchors, links), before)
    alone = [ranker.scores(anchors[[row]], links[[row]])[0] for row in range(len(links))]
    np.testing.assert_allclose(alone, before, atol=1e-4)


def test_a_stored_answer_is_not_taken_by_its_own_fact():
    graph = Graph.plain(np.array([[0, 0, 1], [2, 0, 3], [4, 0, 3]]))
    blend = np.zeros((2, table.SIGNALS), dtype=np.float32)
    blend[:, [table.TAKEN, table.TIMES_TAKEN]] = -10, -1
    scores = Ranker(graph, random_embedding(graph), Rules(blend=blend)).scores(np.array([0]), np.array([0]))
    assert scores[0] == pytest.approx([0, 0, 0, -10 - math.log(3), 0], abs=1e-5)


def test_rules_carry_over_to_a_grown_graph():
    grown = Graph.plain(np.concatenate([GRAPH.facts, [[25, 0, 1], [25, 3, 2]]]))
    ranker, anchor = Ranker(grown, random_embedding(grown), RULES), np.array([25])
    old_link, new_link = np.array([0]), np.array([6])
    np.testing.assert_allclose(ranker.scores(anchor, new_link), ranker.embedding.scores(anchor, new_link), atol=1e-5)
    assert evidence(grown, RULES, [25], old_link).any()
    assert np.isfinite(ranker.scores(anchor, old_link)).all()
