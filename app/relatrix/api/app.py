"""The application, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST

from relatrix import __version__
from relatrix.api import pages, problems
from relatrix.api.guard import GuardedRoute
from relatrix.api.metering import READERS, Meter
from relatrix.api.metrics import Metrics
from relatrix.api.middleware import Surround
from relatrix.api.routes import (
    comparators,
    entities,
    facts,
    files,
    forecasts,
    graphs,
    jobs,
    keys,
    lookups,
    matches,
    merges,
    models,
    questions,
    reconciliation,
)
from relatrix.api.shortcut import Shortcut
from relatrix.api.turns import WriteTurns
from relatrix.services import health
from relatrix.services.context import Service

_DESCRIPTION = """Store facts, train, and ask for the ones that are missing.

Errors are RFC 9457 problems with a stable `code`. Each operation's `x-scope` is the scope that its key needs."""


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return document


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    to_thread.current_default_thread_limiter().total_tokens += READERS  # so that readers cannot take every thread
    yield


def create_app(service: Service) -> FastAPI:
    app = _Application(
        title="Relatrix",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.state.writes = WriteTurns()
    app.state.meter = Meter(service)
    app.state.parsers = CapacityLimiter(2)  # a large body takes many times its size while it is parsed
    probes = CapacityLimiter(8)  # threads of their own, which no other request can use up
    metrics = Metrics(service)
    (busiest,) = (route for route in questions.router.routes if getattr(route, "endpoint", None) is questions.query)
    assert isinstance(busiest, GuardedRoute)
    app.add_middleware(Shortcut, route=busiest)
    app.add_middleware(Surround, service=service, metrics=metrics)
    problems.install(app)

    @app.get("/livez", include_in_schema=False)
    async def livez() -> dict[str, str]:
        return {"status": "ok"}

    for group in (
        questions,
        facts,
        entities,
        matches,
        merges,
        lookups,
        reconciliation,
        graphs,
        files,
        jobs,
        models,
        forecasts,
        comparators,
        keys,
    ):
        app.include_router(group.router)

    @app.get("/readyz", include_in_schema=False)
    async def readyz() -> dict[str, object]:
        _, workers = await to_thread.run_sync(health.census, service, limiter=probes)
        return {"status": "ok", "workers": workers}

    @app.get("/metrics", include_in_schema=False)
    async def prometheus() -> Response:
        return Response(await to_thread.run_sync(metrics.text, limiter=probes), media_type=CONTENT_TYPE_LATEST)

    pages.install(app)
    return app
