import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from relatrix_models import discovery, requirements
from relatrix_models.control import Control
from relatrix_models.data.graph import Graph, no_triples
from relatrix_models.embedding.extension import extend
from relatrix_models.errors import Unsupported
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.pipeline import train
from tests.models.worlds import WITHHELD_KIN, addition, family, society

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
    model, report = train(graph, TrainOptions(form=form, epochs=5, max_seconds=3), Control())
    assert report["metrics"]["mrr"] is report["calibration"]["answers"]["ece"] is None
    assert 0 < model.check(graph.facts).min() < 1
    for search in (discovery.missing, discovery.duplicates):
        found, chances = search(model, graph, 5, None, Control())
        assert len(found) == len(chances) <= 5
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
        requirements.check(Graph(2, 1, no_triples(), np.zeros((1, 2), dtype=bool)), TrainOptions())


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
    assert np.array_equal(stored.chances(facts[:, 0], 2 * facts[:, 1]), model.chances(facts[:, 0], 2 * facts[:, 1]))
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
    code = "import sys, relatrix_models.model, relatrix_models.requirements"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)
