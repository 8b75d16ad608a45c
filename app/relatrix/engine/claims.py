"""What each name of a merged thing says of it, one statement or cell at a time, and what a write does to that.

A *claim* is the value under one key: a cell's value, or whether a statement holds. In a write, None clears the key.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from relatrix.engine.aliases import Aliases, Key, cell_key
from relatrix.engine.entities import Entities
from relatrix.engine.snapshot import Rows
from relatrix.schemas.entities import Value
from relatrix.values import arrays, blocks
from relatrix_models.data import Ids


class Claim(NamedTuple):
    value: Value
    value_type: type  # a value comes back as it was given, but in Python 1 == 1.0 == True


class ClaimChange(NamedTuple):
    before: Claim | None
    after: Claim | None


@dataclass
class WriteEffect:
    """What a write under merged names changes, and what else must be stored for readers to see it."""

    own: dict[Key, ClaimChange] = field(default_factory=dict)  # under the names that were written
    seen: dict[Key, ClaimChange] = field(default_factory=dict)  # under the kept names
    overrides: list[Key] = field(default_factory=list)  # to be recorded, so that they count over their variants
    cleared: list[Key] = field(default_factory=list)  # to be erased, or they would show through a cleared cell


def from_rows(rows: Rows) -> dict[Key, Claim]:
    return {(subject, relation, target): Claim(bool(holds), bool) for subject, relation, target, holds in rows.tolist()}


def from_values(ids: Ids, fields: Iterable[int], values: pa.RecordBatch) -> dict[Key, Claim | None]:
    """The claim of each cell, given its entity, field and encoded value. It is None where the cell is cleared."""
    cells = zip(ids.tolist(), fields, values["form"].to_pylist(), arrays.decode(values), strict=False)
    return {
        cell_key(name, field): None if form == arrays.NOTHING else Claim(value, type(value))
        for name, field, form, value in cells
    }


def from_entities(entities: Entities, wanted: Ids) -> dict[Key, Claim]:
    """The labels, types and attribute values of the wanted entities."""
    numbers = np.unique(wanted >> blocks.BITS).tolist()
    is_wanted = np.zeros((max(numbers, default=0) + 1) * blocks.SIZE, dtype=bool)
    is_wanted[wanted] = True
    found: dict[Key, Claim | None] = {}
    for number in numbers:
        if number in entities.blocks:
            cells = blocks.from_bytes(entities.blocks[number].data)
            cells = cells.filter(is_wanted[blocks.ids(number, cells)] & (blocks.fields(cells) != blocks.EXISTS))
            found |= from_values(blocks.ids(number, cells), blocks.fields(cells).tolist(), cells)
    return _without_cleared(found)


def resolve_write(
    aliases: Aliases, stored: Mapping[Key, Claim], given: Mapping[Key, Claim | None], *, imported: bool
) -> WriteEffect:
    """The effect of writing ``given``, where ``stored`` has every stored variant of its keys.

    The latest write stands. Within one write the kept name's claim stands, even if it clears the cell. But an import
    that only repeats what an alias already has, or a value that a merge outvoted, says nothing new. Else importing a
    source again would undo what its merges decided.
    """
    written: dict[Key, dict[Key, Claim | None]] = defaultdict(dict)  # variants by their resolved key
    for key, claim in given.items():
        resolved = aliases.resolve(key)
        is_repeat = imported and (key != resolved or resolved in aliases.taken) and claim == stored.get(key)
        if not is_repeat:
            written[resolved][key] = claim

    held: dict[Key, dict[Key, Claim]] = defaultdict(dict)
    for key, claim in stored.items():
        resolved = aliases.resolve(key)
        if resolved in written:
            held[resolved][key] = claim

    effect = WriteEffect()
    for resolved, new in written.items():
        old = held[resolved]
        own = {key: ClaimChange(old.get(key), claim) for key, claim in new.items() if claim != old.get(key)}
        effect.own |= own

        before = old[aliases.choose(old, aliases.overrides)] if old else None
        after = new[aliases.choose(new, overrides={})]
        if before != after:
            effect.seen[resolved] = ClaimChange(before, after)

        # Clearing a cell under one name clears it under all, apart from what a winning value is written with.
        filled = _without_cleared(new)
        remaining = old | filled
        if len(filled) < len(new):
            effect.cleared += [key for key in old if key not in given]
            remaining = filled
        if after is None:
            effect.cleared += filled
            continue

        names_disagree = len(set(remaining.values())) > 1
        if names_disagree and (own or before != after):
            effect.overrides += filled
    return effect


def _without_cleared(claims: Mapping[Key, Claim | None]) -> dict[Key, Claim]:
    return {key: claim for key, claim in claims.items() if claim is not None}
