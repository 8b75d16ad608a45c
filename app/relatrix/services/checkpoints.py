"""Saving work under way to the model store, often enough to lose little and seldom enough to cost little."""

import logging
import threading
import time
from collections.abc import Callable

from relatrix import __version__
from relatrix.engine import model_file
from relatrix.services.context import Service
from relatrix.store import files

_log = logging.getLogger(__name__)

_WORK_PER_CHECKPOINT = 20  # so saving never takes more than a twentieth of the time


class Interrupted(BaseException):
    """The job goes on elsewhere or not at all. Nothing failed, so no ``except Exception`` should catch this."""


class Checkpoints:
    def __init__(self, service: Service, name: str, pausing: threading.Event) -> None:
        """Once ``pausing`` is set, the next offer is saved and stops the work."""
        self._files, self._file, self._pausing = service.files, f"{files.CHECKPOINTS}/{name}.safetensors", pausing
        self._seconds = service.settings.checkpoint_seconds
        self._due = time.monotonic() + self._seconds

    def offer(self, contents: Callable[[], model_file.Contents]) -> None:
        start, pausing = time.monotonic(), self._pausing.is_set()
        if start < self._due and not pausing:
            return
        try:
            tensors, notes = contents()
            self._files.put(self._file, model_file.encode(tensors, notes | {"release": __version__}))
        except Exception:
            _log.warning("Could not save a checkpoint; the job goes on without it.", exc_info=True)
        if pausing:
            raise Interrupted
        end = time.monotonic()
        self._due = end + max(self._seconds, _WORK_PER_CHECKPOINT * (end - start))

    def latest(self) -> model_file.Contents | None:
        """Mapped, so that resumed work needs no more memory than it did at first."""
        if (file := self._files.open(self._file)) is None:
            return None
        try:
            tensors, notes = model_file.opened(file)
        except Exception:
            _log.warning("The checkpoint is unreadable, so the work starts again.", exc_info=True)
            return None
        # A checkpoint is a trainer's inner state, which no other release knows.
        return (tensors, notes) if notes.get("release") == __version__ else None
