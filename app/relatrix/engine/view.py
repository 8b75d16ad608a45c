"""What one request sees: the facts as they are now, and one model version, which may be older or missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from relatrix.engine import work
from relatrix.engine.loaded import Loaded
from relatrix.engine.lookup import Lookup
from relatrix.engine.numbering import ABSENT
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Notice
from relatrix.schemas.facts import Cited
from relatrix_models.data import Ids, direction_of, forward_link, relation_of, reverse_link

# Only a stored fact is certain.
SUREST_PREDICTION = float(np.nextafter(np.float32(1), np.float32(0)))
_NAMES_QUOTED = 5


class View:
    def __init__(self, snapshot: Snapshot, loaded: Loaded | None) -> None:
        self.snapshot = snapshot
        self.loaded = loaded
        self.work = work.current.get()
        self.lookup = Lookup(snapshot)
        self._model_links: dict[int, int] = {}  # a batch asks of the same few again and again

    def stamp(self, missing: Sequence[int] = ()) -> dict[str, Any]:
        """The fields that say which model answered. ``missing`` holds the names that it was asked about and lacks."""
        if self.loaded is None:
            detail = "This graph has no active model, so only stored facts were used. Train it."
            return {"model_version": None, "stale": False, "warnings": [Notice(code="not_in_model", detail=detail)]}
        warnings = []
        if missing:
            names = [repr(self.snapshot.names[number]) for number in dict.fromkeys(missing)]
            detail = (
                f"Model version {self.loaded.version} has not learned {', '.join(names[:5])} in this role, so only "
                "stored facts were used there. Once a name has true facts or attributes, extend or train again."
            )
            warnings.append(Notice(code="not_in_model", detail=detail))
        stale = self.snapshot.revision > self.loaded.revision
        return {"model_version": self.loaded.version, "stale": stale, "warnings": warnings}

    def left_out(self, newer: Ids) -> Notice:
        """The warning of a search that could not use these names."""
        shown = ", ".join(repr(self.snapshot.names[number]) for number in newer[:5].tolist())
        more = f" and {len(newer) - 5:,} more" if len(newer) > 5 else ""
        detail = (
            f"Model version {self.loaded and self.loaded.version} has not learned {shown}{more}, so the search left "
            "out their facts. Extend the model, or train again."
        )
        return Notice(code="not_in_model", detail=detail)

    def model_link(self, link: int) -> int:
        """The model's number for a link; ABSENT if it lacks the relation, or knows it with slots of other kinds."""
        if link not in self._model_links:
            self._model_links[link] = self._find_link(link)
        return self._model_links[link]

    def _find_link(self, link: int) -> int:
        if self.loaded is None:
            return ABSENT
        numbering = self.loaded.numbering
        relation = numbering.relations.position(relation_of(link))
        slots_now = self.snapshot.kinds.slots[relation_of(link)]
        if relation == ABSENT or numbering.slots[relation].tolist() != slots_now.tolist():
            return ABSENT
        return forward_link(relation) + direction_of(link)

    def model_anchor(self, anchor: int, link: int) -> int:
        if self.loaded is None:
            return ABSENT
        return self.loaded.numbering.space(self.starts_at_relation(link)).position(anchor)

    def starts_at_relation(self, link: int) -> bool:
        return self.snapshot.kinds.slots.item(link)

    def ends_at_relation(self, link: int) -> bool:
        return self.starts_at_relation(reverse_link(link))

    def triple(self, start: int, link: int, end: int) -> Cited:
        """The fact that a step along a link uses, the way round that it is stored."""
        names, label = self.snapshot.names, self.snapshot.entities.label
        subject, target = (end, start) if direction_of(link) else (start, end)
        return Cited(
            subject=names[subject],
            relation=names[relation_of(link)],
            object=names[target],
            subject_label=label(subject),
            object_label=label(target),
        )


def quote_some(names: Sequence[str]) -> str:
    """For a message: the first few names, and how many more there are."""
    shown = ", ".join(map(repr, names[:_NAMES_QUOTED]))
    return shown if len(names) <= _NAMES_QUOTED else f"{shown} and {len(names) - _NAMES_QUOTED:,} more"
