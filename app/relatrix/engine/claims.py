"""What several names of one thing say of it, one statement or cell at a time, and what a write does to that."""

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
from relatrix_models.data.graph import Ids

Claim = tuple[Value, type]  # with its type, because a value comes back as it was given, and 1 == 1.0 == True


class Change(NamedTuple):
    before: Claim | None
    after: Claim | None


@dataclass
class Effect:
    """Of a write under merged names."""

    own: dict[Key, Change] = field(default_factory=dict)  # under the names that were written
    seen: dict[Key, Change] = field(default_factory=dict)  # under the kept names
    overrides: list[Key] = field(default_factory=list)  # which must count over what other names say
    cleared: list[Key] = field(default_factory=list)  # other names' cells, which would show through


def of_rows(rows: Rows) -> dict[Key, Claim]:
    return {(subject, relation, target): (bool(holds), bool) for subject, relation, target, holds in rows.tolist()}


def of_values(ids: Ids, fields: Iterable[int], values: pa.RecordBatch) -> dict[Key, Claim | None]:
    """None where a cell is cleared."""
    cells = zip(ids.tolist(), fields, values["form"].to_pylist(), arrays.decode(values), strict=False)
    return {
        cell_key(name, field): None if form == arrays.NOTHING else (value, type(value))
        for name, field, form, value in cells
    }


def of_entities(entities: Entities, wanted: Ids) -> dict[Key, Claim]:
    found: dict[Key, Claim | None] = {}
    for number in np.intersect1d(wanted >> blocks.BITS, list(entities.blocks)).tolist():
        cells = blocks.from_bytes(entities.blocks[number].data)
        cells = cells.filter(np.isin(blocks.ids(number, cells), wanted) & (blocks.fields(cells) != blocks.EXISTS))
        found |= of_values(blocks.ids(number, cells), blocks.fields(cells).tolist(), cells)
    return {key: claim for key, claim in found.items() if claim}


def effect(aliases: Aliases, held: Mapping[Key, Claim], given: Mapping[Key, Claim | None], *, imported: bool) -> Effect:
    """``held`` has every stored variant of what is ``given``.

    The latest write stands, and within one write the kept name's word. But a file that only repeats what an alias
    already has says nothing new, or importing a source again would turn its merges' conflicts round.
    """
    groups: dict[Key, dict[Key, Claim | None]] = defaultdict(dict)
    for key, claim in given.items():
        if (resolved := aliases.resolved(key)) == key or not imported or claim != held.get(key):
            groups[resolved][key] = claim
    stored: dict[Key, dict[Key, Claim]] = defaultdict(dict)
    for key, claim in held.items():
        if (resolved := aliases.resolved(key)) in groups:
            stored[resolved][key] = claim
    found = Effect()
    for resolved, new in groups.items():
        old, filled = stored[resolved], {key: claim for key, claim in new.items() if claim}
        seen = Change(_shown(aliases, old, None), _shown(aliases, filled, {}))
        own = {key: Change(old.get(key), claim) for key, claim in new.items() if claim != old.get(key)}
        found.own |= own
        if seen.before != seen.after:
            found.seen[resolved] = seen
        if len(filled) < len(new):
            found.cleared += old.keys() - given.keys()
            old = {}
        if (own or seen.before != seen.after) and len({*(old | filled).values()}) > 1:
            found.overrides += filled
    return found


def _shown(aliases: Aliases, variants: Mapping[Key, Claim], written: Mapping[Key, int] | None) -> Claim | None:
    if len(claims := set(variants.values())) > 1:
        return variants[aliases.prevailing(variants, written)]
    return claims.pop() if claims else None
