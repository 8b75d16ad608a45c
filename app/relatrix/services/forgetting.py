"""Removing deleted entities from a graph's other records: decisions, merges, searches, jobs and the change log."""

import json
from collections.abc import Collection

from sqlalchemy import Connection

from relatrix.engine.entities import NO_ENTITIES
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import UNFINISHED
from relatrix.services import redaction
from relatrix.services.context import Service
from relatrix.services.redaction import DeletedEntities
from relatrix.store import deleted_names, jobs, matches, merges, revisions, searches
from relatrix.store.database import Record


def forget_entities(connection: Connection, graph: Record, before: Snapshot, ids: Collection[int]) -> None:
    """Call in the transaction that deletes them, after it has raised the revision.

    ``graph`` is the row as it was locked, and ``ids`` holds every name of each entity.
    """
    unwanted = set(ids)
    decisions = matches.of(connection, graph.id)
    matches.replace(connection, graph.id, [one for one in decisions if {one.left, one.right} & unwanted], new=[])

    deleted = DeletedEntities({number: before.names[number] for number in unwanted}, before.unmerged.entities)
    redact_searches(connection, graph.id, deleted)
    for job in jobs.of_graph(connection, graph.name):
        _redact_job(connection, job, deleted)

    # A name that is also a relation stays one, with its merges.
    is_relation = before.askable[1]
    gone = {number for number in unwanted if not is_relation[before.aliases.names(number)[0]]}
    merge_ids = [merge.id for merge in before.aliases.links if merge.drop in gone]
    overrides = [key for key in before.aliases.overrides if not gone.isdisjoint(key)]
    merges.remove_many(connection, graph.id, merge_ids, overrides)
    deleted_names.add(connection, graph.id, gone, graph.revision + 1)

    # A small graph is quickly read again. A large one needs its log, which holds only ids.
    if before.size < revisions.COMPACTED_AT and not graph.snapshot:
        revisions.clear_log(connection, graph.id)


def redact_searches(connection: Connection, graph_id: int, deleted: DeletedEntities) -> None:
    for number, questions in searches.all_questions(connection, graph_id).items():
        redacted = redaction.redact_findings(questions, deleted)
        if redacted != questions:
            searches.replace_questions(connection, graph_id, number, redacted)


def _redact_job(connection: Connection, job: Record, deleted: DeletedEntities) -> None:
    result = job.result and redaction.redact_result(job.result, deleted)
    error = job.error and redaction.redact_problem(job.error, deleted)
    if result != job.result or error != job.error:
        jobs.rewrite(connection, job.id, result=result, error=error)

    # No other kind of request names entities, and a job's request is deleted when it ends.
    if job.kind not in ("evaluate", "train") or job.status not in UNFINISHED:
        return
    if (text := jobs.request(connection, job.id)) is None:
        return
    request = json.loads(text)
    redact = redaction.redact_training if job.kind == "train" else redaction.redact_evaluation
    redacted = redact(request, deleted)
    if redacted is None:
        refusal = Refusal(409, "entity_deleted", "This evaluation was about entities that have since been deleted.")
        jobs.finish(connection, job.id, "failed", error=refusal.problem.model_dump())
    elif redacted != request:
        jobs.rewrite_request(connection, job.id, json.dumps(redacted))


def find_deleted_since(
    service: Service, connection: Connection, graph_id: int, revision: int
) -> DeletedEntities | None:
    """For a job's process: the entities that were deleted after the revision that it read, if any."""
    names = deleted_names.of(connection, graph_id, after_revision=revision)
    if not names:
        return None
    read: Snapshot | None = service.cache.get(("facts", graph_id))  # the database no longer has their labels
    return DeletedEntities(names, read.unmerged.entities if read else NO_ENTITIES)
