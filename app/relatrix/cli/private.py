"""A service for one command alone, in a temporary folder that goes when the command ends."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from relatrix.client import Client, Unreachable

_START_SECONDS, _STOP_SECONDS = 120, 30
_LOG_LINES = 5


@contextmanager
def private_service() -> Iterator[Client]:
    """It listens on loopback, wants a key that only this process has, and ignores the caller's RELATRIX_* settings."""
    with tempfile.TemporaryDirectory(prefix="relatrix-") as folder:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        key, url, log = secrets.token_urlsafe(32), f"http://127.0.0.1:{port}", Path(folder, "log")
        settings = {
            "DATA_DIR": Path(folder, "data"),
            "PORT": port,
            "API_KEY": key,
            "JOB_NICE": 0,
            "LOG_LEVEL": "warning",
        }
        environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("RELATRIX_")}
        environment |= {f"RELATRIX_{name}": str(value) for name, value in settings.items()}
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as private; private._serve()"],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,  # so that Ctrl-C reaches the command alone, which then stops it
            )
        try:
            _await_start(process, url, log)
            with Client(url, key) as client:
                yield client
        finally:
            _stop(process)


def _await_start(process: "subprocess.Popen[bytes]", url: str, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/livez").is_success:
                    return
            time.sleep(0.1)
    last = " ".join(log.read_text(errors="replace").splitlines()[-_LOG_LINES:])
    raise Unreachable("unreachable", f"The command's own service did not start. {last}")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)  # nothing of it is kept, so nothing need end in order
    process.communicate(timeout=_STOP_SECONDS)


def _serve() -> None:
    """The API and a worker in one process, because loading their code is most of a small sheet's time.

    It ends when standard input closes, so it cannot outlive a command that was killed.
    """
    from relatrix.worker import forks

    forks.start()  # early, so that PyTorch loads there while the rest loads here

    import uvicorn

    from relatrix.api.app import create_app
    from relatrix.services.context import Service
    from relatrix.settings import Settings
    from relatrix.worker.main import run

    with Service.open(settings := Settings()) as service:
        config = uvicorn.Config(create_app(service), settings.host, settings.port, log_config=None, ws="none")
        threading.Thread(target=uvicorn.Server(config).run, daemon=True).start()
        run(settings, attached=True)
