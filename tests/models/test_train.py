import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from relatrix_models.data.attributes import AttributeColumn, Attributes
from relatrix_models.data.graph import Graph, no_triples
from relatrix_models.errors import Unsupported
from relatrix_models.extend import extend
from relatrix_models.fitting.control import Control
from relatrix_models.links.discovery import find_missing_facts
from relatrix_models.links.holdout import FoldPlan, make_folds
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.requirements import check_requirements
from relatrix_models.train import train
from tests.models.worlds import WITHHELD_KIN, addition, citizens, family, society

ODD_GRAPHS = {
    "one fact": Graph.plain(np.array([[0, 0, 1]])),
    "a self-loop": Graph.plain(np.array([[0, 0, 0]])),
    "a hub": Graph.plain(np.array([[0, 0, leaf] for leaf in range(1, 21)])),
    "names with no facts": Graph(5, 3, np.array([[0, 1, 3], [3, 1, 0]]), np.zeros((3, 2), dtype=bool)),
    "no entities": Graph(0, 3, np.array([[0, 2, 1]]), np.array([[0, 0], [0, 0], [1, 1]], dtype=bool)),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("form", ["dense", "block_diagonal"])
@pytest.mark.parametrize("graph", ODD_GRAPHS.values(), ids=ODD_GRAPHS)
def test_an_odd_graph_can_be_trained_checked_searched_and_extended(graph, form):
    model, report = train(graph, TrainOptions(form=form, epochs=5), Control())
    assert report["metrics"]["mrr"] is report["calibration"]["answers"]["ece"] is None
    assert 0 < model.check(graph.facts).min() < 1
    found, chances = find_missing_facts(model, graph, 5, None, Control())
    assert len(found) == len(chances) <= 5
    if graph.entities:
        assert 0 <= model.same_entity(np.array([0]), np.array([graph.entities - 1]))[0] <= 1
    new = [[graph.entities, graph.relations, graph.entities + 1]]
    grown = Graph(
        graph.entities + 2, graph.relations + 1, np.vstack([graph.facts, new]), np.pad(graph.slots, [(0, 1), (0, 0)])
    )
    for mode in ("frozen", "finetune"):
        child, report = extend(model, grown, mode, 0, Control())
        assert 0 < child.check(grown.facts).min() < 1
        json.dumps(report, allow_nan=False)


def test_a_graph_with_no_true_fact_is_refused():
    with pytest.raises(Unsupported, match="no true facts"):
        check_requirements(Graph(2, 1, no_triples(), np.zeros((1, 2), dtype=bool)), TrainOptions())


def test_a_model_of_attributes_and_false_statements_cannot_be_extended_to_true_facts():
    sizes = Attributes((AttributeColumn("size", "number", np.arange(4), np.arange(4.0)),))
    graph = Graph(4, 1, no_triples(), np.zeros((1, 2), dtype=bool), np.array([[0, 0, 1]]), sizes)
    model, _ = train(graph, TrainOptions(), Control())
    assert extend(model, replace(graph, false_facts=np.array([[0, 0, 2]])), "frozen", 0, Control())[1]["warnings"] == []
    with pytest.raises(Unsupported, match="before the graph had any facts"):
        extend(model, graph.with_facts(np.array([[2, 0, 3]])), "finetune", 0, Control())


def test_folds_never_learn_the_false_statements_that_checking_is_measured_on():
    graph = replace(Graph.plain(citizens()), false_facts=np.array([[0, 0, 1]]))
    folds = make_folds(graph, FoldPlan(2, 50), [], [], np.random.default_rng(0))
    assert [len(fold.graph.false_facts) for fold in folds] == [0, 0]


def test_an_extension_estimates_the_figure_of_its_parents_targets():
    graph, options = Graph.plain(citizens()), TrainOptions(blocks=4, epochs=2, rules=False, targets=["born_in"])
    model, report = train(graph, options, Control(), ["born_in", "part_of", "citizen_of"])
    extended = extend(model, graph, "frozen", 0, Control())[1]
    assert extended["chosen"]["targets"] == ["born_in"]
    assert extended["metrics"]["mrr"] == pytest.approx(report["metrics"]["mrr"])


@pytest.mark.parametrize("world", [family, society])
def test_the_report_has_held_out_metrics_and_both_reliability_tables(world):
    report = world().report
    assert report["metrics"]["held_out"] > 30
    assert 0.3 < report["metrics"]["mrr_without_rules"] <= 1
    assert report["metrics"]["hits_at_1"] <= report["metrics"]["mrr"] <= 1
    for table in report["calibration"].values():
        assert table["ece"] < 0.1
        assert sum(place["count"] for place in table["bins"]) == table["examples"] > 100


def test_the_same_seed_gives_the_same_model_and_progress_never_goes_back():
    graph, options, progress = family().model.graph, TrainOptions(epochs=10, max_seconds=15), []
    first = train(graph, options, Control(report=progress.append))[0].to_tensors()
    second = train(graph, options, Control())[0].to_tensors()
    assert all(np.array_equal(first[name], second[name]) for name in first)
    fractions = [step.fraction for step in progress]
    assert min(np.diff(fractions)) > -1e-9
    assert fractions[-1] == pytest.approx(1)


@pytest.mark.parametrize("world", [addition, society])
def test_a_model_answers_the_same_after_being_stored(world):
    model = world().model
    stored = Model.from_tensors(safetensors.numpy.load(safetensors.numpy.save(model.to_tensors())))
    facts = model.graph.ordinary[::7]
    assert np.array_equal(stored.predict(facts[:, 0], 2 * facts[:, 1]), model.predict(facts[:, 0], 2 * facts[:, 1]))
    assert np.array_equal(stored.check(facts), model.check(facts))
    assert np.array_equal(
        stored.same_entity(facts[:, 0], facts[::-1, 0]), model.same_entity(facts[:, 0], facts[::-1, 0])
    )
    assert (stored.chosen, stored.reliability) == (model.chosen, model.reliability)


def test_the_relation_between_two_names_is_found_whether_stored_or_withheld():
    world = family()
    for subject, relation, end in [*WITHHELD_KIN, ("Colin", "has_uncle", "Arthur")]:
        relations, scores, chances = world.model.relation_answers(*world.ids(subject, end), False, False)
        assert world.names.relations[relations[scores.argmax()]] == relation
        assert chances.max() > 0.5
    assert world.model.relation_answers(*world.ids("Colin", "Maria"), False, False)[2].max() < 0.5
    names = addition().names
    relations, _, _ = addition().model.relation_answers(0, names.relations.index("+3"), False, True)
    assert [names.relations[relation] for relation in relations] == ["minus", "plus"]


def test_answering_loads_no_pytorch():
    # The import linter does not see what a module's package imports first.
    code = "import sys, relatrix_models.model, relatrix_models.requirements, relatrix.api.app"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)
