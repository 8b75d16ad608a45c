import subprocess
import sys

import pytest

from relatrix_models.embedding.blocks import costs
from relatrix_models.embedding.blocks.costs import Shape
from relatrix_models.embedding.blocks.plan import default_seconds, estimate_bytes, plan_for
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions

DENSE, MIDDLING = Shape(150, 40, 6_000, 2_000), Shape(3_000, 50, 40_000, 18_000)
SPARSE, HUGE = Shape(50_000, 12, 100_000, 120_000), Shape(500_000, 100, 5_000_000, 9_000_000)
SHAPES = [Shape(2, 1, 1, 2), DENSE, MIDDLING, SPARSE, Shape(15_000, 240, 270_000, 160_000), HUGE]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seconds", [0.01, 1, 10, 100, 900])
def test_the_planned_work_fits_the_time(shape, seconds):
    plan = plan_for(shape, TrainOptions(max_seconds=seconds))
    rules = (plan.mining_share + plan.weighing_share) * seconds
    assert 0 <= plan.epochs * costs.epoch(shape, plan.settings) <= seconds - rules
    assert plan.validated <= plan.held_out <= shape.facts / 10


@pytest.mark.parametrize("shape", SHAPES)
def test_naming_the_default_time_or_more_changes_nothing(shape):
    seconds = default_seconds(shape.entities, shape.relations, shape.facts)
    assert seconds <= 900
    plans = {plan_for(shape, TrainOptions(max_seconds=allowed)) for allowed in (None, seconds, 10 * seconds)}
    assert len(plans) == 1


def test_the_shape_decides_the_recipe():
    dense, middling, sparse = (plan_for(shape, TrainOptions()).settings for shape in (DENSE, MIDDLING, SPARSE))
    assert (dense.regularizer, middling.regularizer) == ("n3", "dura")
    assert dense.negatives == middling.negatives == 0 < sparse.negatives
    assert sparse.regularization > middling.regularization


def test_less_time_means_a_narrower_model_and_no_trials():
    ample, hurried = plan_for(MIDDLING, TrainOptions()), plan_for(MIDDLING, TrainOptions(max_seconds=4))
    assert hurried.settings.width < ample.settings.width
    assert not hurried.tunes


def test_what_a_user_sets_is_kept():
    options = TrainOptions(matrix_size=3, blocks=5, epochs=7, learning_rate=0.01, regularization=0, rules=False)
    plan = plan_for(DENSE, options)
    assert (plan.settings.width, plan.settings.learning_rate, plan.settings.regularization) == (45, 0.01, 0)
    assert (plan.epochs, plan.stops_early, plan.tunes, plan.mining_steps) == (7, False, False, None)


def test_the_memory_estimate_follows_the_width():
    assert estimate_bytes(500_000, 100, 5_000_000, TrainOptions()) < 6e9
    assert estimate_bytes(500_000, 100, 5_000_000, TrainOptions(blocks=2048)) > 500_000 * 8192 * 4 * 3


def test_restarts_are_refused_and_not_ignored():
    with pytest.raises(Unsupported, match="dense"):
        estimate_bytes(1000, 10, 10_000, TrainOptions(restarts=4))


def test_planning_and_answering_load_no_torch():
    code = "import sys, relatrix_models.requirements, relatrix_models.model; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
