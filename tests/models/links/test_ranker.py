import math
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save
from scipy.special import log_softmax

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Adjacency, Graph, as_questions
from relatrix_models.data.ranks import metrics, ranks
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting import Deadline, from_tensors, to_tensors
from relatrix_models.fitting.control import Control
from relatrix_models.links import Ranker, reranker_training
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.entity_features import EntityFeatures
from relatrix_models.links.gaps import Gap
from relatrix_models.links.question_batch import QuestionBatch
from relatrix_models.links.rerank_features import graph_features
from relatrix_models.links.rerank_network import RerankNetwork, average_networks
from relatrix_models.links.rerank_network_training import fit_rerank_networks
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.reranker_training import fit_reranker
from relatrix_models.links.rules.classifiers import ClassifierPredictions, fit_classifiers
from relatrix_models.links.rules.constant_rules import mine_constant_rules
from relatrix_models.links.rules.path_mining import mine_path_rules
from relatrix_models.links.shortlists import Shortlists, batch_held_out, shortlists_for_network
from relatrix_models.links.signals import CANDIDATE_SIGNALS, PAIR_SIGNALS
from relatrix_models.text import EntityText, TextInput
from relatrix_models.text.building import build_corpus
from relatrix_models.text.tower_training import fit_towers
from tests.models.worlds import CITIZEN_OF, citizens
from tests.support.pantry import pantry

RNG = np.random.default_rng(0)
FACTS = RNG.permutation(np.unique(RNG.integers([25, 3, 8], size=(200, 3)), axis=0))
DESCRIPTORS = np.column_stack([np.arange(50) % 25, np.append(-1 - np.arange(25) % 2, -(2**40) - np.arange(25) % 5)])
GRAPH, HELD_OUT = replace(Graph.plain(FACTS[30:]), false_facts=FACTS[20:30], descriptors=DESCRIPTORS), FACTS[:20]
COLD = HELD_OUT[:, 0].max()
SIGNALS = (*PAIR_SIGNALS, *CANDIDATE_SIGNALS)
COLUMNS = 2 * len(SIGNALS) + 22  # that a network reads
RERANKER = Reranker(SIGNALS, RNG.normal(size=(6, len(SIGNALS))).astype(np.float32))


def random_embedding(graph, distance=False):
    rng = np.random.default_rng(1)
    sizes = (graph.entities, graph.relations, graph.relations)
    matrices = [rng.normal(size=(size, 2, 2, 3)).astype(np.float32) / 2 for size in sizes]
    return Embedding(*matrices, distance, rng.normal(size=graph.entities).astype(np.float32) / 4, scale=0.5)


def make_context(graph, distance=False):
    paths = mine_path_rules(graph, 100_000, 0, Control())
    constants = mine_constant_rules(graph, Control())
    classifiers = fit_classifiers(graph, [Gap(0, 1, ())], Control())
    return ScoringContext(graph, random_embedding(graph, distance), paths, constants, classifiers)


def reloaded(ranker):
    return from_tensors(Ranker, load(save({name: one.copy() for name, one in to_tensors(ranker).items()})))


def with_text(context):
    """And with one entity that has lost its facts."""
    bodies = list(pantry(7)[0].values())[: context.graph.entities]
    texts = [EntityText(other.split()[-1], body) for body, other in zip(bodies, bodies[::-1], strict=True)]
    corpus = build_corpus(TextInput(texts), "cpu", Control())[0]
    graph = context.graph.with_facts(context.graph.facts[context.graph.facts[:, 0] != COLD])
    towers = fit_towers(graph, [graph], corpus.units, 0, torch.device("cpu"), Control())[0]
    return replace(context, graph=graph, corpus=corpus, tower_weights=towers)


@pytest.mark.parametrize("distance", [False, True])
def test_served_scores_are_the_weighted_signals_that_the_weights_are_fitted_on(distance):
    ranker, (anchors, links, _) = Ranker(with_text(make_context(GRAPH, distance)), RERANKER), as_questions(HELD_OUT)
    asked = QuestionBatch(ranker.context, anchors, links)
    values = ranker.retriever.compute_signals(asked)
    served = ranker.retriever.score_all(asked, values)
    signals = ranker.retriever.signals_at(asked, values, np.tile(np.arange(GRAPH.entities), (len(links), 1)))
    fitted, stored = np.matvec(signals, RERANKER.weights[links]), ranker.graph.answers.to_each(anchors, links)
    served[stored] = fitted[stored] = 0
    np.testing.assert_allclose(served, fitted, atol=1e-3)
    silent = [name for name, column in zip(SIGNALS, np.moveaxis(signals, -1, 0), strict=True) if not column.any()]
    assert silent == ["matrices_backwards", "like_answers"] * distance


@pytest.mark.parametrize("listed", [None, 8, 32])  # the last is more than there are entities
def test_scores_are_identical_alone_in_a_batch_and_after_being_stored(listed):
    reranker = replace(RERANKER, network=random_network(0), shortlist_length=listed) if listed else RERANKER
    ranker, (anchors, links, _) = Ranker(with_text(make_context(GRAPH)), reranker), as_questions(FACTS[::4])
    together = ranker.scores(anchors, links)
    assert np.isfinite(together).all()
    stored = reloaded(ranker)
    np.testing.assert_array_equal(
        [stored.scores(anchors[[row]], links[[row]])[0] for row in range(len(links))], together
    )


def test_the_network_does_not_undo_a_false_statement():
    reranker, (anchors, links, _) = replace(RERANKER, network=random_network(0)), as_questions(HELD_OUT)
    context, moves = with_text(make_context(GRAPH)), []
    for one in (reranker, replace(reranker, network=None)):
        rankers = (Ranker(context, one.with_weight("not_denied", w, np.ones(6, dtype=bool))) for w in (1, 0))
        moves.append(np.subtract(*(ranker.scores(anchors, links) for ranker in rankers)))
    assert moves[1].min() < -0.2
    difference = moves[0] - moves[1]
    difference[context.graph.answers.to_each(anchors, links)] = np.nan
    np.testing.assert_allclose(np.nanmax(difference, axis=1), np.nanmin(difference, axis=1), atol=1e-3)


def test_a_stored_answer_is_not_taken_by_its_own_fact():
    graph = Graph.plain(np.array([[0, 0, 1], [2, 0, 3], [4, 0, 3]]))
    ranker = Ranker(
        ScoringContext(graph, random_embedding(graph)), Reranker(("taken", "times_taken"), np.float32([[-10, -1]] * 2))
    )
    assert ranker.scores(np.array([0]), np.array([0]))[0] == pytest.approx([0, 0, 0, -10 - math.log(3), 0], abs=1e-5)


def test_a_new_link_gets_the_usual_weights_if_it_has_facts_and_else_its_matrices_alone():
    reranker = Reranker(("matrices", "degree"), np.float32([[2, 1], [3, 5], [4, 2]]))
    assert reranker.with_new_links(np.array([1, 1, 1, 1, 0], dtype=bool)).weights[3:].tolist() == [[3, 2], [1, 0]]


def reranked(graph, *parts, deadline=None):
    """With matrices that know nothing."""
    folds = [
        GraphFold(graph.without(graph.facts[part]), graph.facts[:0], graph.facts[part], np.arange(len(part)))
        for part in parts
    ]
    control = Control(deadline=deadline or Deadline())
    reranker, models = fit_reranker(graph, folds, [make_context(fold.graph) for fold in folds], control)
    return Ranker(make_context(graph), reranker), models


@pytest.mark.parametrize("parts", [[np.arange(-60, 0)], [np.arange(-30, 0), np.arange(-60, -30)]])
def test_rules_answer_what_the_matrices_cannot(parts):
    facts = citizens()
    ranker, models = reranked(Graph.plain(facts[:-40]), *parts)
    assert metrics(ranks(ranker.scores, facts[-40:], Adjacency(facts))[:40])["mrr"] > 0.95
    assert sum(len(model.held_out) for model in models) == 60
    assert not any(np.array_equal(model.ranker.reranker.weights, ranker.reranker.weights) for model in models)


@pytest.mark.parametrize("parts", [[], [np.arange(-3, 0)]])
def test_with_too_few_held_out_facts_the_matrices_rank_alone(parts):
    ranker, question = reranked(Graph.plain(citizens()), *parts)[0], (np.array([0]), np.array([2 * CITIZEN_OF]))
    np.testing.assert_array_equal(ranker.scores(*question), ranker.embedding.scores(*question))


def test_with_no_time_left_there_is_still_a_usable_reranker():
    ranker, _ = reranked(Graph.plain(citizens()), np.arange(-200, 0), deadline=Deadline.after(0))
    assert np.isfinite(ranker.scores(np.array([0]), np.array([0]))).all()


def test_the_network_learns_what_no_weighted_sum_can_and_is_stored(monkeypatch):
    """The answer is the shop that is neither the busiest nor the quietest."""
    monkeypatch.setattr(reranker_training, "_FEWEST_FOR_NETWORK", 100)
    monkeypatch.setattr(reranker_training, "PAIR_SIGNALS", {"matrices": None, "linked_along": None})
    monkeypatch.setattr(reranker_training, "CANDIDATE_SIGNALS", {"degree": None})
    people, rng = 900, np.random.default_rng(0)
    shops = people + rng.integers(30, size=(people, 3)) * 3 + np.arange(3)
    facts = [[person, 0, shop] for person, row in enumerate(shops) for shop in row]
    facts += [[people + 90 + n, 1, people + shop] for shop in range(90) for n in range(shop % 3 * 80)]
    graph = Graph.plain(np.array([*facts, *([person, 3, row[1]] for person, row in enumerate(shops))]))
    seen = graph.without(graph.facts[-800:])
    context = ScoringContext(seen, replace(random_embedding(seen), scale=0.01))
    reranker, (model, *_) = fit_reranker(
        graph, [GraphFold(seen, graph.facts[:0], graph.facts[-800:], np.arange(800))], [context], Control()
    )
    whole = Ranker(context, reranker)
    stored = reloaded(whole)
    unseen, learned, linear = (
        ranks(one.scores, model.held_out, graph.answers)[:200].mean()
        for one in (model.ranker, stored, Ranker(context, replace(model.ranker.reranker, network=None)))
    )
    assert max(unseen, learned) < 1.2 < 1.7 < linear
    of_no_facts = np.array([0, people]), np.array([4, 5])
    np.testing.assert_allclose(stored.scores(*of_no_facts), context.embedding.scores(*of_no_facts), atol=1e-5)


@pytest.mark.parametrize("answered", [1, 400])
def test_there_is_no_network_where_hardly_a_list_holds_its_answer_or_the_columns_are_noise(answered):
    rng, none = np.random.default_rng(0), np.zeros(400, dtype=np.int64)
    answers = np.where(np.arange(400) < answered, rng.integers(8, size=400), -1)
    weights, offsets, columns = map(np.float32, (np.ones(400), np.zeros((400, 8)), rng.normal(size=(400, 8, 4))))
    lists = Shortlists(none, np.arange(400) % 4, weights, none > 0, answers, offsets, columns)
    assert fit_rerank_networks(lists, 1, Control()) == []


def random_network(seed, columns=COLUMNS):
    rng = np.random.default_rng(seed)
    weights = (rng.normal(size=shape).astype("f") / 9 for shape in ((6, columns), (columns, 5), (6, 5), (6, 5)))
    return RerankNetwork(np.zeros(columns, "f"), np.ones(columns, "f"), *weights)


def test_the_mean_of_networks_gives_their_mean_correction_and_a_new_link_gets_none():
    networks, links = [random_network(seed, 3) for seed in range(3)], np.array([0, 5])
    columns = np.random.default_rng(0).normal(size=(2, 4, 3)).astype("f")
    grown = average_networks(networks).with_new_links(8)
    expected = np.mean([one.corrections(columns, links) for one in networks], axis=0)
    np.testing.assert_allclose(grown.corrections(columns, links), expected, atol=1e-6)
    assert not grown.corrections(columns, np.array([6, 7])).any()


def test_graph_features_are_the_chances_of_a_random_walk_and_of_the_rivals_that_are_joined():
    chain = Graph.plain(np.array([[0, 0, 1], [1, 0, 2], [2, 0, 3]]))
    asked = QuestionBatch(ScoringContext(chain, random_embedding(chain)), np.array([0]), np.array([0]))
    columns = graph_features(asked, np.array([[3, 2]]), np.log(np.float32([[0.75, 0.25]])))[0]
    walks = [[0, 1 / 4, 0, 5 / 16, 0], [1 / 2, 0, 5 / 8, 0, 21 / 32]]
    np.testing.assert_allclose(np.expm1(columns[:, :5]) / 1000, walks, atol=1e-5)
    np.testing.assert_allclose(np.expm1(columns[:, 11:13]) / 100, [[0, 0.25], [0.75, 0]], atol=1e-5)
    np.testing.assert_allclose(columns[:, 13:15], [[0, 0], [np.log(2), 0.5**0.5]], atol=1e-5)


def test_for_the_network_a_held_out_fact_counts_the_same_whether_or_not_another_joins_its_ends():
    graph = Graph.plain(np.array([[0, 0, 1], [2, 1, 3], [40, 0, 41]]))
    fold = GraphFold(graph, graph.facts[:0], np.array([[1, 0, 0], [2, 0, 3], [0, 0, 3]]), np.arange(3))
    reranker = Reranker(("matrices",), np.ones((4, 1), "f"))
    (batch,) = batch_held_out([fold], [ScoringContext(graph, random_embedding(graph))], [reranker])
    pairs = zip(batch.anchors, batch.answers, strict=True)
    weights = dict(zip(pairs, shortlists_for_network(graph, batch).sample_weights, strict=True))
    assert weights == dict.fromkeys([(1, 0), (0, 1), (2, 3), (3, 2), (0, 3), (3, 0)], 1)


def test_a_classifier_gives_the_same_chances_by_anchor_and_by_answer(monkeypatch):
    monkeypatch.setattr("relatrix_models.links.rules.classifiers._LOGITS_AT_ONCE", 50)
    classifier, features = make_context(GRAPH).classifiers[0], EntityFeatures.of(GRAPH, inherit=True)
    inputs, chances = (
        features.vectors[:, features.find_columns(classifier.features)],
        ClassifierPredictions(classifier, GRAPH, features),
    )
    table = log_softmax(inputs @ classifier.weights[:-1] + classifier.weights[-1], axis=1)
    np.testing.assert_allclose([chances.of_anchor(row) for row in range(GRAPH.entities)], table, atol=1e-5)
    np.testing.assert_allclose([chances.of_answer(column) for column in range(table.shape[1])], table.T, atol=1e-5)


def test_a_slow_walk_in_one_model_does_not_hold_up_another(monkeypatch):
    slow, other, question = make_context(GRAPH), make_context(GRAPH), (np.array([0]), np.array([0]))
    beside = threading.Thread(target=lambda: QuestionBatch(other, *question).path_evidence)

    def walk(*_):
        beside.start()
        beside.join(10)
        assert not beside.is_alive()
        return np.array([3]), np.float32([1])

    monkeypatch.setattr(slow.rule_trie, "walk", walk)
    assert QuestionBatch(slow, *question).path_evidence[0].tolist() == [3]
