"""A typed client for the HTTP API. Replies are the classes in ``relatrix.schemas``.

For example::

    with Client("http://127.0.0.1:8000") as client:
        family = client.graph("family")
        print(family.query(subject="Colin", relation="has_father").answers[0].name)
"""

from relatrix.client._client import DEFAULT_URL, Client
from relatrix.client._comparator import Comparator
from relatrix.client._errors import JobFailed, RelatrixError, Unreachable
from relatrix.client._graph import Graph
from relatrix.schemas.common import Failure

__all__ = ["DEFAULT_URL", "Client", "Comparator", "Failure", "Graph", "JobFailed", "RelatrixError", "Unreachable"]
