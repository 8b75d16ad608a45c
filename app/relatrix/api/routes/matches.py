"""Decisions on whether two entities are one."""

from typing import Annotated

from fastapi import Query

from relatrix.api import guard
from relatrix.api.guard import Running, needs
from relatrix.schemas.common import Page
from relatrix.schemas.duplicates import NextPairs, NextParameters
from relatrix.schemas.matches import Decided, Decision, DecisionFilter, WriteDecisions
from relatrix.schemas.names import Identifier
from relatrix.services import duplicates, matches

router = guard.router("/v1/graphs/{graph}", "Matches")


@router.post("/matches", openapi_extra=needs("write"))
def write_matches(graph: Identifier, body: WriteDecisions, service: Running) -> Decided:
    """Store all of the decisions or none. The next search for duplicates obeys them and learns from them."""
    return matches.write(service, graph, body.pairs, body.expect)


@router.get("/matches", openapi_extra=needs("read"))
def list_matches(graph: Identifier, wanted: Annotated[DecisionFilter, Query()], service: Running) -> Page[Decision]:
    """Oldest first."""
    return matches.page(service, graph, wanted)


@router.get("/matches/next", openapi_extra=needs("read"))
def next_matches(graph: Identifier, wanted: Annotated[NextParameters, Query()], service: Running) -> NextPairs:
    """The undecided pairs that would teach the most, from the last such search for duplicates."""
    return duplicates.next_pairs(service, graph, wanted)
