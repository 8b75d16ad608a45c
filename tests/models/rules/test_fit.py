import numpy as np
import pytest

from relatrix_models.data.graph import Answers, Graph
from relatrix_models.embedding.mre import Embedding
from relatrix_models.ranking.evaluation import metrics, ranks
from relatrix_models.ranking.ranker import Fit, Ranker, Trial
from relatrix_models.rules.fit import with_rules
from relatrix_models.rules.mining import mine
from relatrix_models.rules.neighbours import Neighbours
from relatrix_models.rules.table import Rule

BORN_IN, PART_OF, CITIZEN_OF = range(3)
BY_BIRTH = (2 * BORN_IN, 2 * PART_OF)


def citizens(people=400, towns=40, countries=10):
    """Everyone is a citizen of the country of their birthplace."""
    born = np.random.default_rng(0).integers(towns, size=people)
    facts = [[people + town, PART_OF, people + towns + town % countries] for town in range(towns)]
    facts += [[person, BORN_IN, people + town] for person, town in enumerate(born)]
    facts += [[person, CITIZEN_OF, people + towns + town % countries] for person, town in enumerate(born)]
    return np.array(facts)


def clueless(graph):
    rng = np.random.default_rng(0)
    sizes = (graph.entities, graph.relations, graph.relations)
    matrices = [rng.normal(size=(size, 1, 1, 4)).astype(np.float32) for size in sizes]
    return Ranker(graph, Embedding(*matrices, distance=False, offsets=np.zeros(graph.entities, dtype=np.float32)))


def fit_with_trials(graph, *folds):
    trials = [Trial(clueless(graph.with_facts(np.delete(graph.facts, fold, 0))), graph.facts[fold]) for fold in folds]
    return Fit(clueless(graph), tuple(trials))


def test_confidence_and_support_worked_out_on_paper():
    # Four people were born in town 5, of country 6. Two are its citizens, one is a citizen of 7, one is unknown.
    facts = [[person, BORN_IN, 5] for person in range(4)] + [[5, PART_OF, 6]]
    facts += [[0, CITIZEN_OF, 6], [1, CITIZEN_OF, 6], [2, CITIZEN_OF, 7]]
    rules = mine(Neighbours(Graph.plain(np.array(facts))), 10_000, 0)
    assert rules.for_link(2 * CITIZEN_OF)[0] == Rule(BY_BIRTH, pytest.approx(2 / 3), 2)


def test_a_fact_is_no_evidence_for_itself():
    pairs = np.array([[2 * pair, 0, 2 * pair + 1] for pair in range(20)])
    assert len(mine(Neighbours(Graph.plain(pairs)), 10_000, 0)) == 0
    both_ways = Graph.plain(np.concatenate([pairs, pairs[:, ::-1]]))
    assert mine(Neighbours(both_ways), 10_000, 0).for_link(0) == [Rule((1,), 1, 40)]


def test_rules_that_say_the_same_share_the_credit():
    facts = np.array([[2 * pair, relation, 2 * pair + 1] for pair in range(200) for relation in range(3)])
    rules = mine(Neighbours(Graph.plain(facts)), 100_000, 0)
    assert rules.strengths[rules.heads == 0] == pytest.approx([0.5, 0.5], abs=0.02)


@pytest.mark.parametrize("folds", [[np.arange(-60, 0)], [np.arange(-30, 0), np.arange(-60, -30)]])
def test_rules_answer_what_the_matrices_cannot(folds):
    facts = citizens()
    fit = with_rules(fit_with_trials(Graph.plain(facts[:-40]), *folds))
    assert fit.ranker.rules.for_link(2 * CITIZEN_OF)[0].path == BY_BIRTH
    assert fit.chosen["validation_mrr_with_rules"] > 0.6 > 0.1 > fit.chosen["validation_mrr_without_rules"]
    assert metrics(ranks(fit.ranker.scores, facts[-40:], Answers(facts))[:40])["mrr"] > 0.95


@pytest.mark.parametrize("folds", [[], [np.arange(-3, 0)]])
def test_with_too_few_held_out_facts_rules_only_explain(folds):
    fit = with_rules(fit_with_trials(Graph.plain(citizens()), *folds))
    question = np.array([0]), np.array([2 * CITIZEN_OF])
    np.testing.assert_array_equal(fit.ranker.scores(*question), fit.ranker.embedding.scores(*question))
    assert fit.ranker.rules.for_link(2 * CITIZEN_OF)[0] == Rule(BY_BIRTH, 1, 400)


def test_a_passed_deadline_still_gives_a_usable_fit():
    fit = with_rules(fit_with_trials(Graph.plain(citizens()), np.arange(-200, 0)), deadline=0)
    assert fit.chosen["cut_short"]
    assert np.isfinite(fit.ranker.scores(np.array([0]), np.array([0]))).all()
