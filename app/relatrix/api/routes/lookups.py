"""Which stored entity a row is."""

from fastapi import Response

from relatrix.api import guard
from relatrix.api.guard import Running, needs
from relatrix.schemas.common import Batch
from relatrix.schemas.lookups import LookedUp, LookUp
from relatrix.schemas.names import Identifier
from relatrix.services import lookups

router = guard.router("/v1/graphs/{graph}", "Look-ups")


@router.post("/lookup", response_model=Batch[LookedUp], openapi_extra=needs("read"))
def look_up(graph: Identifier, body: LookUp, service: Running) -> Response:
    """Which stored entity each row is, if any. It needs no job first, and stores nothing."""
    return Response(b"".join(lookups.look_up(service, graph, body).chunks()), media_type="application/json")
