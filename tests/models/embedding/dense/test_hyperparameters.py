import numpy as np
import pytest

from relatrix_models.data.graph import Graph
from relatrix_models.embedding import estimate_training_bytes, wants_dense
from relatrix_models.embedding.dense.hyperparameters import Hyperparameters, hyperparameters_for, hyperparameters_of
from relatrix_models.embedding.dense.inverses import find_inverting
from relatrix_models.embedding.dense.schedule import schedule_for
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions
from relatrix_models.papers import tasks


def graph_of(facts):
    return tasks.Numbering.of(facts).graph(facts)


FAMILY = graph_of(tasks.family_facts())
LARGE = Graph.plain(np.random.default_rng(0).integers(0, (2000, 20, 2000), size=(20_000, 3)))


@pytest.mark.parametrize(
    ("graph", "options", "dense"),
    [
        (FAMILY, {}, True),
        (FAMILY, {"form": "block_diagonal"}, False),
        (FAMILY, {"blocks": 8}, False),
        (LARGE, {}, False),
        (LARGE, {"form": "dense"}, True),
        (LARGE, {"preset": "paper"}, True),
        (LARGE, {"model": "lre"}, True),
    ],
)
def test_which_graphs_get_dense_matrices(graph, options, dense):
    assert wants_dense(graph, TrainOptions(**options)) == dense


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"preset": "paper", "form": "block_diagonal"}, "form"),
        ({"preset": "paper", "score": "inner_product", "restarts": 4}, "score and restarts"),
        ({"preset": "paper", "learning_rate": 0.1}, "learning_rate"),
        ({"model": "lre", "form": "block_diagonal"}, "LRE has dense"),
        ({"form": "dense", "blocks": 4}, "blocks"),
    ],
)
def test_conflicting_options_are_named(options, cause):
    with pytest.raises(Unsupported, match=cause):
        estimate_training_bytes(FAMILY, TrainOptions(**options))


def test_lre_refuses_higher_order_facts():
    with pytest.raises(Unsupported, match="entities are vectors"):
        estimate_training_bytes(graph_of(tasks.family_facts() + tasks.family_definitions()), TrainOptions(model="lre"))


def test_the_paper_preset_has_the_papers_settings():
    settings = hyperparameters_for(FAMILY, TrainOptions("paper"))
    assert settings == Hyperparameters(4, 4, start=1, regularization=0.01, backward_share=0, exactness=0, sharing=0)


@pytest.mark.parametrize("options", [{}, {"model": "lre"}, {"score": "inner_product"}, {"matrix_size": 1}])
def test_settings_come_back_from_their_description(options):
    settings = hyperparameters_for(FAMILY, TrainOptions(**options))
    assert hyperparameters_of(FAMILY, settings.as_chosen()) == settings


def test_the_graphs_size_sets_the_restarts_and_a_time_limit_does_not():
    hyper = hyperparameters_for(FAMILY, TrainOptions())
    usual, *limited = (schedule_for(FAMILY, hyper, TrainOptions(max_seconds=limit), 8) for limit in (None, 2, 300))
    assert limited == [usual, usual]
    assert (usual.restarts, usual.folds) == (12, 8)
    assert schedule_for(LARGE, hyper, TrainOptions(), 8).all_restarts == 2


def test_the_memory_estimate_covers_the_products():
    products = 4 * 2 * LARGE.relations * LARGE.entities * 64**2
    assert estimate_training_bytes(LARGE, TrainOptions(form="dense", matrix_size=64)) > products


def test_an_inverse_is_told_by_the_facts_and_not_by_its_name():
    facts = tasks.addition_facts() + tasks.addition_definitions() + tasks.family_facts() + tasks.family_definitions()
    facts = [
        (subject, {"inverse": "h", "higher_oppsex": "inverse"}.get(name, name), end) for subject, name, end in facts
    ]
    assert np.array(tasks.Numbering.of(facts).relations)[find_inverting(graph_of(facts))].tolist() == ["h"]
