"""The way to the busiest route, past FastAPI's routing, which costs about as much as a small graph's answer."""

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from relatrix.api.guard import GuardedRoute


class Shortcut:
    """For a GET route that reads its own parameters. It keeps its guard, and its place in the OpenAPI document."""

    def __init__(self, app: ASGIApp, route: GuardedRoute) -> None:
        self._app = app
        self._route = route
        self._handle = route.get_route_handler()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "GET" and (match := self._route.path_regex.fullmatch(scope["path"])):
            scope["route"], scope["path_params"] = self._route, match.groupdict()
            response = await self._handle(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)
