"""Damage that the disk does to a large model, which leaves the file's time of change as it was."""

import os

import pytest

from relatrix.schemas.common import Refusal
from relatrix.store import checksums
from relatrix.store.files import Files
from tests.support.calls import QUICK, ok, problem, run_job, trained
from tests.support.processes import COMMAND, Server, wait_for

# The service, with every file counted as large.
ALL_LARGE = """
import runpy
from relatrix.store import checksums

checksums._ALWAYS_READ = 0
runpy.run_module("relatrix", run_name="__main__")
"""
QUESTION = "/v1/graphs/g/query?subject=n0&relation=next"


def flip_a_bit(path):
    status = path.stat()
    with path.open("r+b") as file:
        file.seek(status.st_size // 2)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 1]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_sealed_file_is_handed_out_at_once_and_refused_once_it_has_been_read(tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "_ALWAYS_READ", 0)
    api, replica, job = (Files(str(tmp_path)) for _ in range(3))
    api.checksums.in_background = replica.checksums.in_background = True
    file = "models/job.safetensors", api.write("models/job.safetensors", b"weights"), "the model"
    flip_a_bit(tmp_path / file[0])

    api.open_checked(*file).close()
    assert api.checksums.verify() == {"job.safetensors"}
    for files in (api, replica):
        with pytest.raises(Refusal, match="is damaged"):
            files.open_checked(*file)

    job.write(file[0], b"weights")
    flip_a_bit(tmp_path / file[0])
    with pytest.raises(Refusal, match="is damaged"):  # a job would pass the damage on, so it trusts no seal
        job.open_checked(*file)


def test_a_model_that_is_damaged_in_use_is_refused_until_it_is_repaired_or_replaced(tmp_path, database_url):
    with Server(tmp_path / "data", command=(COMMAND[0], "-c", ALL_LARGE), database_url=database_url) as server:
        http = server.http
        trained(http, "g")
        (file,) = server.data_dir.glob("store/models/*")
        before = ok(http.get(QUESTION))

        flip_a_bit(file)
        wait_for(lambda: http.get(QUESTION).status_code != 200)
        assert file.name in problem(http.get(QUESTION), 503, "model_damaged")["detail"]
        flip_a_bit(file)
        assert ok(http.get(QUESTION)) == before

        flip_a_bit(file)
        run_job(http, "/v1/graphs/g/train", QUICK)
        assert ok(http.get(QUESTION))["model_version"] == 2
