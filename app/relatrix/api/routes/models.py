"""A graph's model versions."""

from typing import Annotated

from fastapi import Path, Query, Response

from relatrix.api import guard
from relatrix.api.guard import Running, needs
from relatrix.schemas.common import Page, Paging
from relatrix.schemas.jobs import ModelVersion
from relatrix.schemas.limits import LARGEST_INTEGER
from relatrix.schemas.names import Identifier
from relatrix.services import models

router = guard.router("/v1/graphs/{graph}/models", "Models")

Version = Annotated[int, Path(ge=0, le=LARGEST_INTEGER)]
_BYTES = "application/octet-stream"


@router.get("", openapi_extra=needs("read"))
def list_models(graph: Identifier, paging: Annotated[Paging, Query()], service: Running) -> Page[ModelVersion]:
    """Oldest first."""
    return models.page(service, graph, paging)


@router.get("/{version}", openapi_extra=needs("read"))
def get_model(graph: Identifier, version: Version, service: Running) -> ModelVersion:
    return models.describe(service, graph, version)


@router.delete("/{version}", status_code=204, openapi_extra=needs("write"))
def delete_model(graph: Identifier, version: Version, service: Running) -> None:
    models.delete(service, graph, version)


@router.post("/{version}/activate", openapi_extra=needs("write"))
def activate_model(graph: Identifier, version: Version, service: Running) -> ModelVersion:
    """Switch to this version, or roll back to it."""
    return models.activate(service, graph, version)


@router.get(
    "/{version}/export",
    response_class=Response,
    responses={200: {"content": {_BYTES: {}}}},
    openapi_extra=needs("read"),
)
def export_model(graph: Identifier, version: Version, service: Running) -> Response:
    """One safetensors file, with the names in its metadata."""
    headers = {"Content-Disposition": f'attachment; filename="{graph}-{version}.safetensors"'}
    return Response(models.export(service, graph, version), headers=headers, media_type=_BYTES)
