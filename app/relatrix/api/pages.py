"""The console and the API's reference page. Neither loads anything from another host."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_CONSOLE = Path(__file__).parent / "console"
_OWN_HOST_ONLY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
_SWAGGER_INLINES = "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


class _Revalidated(StaticFiles):
    """After an upgrade, a browser must not mix modules that it kept with new ones."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def install(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def console() -> Response:
        headers = {"Content-Security-Policy": _OWN_HOST_ONLY, "Cache-Control": "no-cache"}
        return FileResponse(_CONSOLE / "index.html", headers=headers)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        page = get_swagger_ui_html(
            openapi_url="/openapi.json",
            title="Relatrix API",
            swagger_js_url="/swagger/swagger-ui-bundle.js",
            swagger_css_url="/swagger/swagger-ui.css",
            swagger_favicon_url="/swagger/favicon-32x32.png",
            swagger_ui_parameters={"validatorUrl": None},
        )
        page.headers["Content-Security-Policy"] = _OWN_HOST_ONLY + _SWAGGER_INLINES
        return page

    app.mount("/console", _Revalidated(directory=_CONSOLE))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
