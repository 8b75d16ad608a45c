import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.support.calls import ask, ok, post_facts, trained
from tests.support.processes import COMMAND, Server, environment


def relatrix(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], env=environment(), capture_output=True, text=True)


def test_a_backup_made_during_writes_restores_whole(tmp_path):
    archive, question = tmp_path / "backup.tar", {"subject": "n0", "relation": "next"}
    with Server(tmp_path / "live") as live, ThreadPoolExecutor(1) as pool:
        trained(live.http, "g")
        entity = {"name": "n1", "label": "Été", "type": "Node", "attributes": {"code": "007", "size": 31}}
        ok(live.http.post("/v1/graphs/g/entities", json={"entities": [entity]}))
        ok(live.http.post("/v1/graphs/g/merges", json={"merges": [{"keep": "n1", "drop": "n2"}]}))
        before = ask(live.http, "g", **question)
        backup = pool.submit(relatrix, "backup", archive, "--data-dir", live.data_dir)
        for turn in itertools.takewhile(lambda _: not backup.done(), range(300)):
            post_facts(live.http, "busy", [(turn, "r", n) for n in range(50)])
        assert backup.result().returncode == 0, backup.result().stderr

    assert "not empty" in relatrix("restore", archive, "--data-dir", tmp_path / "live").stderr
    assert relatrix("restore", archive, "--data-dir", tmp_path / "copy").returncode == 0
    with Server(tmp_path / "copy", "--no-worker") as copy:
        assert ask(copy.http, "g", **question) == before
        assert ok(copy.http.get("/v1/graphs/g/entity?name=n2")).items() >= entity.items()
        ok(copy.http.delete("/v1/graphs/g/merges/1"))
        assert ok(copy.http.get("/v1/graphs/g/entity?name=n2"))["label"] is None
        busy = ok(copy.http.get("/v1/graphs/busy"))
        assert busy["facts"] == 50 * busy["revision"]

    data = bytearray(archive.read_bytes())
    data[10_000] ^= 1
    archive.write_bytes(data)
    refused = relatrix("restore", archive, "--data-dir", tmp_path / "other")
    assert (refused.returncode, "checksum" in refused.stderr) == (1, True)
    assert list((tmp_path / "other").iterdir()) == []
