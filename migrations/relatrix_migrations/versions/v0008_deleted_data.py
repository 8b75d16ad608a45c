"""The names of deleted entities; and blanking the jobs that deleted graphs left behind.

Until now a job outlived its graph, and a later graph of the same name showed it. A job says only its graph's name, and
a graph does not say when it was made. So a job stays if something shows it to be the present graph's.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_jobs = sa.table(
    "jobs",
    *map(sa.column, ("number", "kind", "graph", "status", "idempotency_key", "fingerprint", "worker", "claim")),
    *map(sa.column, ("started_at", "finished_at")),
    *(sa.column(name, sa.JSON(none_as_null=True)) for name in ("progress", "result", "error")),
)
_BLANK: dict[str, object] = {
    "status": "deleted",
    "kind": "",
    "fingerprint": "",
    "progress": {},
    **dict.fromkeys(("graph", "worker", "claim", "started_at", "result", "error")),
}
_QUOTING_FIELDS = ("preview", "samples", "bad_rows", "warnings")  # of an import's result

Row = sa.Row[*tuple[Any, ...]]


def upgrade() -> None:
    op.create_table(
        "deleted_names",
        sa.Column("graph_id", sa.BigInteger(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["graph_id"], ["graphs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("graph_id", "id"),
    )
    connection = op.get_bind()
    for name in connection.scalars(sa.text("SELECT DISTINCT graph FROM jobs WHERE graph IS NOT NULL")).all():
        graph = connection.execute(sa.text("SELECT * FROM graphs WHERE name = :name"), {"name": name}).first()
        if graph is None or _may_have_had_a_namesake(connection, graph):
            _blank_earlier_jobs(connection, name, graph)


def _may_have_had_a_namesake(connection: sa.Connection, graph: Row) -> bool:
    """Ids count from 1 and are never used twice, so a deleted graph leaves a gap."""
    return bool(connection.scalar(sa.text("SELECT count(*) FROM graphs WHERE id <= :id"), {"id": graph.id}) < graph.id)


def _blank_earlier_jobs(connection: sa.Connection, name: str, graph: Row | None) -> None:
    discovery = _jobs.c.result["kind"].as_string().label("discovery")
    heads = sa.select(*_jobs.c["number", "kind", "status", "idempotency_key", "finished_at"], discovery)
    jobs = connection.execute(heads.where(_jobs.c.graph == name).order_by(_jobs.c.number)).all()

    # Deleting a graph ended its jobs and freed their keys. What follows a job of the present graph is its job too.
    own = [job for job in jobs if job.finished_at is None or job.idempotency_key is not None]
    if graph is not None:
        own += _find_jobs_with_traces(connection, graph, jobs)
    first_own = min((job.number for job in own), default=None)

    for job in jobs:
        if job.number == first_own:
            break
        this_job = _jobs.c.number == job.number
        values = _BLANK
        if graph is not None and (job.kind, job.status) == ("import", "succeeded"):
            result = connection.execute(sa.select(_jobs.c.result).where(this_job)).scalar_one()
            if _may_have_made(connection, graph, result):
                values = {"result": result | {field: [] for field in _QUOTING_FIELDS}}
        connection.execute(sa.update(_jobs).where(this_job).values(values))


def _find_jobs_with_traces(connection: sa.Connection, graph: Row, jobs: Sequence[Row]) -> list[Row]:
    """The jobs that the graph's own rows account for."""

    def read(sql: str) -> Any:
        return connection.scalar(sa.text(f"{sql} WHERE graph_id = :id"), {"id": graph.id})

    # A graph counts its model versions and its searches, so its own are the last so many.
    succeeded = [job for job in reversed(jobs) if job.status == "succeeded"]
    own = [job for job in succeeded if job.kind in ("train", "extend")][: graph.last_version]
    own += [job for job in succeeded if job.discovery == "duplicates"][: read("SELECT max(number) FROM searches") or 0]

    # A job that ended when the graph already existed cannot be of an earlier one.
    times = [time for time in (graph.written_at, read("SELECT min(created_at) FROM merges")) if time is not None]
    if times:
        own += [job for job in jobs if job.finished_at is not None and job.finished_at >= min(times)]
    return own


def _may_have_made(connection: sa.Connection, graph: Row, result: dict[str, Any]) -> bool:
    """Whether an import fits the graph. Nothing proves that it is the graph's, so it keeps only what quotes no data."""
    if result["dry_run"] or result["revision"] >= graph.revision or result.get("entities", 0) > graph.name_count:
        return False
    has_name = sa.text("SELECT 1 FROM names WHERE graph_id = :id AND name = :name")
    previewed = [fact[end] for fact in result.get("preview", []) for end in ("subject", "object")]
    return all(connection.scalar(has_name, {"id": graph.id, "name": name}) for name in previewed)
