"""A short way through every layer. ``.ci/lowest`` also runs it with the lowest versions of the dependencies."""

import json
import subprocess

from tests.support.calls import ask, names, ok, problem, ring, run_job
from tests.support.processes import COMMAND, environment


def test_help_import_train_and_ask(sqlite_server, graph):
    def relatrix(*arguments):
        return subprocess.check_output([*COMMAND, *arguments], env=environment(url=sqlite_server.url), text=True)

    assert "serve" in relatrix("--help")
    http, path = sqlite_server.http, f"/v1/graphs/{graph}"
    context = {"@version": 1.1, "e": {"@id": "urn:e:", "@prefix": True}}
    nodes = [{"@id": f"e:{a}", f"e:{r}": {"@id": f"e:{b}"}} for a, r, b in ring(60)]
    document = json.dumps({"@context": context, "@graph": nodes})
    assert ok(http.post(f"{path}/imports?filename=ring.jsonld", content=document))["added"] == 180
    assert ok(http.post(f"{path}/imports?filename=a.csv", content="subject,relation,object\na,r,b\n"))["added"] == 1
    problem(http.post(f"{path}/facts", json={"facts": [{"head": "a"}]}), 422, "invalid_request")

    run_job(http, f"{path}/train", {"form": "block_diagonal", "epochs": 2, "blocks": 4})
    reply = ask(http, graph, subject="urn:e:n0", relation="urn:e:next")
    assert (reply["model_version"], names(reply)[0]) == (1, "urn:e:n1")
    assert "urn:e:n1" in relatrix("ask", graph, "--subject", "urn:e:n0", "--relation", "urn:e:next")
    assert "/v1/graphs" in ok(http.get("/openapi.json"))["paths"]
    assert http.get("/docs").status_code == 200
