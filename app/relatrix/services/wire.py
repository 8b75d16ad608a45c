"""Named arrays between a training's leader and one helper, by ``torch.distributed``. They meet in the database.

Each pair is a group of its own, so that the loss of one helper leaves the others connected. Nothing is unpickled.
"""

import socket
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.distributed import ProcessGroupGloo, Store  # type: ignore[attr-defined]

from relatrix.services import seating
from relatrix.services.context import Service
from relatrix.store import seats
from relatrix_models.data import scratch
from relatrix_models.fitting import Tensors, json_from_tensor, json_to_tensor

_POLL_SECONDS = 0.05
_PATIENCE = timedelta(days=7)  # who is alive is known from the database, and not from silence here


class _Meeting(Store):
    def __init__(self, service: Service, claim: str, rank: int) -> None:
        super().__init__()
        self._service, self._seat = service, (claim, rank)

    def set(self, key: str, value: Any) -> None:
        with self._service.database.writing() as connection:
            seats.leave_note(connection, *self._seat, key, value)

    def get(self, key: str) -> bytes:
        while seating.is_seated(self._service, *self._seat):
            with self._service.database.reading() as connection:
                if (value := seats.note(connection, *self._seat, key)) is not None:
                    return value
            time.sleep(_POLL_SECONDS)
        raise ConnectionError("The other worker has left.")

    def wait(self, keys: Iterable[str], timeout: timedelta | None = None) -> None:
        for key in keys:
            self.get(key)


class Wire:
    def __init__(self, service: Service, claim: str, rank: int, *, leading: bool) -> None:
        """Returns once both have come. ``rank`` is the helper's."""
        gloo: Any = ProcessGroupGloo
        address, options = service.settings.worker_address or "127.0.0.1", gloo._Options()
        options._devices = [gloo.create_device(hostname=socket.gethostname() if address == "auto" else address)]
        options._timeout, options._threads = _PATIENCE, 1
        self._meeting, self._other = _Meeting(service, claim, rank), int(leading)  # PyTorch keeps no reference
        self._group = gloo(self._meeting, 1 - self._other, 2, options)

    def send(self, tensors: Tensors) -> None:
        header = json_to_tensor([(name, array.dtype.str, array.shape) for name, array in tensors.items()])
        for array in (np.array([len(header)]), header, *tensors.values()):
            self._move(self._group.send, np.require(array, requirements=["C", "W"]))

    def receive(self) -> Tensors:
        def filled(dtype: str, shape: list[int]) -> NDArray[Any]:
            self._move(self._group.recv, array := scratch(tuple(shape), dtype))
            return array

        header = json_from_tensor(filled("u1", filled("i8", [1]).tolist()))
        return {name: filled(dtype, shape) for name, dtype, shape in header}

    def _move(self, how: Any, array: NDArray[Any]) -> None:
        if array.size:
            how([torch.from_numpy(array.reshape(-1).view(np.uint8))], self._other, 0).wait()
