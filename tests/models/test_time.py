"""What the clock may and may not decide. A fake clock stands in for a busy machine, so no test here is timed."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data import Graph
from relatrix_models.fitting import Control, Deadline
from relatrix_models.fitting.stages import Stages
from relatrix_models.options import TrainOptions
from relatrix_models.train import train
from tests.models.worlds import citizens

GRAPH = Graph.plain(citizens(people=150))
OPTIONS = TrainOptions(blocks=4, epochs=3)


def slow_down(monkeypatch, seconds_per_look):
    looks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(looks) * seconds_per_look)


def test_with_no_limit_a_very_slow_machine_gives_the_same_model(monkeypatch):
    usual, _ = train(GRAPH, OPTIONS, Control())
    slow_down(monkeypatch, 1000)
    slow, report = train(GRAPH, OPTIONS, Control())
    np.testing.assert_equal(slow.to_tensors(), usual.to_tensors())
    assert (report["chosen"]["left_out"], report["warnings"]) == ([], [])
    assert report["chosen"]["rules_blended"]


def test_a_limit_that_has_passed_still_gives_a_model_and_names_what_was_left_out(monkeypatch):
    slow_down(monkeypatch, 1000)
    model, report = train(GRAPH, replace(OPTIONS, max_seconds=5), Control())
    left_out = report["chosen"]["left_out"]
    assert {"training", "mining rules", "calibrating", "learning equality"} <= set(left_out)
    warning = report["warnings"][0]
    assert warning["code"] == "cut_short"
    assert all(words in warning["detail"] for words in ("5 s", *left_out))
    assert np.isfinite(model.check(GRAPH.facts[:5])).all()


def test_time_that_a_stage_leaves_unused_goes_to_the_later_ones(monkeypatch):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    stages = Stages(Control(deadline=Deadline.after(100)), {"first": 2, "needless": 0, "second": 1, "last": 1})
    assert stages.start("first").deadline.ends_at == pytest.approx(50)
    now = 20
    assert stages.start("second").deadline.ends_at == pytest.approx(60)
    assert stages.start("last").deadline.ends_at == pytest.approx(100)


def test_a_crowded_graph_mines_no_rules_that_its_ranking_would_not_read():
    pairs = np.array(list(itertools.product(range(30), repeat=2)))
    crowded = Graph.plain(np.column_stack([pairs[:, 0], pairs.sum(axis=1) % 3, pairs[:, 1]]))
    assert train(crowded, OPTIONS, Control())[1]["chosen"]["constant_rules"] == 0
