"""A stored forecast is looked after as a model is."""

import httpx

from relatrix.settings import Settings
from relatrix.store import backup
from tests.api.test_forecasts import RETURNS, predict
from tests.api.test_keys import bearer
from tests.support.calls import finished, ok, problem, run_job
from tests.support.invoices import small_shop
from tests.support.processes import Server, wait_for

PATH = "/v1/graphs/shop"
OF_ONE_PRODUCT = RETURNS | {"events": "Line", "where": [{"attribute": "ProductId", "op": "ne", "value": "Product/3"}]}


def test_it_survives_a_kill_and_is_scoped_backed_up_and_deleted(tmp_path):
    archive = tmp_path / "backup.tar"
    with Server(tmp_path / "live", api_key="operator", keep_models=1) as server:
        http, models = server.http, server.data_dir / "store" / "models"
        ok(http.post(f"{PATH}/imports", content=small_shop(tmp_path).read_bytes()))
        job = ok(http.post(f"{PATH}/forecasts", json=RETURNS), 202)
        wait_for(server.job_processes, pause=0.01)[0].kill()
        job = finished(http, job)
        assert (job["status"], job["attempts"], job["result"]["model_version"]) == ("succeeded", 2, 1)
        run_job(http, f"{PATH}/forecasts", OF_ONE_PRODUCT)
        assert ok(http.get(f"{PATH}/forecasts/returns"))["versions"] == [2]

        def caller(**key):
            secret = ok(http.post("/v1/keys", json=key), 201)["key"]
            return httpx.Client(base_url=server.url, headers=bearer(secret), timeout=120)

        reader, outsider = caller(scope="read", graphs=["shop"]), caller(scope="write", graphs=["other"])
        before = predict(reader, PATH)
        refused = [
            reader.post(f"{PATH}/forecasts", json=RETURNS),
            reader.delete(f"{PATH}/forecasts/returns"),
            reader.post(f"{PATH}/types", json={"types": []}),
            outsider.get(f"{PATH}/forecasts/returns/export"),
            outsider.get(f"/v1/jobs/{job['id']}"),
        ]
        assert [reply.status_code for reply in refused] == [403] * len(refused)
        backup.create(Settings(data_dir=server.data_dir), archive)

        def warnings_on_deleting(name):
            return [one["code"] for one in ok(http.post(f"{PATH}/entities/delete", json={"names": [name]}))["warnings"]]

        assert (warnings_on_deleting("Customer/1"), warnings_on_deleting("Product/3")) == ([], ["held_by_forecasts"])
        assert predict(http, PATH, entities=["Customer/1"])[0]["error"]["code"] == "unknown_name"
        assert not any(b"Customer/1" in file.read_bytes() for file in models.iterdir())
        assert http.delete(PATH).status_code == 204
        wait_for(lambda: not any(models.iterdir()))
        ok(http.post(f"{PATH}/entities", json={"entities": [{"name": "Customer/2"}]}))
        problem(http.get(f"{PATH}/forecasts/returns"), 404, "unknown_forecast")

    backup.unpack(archive, tmp_path / "copy")
    with Server(tmp_path / "copy", "--no-worker", api_key="operator") as copy:
        assert predict(copy.http, PATH) == before
