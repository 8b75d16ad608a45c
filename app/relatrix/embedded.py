"""A service for one program alone, which that program starts and stops."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from relatrix.client import Client, Unreachable

_START_SECONDS, _STOP_SECONDS = 120, 30
_LOG_LINES = 5


def local(folder: str | os.PathLike[str] | None = None) -> Client:
    """A client of a service that keeps its data in this folder, or with none keeps nothing.

    The service stops when the client is closed, as by `with`, or when this process ends. It listens on loopback, wants
    a key that only the client has, and ignores the caller's RELATRIX_* settings, but for RELATRIX_TEXT_MODEL.
    """
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="relatrix-")))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        key, log = secrets.token_urlsafe(32), scratch / "log"
        settings = {
            "DATA_DIR": scratch / "data" if folder is None else Path(folder).expanduser().resolve(),
            "PORT": port,
            "API_KEY": key,
            "JOB_NICE": 0,
            "LOG_LEVEL": "warning",
            "TEXT_MODEL": os.environ.get("RELATRIX_TEXT_MODEL", ""),  # empty is the default
        }
        environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("RELATRIX_")}
        environment |= {f"RELATRIX_{name}": str(value) for name, value in settings.items()}
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as embedded; embedded._serve()"],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,  # so that Ctrl-C reaches the program alone
            )
        stack.callback(_stop, process, in_order=folder is not None)
        client = stack.enter_context(Client(f"http://127.0.0.1:{port}", key))
        _await_start(process, client, log)
        return _Owner(f"http://127.0.0.1:{port}", key, stack.pop_all())


class _Owner(Client):
    def __init__(self, url: str, key: str, service: ExitStack) -> None:
        super().__init__(url, key)
        # A graph may be used after its client was let go, and what they share is the transport.
        vars(self._transport)["service"] = self._service = service

    def close(self) -> None:
        with self._service:
            super().close()


def _await_start(process: "subprocess.Popen[bytes]", client: Client, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if client.ready():
            return
        time.sleep(0.1)
    last = " ".join(log.read_text(errors="replace").splitlines()[-_LOG_LINES:])
    raise Unreachable("unreachable", f"The local service did not start. {last}")


def _stop(process: "subprocess.Popen[bytes]", *, in_order: bool) -> None:
    """In order, a running job saves a checkpoint, and goes on when the folder is next opened."""
    if in_order:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with process:
        pass


def _serve() -> None:
    """The API and a worker in one process, because loading their code is most of a small sheet's time.

    It ends when standard input closes, so it cannot outlive a program that was killed.
    """
    from relatrix.worker import forks

    forks.start()  # early, so that PyTorch loads there while the rest loads here

    import uvicorn

    from relatrix.api.app import create_app
    from relatrix.services.context import Service
    from relatrix.settings import Settings, StartupError
    from relatrix.worker.main import run

    try:
        with Service.open(settings := Settings()) as service:
            config = uvicorn.Config(create_app(service), settings.host, settings.port, log_config=None, ws="none")
            threading.Thread(target=uvicorn.Server(config).run, daemon=True).start()
            run(settings, attached=True)
    except StartupError as error:
        sys.exit(str(error))
