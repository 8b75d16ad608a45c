"""One attempt at a job, as the process that does the work sees it: progress, checkpoints and publishing."""

import json
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection

from relatrix.engine import model_file
from relatrix.engine.entities import NO_ENTITIES
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.versions import File
from relatrix.schemas.jobs import CurvePoint, JobProgress
from relatrix.services import forgetting, loading, redaction
from relatrix.services.checkpoints import Checkpoints, Interrupted
from relatrix.services.context import Service
from relatrix.store import files, graphs, jobs, names
from relatrix.store.database import Record
from relatrix.store.graphs import Head
from relatrix_models.fitting import Control, Progress, Tensors

_log = logging.getLogger(__name__)

_REPORT_SECONDS = 0.25
_CURVE_POINTS = 200
_FACTS_TENSOR = "snapshot.rows"
_BLOCK_TENSOR = "snapshot.block.{}"


class Attempt:
    def __init__(self, service: Service, job: Record) -> None:
        self.service = service
        self.job = job
        self.pausing = threading.Event()  # once set, the work stops at its next checkpoint
        self._started = time.monotonic()
        self._progress = JobProgress(stage="loading")
        self._checkpoints = Checkpoints(service, job.id, self.pausing)
        self.resumed = False
        self.saved_bytes: list[int] = []
        head = graphs.head(service.database, job.graph) if job.graph else None
        self._revision_read = head.revision if head else 0  # the work sees the graph at this revision or a later one

    def control(self) -> Control:
        return Control(report=self._report)

    def resumable(self, at: Head) -> tuple[Snapshot, Control]:
        """The facts and entities to learn from. A checkpoint holds its own, so later writes do not spoil it."""
        snapshot, state = self._restore(at) or (loading.snapshot(self.service, at), None)
        self._revision_read = snapshot.revision
        return snapshot, Control(
            self._report, lambda now: self._checkpoints.offer(partial(self._contents, snapshot, now)), state
        )

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Progress is written from a thread, so that a busy or absent database never slows the work."""
        done = threading.Event()

        def write() -> None:
            written = None
            while not done.is_set():
                if (progress := self._progress) is not written:
                    with suppress(Exception), self.service.database.writing() as connection:
                        jobs.report(connection, self.job.claim, progress.model_dump())
                        written = progress
                done.wait(_REPORT_SECONDS)

        threading.Thread(target=write, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def save(self, data: files.Data) -> File:
        """Write a model's file, under a name that no other attempt uses. It counts once a row points to it."""
        self._report(Progress(1, "publishing"))
        file = f"{files.MODELS}/{self.job.id}.{self.job.claim}.{len(self.saved_bytes)}.safetensors"
        self.saved_bytes.append(len(data))
        return File(file, self.service.files.write(file, data))

    def succeed(
        self, result: dict[str, Any], publish: Callable[[Connection, Any], dict[str, Any]] | None = None
    ) -> None:
        """End the job, and publish in the same transaction, but only if the job is still ours.

        ``publish`` gets the connection and the graph's locked row, and returns more of the result.
        """
        with self.service.database.writing() as connection:
            graph = self.job.graph and loading.locked(connection, self.job.graph)  # always before a job's lock
            self._require_held(connection)
            published = publish(connection, graph) if publish else {}
            result = published | result
            if graph:
                result = self._without_deleted(connection, graph.id, result)
            self._end(connection, result)

    def _without_deleted(self, connection: Connection, graph_id: int, result: dict[str, Any]) -> dict[str, Any]:
        """Take the entities that were deleted during the work out of its result, and out of a search that it kept."""
        deleted = forgetting.find_deleted_since(self.service, connection, graph_id, self._revision_read)
        if deleted is None:
            return result
        forgetting.redact_searches(connection, graph_id, deleted)
        return redaction.redact_result(as_json(result), deleted)

    def finish(self, connection: Connection, result: dict[str, Any]) -> None:
        """As ``succeed``, for work that has its own transaction, and in it any lock on the graph."""
        self._require_held(connection)
        self._end(connection, result)

    def _require_held(self, connection: Connection) -> None:
        if not jobs.is_held(connection, self.job.claim, lock=True):
            raise Interrupted

    def _end(self, connection: Connection, result: dict[str, Any]) -> None:
        timing = {"seconds": time.monotonic() - self._started, "resumed": self.resumed}
        progress = self._progress.model_dump() | {"fraction": 1, "stage": "done"}
        jobs.finish_held(connection, self.job.claim, "succeeded", result=as_json(result | timing), progress=progress)

    def _report(self, progress: Progress) -> None:
        before = self._progress
        measured = {
            name: value
            for name in ("epoch", "loss", "validation_mrr")
            if (value := getattr(progress, name)) is not None and math.isfinite(value)
        }
        curve = before.curve
        if progress.epoch is not None and len(measured) > 1:
            curve = _with_point(curve, CurvePoint(**measured))
        latest = {"fraction": min(max(progress.fraction, before.fraction), 1), "stage": progress.stage, "curve": curve}
        self._progress = JobProgress.model_validate(dict(before) | measured | latest)

    def _contents(self, snapshot: Snapshot, state: Callable[[], Tensors]) -> model_file.Contents:
        notes = {
            "revision": snapshot.revision,
            "declared": list(snapshot.declared.items()),
            "attributes": snapshot.entities.defined,
            "blocks": list(snapshot.entities.blocks),
            "progress": self._progress.model_dump(),
        }
        blocks = {
            _BLOCK_TENSOR.format(number): np.frombuffer(block.data, dtype=np.uint8)
            for number, block in snapshot.entities.blocks.items()
        }
        return state() | {_FACTS_TENSOR: snapshot.rows} | blocks, notes

    def _restore(self, at: Head) -> tuple[Snapshot, Tensors] | None:
        if (saved := self._checkpoints.latest()) is None:
            return None
        tensors, notes = saved
        try:
            blocks = [(number, tensors.pop(_BLOCK_TENSOR.format(number)).tobytes()) for number in notes["blocks"]]
            entities = NO_ENTITIES.after(blocks, {name: tuple(how) for name, how in notes["attributes"].items()})
        except Exception:
            _log.warning("The checkpoint is unreadable, so the job starts again.", exc_info=True)
            return None
        with self.service.database.reading() as connection:
            all_names = names.since(connection, at.id, 0)
        self._progress, self.resumed = JobProgress(**notes["progress"]), True
        rows = tensors.pop(_FACTS_TENSOR)
        return Snapshot(notes["revision"], all_names, rows, dict(notes["declared"]), entities), tensors


def _with_point(curve: list[CurvePoint], point: CurvePoint) -> list[CurvePoint]:
    """Epochs that start again, as they do after a trial run, replace those before."""
    if curve and curve[-1].epoch == point.epoch:
        point = curve[-1].model_copy(update=point.model_dump(exclude_none=True))
    earlier = [one for one in curve if one.epoch < point.epoch]
    return [*(earlier[::2] if len(earlier) >= _CURVE_POINTS else earlier), point]


def as_json(report: dict[str, Any]) -> dict[str, Any]:
    """With NumPy's numbers as Python's, and null for any that JSON cannot hold."""
    plain: dict[str, Any] = json.loads(json.dumps(report, default=lambda value: value.tolist()), parse_constant=_null)
    return plain


def _null(_: str) -> None:
    return None
