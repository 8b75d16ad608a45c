import pickle
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from relatrix.sklearn import Classifier, Imputer, Regressor

ROWS = 240
TRAIN, TEST = slice(0, 200), slice(200, None)


def orders():
    """The fee follows the weight, a word of the note and the price, which is held as text."""
    rng = np.random.default_rng(0)
    weight, price, is_urgent = rng.integers(1, 40, ROWS), rng.integers(1000, 3000, ROWS), rng.random(ROWS) < 0.5
    sent = pd.Timestamp("2024-01-01") + pd.to_timedelta(weight, unit="D")
    frame = pd.DataFrame(
        {
            "weight": pd.array(weight, dtype="Int64"),
            "size": pd.Categorical(np.where(weight > 20, "large", "small")),
            "is_heavy": pd.array(weight > 30, dtype="boolean"),
            "price": [f"${one:,}" for one in price],
            "note": [f"order {n} is {'urgent' if one else 'usual'} today" for n, one in enumerate(is_urgent)],
            "sent": sent,
            "due": (sent + timedelta(days=3)).strftime("%d/%m/%Y"),
            "wait": pd.to_timedelta(weight, unit="h"),
        },
        index=[f"o{n}" for n in range(ROWS)],
    )
    return frame, weight + price / 50 + 40 * is_urgent


@pytest.mark.parametrize("estimator", [Classifier(), Regressor(), Imputer()], ids=str)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"} == {}


def test_a_number_is_predicted_from_texts_dates_and_blanks_in_any_library():
    frame, fee = orders()
    frame.iloc[::7, 0] = None
    regressor = pickle.loads(pickle.dumps(Regressor().fit(frame[TRAIN], fee[TRAIN])))
    assert regressor.feature_kinds_ == ["number", "category", "category", "number", "text", "date", "date", "number"]
    predicted = regressor.predict(frame[TEST])
    assert np.abs(predicted - fee[TEST]).mean() < 3
    low, high = regressor.predict_interval(frame[TEST]).T
    assert 0.6 < np.mean((low <= fee[TEST]) & (fee[TEST] <= high)) < 1
    for other in (pl.from_pandas(frame[TEST]), pa.Table.from_pandas(frame[TEST], preserve_index=False)):
        assert regressor.predict(other) == pytest.approx(predicted)
    with pytest.raises(ValueError, match="Weight"):
        regressor.predict(frame.rename(columns={"weight": "Weight"}))


def test_dates_that_could_be_read_in_two_ways_are_a_category():
    frame = pd.DataFrame({"day": ["01/02/2020", "03/04/2020"] * 20})
    classifier = Classifier().fit(frame, [True, False] * 20)
    assert (classifier.feature_kinds_, classifier.predict(frame[:2]).tolist()) == (["category"], [True, False])


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_ranked_though_it_is_never_the_likeliest(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 3))
    y = np.where(rng.random(2000) < 0.5 / (1 + np.exp(3 - 2 * X[:, 0])), "fraud", "fine")
    classifier = make_pipeline(Imputer(), Classifier()).fit(X[:800], y[:800])
    assert roc_auc_score(y[800:] == "fraud", classifier.predict_proba(X[800:])[:, 1]) > 0.75


@pytest.fixture(scope="module")
def imputer():
    return Imputer().fit(orders()[0][TRAIN])


def test_every_kind_of_blank_is_filled_and_nothing_else_changes(imputer):
    truth = orders()[0][TEST]
    frame = truth.mask(np.eye(*truth.shape, dtype=bool))
    filled = imputer.transform(frame)
    assert frame.isna().sum().sum() == 8
    assert filled.notna().all().all()
    pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame)
    weight, size, is_heavy, price, _, sent, due, wait = np.diag(filled)
    expected = np.diag(truth)
    assert (weight, size, is_heavy) == (pytest.approx(expected[0], abs=1), expected[1], expected[2])
    assert (price[0], price[2]) == ("$", ",")
    assert abs(sent - expected[5]) <= timedelta(days=1)
    assert abs(pd.to_datetime(due, format="%d/%m/%Y") - truth["sent"].iloc[6] - timedelta(days=3)) <= timedelta(days=1)
    assert abs(wait - expected[7]) <= timedelta(hours=1)

    polars = imputer.transform(pl.from_pandas(frame))
    assert polars.schema == pl.from_pandas(frame).schema
    assert polars.rows() == pl.from_pandas(filled).rows()


def test_a_single_row_is_filled_whatever_type_its_blanks_have(imputer):
    row = orders()[0][:1].assign(weight=35, size=np.nan, is_heavy=None, sent=np.nan, due="08/02/2024", wait=None)
    for frame in (row, pa.Table.from_pandas(row, preserve_index=False)):
        [filled] = pa.table(imputer.transform(frame)).to_pylist()
        assert (filled["size"], filled["is_heavy"]) == ("large", True)
        assert abs(filled["sent"] - date(2024, 2, 5)) <= timedelta(days=4)


def test_an_array_of_objects_and_an_empty_column_are_filled():
    rows = [[n % 10, "odd" if n % 2 else "even", np.nan] for n in range(80)]
    assert Imputer().fit(rows).transform([[3, None, np.nan], [4, "", 7.0]]).tolist() == [[3, "odd", 0], [4, "even", 7]]
