"""What each kind of job does. This runs in the job's own process, never in the API's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from relatrix.engine import model_file, versions
from relatrix.engine.cells import find_blank_cells, find_suspect_cells
from relatrix.engine.discoveries import discover
from relatrix.engine.duplicates.search import Search
from relatrix.engine.evaluation import evaluate
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import Numbering
from relatrix.engine.snapshot import Snapshot, latest_writes
from relatrix.engine.view import View
from relatrix.schemas.common import Refusal
from relatrix.schemas.comparators import TrainComparator
from relatrix.schemas.jobs import Discover, Evaluate, Extend, JobKind, Train
from relatrix.services import (
    admission,
    background_import,
    duplicates,
    file_task,
    forecast_task,
    loading,
    matches,
    validation,
)
from relatrix.services.attempts import Attempt, as_json
from relatrix.services.checkpoints import Interrupted
from relatrix.services.edits import find_edits
from relatrix.services.sharing import Team
from relatrix.store import comparators, graphs, jobs, models, revisions, searches
from relatrix.store.database import Record
from relatrix_models.comparators import ComparatorOptions, train_comparator
from relatrix_models.comparison import compare_reports, would_do_harm
from relatrix_models.data import Graph, IndexedGraph, Triples
from relatrix_models.extend import extend
from relatrix_models.fitting import Deadline, to_tensors
from relatrix_models.matching import fit_duplicates
from relatrix_models.model import Model
from relatrix_models.text import TextInput, sources_of, texts_of
from relatrix_models.train import train


def perform(attempt: Attempt) -> None:
    with attempt.service.database.reading() as connection:
        request = jobs.request(connection, attempt.job.id)
    if request is None:  # it has just been cancelled
        raise Interrupted
    task = file_task.perform if jobs.is_on_files(attempt.job) else _TASKS[attempt.job.kind]
    with attempt.reporting():
        task(attempt, request)


def _train(attempt: Attempt, text: str) -> None:
    request, service = Train.model_validate_json(text), attempt.service
    deadline = Deadline.after(request.max_seconds)  # loading the graph counts too
    snapshot, control = attempt.resumable(loading.head(service, attempt.job.graph))
    numbering = Numbering.of(snapshot)
    graph, options = numbering.graph(snapshot), admission.train_options(_with_kept_targets(attempt, request))
    spare = admission.check_training(graph, options, admission.training_memory(service.settings))
    relations = [snapshot.names[number] for number in numbering.relations.ids]
    reading = _reading(attempt, snapshot, numbering, graph) if options.reads_text else TextInput()
    if reading.texts:
        active = _active(attempt)
        reading = replace(reading, spare_bytes=spare, earlier=active.model.corpus if active else None)
    team = Team(attempt, options.workers if len(graph.facts) else 1)
    labels = list(map(snapshot.entities.label, numbering.entities.ids.tolist())) if graph.attributes.columns else []
    control = replace(control, delegate=team.delegate, deadline=deadline)
    if request.validation:
        given, counts = validation.number_facts(request.validation, _today(attempt), snapshot, numbering)
        model, report = train(graph, options, control, relations, reading, labels, given)
        report["validation"] = counts | {"used": report["chosen"]["validation"]}
        report["warnings"] += validation.warn_if_unused(report["validation"])
    else:
        model, report = train(graph, options, control, relations, reading, labels)
    if team.workers < options.workers and len(graph.facts):
        detail = f"Of {options.workers} workers, {team.workers} did it all. The others were lost or out of reach."
        report["warnings"].append({"code": "fewer_workers", "detail": detail})
    lender = _active(attempt) if isinstance(model.graph, IndexedGraph) else None
    stored = _store(attempt, request, model, numbering, snapshot, lender)
    _publish(attempt, request, report | {"workers": team.workers}, **stored, parent=None)


def _active(attempt: Attempt) -> Loaded | None:
    with suppress(Refusal):  # a damaged model is a good reason to train
        at = loading.head(attempt.service, attempt.job.graph)
        return loading.model(attempt.service, at, at.active_version) if at.active_version else None
    return None


def _today(attempt: Attempt) -> Snapshot:
    return loading.snapshot(attempt.service, loading.head(attempt.service, attempt.job.graph))


def _with_kept_targets(attempt: Attempt, request: Train) -> Train:
    """A relation may be named by an alias. A checkpoint's snapshot has none, so this asks today's."""
    if not request.targets:
        return request
    today = _today(attempt)
    kept = [name if name in today.entities.columns else today.kept_name(name) for name in request.targets]
    return request.model_copy(update={"targets": kept})


def _extend(attempt: Attempt, text: str) -> None:
    request = Extend.model_validate_json(text)
    snapshot, parent = _facts_and_model(attempt, None)
    numbering = parent.numbering.grown(snapshot)
    if isinstance(old := parent.model.graph, IndexedGraph):
        graph: Graph = numbering.graph_after(old, snapshot, _written_since(attempt, parent.revision))
    else:
        graph = numbering.graph(snapshot)
    admission.require_facts(graph)
    corpus = parent.model.corpus
    reading = _reading(attempt, snapshot, numbering, graph, corpus.sources) if corpus else None
    model, report = extend(parent.model, graph, request.mode, request.seed, attempt.control(), reading)
    stored = _store(attempt, request, model, numbering, snapshot, parent)
    report |= {"mode": request.mode, "parent": parent.version}
    report["warnings"] += [warning.model_dump() for warning in parent.unreliability]
    _publish(attempt, request, report, **stored, parent=parent.version)


def _written_since(attempt: Attempt, revision: int) -> Triples | None:
    """Each statement that a later write named, unless the log lacks some, or a merge may have changed others."""
    with attempt.service.database.reading() as connection:
        graph = graphs.find(connection, attempt.job.graph)
        changes = revisions.since(connection, graph, revision) if graph and not graph.merge_clock else None
    return None if changes is None else latest_writes(changes)[:, :3].astype(np.int64)


def _reading(
    attempt: Attempt, snapshot: Snapshot, numbering: Numbering, graph: Graph, kept: Sequence[str] = ()
) -> TextInput:
    ids, encoder = numbering.entities.ids.tolist(), attempt.service.settings.text_model
    # One that was deleted or merged keeps its number. By its name it would pass for a newcomer, and rival true answers.
    names = [snapshot.names[number] if snapshot.kinds.is_entity[number] else "" for number in ids]
    given = names, [snapshot.entities.label(number) for number in ids], graph.attributes
    sources = sources_of(*given, kept)
    return TextInput(texts_of(*given, sources), "" if encoder.lower() == "none" else encoder, sources=sources)


def _store(
    attempt: Attempt,
    request: Train | Extend,
    model: Model,
    numbering: Numbering,
    snapshot: Snapshot,
    lender: Loaded | None,
) -> dict[str, Any]:
    """Write the model's files, and give what its row must say of them."""
    ids = {"entities": numbering.entities.ids, "relations": numbering.relations.ids}
    lent, name_of = lender.stored if lender else versions.Version(), snapshot.names.__getitem__
    (file, sha256), parts = versions.write(model.to_tensors(), ids, name_of, _options(request), lent, attempt.save)
    files = {"file": file, "sha256": sha256, "parts": parts or None, "bytes": sum(attempt.saved_bytes)}
    return files | {"revision": snapshot.revision}


def _options(request: Train | Extend) -> dict[str, Any]:
    """What a version remembers of its request. The validation facts are stored nowhere."""
    return request.model_dump(exclude={"validation"})


def _publish(attempt: Attempt, request: Train | Extend, report: dict[str, Any], **row: Any) -> None:
    row |= {"kind": attempt.job.kind, "options": _options(request), "report": as_json(report)}

    def add(connection: Connection, graph: Record) -> dict[str, Any]:
        active = models.find(connection, graph.id, graph.active_version) if graph.active_version else None
        better, warnings = True, list(report["warnings"])
        if active is not None and isinstance(request, Train):
            better, worse = compare_reports(report, active.report, active.revision < row["revision"])
            warnings += worse
        activate = better if request.activate == "if_better" else request.activate is not False
        row["report"]["warnings"] = warnings
        if request.activate is None and active is not None and would_do_harm(report, active.report):
            detail = f"Version {active.version} is better, so it stays active. Activate this one to use it anyway."
            activate, warnings = False, [*warnings, {"code": "not_activated", "detail": detail}]
        if activate and _is_overruled(attempt.job, row["parent"], graph):
            detail = f"Version {graph.active_version} was chosen while this job was under way, so it stays active."
            activate, warnings = False, [*warnings, {"code": "not_activated", "detail": detail}]
        version = models.add(connection, graph, activate=activate, **row)
        models.prune(connection, graph, attempt.service.settings.keep_models)
        return {"model_version": version, "activated": activate, "warnings": warnings}

    attempt.succeed(
        {name: part for name, part in report.items() if name not in ("curve", "calibration", "warnings")}, add
    )


def _is_overruled(job: Record, parent: int | None, graph: Record) -> bool:
    """A job must not undo a rollback that was made meanwhile. An extension of the version rolled back to does not."""
    return bool(parent != graph.active_version if parent else (graph.switched_at or 0) > job.created_at)


def _evaluate(attempt: Attempt, text: str) -> None:
    request = Evaluate.model_validate_json(text)
    snapshot, loaded = _facts_and_model(attempt, request.model_version)
    attempt.succeed(evaluate(snapshot, loaded, request, attempt.control()))


def _discover(attempt: Attempt, text: str) -> None:
    request = Discover.model_validate_json(text)
    if request.kind == "duplicates":
        _find_duplicates(attempt, request)
    elif request.kind == "suspect_cells":
        _find_suspect_cells(attempt, request)
    elif request.kind == "blank_cells":
        view = View(*_facts_and_model(attempt, request.model_version))
        attempt.succeed(find_blank_cells(view, request, attempt.control()))
    else:
        snapshot, loaded = _facts_and_model(attempt, request.model_version)
        asked = request.model_dump(include={"relation", "min_probability"})
        attempt.succeed(discover(snapshot, loaded, request, attempt.control()) | asked)


def _find_suspect_cells(attempt: Attempt, request: Discover) -> None:
    service, name = attempt.service, attempt.job.graph
    view = loading.view(service, name, request.model_version)
    edits = find_edits(service, loading.head(service, name).id, view.snapshot)
    attempt.succeed(find_suspect_cells(view, request, edits, attempt.control()))


def _find_duplicates(attempt: Attempt, request: Discover) -> None:
    service, name = attempt.service, attempt.job.graph
    view = loading.view(service, name, request.model_version)
    decided = matches.decisions(service, loading.head(service, name).id, view.snapshot)
    search = Search(view, request, decided, fit_duplicates).run(attempt.control())
    result, row = search.result(), duplicates.row_of(search, view)

    def keep(connection: Connection, graph: Record) -> dict[str, Any]:
        searches.put(connection, graph.id, request.types, **row)
        return {}

    attempt.succeed(result.model_dump(), keep)


def _facts_and_model(attempt: Attempt, version: int | None) -> tuple[Snapshot, Loaded]:
    view = loading.view(attempt.service, attempt.job.graph, version)
    if view.loaded is None:
        raise admission.no_model()
    return view.snapshot, view.loaded


def _train_comparator(attempt: Attempt, text: str) -> None:
    request = TrainComparator.model_validate_json(text)
    left, right, labels = (
        np.array([getattr(pair, field) for pair in request.pairs]) for field in ("left", "right", "label")
    )
    options = ComparatorOptions(fusion=request.fusion, preset=request.preset, seed=request.seed)
    comparator, report = train_comparator(left, right, labels, options, attempt.control())
    row = {"length": comparator.length, "options": asdict(options), "report": as_json(report)}
    row["file"], row["sha256"] = attempt.save(model_file.encode(to_tensors(comparator), {"options": asdict(options)}))

    def add(connection: Connection, _: None) -> dict[str, Any]:
        keep = attempt.service.settings.keep_models
        return {"model_version": comparators.add(connection, attempt.job.comparator, keep, **row)}

    attempt.succeed({"metrics": report}, add)


_TASKS: dict[JobKind, Callable[[Attempt, str], None]] = {
    "train": _train,
    "extend": _extend,
    "evaluate": _evaluate,
    "discover": _discover,
    "forecast": forecast_task.perform,
    "import": background_import.perform,
    "train_comparator": _train_comparator,
}
