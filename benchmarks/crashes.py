"""Fifty random kills on each database, and how long a killed worker's job takes to resume on another."""

import argparse
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.calls import finished, ok, post_facts, ring
from tests.support.crashes import survive
from tests.support.processes import Server, Worker, postgresql_database, wait_for

TAKEOVER_LIMIT_SECONDS = 30


def takeover(folder: Path) -> None:
    """Two replicas and two workers, with every setting at its default."""
    with postgresql_database() as url, ExitStack() as running:
        shared = {"database_url": url, "model_store": folder / "store"}
        one, two = (running.enter_context(Server(folder / name, "--no-worker", **shared)) for name in "ab")
        workers = [running.enter_context(Worker(folder / name, **shared)) for name in "cd"]
        post_facts(one.http, "g", ring(2000))
        job = ok(one.http.post("/v1/graphs/g/train", json={"epochs": 200, "blocks": 64, "max_seconds": 600}), 202)
        wait_for(lambda: list(folder.glob("store/checkpoints/*.safetensors")))
        next(worker for worker in workers if job["id"] in worker.log.read_text()).kill()
        start = time.monotonic()

        def latest() -> dict:
            return ok(two.http.get(f"/v1/jobs/{job['id']}"))

        reached = latest()["progress"]["fraction"]
        wait_for(lambda: (now := latest())["attempts"] == 2 and now["progress"]["fraction"] != reached)
        seconds = time.monotonic() - start
        result = finished(two.http, job)["result"]
        models = ok(two.http.get("/v1/graphs/g/models"))["items"]
        print(f"takeover: {seconds:.1f} s, {seconds / TAKEOVER_LIMIT_SECONDS:.2f} of the limit; ", end="")
        print(f"from its checkpoint: {result['resumed']}; models published: {len(models)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["sqlite", "postgresql", "takeover"])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        with TemporaryDirectory() as folder:
            if part == "takeover":
                takeover(Path(folder))
                continue
            with {"sqlite": nullcontext, "postgresql": postgresql_database}[part]() as url:
                print(
                    f"{part}: nothing lost, partial or stuck:",
                    survive(Path(folder), url, arguments.kills, arguments.seed),
                )


if __name__ == "__main__":
    main()
