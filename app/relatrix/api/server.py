"""``relatrix serve``: the API in this process, and a worker in another."""

import asyncio
import gc
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import NoReturn

import uvicorn
from threadpoolctl import threadpool_limits

from relatrix import logs
from relatrix.api.app import create_app
from relatrix.api.keyless import is_loopback
from relatrix.api.local_user import can_find_owners
from relatrix.services import demo, housekeeping, keys, memory
from relatrix.services.context import Service
from relatrix.settings import Settings, StartupError

_log = logging.getLogger(__name__)

_DRAIN_SECONDS = 12
_COMMIT_SECONDS = 2  # the end of the drain, in which a commit that has begun can finish and no other begins
_WORKER_STOP_SECONDS = 10
_RESTART_SECONDS = 1
_OBJECTS_BETWEEN_COLLECTIONS = 700  # Python's default, which the command raises while it starts
_KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep an idle connection, so that they close it first


class _Server(uvicorn.Server):
    """Tells long questions, and requests that wait for a job, to end now. Writes get some time."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.stopping.set()
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS - _COMMIT_SECONDS, self._service.database.refuse_commits)
        await super().shutdown(sockets)
        self._service.database.refuse_commits()  # a second Ctrl-C cuts the drain short


def run(settings: Settings) -> NoReturn:
    logs.configure(settings.log_level)
    memory.share_one_heap()
    with Service.open(settings) as service:
        keyed = keys.required(service)
        if not keyed and not is_loopback(settings.host):
            raise StartupError(f"With no key, anyone could use a service on {settings.host}. {keys.HOW_TO_MAKE_A_KEY}")
        # Requests bring their own parallelism, and a second maths thread would wait for a core that a job is using.
        threadpool_limits(1)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with _listen(settings, keyed) as listener, nullcontext() if settings.no_worker else _worker(settings):
            if settings.demo:
                demo.load(service)
            config = uvicorn.Config(
                create_app(service),
                log_config=None,
                access_log=False,
                ws="none",
                proxy_headers=False,  # the client's address must be the socket's, to find who owns it
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
            )
            gc.freeze()  # or a large reply sets off a collection that walks every loaded library, for 0.1 s
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            threading.Thread(target=memory.Keeper(service.cache).keep, args=(service.stopping,), daemon=True).start()
            housekeeping.start(service)
            threading.Thread(target=_greet, args=(service, keyed), daemon=True).start()
            # Uvicorn raises the signal again after its orderly shutdown. Ours must then get its turn too.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                _Server(config, service).run([listener])
    os._exit(0)  # Python would wait for the threads of refused writes, which may be waiting for a lock


def _listen(settings: Settings, keyed: bool) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise StartupError(f"Cannot listen: {error.strerror}. Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not keyed and not can_find_owners(listener):
        listener.close()
        detail = "This system cannot tell which of its users opens a connection, so the service needs a key."
        raise StartupError(f"{detail} {keys.HOW_TO_MAKE_A_KEY}")
    return listener


@contextmanager
def _worker(settings: Settings) -> Iterator[None]:
    """Keep a worker running. It stops when its standard input closes, so it cannot outlive this process."""
    command = [sys.executable, "-P", "-m", "relatrix", "worker", "--attached", "--data-dir", str(settings.data_dir)]
    reader, writer = os.pipe()
    stopping = threading.Event()

    def keep_running() -> None:
        while not stopping.is_set():
            code = subprocess.run(command, stdin=reader, check=False).returncode
            if code == 0 or stopping.wait(_RESTART_SECONDS):
                return
            _log.warning("The worker ended with status %s, and is being started again.", code)

    keeper = threading.Thread(target=keep_running, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        os.close(writer)
        keeper.join(_WORKER_STOP_SECONDS)


def _greet(service: Service, keyed: bool) -> None:
    settings = service.settings
    url = (
        f"http://[{settings.host}]:{settings.port}"
        if ":" in settings.host
        else f"http://{settings.host}:{settings.port}"
    )
    print(f"Relatrix is at {url} (the console) and {url}/docs (the API).", flush=True)
    if not keyed:
        print(
            f"It has no key, so it serves only you, on this machine. To share it: {keys.HOW_TO_MAKE_A_KEY}", flush=True
        )
    if settings.demo:
        while not settings.no_worker and demo.is_training(service):
            time.sleep(0.2)
        header = ' -H "Authorization: Bearer $RELATRIX_API_KEY"' if keyed else ""
        print(f"Try:\n  curl{header} '{url}{demo.QUESTION}'", flush=True)
