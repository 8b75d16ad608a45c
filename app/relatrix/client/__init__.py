"""A typed client for the HTTP API. Replies are the classes in ``relatrix.schemas``.

For example::

    with Client("http://127.0.0.1:8000") as client:
        family = client.graph("family")
        print(family.query(subject="Colin", relation="has_father").answers[0].name)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from relatrix.client._errors import JobFailed, RelatrixError, Unreachable
from relatrix.schemas.common import Failure

if TYPE_CHECKING:
    from relatrix.client._client import DEFAULT_URL, Client
    from relatrix.client._comparator import Comparator
    from relatrix.client._graph import Graph
else:

    def __getattr__(name: str) -> object:
        """What needs httpx is loaded when it is asked for, since the jobs on files need only the errors."""
        if name not in __all__:
            raise AttributeError(f"module 'relatrix.client' has no attribute {name!r}")
        return getattr(import_module("relatrix.client._client"), name)


__all__ = ["DEFAULT_URL", "Client", "Comparator", "Failure", "Graph", "JobFailed", "RelatrixError", "Unreachable"]
