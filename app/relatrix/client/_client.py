"""The service as a whole: its graphs, comparators, jobs and keys."""

import os
from collections.abc import Sequence
from typing import Any, Self

from relatrix.client import _file_jobs, _jobs
from relatrix.client._comparator import Comparator
from relatrix.client._errors import RelatrixError
from relatrix.client._files import File
from relatrix.client._graph import Graph
from relatrix.client._inputs import identifier
from relatrix.client._results import Listing
from relatrix.client._transport import Transport
from relatrix.schemas.common import Page
from relatrix.schemas.comparators import ComparatorSummary
from relatrix.schemas.facts import GraphSummary
from relatrix.schemas.jobs import Job, JobStatus
from relatrix.schemas.keys import CreatedKey, Key, Scope

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """A connection to one service. `url` and `key` default to RELATRIX_URL and RELATRIX_API_KEY.

    `timeout` is how many seconds a request may stay silent. Imports and waits for jobs are not bound by it.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, timeout: float | None = 300) -> None:
        url = url or os.environ.get("RELATRIX_URL") or DEFAULT_URL
        self._transport = Transport(url, os.environ.get("RELATRIX_API_KEY") if key is None else key, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()

    def ready(self) -> bool:
        """Whether the service is up and can reach its database."""
        try:
            self._transport.send("GET", "/readyz")
        except RelatrixError:
            return False
        return True

    def graph(self, name: str) -> Graph:
        """The graph of this name. Nothing is sent yet; the first write creates it."""
        return Graph(self._transport, name)

    def graphs(self) -> Listing[GraphSummary]:
        return self._transport.pages(Page[GraphSummary], "/v1/graphs")

    def comparator(self, name: str) -> Comparator:
        """The comparator of this name. Nothing is sent yet; training creates it."""
        return Comparator(self._transport, name)

    def comparators(self) -> Listing[ComparatorSummary]:
        return self._transport.pages(Page[ComparatorSummary], "/v1/comparators")

    def jobs(self, *, graph: str | None = None, status: JobStatus | None = None) -> Listing[Job]:
        """Newest first."""
        return self._transport.pages(Page[Job], "/v1/jobs", graph=graph, status=status)

    def job(self, job: Job | str) -> Job:
        """The job as it is now."""
        return self._transport.call(Job, "GET", _jobs.path_of(job))

    def wait(self, job: Job | str, *, timeout: float | None = None, on_progress: _jobs.OnJob | None = None) -> Job:
        """The job once it has succeeded. Raises JobFailed, or after `timeout` seconds the code `wait_timeout`."""
        return _jobs.finish(self._transport, self.job(job), timeout, on_progress)

    def cancel(self, job: Job | str) -> Job:
        return self._transport.call(Job, "POST", f"{_jobs.path_of(job)}/cancel")

    def fill(self, file: File, **options: Any) -> Job:
        """Has the service fill a file's blanks. The job's `result` is the report, and `download` gives the copy.

        `options` are those of `POST /v1/files/fill`, and `wait`, `on_progress` and `idempotency_key`.
        """
        return _file_jobs.start(self._transport, "fill", {"file": file}, options)

    def clean(self, file: File, *, examples: File | None = None, **options: Any) -> Job:
        """As `fill`, to mend a file's errors. `examples` holds some of its rows, corrected."""
        return _file_jobs.start(self._transport, "clean", {"file": file, "examples": examples}, options)

    def dedupe(self, file: File, **options: Any) -> Job:
        """As `fill`, to find the rows that are one thing."""
        return _file_jobs.start(self._transport, "dedupe", {"file": file}, options)

    def match(self, left: File, right: File, **options: Any) -> Job:
        """As `fill`, to find the rows of two files that are one thing."""
        return _file_jobs.start(self._transport, "match", {"left": left, "right": right}, options)

    def forecast(self, file: File, for_: str | None = None, events: str | None = None, **options: Any) -> Job:
        """As `fill`, to forecast from a SQLite file or a sheet. It takes the arguments of `relatrix.forecast`."""
        return _file_jobs.start(self._transport, "forecast", {"file": file}, {"for": for_, "events": events, **options})

    def download(self, job: Job | str, destination: File, *, part: str = "table") -> int:
        """Saves the result of a job on files, or another `part` such as `changes`. Gives the number of bytes."""
        return self._transport.download(f"{_jobs.path_of(job)}/file", destination, None, part=part)

    def delete_file(self, job: Job | str) -> None:
        """Deletes a job's files from the service now."""
        self._transport.send("DELETE", f"{_jobs.path_of(job)}/file")

    def api_keys(self) -> Listing[Key]:
        return self._transport.pages(Page[Key], "/v1/keys")

    def create_key(self, name: str, *, scope: Scope = "read", graphs: Sequence[str] | None = None) -> CreatedKey:
        """The reply holds the secret, which is never shown again."""
        return self._transport.call(CreatedKey, "POST", "/v1/keys", {"name": name, "scope": scope, "graphs": graphs})

    def revoke_key(self, key_id: str) -> None:
        self._transport.send("DELETE", f"/v1/keys/{identifier(key_id, 'key')}")
