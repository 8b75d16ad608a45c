import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from tests.support.processes import free_port, wait_for


@pytest.fixture
def s3(tmp_path):
    """rclone's S3 server on loopback: the folder that holds its bucket, and the variables that lead a client to it."""
    if not shutil.which("rclone") or "s3" not in subprocess.getoutput("rclone serve --help").split():
        pytest.skip("no S3 server: install rclone 1.65 or later")
    bucket, port = tmp_path / "s3" / "bucket", free_port()
    bucket.mkdir(parents=True)
    command = ["rclone", "serve", "s3", bucket.parent, "--addr", f"127.0.0.1:{port}", "--auth-key", "tester,secret"]

    def listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(listening)
            credentials = {
                "AWS_ACCESS_KEY_ID": "tester",
                "AWS_SECRET_ACCESS_KEY": "secret",
                "AWS_DEFAULT_REGION": "local",
            }
            yield (
                bucket,
                credentials | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"},
            )
        finally:
            process.kill()
