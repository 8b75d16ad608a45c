"""Refusing at once a job that could not succeed, so that nobody waits in the queue to hear it."""

from contextlib import suppress
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path

import psutil
from sqlalchemy import Connection

from relatrix.engine.cells import require_attribute
from relatrix.engine.lookup import Lookup
from relatrix.engine.numbering import Numbering
from relatrix.engine.ranking import find_allowed
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import Discover, Evaluate, Job, Train
from relatrix.services import jobs as submission
from relatrix.services import loading
from relatrix.services.context import Service
from relatrix.services.jobs import Order
from relatrix.settings import MEGABYTE, Settings
from relatrix.store import graphs, jobs, workers
from relatrix_models.data import Graph
from relatrix_models.errors import LearningError
from relatrix_models.options import TrainOptions
from relatrix_models.requirements import check_requirements

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def start(service: Service, graph: str, order: Order) -> Job:
    at, request = loading.head(service, graph), order.request
    with service.database.reading() as connection:
        if (earlier := submission.repeated(connection, order)) is not None:
            return earlier
        if isinstance(request, Evaluate | Discover) and request.model_version is not None:
            loading.model_row(connection, at.id, request.model_version)
        elif _needs_model(order) and not _will_have_model(connection, graph):
            raise no_model()
        memory = max(workers.memory_of_each(connection).values(), default=training_memory(service.settings))
        if isinstance(request, Train) and request.workers > 1:
            _require_workers(
                request.workers, workers.count_by_network(connection, service.settings.worker_timeout_seconds)
            )
    if isinstance(request, Train):
        snapshot = loading.snapshot(service, at)
        for target in request.targets:
            _require_target(snapshot, target)
        check_training(Numbering.of(snapshot).graph(snapshot), train_options(request), memory)
    elif isinstance(request, Evaluate) and (request.candidates or request.where or request.type):
        find_allowed(View(loading.snapshot(service, at), None), request)
    elif isinstance(request, Discover):
        if request.relation is not None:
            Lookup(loading.snapshot(service, at)).relation(request.relation)
        for name in request.types:
            Lookup(loading.snapshot(service, at)).of_type(name)
        if request.attribute is not None:
            require_attribute(loading.snapshot(service, at), request.attribute)
    return submission.submit(service, order)


def _require_workers(wanted: int, by_network: list[int]) -> None:
    if wanted > (alive := sum(by_network)):
        detail = f"{alive} {'is' if alive == 1 else 'are'} alive. Start more with `relatrix worker`, or ask for fewer."
    elif wanted > max(by_network):
        detail = f"only {max(by_network)} of the {alive} can reach one another. Set RELATRIX_WORKER_ADDRESS on each."
    else:
        return
    raise Refusal(422, "not_enough_workers", f"The training asks for {wanted} workers, and {detail}")


def _require_target(snapshot: Snapshot, name: str) -> None:
    if name not in snapshot.entities.columns:
        try:
            Lookup(snapshot).relation(name)
        except Refusal as refusal:
            near = [*get_close_matches(name, snapshot.entities.columns), *(refusal.problem.suggestions or [])]
            detail = f"targets: the graph has no relation or attribute {name!r}."
            raise Refusal(
                404, "unknown_name", detail + (f" Did you mean {near[0]!r}?" if near else ""), suggestions=near
            ) from None


def _needs_model(order: Order) -> bool:
    if isinstance(order.request, Discover):
        return order.request.kind not in ("duplicates", "suspect_cells")
    return order.kind != "train"


def _will_have_model(connection: Connection, graph: str) -> bool:
    """A job may be queued behind the graph's first training."""
    row = graphs.find(connection, graph)
    return bool((row and row.active_version) or jobs.unfinished(connection, graph=graph, kind="train"))


def no_model() -> Refusal:
    return Refusal(409, "no_model", "This graph has no active model. Train it first, or activate a version.")


def train_options(request: Train) -> TrainOptions:
    return TrainOptions(**request.model_dump(include={field.name for field in fields(TrainOptions)}))


def require_facts(graph: Graph) -> None:
    if not len(graph.facts) and not any(len(column.entities) for column in graph.attributes.columns):
        detail = "This graph has no true facts or attributes to learn from. Post or import some first."
        raise Refusal(422, "no_facts", detail)


def check_training(graph: Graph, options: TrainOptions, memory_bytes: int) -> int:
    """Gives the memory that is to spare."""
    require_facts(graph)
    try:
        needed = check_requirements(graph, options)
    except LearningError as error:
        raise Refusal(422, error.code, str(error)) from error
    if needed > memory_bytes:
        raise Refusal(
            422,
            "not_enough_memory",
            f"Training would need an estimated {needed / MEGABYTE:,.0f} MB of memory, and a worker has "
            f"{memory_bytes / MEGABYTE:,.0f} MB. Ask for fewer `blocks`, a smaller `matrix_size` or more `workers`, "
            "or add memory (RELATRIX_TRAINING_MEMORY_MB).",
        )
    return memory_bytes - needed


def training_memory(settings: Settings) -> int:
    """What one job may use on this machine."""
    if settings.training_memory_mb is not None:
        return int(settings.training_memory_mb * MEGABYTE)
    limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)
