import itertools
import json
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Adjacency, Graph
from relatrix_models.data.ranks import frequency_baseline, metrics, ranks
from relatrix_models.embedding.blocks.fit import finetune_blocks, fit_block_folds, fit_blocks
from relatrix_models.embedding.blocks.shares import TrainedShare, learn_share
from relatrix_models.errors import Diverged, Unsupported
from relatrix_models.fitting import Control, Deadline, from_tensors, to_tensors
from relatrix_models.options import TrainOptions

QUICK = TrainOptions(blocks=8, epochs=12)


def clubs(entities=240, groups=24, seed=0):
    """Relation r joins most members of group g to a few of group g + r + 1. Gives a graph, and facts withheld."""
    rng = np.random.default_rng(seed)
    subjects, relations = rng.integers([entities, 3], size=(7 * entities, 2)).T
    objects = (subjects + relations + 1) % groups + groups * rng.integers(entities // groups, size=len(subjects))
    facts = rng.permutation(np.unique(np.column_stack([subjects, relations, objects]), axis=0))
    return Graph.plain(facts[100:]), facts[:100]


GRAPH, WITHHELD = clubs()
FOLDS = [GraphFold(GRAPH.without(part), part[:24], part[24:], np.arange(96)) for part in np.split(GRAPH.facts[:240], 2)]


def fitted(options=QUICK, control=None, graph=GRAPH, folds=FOLDS[:1], seconds=None):
    return fit_blocks(graph, folds, options, replace(control or Control(), deadline=Deadline.after(seconds)))


def mrr(score, facts, graph=GRAPH):
    return metrics(ranks(score, facts, Adjacency(np.concatenate([graph.facts, facts]))))["mrr"]


def assert_same(one, other):
    for mine, theirs in zip(
        (one.embedding, *one.fold_embeddings), (other.embedding, *other.fold_embeddings), strict=True
    ):
        np.testing.assert_equal(to_tensors(mine), to_tensors(theirs))
    assert one.chosen == other.chosen
    assert [point | {"seconds": 0} for point in one.curve] == [point | {"seconds": 0} for point in other.curve]


@pytest.fixture(scope="module")
def fit():
    return fitted()


@pytest.mark.parametrize("score", ["inner_product", "distance"])
def test_the_matrices_alone_generalise(score):
    embedding = fitted(replace(QUICK, score=score, rules=False, epochs=25)).embedding
    assert embedding.distance == (score == "distance")
    assert mrr(embedding.scores, WITHHELD) > 0.15 > 5 * mrr(frequency_baseline(GRAPH), WITHHELD)


def test_shared_negatives_generalise():
    graph, withheld = clubs(entities=4200, groups=1050)
    fit = fitted(replace(QUICK, rules=False, epochs=3), graph=graph, folds=())
    assert fit.chosen["negatives"] > 0
    assert mrr(fit.embedding.scores, withheld, graph) > 0.1


def test_each_folds_embedding_never_saw_its_own_folds_facts_and_the_model_did():
    fit = fitted(folds=FOLDS)
    for fold, own, other in zip(FOLDS, fit.fold_embeddings, fit.fold_embeddings[::-1], strict=True):
        unseen = mrr(own.scores, fold.held_out)
        assert min(mrr(fit.embedding.scores, fold.held_out), mrr(other.scores, fold.held_out)) > 1.3 * unseen


def test_statements_stored_as_false_are_pushed_down(fit):
    taught = fitted(graph=replace(GRAPH, false_facts=WITHHELD), folds=())
    assert mrr(taught.embedding.scores, WITHHELD) < 0.7 * mrr(fit.embedding.scores, WITHHELD)


def test_the_same_seed_gives_the_same_model_and_another_does_not(fit):
    assert_same(fit, fitted())
    assert not np.allclose(fitted(replace(QUICK, seed=2**63 - 1)).embedding.entities, fit.embedding.entities)


def test_progress_only_goes_forward_and_the_report_is_json():
    seen = []
    fit = fitted(control=Control(seen.append))
    assert min(np.diff([0, *(progress.fraction for progress in seen), 1])) > -1e-9
    assert any(progress.epoch and progress.loss and progress.validation_mrr for progress in seen)
    assert fit.curve[-1]["loss"] < fit.curve[0]["loss"]
    assert fit.chosen["epochs"] == pytest.approx(12, abs=0.5)
    json.dumps([fit.chosen, fit.curve], allow_nan=False)


def test_a_run_of_several_members_and_folds_resumed_from_any_stage_ends_the_same():
    options, states = TrainOptions(epochs=3), []
    whole = fitted(options, Control(checkpoint=lambda state: states.append(save(state()))), folds=FOLDS)
    assert (whole.chosen["members"], len(whole.fold_embeddings)) == (2, 2)
    for state in [*states[:: len(states) // 4], states[-1]]:
        assert_same(whole, fitted(options, Control(restored=load(state)), folds=FOLDS))


def test_the_clock_cuts_a_long_run_short_and_the_held_out_facts_still_get_their_turn(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) * 1.0)
    fit = fitted(replace(QUICK, epochs=100_000), seconds=20)
    assert fit.chosen["cut_short"]
    assert mrr(fit.embedding.scores, FOLDS[0].held_out) > 1.3 * mrr(fit.fold_embeddings[0].scores, FOLDS[0].held_out)


def test_a_slow_clock_changes_nothing_without_a_deadline(fit, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) * 1000.0)
    assert_same(fit, fitted())


def test_a_deadline_leaves_out_further_folds_before_any_of_the_model(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: float(next(ticks)))
    whole = fitted(folds=FOLDS, seconds=10**6)
    control = Control(deadline=Deadline.after(0.85 * next(ticks)))
    hurried = fit_blocks(GRAPH, FOLDS, QUICK, control)
    assert (len(whole.fold_embeddings), len(hurried.fold_embeddings)) == (2, 1)
    assert (whole.chosen["cut_short"], hurried.chosen["cut_short"]) == (False, True)
    assert control.deadline.left_out == ["training"]
    np.testing.assert_array_equal(hurried.embedding.entities, whole.embedding.entities)


def test_a_quick_fit_of_each_fold_never_sees_what_it_holds_out(fit):
    own, other = fit_block_folds(FOLDS, fit.chosen, Control())
    assert mrr(other.scores, FOLDS[0].held_out) > 1.3 * mrr(own.scores, FOLDS[0].held_out)


def test_no_time_at_all_still_gives_a_model_that_says_so():
    fit = fitted(TrainOptions(), seconds=1e-9)
    assert fit.chosen["cut_short"]
    assert np.isfinite(fit.embedding.scores(np.array([0]), np.array([0]))).all()


@pytest.mark.parametrize(
    "facts",
    [[[0, 0, 1]], [[0, 0, 0]], [[0, 0, leaf] for leaf in range(1, 21)], [[0, 2, leaf] for leaf in range(3, 90)]],
    ids=["one fact", "a loop", "a hub", "a hub, and ids with no facts"],
)
def test_tiny_graphs_are_learned(facts):
    graph = Graph.plain(np.array(facts))
    assert mrr(fitted(TrainOptions(blocks=4), graph=graph, folds=()).embedding.scores, graph.facts, graph) == 1


@pytest.mark.parametrize("epochs", [1, 5])
@pytest.mark.parametrize("option", ["learning_rate", "regularization"])
@pytest.mark.parametrize("value", [1e30, 1e300])
def test_absurd_settings_diverge(epochs, option, value):
    graph = Graph.plain(np.array([[0, 0, 1], [1, 0, 2]]))
    with pytest.raises(Diverged, match="learning_rate"):
        fitted(replace(QUICK, epochs=epochs, **{option: value}), graph=graph, folds=())


def test_cuda_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(Unsupported, match="CUDA"):
        fitted(replace(QUICK, device="cuda"))


def test_continuing_learns_new_facts_and_keeps_the_old():
    fit = fitted(TrainOptions(epochs=10), folds=())
    before, original = fit.embedding, fit.embedding.entities.copy()
    grown = GRAPH.with_facts(np.concatenate([GRAPH.facts, WITHHELD]))
    after = finetune_blocks(before, grown, fit.chosen | {"epochs": 30}, 0, Control())
    assert mrr(after.scores, WITHHELD) > 1.5 * mrr(before.scores, WITHHELD)
    assert mrr(after.scores, GRAPH.facts) > 0.9 * mrr(before.scores, GRAPH.facts)
    np.testing.assert_array_equal(before.entities, original)


def test_two_workers_learn_the_very_model_that_one_does():
    one, two = (fitted(TrainOptions(epochs=3, workers=workers), folds=FOLDS) for workers in (1, 2))
    assert one.chosen == two.chosen
    assert one.chosen["epochs"] == pytest.approx(3, abs=0.2)  # the last pass is over a sample
    for mine, theirs in zip((one.embedding, *one.fold_embeddings), (two.embedding, *two.fold_embeddings), strict=True):
        np.testing.assert_equal(to_tensors(mine), to_tensors(theirs))


def test_each_worker_holds_only_its_own_blocks_and_resumes_only_its_own_share():
    states, shares = {}, {}

    def delegate(number, share):
        shares[number] = share
        control = Control(checkpoint=lambda state: states.setdefault(number, load(save(state()))))
        return lambda: learn_share(share, control)

    whole = fitted(replace(QUICK, blocks=9, workers=3), Control(delegate=delegate)).embedding.entities
    assert whole.shape == (240, 2, 2, 9)
    assert {tensor.shape[-1] for name, tensor in states[1].items() if "weights" in name} == {3}
    for restored in (states[1], states[2]):
        learned = from_tensors(TrainedShare, learn_share(shares[1], Control(restored=restored)))
        np.testing.assert_array_equal(learned.embedding.entities, whole[..., 3:6])
