"""The console and the API's reference page. Neither loads anything from another host."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_CONSOLE = Path(__file__).parent / "console"
_OWN_HOST_ONLY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
_SWAGGER_INLINES = "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


def install(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def console() -> Response:
        return FileResponse(_CONSOLE / "index.html", headers={"Content-Security-Policy": _OWN_HOST_ONLY})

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

    app.mount("/console", StaticFiles(directory=_CONSOLE))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
