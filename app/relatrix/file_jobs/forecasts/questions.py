"""From a request for a forecast to the learner's question."""

from relatrix.schemas.forecasts import ForecastQuestion
from relatrix_models.data import Database
from relatrix_models.forecasting import BadQuestion, Condition, Question, from_iso, listed, time_source


def to_question(request: ForecastQuestion, database: Database) -> Question:
    """The database's times must be set. Raises BadQuestion if the events are not named, and not plain either."""
    return Question(
        entities=request.entities,
        events=request.events or _only_events(database),
        days=request.days,
        measure=request.measure,
        of=request.of,
        where=tuple(Condition(one.attribute, one.op, one.values) for one in request.where),
        among_active=request.among_active,
        until=None if request.until is None else from_iso(request.until),
        path=tuple(request.path),
    )


def _only_events(database: Database) -> str:
    names = [table.name for table in database.tables]
    dated = [name for name in names if time_source(database, name)]
    candidates = dated or names
    if len(candidates) != 1:
        raise BadQuestion(f"Say which table holds the `events`: {listed(candidates)}.")
    return candidates[0]
