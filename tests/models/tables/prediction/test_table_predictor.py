import pickle
from types import SimpleNamespace

import numpy as np

from relatrix_models.data.database import Database
from relatrix_models.data.table import Column, ForeignKey, Table
from relatrix_models.fitting import Control, Deadline, deadline
from relatrix_models.tables.prediction import column_training, fit_predictors

ROWS = 200


def parcels():
    """A fee follows the weight and the depot's surcharge. `copy` repeats it, and `size` follows the weight."""
    rng = np.random.default_rng(0)
    weight, depot, surcharge = rng.integers(1, 20, ROWS), rng.integers(10, size=ROWS), np.arange(10) * 10
    fee = 3.0 * weight + surcharge[depot]
    columns = (
        Column.from_numbers("weight", weight),
        Column.from_numbers("fee", np.where(np.arange(ROWS) < 20, np.nan, fee)),
        Column.from_numbers("copy", fee),
        Column.from_texts("size", np.where(weight > 10, "large", "small").tolist()),
    )
    table = Table("parcel", columns, foreign_keys=(ForeignKey("from", "depot", depot),))
    return Database((Table("depot", (Column.from_numbers("surcharge", surcharge),)), table)), fee


def test_blank_and_new_rows_are_predicted_from_their_cells_and_links():
    database, fee = parcels()
    predictors = fit_predictors(database, "parcel", ["fee", "size"], excluded_features={"fee": ["copy"]})
    predictors = pickle.loads(pickle.dumps(predictors))
    assert np.abs(predictors["fee"].predict(np.arange(20)).values - fee[:20]).mean() < 3
    assert predictors["fee"].quality.score < predictors["fee"].quality.baseline / 5

    columns = Column.from_numbers("weight", [2, 18]), Column.from_numbers("copy", [9999, -9999])
    new = Table("parcel", columns, foreign_keys=(ForeignKey("from", "depot", np.array([1, 8])),))
    assert np.abs(predictors["fee"].predict_new(new).values - [16, 134]).max() < 8
    assert predictors["size"].predict_new(new).values == ["small", "large"]


def test_excluded_rows_are_not_learned_from():
    x = np.arange(ROWS) % 50
    wrong = np.arange(ROWS) >= 80
    table = Table("t", (Column.from_numbers("x", x), Column.from_numbers("y", np.where(wrong, -999, 2 * x))))
    predictor = fit_predictors(Database((table,)), "t", ["y"], excluded_rows={"y": wrong})["y"]
    assert np.abs(predictor.predict(np.flatnonzero(wrong)).values - 2 * x[wrong]).mean() < 2
    assert (predictor.error_log_odds(np.flatnonzero(wrong)) > 3).all()


def test_a_deadline_shrinks_the_sample_and_a_distant_one_changes_nothing(monkeypatch):
    """On this clock a fit takes a second for each row that it learns from."""
    clock = SimpleNamespace(now=0.0)
    train_models = column_training._train_models

    def train_slowly(feature_set, stored, sample_size, *rest):
        predictor = train_models(feature_set, stored, sample_size, *rest)
        clock.now += sample_size
        return predictor

    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(column_training, "_train_models", train_slowly)
    monkeypatch.setattr(column_training, "_FIRST_SAMPLE_ROWS", 30)
    database, fee = parcels()

    def predict_within(seconds):
        clock.now = 0.0
        control = Control(deadline=Deadline.after(seconds))
        predictor = fit_predictors(database, "parcel", ["fee"], control=control)["fee"]
        return predictor.predict(np.arange(20)).values, control.deadline.left_out

    hurried, left_out = predict_within(120)
    assert clock.now <= 120
    assert left_out == ["some of the learning of 'fee'"]
    assert np.abs(hurried - fee[:20]).mean() < 3
    unhurried, left_out = predict_within(10_000)
    assert left_out == []
    assert (unhurried == predict_within(None)[0]).all()
