import csv
import io
from xml.etree import ElementTree

import pytest

import relatrix
from tests.support.calls import finished, ok, post_facts, problem, run_job
from tests.support.invoices import CUSTOMERS, as_frames, small_shop

RETURNS = {"name": "returns", "for": "Customer", "events": "Invoice", "measure": "any", "days": 60}
EVERYONE = [f"Customer/{number}" for number in range(1, CUSTOMERS + 1)]
UNTIL = "2024-06-01"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return small_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def path(http, graph, shop):
    """Of a graph that holds the shop."""
    ok(http.post(f"/v1/graphs/{graph}/imports", content=shop.read_bytes()))
    return f"/v1/graphs/{graph}"


on_sqlite = pytest.mark.parametrize("server", ["sqlite"], indirect=True)


def predict(http, path, name="returns", entities=EVERYONE, **options):
    return ok(http.post(f"{path}/forecasts/{name}/predict", json={"entities": entities, **options}))["results"]


def exported(http, path, name="returns", **options):
    reply = http.get(f"{path}/forecasts/{name}/export", params=options)
    assert reply.status_code == 200, reply.text
    return list(csv.DictReader(io.StringIO(reply.text)))


def times(http, path):
    return {one["name"]: (one["time"], one["declared"]) for one in ok(http.get(f"{path}/types"))["items"]}


def test_times_are_inferred_or_declared(http, path):
    dated = ("Invoice.Date", False)
    inferred = {"Customer": (None, False), "Invoice": dated, "Line": dated, "Product": (None, False)}
    assert times(http, path) == inferred
    entity = {"name": "Invoice/1", "attributes": {"Invoice.Due": "2023-03-01"}}
    ok(http.post(f"{path}/attributes", json={"attributes": [{"name": "Invoice.Due", "kind": "date"}]}))
    ok(http.post(f"{path}/entities", json={"entities": [entity]}))

    def declare(*declarations):
        return http.post(f"{path}/types", json={"types": [{"name": name, "time": time} for name, time in declarations]})

    refused = problem(declare(("Invoice", "Due"), ("Customer", "Country")), 422, "invalid_time")
    assert "'Customer'" in refused["detail"]
    problem(declare(("Bill", "Date")), 404, "unknown_name")
    assert times(http, path) == inferred
    ok(declare(("Invoice", "Due")))
    assert times(http, path) == inferred | {"Invoice": ("Invoice.Due", True), "Line": ("Invoice.Due", False)}
    ok(declare(("Invoice", None)))
    assert times(http, path) == inferred


def test_a_forecast_answers_from_what_is_stored_now_and_has_versions(http, path, graph):
    result = run_job(http, f"{path}/forecasts", RETURNS)["result"]
    assert result["metrics"]["auroc"] > max(result["metrics"]["baseline"]["auroc"], 0.8)
    before = predict(http, path)
    assert [float(row["probability"]) for row in exported(http, path)] == [
        round(one["probability"], 4) for one in before
    ]

    lapsed = min(before, key=lambda one: one["probability"])
    assert lapsed["evidence"][0]["text"].startswith(("no invoice for", "last invoice"))
    dates = ("2024-11-20", "2024-12-05", "2024-12-20")
    invoices = [{"name": f"new {day}", "type": "Invoice", "attributes": {"Invoice.Date": day}} for day in dates]
    ok(http.post(f"{path}/entities", json={"entities": invoices}))
    post_facts(http, graph, [(one["name"], "Invoice.CustomerId", lapsed["entity"]) for one in invoices])
    [revived] = predict(http, path, entities=[lapsed["entity"]])
    assert revived["probability"] > 3 * lapsed["probability"]
    assert (revived["model_version"], revived["evidence"][1]["text"][:10]) == (1, "3 invoices")

    assert run_job(http, f"{path}/forecasts", RETURNS | {"measure": "count"})["result"]["model_version"] == 2
    [listed] = ok(http.get(f"{path}/forecasts"))["items"]
    assert listed == ok(http.get(f"{path}/forecasts/returns"))
    assert (listed["for"], listed["measure"], listed["versions"]) == ("Customer", "count", [1, 2])
    assert predict(http, path, entities=[lapsed["entity"]], model_version=1) == [revived]
    problem(http.get(f"{path}/forecasts/returns?model_version=3"), 404, "unknown_model")

    assert http.delete(f"{path}/forecasts/returns").status_code == 204
    problem(http.post(f"{path}/forecasts/returns/predict", json={"entities": EVERYONE}), 404, "unknown_forecast")
    problem(http.delete(f"{path}/forecasts/returns"), 404, "unknown_forecast")


@on_sqlite
@pytest.mark.parametrize("question", [{"measure": "sum", "of": "Quantity"}, {"measure": "next", "of": "ProductId"}])
def test_deleting_later_rows_changes_no_answer_and_no_evidence(http, path, shop, question):
    run_job(http, f"{path}/forecasts", RETURNS | {"events": "Line", "until": UNTIL} | question)
    before = predict(http, path, at=UNTIL)
    assert any(one["answers"] or one["interval"][1] > 0 for one in before)

    frames = as_frames(shop)
    invoices = frames["Invoice"].query("Date > @UNTIL")["InvoiceId"]
    lines = frames["Line"].query("InvoiceId in @invoices")["LineId"]
    later = [*invoices.map("Invoice/{}".format), *lines.map("Line/{}".format)]
    assert ok(http.post(f"{path}/entities/delete", json={"names": later}))["deleted"] == len(later)
    assert predict(http, path, at=UNTIL) == before


@on_sqlite
def test_a_graph_gives_what_its_file_gives(http, path, shop):
    run_job(http, f"{path}/forecasts", RETURNS)
    on_file = relatrix.forecast(shop, "Customer", "Invoice", days=60).table.to_pylist()
    expected = {f"Customer/{row['CustomerId']}": (row["probability"], row["evidence"]) for row in on_file}
    assert {row["entity"]: (float(row["probability"]), row["evidence"]) for row in exported(http, path)} == expected

    unknown, of_another_type, early = predict(http, path, entities=["Customer/0", "Product/1", "Customer/1"], at=UNTIL)
    assert (unknown["error"]["code"], of_another_type["error"]["code"]) == ("unknown_name", "wrong_type")
    assert "learned_from_later" in [warning["code"] for warning in early["warnings"]]


@on_sqlite
def test_a_bad_question_is_refused_at_once_and_too_little_history_in_its_job(http, path):
    for change, cause in (({"for": "Client"}, "'Customer'"), ({"events": "Product"}, "no time"), ({"of": "x"}, "`of`")):
        assert (
            cause in problem(http.post(f"{path}/forecasts", json=RETURNS | change), 422, "invalid_forecast")["detail"]
        )
    error = finished(http, ok(http.post(f"{path}/forecasts", json=RETURNS | {"days": 400}), 202))["error"]
    assert (error["code"], "needs at least 1200" in error["detail"]) == ("too_little_history", True)
    assert ok(http.get(f"{path}/forecasts"))["items"] == []


@on_sqlite
@pytest.mark.parametrize("reading", [{}, {"links": "buyer"}])
def test_a_lone_sheet_names_its_customers_in_a_column(http, graph, shop, reading):
    path, invoices = f"/v1/graphs/{graph}", as_frames(shop)["Invoice"]
    sales = invoices.assign(buyer=invoices.pop("CustomerId").map("C{}".format)).to_csv(index=False)
    ok(http.post(f"{path}/imports", content=sales, params={"layout": "table", "type": "Sale"} | reading))
    run_job(http, f"{path}/forecasts", RETURNS | {"for": "buyer", "events": "Sale", "measure": "mean", "of": "Total"})
    known, unknown = predict(http, path, entities=["C1", "C0"])
    assert known["interval"][0] < known["value"] < known["interval"][1]
    assert unknown["error"]["code"] == "unknown_name"
    assert len(exported(http, path)) == CUSTOMERS


@on_sqlite
def test_a_file_is_forecast_with_no_graph(http, shop):
    question = {"for": "Customer", "events": "Invoice", "days": 60, "where": "Total>=10"}
    job = finished(http, ok(http.post("/v1/files/forecast", content=shop.read_bytes(), params=question), 202))
    assert (job["graph"], job["result"]["entities"]) == (None, CUSTOMERS)
    file = f"/v1/jobs/{job['id']}/file"
    expected = relatrix.forecast(shop, **question).table["probability"].to_pylist()
    assert [float(row["probability"]) for row in csv.DictReader(io.StringIO(http.get(file).text))] == expected
    chart = ElementTree.fromstring(http.get(file, params={"part": "chart"}).text)
    assert "What happened" in chart.itertext()
