"""Make the backup and the export that guard today's stored format: ``python -m tests.compatibility.record``.

Sizes and thresholds are lowered, so that a small file holds every part that a model can have.
"""

import argparse
import json
import lzma
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from fastapi.testclient import TestClient

from benchmarks.scale.planted import Planted
from relatrix.api.app import create_app
from relatrix.engine import model_file, versions
from relatrix.services import ownership, tasks
from relatrix.services.attempts import Attempt
from relatrix.services.context import Service
from relatrix.settings import Settings
from relatrix.store import backup
from relatrix_models.links import indexing, rerank_network_training, reranker_training
from relatrix_models.papers.tasks import family_definitions, family_facts
from tests.support.calls import QUICK, ROOT, as_facts, ok, post_facts, ring
from tests.support.invoices import small_shop
from tests.support.pantry import pantry


class Recorder:
    def __init__(self, service):
        self.service, self.calls = service, []
        self.http = TestClient(create_app(service), base_url="http://127.0.0.1")

    def post(self, path, status=200, **body):
        return ok(self.http.post(f"/v1/{path}", json=body), status)

    def load(self, graph, file, **options):
        options["filename"] = file.name
        ok(self.http.post(f"/v1/graphs/{graph}/imports", params=options, content=file.read_bytes()))

    def run(self, path, **body):
        job = self.post(path, 202, **body)
        tasks.perform(Attempt(self.service, ownership.claim(self.service, job["id"], "worker")))
        return ok(self.http.get(f"/v1/jobs/{job['id']}"))["result"]

    def record(self, path, **body):
        reply = self.post(path, **body) if body else ok(self.http.get(f"/v1/{path}"))
        assert '"error"' not in json.dumps(reply), reply
        for item in reply.get("results", reply.get("items", ())):
            item.pop("evidence", None)  # its choice and wording may improve
        self.calls.append({"path": f"/v1/{path}", "body": body or None, "reply": reply})


def family(r):
    """Dense matrices, higher-order facts, a false statement, an extension and a merge."""
    withheld = ("Colin", "has_father", "James")
    post_facts(r.http, "family", [fact for fact in family_facts() + family_definitions() if fact != withheld])
    post_facts(r.http, "family", [("Colin", "has_father", "Arthur")], holds=False)
    r.run("graphs/family/train", restarts=2)
    post_facts(r.http, "family", [("José 007", "has_mother", "Victoria"), ("Vicky", "has_son", "José 007")])
    r.post("graphs/family/merges", merges=[{"keep": "Victoria", "drop": "Vicky"}])
    r.run("graphs/family/extend")
    for path in ("", "/merges", "/entity?name=Vicky", "/facts?object=Jos%C3%A9%20007"):
        r.record(f"graphs/family{path}")
    asked = {"subject": "Colin", "relation": "has_father", "limit": 1}
    r.record("graphs/family/query", queries=[asked, asked | {"model_version": 1}, asked | {"subject": "José 007"}])
    r.record("graphs/family/check", facts=as_facts([withheld, ("Colin", "has_aunt", "Christine")]))
    terms = {"left": {"subject": "Colin", "path": ["has_mother"]}, "right": {"subject": "James", "path": ["has_wife"]}}
    r.record("graphs/family/equal", pairs=[terms])


@patch("relatrix_models.text.tower_training._HIDDEN_UNITS", 8)
def texts(r):
    """Text in the ranking, and an entity that has nothing else."""
    descriptions, facts = pantry(40)
    post_facts(r.http, "pantry", facts)
    entities = [{"name": name, "label": text} for name, text in descriptions.items()]
    r.post("graphs/pantry/entities", entities=entities)
    assert r.run("graphs/pantry/train", form="block_diagonal", blocks=4, epochs=10)["chosen"]["text_ranks"]
    r.post("graphs/pantry/entities", entities=[{"name": "mango", "label": "a ripe mango"}])
    r.run("graphs/pantry/extend")
    r.record("graphs/pantry/query", queries=[{"subject": "mango", "relation": "aisle", "limit": 2}])


def table(r):
    """Cells, a search for duplicates, and a person's decision."""
    r.load("shop", ROOT / "docs" / "shop.csv", layout="table")
    r.post("graphs/shop/matches", pairs=[{"left": "P2", "right": "P4", "same": False}])
    r.run("graphs/shop/train", text=False)
    r.run("graphs/shop/discover", kind="duplicates")
    for path in ("attributes", "entity?name=P7", "matches", "matches/next?limit=2"):
        r.record(f"graphs/shop/{path}")
    cells = [{"entity": "P7", "attribute": "aisle"}, {"entity": "P1", "attribute": "price", "known": "ranked"}]
    r.record("graphs/shop/predict", cells=cells)


def clients(r):
    """A remembered table, a person's edits, a cluster merge with a later write, and all else that an export holds."""
    r.load("clients", Path(__file__).with_name("clients.csv"), layout="table", links="manager")
    r.post("graphs/clients/entities", entities=[{"name": "d", "attributes": {"town": "Hull", "vip": True}}])
    r.post("graphs/clients/attributes", attributes=[{"name": "town", "kind": "text"}])
    r.post("graphs/clients/types", types=[{"name": "clients", "time": "joined"}])
    r.post("graphs/clients/matches", pairs=[{"left": "e", "right": "f", "same": False}])
    post_facts(r.http, "clients", [("e", "manager", "f")], holds=False)
    r.post("graphs/clients/merges", clusters=[["a", "b", "c"]])
    r.post("graphs/clients/entities", entities=[{"name": "c", "attributes": {"spent": 95}}])
    for path in ("merges", "entity?name=b", "entity?name=d", "types", "attributes"):
        r.record(f"graphs/clients/{path}")


def invoices(r):
    """A database, and a forecast of each kind of result."""
    with TemporaryDirectory() as folder:
        r.load("invoices", small_shop(Path(folder)))
    for name, measured in [
        ("returns", {"events": "Invoice", "measure": "any"}),
        ("orders", {"events": "Invoice", "measure": "count"}),
        ("buys", {"events": "Line", "measure": "next", "of": "Line.ProductId"}),
    ]:
        r.run("graphs/invoices/forecasts", name=name, days=60, **{"for": "Customer"}, **measured)
        r.record(f"graphs/invoices/forecasts/{name}/predict", entities=["Customer/1", "Customer/7"], limit=2)


@patch.multiple(indexing, FEWEST_ENTITIES=100, _LEAST_BUDGET=250, _LEAST_RECALL=0.5)
@patch.multiple(rerank_network_training, _FEWEST_LISTS=20, clearly_better=lambda *_, **__: True)
@patch.multiple(reranker_training, _FEWEST_FOR_NETWORK=100)
@patch.multiple(versions, _FEWEST_FACT_BYTES=1000)
def large(r):
    """A network, an index, and versions in several files."""
    world = Planted(14_000, communities=4)
    facts = world.named(world.splits[0][world.splits[0][:, 1] < 14])
    post_facts(r.http, "large", facts)
    assert r.run("graphs/large/train", blocks=8, text=False)["chosen"]["reranked"]
    post_facts(r.http, "large", [("new", *fact[1:]) for fact in facts if fact[0] == facts[0][0]])
    r.run("graphs/large/extend")
    asked = [{"subject": s, "relation": link} for s, link, _ in (facts[0], facts[99], ("new", *facts[0][1:]))]
    asked += [asked[0] | {"model_version": 1}, {"object": facts[7][2], "relation": facts[7][1]}]
    r.record("graphs/large/query", queries=[one | {"known": "exclude", "limit": 2} for one in asked])
    r.record("graphs/large/check", facts=as_facts([(*facts[0][:2], facts[99][2])]))


def comparator(r):
    rows = [[number >> bit & 1 for bit in range(3)] for number in range(8)]
    pairs = [{"left": left, "right": right, "label": left == right} for left in rows for right in rows]
    r.run("comparators/same/train", pairs=pairs)
    r.record("comparators/same/compare", pairs=[{"left": rows[5], "right": right} for right in rows[4:6]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="only for a format that no release has written yet")
    is_replaced = parser.parse_args().replace
    stem = Path(__file__).with_name(f"format{model_file.FORMAT}")
    if stem.with_suffix(".json").exists() and not is_replaced:
        parser.error(f"{stem.name} is recorded already")
    with TemporaryDirectory() as folder, Service.open(Settings(data_dir=Path(folder) / "data")) as service:
        r = Recorder(service)
        for part in (family, texts, table, clients, invoices, large, comparator):
            part(r)
        post_facts(r.http, "ring", ring())
        r.run("graphs/ring/train", form="block_diagonal", blocks=4, epochs=60)
        queued = r.post("graphs/ring/train", 202, **QUICK, targets=["next"], activate="if_better")
        exported = r.http.get("/v1/graphs/clients/export", params={"format": "jsonl", "entities": True})
        stem.with_suffix(".clients.jsonl").write_bytes(exported.raise_for_status().content)
        key = r.post("keys", 201, name="backup", scope="admin")["key"]
        backup.create(service.settings, archive := Path(folder) / "backup.tar")
        with lzma.open(stem.with_suffix(".tar.xz"), "wb", preset=9) as packed:
            packed.write(archive.read_bytes())
    calls = ",\n".join(json.dumps(call, ensure_ascii=False) for call in r.calls)
    text = f'{{"key": "{key}", "queued_job": "{queued["id"]}", "calls": [\n{calls}\n]}}\n'
    stem.with_suffix(".json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
