"""Writes that say what they replace. Each is checked under the graph's lock, so of two at once only one passes."""

from collections.abc import Sequence

from sqlalchemy import Connection

from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import Expected, NewEntity
from relatrix.schemas.facts import State, Statement
from relatrix.services import loading
from relatrix.services.context import Service

_STATES: dict[bool | None, State] = {True: "true", False: "false", None: "absent"}
_WORDS: dict[State, str] = {"true": "stored as true", "false": "stored as false", "absent": "not stored"}


def require_facts(
    service: Service, graph: str, statements: Sequence[Statement], expected: State, connection: Connection
) -> None:
    snapshot = _locked(service, connection, graph)
    for place, statement in enumerate(statements):
        names = (statement.subject, statement.relation, statement.object)
        known = all(name in snapshot.ids for name in names)
        found = _STATES[snapshot.truth(*(snapshot.ids[name] for name in names)) if known else None]
        if found != expected:
            raise _unexpected(f"facts[{place}]: the statement is {_WORDS[found]}")


def require_entities(
    service: Service, graph: str, written: Sequence[NewEntity], expected: Expected, connection: Connection
) -> None:
    snapshot = _locked(service, connection, graph)
    if isinstance(expected, str):
        if taken := [entity.name for entity in written if _entity(snapshot, entity.name) is not None]:
            raise _unexpected(f"The entity {taken[0]!r} exists already")
        return
    for entity in expected:
        if (number := _entity(snapshot, entity.name)) is None:
            raise _unexpected(f"There is no entity {entity.name!r}")
        stored = snapshot.entities
        pairs = [(field, getattr(entity, field), getattr(stored, field)(number)) for field in ("label", "type")]
        pairs = [pair for pair in pairs if pair[0] in entity.model_fields_set]
        cells = stored.attributes(number) if entity.attributes else {}
        pairs += [(repr(name), value, cells.get(name)) for name, value in (entity.attributes or {}).items()]
        for what, wanted, found in pairs:
            if wanted != found:
                raise _unexpected(f"The {what} of {entity.name!r} is {'blank' if found is None else repr(found)[:200]}")


def require_decision(same: bool | None, expected: State) -> None:
    if _STATES[same] != expected:
        raise _unexpected(
            "A pair is " + ("undecided" if same is None else f"decided {'same' if same else 'different'}")
        )


def _locked(service: Service, connection: Connection, graph: str) -> Snapshot:
    """A graph that is gone is refused here, before the write could create it again."""
    return loading.snapshot_of(service, loading.locked(connection, graph))


def _entity(snapshot: Snapshot, name: str) -> int | None:
    number = snapshot.ids.get(name)
    return number if number is not None and snapshot.askable[0, number] else None


def _unexpected(cause: str) -> Refusal:
    return Refusal(409, "not_as_expected", f"{cause}, so nothing was written. Read it again before you change it.")
