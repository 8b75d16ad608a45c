"""What an export of a whole graph holds before its facts, as the records that ``relatrix.ingest.dump`` reads."""

from collections.abc import Iterator

from relatrix.engine.snapshot import Snapshot
from relatrix.ingest.dump import HEADING


def records(snapshot: Snapshot) -> Iterator[object]:
    yield HEADING
    for relation, (subject_kind, object_kind) in sorted(snapshot.declared.items()):
        yield {"slots": {"name": snapshot.names[relation], "subject_kind": subject_kind, "object_kind": object_kind}}
    for name, (_, kind) in sorted(snapshot.entities.defined.items(), key=lambda item: item[1][0]):
        yield {"attribute": {"name": name, "kind": kind}}
    for number, description in snapshot.entities.described():
        yield {"entity": {"name": snapshot.names[number], **description._asdict()}}
