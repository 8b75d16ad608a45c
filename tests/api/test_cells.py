from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from relatrix.client import Client
from tests.support.calls import QUICK, batch, ok, post_facts, problem, run_job

GRAPH, BASE = "parcels", "/v1/graphs/parcels"
PARCELS, DEPOTS, BLANK, SLIP = 160, 8, 10, 20


def parcel(number):
    """The fee follows the weight and the depot's surcharge. The zone is the depot's own. Delivery takes three days."""
    weight, sent = 1 + number * 7 % 23, date(2024, 1, 1) + timedelta(days=number * 11 % 97)
    return {
        "weight": weight,
        "fee": round(2 * weight + 10 * (number % DEPOTS) + np.sin(number), 1),
        "zone": "007" if number % DEPOTS < 4 else 12,
        "sent": sent.isoformat(),
        "arrived": (sent + timedelta(days=3)).isoformat(),
        "note": f"leave it at door number {number}",
    }


@pytest.fixture(scope="module")
def http(sqlite_server):
    http = sqlite_server.http
    rows = [{"name": f"p{n}", "type": "parcel", "attributes": parcel(n)} for n in range(PARCELS)]
    for row in rows[:BLANK]:
        row["attributes"] |= {"fee": None, "zone": None, "arrived": None}
    rows[SLIP]["attributes"]["fee"] *= 10
    for n in range(DEPOTS):
        rows.append({"name": f"d{n}", "label": f"Depot {n}", "type": "depot", "attributes": {"surcharge": 10 * n}})
    ok(http.post(f"{BASE}/entities", json={"entities": rows}))
    post_facts(http, GRAPH, [(f"p{n}", "from", f"d{n % DEPOTS}") for n in range(PARCELS)])
    ok(http.post(f"{BASE}/attributes", json={"attributes": [{"name": "zone", "kind": "category"}]}))
    run_job(http, f"{BASE}/train", QUICK)
    return http


def predict(http, *cells, graph=GRAPH, **more):
    return batch(http, graph, "predict", "cells", [{"entity": e, "attribute": a} for e, a in cells], **more)


def test_each_kind_comes_back_as_its_column_is_written(http):
    fee, code, number, arrived = predict(http, ("p3", "fee"), ("p3", "zone"), ("p5", "zone"), ("p3", "arrived"))
    assert fee["value"] == pytest.approx(parcel(3)["fee"], abs=4)
    assert fee["value"] == round(fee["value"], 1)
    assert fee["interval"][0] <= fee["value"] <= fee["interval"][1]
    assert (code["value"], number["value"], code["known"]) == ("007", 12, False)
    assert 0.9 < code["probability"] < 1
    assert code["alternatives"] == [{"value": 12, "probability": pytest.approx(1 - code["probability"], abs=1e-4)}]
    assert arrived["value"] == parcel(3)["arrived"]
    assert arrived["interval"][0] <= arrived["value"] <= arrived["interval"][1]


def test_evidence_cites_the_rows_cells_and_its_neighbours_by_label(http):
    light, cheap = predict(http, ("p7", "fee"), ("p1", "fee"))
    assert {one["text"]: one["effect"] for one in light["evidence"]}[f"weight is {parcel(7)['weight']}."] < 0
    depot = {one["text"]: one for one in cheap["evidence"]}["surcharge is 10 for Depot 1, by from."]
    assert (depot["path"], depot["entities"]) == (["from"], [{"name": "d1", "label": "Depot 1", "value": 10}])
    assert predict(http, ("p7", "fee"), evidence=False) == [light | {"evidence": []}]


def test_a_stored_value_is_given_unless_it_is_to_be_ignored(http):
    [stored], [ranked] = predict(http, (f"p{SLIP}", "fee")), predict(http, (f"p{SLIP}", "fee"), known="ranked")
    assert (stored["value"], stored["known"]) == (10 * parcel(SLIP)["fee"], True)
    assert (ranked["value"], ranked["known"]) == (pytest.approx(parcel(SLIP)["fee"], abs=5), False)


def test_a_cell_that_cannot_be_predicted_says_why_and_fails_no_other(http):
    cells = ("p0", "fees"), ("nobody", "fee"), ("p0", "from"), ("p0", "note"), ("d0", "fee"), ("p0", "fee")
    misspelt, unknown, relation, text, depot, fine = predict(http, *cells, known="ranked")
    assert (misspelt["error"]["suggestions"][0], unknown["error"]["code"]) == ("fee", "unknown_name")
    assert "is a relation" in relation["error"]["detail"]
    assert [(one["value"], one["warnings"][0]["code"]) for one in (text, depot)] == [
        (None, "not_in_model"),
        (None, "not_applicable"),
    ]
    assert fine["value"] is not None
    assert ok(http.post(f"{BASE}/predict", json={"cells": []})) == {"results": []}


def predict_row(http, attribute, **row):
    [result] = batch(http, GRAPH, "predict", "cells", [{"row": row, "attribute": attribute}])
    return result


def test_a_new_row_is_predicted_from_its_cells_and_links_and_is_not_stored(http):
    before = ok(http.get(BASE))
    fee = predict_row(http, "fee", type="parcel", attributes={"weight": 10, "fee": 9999}, links={"from": "d6"})
    assert (fee["entity"], fee["value"], fee["warnings"]) == (None, pytest.approx(80, abs=8), [])
    assert "weight is 10." in [one["text"] for one in fee["evidence"]]
    assert predict_row(http, "arrived", attributes={"sent": "2024-02-02"})["value"][:7] == "2024-02"
    assert ok(http.get(BASE)) == before


def test_a_new_rows_mistakes_are_named(http):
    def warned(**attributes):
        return predict_row(http, "fee", attributes=attributes, links={"from": "d6"})["warnings"][0]

    assert (warned(Weight=10)["code"], warned(Weight=10)["suggestions"][0]) == ("unknown_attribute", "weight")
    assert {warned(**cell)["code"] for cell in ({"weight": 230}, {"sent": "2030-01-01"}, {"zone": 13})} == {
        "out_of_range"
    }
    assert "must be a number" in predict_row(http, "fee", attributes={"weight": "heavy"})["error"]["detail"]
    for row in ({"type": "parcels"}, {"links": {"form": "d6"}}, {"links": {"from": "d66"}}):
        assert predict_row(http, "fee", **row)["error"]["code"] == "unknown_name"
    assert predict_row(http, "fee", type="depot")["warnings"][0]["code"] == "not_applicable"
    [both] = batch(http, GRAPH, "predict", "cells", [{"entity": "p1", "row": {}, "attribute": "fee"}])
    assert "either entity" in both["error"]["detail"]


def test_the_client_predicts_a_frame_of_new_rows(http, sqlite_server):
    sent = pd.to_datetime(["2024-02-02", None])
    frame = pd.DataFrame({"weight": [10, 20], "sent": sent, "from": ["d6", "d1"]}, index=[5, 3])
    with Client(sqlite_server.url, "") as client:
        fees = client.graph(GRAPH).predict_rows(frame, "fee", type="parcel", links=["from"]).to_pandas()
        row = {"attributes": {"sent": date(2024, 2, 2), "weight": np.nan}}
        [arrived] = client.graph(GRAPH).predict([{"row": row, "attribute": "arrived"}])
    assert fees["value"].to_dict() == pytest.approx({5: 80, 3: 50}, abs=8)
    assert arrived.value[:7] == "2024-02"


def test_blank_and_suspect_cells_are_found(http):
    def found(**request):
        return run_job(http, f"{BASE}/discover", request)["result"]["items"]

    blanks = {(item["entity"], item["attribute"]): item for item in found(kind="blank_cells", type="parcel")}
    assert blanks.keys() == {(f"p{n}", name) for n in range(BLANK) for name in ("fee", "zone", "arrived")}
    assert [blanks["p1", "fee"]["interval"]] == [one["interval"] for one in predict(http, ("p1", "fee"))]
    first, *rest = found(kind="suspect_cells", limit=5)
    assert (first["entity"], first["attribute"], first["stored"]) == (f"p{SLIP}", "fee", 10 * parcel(SLIP)["fee"])
    assert not [item for item in rest if item["entity"] == f"p{SLIP}" and item["suspicion"] > 0.5]
    assert found(kind="suspect_cells", limit=5, min_probability=0.5) == [
        item for item in (first, *rest) if item["suspicion"] >= 0.5
    ]


def test_a_search_that_cannot_work_is_refused_at_once(http):
    def start(**request):
        return http.post(f"{BASE}/discover", json=request)

    assert problem(start(kind="blank_cells", attribute="Fee"), 404, "unknown_name")["suggestions"][0] == "fee"
    problem(start(kind="blank_cells", type="parcels"), 404, "unknown_name")
    problem(start(kind="suspect_cells", relation="from"), 422, "invalid_request")
    problem(start(kind="missing", attribute="fee"), 422, "invalid_request")


def test_with_no_model_only_stored_values_are_given(http, graph):
    entities = [{"name": "a", "attributes": {"age": 3}}, {"name": "b"}]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))
    stored, blank = predict(http, ("a", "age"), ("b", "age"), graph=graph)
    assert (stored["value"], blank["value"], blank["warnings"][0]["code"]) == (3, None, "not_in_model")


def test_a_row_that_is_newer_than_the_model_is_predicted_before_and_after_an_extension(http):
    new = {"name": "a new one", "type": "parcel", "attributes": {"weight": 10, "sent": "2024-02-02"}}
    ok(http.post(f"{BASE}/entities", json={"entities": [new]}))
    post_facts(http, GRAPH, [("a new one", "from", "d6")])
    [before] = predict(http, ("a new one", "fee"))
    run_job(http, f"{BASE}/extend")
    [after] = predict(http, ("a new one", "fee"))
    ok(http.post(f"{BASE}/entities/delete", json={"names": ["a new one"]}))
    assert (before["stale"], after["stale"]) == (True, False)
    assert before["value"] == after["value"] == pytest.approx(80, abs=6)
