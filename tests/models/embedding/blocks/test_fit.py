import itertools
import json
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save

from relatrix_models.control import Control
from relatrix_models.data.graph import Answers, Graph, among, as_questions
from relatrix_models.embedding.blocks import plan
from relatrix_models.embedding.blocks.fit import fit_ranker as fit_blocks
from relatrix_models.embedding.blocks.trainer import continue_training
from relatrix_models.embedding.blocks.validation import Validation, hold_out
from relatrix_models.errors import Diverged, Unsupported
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.evaluation import frequency_baseline, metrics, ranks
from relatrix_models.ranking.ranker import Ranker

QUICK = TrainOptions(blocks=8, epochs=12, max_seconds=1000)


def clubs(entities=240, groups=24, seed=0):
    """Relation r joins most members of group g to a few of group g + r + 1. Gives a graph, and facts withheld."""
    rng = np.random.default_rng(seed)
    subjects, relations = rng.integers([entities, 3], size=(7 * entities, 2)).T
    objects = (subjects + relations + 1) % groups + groups * rng.integers(entities // groups, size=len(subjects))
    facts = rng.permutation(np.unique(np.column_stack([subjects, relations, objects]), axis=0))
    return Graph.plain(facts[100:]), facts[:100]


GRAPH, WITHHELD = clubs()


def mrr(score, facts, graph=GRAPH):
    return metrics(ranks(score, facts, Answers(np.concatenate([graph.facts, facts]))))["mrr"]


def assert_same(one, other):
    np.testing.assert_equal(one.ranker.to_tensors(), other.ranker.to_tensors())
    np.testing.assert_equal(one.trials[0].ranker.to_tensors(), other.trials[0].ranker.to_tensors())
    assert one.chosen == other.chosen
    assert [point | {"seconds": 0} for point in one.curve] == [point | {"seconds": 0} for point in other.curve]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def fit():
    return fit_blocks(GRAPH, QUICK, Control())


@pytest.mark.parametrize("score", ["inner_product", "distance"])
def test_the_matrices_alone_generalise(score):
    fit = fit_blocks(GRAPH, replace(QUICK, score=score, rules=False, epochs=25), Control())
    assert (len(fit.ranker.rules), fit.ranker.embedding.distance) == (0, score == "distance")
    assert mrr(fit.ranker.scores, WITHHELD) > 0.15 > 5 * mrr(frequency_baseline(GRAPH), WITHHELD)


def test_shared_negatives_generalise():
    graph, withheld = clubs(entities=4200, groups=1050)
    fit = fit_blocks(graph, replace(QUICK, rules=False, epochs=2), Control())
    assert fit.chosen["negatives"] > 0
    assert mrr(fit.ranker.scores, withheld, graph) > 0.1


def test_the_trial_never_saw_the_held_out_facts_and_the_model_did(fit):
    (trial,) = fit.trials
    assert not among(trial.held_out, trial.ranker.graph.facts).any()
    assert len(trial.held_out) + len(trial.ranker.graph.facts) == len(fit.ranker.graph.facts) == len(GRAPH.facts)
    assert mrr(fit.ranker.embedding.scores, trial.held_out) > 1.5 * mrr(trial.ranker.embedding.scores, trial.held_out)


def test_no_name_loses_its_last_fact():
    facts = np.array([[0, 0, 1], [1, 0, 0], [0, 0, 2], [1, 1, 0]])
    for seed in range(20):
        kept, held_out = hold_out(facts, 2, seed)
        assert (set(kept[:, ::2].ravel()), set(kept[:, 1]), len(kept) + len(held_out)) == ({0, 1, 2}, {0, 1}, 4)


def test_the_same_seed_gives_the_same_model_and_another_does_not(fit):
    assert_same(fit, fit_blocks(GRAPH, QUICK, Control()))
    other = fit_blocks(GRAPH, replace(QUICK, seed=2**63 - 1, rules=False), Control())
    assert not np.allclose(other.ranker.embedding.entities, fit.ranker.embedding.entities)


def test_a_stored_ranker_gives_the_same_scores(fit):
    anchors, links, _ = as_questions(WITHHELD)
    stored = Ranker.from_tensors(load(save(fit.ranker.to_tensors())))
    np.testing.assert_array_equal(stored.scores(anchors, links), fit.ranker.scores(anchors, links))
    assert stored.rules.for_link(0) == fit.ranker.rules.for_link(0) != []


def test_progress_only_goes_forward_and_the_report_is_json():
    seen = []
    fit = fit_blocks(GRAPH, QUICK, Control(seen.append))
    fractions = [progress.fraction for progress in seen]
    assert min(np.diff([0, *fractions, 1])) > -1e-9
    assert any(progress.epoch and progress.loss and progress.validation_mrr for progress in seen)
    assert fit.curve[-1]["loss"] < fit.curve[0]["loss"]
    assert fit.chosen["epochs"] == pytest.approx(12, abs=0.5)
    json.dumps([fit.chosen, fit.curve], allow_nan=False)


def test_a_run_resumed_from_any_stage_ends_the_same(monkeypatch):
    monkeypatch.setattr(plan, "_PLENTY", (8, 1))
    monkeypatch.setattr(plan, "_ENOUGH_TO_TUNE", (8, 1))
    monkeypatch.setattr(plan, "_FEWEST_TO_TUNE", 10)
    options, states = replace(QUICK, epochs=None, rules=False), []
    whole = fit_blocks(GRAPH, options, Control(checkpoint=lambda state: states.append(save(state()))))
    assert len(whole.chosen["regularizations_tried"]) == 3
    for state in [*states[:: len(states) // 5], states[-1]]:
        assert_same(whole, fit_blocks(GRAPH, options, Control(restored=load(state))))


def test_a_run_that_gets_worse_stops_early_and_keeps_its_best(monkeypatch):
    checked, script = [], iter([9, 5, 3, 4, 4, 5, 6])

    def scripted(self, embedding):
        checked.append(embedding)
        return np.full(2, next(script))

    monkeypatch.setattr(Validation, "alone", scripted)
    fit = fit_blocks(GRAPH, replace(QUICK, epochs=None, regularization=0, rules=False), Control())
    assert (fit.chosen["stopped_early"], len(checked)) == (True, 7)
    assert fit.trials[0].ranker.embedding is checked[2]


@pytest.mark.parametrize(("lower", "chosen"), [([2, 2, 2, 3], 0.04), ([1, 2, 5, 4], 0.1)])
def test_trials_leave_a_regularisation_only_for_a_clearly_better_one(monkeypatch, lower, chosen):
    script = iter([[4, 4, 4, 4], lower, [5, 5, 5, 5]])
    monkeypatch.setattr(Validation, "as_served", lambda self, embedding: np.array(next(script)))
    monkeypatch.setattr(
        "relatrix_models.embedding.blocks.fit.plan_for", lambda *given: replace(plan.plan_for(*given), tunes=True)
    )
    fit = fit_blocks(GRAPH, replace(QUICK, regularization=0.1, rules=False), Control())
    assert [branch["regularization"] for branch in fit.chosen["regularizations_tried"]] == [0.1, 0.04, 0.25]
    assert fit.chosen["regularization"] == chosen


def test_the_clock_cuts_a_long_run_short_and_the_held_out_facts_still_get_their_turn(monkeypatch):
    ticks, stages = itertools.count(), set()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 100)
    fit = fit_blocks(GRAPH, replace(QUICK, epochs=100_000, max_seconds=5), Control(lambda now: stages.add(now.stage)))
    assert time.monotonic() <= 5
    assert fit.chosen["cut_short"]
    assert "training on every fact" in stages


def test_no_time_at_all_still_gives_a_model():
    fit = fit_blocks(GRAPH, TrainOptions(max_seconds=1e-9), Control())
    assert np.isfinite(fit.ranker.scores(np.array([0]), np.array([0]))).all()


@pytest.mark.parametrize(
    "facts",
    [[[0, 0, 1]], [[0, 0, 0]], [[0, 0, leaf] for leaf in range(1, 21)], [[0, 2, leaf] for leaf in range(3, 90)]],
    ids=["one fact", "a loop", "a hub", "a hub, and ids with no facts"],
)
def test_tiny_graphs_are_learned(facts):
    graph = Graph.plain(np.array(facts))
    fit = fit_blocks(graph, TrainOptions(blocks=4, max_seconds=1000), Control())
    assert fit.trials == ()
    assert mrr(fit.ranker.scores, graph.facts, graph) == 1


def test_a_graph_with_only_higher_order_facts_has_finite_scores():
    graph = Graph(0, 3, np.array([[0, 2, 1]]), np.array([[False, False], [False, False], [True, True]]))
    scores = fit_blocks(graph, QUICK, Control()).ranker.scores(np.array([0]), np.array([4]))
    assert scores.shape == (1, 3)
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("epochs", [1, 5])
@pytest.mark.parametrize("option", ["learning_rate", "regularization"])
@pytest.mark.parametrize("value", [1e30, 1e300])
def test_absurd_settings_diverge(epochs, option, value):
    options = replace(QUICK, epochs=epochs, **{option: value})
    with pytest.raises(Diverged, match="learning_rate"):
        fit_blocks(Graph.plain(np.array([[0, 0, 1], [1, 0, 2]])), options, Control())


def test_cuda_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(Unsupported, match="CUDA"):
        fit_blocks(GRAPH, replace(QUICK, device="cuda"), Control())


def test_continuing_learns_new_facts_and_keeps_the_old(fit):
    before = fit.ranker.embedding
    original = before.entities.copy()
    after = continue_training(before, np.concatenate([GRAPH.facts, WITHHELD]), fit.chosen, share=0.5)
    assert mrr(after.scores, WITHHELD) > 1.5 * mrr(before.scores, WITHHELD)
    assert mrr(after.scores, GRAPH.facts) > 0.9 * mrr(before.scores, GRAPH.facts)
    np.testing.assert_array_equal(before.entities, original)
