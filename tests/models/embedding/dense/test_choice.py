import numpy as np
import pytest

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.dense import choice
from relatrix_models.embedding.dense.inverses import inverting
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
    assert choice.wants_dense(graph, TrainOptions(**options)) == dense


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
        choice.check(FAMILY, TrainOptions(**options))


def test_lre_refuses_higher_order_facts():
    with pytest.raises(Unsupported, match="entities are vectors"):
        choice.check(graph_of(tasks.family_facts() + tasks.family_definitions()), TrainOptions(model="lre"))


def test_the_paper_preset_has_the_papers_settings():
    settings = choice.hyperparameters_for(FAMILY, TrainOptions("paper"))
    assert settings == choice.Hyperparameters(
        4, 4, start=1, regularization=0.01, backward_share=0, exactness=0, sharing=0
    )


@pytest.mark.parametrize("options", [{}, {"model": "lre"}, {"score": "inner_product"}, {"matrix_size": 1}])
def test_settings_come_back_from_their_description(options):
    settings = choice.hyperparameters_for(FAMILY, TrainOptions(**options))
    assert choice.hyperparameters_of(FAMILY, settings.described()) == settings


def test_more_time_buys_more_restarts():
    hyper = choice.hyperparameters_for(FAMILY, TrainOptions())
    short, usual, long = (
        choice.schedule_for(FAMILY, hyper, TrainOptions(max_seconds=limit), 8, limit or 100) for limit in (2, None, 300)
    )
    assert choice.planned_seconds(FAMILY, hyper, short) < 2
    assert 1 <= short.restarts < usual.restarts < long.restarts
    assert 1 <= short.folds < usual.folds == long.folds == 8


def test_the_memory_estimate_covers_the_products():
    products = 4 * 2 * LARGE.relations * LARGE.entities * 64**2
    assert choice.estimate_bytes(LARGE, TrainOptions(form="dense", matrix_size=64)) > products


def test_an_inverse_is_told_by_the_facts_and_not_by_its_name():
    facts = tasks.addition_facts() + tasks.addition_definitions() + tasks.family_facts() + tasks.family_definitions()
    facts = [
        (subject, {"inverse": "h", "higher_oppsex": "inverse"}.get(name, name), end) for subject, name, end in facts
    ]
    assert np.array(tasks.Numbering.of(facts).relations)[inverting(graph_of(facts))].tolist() == ["h"]
