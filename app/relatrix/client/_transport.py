"""HTTP: one request, pages, batches and downloads. Whatever goes wrong leaves here as a RelatrixError."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from relatrix import __version__
from relatrix.client._errors import RelatrixError, Unreachable, invalid, refused
from relatrix.client._files import File, OnBytes, writing
from relatrix.client._inputs import encode, join, row_labels, split
from relatrix.client._results import Listing, Results
from relatrix.schemas import limits
from relatrix.schemas.common import Batch, Page, Problem

R = TypeVar("R", bound=BaseModel)

CONNECT_SECONDS = 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Transport:
    def __init__(self, url: str, key: str | None, timeout: float | None) -> None:
        address = _address(url)
        headers = {"User-Agent": f"relatrix/{__version__}"}
        if key := (key or "").strip():
            if not (key.isascii() and key.isprintable()):
                raise RelatrixError("invalid_key", "The key holds a character that no key has. Copy it again.")
            headers["Authorization"] = f"Bearer {key}"
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.timeout = timeout
        self.http = httpx.Client(
            base_url=address,
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
            trust_env=address.host not in _LOOPBACK,  # a proxy cannot reach this machine's loopback
        )

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> httpx.Response:
        """`body` is a JSON value, or the bytes of one. Other options are httpx's."""
        if body is not None:
            options["content"] = body if isinstance(body, bytes) else encode(body)
            headers = {"Content-Type": "application/json", **(headers or {})}
        with self._reaching():
            response = self.http.request(method, path, params=_given(params), headers=headers, **options)
        self._raise_problem(response)
        return response

    def call(self, reply: type[R], method: str, path: str, body: object = None, **options: Any) -> R:
        response = self.send(method, path, body, **options)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError as error:
            raise self._unexpected(response) from error

    def pages(self, page: type[Page[R]], path: str, **params: object) -> Listing[R]:
        def fetch(limit: int) -> Iterator[R]:
            cursor = None
            while True:
                found = self.call(page, "GET", path, params={**params, "limit": limit, "cursor": cursor})
                yield from found.items
                if (cursor := found.next_cursor) is None:
                    return

        return Listing(_kind(page), fetch)

    def batch(
        self, batch: type[Batch[R]], path: str, field: str, items: Iterable[object], given: object, **others: object
    ) -> Results[R]:
        """``given`` is what the caller passed, and the items were made from."""
        asked = list(items)
        replies = [
            self.call(batch, "POST", path, join(field, part, others)) for part in split(asked, limits.BATCH_ITEMS)
        ]
        return Results(
            (result for reply in replies for result in reply.results), _kind(batch), asked, row_labels(given)
        )

    def write(self, reply: type[R], path: str, field: str, parts: list[list[bytes]], **others: object) -> list[R]:
        replies: list[R] = []
        for part in parts:
            try:
                replies.append(self.call(reply, "POST", path, join(field, part, others)))
            except RelatrixError as error:
                if done := sum(map(len, parts[: len(replies)])):
                    error.detail += f" The first {done:,} {field} went through. It is safe to send them all again."
                raise
        return replies

    def download(self, path: str, destination: File, on_progress: OnBytes | None, **params: object) -> int:
        written = 0
        with self._reaching(), self.http.stream("GET", path, params=_given(params)) as response:
            self._raise_problem(response)
            with writing(destination) as file:
                for piece in response.iter_bytes():
                    file.write(piece)
                    written += len(piece)
                    if on_progress:
                        on_progress(written)
        return written

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            detail = f"Cannot reach {self.url} ({error}). Start the service with `relatrix serve`, or check the URL."
            raise Unreachable("unreachable", detail) from error
        except httpx.TimeoutException as error:
            detail = f"{self.url} did not answer in time. It may still finish the request."
            raise Unreachable("timeout", detail) from error
        except httpx.RequestError as error:
            detail = f"The connection to {self.url} broke ({error}). Check that the service is running, and try again."
            raise Unreachable("unreachable", detail) from error
        except (httpx.InvalidURL, UnicodeEncodeError) as error:
            raise invalid(f"The request cannot be put in a URL ({error}). Check its names and options.") from error

    def _raise_problem(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        try:
            problem = Problem.model_validate_json(response.read())
        except ValidationError:
            raise self._unexpected(response) from None
        raise refused(problem)

    def _unexpected(self, response: httpx.Response) -> RelatrixError:
        status = response.status_code
        if status in (httpx.codes.BAD_GATEWAY, httpx.codes.SERVICE_UNAVAILABLE, httpx.codes.GATEWAY_TIMEOUT):
            return Unreachable("unreachable", f"The proxy at {self.url} cannot reach the service ({status}).", status)
        moved = f" It points to {response.headers['location']}." if response.has_redirect_location else ""
        detail = f"{self.url} answered {status}, but not as Relatrix does.{moved} Check the URL."
        return RelatrixError("unexpected_reply", detail, status)


def _kind(generic: type[Page[R]] | type[Batch[R]]) -> type[R]:
    kind: type[R] = generic.__pydantic_generic_metadata__["args"][0]
    return kind


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise RelatrixError("invalid_url", f"{url!r} is not a service's URL. Write it like http://127.0.0.1:8000.")
    return address


def _given(params: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (params or {}).items() if value is not None}
