"""Real Relatrix processes on loopback, and real databases for them."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
from sqlalchemy import make_url

# The server on which tests make their own databases.
POSTGRESQL = os.environ.get("RELATRIX_TEST_POSTGRESQL", "postgresql://postgres@127.0.0.1:5432/postgres")
COMMAND = (sys.executable, "-m", "relatrix")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120, pause=0.05):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def environment(**settings):
    """This process's, with no Relatrix settings but the given ones. Only the tests of text load an encoder."""
    settings = {"text_model": "none"} | settings
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RELATRIX_")}
    return inherited | {f"RELATRIX_{name.upper()}": str(value) for name, value in settings.items() if value is not None}


def has_postgresql():
    try:
        psycopg.connect(POSTGRESQL, connect_timeout=3).close()
    except psycopg.OperationalError:
        return False
    return True


@contextmanager
def postgresql_database():
    """The URL of a new, empty database."""
    name = f"relatrix_test_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRESQL, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")
        try:
            yield make_url(POSTGRESQL).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Process:
    """One ``relatrix`` command with everything that it starts. Keyword arguments are settings."""

    def __init__(self, data_dir, *arguments, command=COMMAND, variables=None, **settings):
        self.data_dir = Path(data_dir)
        self.data_dir.parent.mkdir(parents=True, exist_ok=True)
        self.log = self.data_dir.with_name(f"{self.data_dir.name}-{uuid.uuid4().hex[:6]}.log")
        self._command = [*command, *arguments]
        self._environment = environment(data_dir=data_dir, **{"job_nice": 0} | settings) | (variables or {})
        self.popen = None

    def launch(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self._command,
                env=self._environment,
                cwd=self.data_dir.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def start(self):
        self.launch().wait_until_ready()
        return self

    def wait_until_ready(self):
        wait_for(lambda: self.popen.poll() is not None or self._is_ready())
        assert self.popen.poll() is None, self.log.read_text()

    def _is_ready(self):
        return f"-{self.popen.pid}-" in self.log.read_text()  # a worker logs its id, which holds its pid, when ready

    def family(self):
        """The process and its descendants, oldest first."""
        root = psutil.Process(self.popen.pid)
        return [root, *root.children(recursive=True)]

    def job_processes(self):
        """Jobs are forked by a fork server, whose command line they keep."""
        forked = []
        for process in self.family():
            with suppress(psutil.Error):
                if all("forkserver" in " ".join(one.cmdline()) for one in (process, process.parent())):
                    forked.append(process)
        return forked

    def signal_all(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def kill(self):
        self.signal_all(signal.SIGKILL)
        self.popen.wait()

    def stop(self):
        """As an operator would. Gives the exit status."""
        self.popen.terminate()
        try:
            return self.popen.wait(60)
        finally:
            self.kill()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()


class Worker(Process):
    def __init__(self, data_dir, **settings):
        super().__init__(data_dir, "worker", **settings)


class Server(Process):
    """``relatrix serve``. ``http`` is a client for it, with the admin key if there is one."""

    def __init__(self, data_dir, *arguments, **settings):
        port = free_port()
        super().__init__(data_dir, "serve", "--port", str(port), *arguments, **settings)
        self.database_url = settings.get("database_url")
        self.url = f"http://127.0.0.1:{port}"
        headers = {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=600, trust_env=False)

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").status_code == 200
        return False

    def __exit__(self, *_):
        self.http.close()
        self.kill()
