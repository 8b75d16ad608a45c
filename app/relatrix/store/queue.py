"""The DBOS queue. It carries job ids only; the ``jobs`` table holds everything else.

Queued jobs outlive upgrades because these names never change.
"""

from collections.abc import Sequence

from dbos import DBOS, DBOSClient, WorkflowSerializationFormat
from sqlalchemy import Connection

from relatrix.store.database import Database

APPLICATION = "relatrix"
APPLICATION_VERSION = "1"  # DBOS would use a hash of the source, and so strand pending jobs at each upgrade
QUEUE = "jobs"
WORKFLOW = "run_job"
_REMOVED_AT_ONCE = 500  # well within what either database takes as the parameters of one statement


def url(database: Database) -> str:
    return database.url.render_as_string(hide_password=False)


def migrate(database: Database) -> None:
    DBOS.migrate(url(database))


class Queue:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=database.engine,
            application_name=APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def enqueue(self, connection: Connection, job_id: str, lane: str, number: int) -> None:
        """Queue the job when the caller's transaction commits. Jobs of one lane run one at a time, by ``number``."""
        self._client.enqueue_in_transaction(
            connection,
            {
                "queue_name": QUEUE,
                "workflow_name": WORKFLOW,
                "workflow_id": job_id,
                "app_version": APPLICATION_VERSION,
                "queue_partition_key": lane,
                "priority": number,  # DBOS would go by its clock, which ticks in whole seconds on older SQLite
                "serialization_type": WorkflowSerializationFormat.PORTABLE,
            },
            job_id,
        )

    def remove(self, job_ids: Sequence[str]) -> None:
        """Delete all that the queue holds of these jobs, which includes their lane and so their graph's name."""
        for first in range(0, len(job_ids), _REMOVED_AT_ONCE):
            self._client.delete_workflows(list(job_ids[first : first + _REMOVED_AT_ONCE]))
