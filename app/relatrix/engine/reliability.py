"""The warnings that go with predicted links."""

from collections.abc import Iterable

from relatrix.engine.numbering import ABSENT
from relatrix.engine.view import View
from relatrix.schemas.common import Notice


def warn_of_prediction(view: View, asked: Iterable[int] = ()) -> list[Notice]:
    """Any reasons not to rely on predicted links about the names with the ids ``asked``."""
    loaded = view.loaded
    if loaded is None:
        return []
    warnings = list(loaded.unreliability)
    context = loaded.model.ranker.context
    if not context.has_unknown:
        return warnings
    for name_id in dict.fromkeys(asked):
        position = loaded.numbering.entities.position(name_id)
        if position != ABSENT and context.is_unknown[position]:
            detail = (
                f"Model version {loaded.version} knows nothing of {view.snapshot.names[name_id]!r}, so it can only say "
                "what is common. Give it facts or attributes, then extend or train again."
            )
            warnings.append(Notice(code="nothing_known", detail=detail))
    return warnings
