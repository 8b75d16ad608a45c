import numpy as np
import pytest

from relatrix_models.data.graph import Graph
from relatrix_models.embedding import estimate_training_bytes
from relatrix_models.embedding.blocks.schedule import schedule_for
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions


def random_graph(entities, relations, facts):
    return Graph.plain(np.random.default_rng(0).integers([entities, relations, entities], size=(facts, 3)))


CROWDED, MIDDLING, SPARSE = (
    random_graph(150, 40, 6_000),
    random_graph(3_000, 50, 40_000),
    random_graph(30_000, 12, 60_000),
)


def schedule(graph, folds=1, **options):
    return schedule_for(graph, TrainOptions(**options), folds)


def test_the_shape_decides_the_recipe():
    crowded, middling, sparse = (schedule(graph).recipe for graph in (CROWDED, MIDDLING, SPARSE))
    assert (crowded.regularizer, middling.regularizer) == ("n3", "dura")
    assert crowded.negatives == middling.negatives == 0 < sparse.negatives
    assert sparse.regularization > middling.regularization


@pytest.mark.parametrize("graph", [CROWDED, MIDDLING, SPARSE])
def test_a_time_limit_does_not_change_the_schedule(graph):
    assert schedule(graph, max_seconds=0.01) == schedule(graph, max_seconds=10_000) == schedule(graph)


def test_a_larger_graph_gets_narrower_matrices_and_fewer_epochs():
    small, large = schedule(SPARSE), schedule(random_graph(400_000, 12, 800_000))
    assert (small.recipe.width, large.recipe.width) == (256, 32)
    assert 7 <= large.epochs < 15 < small.epochs


def test_only_a_small_graphs_folds_share_their_epochs():
    assert schedule(MIDDLING, folds=3).epochs < schedule(MIDDLING).epochs
    assert schedule(SPARSE, folds=2).epochs == schedule(SPARSE).epochs


def test_what_a_user_sets_is_kept():
    plan = schedule(CROWDED, matrix_size=3, blocks=5, epochs=7, learning_rate=0.01, regularization=0)
    assert (plan.members * plan.recipe.width, plan.recipe.learning_rate, plan.recipe.regularization) == (45, 0.01, 0)
    assert plan.epochs == 7


def test_the_memory_estimate_follows_the_width():
    assert estimate_training_bytes(SPARSE, TrainOptions()) < 3e9
    assert estimate_training_bytes(SPARSE, TrainOptions(blocks=2048)) > 30_000 * 8192 * 4 * 3


def test_restarts_are_refused_and_not_ignored():
    with pytest.raises(Unsupported, match="dense"):
        estimate_training_bytes(SPARSE, TrainOptions(restarts=4))
