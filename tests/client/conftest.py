import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from relatrix.client import Client
from tests.client.services import COUNTRIES, api, locked_service

__all__ = ["api", "locked_service"]


@pytest.fixture
def graph(api, graph):
    return api.graph(graph)


@pytest.fixture(scope="module")
def trained(api):
    graph = api.graph("client-countries")
    graph.import_file(COUNTRIES)
    graph.train(restarts=2, epochs=150)
    return graph


@pytest.fixture
def scripted():
    """A client of a server that gives these raw replies in turn, for faults that a healthy service never shows."""
    replies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(replies.pop(0))

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server, Client(f"http://127.0.0.1:{server.server_port}") as client:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda *given: replies.extend(given) or client
        server.shutdown()
