import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from relatrix_models.data.graph import Graph
from relatrix_models.fitting.control import Control
from relatrix_models.tables.prediction import StoredRows, find_clues, find_suspects, scheduling
from relatrix_models.tables.prediction.lightgbm_binding import BinnedDataset, Booster
from tests.models.tables.prediction.tables import Trained, hidden, table

ROWS, BLANK = 900, np.arange(500, 900)
NO_DISTRICT = np.arange(60)


@pytest.fixture(scope="module")
def houses():
    """Price follows area and district, with errors that grow with it. Rooms follow area. Luck is noise."""
    rng = np.random.default_rng(0)
    area, district = rng.lognormal(4.5, 0.5, ROWS).round(), rng.choice(["east", "north", "west"], ROWS)
    level = np.select([district == "east", district == "north"], [1, 1.4], 2)
    price = (area * level * 1000 * rng.lognormal(0, 0.08, ROWS)).round()
    truth = {"area": area, "district": district, "price": price, "rooms": (area / 30).round(), "luck": rng.random(ROWS)}
    columns = truth | {"price": hidden(price, BLANK), "district": hidden(district, NO_DISTRICT)}
    return SimpleNamespace(truth=truth, columns=columns, trained=Trained(table(columns)))


def test_a_number_is_near_and_its_interval_covers_four_in_five_of_small_and_large_values(houses):
    predicted, truth = houses.trained.predict("price", BLANK), houses.truth["price"][BLANK]
    assert np.abs(predicted.values / truth - 1).mean() < 0.08  # the noise alone is 0.064
    assert (predicted.values == predicted.values.round()).all()
    covered, large = (predicted.low <= truth) & (truth <= predicted.high), truth > np.median(truth)
    assert 0.74 <= covered.mean() <= 0.88
    assert abs(covered[large].mean() - covered[~large].mean()) < 0.12
    reported = houses.trained.quality["price"]
    assert reported["mean_absolute_error"] == pytest.approx(np.abs(predicted.values - truth).mean(), rel=0.35)
    assert (reported["stored"], reported["blank"], reported["beats_baseline"]) == (500, 400, True)


def test_a_category_is_sure_only_where_the_row_tells(houses):
    told = houses.trained.predict("district", NO_DISTRICT)
    assert (houses.trained.values("district", NO_DISTRICT) == houses.truth["district"][NO_DISTRICT]).mean() > 0.85
    assert told.probabilities.max(axis=1).mean() > 0.85
    assert houses.trained.predict("district", BLANK).probabilities.max(axis=1).mean() < 0.5  # these lack the price


def test_a_later_row_that_lacks_more_gets_a_wider_interval_that_still_covers(houses):
    lacking = table(houses.columns | {name: hidden(houses.columns[name], BLANK) for name in ("area", "rooms")})
    whole, partial = (houses.trained.predict("price", BLANK, graph) for graph in (None, lacking))
    truth = houses.truth["price"][BLANK]
    assert np.median((partial.high - partial.low) / (whole.high - whole.low)) > 3
    assert 0.68 < ((partial.low <= truth) & (truth <= partial.high)).mean() < 0.92


def test_noise_falls_back_to_the_median_with_a_warning(houses):
    assert houses.trained.values("luck", np.arange(9)) == pytest.approx(np.median(houses.truth["luck"]), abs=0.01)
    [warning] = houses.trained.report["warnings"]
    assert warning["code"] == "no_better_than_baseline"
    assert "predicts 'luck' better" in warning["detail"]


def test_a_stored_value_has_no_say_in_its_own_prediction(houses):
    changed = houses.columns["price"].copy()
    changed[200:203] *= 50
    again = houses.trained.values("price", [200, 201, 202], table(houses.columns | {"price": changed}))
    assert (again == houses.trained.values("price", [200, 201, 202])).all()


def test_the_evidence_is_what_the_value_follows(houses):
    predictor = houses.trained.cells.predictors["price"]
    read = predictor.ensemble.read(StoredRows(houses.trained.store, BLANK))
    found = find_clues(predictor, read, predictor.predict_from(read))
    assert np.mean([some[0].feature.attribute == "luck" for some in found]) < 0.05
    effects = np.array([sum(one.effect for one in some if one.feature.attribute == "district") for some in found])
    district = houses.truth["district"][BLANK]
    assert (effects[district == "west"] > 0).mean() > 0.9
    assert (effects[district == "east"] < 0).mean() > 0.9


def test_wrong_cells_are_found_and_their_rows_other_cells_are_not_blamed():
    rng = np.random.default_rng(1)
    size = rng.lognormal(3, 0.4, 500)
    columns = {
        name: (size**power * rng.lognormal(0, 0.03, 500)).round(1) for name, power in zip("abc", (1, 2, 3), strict=True)
    }
    planted = {("abc"[row % 3], row) for row in range(9)}
    for name, row in planted:
        columns[name][row] *= 10
    trained = Trained(table(columns))
    found = find_suspects(trained.cells.predictors, trained.store, dict.fromkeys("abc", np.arange(500)), 20, Control())
    assert {(one.attribute, one.entity) for one in found[:9]} == planted
    assert found[5].score > 0.9  # the last three lie side by side in size, and vouch for each other
    assert found[8].score > 10 * found[9].score
    assert not [one for one in found[9:] if one.entity < 9 and one.score > 0.5]


def test_lightgbm_prints_nothing_from_a_thread_that_did_not_make_the_booster(capfd):
    dataset = BinnedDataset(np.array([[0.0], [1.0]]), np.array([0.0, 1.0]), np.array([False]), 15)
    booster = Booster.create(dataset, {"objective": "regression"})  # too few rows for any split, which it warns of
    with ThreadPoolExecutor(1) as pool:
        pool.submit(booster.grow).result()
    assert capfd.readouterr() == ("", "")


def test_awkward_columns_all_get_a_value_of_their_own_sort():
    rng, rows = np.random.default_rng(2), 40
    columns = {
        "constant": hidden(np.full(rows, 7), [0]),
        "one_word": hidden(["same"] * rows, [0]),
        "id": hidden([f"n{row}" for row in range(rows)], [0]),
        "single": hidden(np.full(rows, 2.5), np.arange(rows - 1)),
        "huge": hidden(rng.choice([-1e300, 1, 1e300], rows), [0]),
        "tiny": hidden(rng.random(rows) * 1e-40, [0]),
        "flag": hidden(np.arange(rows) == 5, [0]),
        "rare": hidden(["a"] * (rows - 1) + ["b"], [0]),
    }
    with np.errstate(all="raise", under="ignore"):
        trained = Trained(table(columns))
        found = {name: trained.values(name, [0])[0] for name in columns}
    assert [found[name] for name in ("constant", "one_word", "single", "flag", "rare")] == [7, "same", 2.5, 0, "a"]
    assert 0 < found["tiny"] < 1e-40
    assert np.isfinite(found["huge"])
    assert trained.predict("id", [0]).probabilities.max() < 0.1
    assert trained.quality["single"]["mean_absolute_error"] is None
    assert not any(trained.quality[name]["beats_baseline"] for name in ("constant", "one_word", "id", "single"))
    json.dumps(trained.report, allow_nan=False)


@pytest.mark.parametrize("rows", [2, 9])
def test_a_tiny_table_trains(rows):
    sizes = np.arange(1, rows + 2)
    trained = Trained(
        table({"x": sizes, "y": hidden(3 * sizes, [1]), "z": hidden(np.array(["a", "b"])[sizes % 2], [1])})
    )
    predicted = trained.predict("y", [1])
    assert predicted.low <= predicted.values <= predicted.high
    assert predicted.values == pytest.approx(6, abs=3)


def test_results_repeat_for_a_seed():
    rng = np.random.default_rng(3)
    x = rng.random(80)
    graph = table({"x": x, "y": np.array(["low", "high"])[(x + rng.normal(0, 0.1, 80) > 0.5) * 1]})
    first, second, other = (Trained(graph, seed=seed).predict("y", np.arange(80)).probabilities for seed in (5, 5, 6))
    assert (first == second).all()
    assert (first != other).any()


def test_with_no_time_every_attribute_is_still_covered(houses):
    trained = Trained(table(houses.columns), max_seconds=0)
    assert trained.cells.predictors.keys() == houses.columns.keys()
    assert "cells_cut_short" in [warning["code"] for warning in trained.report["warnings"]]


def test_results_do_not_depend_on_the_number_of_cores(houses, monkeypatch):
    monkeypatch.setattr(scheduling, "CORES", 1 if scheduling.CORES > 1 else 4)
    again = Trained(table(houses.columns))
    assert again.report == houses.trained.report
    assert (again.predict("price", BLANK).high == houses.trained.predict("price", BLANK).high).all()


def test_links_alone_need_nothing():
    assert Trained(Graph.plain(np.array([[0, 0, 1]]))).cells.predictors == {}
