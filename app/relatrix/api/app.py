"""The application, put together."""

from typing import Any

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST

from relatrix import __version__
from relatrix.api import pages, problems
from relatrix.api.metrics import Metrics
from relatrix.api.middleware import Surround
from relatrix.api.routes import comparators, facts, graphs, jobs, keys, models, questions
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


def create_app(service: Service) -> FastAPI:
    app = _Application(
        title="Relatrix",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.state.writes = WriteTurns()
    metrics = Metrics(service)
    app.add_middleware(Surround, service=service, metrics=metrics)
    problems.install(app)

    @app.get("/livez", include_in_schema=False)
    async def livez() -> dict[str, str]:
        return {"status": "ok"}

    for group in (questions, facts, graphs, jobs, models, comparators, keys):
        app.include_router(group.router)

    @app.get("/readyz", include_in_schema=False)
    def readyz() -> dict[str, object]:
        return {"status": "ok", "workers": health.census(service)[1]}

    @app.get("/metrics", include_in_schema=False)
    def prometheus() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    pages.install(app)
    return app
