"""A MariaDB server of a test's own, on loopback."""

import getpass
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pymysql

from tests.support.processes import free_port, wait_for

SERVER = shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def mariadb_database(folder):
    """The URL of a new, empty database."""
    folder.mkdir()
    port, log = free_port(), folder / "log"
    # With no table of users there is nothing to install first.
    command = [SERVER, "--no-defaults", "--skip-grant-tables", f"--datadir={folder}", f"--user={getpass.getuser()}"]
    command += ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--innodb-log-file-size=4M"]

    def connected():
        assert server.poll() is None, log.read_text()
        with suppress(pymysql.OperationalError):
            return pymysql.connect(host="127.0.0.1", port=port, user="root")

    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            with wait_for(connected) as connection:
                connection.cursor().execute("CREATE DATABASE shop CHARACTER SET utf8mb4")
            yield f"mariadb://root@127.0.0.1:{port}/shop"
        finally:
            server.kill()
