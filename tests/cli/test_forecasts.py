import pandas as pd

from relatrix.client import Client
from tests.support.invoices import CUSTOMERS, small_shop


def test_a_forecast_is_made_asked_exported_and_deleted(relatrix, sqlite_server, graph, tmp_path):
    shop = small_shop(tmp_path)
    relatrix("import", graph, shop)
    assert "Invoice.Date" in relatrix("types", graph, "--time", "Invoice=Date").output
    question = ["--for", "Customer", "--events", "Invoice", "--days", 60, "--measure", "sum", "--of", "Total"]
    made = relatrix("train-forecast", graph, "spend", *question, "--where", "Total>=10").output
    assert "by repeating the last window" in made
    assert "Invoice" in relatrix("forecasts", graph).output
    assert "80% likely from" in relatrix("forecasts", graph, "spend", "Customer/2").output
    assert "Customer/0" in relatrix("forecasts", graph, "spend", "Customer/0", code=1).output
    relatrix("forecasts", graph, "spend", "--export", tmp_path / "spend.parquet")
    exported = pd.read_parquet(tmp_path / "spend.parquet")
    assert len(exported) == CUSTOMERS

    with Client(sqlite_server.url, key="") as client:
        forecast = client.graph(graph).forecast("spend")
        assert forecast.summary().where[0].op == "ge"
        frame = forecast.predict(exported["entity"], evidence=False).to_pandas()
        assert (frame["value"] - exported["value"]).abs().max() < 0.01
        job = client.forecast(shop, "Customer", "Invoice", days=60, measure="sum", of="Total", where="Total>=10")
        assert job.result["metrics"] == forecast.summary().metrics

    relatrix("forecasts", graph, "spend", "--delete")
    assert "unknown_forecast" in relatrix("forecasts", graph, "spend", code=1).output
