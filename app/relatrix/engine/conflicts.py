"""What some merges hide: values that lose to another name's, and statements that were both true and false.

Each function takes the graph before and after the merges, and gives the items and the warnings for the reply.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from relatrix.engine import claims
from relatrix.engine.aliases import Key, cell_field
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Notice
from relatrix.schemas.entities import Value
from relatrix.schemas.merges import Conflict, Contradiction
from relatrix.values import blocks
from relatrix_models.data import Ids

_MOST_LISTED = 1000  # keeps the reply small; its warning counts them all
_LONGEST_QUOTED = 80  # characters of a value in a warning, which should fit a line or two
_FIELD_KINDS: dict[int, Literal["label", "type"]] = {blocks.LABEL: "label", blocks.TYPE: "type"}


class _HiddenValue(NamedTuple):
    entity: int  # the name that had it
    field: int
    dropped: Value
    kept: Value


def find_conflicts(before: Snapshot, after: Snapshot, names: Ids) -> tuple[list[Conflict], list[Notice]]:
    """The values that are now hidden. ``names`` are all that the merges were given."""
    hidden = _find_hidden_values(before, after, names)
    attributes = [one for one in hidden if one.field not in _FIELD_KINDS]
    labels_and_types = [one for one in hidden if one.field in _FIELD_KINDS]  # listed last, since most labels differ
    attribute_names = {field: name for name, (field, _) in after.entities.defined.items()}
    listed = [
        Conflict(
            entity=after.names[after.aliases.kept_of[one.entity]],
            field=_FIELD_KINDS.get(one.field, "attribute"),
            attribute=attribute_names.get(one.field),
            kept=one.kept,
            dropped=one.dropped,
            dropped_from=after.names[one.entity],
        )
        for one in (attributes + labels_and_types)[:_MOST_LISTED]
    ]
    if not attributes:
        return listed, []
    first = listed[0]
    detail = (
        f"As {first.attribute!r}, {first.entity!r} now has {first.kept!r:.{_LONGEST_QUOTED}}, which hides the "
        f"{first.dropped!r:.{_LONGEST_QUOTED}} that {first.dropped_from!r} had. ({len(attributes):,} in all.)"
    )
    return listed, [Notice(code="attribute_conflict", detail=detail)]


def _find_hidden_values(before: Snapshot, after: Snapshot, names: Ids) -> list[_HiddenValue]:
    old = claims.from_entities(before.entities, before.aliases.kept(names))
    new = claims.from_entities(after.entities, after.aliases.kept(names))
    hidden = []
    for key in sorted(old):
        kept = new[after.aliases.resolve(key)]
        if old[key].value != kept.value:
            hidden.append(_HiddenValue(key[0], cell_field(key), old[key].value, kept.value))
    return hidden


def find_contradictions(before: Snapshot, after: Snapshot) -> tuple[list[Contradiction], list[Notice]]:
    """The statements that were true under one name and false under another."""
    overturned = _find_overturned(before, after)
    listed = [
        Contradiction(
            subject=after.names[subject],
            relation=after.names[relation],
            object=after.names[target],
            subject_label=after.entities.label(subject),
            object_label=after.entities.label(target),
            holds=overturned[subject, relation, target],
        )
        for subject, relation, target in sorted(overturned)[:_MOST_LISTED]
    ]
    if not listed:
        return [], []
    first = listed[0]
    detail = (
        f"({first.subject}, {first.relation}, {first.object}) was both true and false, and stands as the kept name "
        f"had it: {str(first.holds).lower()}. ({len(overturned):,} in all.)"
    )
    return listed, [Notice(code="contradiction", detail=detail)]


def _find_overturned(before: Snapshot, after: Snapshot) -> dict[Key, bool]:
    """Each statement that one of its names had the other way, and whether it holds now."""
    # Only the subject of a false statement can have one, so a graph with none costs nothing.
    subjects = np.unique(after.aliases.kept(before.false_facts[:, 0]))
    old_rows = before.rows[np.isin(after.aliases.kept(before.rows[:, 0]), subjects)]
    old_rows = old_rows[after.aliases.are_merged(old_rows[:, :3]).any(axis=1)]
    new = claims.from_rows(after.rows[np.isin(after.rows[:, 0], subjects)])
    overturned = {}
    for key, claim in claims.from_rows(old_rows).items():
        resolved = after.aliases.resolve(key)
        if new[resolved] != claim:
            overturned[resolved] = bool(new[resolved].value)
    return overturned


def check_decisions(after: Snapshot, different: Iterable[tuple[int, int]]) -> list[Notice]:
    """A warning if the merges joined any of these pairs, which were decided to be different."""
    kept = after.aliases.kept_of.get
    joined = [(left, right) for left, right in different if kept(left, left) == kept(right, right)]
    if not joined:
        return []
    left, right = joined[0]
    detail = (
        f"{after.names[left]!r} and {after.names[right]!r} were decided to be different, and are now one. "
        f"({len(joined):,} in all.)"
    )
    return [Notice(code="decided_different", detail=detail)]
