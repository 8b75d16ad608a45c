import numpy as np
import pytest

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.blocks.schedule import estimate_bytes, schedule_for
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions
from relatrix_models.planning import hold_out


def random_graph(entities, relations, facts):
    return Graph.plain(np.random.default_rng(0).integers([entities, relations, entities], size=(facts, 3)))


CROWDED, MIDDLING, SPARSE = (
    random_graph(150, 40, 6_000),
    random_graph(3_000, 50, 40_000),
    random_graph(30_000, 12, 60_000),
)


def schedule(graph, seconds=800, folds=1, **options):
    return schedule_for(graph, TrainOptions(**options), folds, seconds)


def work(plan):
    return plan.members * plan.recipe.width * plan.epochs


def test_the_shape_decides_the_recipe():
    crowded, middling, sparse = (schedule(graph).recipe for graph in (CROWDED, MIDDLING, SPARSE))
    assert (crowded.regularizer, middling.regularizer) == ("n3", "dura")
    assert crowded.negatives == middling.negatives == 0 < sparse.negatives
    assert sparse.regularization > middling.regularization


@pytest.mark.parametrize("graph", [CROWDED, MIDDLING, SPARSE])
def test_more_time_never_buys_less_and_much_more_buys_more_than_the_default(graph):
    plans = [schedule(graph, seconds, max_seconds=seconds) for seconds in (0.01, 1, 10, 100, 1000, 10_000)]
    assert sorted(map(work, plans)) == list(map(work, plans))
    assert work(plans[-1]) > work(schedule(graph))
    assert [plans[0].hurried, plans[-1].hurried] == [True, False]


def test_folds_beyond_the_first_are_run_only_given_the_time():
    assert [schedule(MIDDLING, seconds, folds=3).folds for seconds in (1, 800)] == [1, 3]


def test_a_middling_graph_has_a_second_fold_for_the_network_unless_it_would_cost_the_matrices_their_time():
    def folds(graph, seconds=130, **options):
        return len(hold_out(graph, TrainOptions(**options), [], [], None, seconds, np.random.default_rng(0)))

    assert folds(SPARSE) == 2
    plans = [(schedule(SPARSE, seconds, folds=2), schedule(SPARSE, seconds)) for seconds in (20, 80, 200, 800)]
    assert all((two.recipe, two.epochs) == (one.recipe, one.epochs) for two, one in plans)
    assert [two.folds for two, _ in plans] == [1, 1, 1, 2]
    assert folds(SPARSE, 30) == folds(SPARSE, rules=False) == folds(random_graph(30_000, 12, 150_000)) == 1


def test_what_a_user_sets_is_kept():
    plan = schedule(CROWDED, matrix_size=3, blocks=5, epochs=7, learning_rate=0.01, regularization=0)
    assert (plan.members * plan.recipe.width, plan.recipe.learning_rate, plan.recipe.regularization) == (45, 0.01, 0)
    assert plan.epochs == 7


def test_the_memory_estimate_follows_the_width():
    assert estimate_bytes(SPARSE, TrainOptions()) < 3e9
    assert estimate_bytes(SPARSE, TrainOptions(blocks=2048)) > 30_000 * 8192 * 4 * 3


def test_restarts_are_refused_and_not_ignored():
    with pytest.raises(Unsupported, match="dense"):
        estimate_bytes(SPARSE, TrainOptions(restarts=4))
