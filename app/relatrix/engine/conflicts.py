"""What some merges hide: values that lose to another name's, and statements that were both true and false."""

from collections.abc import Iterable, Iterator

import numpy as np

from relatrix.engine import claims
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Notice
from relatrix.schemas.merges import Conflict, Contradiction
from relatrix.values import blocks
from relatrix_models.data.graph import Ids

_SHOWN = 1000
_LONGEST_VALUE = 80


def conflicts(before: Snapshot, after: Snapshot, names: Ids) -> tuple[list[Conflict], list[Notice]]:
    """``names`` are all that the merges were given. Attributes come before labels and types, which mostly differ."""
    old, new = (claims.of_entities(one.entities, np.unique(one.aliases.kept(names))) for one in (before, after))
    pairs = ((key, value, new[after.aliases.resolved(key)][0]) for key, (value, _) in sorted(old.items()))
    lost = [(name, ~field, value, kept) for (name, field, _), value, kept in pairs if value != kept]
    lost.sort(key=lambda one: one[1] < blocks.FIRST_ATTRIBUTE)
    attributes = {field: name for name, (field, _) in after.entities.defined.items()}
    found = [
        Conflict(
            entity=after.names[after.aliases.kept_of[name]],
            field="label" if field == blocks.LABEL else "type" if field == blocks.TYPE else "attribute",
            attribute=attributes.get(field),
            kept=kept,
            dropped=value,
            dropped_from=after.names[name],
        )
        for name, field, value, kept in lost[:_SHOWN]
    ]
    if not (count := sum(field in attributes for _, field, _, _ in lost)):
        return found, []
    first = found[0]
    kept_value, dropped_value = (f"{value!r:.{_LONGEST_VALUE}}" for value in (first.kept, first.dropped))
    detail = (
        f"As {first.attribute!r}, {first.entity!r} keeps {kept_value}, which hides the {dropped_value} of "
        f"{first.dropped_from!r}. ({count:,} in all.)"
    )
    return found, [Notice(code="attribute_conflict", detail=detail)]


def contradictions(before: Snapshot, after: Snapshot) -> tuple[list[Contradiction], list[Notice]]:
    turned = sorted({*_turned(before, after)})
    names, label = after.names, after.entities.label
    found = [
        Contradiction(
            subject=names[subject],
            relation=names[relation],
            object=names[target],
            subject_label=label(subject),
            object_label=label(target),
            holds=holds,
        )
        for subject, relation, target, holds in turned[:_SHOWN]
    ]
    if not found:
        return [], []
    first = found[0]
    detail = (
        f"({first.subject}, {first.relation}, {first.object}) was both true and false, and stands as the kept name "
        f"had it: {str(first.holds).lower()}. ({len(turned):,} in all.)"
    )
    return found, [Notice(code="contradiction", detail=detail)]


def _turned(before: Snapshot, after: Snapshot) -> Iterator[tuple[int, int, int, bool]]:
    """Only where a false statement is involved, so that a graph with none costs nothing."""
    suspects = np.unique(after.aliases.kept(before.false_facts[:, 0]))
    old = before.rows[np.isin(after.aliases.kept(before.rows[:, 0]), suspects)]
    new = claims.of_rows(after.rows[np.isin(after.rows[:, 0], suspects)])
    for key, claim in claims.of_rows(old[after.aliases.are_merged(old[:, :3]).any(axis=1)]).items():
        if (now := new[resolved := after.aliases.resolved(key)]) != claim:
            yield *resolved, bool(now[0])


def against_decisions(after: Snapshot, different: Iterable[tuple[int, int]]) -> list[Notice]:
    """``different`` holds pairs that were two entities before the merges, and were decided to be."""
    kept = after.aliases.kept_of.get
    if not (joined := [pair for pair in different if kept(pair[0], pair[0]) == kept(pair[1], pair[1])]):
        return []
    left, right = (after.names[name] for name in joined[0])
    detail = f"{left!r} and {right!r} were decided to be different, and are now one. ({len(joined):,} in all.)"
    return [Notice(code="decided_different", detail=detail)]
