import json
from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph, among
from relatrix_models.data.ranks import ranks
from relatrix_models.embedding import fit_definitions, higher_order_scores
from relatrix_models.embedding.fit import finetune_embedding, fit_embedding, fit_fold_embeddings
from relatrix_models.errors import Diverged
from relatrix_models.fitting import Control, Deadline
from relatrix_models.options import TrainOptions
from relatrix_models.papers import tasks
from relatrix_models.papers.matrices import errors
from relatrix_models.papers.tasks import Numbering

FAMILY = Numbering.of(tasks.family_facts()).graph(tasks.family_facts())
RING = Numbering.of(tasks.addition_facts(5)).graph(tasks.addition_facts(5))
QUICK = {"epochs": 150, "restarts": 2}


def folds_of(graph):
    parts = np.array_split(np.random.default_rng(0).permutation(graph.ordinary), 8 if len(graph.ordinary) > 23 else 1)
    return [
        GraphFold(graph.without(part), part[::2], part[1::2], np.arange(len(part) // 2))
        for part in parts
        if len(parts) > 1
    ]


def fit(graph, control=None, **options):
    control = replace(control or Control(), deadline=Deadline.after(options.get("max_seconds")))
    return fit_embedding(graph, folds_of(graph), TrainOptions(**options), control)


def scorer(embedding, graph):
    def score(anchors, links):
        higher = graph.slots[links >> 1].any()
        return higher_order_scores(embedding, graph, anchors, links) if higher else embedding.scores(anchors, links)

    return score


def first_share(embedding, facts, world):
    return np.mean(ranks(scorer(embedding, world), facts, world.answers, graph=world) == 1)


def test_held_out_arithmetic_is_right_both_ways():
    world = Numbering.of(tasks.arithmetic_facts(10)).graph(tasks.arithmetic_facts(10))
    tested = np.random.default_rng(0).permutation(200) < 40
    graph, seen = world.with_facts(world.facts[~tested]), []
    found = fit(graph, Control(seen.append))
    assert errors(found.embedding.scores, world, world.facts[tested]) == 0
    assert first_share(found.embedding, world.facts[tested], world) > 0.95

    assert len(found.fold_embeddings) == 8
    fractions = [progress.fraction for progress in seen]
    assert fractions == sorted(fractions)
    assert found.curve[-1]["validation_mrr"] > 0.8
    assert found.curve[-1]["validation_mrr"] in {progress.validation_mrr for progress in seen}
    assert found.curve[0]["loss"] > 2 * found.curve[-1]["loss"]


@pytest.mark.parametrize("afterwards", [False, True])
def test_a_relation_is_learned_from_an_analogy(afterwards):
    facts = tasks.family_facts() + tasks.family_definitions()
    names = Numbering.of(facts, last="has_son")
    world, tested = names.graph(facts), names.triples(fact for fact in facts if fact[1] == "has_son")
    graph = world.with_facts(world.facts[~among(world.facts, tested)])
    first = graph.with_facts(names.triples(fact for fact in facts if "has_son" not in fact)) if afterwards else graph
    embedding = fit(first, restarts=24).embedding
    if afterwards:
        free = np.arange(graph.relations) == graph.relations - 1
        embedding = fit_definitions(embedding, graph, free)
    assert errors(embedding.scores, world, tested) == 0
    assert first_share(embedding, world.higher_order, world) == 1


def test_an_inverse_that_no_product_could_express():
    turned = [(end, "father_of", start) for start, name, end in tasks.family_facts() if name == "has_father"]
    given = [*tasks.family_facts(), ("has_husband", "inverse", "has_wife"), ("has_father", "inverse", "father_of")]
    names = Numbering.of(given + turned)
    found = fit(names.graph(given), **QUICK)
    assert first_share(found.embedding, names.triples(turned), names.graph(given + turned)) == 1


def test_an_irregular_graph_gets_the_block_form():
    random = np.random.default_rng(0)
    people = np.arange(180) % 30
    facts = np.column_stack([people, random.integers(2, size=180), 30 + people % 3 * 8 + random.integers(8, size=180)])
    found = fit(Graph.plain(np.unique(facts, axis=0)))
    assert found.chosen["form"] == "block_diagonal"
    assert found.chosen["validation_mrr_by_form"]["dense"] < 0.7


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"preset": "paper"}, (4, 4, 1)),
        ({"preset": "paper", "model": "lre", "matrix_size": 3}, (3, 1, 1)),
        ({"model": "lre", "epochs": 150, "restarts": 1}, (8, 1, 1)),
        ({"score": "inner_product", "matrix_size": 3, "epochs": 150, "restarts": 1}, (3, 3, 1)),
    ],
)
def test_each_kind_of_model_learns_its_facts(options, shape):
    found = fit(RING, **options)
    assert found.embedding.entities.shape[1:] == shape
    assert errors(found.embedding.scores, RING, RING.facts) == 0
    assert (found.chosen["optimizer"] == "conjugate_gradient") == ("preset" in options)


@pytest.mark.parametrize("preset", ["auto", "paper"])
@pytest.mark.parametrize(
    "graph",
    [
        Graph.plain(np.array([[0, 0, 1]])),
        Graph.plain(np.array([[0, 0, 0]])),
        Graph.plain(np.array([[0, 2, spoke] for spoke in range(1, 21)])),
        Graph(0, 3, np.array([[0, 2, 1]]), np.array([[False, False], [False, False], [True, True]])),
        Graph(1, 2, np.array([[0, 1, 0]]), np.array([[False, False], [False, True]])),
    ],
    ids=["one fact", "a loop", "a hub", "no entities", "only a definition"],
)
def test_odd_graphs(graph, preset):
    found = fit(graph, preset=preset)
    json.dumps([found.chosen, found.curve], allow_nan=False)
    assert np.isfinite(ranks(scorer(found.embedding, graph), graph.facts, graph.answers, graph=graph)).all()
    assert not len(graph.ordinary) or errors(found.embedding.scores, graph, graph.ordinary) == 0


def test_a_folds_embedding_never_sees_what_the_fold_holds_out():
    graph = Graph.plain(np.column_stack([np.arange(32), np.zeros(32, dtype=int), np.arange(32, 64)]))
    found, folds = fit(graph, **QUICK), folds_of(graph)[:2]
    for trials in (found.fold_embeddings, fit_fold_embeddings(graph, folds, found.chosen, Control())):
        for fold, trial in zip(folds, trials[:2], strict=True):
            assert errors(trial.scores, graph, fold.graph.facts) == 0
            assert errors(trial.scores, graph, np.concatenate([fold.validation, fold.held_out])) >= 3


def test_a_run_resumes_from_its_checkpoint_exactly():
    states, resumed_steps = [], []
    whole = fit(RING, Control(checkpoint=lambda state: states.append(state())), **QUICK)
    resumed = fit(RING, Control(resumed_steps.append, restored=states[5]), **QUICK)
    assert resumed_steps[0].epoch == 101
    assert np.array_equal(resumed.embedding.entities, whole.embedding.entities)
    assert not np.array_equal(fit(RING, seed=1, **QUICK).embedding.entities, whole.embedding.entities)


@pytest.mark.parametrize("options", [{"epochs": 10**6}, {"preset": "paper"}, {}])
def test_a_run_that_cannot_finish_in_time_says_so(options):
    assert fit(FAMILY, max_seconds=0.01, **options).chosen["cut_short"]


@pytest.mark.parametrize("options", [{"learning_rate": 1e30}, {"learning_rate": 1e12, "epochs": 1}])
def test_divergence_is_an_error(options):
    with pytest.raises(Diverged, match="learning_rate"):
        fit(FAMILY, **options)


@pytest.mark.parametrize("options", [QUICK, {"preset": "paper"}])
def test_continuing_absorbs_changed_facts(options):
    found = fit(RING, **options)
    changed = RING.with_facts(np.where(RING.facts[:, 1:2] == 1, RING.facts[:, ::-1], RING.facts))
    assert errors(found.embedding.scores, changed, changed.facts) > 0
    embedding = finetune_embedding(found.embedding, changed, found.chosen, 0, Control())
    assert errors(embedding.scores, changed, changed.facts) == 0
