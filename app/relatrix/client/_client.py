"""The service as a whole: its graphs, comparators, jobs and keys."""

import os
from collections.abc import Sequence
from typing import Self

from relatrix.client import _jobs
from relatrix.client._comparator import Comparator
from relatrix.client._errors import RelatrixError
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

    def api_keys(self) -> Listing[Key]:
        return self._transport.pages(Page[Key], "/v1/keys")

    def create_key(self, name: str, *, scope: Scope = "read", graphs: Sequence[str] | None = None) -> CreatedKey:
        """The reply holds the secret, which is never shown again."""
        return self._transport.call(CreatedKey, "POST", "/v1/keys", {"name": name, "scope": scope, "graphs": graphs})

    def revoke_key(self, key_id: str) -> None:
        self._transport.send("DELETE", f"/v1/keys/{identifier(key_id, 'key')}")
