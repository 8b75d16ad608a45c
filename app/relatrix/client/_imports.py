"""Sending a file to be imported, at once or by a job."""

import io
import os
from contextlib import suppress
from typing import Any, BinaryIO

import httpx

from relatrix.client import _files, _jobs
from relatrix.client._errors import JobFailed, RelatrixError, invalid, refused
from relatrix.client._files import File, OnBytes
from relatrix.client._inputs import ImportOptions, is_frame
from relatrix.client._transport import CONNECT_SECONDS, Transport
from relatrix.schemas.common import Notice, Reply
from relatrix.schemas.files import Imported
from relatrix.schemas.jobs import Job

LARGE_BYTES = 32 * 2**20


class _Readiness(Reply):
    workers: int


def send(
    transport: Transport,
    graph: str,
    source: Any,
    on_progress: OnBytes | None,
    on_job: _jobs.OnJob | None,
    options: ImportOptions,
) -> Imported:
    if not is_frame(source):
        if not _files.is_file(source):
            raise invalid(f"Expected a path, an open file or a DataFrame, but got a {type(source).__name__}.")
        return _send(transport, graph, source, on_progress, on_job, dict(options))
    from relatrix.client import _frames  # Arrow is slow to load

    file, params = _frames.as_file(source, {"filename": f"{graph}.parquet", **options})
    reply = _send(transport, graph, file, on_progress, on_job, params)
    if reply.table and reply.table.key is None and reply.entities < len(source):
        detail = f"Only {reply.entities:,} of the {len(source):,} rows were read, so their numbers are not their places"
        remedy = "Name the frame's index to make it the key."
        reply.warnings.append(Notice(code="rows_numbered", detail=f"{detail} in the frame. {remedy}"))
    return reply


def _send(
    transport: Transport,
    graph: str,
    source: File,
    on_progress: OnBytes | None,
    on_job: _jobs.OnJob | None,
    params: dict[str, Any],
) -> Imported:
    with _files.reading(source) as file:
        background = params["background"] if "background" in params else _needs_a_job(transport, file)
        params |= {
            "filename": params.get("filename") or _files.name_of(source),
            "background": background or None,
        }
        reply = transport.call(
            Job if background else Imported,
            "POST",
            f"/v1/graphs/{graph}/imports",
            params=params,
            headers={"Content-Type": "application/octet-stream"},
            content=_files.pieces(file, on_progress),
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),  # the reply comes once every row is stored
        )
    if isinstance(reply, Imported):
        return reply
    assert isinstance(reply, Job)
    try:
        return Imported.model_validate(_jobs.finish(transport, reply, None, on_job).result)
    except JobFailed as failure:  # a bad file is refused alike at every size
        raise (refused(failure.job.error) if failure.job.error else failure) from None


def _needs_a_job(transport: Transport, file: BinaryIO) -> bool:
    """A long request can be cut off by a proxy. But with no worker, a job would wait for ever."""
    with suppress(OSError, AttributeError, RelatrixError):
        size = file.getbuffer().nbytes if isinstance(file, io.BytesIO) else os.fstat(file.fileno()).st_size
        if size >= LARGE_BYTES:
            return transport.call(_Readiness, "GET", "/readyz").workers > 0
    return False
