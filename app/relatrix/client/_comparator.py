"""One comparator: a learned relation between two vectors."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from relatrix.client import _jobs
from relatrix.client._inputs import Frame, each, identifier
from relatrix.client._results import Results
from relatrix.client._transport import Transport
from relatrix.schemas.common import Batch
from relatrix.schemas.comparators import ComparatorSummary, Comparison, Fusion
from relatrix.schemas.jobs import Job, Preset

Vector = Sequence[float]


class Comparator:
    """Made by `Client.comparator`."""

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = identifier(name, "comparator")
        self._transport = transport
        self._path = f"/v1/comparators/{name}"

    def summary(self) -> ComparatorSummary:
        return self._transport.call(ComparatorSummary, "GET", self._path)

    def delete(self) -> None:
        self._transport.send("DELETE", self._path)

    def train(
        self,
        pairs: Iterable[tuple[Vector, Vector, bool] | Mapping[str, Any]] | Frame,
        *,
        fusion: Fusion = "mid",
        preset: Preset = "auto",
        seed: int = 0,
        **job: Unpack[_jobs.JobOptions],
    ) -> Job:
        """Learn from (left, right, label) pairs."""
        labelled = list(each(pairs, ("left", "right", "label")))
        body = {"pairs": labelled, "fusion": fusion, "preset": preset, "seed": seed}
        return _jobs.start(self._transport, f"{self._path}/train", body, **job)

    def compare(
        self, pairs: Iterable[tuple[Vector, Vector] | Mapping[str, Any]] | Frame, *, model_version: int | None = None
    ) -> Results[Comparison]:
        items = each(pairs, ("left", "right"))
        path = f"{self._path}/compare"
        return self._transport.batch(Batch[Comparison], path, "pairs", items, pairs, model_version=model_version)
