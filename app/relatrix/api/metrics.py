"""Prometheus metrics. No label holds a user's text, so they need no key and their number is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from relatrix.services import health
from relatrix.services.context import Service
from relatrix.store.faults import as_refusal

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_METHODS = frozenset(("GET", "HEAD", "POST", "PATCH", "DELETE"))


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter("relatrix_requests", "Requests.", ["method", "route", "status"], registry=registry)
        self._seconds = Histogram(
            "relatrix_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=registry
        )
        self._jobs = Gauge("relatrix_jobs", "Unfinished jobs.", ["status"], registry=registry)
        self._workers = Gauge("relatrix_workers", "Workers with a heartbeat.", registry=registry)
        self._database = Gauge("relatrix_database_up", "Whether the database answers.", registry=registry)
        self._cache = Gauge("relatrix_cache_bytes", "Graphs and models in memory, estimated.", registry=registry)

    def observe(self, method: str, route: str | None, status: int, seconds: float) -> None:
        self._requests.labels(method if method in _METHODS else "other", route or "other", status).inc()
        self._seconds.labels(route or "other").observe(seconds)

    def text(self) -> bytes:
        self._cache.set(self._service.cache.bytes)
        try:
            jobs, workers = health.census(self._service)
        except Exception as error:
            if as_refusal(error) is None:
                raise
            self._database.set(0)
        else:
            self._database.set(1)
            self._workers.set(workers)
            for status, count in jobs.items():
                self._jobs.labels(status).set(count)
        return generate_latest(self._registry)
