import csv
import io
from datetime import date, timedelta

import numpy as np
import pytest

from relatrix.client import Client
from tests.support.calls import QUICK, batch, ok, problem, run_job

GRAPH, BASE = "ruled", "/v1/graphs/ruled"
CITIES = {"35233": "birmingham", "36801": "opelika", "35640": "hartselle", "36301": "dothan"}
ORDERS, SLIP, TYPO = 120, 40, 41


def make_orders():
    rng = np.random.default_rng(0)
    orders = []
    for number in range(ORDERS):
        quantity, price = int(rng.integers(1, 10)), round(rng.uniform(2, 90), 2)
        ordered = date(2024, 1, 1) + timedelta(days=int(rng.integers(300)))
        zip_code = list(CITIES)[number % 4]
        is_shipped = number % 5 > 0
        orders.append(
            {
                "zip": zip_code,
                "city": CITIES[zip_code],
                "quantity": quantity,
                "price": price,
                "total": round(quantity * price, 2),
                "status": "shipped" if is_shipped else "cancelled",
                "ordered": str(ordered),
                "shipped": str(ordered + timedelta(days=int(rng.integers(2, 5)))) if is_shipped else None,
                "kg": -999 if number % 10 == 7 else round(quantity / 2 + rng.uniform(0, 0.3), 2),
                "colour": str(rng.choice(["red", "green", "blue", "grey", "black"])),
            }
        )
    return orders


TRUTH = make_orders()
GAPS = [(1, "total"), (2, "quantity"), (3, "city"), (4, "shipped"), (6, "kg"), (8, "colour")]


@pytest.fixture(scope="module")
def http(sqlite_server):
    orders = make_orders()
    for number, name in GAPS:
        orders[number][name] = None
    orders[SLIP]["total"] = round(orders[SLIP]["total"] + 100, 2)
    orders[TYPO]["city"] = "opelxka"
    entities = [{"name": f"o{n}", "type": "order", "attributes": order} for n, order in enumerate(orders)]
    ok(sqlite_server.http.post(f"{BASE}/entities", json={"entities": entities}))
    trained = run_job(sqlite_server.http, f"{BASE}/train", QUICK)
    assert "placeholder" in [warning["code"] for warning in trained["result"]["warnings"]]
    return sqlite_server.http


def predict(http, attribute, subject, **more):
    cell = {"entity": f"o{subject}"} if isinstance(subject, int) else {"row": {"attributes": subject}}
    return batch(http, GRAPH, "predict", "cells", [cell | {"attribute": attribute}], **more)[0]


def test_constraints_are_listed_page_by_page(http, sqlite_server):
    listed = ok(http.get(f"{BASE}/constraints"))["items"]
    [formula] = [one for one in listed if one["kind"] == "formula"]
    assert formula == {
        "type": "order",
        "kind": "formula",
        "attributes": ["total", "quantity", "price"],
        "text": "total = quantity × price",
        "support": 118,
        "confidence": 117 / 118,
    }
    texts = {one["text"] for one in listed}
    assert {
        "city is fixed by zip",
        "shipped applies only if status is shipped",
        "ordered is never after shipped",
    } < texts
    first = ok(http.get(f"{BASE}/constraints", params={"limit": 2}))
    assert ok(http.get(f"{BASE}/constraints", params={"cursor": first["next_cursor"]}))["items"] == listed[2:]
    with Client(sqlite_server.url, "") as client:
        assert [one.model_dump() for one in client.graph(GRAPH).constraints("order")] == listed
    problem(http.get(f"{BASE}/constraints", params={"type": "orders"}), 404, "unknown_name")


def test_a_blank_that_other_cells_explain_has_no_value(http):
    for result in (predict(http, "shipped", 5), predict(http, "shipped", {"status": "cancelled"})):
        assert (result["value"], result["warnings"][0]["code"]) == (None, "not_applicable")
        assert result["warnings"][0]["detail"] == "shipped applies only if status is shipped."
    assert predict(http, "shipped", {"ordered": "2025-06-01"})["value"] == "2025-06-04"


def test_a_constraint_gives_the_exact_value_and_the_reason(http):
    for number, name in GAPS[:3]:
        assert predict(http, name, number)["value"] == TRUTH[number][name]
    assert predict(http, "city", 3)["reason"] == "29 of the 29 rows with zip 36301 have dothan."
    total = predict(http, "total", {"quantity": 300, "price": 1.25})
    assert (total["value"], total["interval"]) == (375, [375, 375])
    assert total["reason"] == total["evidence"][0]["text"] == "total = quantity × price in 117 of 118 full rows."


def test_a_stored_value_that_is_ignored_does_not_vote_for_itself(http):
    assert predict(http, "city", 0, known="ranked")["reason"].startswith("29 of the 29 rows")


def test_no_value_breaks_a_constraint(http):
    assert predict(http, "zip", {"city": "dothan"})["value"] == "36301"
    impossible = predict(http, "quantity", {"price": 10, "total": 25})
    assert (impossible["value"], impossible["warnings"][-1]["code"]) == (None, "breaks_constraint")


def test_blank_cells_and_exports_follow_the_rules_of_fill(http):
    result = run_job(http, f"{BASE}/discover", {"kind": "blank_cells"})["result"]
    values = {(int(item["entity"][1:]), item["attribute"]): item["value"] for item in result["items"]}
    assert values.keys() == set(GAPS[:5])
    assert values[1, "total"] == TRUTH[1]["total"]
    assert values[6, "kg"] == pytest.approx(TRUTH[6]["kg"], abs=0.5)
    left = {one["attribute"]: (one["code"], one["count"]) for one in result["left"]}
    assert left["shipped"] == ("not_applicable", ORDERS // 5)
    assert left["colour"] in (("no_better_than_baseline", 1), ("low_probability", 1))

    exported = http.get(f"{BASE}/export", params={"layout": "table", "type": "order", "format": "csv", "fill": True})
    rows = list(csv.DictReader(io.StringIO(exported.text)))
    assert {(n, row["predicted:ignore"]) for n, row in enumerate(rows) if row["predicted:ignore"]} == values.keys()
    assert (float(rows[1]["total"]), rows[5]["shipped"]) == (TRUTH[1]["total"], "")


def test_suspect_cells_have_a_repair_and_a_reason(http):
    request = {"kind": "suspect_cells", "min_probability": 0.5}
    items = {
        (one["entity"], one["attribute"]): one for one in run_job(http, f"{BASE}/discover", request)["result"]["items"]
    }
    typo, slip, placeholder = items.pop((f"o{TYPO}", "city")), items.pop((f"o{SLIP}", "total")), items["o7", "kg"]
    assert (typo["stored"], typo["value"], slip["value"]) == ("opelxka", "opelika", TRUTH[SLIP]["total"])
    assert "quantity × price" in slip["reason"]
    assert (placeholder["stored"], placeholder["value"]) == (-999, None)
    assert {one["stored"] for one in items.values()} == {-999}


def test_a_persons_edits_teach_the_search_which_needs_no_model(http, graph):
    names = [
        f"{first} {last}" for first in ("Ana", "Ben", "Cleo", "Dev", "Eli") for last in ("Ito", "Roy", "Vos", "Wu")
    ]
    rows = [f"c{n},{name}{' (old)' * (n % 2)}" for n, name in enumerate(names)]
    sheet = "\n".join(["id,contact", *rows])
    params = {"layout": "table", "format": "csv", "type": "client"}
    ok(http.post(f"/v1/graphs/{graph}/imports", params=params, content=sheet))

    def repairs():
        job = run_job(http, f"/v1/graphs/{graph}/discover", {"kind": "suspect_cells", "min_probability": 0.5})
        return {item["entity"]: item["value"] for item in job["result"]["items"]}

    assert repairs() == {}
    edits = [{"name": f"c{n}", "attributes": {"contact": names[n]}} for n in (1, 3, 5)]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": edits}))
    assert repairs() == {f"c{n}": names[n] for n in range(7, 20, 2)}
