"""A training's `validation` facts, from names to the model's numbers."""

from collections.abc import Sequence

import numpy as np

from relatrix.engine.numbering import ABSENT, Numbering
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.facts import NewFact
from relatrix_models.data import Triples, among


def number_facts(
    facts: Sequence[NewFact], today: Snapshot, snapshot: Snapshot, numbering: Numbering
) -> tuple[Triples, dict[str, int]]:
    """The facts whose names the model will have, and the counts for the job's result.

    ``snapshot`` is the one being learned. A checkpoint's has no aliases, so ``today`` resolves the names.
    """
    no_id = len(today.names)
    ids = [today.ids.get(name, no_id) for fact in facts for name in (fact.subject, fact.relation, fact.object)]
    in_store = np.array(ids, dtype=np.int64).reshape(-1, 3)
    in_model = numbering.to_model(in_store, snapshot)
    is_whole = (in_model != ABSENT).all(axis=1)
    is_stored = among(in_store[is_whole], np.concatenate([snapshot.facts, snapshot.false_facts]))
    return in_model[is_whole], {
        "facts": len(facts),
        "unknown": int(np.count_nonzero(~is_whole)),
        "already_stored": int(np.count_nonzero(is_stored)),
    }


def warn_if_unused(counts: dict[str, int]) -> list[dict[str, str]]:
    """A warning if most of the facts were passed over. ``counts`` are those of ``number_facts``, with ``used``."""
    if 2 * (counts["unknown"] + counts["already_stored"]) <= counts["facts"] and counts["used"]:
        return []
    detail = (
        f"Only {counts['used']:,} of the {counts['facts']:,} validation facts were used: {counts['unknown']:,} have a "
        f"name that the graph lacks, and {counts['already_stored']:,} are stored. Send true facts that are not stored."
    )
    return [{"code": "validation_unused", "detail": detail}]
